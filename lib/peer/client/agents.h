/* SPDX-License-Identifier: BSD-3-Clause */
/* The agents of a live run's peers. Every function takes NULL for a run that has none. */
#pragma once

#include "engine/options.h"
#include "workload/workload.h"

struct weir_agents;

/*
 * Connects to each agent that the workload has a flow for, and has it create its queue pairs. From
 * then on a thread keeps the connections alive. Call weir_agents_close() even if this fails.
 */
int weir_agents_open(struct weir_agents **opened, const struct weir_lab *lab,
		     const struct weir_run_options *options, struct weir_workload *workload,
		     struct weir_error *err);
void weir_agents_close(struct weir_agents *peers);

/* Call it as the workers start: a NIC can connect only once weir answers ARP or ND. */
void weir_agents_start(struct weir_agents *peers);
/*
 * Call it after the workers end. The agents check their data and read their counters. Fails if an
 * agent was lost at any time, which will have stopped the workload.
 */
int weir_agents_finish(struct weir_agents *peers, struct weir_error *err);

/* The result's `peers`, borrowed. Do not call it between the two calls above. */
json_t *weir_agents_result(const struct weir_agents *peers);
