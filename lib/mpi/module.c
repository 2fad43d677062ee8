/* SPDX-License-Identifier: BSD-3-Clause */
/* The only file that knows MPI. */
#include "mpi/module.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include <mpi.h>

/* The timeout for the rest of a message that has begun to arrive. */
#define ARRIVAL_S 30

struct outgoing {
	STAILQ_ENTRY(outgoing) next;
	MPI_Request request;
	char bytes[];
};

/* The sends in progress. They are global, as MPI's own state is. */
static STAILQ_HEAD(, outgoing) sends = STAILQ_HEAD_INITIALIZER(sends);

static int mpi_open(int *process, int *count)
{
	int provided;

	if (MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided) != MPI_SUCCESS)
		return -EIO;
	MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
	MPI_Comm_rank(MPI_COMM_WORLD, process);
	MPI_Comm_size(MPI_COMM_WORLD, count);
	return provided >= MPI_THREAD_FUNNELED ? 0 : -ENOTSUP;
}

/* The checker cannot follow a request that outlives a call, nor one that MPI_Test() ends. */
/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker) */

static void free_delivered(void)
{
	for (struct outgoing *first; (first = STAILQ_FIRST(&sends)) != NULL;) {
		int done = 0;

		if (MPI_Test(&first->request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && !done)
			return;
		STAILQ_REMOVE_HEAD(&sends, next);
		free(first);
	}
}

static int mpi_send(int to, int tag, const void *bytes, size_t size)
{
	struct outgoing *outgoing = size <= INT_MAX ? malloc(sizeof(*outgoing) + size) : NULL;

	if (outgoing == NULL)
		return -ENOMEM;
	if (size > 0)
		memcpy(outgoing->bytes, bytes, size);
	if (MPI_Isend(outgoing->bytes, (int)size, MPI_BYTE, to, tag, MPI_COMM_WORLD,
		      &outgoing->request) != MPI_SUCCESS) {
		free(outgoing);
		return -EIO;
	}
	STAILQ_INSERT_TAIL(&sends, outgoing, next);
	free_delivered();
	return 0;
}

/* If this fails, MPI may yet write to the message's bytes, so they are never freed. */
static int take(struct weir_mpi_message *message)
{
	const double deadline_s = MPI_Wtime() + ARRIVAL_S;
	MPI_Request request;
	int done = 0;
	int rc = MPI_Irecv(message->bytes, (int)message->size, MPI_BYTE, message->from,
			   message->tag, MPI_COMM_WORLD, &request);

	while (rc == MPI_SUCCESS && !done && MPI_Wtime() < deadline_s)
		rc = MPI_Test(&request, &done, MPI_STATUS_IGNORE);
	return rc == MPI_SUCCESS && done ? 0 : -EIO;
}

static int mpi_receive(int from, struct weir_mpi_message *message)
{
	const int source = from == WEIR_ANY_PROCESS ? MPI_ANY_SOURCE : from;
	MPI_Status status;
	int found = 0, size = 0;

	free_delivered();
	/* The first probe may only let MPI make progress, and the second then finds the message. */
	for (int tries = 0; tries < 2 && !found; tries++) {
		if (MPI_Iprobe(source, MPI_ANY_TAG, MPI_COMM_WORLD, &found, &status) != MPI_SUCCESS)
			return -EIO;
	}
	if (!found)
		return -EAGAIN;
	MPI_Get_count(&status, MPI_BYTE, &size);
	*message = (struct weir_mpi_message){status.MPI_SOURCE, status.MPI_TAG,
					     malloc((size_t)size + 1), (size_t)size};
	return message->bytes != NULL ? take(message) : -ENOMEM;
}

/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */

static void mpi_close(void)
{
	while (!STAILQ_EMPTY(&sends))
		free_delivered();
	MPI_Finalize();
}

static void mpi_abort(int status)
{
	MPI_Abort(MPI_COMM_WORLD, status);
}

const struct weir_mpi weir_mpi = {
	.version = WEIR_VERSION,
	.open = mpi_open,
	.send = mpi_send,
	.receive = mpi_receive,
	.close = mpi_close,
	.abort = mpi_abort,
};
