/* SPDX-License-Identifier: BSD-3-Clause */
#include "port/bfd/bfd.h"

#include "base/alloc.h"
#include "base/macros.h"
#include "port/bfd/session.h"
#include "port/protocol.h"
#include "port/shim.h"
#include "spec/frame_priority.h"
#include "wire/neighbour.h"

#define ROUTER_ADVERTISEMENT 134
#define ND_HOP_LIMIT 255

struct agent {
	struct weir_shim shim;
	const struct weir_lab *lab;
	bool started, stopped;
	bool is_paused; /* a packet is due, and its class is paused */
	uint8_t priority;
	/* Of our packets. `dst` has version 0, and `dst_mac` is 0, until each is known. */
	struct weir_bfd_envelope envelope;
	struct weir_bfd_session session;
};

static struct agent *agent_of(struct weir_shim *shim)
{
	return WEIR_CONTAINER(shim, struct agent, shim);
}

static bool is_micro(const struct agent *agent)
{
	return agent->envelope.dst_port == WEIR_MICRO_BFD_UDP_PORT;
}

static void set_timers(struct agent *agent)
{
	struct weir_shim *shim = &agent->shim;

	shim->send_ps = shim->step_ps = WEIR_NEVER;
	if (agent->stopped)
		return;
	shim->step_ps = agent->started ? agent->session.keepalive.tick_ps : 0;
	if (agent->envelope.dst.version != 0)
		shim->send_ps = agent->session.due_ps;
}

static void check_lapse(struct agent *agent, uint64_t now_ps)
{
	struct weir_bfd_session *session = &agent->session;

	if (session->local.state == WEIR_BFD_UP && !agent->is_paused)
		weir_keepalive_check_lapse(&session->keepalive, session->due_ps,
					   weir_bfd_remote_detection_ps(session), now_ps);
}

static void start(struct agent *agent, uint64_t now_ps)
{
	if (!agent->started)
		weir_bfd_session_start(&agent->session, now_ps);
	agent->started = true;
}

static bool is_own_address(const struct agent *agent, const struct weir_ip *ip)
{
	const struct weir_port_spec *spec = agent->shim.port->spec;
	const struct weir_node_spec *node = &agent->lab->nodes[spec->node];
	const struct weir_ip link_local = weir_ip_link_local(spec->mac);

	return weir_ip_equal(ip, &link_local) ||
	       weir_ip_equal(ip, node->kind == WEIR_NODE_HOST
					 ? &node->host.ip
					 : &spec->addresses[ip->version == 6].ip);
}

static bool is_in_our_vlan(const struct agent *agent, int tci)
{
	const int vlan = tci < 0 ? 0 : tci & WEIR_VLAN_ID_MASK;

	return vlan == 0 || vlan == agent->shim.port->spec->vlan;
}

/* A port that the lab gives no neighbour takes any that speaks while its session is Down. */
static bool is_of_session(const struct agent *agent, const struct weir_bfd_envelope *from)
{
	if (!is_own_address(agent, &from->dst) || !is_in_our_vlan(agent, from->tci))
		return false;
	return weir_ip_equal(&from->src, &agent->envelope.dst) ||
	       (agent->shim.port->spec->bfd.neighbour.version == 0 &&
		agent->session.local.state == WEIR_BFD_DOWN);
}

/* Returns false if the frame is not for this session, and so goes on to the node. */
static bool receive(struct agent *agent, struct rte_mbuf *frame, uint64_t now_ps)
{
	struct weir_port *port = agent->shim.port;
	const uint8_t *data = weir_frame_data(frame);
	struct weir_bfd_control packet;
	struct weir_headers h;

	if (weir_parse(data, frame->data_len, weir_frame_bytes(frame), &h) != WEIR_FRAME_UDP)
		return false;

	const struct weir_bfd_envelope from = weir_bfd_read_envelope(data, &h);

	if (!is_of_session(agent, &from))
		return false;
	if (!weir_bfd_read(data, frame->data_len, &h, &packet) || weir_mac_is_group(from.src_mac) ||
	    (packet.your_discriminator != 0 &&
	     packet.your_discriminator != agent->session.local.my_discriminator)) {
		weir_port_drop_rx(port, frame, WEIR_DROP_bfd_invalid);
		return true;
	}
	port->counters.bfd_rx_frames++;
	weir_shim_consume(&agent->shim, frame);
	agent->envelope.src = from.dst;
	agent->envelope.dst = from.src;
	if (!is_micro(agent))
		agent->envelope.dst_mac = from.src_mac;
	start(agent, now_ps);
	check_lapse(agent, now_ps);
	weir_bfd_session_receive(&agent->session, &packet, now_ps);
	set_timers(agent);
	return true;
}

