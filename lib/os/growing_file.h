/* SPDX-License-Identifier: BSD-3-Clause */
/* An output file that grows during a run, such as a capture. */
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
/* Like strerror(), for the result of weir_growing_open() or weir_spool_close(). */
const char *weir_growing_cause(int status);

/* After a failed write: cuts a regular file back to as many bytes as `whole_bytes` finds in it. */
void weir_growing_trim(int fd, off_t (*whole_bytes)(FILE *in));
