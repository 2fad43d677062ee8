/* SPDX-License-Identifier: BSD-3-Clause */
/* The state that the parts of a host share, and how a part joins in. */
#pragma once

#include "base/macros.h"
#include "base/timers.h"
#include "host/host.h"
#include "host/path.h"
#include "host/traffic.h"
#include "port/neighbours.h"

/* 0 and 1 are InfiniBand's management QPs. */
#define WEIR_FIRST_QPN 0x100
/* With more parts than this, a part has left the cache by its next frame. */
#define WEIR_CACHED_PARTS 256

/* Within a class, answers go before data. */
enum weir_subqueue {
	WEIR_SUBQUEUE_ANSWERS,
	WEIR_SUBQUEUE_DATA,
	WEIR_SUBQUEUES,
};

/* The class of frames that go before all others, and that no pause stops. */
#define WEIR_CONTROL_CLASS WEIR_PRIORITIES

struct weir_repeat;
struct weir_sender;

/*
 * Sets *frame if the sender has one that is due. Returns when to ask again: `now_ps` or earlier for
 * the next turn, or WEIR_NEVER for after weir_sender_wake().
 */
typedef uint64_t weir_sender_fn(struct weir_sender *sender, struct rte_mbuf **frame,
				uint64_t now_ps);

/* Something with frames to send. Those of one sub-queue that are due take turns, frame by frame. */
struct weir_sender {
	weir_sender_fn *poll;
	/*
	 * Makes just what further polls would, as host/repeat.h says, and returns as they do. Or
	 * NULL.
	 */
	uint64_t (*repeat)(struct weir_sender *sender, struct weir_repeat *repeat, uint64_t now_ps);
	struct weir_sender *next; /* in its sub-queue's ring; NULL when it is not due */
	struct weir_timer timer;
	uint8_t class; /* a priority, or WEIR_CONTROL_CLASS */
	uint8_t subqueue;
	uint64_t paused_ps; /* how long it was due and paused; see weir_sender_paused_ps() */
};

/* A timer that runs whether or not the port may send. */
struct weir_host_timer {
	struct weir_timer node; /* in its host's heap */
	void (*expire)(struct weir_host_timer *timer, uint64_t now_ps);
	bool repeats; /* for as long as nothing changes, so it is no reason to wait */
};

/* A frame that has arrived intact. */
struct weir_packet {
	const uint8_t *data;
	struct weir_headers headers;
	uint64_t arrival_ps; /* before now, if its NIC says so */
};

/* A queue pair, a stream's either end or a storm: one allocation, which the host frees. */
struct weir_part {
	/* Returns whether the packet was its own. NULL if it receives nothing. */
	bool (*receive)(struct weir_part *part, const struct weir_packet *packet, uint64_t now_ps);
	struct weir_path *path; /* whose next hop the host fills in, or NULL */
	/* Puts what it sends in another class. Only parts that DCBX may move have this. */
	void (*move)(struct weir_part *part, unsigned int priority, unsigned int dscp,
		     uint64_t now_ps);
	bool is_qp;
};

struct weir_host {
	struct weir_port port;
	struct weir_node node;
	unsigned int due_classes; /* a mask */
	struct weir_sender
		*subqueues[WEIR_PRIORITIES + 1][WEIR_SUBQUEUES]; /* the last of each ring */
	struct weir_timers waiting; /* senders that are not due yet */
	struct weir_timers timers;
	uint64_t stamp_ps; /* the last one given out */
	struct weir_host_trace *trace; /* or NULL */
	struct weir_replay_sink *replay_sinks; /* a list of some of its parts */
	bool stopped;
	uint32_t verify_every; /* frames; 0 for none */
	uint32_t verify_in;
	bool verifies_exposed; /* and also every frame that may have been damaged on its way */

	struct weir_part **parts; /* by QPN, from WEIR_FIRST_QPN */
	uint32_t part_count;
	uint32_t part_capacity;

