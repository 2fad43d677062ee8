/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What the parts of peer/client/agents.h share. It is the main thread's, except while the agent
 * thread runs.
 */
#pragma once

#include <pthread.h>

#include "peer/channel.h"
#include "peer/client/agents.h"
#include "workload/peers.h"

/* A queue pair that an agent has. */
struct weir_lent_qp {
	struct weir_peer_flow *flow;
	unsigned int side;
	uint64_t relayed; /* messages that the agent has been told to post */
};

struct weir_agent {
	const struct weir_node_spec *node;
	struct weir_channel channel;
	struct weir_peer_limits limits;
	struct weir_peer_nic nic;
	/* By the protocol's number. */
	struct weir_lent_qp *qps;
	struct weir_peer_create *specs;
	uint32_t qp_count;
	/*
	 * The answer that is due next, and how many more like it. Those for queue pairs come in
	 * order.
	 */
	enum weir_peer_type awaited;
	uint32_t awaited_count;
	json_t *result; /* borrowed */
};

struct weir_agents {
	const struct weir_lab *lab;
	const struct weir_run_options *options;
	struct weir_workload *workload;
	struct weir_agent *agents;
	struct pollfd *sockets;
	uint32_t agent_count;
	json_t *result;

	pthread_t agent_thread;
	bool has_agent_thread;
	/* From the main thread to the agent thread. */
	atomic_bool starting;
	atomic_bool finishing;
	atomic_bool quitting;
	/* From the agent thread, once it has been joined. */
	int status;
	struct weir_error err;
};

#define FOR_EACH_AGENT(agent, peers) \
	for (struct weir_agent * (agent) = (peers)->agents; \
	     (agent) < (peers)->agents + (peers)->agent_count; (agent)++)

static inline bool weir_lent_qp_requests(const struct weir_lent_qp *qp)
{
	return &qp->flow->ends[qp->side] == weir_peer_requester(qp->flow);
}

/* peers_talk.c. Their errors name the peer. */

/* Returns `rc`. */
int weir_agent_blame(const struct weir_agent *agent, int rc, struct weir_error *err);
/* Queues a request that is to be answered by `answer`, as are all that are open. */
void weir_agent_ask(struct weir_agent *agent, const struct weir_peer_message *request,
		    enum weir_peer_type answer);
/* Sends what is queued, waits at most `wait_us` for any agent, and acts on what they have said. */
int weir_agents_talk(struct weir_agents *peers, unsigned int wait_us, struct weir_error *err);
/* Talks until every request has been answered. */
int weir_agents_await(struct weir_agents *peers, struct weir_error *err);

/* peers_courier.c */
void *weir_agents_thread(void *argument);
