/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/run_end.h"

#include "spec/rank_path.h"
#include "switch/inspect.h"

static bool has_device(const struct weir_network *network)
{
	for (uint32_t i = 0; i < network->spec->lab.port_count; i++) {
		if (network->ports[i] != NULL && network->ports[i]->attachment.on_device)
			return true;
	}
	return false;
}

/*
 * Whether a switch may still hold a job's frames after its last has arrived. They may have no
 * receiver, be flooded to a slower port, or be lost further on. Beside a device, later frames may
 * as well be somebody else's, so only the first case counts there.
 */
static bool may_outlast_jobs(const struct weir_network *network)
{
	const struct weir_profile *profile = &network->spec->profile;
	const bool is_closed = !has_device(network);

	for (uint32_t i = 0; i < profile->job_count; i++) {
		if (weir_job_sends_frames(&profile->jobs[i]) &&
		    (is_closed || profile->jobs[i].to.count == 0))
			return true;
	}
	return false;
}

uint64_t weir_network_end_ps(const struct weir_network *network)
{
	const struct weir_lab *lab = &network->spec->lab;
	uint64_t end_ps = weir_workload_end_ps(network->run.workload);

	if (!may_outlast_jobs(network))
		return end_ps;
	for (uint32_t i = 0; i < lab->port_count; i++) {
		if (network->switches[lab->ports[i].node] != NULL)
			end_ps = RTE_MAX(end_ps, weir_switch_sent_until_ps(network->ports[i]));
	}
	return end_ps;
}
