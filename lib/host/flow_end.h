/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What a host has of one flow: a queue pair, the sender or receiver of a stream or a replay, or a
 * pause storm. Each has a QP number, by which the host finds it for the frames that arrive.
 *
 * Flow ends come and go while the host runs, and its worker never allocates:
 * 1. The main thread adds them, and calls weir_host_prepare().
 * 2. The worker calls weir_host_attach(). From then on only it touches them.
 * 3. The worker stops them, and later detaches them.
 * 4. The main thread reads what they counted, and frees them.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct weir_flow_end;
struct weir_host;
struct weir_packet;
struct weir_qp_status;
struct weir_train;

/* The host's worker calls these. Any may be NULL. */
struct weir_flow_end_ops {
	void (*attach)(struct weir_flow_end *end);
	/* For a stream, a replay or a storm: starts sending at `start_ps`. */
	void (*start)(struct weir_flow_end *end, uint64_t start_ps, uint64_t now_ps);
	/* For one of those that is still sending: finishes as if its duration ended now. */
	void (*cut_short)(struct weir_flow_end *end, uint64_t now_ps);
	/* Stops its timers and its senders of data. It goes on receiving and acknowledging. */
	void (*stop)(struct weir_flow_end *end);
	/* After `stop`: stops its ACKs too, and removes the host's pointers to it. */
	void (*detach)(struct weir_flow_end *end);
	/* Moves what it sends to another traffic class. Needed with `follows_dcbx`. */
	void (*set_class)(struct weir_flow_end *end, unsigned int priority, unsigned int dscp,
			  uint64_t now_ps);
	/*
	 * Does what `receive` would do for each frame of a train (host/train.h). Or it does nothing
	 * and returns false, and then `receive` gets them one by one.
	 */
	bool (*receive_train)(struct weir_flow_end *end, const struct weir_train *train,
			      uint64_t now_ps);
	/* Moves its senders to another port. Without this, it stays on a LAG's first member. */
	void (*move)(struct weir_flow_end *end, struct weir_host *to, uint64_t now_ps);
	/* On a host with two planes: weir_port_has_link() may have changed for its port. */
	void (*link_changed)(struct weir_flow_end *end, uint64_t now_ps);
	/* The main thread calls this one, as it frees the flow end. */
	void (*release)(struct weir_flow_end *end);
	/* Of a queue pair, for `weir ctl show qps`. */
	struct weir_qp_status (*read_qp)(const struct weir_flow_end *end, uint64_t now_ps);
};

struct weir_flow_end {
	/* Handles a packet with its QPN, or returns false to reject it. May be NULL. */
	bool (*receive)(struct weir_flow_end *end, const struct weir_packet *packet,
			uint64_t now_ps);
	struct weir_host *host; /* whose port it sends by */
	const struct weir_flow_end_ops *ops;
	struct weir_path *unresolved_path; /* whose next hop is still to be filled in, or NULL */
	uint32_t qpn;
	bool follows_dcbx; /* it sends in whichever class DCBX has chosen for RoCE */
	bool is_on_twin; /* it has failed over, and its number is that of the twin of `host` */
	uint8_t member; /* of its host's LAG, by which it sends while that is up */
};

/*
 * Allocates a zeroed struct of `bytes` that begins with a flow end, and gives it the host's lowest
 * free QP number. At most three of its senders and two of its timers may wait at once. Returns NULL
 * without memory.
 */
void *weir_host_add_flow_end(struct weir_host *host, const struct weir_flow_end_ops *ops,
			     size_t bytes);
/* It must be detached or never attached, or its host must not run again. Accepts NULL. */
void weir_flow_end_free(struct weir_flow_end *end);

/* Builds the tables that the host's shards need for their flow ends. Returns 0 or -ENOMEM. */
int weir_host_prepare(struct weir_host *host);
/* On the host's worker: swaps those tables in, which makes the new flow ends live. */
void weir_host_attach(struct weir_host *host, uint64_t now_ps);

/* Has it send by `to`: its host's twin, or another member of its LAG. The worker is the same. */
void weir_flow_end_move(struct weir_flow_end *end, struct weir_host *to, uint64_t now_ps);

/* These call the ops of the same name. Afterwards, call weir_host_dequeue_stopped() once. */
void weir_flow_end_stop(struct weir_flow_end *end);
void weir_flow_end_detach(struct weir_flow_end *end);
void weir_host_dequeue_stopped(struct weir_host *host, uint64_t now_ps);
