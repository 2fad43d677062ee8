/* SPDX-License-Identifier: BSD-3-Clause */
/* What the parts of a router share: forwarding, balancing, neighbours and ICMP. */
#pragma once

#include "switch/admission.h"
#include "switch/classify.h"
#include "wire/parse.h"

/* The most frames that a worker holds while it resolves their next hops. */
#define WEIR_ROUTER_HELD_FRAMES 256

/* The state of one frame while its burst goes through lookup, balancing and rewriting. */
struct weir_routed {
	struct rte_mbuf *frame;
	struct weir_parsed parsed;
	uint8_t *ip;
	uint32_t route; /* from the FIB */
	const struct weir_route_group *choices; /* if its route has several hops */
	uint64_t hash; /* likewise */
	const struct weir_next_hop *hop; /* of a route with a group; NULL if none is up */
};

/* The routing state of one worker. */
struct weir_router {
	struct weir_adjacencies adjacencies;
	struct weir_fifo held;
	uint32_t held_count;
	uint64_t due_ps; /* when to retry the held frames, or to send the first requests */
	uint64_t icmp_ps; /* the rate limiter of ICMP errors: when its bucket is full again */
	bool solicited;
	struct weir_direct_router *direct; /* NULL but in a dragonfly or a torus */
};

/* A frame for the router itself, whose headers are sound. */
struct weir_local {
	const struct weir_arrival *arrival;
	struct rte_mbuf *frame;
	struct weir_parsed parsed;
	bool is_for_routed_address; /* for an address of the router's that is not link-local */
	struct weir_headers headers;
};

static inline bool weir_hop_is_up(const struct weir_port_config *port_config,
				  const struct weir_next_hop *hop)
{
	return hop->live_weight != 0 && weir_port_is_usable(&port_config[hop->port]);
}

/* By the frame's route: sets its hop, or else sets `choices` for the balancer and returns true. */
static __rte_always_inline bool weir_router_set_choices(const struct weir_switch_worker *worker,
							const struct weir_route_group *groups,
							struct weir_routed *r)
{
	const struct weir_route_group *group =
		likely(weir_route_is_group(r->route)) ? &groups[r->route - WEIR_ROUTE_GROUP] : NULL;

	if (likely(weir_route_is_group(r->route)) && group->hop_count > 1) {
		r->choices = group;
		return true;
	}
	r->choices = NULL;
	r->hop = group != NULL && weir_hop_is_up(worker->sw->port_config, group->hops) ? group->hops
										       : NULL;
	return false;
}

/* Returns 0 or -ENOMEM. The switch has its ports and its first routes. */
int weir_router_create(struct weir_switch_worker *worker,
		       const struct weir_switch_options *options);
void weir_router_destroy(struct weir_switch_worker *worker);

/* Whether a frame with that tag, or none, is in its port's VLAN. */
static inline bool weir_router_takes_tag(const struct weir_arrival *arrival, int32_t tci)
{
	return tci < 0 || (tci & WEIR_VLAN_ID_MASK) == 0 ||
	       (tci & WEIR_VLAN_ID_MASK) == arrival->port_config->spec->vlan;
}

/* Takes over a classified frame that is for another MAC than its port's, or in another VLAN. */
void weir_router_receive_other(const struct weir_arrival *arrival, struct rte_mbuf *frame,
			       struct weir_parsed parsed);
/*
 * These take over the other classified frames, and route them. The caller sets the members up to
 * `ip`. `burst` has room for WEIR_BURST entries.
 */
void weir_router_receive(const struct weir_arrival *arrival, struct weir_routed *burst,
			 unsigned int count);
void weir_router_receive_one(const struct weir_arrival *arrival, struct weir_routed *r);
/* The end of those: balances, rewrites and admits frames that have their choices or their hop. */
void weir_router_forward(const struct weir_arrival *arrival, struct weir_routed *burst,
			 unsigned int count);

/* As weir_router_receive(), for a VTEP. A port of a layer 2 tenant gives it frames for any MAC. */
void weir_vtep_receive(const struct weir_arrival *arrival, struct weir_routed *burst,
		       unsigned int count);
/* Puts routed frames into the tunnels that their routes name. Returns how many frames are left. */
unsigned int weir_vtep_encapsulate(const struct weir_arrival *arrival, struct weir_routed *burst,
				   unsigned int count);

