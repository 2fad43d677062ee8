/* SPDX-License-Identifier: BSD-3-Clause */
#include "sweep_follower.h"

#include <unistd.h>

#include "mpi/comm_tasks.h"
#include "stop.h"

#define LEADER 0
#define SLEEP_US 2000

int weir_sweep_follow(const struct weir_options *options, const struct weir_sweeper *sweeper,
		      struct weir_error *err)
{
	const volatile sig_atomic_t *signalled = weir_stop_on_signal();
	struct weir_comm *comm = options->run.comm;
	struct weir_options silent = *options;
	struct weir_child_run child = {0};
	bool stopping = false;
	int index = 0, from, status;
	json_t *order;

	silent.hides_progress = true;
	while ((status = weir_comm_receive(comm, &from, &order, err)) == 0) {
		json_t *reply = NULL;

		stopping |= *signalled || json_object_get(order, "stop") != NULL;
		if (json_unpack(order, "{s:i}", "run", &index) == 0)
			reply = weir_sweep_point_start(&child, &silent, sweeper, index);
		else if (json_object_get(order, "cancel") != NULL)
			weir_child_run_cancel(&child);
		else if (child.pid != 0 && weir_child_run_has_ended(&child, stopping))
			reply = weir_sweep_point_reply(&child);
		else
			usleep(SLEEP_US);
		json_decref(order);
		if (reply != NULL)
			weir_comm_send(comm, LEADER,
				       json_pack("{s:i, s:o, s:b}", "point", index, "reply", reply,
						 "stopping", stopping));
	}
	weir_child_run_cancel(&child);
	return status == -ECANCELED ? 0 : status;
}