static bool is_router_advertisement(const uint8_t *data, uint32_t bytes,
				    const struct weir_headers *h)
{
	const uint8_t *ip = data + h->l3_at;

	return h->ether_type == WEIR_ETHER_IPV6 && h->protocol == WEIR_IP_ICMPV6 &&
	       h->end_at <= bytes && h->l4_at + sizeof(struct weir_icmp_header) <= h->end_at &&
	       WEIR_GET(data + h->l4_at, icmp, type) == ROUTER_ADVERTISEMENT &&
	       WEIR_GET(ip, ipv6, hop_limit) == ND_HOP_LIMIT &&
	       weir_icmpv6_checksum(ip, h->end_at - h->l4_at) == 0;
}

/* Learns an unknown neighbour from its router advertisement, or its MAC from ARP or ND. */
static void snoop(struct agent *agent, struct rte_mbuf *frame, uint64_t now_ps)
{
	struct weir_bfd_envelope *envelope = &agent->envelope;
	const uint8_t *data = weir_frame_data(frame);
	struct weir_neighbour_message reply;
	struct weir_headers h;
	uint64_t mac;

	if (!weir_frame_is_sound(weir_parse(data, frame->data_len, weir_frame_bytes(frame), &h)) ||
	    !is_in_our_vlan(agent, h.tci))
		return;
	if (envelope->dst.version == 0 && is_router_advertisement(data, frame->data_len, &h)) {
		envelope->src = weir_ip_link_local(envelope->src_mac);
		envelope->dst = weir_ip_src(data + h.l3_at);
		mac = weir_ether_src(data);
	} else if (weir_neighbour_read(data, frame->data_len, &h, &reply) && reply.is_reply &&
		   weir_ip_equal(&reply.target, &envelope->dst)) {
		mac = reply.target_mac;
	} else {
		return;
	}
	if (!is_micro(agent) && !weir_mac_is_group(mac))
		envelope->dst_mac = mac;
	agent->session.due_ps = now_ps;
	set_timers(agent);
}

static void rx(struct weir_shim *shim, struct rte_mbuf **frames, unsigned int count,
	       uint64_t now_ps)
{
	struct agent *agent = agent_of(shim);
	const bool is_searching = agent->envelope.dst.version == 0 || agent->envelope.dst_mac == 0;
	unsigned int kept = 0;

	for (unsigned int i = 0; i < count; i++)
		rte_prefetch0(weir_frame_data(frames[i]));
	for (unsigned int i = 0; i < count; i++) {
		struct rte_mbuf *frame = frames[i];

		if (unlikely(weir_peek_udp_port(weir_frame_data(frame), frame->data_len) ==
			     agent->envelope.dst_port) &&
		    receive(agent, frame, now_ps))
			continue;
		if (unlikely(is_searching))
			snoop(agent, frame, now_ps);
		frames[kept++] = frame;
	}
	weir_shim_pass(shim, frames, kept, now_ps);
	/* One of those frames may have been an XON. */
	if (unlikely(agent->is_paused))
		set_timers(agent);
}

/* Until the neighbour's MAC is known, a request for it goes in the place of each packet. */
static uint32_t write_frame(const struct agent *agent, uint8_t *data,
			    const struct weir_bfd_control *packet)
{
	const struct weir_bfd_envelope *envelope = &agent->envelope;

	if (envelope->dst_mac != 0)
		return weir_bfd_write(data, envelope, packet);
	return weir_neighbour_write(data,
				    &(struct weir_neighbour_message){
					    .target = envelope->dst,
					    .requester = envelope->src,
					    .requester_mac = envelope->src_mac,
				    },
				    envelope->tci);
}

/* If our class is paused, waits until the port's pauses next change. */
static bool waits_for_pause(struct agent *agent, uint64_t now_ps)
{
	struct weir_pause *pause = &agent->shim.port->pause;

	if ((weir_pause_mask(pause, now_ps) >> agent->priority & 1) == 0)
		return false;
	agent->is_paused = true;
	agent->shim.send_ps = pause->change_ps;
	return true;
}

/* NULL if the packet must wait, or is skipped for want of an mbuf. */
static struct rte_mbuf *make_frame(struct weir_shim *shim, uint64_t now_ps)
{
	struct agent *agent = agent_of(shim);
	struct weir_port *port = shim->port;

	if (waits_for_pause(agent, now_ps))
		return NULL;
	check_lapse(agent, now_ps);

	struct rte_mbuf *frame = weir_pool_get_whole(port->attachment.whole_pool);
	const struct weir_bfd_control packet = weir_bfd_session_send(&agent->session, now_ps);

	agent->is_paused = false;
	set_timers(agent);
	if (frame == NULL)
		return NULL;
	weir_frame_set_held(frame, write_frame(agent, weir_frame_data(frame), &packet));
	weir_frame_meta(frame)->priority = agent->priority;
	weir_port_charge_control(port, frame);
	port->counters.bfd_tx_frames++;
	return frame;
}

