/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Shims: optional layers between a port's link and its node, such as an impairment or MACsec. A
 * port without any pays one test a burst. Like a node, a shim does no I/O and reads no clock, and
 * only its port's worker calls it.
 *
 * The port's rx_frames and tx_frames count what crossed the link. The node counts what it is given
 * and what it sends, so a shim that ends, drops or makes a frame uses the functions here.
 */
#pragma once

#include "port/port.h"

/* In their order from the link to the node. A port has at most one of each. */
enum weir_shim_kind {
	WEIR_SHIM_SHARD,
	WEIR_SHIM_IMPAIR,
	WEIR_SHIM_MACSEC,
	WEIR_SHIM_FLOWS,
	WEIR_SHIM_RECORDER,
	WEIR_SHIM_SAMPLER,
	WEIR_SHIM_EXACT,
	WEIR_SHIM_CAPTURE,
	WEIR_SHIM_DCBX,
	WEIR_SHIM_LACP,
	WEIR_SHIM_BFD,
	WEIR_SHIM_PUNT,
	WEIR_SHIM_INTERFACES,
	WEIR_SHIM_PIPELINE,
	WEIR_SHIM_CREDIT,
};

/* Any of the functions but `destroy` may be NULL; frames then pass untouched. */
struct weir_shim_ops {
	enum weir_shim_kind kind;
	/* Takes over at most WEIR_BURST frames, and calls weir_shim_pass() at most once. */
	void (*rx)(struct weir_shim *shim, struct rte_mbuf **frames, unsigned int count,
		   uint64_t now_ps);
	/* Returns up to `max` frames to send: the shim's own, and those from weir_shim_pull(). */
	unsigned int (*tx)(struct weir_shim *shim, struct rte_mbuf **frames, unsigned int max,
			   uint64_t now_ps);
	/* Runs its timers. It too may call weir_shim_pass() once. */
	void (*step)(struct weir_shim *shim, uint64_t now_ps);
	/* The shim itself sets and clears its node's `congested`, and may pass on any number. */
	bool steps_when_congested;
	/* As weir_shims_link_returned(). */
	void (*link_returned)(struct weir_shim *shim, uint64_t lost_ps, uint64_t now_ps);
	/* As weir_shims_trigger(). */
	void (*trigger)(struct weir_shim *shim, enum weir_recorder_trigger trigger,
			const char *cause);
	/* A simulation's traffic is over: it must cancel any timer that would repeat for ever. */
	void (*stop)(struct weir_shim *shim, uint64_t now_ps);
	/* Gives back the frames that it holds, and frees itself. */
	void (*destroy)(struct weir_shim *shim);
};

struct weir_shim {
	const struct weir_shim_ops *ops;
	struct weir_port *port;
	struct weir_shim *above; /* NULL next to the node */
	/* Only calls for this port change these two. Each may be WEIR_NEVER. */
	uint64_t step_ps; /* when to call step */
	uint64_t send_ps; /* when it will have a frame of its own to send */
	uint32_t held_frames; /* received, and not yet passed on or counted */
};

/* Initializes the shim, and inserts it among the port's in order of kind. The port then owns it. */
void weir_shim_insert(struct weir_shim *shim, const struct weir_shim_ops *ops,
		      struct weir_port *port);
/* Takes the shim out of its port. The caller then owns it, and any frames that it holds. */
void weir_shim_remove(struct weir_shim *shim);
/* The port's shim of that kind, or NULL. */
struct weir_shim *weir_shim_find(const struct weir_port *port, enum weir_shim_kind kind);

/* Passes up to WEIR_BURST received frames on towards the node. */
void weir_shim_pass(struct weir_shim *shim, struct rte_mbuf **frames, unsigned int count,
		    uint64_t now_ps);
/* Gets frames to send from the node's side of the shim. They have been paced and counted. */
unsigned int weir_shim_pull(struct weir_shim *shim, struct rte_mbuf **frames, unsigned int max,
			    uint64_t now_ps);

/* Frees a frame that was addressed to the shim itself, such as LLDP, and counts it as received. */
void weir_shim_consume(struct weir_shim *shim, struct rte_mbuf *frame);

/* Drops a frame from weir_shim_pull(), and takes it off the count of those sent. */
static inline void weir_shim_drop_tx(struct weir_shim *shim, struct rte_mbuf *frame,
				     enum weir_drop reason)
{
	struct weir_port *port = shim->port;

	port->counters.tx_frames--;
	port->counters.tx_bytes -= weir_frame_bytes(frame);
	weir_port_drop_tx(port, frame, reason);
}

/*
 * The port's link is back after it was lost at `lost_ps`, and may now lead elsewhere. A frame may
 * have come over it before the runner saw it return.
 */
void weir_shims_link_returned(struct weir_port *port, uint64_t lost_ps, uint64_t now_ps);
/* Tells the port's recorder of a drop or a storm. `cause` must be a string constant. */
void weir_shims_trigger(struct weir_port *port, enum weir_recorder_trigger trigger,
			const char *cause);

/* The rest is for the runners. They call weir_shims_*() only for a port that has shims. */
void weir_shims_rx(struct weir_port *port, struct rte_mbuf **frames, unsigned int count,
		   uint64_t now_ps);
unsigned int weir_shims_tx(struct weir_port *port, struct rte_mbuf **frames, unsigned int max,
			   uint64_t now_ps);
void weir_shims_step(struct weir_port *port, uint64_t now_ps);
/* When a shim next needs a step, or has a frame for which the wire is free. */
uint64_t weir_shims_next_ps(const struct weir_port *port);
void weir_shims_stop(struct weir_port *port, uint64_t now_ps);
uint64_t weir_shims_held_frames(const struct weir_port *port);
void weir_shims_destroy(struct weir_port *port);

/* Takes over at most WEIR_BURST frames from the port's link. */
static inline void weir_port_rx(struct weir_port *port, struct rte_mbuf **frames,
				unsigned int count, uint64_t now_ps)
{
	if (unlikely(port->fault.active))
		count = weir_fault_filter(port, frames, count, now_ps);
	if (unlikely(port->shims != NULL))
		weir_shims_rx(port, frames, count, now_ps);
	else if (count > 0)
		port->node->ops->rx(port, frames, count, now_ps);
}

/* Hands over at most `max` frames for the port's link. */
static inline unsigned int weir_port_tx(struct weir_port *port, struct rte_mbuf **frames,
					unsigned int max, uint64_t now_ps)
{
	return unlikely(port->shims != NULL) ? weir_shims_tx(port, frames, max, now_ps)
					     : port->node->ops->tx(port, frames, max, now_ps);
}

/* When the port's node or one of its shims next has something to send or to do, or WEIR_NEVER. */
static inline uint64_t weir_port_next_tx_ps(struct weir_port *port, uint64_t now_ps)
{
	const uint64_t due_ps = port->node->ops->next_tx(port, now_ps);

	return unlikely(port->shims != NULL) ? RTE_MIN(due_ps, weir_shims_next_ps(port)) : due_ps;
}
