/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The state behind agents.h. It belongs to the agent thread while that runs, else to the main one.
 */
#pragma once

#include <pthread.h>

#include "peer/channel.h"
#include "peer/client/agents.h"
#include "workload/peers.h"

/* A queue pair that an agent has. */
struct weir_agent_qp {
	struct weir_peer_flow *flow;
	unsigned int side;
	uint64_t relayed; /* messages that the agent has been told to post */
};

struct weir_agent {
	const struct weir_node_spec *node;
	struct weir_channel channel;
	struct weir_peer_limits limits;
	struct weir_peer_nic nic;
	/* Both are indexed by the queue pair's number in the protocol. */
	struct weir_agent_qp *qps;
	struct weir_peer_create *specs;
	uint32_t qp_count;
	/* The answer expected next, and how many of it. Those for queue pairs come in order. */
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

static inline bool weir_agent_qp_requests(const struct weir_agent_qp *qp)
{
	return &qp->flow->ends[qp->side] == weir_peer_requester(qp->flow);
}

/* agents_io.c. The errors of these functions name the peer. */

/* If `rc` is an error, puts the peer's name and address before its text. Returns `rc`. */
int weir_agent_name_in_error(const struct weir_agent *agent, int rc, struct weir_error *err);
/* Queues a request. All outstanding requests must have the same type of `answer`. */
void weir_agent_ask(struct weir_agent *agent, const struct weir_peer_message *request,
		    enum weir_peer_type answer);
/* Sends what is queued, waits at most `wait_us` for any agent, and acts on what they have said. */
int weir_agents_poll(struct weir_agents *peers, unsigned int wait_us, struct weir_error *err);
/* Polls until every request has been answered. */
int weir_agents_await(struct weir_agents *peers, struct weir_error *err);

/* agents_thread.c */
void *weir_agents_thread(void *argument);
