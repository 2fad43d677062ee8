/* SPDX-License-Identifier: BSD-3-Clause */
#include "otg/interfaces.h"

#include "base/alloc.h"
#include "base/macros.h"
#include "port/pool.h"
#include "wire/neighbour.h"

/* A known gateway is asked again this often, which also keeps us in the bridges' tables. */
#define REFRESH_S 30
/* The first retry comes after this share of a second. Each doubles the wait, up to a second. */
#define FIRST_RETRY_SHARE 64
/* Requests leave this far apart, so that the neighbour's queue of replies does not overflow. */
#define REQUEST_GAP_PS (10 * WEIR_US)
/* But a slowed lab sends at least so many in a second, or a flow would give up waiting. */
#define LEAST_REQUEST_RATE 1024
/* Further requests are ignored, and will be repeated. */
#define MAX_REPLIES 64

struct agent {
	struct weir_shim shim;
	uint64_t second_ps;
	uint64_t retry_ps;
	uint64_t ask_ps; /* when the next request is due */
	uint64_t refresh_ps; /* when a round next asks for the known gateways too */
	bool is_refreshing;
	uint32_t next; /* the interface whose turn it is in this round */
	uint32_t reply_count;
	struct reply {
		struct weir_neighbour_message message;
		int32_t tci;
	} replies[MAX_REPLIES];
	uint32_t count;
	struct weir_interface *interfaces[];
};

static struct agent *agent_of(struct weir_shim *shim)
{
	return WEIR_CONTAINER(shim, struct agent, shim);
}

static int vlan_of(int32_t tci)
{
	return tci < 0 ? 0 : tci & WEIR_VLAN_ID_MASK;
}

/* Returns whether the message was a request for one of the interfaces. */
static bool hear(struct agent *agent, const struct weir_neighbour_message *message, int32_t tci)
{
	for (uint32_t i = 0; i < agent->count; i++) {
		struct weir_interface *interface = agent->interfaces[i];

		if (vlan_of(interface->tci) != vlan_of(tci))
			continue;
		if (message->is_reply) {
			if (!interface->has_fixed_gateway_mac && message->target_mac != 0 &&
			    !weir_mac_is_group(message->target_mac) &&
			    weir_ip_equal(&message->target, &interface->gateway))
				interface->gateway_mac = message->target_mac;
		} else if (weir_ip_equal(&message->target, &interface->address.ip)) {
			struct reply reply = {*message, interface->tci};

			reply.message.is_reply = true;
			reply.message.target_mac = interface->mac;
			if (agent->reply_count < MAX_REPLIES)
				agent->replies[agent->reply_count++] = reply;
			agent->shim.send_ps = 0;
			weir_port_kick(agent->shim.port);
			return true;
		}
	}
	return false;
}

/* Replies go on to the host, whose queue pairs may be waiting for them too. */
static void rx(struct weir_shim *shim, struct rte_mbuf **frames, unsigned int count,
	       uint64_t now_ps)
{
	unsigned int kept = 0;

	for (unsigned int i = 0; i < count; i++) {
		struct rte_mbuf *frame = frames[i];
		const uint8_t *data = weir_frame_data(frame);
		struct weir_neighbour_message message;
		struct weir_headers headers;
		const enum weir_frame_kind kind =
			weir_parse(data, frame->data_len, weir_frame_bytes(frame), &headers);

		if (unlikely(kind == WEIR_FRAME_OTHER || kind == WEIR_FRAME_IP) &&
		    weir_neighbour_read(data, frame->data_len, &headers, &message) &&
		    hear(agent_of(shim), &message, headers.tci))
			weir_shim_consume(shim, frame);
		else
			frames[kept++] = frame;
	}
	weir_shim_pass(shim, frames, kept, now_ps);
}