	const struct weir_lab *lab;
	const struct weir_host_spec *spec;
	uint32_t index; /* in the lab's nodes */

	struct weir_resolver {
		struct weir_sender sender;
		struct weir_host_timer timer;
		uint64_t retry_ps;
		uint64_t patience_ps; /* that is left */
		weir_host_ready_fn *ready; /* NULL once it has been called */
		void *context;
		struct weir_neighbours neighbours;
	} resolver;
};

static inline struct weir_host *weir_host_of(struct weir_port *port)
{
	return WEIR_CONTAINER(port, struct weir_host, port);
}

/* Stamps differ even within a burst, so that a receiver can tell reordering from retransmission. */
static inline uint64_t weir_host_stamp(struct weir_host *host, uint64_t now_ps)
{
	host->stamp_ps = RTE_MAX(now_ps, host->stamp_ps + 1);
	return host->stamp_ps;
}

/* Whether RoCE traffic of that class goes where DCBX says. */
static inline bool weir_host_may_move(const struct weir_host *host, unsigned int priority)
{
	return host->port.spec->dcbx.enabled && host->port.spec->dcbx.roce_priority == priority;
}

/* What a sender returns when the pool is empty. */
static inline uint64_t weir_starved_until(uint64_t now_ps)
{
	return now_ps + WEIR_US;
}

/* How late a paced sender may be and lose nothing: the poll, and another's frame on the wire. */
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
 * Counts a frame with payload. `newest_ps` is the receiver's own record of the latest stamp, or
 * NULL if the sender stamps nothing.
 */
static inline void weir_traffic_count_data(struct weir_traffic *traffic,
					   const struct weir_packet *packet, uint64_t *newest_ps,
					   uint64_t now_ps)
{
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

/*
 * Allocates a zeroed part of `bytes`, which begins with a weir_part and has at most three senders
 * and two timers. Its number is the one that weir_host_next_qpn() gave. NULL without memory.
 */
void *weir_host_add_part(struct weir_host *host, size_t bytes);

static inline uint32_t weir_host_next_qpn(const struct weir_host *host)
{
	return WEIR_FIRST_QPN + host->part_count;
}

void weir_host_timer_set(struct weir_host *host, struct weir_host_timer *timer, uint64_t due_ps);

/* transmit.c */

/* Has the sender polled at `due_ps`, unless it will be polled sooner. */
void weir_sender_wake(struct weir_host *host, struct weir_sender *sender, uint64_t due_ps,
		      uint64_t now_ps);
uint64_t weir_sender_paused_ps(const struct weir_host *host, const struct weir_sender *sender,
			       uint64_t now_ps);
void weir_sender_set_class(struct weir_host *host, struct weir_sender *sender, unsigned int class,
			   uint64_t now_ps);
/* Forgets every sender of data. */
void weir_host_silence(struct weir_host *host, uint64_t now_ps);
unsigned int weir_host_tx(struct weir_port *port, struct rte_mbuf **frames, unsigned int max,
			  uint64_t now_ps);
uint64_t weir_host_next_tx(struct weir_port *port, uint64_t now_ps);

/* receive.c */
/* Checks the ICRC of a RoCE frame, if it is that frame's turn to be checked. */
bool weir_host_finds_damage(struct weir_host *host, struct rte_mbuf *frame,
			    const struct weir_headers *headers);
void weir_host_rx(struct weir_port *port, struct rte_mbuf **frames, unsigned int count,
		  uint64_t now_ps);

/* resolver.c */
void weir_resolver_init(struct weir_host *host, uint64_t patience_ps);
/* Sets up a part's path, and has its next hop looked for. Returns 0 or -ENOMEM. */
int weir_host_route(struct weir_host *host, struct weir_part *part, struct weir_path *path,
		    const struct weir_path_spec *spec);
void weir_resolver_hear(struct weir_host *host, const struct weir_neighbour_message *message,
			uint64_t now_ps);
