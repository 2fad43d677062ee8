/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A router's ARP and neighbour discovery. The worker that needs an address asks for it, and keeps
 * the frame meanwhile, outside the buffer. The worker that hears the answer tells the others.
 */
#include "switch/router.h"
#include "wire/neighbour.h"

#define RETRY_PS (100 * WEIR_MS)
#define HOLD_PS WEIR_S
/* A neighbour that is in use is asked again after this long, and is used meanwhile. */
#define REFRESH_PS (30 * WEIR_S)

typedef void neighbour_fn(const struct weir_arrival *arrival,
			  const struct weir_adjacency *neighbour);

/* Calls `visit` for each address that the lab has at the other end of a port. */
static void visit_peer(const struct weir_arrival *arrival, neighbour_fn *visit)
{
	const struct weir_lab *lab = arrival->worker->sw->lab;
	const uint32_t peer = arrival->port_config->spec->peer;

	if (peer == WEIR_NO_PORT || arrival->worker->routes->vrfs[arrival->vrf].is_bridged)
		return;

	const struct weir_port_spec *port = &lab->ports[peer];
	const struct weir_node_spec *node = &lab->nodes[port->node];
	const bool host = node->kind == WEIR_NODE_HOST;

	if (port->is_unnumbered)
		visit(arrival, &(struct weir_adjacency){weir_ip_link_local(port->mac),
							arrival->port_config->interface, port->mac,
							WEIR_NEVER});
	for (uint32_t i = 0; i < (host ? node->host.endpoints : WEIR_DIM(port->addresses)); i++) {
		const struct weir_adjacency neighbour = {
			.ip = host ? weir_ip_add(&node->host.ip, i) : port->addresses[i].ip,
			.port = arrival->port_config->interface,
			.mac = port->mac + (host ? i : 0),
			.ask_ps = WEIR_NEVER,
		};

		if (neighbour.ip.version != 0)
			visit(arrival, &neighbour);
	}
}

/* A frame keeps its credit while it waits for its next hop. NULL if it came without any. */
static struct weir_credit_buffer *credit_of(const struct weir_switch_port *in,
					    const struct weir_frame_meta *meta)
{
	return meta->lossless && (in->port.credited >> meta->priority & 1) != 0
		       ? weir_credit_buffer(&in->port, meta->priority)
		       : NULL;
}

static void store(struct weir_switch_worker *worker, const struct weir_adjacency *neighbour,
		  uint64_t now_ps)
{
	struct weir_adjacency *slot = weir_adjacencies_claim(
		&worker->router->adjacencies, &neighbour->ip, neighbour->port, now_ps);

	if (slot != NULL && slot->ask_ps != WEIR_NEVER)
		*slot = *neighbour;
	worker->egresses[neighbour->port].neighbour_until_ps = 0;
	for (unsigned int port = neighbour->port;
	     worker->sw->has_lags && port < worker->sw->port_count; port++) {
		if (worker->sw->port_config[port].interface == neighbour->port)
			worker->egresses[port].neighbour_until_ps = 0;
	}
}

static void seed(const struct weir_arrival *arrival, const struct weir_adjacency *neighbour)
{
	store(arrival->worker, neighbour, 0);
}

void weir_discovery_seed(struct weir_switch_worker *worker, unsigned int port)
{
	const struct weir_arrival arrival = weir_arrival_at(worker, port, 0);

	visit_peer(&arrival, seed);
}

static void send_message(const struct weir_arrival *arrival,
			 const struct weir_neighbour_message *message, unsigned int port)
{
	const struct weir_port_config *out = &arrival->worker->sw->port_config[port];
	struct rte_mbuf *frame = out->linked ? weir_pool_get(arrival->worker->node.pool) : NULL;

	if (frame != NULL)
		weir_router_send_on_link(
			arrival, frame,
			weir_neighbour_write(weir_frame_data(frame), message, out->spec->vlan),
			port);
}

/* The port's own address that goes with another on its link; version 0 if it has none. */
static struct weir_ip own_address(const struct weir_port_spec *port, const struct weir_ip *other)
{
	const struct weir_ip *own = &port->addresses[other->version != 4].ip;

	if (other->version == 6 && (weir_ip_is_link_local(other) || own->version == 0))
		return weir_ip_link_local(port->mac);
	return *own;
}

uint64_t weir_discovery_resolve(const struct weir_arrival *arrival, const struct weir_ip *ip,
				unsigned int port)
{
	const struct weir_port_config *out = &arrival->worker->sw->port_config[port];
	const struct weir_ip own = own_address(out->spec, ip);
	struct weir_adjacency *slot = weir_adjacencies_claim(&arrival->worker->router->adjacencies,
							     ip, out->interface, arrival->now_ps);

	if (slot == NULL || own.version == 0)
		return 0;
	if (slot->ask_ps <= arrival->now_ps) {
		slot->ask_ps = arrival->now_ps + RETRY_PS;
		send_message(arrival,
			     &(struct weir_neighbour_message){
				     .target = *ip, .requester = own, .requester_mac = out->mac},
			     port);
	}
	return slot->mac;
}

static void solicit(const struct weir_arrival *arrival, const struct weir_adjacency *neighbour)
{
	weir_discovery_resolve(arrival, &neighbour->ip, arrival->in->index);
}

