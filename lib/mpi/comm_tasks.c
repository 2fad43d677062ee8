/* SPDX-License-Identifier: BSD-3-Clause */
#include "mpi/comm_tasks.h"

#include <stdlib.h>

#include "base/wall_clock.h"
#include "mpi/comm_state.h"

#define HEARTBEAT_S 1

int weir_comm_count(const struct weir_comm *comm)
{
	return comm != NULL ? comm->count : 1;
}

void weir_comm_send(struct weir_comm *comm, int to, json_t *message)
{
	weir_comm_send_json(comm, to, WEIR_COMM_TASK, message);
}

/* Silence is counted in heartbeats sent, so suspending all processes does not time any out. */
static void send_heartbeats(struct weir_comm *comm)
{
	const bool leads = weir_comm_leads(comm);

	if (weir_wall_s() - comm->heartbeat_sent_s < HEARTBEAT_S)
		return;
	comm->heartbeat_sent_s = weir_wall_s();
	for (int other = leads ? 1 : WEIR_LEADER; other < (leads ? comm->count : 1); other++) {
		weir_comm_send_bytes(comm, other, WEIR_COMM_TASK, NULL, 0);
		comm->followers[other].silent_s += HEARTBEAT_S;
		if (comm->followers[other].silent_s > comm->patience_s)
			weir_comm_declare_lost(comm, other, comm->patience_s);
	}
}

int weir_comm_receive(struct weir_comm *comm, int *from, json_t **message, struct weir_error *err)
{
	struct weir_mpi_message received;

	*message = NULL;
	send_heartbeats(comm);
	while (*message == NULL && weir_comm_poll(comm, WEIR_ANY_PROCESS, &received) == 0) {
		*from = received.from;
		comm->followers[*from].silent_s = 0;
		/* A heartbeat is an empty message. */
		if (received.size > 0 &&
		    (*message = json_loadb(received.bytes, received.size, 0, NULL)) == NULL)
			weir_comm_fail_with(comm, -EPROTO, *from);
		free(received.bytes);
	}
	return weir_comm_check(comm, err);
}
