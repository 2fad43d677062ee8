/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A batch under an MPI launcher. The leader runs tasks itself, and hands the next one to each
 * follower that is free. Their messages are:
 *
 *   to a follower   {"run": TICKET, "task": TASK}, {"stop": true} to finish early, {"cancel": true}
 *   to the leader   {"ran": TICKET, "reply": REPLY, "stopping": whether it has had a signal}
 */
#include <unistd.h>

#include "batch/task.h"
#include "mpi/comm_tasks.h"

#define LEADER 0

int weir_batch_follow(const struct weir_batch_options *options, struct weir_error *err)
{
	struct weir_child_run child = {0};
	bool stopping = false;
	int ticket = 0, from, status;
	json_t *order;

	while ((status = weir_comm_receive(options->comm, &from, &order, err)) == 0) {
		json_t *reply = NULL, *task;

		stopping |= *options->signalled || json_object_get(order, "stop") != NULL;
		if (json_unpack(order, "{s:i, s:o}", "run", &ticket, "task", &task) == 0)
			reply = weir_task_start(&child, options, task, false);
		else if (json_object_get(order, "cancel") != NULL)
			weir_child_run_cancel(&child);
		else if (child.pid != 0 && weir_child_run_has_ended(&child, stopping))
			reply = weir_task_reply(&child);
		else
			usleep(WEIR_BATCH_SLEEP_US);
		json_decref(order);
		if (reply != NULL)
			weir_comm_send(options->comm, LEADER,
				       json_pack("{s:i, s:o, s:b}", "ran", ticket, "reply", reply,
						 "stopping", stopping));
	}
	weir_child_run_cancel(&child);
	return status == -ECANCELED ? 0 : status;
}
