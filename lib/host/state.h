/* SPDX-License-Identifier: BSD-3-Clause */
/* The private state of a host, and what it offers its flow ends: senders, timers and paths. */
#pragma once

#include <glib.h>

#include "base/macros.h"
#include "base/timers.h"
#include "host/host.h"
#include "host/path.h"
#include "host/traffic.h"
#include "port/neighbours.h"

/* 0 and 1 are InfiniBand's management QPs. */
#define WEIR_FIRST_QPN 0x100
/* With more flow ends than this, their state does not stay in the cache, and is prefetched. */
#define WEIR_CACHED_FLOW_ENDS 256
/* A sender's state is prefetched this many turns before it is needed. */
#define WEIR_TURNS_AHEAD WEIR_BURST

/* Within a class, ACKs, CNPs and ARP or ND messages go before data. */
enum weir_subqueue {
	WEIR_SUBQUEUE_ANSWERS,
	WEIR_SUBQUEUE_DATA,
	WEIR_SUBQUEUES,
};

/* A class above all priorities, for pause frames. It is never paused itself. */
#define WEIR_CONTROL_CLASS WEIR_PRIORITIES

struct weir_repeat;
struct weir_sender;

/*
 * Makes the sender's next frame in *frame, if one is due. Returns when to call it again: `now_ps`
 * or earlier for its next turn, or WEIR_NEVER to sleep until weir_sender_wake().
 */
typedef uint64_t weir_sender_fn(struct weir_sender *sender, struct rte_mbuf **frame,
				uint64_t now_ps);

/* When a sender's `repeat` is worth calling. The sender may change this with each frame. */
enum weir_repeat_mode {
	WEIR_REPEAT_ALONE, /* if no other sender is due */
	WEIR_REPEAT_SHARED, /* also if the next one that is due has this mode */
	WEIR_REPEAT_NOT_NOW,
};

/* A source of frames. The senders that are due in one sub-queue are served round robin. */
struct weir_sender {
	weir_sender_fn *poll;
	/* Optional: adds copies of the last frame (host/repeat.h). Returns as `poll` does. */
	uint64_t (*repeat)(struct weir_sender *sender, struct weir_repeat *repeat, uint64_t now_ps);
	struct weir_sender *next; /* in its sub-queue's circular list; NULL when it is not due */
	struct weir_timer timer;
	uint8_t class; /* a priority, or WEIR_CONTROL_CLASS */
	uint8_t subqueue;
	uint8_t repeat_mode; /* an enum weir_repeat_mode */
	bool is_stopped; /* permanently, so waking it does nothing */
	uint64_t paused_ps; /* read it with weir_sender_paused_ps() */
};

/* What a sender touched in its turn. It may have been freed, so only prefetch it. */
struct weir_turn {
	const void *flow_end;
	const void *message;
};

/* A timer that runs whether or not the port may send. */
struct weir_host_timer {
	struct weir_timer node; /* in its host's heap */
	void (*expire)(struct weir_host_timer *timer, uint64_t now_ps);
	bool repeats; /* it may fire for ever, so it does not show that the host is not stuck */
	bool is_stopped; /* permanently, so setting it does nothing */
};

/* A frame that has arrived intact. */
struct weir_packet {
	const uint8_t *data;
	struct weir_headers headers;
	uint64_t arrival_ps; /* its NIC's or its link's time stamp if it has one, or else now */
};

/* The main thread's copy of a host's tables, in which it prepares changes while the host runs. */
struct weir_host_pending {
	GPtrArray *flow_ends; /* by QPN, like the host's own, but with those not attached yet */
	struct weir_flow_end *manager; /* QP 1, once lib/cm has made it; the host frees it */
	struct weir_flow_end *uet; /* likewise, the endpoint of transport/uet */
	uint32_t first_free; /* no index below this is free */
	uint32_t dealt[2]; /* by weir_host_deal_shard(): flow ends that receive, and that send */
	uint32_t dealt_to_members[2]; /* the same, by weir_bond_choose_member() */
	/* The tables for weir_host_attach() to swap in, and afterwards the old ones. */
	struct weir_flow_end **table;
	uint32_t table_count;
	struct weir_timers waiting;
	struct weir_timers timers;
	struct weir_neighbours neighbours;
};

/* The traffic class that DCBX has chosen for RoCE. */
struct weir_roce_class {
	bool is_chosen;
	uint8_t priority;
	uint8_t dscp;
};

/* What a host knows of the raw streams that it receives: see host/raw_sink.c. */
struct weir_raw_sinks {
	uint32_t count;
	uint32_t last_at; /* where it last found a signature */
	uint64_t offsets[10]; /* a bit for each place in a frame where one may be */
};

