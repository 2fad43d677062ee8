/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The state that the parts of a switch share. A worker writes only its own weir_switch_worker and
 * the ports that it owns. Of the other ports it reads only their weir_port_config and
 * weir_egress_status.
 */
#pragma once

#include "base/macros.h"
#include "switch/buffer.h"
#include "switch/ecn.h"
#include "switch/flow_hash.h"
#include "switch/queue_monitor.h"
#include "switch/switch.h"
#include "switch/tables/adjacency.h"
#include "switch/tables/mac_table.h"
#include "switch/tables/route_table.h"
#include "switch/voq.h"

/* The settings of a port, which any worker may read. */
struct weir_port_config {
	const struct weir_port_spec *spec;
	uint64_t mac;
	uint16_t worker;
	uint16_t interface; /* the first member of its LAG, or else its own index */
	uint16_t lag; /* as weir_port_lag_number() */
	uint16_t vrf; /* its tenant, or 0 */
	uint16_t vlan; /* of its untagged frames */
	uint16_t mtu_bytes;
	uint16_t max_frame_bytes;
	bool trusts_dscp;
	bool linked;
	atomic_bool usable; /* linked, and its device has a link: the one thing here that changes */
};

/* A port's backlog and pauses. Its worker publishes them for the other workers' balancers. */
struct weir_egress_status {
	uint32_t queued_cells;
	uint32_t paused; /* priorities */
};

/* What one worker caches and counts about one egress port. */
struct weir_egress_cache {
	/* For the balancer: the port's status, read once in the burst with this number. */
	uint64_t burst;
	uint64_t backlog_bytes; /* a huge value if the port has failed */
	uint64_t paused; /* priorities */
	uint64_t load_bytes;
	uint64_t balanced_bytes;
	/* The neighbour that was last sent to, its MAC addresses, and when those expire. */
	const struct weir_next_hop *hop; /* NULL if it was a frame's destination */
	uint64_t neighbour_until_ps;
	uint8_t macs[WEIR_MAC_PAIR_BYTES];
	uint16_t mtu_bytes;
	int16_t vlan; /* of the tag that the port sends, or -1 */
	struct weir_ip neighbour;
	uint64_t decay_ps; /* when load_bytes next decays */
	uint64_t pauses_caused;
	uint64_t pauses_relayed;
};

/* An address that one worker has learned, and sends to the others. */
struct weir_learn_event {
	bool is_mac;
	union {
		struct weir_mac_entry mac;
		struct weir_adjacency neighbour;
	};
};

struct weir_switch_class {
	struct weir_limits limits;
	struct weir_limits ingress_limits; /* the same; but zeros with credits, to admit nothing */
	struct weir_ecn_curve ecn;
	struct weir_trim_spec trim;
	/* Frames that leave a deeper queue are looked at one by one, for marks or to be counted. */
	uint32_t inspect_cells;
	bool has_watchdog;
};

struct weir_switch_port {
	_Alignas(RTE_CACHE_LINE_SIZE) struct weir_port port;
	uint16_t index;
	/* Masks of priorities. */
	uint8_t backlog;
	uint8_t stormed;
	uint8_t shut; /* in a pause storm, with the watchdog dropping */
	uint8_t unpausable; /* in a pause storm, with the watchdog ignoring pauses */
	bool faces_host;
	uint32_t queued_cells;
	uint32_t peak_cells; /* since the last weir_switch_take_peak_bytes() */
	uint32_t taken_peak_cells; /* before that */
	uint32_t link_slack_cells; /* as in weir_switch_port_options */
	uint32_t late_slack_cells; /* likewise */
	const struct weir_switch_class *classes; /* by priority */
	struct weir_histogram *depths;
	uint64_t sent_until_ps; /* when the last frame from its queues had left */
	struct weir_queue_monitor *monitor; /* NULL unless it is on */
	struct weir_queue_monitor
		*last_monitor; /* the same, but it stays when that is turned off */
	struct weir_switch_port *next_pausing;
	struct weir_queue queues[WEIR_PRIORITIES];
	struct weir_group groups[WEIR_PRIORITIES];
	struct weir_watermarks cleared[WEIR_PRIORITIES]; /* the most before the last clear */
	double earlier_fair_bytes; /* its due under route tables that have been replaced */
	/* Router advertisements: the last and the next. Each may be WEIR_NEVER. */
	uint64_t advertised_ps;
	uint64_t advertise_ps;
	/* Only with late slack. */
	uint64_t pause_round_trip_ps;
	uint64_t pause_began_ps[WEIR_PRIORITIES]; /* when the frame arrived that called for it */
	/* Only with several workers. */
	_Alignas(RTE_CACHE_LINE_SIZE) _Atomic struct weir_egress_status status;
};

