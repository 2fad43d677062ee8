/* SPDX-License-Identifier: BSD-3-Clause */
/* Writing to a file that must not hold its writer up: a ring of bytes, and a thread that empties
 * it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct weir_spool;

struct weir_spool_part {
	const void *data;
	size_t bytes;
};

/* `bytes` is a power of two. The file stays the caller's. Returns 0 or a negative errno. */
int weir_spool_open(struct weir_spool **spool, int fd, size_t bytes);

/*
 * Takes all of the parts, or without room none, and makes no system call. One thread at a time
 * calls it. Once the file has failed, what is taken goes nowhere.
 */
bool weir_spool_put(struct weir_spool *spool, const struct weir_spool_part *parts,
		    unsigned int count);
bool weir_spool_has_failed(const struct weir_spool *spool);

/* Waits for the rest to be written, and frees the spool. Returns 0, or the first negative errno. */
int weir_spool_close(struct weir_spool *spool);