static unsigned int tx(struct weir_shim *shim, struct rte_mbuf **frames, unsigned int max,
		       uint64_t now_ps)
{
	return weir_protocol_tx(shim, frames, max, now_ps, make_frame);
}

static void step(struct weir_shim *shim, uint64_t now_ps)
{
	struct agent *agent = agent_of(shim);

	start(agent, now_ps);
	if (now_ps >= agent->session.keepalive.tick_ps) {
		check_lapse(agent, now_ps);
		weir_bfd_session_tick(&agent->session, now_ps);
	}
	set_timers(agent);
}

static void link_returned(struct weir_shim *shim, uint64_t lost_ps __rte_unused, uint64_t now_ps)
{
	struct agent *agent = agent_of(shim);

	agent->session.due_ps = now_ps;
	set_timers(agent);
	weir_port_kick(shim->port);
}

static void stop(struct weir_shim *shim, uint64_t now_ps __rte_unused)
{
	agent_of(shim)->stopped = true;
	set_timers(agent_of(shim));
}

static void destroy(struct weir_shim *shim)
{
	free(agent_of(shim));
}

static const struct weir_shim_ops ops = {
	.kind = WEIR_SHIM_BFD,
	.rx = rx,
	.tx = tx,
	.step = step,
	.link_returned = link_returned,
	.stop = stop,
	.destroy = destroy,
};

/* Micro-BFD is in no VLAN, but may have a tag for its priority (RFC 7130, 2.3). */
static struct weir_bfd_envelope envelope_of(const struct weir_lab *lab, uint32_t index)
{
	const struct weir_port_spec *spec = &lab->ports[index];
	const bool micro = spec->lag != 0;
	const int pcp = lab->dscp_priority[spec->bfd.dscp] << WEIR_VLAN_PCP_SHIFT;

	return (struct weir_bfd_envelope){
		.src_mac = spec->mac,
		.dst_mac = micro ? WEIR_MICRO_BFD_MAC : 0,
		.tci = spec->vlan < 0 ? -1 : pcp | (micro ? 0 : spec->vlan),
		.src = spec->bfd.source,
		.dst = spec->bfd.neighbour,
		.dscp = spec->bfd.dscp,
		.src_port = WEIR_BFD_FIRST_SOURCE_PORT +
			    index % (UINT16_MAX + 1 - WEIR_BFD_FIRST_SOURCE_PORT),
		.dst_port = micro ? WEIR_MICRO_BFD_UDP_PORT : WEIR_BFD_UDP_PORT,
	};
}

/* The priority that the far end of a port's link gives its packets. */
static uint8_t priority_of(const struct weir_lab *lab, uint32_t index)
{
	const struct weir_bfd_envelope envelope = envelope_of(lab, index);
	uint8_t frame[WEIR_BFD_MAX_FRAME_BYTES];
	const uint32_t bytes = weir_bfd_write(frame, &envelope, &(struct weir_bfd_control){0});

	return weir_frame_priority(lab, &lab->ports[index], frame, bytes);
}

void weir_bfd_attach(struct weir_port *port, const struct weir_lab *lab, struct weir_rng rng,
		     double slowdown)
{
	const uint32_t index = (uint32_t)(port->spec - lab->ports);
	const uint32_t neighbour = port->spec->bfd.neighbour_port;
	struct agent *agent = weir_new_lines(1, sizeof(*agent));
	struct weir_keepalive *keepalive = &agent->session.keepalive;

	weir_shim_insert(&agent->shim, &ops, port);
	agent->lab = lab;
	agent->envelope = envelope_of(lab, index);
	agent->priority = priority_of(lab, index);
	weir_keepalive_init(keepalive, port, lab, neighbour, slowdown);
	if (keepalive->is_own) {
		keepalive->priority = priority_of(lab, neighbour);
		agent->envelope.dst_mac = agent->envelope.dst_mac ?: lab->ports[neighbour].mac;
	}
	weir_bfd_session_init(&agent->session, lab, index, rng);
	set_timers(agent);
}

struct weir_bfd_status weir_bfd_status(const struct weir_port *port)
{
	struct weir_shim *shim = weir_shim_find(port, WEIR_SHIM_BFD);

	if (shim == NULL)
		return (struct weir_bfd_status){0};

	const struct agent *agent = agent_of(shim);
	const struct weir_bfd_session *session = &agent->session;

	return (struct weir_bfd_status){
		.is_present = true,
		.is_micro = is_micro(agent),
		.state = session->local.state,
		.remote_state = session->remote.state,
		.diagnostic = session->local.diagnostic,
		.remote_diagnostic = session->remote.diagnostic,
		.source = agent->envelope.src,
		.neighbour = agent->envelope.dst,
		.tx_interval_ps = weir_bfd_tx_interval_ps(session),
		.detection_ps = weir_bfd_detection_ps(session),
		.changed_ps = session->changed_ps,
	};
}
