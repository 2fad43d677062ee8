/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Messages in JSON between the leader and each other process, for work that the leader hands out,
 * such as the points of a sweep. A task may take any time, so heartbeats show that both sides live.
 */
#pragma once

#include "mpi/comm.h"

/* How many processes there are: 1 if `comm` is NULL. */
int weir_comm_count(const struct weir_comm *comm);

/*
 * Every process must call these two at the same point. They fail, and name the first difference,
 * unless all pass the same input. `input` is an object, whose keys name its values in that error,
 * and is taken over. The second compares a spec and its options. Both accept a NULL `comm`.
 */
int weir_comm_agree(struct weir_comm *comm, json_t *input, struct weir_error *err);
int weir_comm_agree_on_spec(struct weir_comm *comm, const struct weir_spec *spec,
			    const struct weir_run_options *options, struct weir_error *err);

/* Takes over the message, and never waits. A failure shows in the next weir_comm_receive(). */
void weir_comm_send(struct weir_comm *comm, int to, json_t *message);

/*
 * Never waits, and must be called several times a second, since it also sends the heartbeats. Sets
 * *message to one that the caller owns, or to NULL if none has come. Fails if a process is lost,
 * and with -ECANCELED once the leader has ended the work.
 */
int weir_comm_receive(struct weir_comm *comm, int *from, json_t **message, struct weir_error *err);