/*
 * A host with a LAG has one of these for each member: see host/bond.h. The first has the flow ends,
 * the timers and the neighbours of them all.
 */
struct weir_host {
	struct weir_port port;
	struct weir_node node;
	unsigned int due_classes; /* a mask of those that have a sender in a sub-queue */
	uint32_t due_senders; /* in all the sub-queues */
	/* Each points to the tail of a circular list, whose `next` has the next turn. */
	struct weir_sender *subqueues[WEIR_PRIORITIES + 1][WEIR_SUBQUEUES];
	struct weir_timers waiting; /* senders that are not due yet */
	struct weir_timers timers;
	struct weir_host *primary; /* the first member of its LAG; or without one, itself */
	uint64_t stamp_ps; /* the latest time stamp that it has put in a payload */
	uint64_t last_launch_ps; /* the latest launch_ps that a storm has given a frame */
	struct weir_host_trace *trace; /* or NULL */
	struct weir_replay_sink *replay_sinks; /* a list */
	bool has_raw_sinks;
	bool has_stopped_senders; /* that are still in their sub-queues */
	uint64_t trimmed_dscps; /* as in weir_trimmed_spec */
	uint32_t verify_every; /* the ICRC of one frame in this many is checked; 0 for none */
	uint32_t verify_in; /* frames until the next check */
	bool verifies_exposed; /* and also every frame that may have been damaged on its way */

	struct weir_flow_end **flow_ends; /* by QPN, from WEIR_FIRST_QPN; NULL for a free one */
	uint32_t flow_end_count;
	struct weir_roce_class roce_class;

	const struct weir_lab *lab;
	const struct weir_host_spec *spec;
	uint32_t index; /* in the lab's nodes */
	struct weir_host *twin; /* its GPU's port on the other plane, or NULL */
	struct weir_host *next_member; /* of its LAG, or NULL */
	/* See host/shards.h. A host that has none is shard 0 of 1. */
	unsigned int shard_index;
	unsigned int shard_count;

	struct weir_resolver {
		struct weir_sender sender;
		struct weir_host *member; /* that it sends by */
		struct weir_host_timer timer;
		uint64_t retry_ps;
		uint64_t patience_ps; /* how long a search may take */
		uint64_t patience_left_ps;
		weir_host_ready_fn *ready; /* NULL between searches */
		void *context;
		struct weir_neighbours neighbours;
	} resolver;

	/* Where the latest senders want to be told who came WEIR_TURNS_AHEAD turns after them. */
	struct weir_turn *recent_turns[WEIR_TURNS_AHEAD];
	uint32_t turn_count;

	struct weir_flow_end *manager; /* takes the MADs; or NULL */
	struct weir_flow_end
		*uet; /* takes all UET packets, and hands them to their PDCs; or NULL */
	struct weir_host_pending pending;
	struct weir_raw_sinks raw_sinks;
};

/* Loops over the members of a LAG, from `host` on. A host without one is its own only member. */
#define WEIR_FOR_EACH_MEMBER(member, host) \
	for (__typeof__(host)(member) = (host); (member) != NULL; (member) = (member)->next_member)

/* NULL if no flow end has that number. */
static inline struct weir_flow_end *weir_host_flow_end(const struct weir_host *host, uint32_t qpn)
{
	return qpn - WEIR_FIRST_QPN < host->flow_end_count ? host->flow_ends[qpn - WEIR_FIRST_QPN]
							   : NULL;
}

static inline struct weir_host *weir_host_of(struct weir_port *port)
{
	return WEIR_CONTAINER(port, struct weir_host, port);
}

/* The next payload time stamp. Each is unique, so a receiver can tell reordering from a resend. */
static inline uint64_t weir_host_stamp(struct weir_host *host, uint64_t now_ps)
{
	host->stamp_ps = RTE_MAX(now_ps, host->stamp_ps + 1);
	return host->stamp_ps;
}

/* Whether RoCE traffic with this configured priority moves to the class that DCBX chooses. */
static inline bool weir_host_follows_dcbx(const struct weir_host *host, unsigned int priority)
{
	return host->port.spec->dcbx.enabled && host->port.spec->dcbx.roce_priority == priority;
}

/* When a sender that got no mbuf should try again. */
static inline uint64_t weir_no_mbuf_retry_ps(uint64_t now_ps)
{
	return now_ps + WEIR_US;
}

/* How late a paced sender may be and still catch up: a late poll, and one other frame. */
static inline uint64_t weir_host_leeway_ps(const struct weir_host *host)
{
	const struct weir_port *port = &host->port;

	return port->attachment.catch_up_ps +
	       weir_pacer_serialization_ps(&port->pacer,
					   weir_wire_bytes(weir_port_max_frame_bytes(port->spec)));
}

