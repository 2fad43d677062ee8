/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An output that grows while a run goes on, such as a capture, and so cannot be replaced at once.
 */
#pragma once

#include <signal.h>
#include <stdio.h>
#include <sys/types.h>

/*
 * Opens it for writing, with further `flags` of open(), and empties it. Returns the descriptor or a
 * negative errno: -EBUSY, with the file untouched, while another weir writes to it.
 *
 * A FIFO is opened once it has a reader; -EINTR if `stop`, which may be NULL, is set first. Writing
 * to it does not block.
 */
int weir_growing_open(const char *path, int flags, const volatile sig_atomic_t *stop);
/* As strerror(), of what that or weir_spool_close() returned. */
const char *weir_growing_cause(int status);

/* After a failed write: cuts a regular file back to as many bytes as `whole_bytes` finds in it. */
void weir_growing_trim(int fd, off_t (*whole_bytes)(FILE *in));