/* The next interface of this round that must ask. At the round's end, NULL. */
static const struct weir_interface *next_to_ask(struct agent *agent, uint64_t now_ps)
{
	if (agent->next == 0) {
		agent->is_refreshing = now_ps >= agent->refresh_ps;
		if (agent->is_refreshing)
			agent->refresh_ps = now_ps + REFRESH_S * agent->second_ps;
	}
	while (agent->next < agent->count) {
		const struct weir_interface *interface = agent->interfaces[agent->next++];

		if (!interface->has_fixed_gateway_mac &&
		    (interface->gateway_mac == 0 || agent->is_refreshing)) {
			agent->ask_ps = now_ps + RTE_MIN(REQUEST_GAP_PS,
							 agent->second_ps / LEAST_REQUEST_RATE);
			return interface;
		}
	}
	agent->next = 0;
	agent->ask_ps = now_ps + agent->retry_ps;
	agent->retry_ps = RTE_MIN(2 * agent->retry_ps, agent->second_ps);
	return NULL;
}

static bool next_message(struct agent *agent, struct reply *next, uint64_t now_ps)
{
	if (agent->reply_count > 0) {
		*next = agent->replies[--agent->reply_count];
		return true;
	}

	const struct weir_interface *interface =
		now_ps >= agent->ask_ps ? next_to_ask(agent, now_ps) : NULL;

	if (interface != NULL)
		*next = (struct reply){{.target = interface->gateway,
					.requester = interface->address.ip,
					.requester_mac = interface->mac},
				       interface->tci};
	return interface != NULL;
}

/* Without an mbuf the message is dropped, and a retry makes up for it. */
static unsigned int tx(struct weir_shim *shim, struct rte_mbuf **frames, unsigned int max,
		       uint64_t now_ps)
{
	struct agent *agent = agent_of(shim);
	unsigned int count = 0;
	struct reply next;

	if (unlikely(now_ps >= shim->send_ps) && weir_port_begin_tx(shim->port, now_ps)) {
		if (next_message(agent, &next, now_ps) &&
		    (frames[0] = weir_pool_get(shim->port->node->pool)) != NULL) {
			weir_frame_set_held(frames[0],
					    weir_neighbour_write(weir_frame_data(frames[0]),
								 &next.message, next.tci));
			weir_port_charge_control(shim->port, frames[count++]);
		}
		shim->send_ps = agent->reply_count > 0 ? 0 : agent->ask_ps;
	}
	return count + weir_shim_pull(shim, frames + count, max - count, now_ps);
}

static void ask_afresh(struct agent *agent, uint64_t now_ps)
{
	agent->next = 0;
	agent->retry_ps = agent->second_ps / FIRST_RETRY_SHARE;
	agent->shim.send_ps = agent->ask_ps = agent->refresh_ps = now_ps;
	weir_port_kick(agent->shim.port);
}

static void link_returned(struct weir_shim *shim, __rte_unused uint64_t lost_ps, uint64_t now_ps)
{
	ask_afresh(agent_of(shim), now_ps);
}

static void destroy(struct weir_shim *shim)
{
	free(agent_of(shim));
}

static const struct weir_shim_ops ops = {
	.kind = WEIR_SHIM_INTERFACES,
	.rx = rx,
	.tx = tx,
	.link_returned = link_returned,
	.destroy = destroy,
};

struct weir_shim *weir_interfaces_create(struct weir_interface *const *interfaces, uint32_t count,
					 uint64_t second_ps)
{
	struct agent *agent = weir_new_lines(1, sizeof(*agent) + count * sizeof(void *));

	agent->shim.ops = &ops;
	agent->second_ps = second_ps;
	agent->count = count;
	memcpy(agent->interfaces, interfaces, count * sizeof(void *));
	return &agent->shim;
}

void weir_interfaces_start(struct weir_shim *shim, struct weir_port *port, uint64_t now_ps)
{
	weir_shim_insert(shim, &ops, port);
	ask_afresh(agent_of(shim), now_ps);
}
