/* SPDX-License-Identifier: BSD-3-Clause */
/* What a port does on either kind of node: it paces, schedules, obeys pauses and sends them. */
#pragma once

#include "port/counters.h"
#include "port/fault.h"
#include "port/lateness.h"
#include "port/log.h"
#include "port/node.h"
#include "port/pacer.h"
#include "port/pause.h"
#include "port/sched.h"
#include "spec/lab.h"

/* How a port is attached. The runner fills this in before any traffic. */
struct weir_attachment {
	unsigned int worker;
	/* How much lost time the pacer makes up for. Zero in virtual time, where none is lost. */
	uint64_t catch_up_ps;
	/*
	 * Added to a longest pause. It is for a peer that is a weir switch on a link that loses
	 * nothing: that peer always sends XON, but may lose its CPU for longer than any pause
	 * lasts.
	 */
	uint64_t hold_ps;
	bool peer_holds; /* the peer does the same with our pauses */
	bool on_device; /* its link is one that the lab gave it a `device` for */
	bool nic_pauses; /* its NIC obeys pause frames, and the runner sets the pauses */
	bool timestamps; /* each received frame has its arrival_ps, from its NIC or its sender */
	bool may_be_late; /* the lab's clock goes on while the port's worker is behind */
	/* Of a live ring or memif link: the frames that the port has put on it. Otherwise NULL. */
	const struct weir_pacer *wire;
	const _Atomic bool *peer_ignores_pauses; /* of such a link too */
	/* Where weir_port_kick() lists the port; NULL for a runner that polls. */
	struct weir_port **kicked;
	struct weir_pool *whole_pool; /* for weir_pool_get_whole() */
	struct weir_log *log; /* its worker's, or NULL */
	void *context; /* the runner's own */
};

/* The pauses that a port asks of its peer. */
struct weir_xoff {
	uint8_t wanted; /* priorities; the node sets these */
	uint8_t told; /* those that our last frame paused */
	uint64_t sent_ps;
	uint64_t length_ps; /* of the longest pause at this speed */
};

struct weir_port {
	struct weir_node *node;
	struct weir_shim *shims; /* the one next to the link, or NULL */
	struct weir_pacer pacer;
	struct weir_xoff xoff;
	uint8_t lossless; /* priorities */
	bool is_kicked;
	uint32_t mtu_bytes;
	uint64_t late_ps; /* sending time that was given up because a poll came late */
	uint64_t speed_bps;
	struct weir_attachment attachment;
	struct weir_fault fault;
	struct weir_port *next_kicked;
	const struct weir_port_spec *spec;
	struct weir_port_counters counters;
	struct weir_pause pause;
	struct weir_sched sched;
	struct weir_priority_counters priorities[WEIR_PRIORITIES];
	uint64_t drops[WEIR_DROPS];
	/* Of the drops without a priority, those of a lossless class. Only a switch counts them. */
	uint64_t lossless_link_drops;
	struct weir_lateness lateness;
};

void weir_port_init(struct weir_port *port, struct weir_node *node, const struct weir_lab *lab,
		    uint32_t index);

void weir_port_set_speed(struct weir_port *port, uint64_t speed_bps);

/* Tells the runner that the port may have something to send sooner than it last said. */
static inline void weir_port_kick(struct weir_port *port)
{
	if (port->attachment.kicked == NULL || port->is_kicked)
		return;
	port->is_kicked = true;
	port->next_kicked = *port->attachment.kicked;
	*port->attachment.kicked = port;
}

/* When a frame that the port is handed at `now_ps` really came. */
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
/* Counts the frame and frees it. */
void weir_port_drop(struct weir_port *port, struct rte_mbuf *frame, enum weir_drop reason,
		    unsigned int priority);

/* For a frame that never reaches the node: counts it as received, and drops it. */
void weir_port_drop_rx(struct weir_port *port, struct rte_mbuf *frame, enum weir_drop reason);

/* Acts on a frame whose EtherType is WEIR_ETHER_MAC_CONTROL. The caller keeps the frame. */
void weir_port_receive_control(struct weir_port *port, struct rte_mbuf *frame, uint64_t now_ps);

/* A PFC frame from this port, counted as such; NULL if the pool is empty. */
struct rte_mbuf *weir_port_make_pfc(struct weir_port *port, unsigned int enabled,
				    unsigned int paused, uint16_t quanta);

/* When a PFC frame is next due. Refreshing after a quarter of a pause leaves room to be late. */
static inline uint64_t weir_xoff_due_ps(const struct weir_xoff *xoff)
{
	if (xoff->wanted != xoff->told)
		return 0;
	return xoff->wanted != 0 ? xoff->sent_ps + xoff->length_ps / 4 : WEIR_NEVER;
}

/* The PFC frame that is due; NULL if the pool is empty, and then it stays due. */
struct rte_mbuf *weir_port_make_xoff(struct weir_port *port, uint64_t now_ps);

/* Begins a node's tx. Returns whether the wire is free. */
static inline bool weir_port_begin_tx(struct weir_port *port, uint64_t now_ps)
{
	port->late_ps +=
		weir_pacer_limit_credit(&port->pacer, now_ps, port->attachment.catch_up_ps);
	return weir_pacer_allows(&port->pacer, now_ps);
}

/* Says that nothing more may be sent now. An idle wire saves up no time. */
static inline void weir_port_idle(struct weir_port *port, uint64_t now_ps)
{
	weir_pacer_limit_credit(&port->pacer, now_ps, 0);
}

/* Accounts for a frame that goes outside the classes, and that no pause stops. */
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

/* Accounts for a run of frames of one class, which the pacer has been charged for. */
static inline void weir_port_count_tx(struct weir_port *port, unsigned int priority,
				      uint64_t frames, uint64_t bytes)
{
	port->counters.tx_frames += frames;
	port->counters.tx_bytes += bytes;
	port->priorities[priority].tx_frames += frames;
	port->priorities[priority].tx_bytes += bytes;
}

/* The earliest time at which the wire is free and `work_ps` has come. */
static inline uint64_t weir_port_when_free(const struct weir_port *port, uint64_t work_ps)
{
	return RTE_MAX(work_ps, port->pacer.free_ps);
}
