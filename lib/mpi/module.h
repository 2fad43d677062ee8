/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * All that weir asks of MPI: messages between processes, in order for each pair. It is a module of
 * its own, so that weir loads MPI only under a launcher. Main thread only.
 */
#pragma once

#include <stddef.h>

#define WEIR_MPI_MODULE "weir-mpi.so"
#define WEIR_MPI_SYMBOL "weir_mpi"
#define WEIR_ANY_PROCESS (-1)

struct weir_mpi_message {
	int from;
	int tag; /* what kind of message it is */
	void *bytes; /* the receiver frees them */
	size_t size;
};

/* Each int is 0 or a negative errno. */
struct weir_mpi {
	const char *version; /* of the weir that it belongs to */
	/* Returns once every process has called it. */
	int (*open)(int *process, int *count);
	/* Copies the message, and never waits. MPI may send it only during later calls. */
	int (*send)(int to, int tag, const void *bytes, size_t size);
	/* Returns -EAGAIN at once if no message has begun to arrive. */
	int (*receive)(int from, struct weir_mpi_message *message);
	/* Blocks until every process has called it, and all that was sent has been received. */
	void (*close)(void);
	/* Has the launcher end every process with this exit status. */
	void (*abort)(int status);
};