/* The peer has shown that it is there, so there is no need to wait for the next retry. */
static void solicit_now(const struct weir_arrival *arrival, const struct weir_adjacency *neighbour)
{
	struct weir_adjacency *slot = weir_adjacencies_find(&arrival->worker->router->adjacencies,
							    &neighbour->ip, neighbour->port);

	if (slot != NULL && slot->mac == 0)
		slot->ask_ps = 0;
	solicit(arrival, neighbour);
}

void weir_discovery_hold(const struct weir_arrival *arrival, const struct weir_routed *r,
			 unsigned int egress)
{
	struct rte_mbuf *frame = r->frame;
	struct weir_router *router = arrival->worker->router;
	struct weir_frame_meta *meta = weir_frame_meta(frame);

	if (!arrival->is_retry)
		meta->held_ps = arrival->now_ps;

	const bool has_timed_out = arrival->now_ps - meta->held_ps >= HOLD_PS;

	if (has_timed_out)
		weir_icmp_no_neighbour(arrival, r);
	if (has_timed_out || router->held_count == WEIR_ROUTER_HELD_FRAMES) {
		weir_arrival_drop(arrival, frame, WEIR_DROP_no_neighbour);
		return;
	}
	meta->egress = (uint16_t)egress;
	weir_fifo_push(&router->held, frame);
	router->held_count++;
	if (credit_of(arrival->in, meta) != NULL)
		weir_credit_hold(credit_of(arrival->in, meta), meta->cells);
	weir_router_wake_at(arrival->worker, arrival->now_ps + RETRY_PS);
}

static void retry_held(struct weir_switch_worker *worker, uint64_t now_ps)
{
	struct weir_fifo held = worker->router->held;

	worker->router->held = (struct weir_fifo){0};
	worker->router->held_count = 0;
	while (!weir_fifo_is_empty(&held)) {
		struct rte_mbuf *frame = weir_fifo_pop(&held);
		struct weir_frame_meta *meta = weir_frame_meta(frame);
		struct weir_arrival arrival = weir_arrival_at(worker, meta->ingress, now_ps);
		const struct weir_frame_meta first = *meta;
		const struct weir_parsed parsed = weir_classify(&arrival, frame, meta->bytes);

		/* It may have entered or left a tunnel since, and keeps the class that it had. */
		meta->priority = first.priority;
		meta->lossless = first.lossless;
		if (credit_of(arrival.in, meta) != NULL) {
			meta->cells = first.cells;
			weir_credit_release(credit_of(arrival.in, meta), meta->cells);
		}
		arrival.vrf = worker->sw->port_config[first.egress].vrf;
		meta->arrival_ps = now_ps;
		arrival.is_retry = true;
		weir_router_send(&arrival, frame, parsed);
		weir_port_kick(&arrival.in->port);
	}
}

void weir_discovery_learn(struct weir_switch_worker *worker, const struct weir_adjacency *heard,
			  uint64_t now_ps)
{
	store(worker, heard, now_ps);
	retry_held(worker, now_ps);
}

static void hear(const struct weir_arrival *arrival, struct weir_neighbour_message message)
{
	struct weir_switch_worker *worker = arrival->worker;
	const struct weir_port_spec *port = arrival->port_config->spec;
	const struct weir_ip *addressee = message.is_reply ? &message.requester : &message.target;
	const struct weir_ip own = own_address(port, addressee);
	const struct weir_learn_event learn_event = {
		.neighbour = {
			.ip = message.is_reply ? message.target : message.requester,
			.port = arrival->port_config->interface,
			.mac = message.is_reply ? message.target_mac : message.requester_mac,
			.ask_ps = arrival->now_ps + REFRESH_PS,
		}};
	const bool for_us = weir_ip_equal(&own, addressee);

	/* A message that is not for us may only update an existing entry (RFC 826). */
	if (learn_event.neighbour.mac != 0 && !weir_mac_is_group(learn_event.neighbour.mac) &&
	    (for_us ||
	     weir_adjacencies_find(&worker->router->adjacencies, &learn_event.neighbour.ip,
				   learn_event.neighbour.port) != NULL)) {
		if (worker->handoff != NULL)
			weir_handoff_announce(worker->handoff, &learn_event);
		weir_discovery_learn(worker, &learn_event.neighbour, arrival->now_ps);
	}
	if (!for_us || message.is_reply)
		return;
	/* Ask before replying, so that we know all of a host's addresses before it sends. */
	visit_peer(arrival, solicit_now);
	message.is_reply = true;
	message.from_router = true;
	message.target_mac = port->mac;
	send_message(arrival, &message, arrival->in->index);
}

bool weir_discovery_receive(const struct weir_local *local)
{
	struct weir_neighbour_message message;

	if (weir_neighbour_read(weir_frame_data(local->frame), local->frame->data_len,
				&local->headers, &message))
		hear(local->arrival, message);
	return false;
}

void weir_discovery_step(struct weir_switch_worker *worker, uint64_t now_ps)
{
	const struct weir_switch *sw = worker->sw;

	for (unsigned int i = 0; !worker->router->solicited && i < sw->port_count; i++) {
		const struct weir_arrival arrival = weir_arrival_at(worker, i, now_ps);

		if (sw->port_config[i].worker == worker->index)
			visit_peer(&arrival, solicit);
	}
	worker->router->solicited = true;
	retry_held(worker, now_ps);
}
