/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Flows that begin or end at a peer: a host that the workload was not given, because it is a real
 * NIC. The graph unfolds here all the same, and worker 0 stands in for every peer. One other
 * thread takes messages to the NICs and brings their completions back.
 */
#pragma once

#include <stdatomic.h>

#include "transport/transport.h"
#include "workload/workload.h"

/* A flow keeps the lengths of at most this many messages. */
#define WEIR_PEER_HISTORY 16384

struct weir_peer_end {
	uint32_t node;
	struct weir_ip ip;
	uint32_t first_psn;
	struct weir_flow_end *qp; /* NULL at a peer */
	struct weir_qp_identity identity; /* at a peer, the agent thread's to fill in */
};

struct weir_peer_flow {
	struct weir_peer_flow *next;
	struct weir_job_flow *flow;
	const struct weir_job_spec *job;
	struct weir_peer_end ends[2]; /* where the data comes from, and where it goes */
	uint64_t messages; /* in the whole job */
	uint32_t longest_bytes;
	uint32_t depth;

	/* By the worker that drives the flow. The two rings are by message. */
	_Atomic uint64_t posted;
	_Atomic uint64_t retired; /* completions that it has acted on */
	uint64_t retired_bytes;
	uint64_t retired_ps; /* when the last of them came */
	uint32_t history_mask;
	uint32_t *lengths;
	uint64_t *starts_ps;
	/* By worker 0. */
	uint64_t arrived;

	/* By the agent thread, which then calls weir_peers_announce(). */
	_Atomic uint64_t completed; /* where a peer is the requester */
	_Atomic(const char *) failure;
	char failure_text[384];
	/* What a peer found in its memory after the traffic. */
	uint64_t checked_bytes;
	uint64_t data_errors;
};

static inline const struct weir_peer_end *weir_peer_requester(const struct weir_peer_flow *peer)
{
	return &peer->ends[peer->job->messages.verb == WEIR_VERB_READ];
}

/* Of one of the latest that were posted. */
static inline uint32_t weir_peer_length(const struct weir_peer_flow *peer, uint64_t message)
{
	return peer->lengths[message & peer->history_mask];
}

/* The first of a list, or NULL. */
struct weir_peer_flow *weir_peers_flows(const struct weir_workload *workload);

/* Connects weir's side of each flow, once the agents have filled in their identities. */
void weir_peers_connect(const struct weir_workload *workload);

/* For the agent thread. In a lab with peers, no job starts before the first of these is called. */
void weir_peers_set_ready(struct weir_workload *workload);
void weir_peers_announce(struct weir_workload *workload);