static inline bool weir_packet_is_marked(const struct weir_packet *packet)
{
	return (packet->headers.traffic_class & WEIR_ECN_MASK) == WEIR_ECN_CE;
}

/*
 * Counts a received frame with payload: its ECN mark, its latency, and whether it was reordered.
 * `newest_ps` is the receiver's record of the latest stamp, or NULL if the sender stamps nothing.
 */
static inline void weir_traffic_count_data(struct weir_traffic *traffic,
					   const struct weir_packet *packet, uint64_t *newest_ps,
					   uint64_t now_ps)
{
	if (unlikely(traffic->last_data_ps == 0))
		traffic->first_data_ps = now_ps;
	traffic->last_data_ps = now_ps;
	traffic->counters.data_rx_frames++;
	traffic->counters.ecn_marked_frames += weir_packet_is_marked(packet);
	if (newest_ps == NULL || packet->headers.payload_bytes < WEIR_STAMP_BYTES)
		return;

	uint64_t stamp_ps = weir_get64(packet->data + packet->headers.payload_at);

	weir_histogram_add(&traffic->latency_ps, weir_time_before(packet->arrival_ps, stamp_ps));
	if (stamp_ps < *newest_ps)
		traffic->counters.reordered_frames++;
	else
		*newest_ps = stamp_ps;
}

/* host.c */
void weir_host_timer_set(struct weir_host *host, struct weir_host_timer *timer, uint64_t due_ps);
void weir_host_timer_cancel(struct weir_host *host, struct weir_host_timer *timer);
void weir_host_timer_stop(struct weir_host *host, struct weir_host_timer *timer);
/* A timer that is set keeps its time. */
void weir_host_timer_move(struct weir_host *from, struct weir_host *to,
			  struct weir_host_timer *timer);

/* bond.c */
/* Has each flow end of a LAG's first member send by the member that it now should. */
void weir_bond_rebalance(struct weir_host *primary, uint64_t now_ps);

/* flow_ends.c */
/* The node's `link_changed`. */
void weir_host_link_changed(struct weir_port *port, uint64_t now_ps);
/* Frees the tables in `pending`, but not its list of flow ends. */
void weir_host_free_spare_tables(struct weir_host *host);

/* transmit.c */

/* Schedules the sender to be polled at `due_ps`, unless it already is for an earlier time. */
void weir_sender_wake(struct weir_host *host, struct weir_sender *sender, uint64_t due_ps,
		      uint64_t now_ps);
/* How long it has had a frame to send while its class was paused. */
uint64_t weir_sender_paused_ps(const struct weir_host *host, const struct weir_sender *sender,
			       uint64_t now_ps);
void weir_sender_set_class(struct weir_host *host, struct weir_sender *sender, unsigned int class,
			   uint64_t now_ps);
/* It stays due, or waits until the same time, and keeps its count of time paused. */
void weir_sender_move(struct weir_host *from, struct weir_host *to, struct weir_sender *sender,
		      uint64_t now_ps);
/* One that is due stays in its sub-queue until weir_host_dequeue_stopped(). */
void weir_sender_stop(struct weir_host *host, struct weir_sender *sender);
/* The node's `tx`: makes up to `max` frames, as far as the port's rate and pauses allow. */
unsigned int weir_host_tx(struct weir_port *port, struct rte_mbuf **frames, unsigned int max,
			  uint64_t now_ps);
/* The node's `next_tx`: the earliest time at which weir_host_tx() may have a frame. */
uint64_t weir_host_next_tx(struct weir_port *port, uint64_t now_ps);

/* receive.c */
/* Whether a RoCE frame has a wrong ICRC. It checks only the frames that `verify_icrc` selects. */
bool weir_host_has_bad_icrc(struct weir_host *host, struct rte_mbuf *frame,
			    const struct weir_headers *headers);
/* The node's `rx`: parses each frame, passes it to its flow end or the resolver, and frees it. */
void weir_host_rx(struct weir_port *port, struct rte_mbuf **frames, unsigned int count,
		  uint64_t now_ps);

/* resolver.c */
void weir_resolver_init(struct weir_host *host, uint64_t patience_ps);
/* Sets up a new flow end's path. Its next hop is filled in once the host has found it. */
void weir_flow_end_route(struct weir_flow_end *end, struct weir_path *path,
			 const struct weir_path_spec *spec);
/* Adds a new flow end's next hop to the neighbours that the host is about to look for. */
void weir_resolver_want_next_hop(struct weir_host *host, const struct weir_flow_end *end);
/* Handles an ARP or neighbour discovery message that has arrived. */
void weir_resolver_receive(struct weir_host *host, const struct weir_neighbour_message *message,
			   uint64_t now_ps);
