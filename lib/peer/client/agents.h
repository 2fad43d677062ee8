/* SPDX-License-Identifier: BSD-3-Clause */
/* The agents of a live run's peers. Every function takes NULL for a run that has none. */
#pragma once

#include "engine/options.h"
#include "workload/workload.h"

struct weir_agents;

/*
 * Calls each agent that the workload has a flow for, and has the queue pairs made. From then on a
 * thread keeps the agents waiting. Call weir_agents_close() even if this fails.
 */
int weir_agents_open(struct weir_agents **opened, const struct weir_lab *lab,
		     const struct weir_run_options *options, struct weir_workload *workload,
		     struct weir_error *err);
void weir_agents_close(struct weir_agents *peers);

/* As the workers start: a NIC connects only once its next hop answers. */
void weir_agents_start(struct weir_agents *peers);
/*
 * After the workers: has the data checked and the counters read. Fails if an agent was lost at any
 * time, which has stopped the workload.
 */
int weir_agents_finish(struct weir_agents *peers, struct weir_error *err);

/* The result's `peers`, which it lends. Not between the two calls above. */
json_t *weir_agents_result(const struct weir_agents *peers);
