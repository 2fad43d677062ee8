/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The thread that connects the agents' queue pairs, relays work to them, and fetches their results.
 */
#include <math.h>

#include "peer/client/agents_state.h"

/* A worker makes no system call, so nothing wakes us when it has a message for a peer. */
#define RELAY_US 50
#define IDLE_US 2000
#define TIMEOUT_UNIT_S 4.096e-6
#define MAX_TIMEOUT_EXPONENT 31
#define MAX_RETRIES 7

/* IBTA 9.7.6.1.3. It is rounded up, and a NIC's clock is not slowed. */
static uint8_t timeout_exponent(uint64_t timeout_ps, double slowdown)
{
	const double exponent = ceil(log2(weir_seconds(timeout_ps) * slowdown / TIMEOUT_UNIT_S));

	return (uint8_t)fmin(fmax(exponent, 1), MAX_TIMEOUT_EXPONENT);
}

static void ask_to_connect(const struct weir_agents *peers, struct weir_agent *agent,
			   uint32_t index)
{
	const struct weir_agent_qp *qp = &agent->qps[index];
	const struct weir_job_spec *job = qp->flow->job;
	const struct weir_peer_end *other = &qp->flow->ends[!qp->side];
	const struct weir_peer_connect connect = {
		.other = {other->identity.qpn, other->identity.region},
		.ip = other->ip,
		.send_psn = qp->flow->ends[qp->side].first_psn,
		.receive_psn = other->first_psn,
		.pmtu_bytes = job->transport.pmtu_bytes,
		.traffic_class = (uint8_t)(job->dscp << 2 | WEIR_ECN_ECT0),
		.priority = job->priority,
		.timeout = timeout_exponent(job->transport.timeout_ps, peers->options->slowdown),
		.retries = (uint8_t)RTE_MIN(job->transport.retries, (uint32_t)MAX_RETRIES),
		.max_reads = (uint8_t)other->identity.max_reads,
	};

	weir_agent_ask(agent,
		       &(struct weir_peer_message){
			       .type = WEIR_PEER_CONNECT, .qp = index, .connect = connect},
		       WEIR_PEER_CONNECTED);
}

/* Sends a request for each run of equal lengths among the messages from `first` to `end`. */
static void send_runs(struct weir_agent *agent, enum weir_peer_type type, uint32_t index,
		      uint64_t first, uint64_t end)
{
	const struct weir_peer_flow *flow = agent->qps[index].flow;

	while (first < end) {
		struct weir_peer_run run = {.first = first,
					    .bytes = weir_peer_length(flow, first),
					    .stamped = flow->ends[0].qp != NULL};

		for (; first < end && weir_peer_length(flow, first) == run.bytes; first++)
			run.count++;
		weir_channel_send(&agent->channel, &(struct weir_peer_message){
							   .type = type, .qp = index, .run = run});
	}
}

/* Returns whether any peer is a requester. */
static bool relay_messages(struct weir_agents *peers)
{
	bool requests = false;

	FOR_EACH_AGENT(agent, peers) {
		for (uint32_t i = 0; i < agent->qp_count; i++) {
			struct weir_agent_qp *qp = &agent->qps[i];

			if (!weir_agent_qp_requests(qp))
				continue;

			const uint64_t posted = qp->flow->posted;

			send_runs(agent, WEIR_PEER_POST, i, qp->relayed, posted);
			qp->relayed = posted;
			requests = true;
		}
	}
	return requests;
}

static int wait_for(struct weir_agents *peers, const atomic_bool *order)
{
	int rc = 0;

	while (rc == 0 && !*order)
		rc = peers->quitting ? -EINTR : weir_agents_poll(peers, IDLE_US, &peers->err);
	return rc;
}

static int carry_traffic(struct weir_agents *peers)
{
	FOR_EACH_AGENT(agent, peers) {
		for (uint32_t i = 0; i < agent->qp_count; i++)
			ask_to_connect(peers, agent, i);
	}

	int rc = weir_agents_await(peers, &peers->err);

	if (rc != 0)
		return rc;
	weir_peers_set_ready(peers->workload);
	while (rc == 0 && !weir_workload_has_stopped(peers->workload) && !peers->finishing &&
	       !peers->quitting)
		rc = weir_agents_poll(peers, relay_messages(peers) ? RELAY_US : IDLE_US,
				      &peers->err);
	FOR_EACH_AGENT(agent, peers)
		weir_channel_send(&agent->channel,
				  &(struct weir_peer_message){.type = WEIR_PEER_STOP});
	return rc;
}

/* A message is checked if it is complete, and no later one can have begun to take its place. */
static int check_data(struct weir_agents *peers, struct weir_agent *agent, uint32_t index)
{
	const struct weir_peer_flow *flow = agent->qps[index].flow;
	const uint64_t posted = flow->posted;
	int rc = 0;

	if (agent->specs[index].receives)
		send_runs(agent, WEIR_PEER_CHECK, index,
			  posted - RTE_MIN(posted, (uint64_t)agent->specs[index].places),
			  flow->retired);
	while (rc == 0 && weir_channel_flush(&agent->channel) > 0)
		rc = weir_agents_poll(peers, IDLE_US, &peers->err);
	return rc;
}

static int conclude(struct weir_agents *peers)
{
	int rc = 0;

	FOR_EACH_AGENT(agent, peers) {
		for (uint32_t i = 0; rc == 0 && i < agent->qp_count; i++)
			rc = check_data(peers, agent, i);
		weir_agent_ask(agent, &(struct weir_peer_message){.type = WEIR_PEER_FINISH},
			       WEIR_PEER_CHECKED);
	}
	return rc ?: weir_agents_await(peers, &peers->err);
}

void *weir_agents_thread(void *argument)
{
	struct weir_agents *peers = argument;
	int rc = wait_for(peers, &peers->starting);

	rc = rc ?: carry_traffic(peers);
	rc = rc ?: wait_for(peers, &peers->finishing);
	peers->status = rc ?: conclude(peers);
	if (peers->status != 0)
		weir_workload_stop(peers->workload);
	/* Closing now frees the agents for other generators at once. */
	FOR_EACH_AGENT(agent, peers)
		weir_channel_close(&agent->channel);
	return NULL;
}