/* Takes over a frame with a valid IP header, and routes it without changing its TTL. */
void weir_router_send(const struct weir_arrival *arrival, struct rte_mbuf *frame,
		      struct weir_parsed parsed);

/* Takes over a frame that is not to be routed, and gives it to the router's own protocols. */
void weir_router_deliver_locally(const struct weir_arrival *arrival, struct rte_mbuf *frame,
				 struct weir_parsed parsed, bool is_for_routed_address);
/* Takes over a frame of `bytes` that the router has made, and sends it by a port as it is. */
void weir_router_send_on_link(const struct weir_arrival *arrival, struct rte_mbuf *frame,
			      uint32_t bytes, unsigned int port);

static inline void weir_router_wake_at(struct weir_switch_worker *worker, uint64_t due_ps)
{
	worker->router->due_ps = RTE_MIN(worker->router->due_ps, due_ps);
	worker->node.step_ps = RTE_MIN(worker->node.step_ps, due_ps);
}

/* Schedules the answer to a router solicitation. It never takes the frame over. */
bool weir_advertisement_receive_solicitation(const struct weir_local *local);
void weir_advertisement_step(struct weir_switch_worker *worker, uint64_t now_ps);

/* Chooses the hop of a frame by its `route`, and rewrites it. Takes it over if it returns false. */
bool weir_router_prepare(const struct weir_arrival *arrival, struct weir_routed *r);

/* In switch/direct. */
struct weir_direct_router *weir_direct_create(const struct weir_switch_worker *worker);
void weir_direct_destroy(struct weir_direct_router *router);
/* Takes over a frame to the router's MAC and returns true, if it is a notice of a queue. */
bool weir_direct_take_notice(const struct weir_arrival *arrival, const struct weir_routed *r);
/* Takes over a valid IP packet that has its `route`. */
void weir_direct_forward(const struct weir_arrival *arrival, struct weir_routed *r);

/* Adds the addresses that the lab has at the other end of a port, as static neighbours. */
void weir_discovery_seed(struct weir_switch_worker *worker, unsigned int port);
/* Returns a neighbour's MAC, or 0 if it is unknown. Sends an ARP or ND request if one is due. */
uint64_t weir_discovery_resolve(const struct weir_arrival *arrival, const struct weir_ip *ip,
				unsigned int port);
/* Takes over a frame whose next hop is unresolved, and holds it for up to a second. */
void weir_discovery_hold(const struct weir_arrival *arrival, const struct weir_routed *r,
			 unsigned int egress);
/* Learns from an ARP or ND frame, and replies if it is for us. It never takes the frame over. */
bool weir_discovery_receive(const struct weir_local *local);
/* Stores a neighbour that any worker has learned, and retries the held frames. */
void weir_discovery_learn(struct weir_switch_worker *worker, const struct weir_adjacency *heard,
			  uint64_t now_ps);
void weir_discovery_step(struct weir_switch_worker *worker, uint64_t now_ps);

/* Takes over an echo request for the router and answers it. Returns false for any other frame. */
bool weir_icmp_receive_echo(const struct weir_local *local);
/* These send an ICMP error to the source of a routed frame. The caller keeps the frame. */
void weir_icmp_time_exceeded(const struct weir_arrival *arrival, const struct weir_routed *r);
void weir_icmp_no_route(const struct weir_arrival *arrival, const struct weir_routed *r);
void weir_icmp_no_neighbour(const struct weir_arrival *arrival, const struct weir_routed *r);
void weir_icmp_too_big(const struct weir_arrival *arrival, const struct weir_routed *r,
		       uint32_t mtu_bytes);

/* The port's address of that version, or NULL. */
static inline const struct weir_prefix *weir_router_address(const struct weir_port_spec *port,
							    unsigned int version)
{
	const struct weir_prefix *address = &port->addresses[version != 4];

	return address->ip.version != 0 ? address : NULL;
}

/* Classifies and counts a frame that the router itself has made. Such a frame is lossy. */
static inline struct weir_parsed weir_router_originate(const struct weir_arrival *arrival,
						       struct rte_mbuf *frame, uint32_t bytes)
{
	weir_frame_set_held(frame, bytes);

	struct weir_parsed parsed = weir_classify(arrival, frame, bytes);

	weir_frame_meta(frame)->lossless = false;
	arrival->worker->made_frames++;
	return parsed;
}
