/* SPDX-License-Identifier: BSD-3-Clause */
/* Gives each connection between two GPUs that have two planes a standby on the other plane. */
#include "spec/rank_path.h"
#include "workload/state.h"

static void pair_twins(const struct weir_workload *workload)
{
	struct weir_host *const *hosts = workload->options.hosts;

	for (uint32_t node = 0; node < workload->lab->node_count; node++) {
		const uint32_t twin =
			hosts[node] != NULL ? workload->lab->nodes[node].host.second_plane_node : 0;

		if (twin != 0 && hosts[twin] != NULL)
			weir_host_pair(hosts[node], hosts[twin]);
	}
}

static int add_standbys(const struct weir_job_flow *flow)
{
	if (flow->ends[0] == NULL || flow->ends[1] == NULL)
		return 0;

	struct weir_host *const twins[2] = {weir_host_twin(flow->ends[0]->host),
					    weir_host_twin(flow->ends[1]->host)};

	return twins[0] != NULL && twins[1] != NULL
		       ? flow->job->transport->add_standbys(flow->ends, twins)
		       : 0;
}

int weir_failover_prepare(struct weir_workload *workload)
{
	int rc = 0;

	pair_twins(workload);
	for (const struct weir_job *job = workload->jobs;
	     job < workload->jobs + workload->job_count; job++) {
		if (weir_job_sends_frames(job->spec) || !job->spec->transport.failover ||
		    job->transport->add_standbys == NULL)
			continue;
		for (uint32_t i = 0; rc == 0 && i < job->flow_count; i++)
			rc = add_standbys(&job->flows[i]);
	}
	return rc;
}
