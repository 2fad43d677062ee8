/* SPDX-License-Identifier: BSD-3-Clause */
/* A reliable connection (RC) between two endpoints. After set-up, only its host's worker calls. */
#pragma once

#include "host/host.h"
#include "host/traffic.h"
#include "spec/profile.h"

struct weir_qp;

struct weir_message {
	uint64_t start_ps; /* it is not sent earlier */
	uint32_t bytes;
	uint8_t verb; /* an enum weir_verb */
	bool immediate;
};

/* Each may post more messages. */
struct weir_qp_observer {
	/* A message of ours is acknowledged, or has been read in full. They complete in order. */
	void (*completed)(void *context, const struct weir_message *message, uint64_t now_ps);
	/* A WRITE or a SEND from the peer has arrived in full. */
	void (*received)(void *context, uint32_t bytes, uint64_t now_ps);
	/* No more of our messages will complete. */
	void (*failed)(void *context, const char *why, uint64_t now_ps);
	/* Frames whose loss was found at `noticed_ps` have now got through. May be NULL. */
	void (*recovered)(void *context, uint64_t noticed_ps, uint64_t now_ps);
};

struct weir_qp_end {
	struct weir_host *host;
	uint32_t endpoint;
	uint32_t depth; /* how many of its messages may be incomplete at once; may be 0 */
	uint32_t first_psn;
	struct weir_traffic *traffic;
};

struct weir_connection {
	struct weir_qp_end ends[2]; /* on different hosts */
	const struct weir_transport_spec *transport; /* outlives the hosts */
	uint8_t priority;
	uint8_t dscp;
	bool reads; /* whether either end will READ */
	uint64_t most_frames; /* that can be unacknowledged, to save memory; 0 if unknown */
	const struct weir_qp_observer *observer;
	void *context;
};

/* Makes a queue pair on each host. Returns 0 or -ENOMEM. */
int weir_qp_connect(const struct weir_connection *connection, struct weir_qp *qps[2]);

/* False if the queue is full or the queue pair has failed. */
bool weir_qp_has_room(const struct weir_qp *qp);
/* Returns false, and does nothing, without room. */
bool weir_qp_post(struct weir_qp *qp, const struct weir_message *message, uint64_t now_ps);

/* The payload that this end has accepted, even of messages that are not whole yet. */
uint64_t weir_qp_delivered_bytes(const struct weir_qp *qp);
/* How long it has had data to send while its priority was paused. */
uint64_t weir_qp_paused_ps(const struct weir_qp *qp, uint64_t now_ps);
