/* SPDX-License-Identifier: BSD-3-Clause */
/* What a port does on either kind of node: it paces, schedules, obeys pauses and sends them. */
#pragma once

#include "port/counters.h"
#include "port/fault.h"
#include "port/lateness.h"
#include "port/liveness.h"
#include "port/log.h"
#include "port/node.h"
#include "port/pacer.h"
#include "port/pause.h"
#include "port/sched.h"
#include "spec/lab.h"

/* How a port is attached. The runner fills this in before any traffic. */
struct weir_attachment {
	unsigned int worker;
	uint8_t shard; /* its place among its port's shards, which is also its NIC queue's */
	/* How far the pacer may catch up after a late poll. 0 in virtual time. */
	uint64_t catch_up_ps;
	/*
	 * Added to a received pause of the maximum length, if the peer is a weir switch on a
	 * reliable link. That peer always sends XON, but may lose its CPU and fail to refresh the
	 * pause.
	 */
	uint64_t hold_ps;
	/* The speed of its NIC's link, which may be above the port's own. 0 without a NIC. */
	uint64_t link_bps;
	/* How many pause frames its NIC can keep, to send each at its launch_ps. Often 0. */
	uint16_t launch_frames;
	bool peer_holds; /* the peer extends our pauses in that way */
	bool on_device; /* the lab gives its link a `device` */
	bool nic_pauses; /* its NIC obeys pause frames, and the runner sets the pauses */
	bool drops_pauses; /* the pause frames that it sends are not taken to leave its NIC */
	bool timestamps; /* each received frame has its arrival_ps, from its NIC or its sender */
	bool may_be_late; /* time does not wait for the port's worker */
	/* On a live ring or memif link, the pacer that times its frames. Otherwise NULL. */
	const struct weir_pacer *wire;
	const _Atomic bool *peer_ignores_pauses; /* on such a link only */
	/* The list to which weir_port_kick() adds the port; NULL for a runner that polls. */
	struct weir_port **kicked;
	struct weir_pool *whole_pool; /* for weir_pool_get_whole() */
	struct weir_log *log; /* its worker's, or NULL */
	_Atomic uint64_t *liveness_changes; /* counts them for all ports, for the RIB; or NULL */
	void *context; /* the runner's own */
};

/* The PFC pauses that a port sends to its peer. */
struct weir_xoff {
	uint8_t wanted; /* the priorities that the node wants paused */
	uint8_t told; /* the priorities that our last PFC frame paused */
	uint64_t sent_ps;
	uint64_t length_ps; /* of the longest pause at the link's speed */
};

struct weir_port {
	struct weir_node *node;
	struct weir_shim *shims; /* the one next to the link, or NULL */
	struct weir_pacer pacer;
	struct weir_xoff xoff;
	uint8_t lossless; /* priorities */
	uint8_t credited; /* those of them that have credits in place of PFC */
	bool is_kicked;
	uint32_t mtu_bytes;
	uint64_t late_ps; /* sending time that was given up because a poll came late */
	uint64_t speed_bps;
	/* As a pacer's `byte_time`, if OTG paces the port below its link's speed. Otherwise 0. */
	uint64_t link_byte_time;
	struct weir_attachment attachment;
	struct weir_fault fault;
	struct weir_port *next_kicked;
	const struct weir_port_spec *spec;
	struct weir_port_counters counters;
	struct weir_pause pause;
	struct weir_sched sched;
	struct weir_priority_counters priorities[WEIR_PRIORITIES];
	uint64_t drops[WEIR_DROPS];
	/* Drops before classification that would have been in a lossless class. Switches only. */
	uint64_t lossless_link_drops;
	struct weir_lateness lateness;
	struct weir_liveness liveness;
	struct weir_credit *credit; /* the shim of port/credit.h; NULL unless it has `credited` */
	/* See port/shards.h. Both are NULL for a port that has one worker. */
	struct weir_port *next_shard;
	struct weir_shard_totals *totals; /* only if its shards all send */
};

void weir_port_init(struct weir_port *port, struct weir_node *node, const struct weir_lab *lab,
		    uint32_t index);

/* The `head_bytes` of the pools from which the lab's hosts take their frames. */
uint32_t weir_lab_long_head_bytes(const struct weir_lab *lab);
/* A pool on the heap whose frames have the headroom that the lab's switches need. */
struct weir_pool weir_pool_for_lab(const struct weir_lab *lab);

/* Sets the rate at which it sends, which on a NIC stays a little under attachment.link_bps. */
void weir_port_set_speed(struct weir_port *port, uint64_t speed_bps);

/* The mask of the priorities in which the port sends and obeys PFC. */
static inline unsigned int weir_port_pfc_priorities(const struct weir_port *port)
{
	return port->lossless & ~port->credited;
}

/* A pause quantum is 512 bit times of the link, however slowly the port is paced. */
uint64_t weir_port_quanta_to_ps(const struct weir_port *port, uint16_t quanta);

/* Tells the runner that the port may have something to send sooner than it last said. */
static inline void weir_port_kick(struct weir_port *port)
{
	if (port->attachment.kicked == NULL || port->is_kicked)
		return;
	port->is_kicked = true;
	port->next_kicked = *port->attachment.kicked;
	*port->attachment.kicked = port;
}