/* How an untagged IPv4 frame with one value of its TOS byte is classified, by DSCP. */
struct weir_tos_class {
	_Alignas(uint32_t) uint8_t priority;
	uint8_t ect_ip_at;
	bool lossless;
};

/* An entry of the flowlet or spraying table. Flows whose hashes collide share one. */
struct weir_flow_slot {
	uint64_t until_ps; /* when its flowlet ends, if no frame comes */
	uint32_t turn; /* spraying: frames so far. Flowlets: the hop's index in its group */
	uint16_t port;
};

/* One worker's state for choosing among next hops, or among the members of a LAG. */
struct weir_balancer {
	uint64_t *group_bytes; /* its part of the route table's */
	struct weir_flow_hasher hasher;
	struct weir_flow_slot *flows; /* NULL with ECMP */
	uint32_t flow_mask;
	bool has_avx2;
	uint64_t flowlets;
	uint64_t burst; /* the present burst's number, to tell a stale weir_egress_cache */
};

#define WEIR_DEFERRED_LISTS 16

struct weir_switch_worker {
	_Alignas(RTE_CACHE_LINE_SIZE) struct weir_node node;
	struct weir_switch *sw;
	unsigned int index;
	uint32_t deferring; /* the mask of the `deferred` that have frames; 0 between calls */
	struct weir_buffer buffer;
	struct weir_voq_store voqs;
	struct weir_mac_table macs; /* of a bridge, or of a VTEP's layer 2 tenants */
	struct weir_router *router; /* or NULL */
	const struct weir_route_table *routes; /* NULL unless weir_node_has_routes() */
	struct weir_egress_cache *egresses; /* by port */
	struct weir_balancer balancer;
	struct weir_rng rng;
	struct weir_switch_port *pausing; /* its ports that have paused their peers */
	struct weir_handoff *handoff; /* NULL for a lone worker */
	/* See switch/shards.h. Each is NULL if there is none. */
	struct weir_switch_port **shards; /* by port: the further shards that it receives */
	struct weir_divided_port *divided_ports; /* a list of its own ports that have such shards */
	uint64_t watchdog_ps; /* the next poll, or WEIR_NEVER while no port is paused */
	uint64_t busy_ps; /* when it last admitted a frame */
	uint64_t made_frames; /* flooded copies, and what a router says itself */
	uint64_t cleared_shared_bytes; /* the most before the last clear */
	struct weir_fifo deferred[WEIR_DEFERRED_LISTS]; /* see weir_admit_later() */
	uint32_t *next_frames; /* by weir_queue_key(), for link_batches(); zeros between bursts */
};

