/* SPDX-License-Identifier: BSD-3-Clause */
/* An output that grows while a run goes on, such as a capture, and so cannot be replaced at once.
 */
#pragma once

#include <stdio.h>
#include <sys/types.h>

/*
 * Opens it for writing, with further `flags` of open(), and empties it. Returns the descriptor or a
 * negative errno: -EBUSY, with the file untouched, while another weir writes to it.
 */
int weir_growing_open(const char *path, int flags);
/* As strerror(), of what that returned. */
const char *weir_growing_cause(int status);

/* After a failed write: cuts a regular file back to as many bytes as `whole_bytes` finds in it. */
void weir_growing_trim(int fd, off_t (*whole_bytes)(FILE *in));