/* Whether its link has a carrier, and neither BFD nor LACP holds it to have failed. */
static inline bool weir_port_has_link(const struct weir_port *port)
{
	return !port->fault.down && !port->fault.shut && !port->fault.no_carrier &&
	       !weir_liveness_has_failed(&port->liveness);
}

void weir_credit_link_changed(struct weir_port *port, uint64_t now_ps);

/* Tells the port's node, and its credits, that that may have changed. */
static inline void weir_port_tell_of_link(struct weir_port *port, uint64_t now_ps)
{
	if (port->credit != NULL)
		weir_credit_link_changed(port, now_ps);
	if (port->node->ops->link_changed != NULL)
		port->node->ops->link_changed(port, now_ps);
}

/* The frame's real time of arrival if the link gives one, and otherwise `now_ps`. */
static inline uint64_t weir_port_arrival_ps(const struct weir_port *port, struct rte_mbuf *frame,
					    uint64_t now_ps)
{
	return port->attachment.timestamps ? RTE_MIN(weir_frame_meta(frame)->arrival_ps, now_ps)
					   : now_ps;
}

/* Adds an entry for this port to the event log. */
static inline void weir_port_log(const struct weir_port *port, struct weir_log_entry entry)
{
	entry.port = port->spec;
	weir_log_write(port->attachment.log, &entry);
}

/* For a frame that is dropped before it has a class. */
#define WEIR_NO_PRIORITY WEIR_PRIORITIES

void weir_port_count_drop(struct weir_port *port, enum weir_drop reason, unsigned int priority);
/* Counts a drop, and frees the frame. */
void weir_port_drop(struct weir_port *port, struct rte_mbuf *frame, enum weir_drop reason,
		    unsigned int priority);

/* Drops a frame before it reaches the node, and counts it as received as the node would have. */
void weir_port_drop_rx(struct weir_port *port, struct rte_mbuf *frame, enum weir_drop reason);
/* Drops a frame that has left the node's queues, and was on its way out of this port. */
void weir_port_drop_tx(struct weir_port *port, struct rte_mbuf *frame, enum weir_drop reason);

/* Counts a received MAC control frame, and obeys it if it is PFC. The caller keeps the frame. */
void weir_port_receive_control(struct weir_port *port, struct rte_mbuf *frame, uint64_t now_ps);

/* Makes and counts a PFC frame with `quanta` for the `paused` priorities. NULL without an mbuf. */
struct rte_mbuf *weir_port_make_pfc(struct weir_port *port, unsigned int enabled,
				    unsigned int paused, uint16_t quanta);

/* Counts a MAC control frame that was made otherwise, if it is PFC. */
void weir_port_count_sent_pause(struct weir_port *port, const struct rte_mbuf *frame);

/* When the next PFC frame is due. A pause is refreshed after a quarter of its length. */
static inline uint64_t weir_xoff_due_ps(const struct weir_xoff *xoff)
{
	if (xoff->wanted != xoff->told)
		return 0;
	return xoff->wanted != 0 ? xoff->sent_ps + xoff->length_ps / 4 : WEIR_NEVER;
}

/* Makes the PFC frame that is due. Without an mbuf it returns NULL, and the frame stays due. */
struct rte_mbuf *weir_port_make_xoff(struct weir_port *port, uint64_t now_ps);

/* Call at the start of a node's tx. Returns whether the pacer allows a frame now. */
static inline bool weir_port_begin_tx(struct weir_port *port, uint64_t now_ps)
{
	port->late_ps +=
		weir_pacer_limit_credit(&port->pacer, now_ps, port->attachment.catch_up_ps);
	return weir_pacer_allows(&port->pacer, now_ps);
}

/* Call when there is nothing to send, so that the idle time does not become credit for a burst. */
static inline void weir_port_idle(struct weir_port *port, uint64_t now_ps)
{
	weir_pacer_limit_credit(&port->pacer, now_ps, 0);
}

/* Paces and counts a control frame, such as PFC or LLDP, which has no class and is never paused. */
static inline void weir_port_charge_control(struct weir_port *port, struct rte_mbuf *frame)
{
	weir_pacer_charge(&port->pacer, weir_wire_bytes(frame->pkt_len));
	port->counters.tx_frames++;
	port->counters.tx_bytes += frame->pkt_len;
}

/* Sets *frame to a PFC frame, if one is due. Returns how many frames that is. */
static inline unsigned int weir_port_send_xoff(struct weir_port *port, struct rte_mbuf **frame,
					       uint64_t now_ps)
{
	if (likely(weir_xoff_due_ps(&port->xoff) > now_ps))
		return 0;
	*frame = weir_port_make_xoff(port, now_ps);
	if (*frame == NULL)
		return 0;
	weir_port_charge_control(port, *frame);
	return 1;
}

/* Counts frames of one class as sent. The caller has charged the pacer for them. */
static inline void weir_port_count_tx(struct weir_port *port, unsigned int priority,
				      uint64_t frames, uint64_t bytes)
{
	port->counters.tx_frames += frames;
	port->counters.tx_bytes += bytes;
	port->priorities[priority].tx_frames += frames;
	port->priorities[priority].tx_bytes += bytes;
}

/* When a frame that is ready at `work_ps` can start on the wire. */
static inline uint64_t weir_port_when_free(const struct weir_port *port, uint64_t work_ps)
{
	return RTE_MAX(work_ps, port->pacer.free_ps);
}
