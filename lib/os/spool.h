/* SPDX-License-Identifier: BSD-3-Clause */
/* Writing to a file without blocking the caller: a ring of bytes, and a thread that drains it. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>

/* How long weir_spool_close() waits for a file that makes no progress. */
#define WEIR_SPOOL_PATIENCE_S 5.0

struct weir_spool;

struct weir_spool_options {
	size_t bytes; /* of the ring: a power of two */
	/* Waits for a slow file and loses nothing, as a simulation can, until `stop` is set. */
	bool waits;
	double patience_s;
	const volatile sig_atomic_t *stop; /* the run's, or NULL */
};

struct weir_spool_part {
	const void *data;
	size_t bytes;
};

/* The spool writes to a duplicate of `fd`. Returns 0 or a negative errno. */
int weir_spool_open(struct weir_spool **spool, int fd, const struct weir_spool_options *options);

/*
 * Queues all of the parts, or returns false and queues none if the ring is full. It makes no system
 * call unless `waits` is set. One thread at a time may call it.
 */
bool weir_spool_put(struct weir_spool *spool, const struct weir_spool_part *parts,
		    unsigned int count);
bool weir_spool_has_failed(const struct weir_spool *spool);

/*
 * Waits for the rest to be written, frees the spool, and sets how many of the bytes that it took
 * did not reach the file. Returns 0, the file's first negative errno, or -ETIME if it gave up: the
 * file took nothing for `patience_s`, or had not taken all that long after `stop` was set.
 */
int weir_spool_close(struct weir_spool *spool, size_t *unwritten_bytes);