struct weir_switch {
	const struct weir_switch_spec *spec;
	const struct weir_lab *lab;
	uint32_t node;
	bool has_lags;
	unsigned int port_count;
	unsigned int worker_count;
	struct weir_switch_port *ports;
	struct weir_port_config *port_config;
	struct weir_switch_worker *workers;
	struct weir_route_table **tables;
	uint32_t table_count;
	uint32_t *voq_numbers; /* those of all its queues */
	struct weir_histogram *depths;
	struct weir_reducer *reducer; /* NULL unless it takes part in in-network reductions */
	struct weir_buffer_plan plan;
	uint8_t lossless; /* priorities */
	bool has_channels; /* a frame may leave in another priority than it came in */
	uint8_t trimmed_priorities; /* as in weir_trimmed_spec */
	uint64_t trimmed_dscps;
	uint8_t dscp_priority[WEIR_DSCPS];
	/* Those of its first port, which all ports with the same classes share. */
	struct weir_switch_class classes[WEIR_PRIORITIES];
	/* By port, for the others. NULL until there is one. */
	struct weir_switch_class (*port_classes)[WEIR_PRIORITIES];
	/* A frame's charge, by its length in units of 16 bytes, of which a cell is a multiple. */
	uint16_t cells[WEIR_MAX_FRAME_BYTES / 16 + 1];
	struct weir_tos_class tos_classes[UINT8_MAX + 1];
	struct weir_node_ops ops; /* of its workers */
	struct weir_cell_pool shared_pool;
	struct weir_cell_pool headroom_pool;
};

static inline struct weir_switch_port *weir_switch_port_of(struct weir_port *port)
{
	return WEIR_CONTAINER(port, struct weir_switch_port, port);
}

static inline struct weir_switch_worker *weir_switch_worker_of(struct weir_node *node)
{
	return WEIR_CONTAINER(node, struct weir_switch_worker, node);
}

/* The port, or the shard of it, by which this worker receives. */
static inline struct weir_switch_port *weir_ingress_of(const struct weir_switch_worker *worker,
						       unsigned int port)
{
	return unlikely(worker->shards != NULL) && worker->shards[port] != NULL
		       ? worker->shards[port]
		       : &worker->sw->ports[port];
}

/* The buffer cells that a frame of at most WEIR_MAX_FRAME_BYTES takes. */
static inline uint16_t weir_switch_cells(const struct weir_switch *sw, uint32_t frame_bytes)
{
	return sw->cells[(frame_bytes + 15) / 16];
}

static inline bool weir_port_is_usable(const struct weir_port_config *port)
{
	return atomic_load_explicit(&port->usable, memory_order_relaxed);
}

static inline struct weir_egress_status
weir_read_egress_status(const struct weir_switch_worker *worker, unsigned int index,
			uint64_t now_ps)
{
	struct weir_switch_port *port = &worker->sw->ports[index];

	if (worker->sw->port_config[index].worker != worker->index)
		return atomic_load_explicit(&port->status, memory_order_relaxed);
	return (struct weir_egress_status){
		port->queued_cells, weir_pause_mask(&port->port.pause, now_ps) & ~port->unpausable};
}

/* ingress.c */
bool weir_switch_is_lossless(struct weir_port *port, struct rte_mbuf *frame);
void weir_switch_rx(struct weir_port *port, struct rte_mbuf **frames, unsigned int count,
		    uint64_t now_ps);

/* egress.c */
unsigned int weir_switch_tx(struct weir_port *port, struct rte_mbuf **frames, unsigned int max,
			    uint64_t now_ps);
uint64_t weir_switch_next_tx(struct weir_port *port, uint64_t now_ps);

/* In switch/reduce. Returns 0 or -ENOMEM. It wraps the workers' operations, so call it last. */
int weir_reducer_create(struct weir_switch *sw);
/* Takes NULL. */
void weir_reducer_destroy(struct weir_reducer *reducer);
/* Whether each slot is either free or promised, and no chunk is without one. Takes NULL. */
bool weir_reducer_audit(const struct weir_reducer *reducer);

/* limits.c */
void weir_switch_set_limits(struct weir_switch *sw, const struct weir_lab *lab);

/* Ends the worker's storms, and looks for them afresh. */
void weir_watchdog_restart(struct weir_switch_worker *worker, uint64_t now_ps);
void weir_watchdog_arm(struct weir_switch_worker *worker, uint64_t now_ps);
void weir_watchdog_poll(struct weir_switch_worker *worker, uint64_t now_ps);
