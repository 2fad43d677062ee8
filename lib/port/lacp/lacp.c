/* SPDX-License-Identifier: BSD-3-Clause */
#include "port/lacp/lacp.h"

#include "base/alloc.h"
#include "base/macros.h"
#include "port/lacp/member.h"
#include "port/protocol.h"
#include "port/shim.h"
#include "routing/segments.h"

/* With LACP's three, this keeps within the slow protocols' ten frames a second. */
#define MARKER_GAP_PS (200 * WEIR_MS)

struct agent {
	struct weir_shim shim;
	bool started, stopped;
	struct weir_lacp_member member;
	struct weir_marker marker; /* the latest, if it is yet to be answered */
	uint64_t marker_due_ps; /* when it will be, or WEIR_NEVER */
	uint64_t marker_free_ps;
};

static struct agent *agent_of(struct weir_shim *shim)
{
	return WEIR_CONTAINER(shim, struct agent, shim);
}

static void set_timers(struct agent *agent)
{
	struct weir_shim *shim = &agent->shim;

	shim->send_ps = shim->step_ps = WEIR_NEVER;
	if (agent->stopped)
		return;
	shim->step_ps = agent->started ? agent->member.keepalive.tick_ps : 0;
	shim->send_ps = RTE_MIN(weir_lacp_member_send_ps(&agent->member), agent->marker_due_ps);
}

static void start(struct agent *agent, uint64_t now_ps)
{
	if (!agent->started)
		weir_lacp_member_start(&agent->member, now_ps);
	agent->started = true;
}

/* Returns false if the frame is of another slow protocol, and so goes on to the node. */
static bool receive(struct agent *agent, struct rte_mbuf *frame, uint64_t now_ps)
{
	struct weir_port *port = agent->shim.port;
	struct weir_marker marker;
	struct weir_lacpdu pdu;

	start(agent, now_ps);
	switch (weir_slow_read(weir_frame_data(frame), frame->data_len, &pdu, &marker)) {
	case WEIR_SLOW_OTHER:
		return false;
	case WEIR_SLOW_INVALID:
		weir_port_drop_rx(port, frame, WEIR_DROP_lacp_invalid);
		return true;
	case WEIR_SLOW_LACPDU:
		weir_lacp_member_receive(&agent->member, &pdu, now_ps);
		break;
	case WEIR_SLOW_MARKER:
		agent->marker = marker;
		agent->marker_due_ps = RTE_MAX(now_ps, agent->marker_free_ps);
		break;
	}
	port->counters.lacp_rx_frames++;
	weir_shim_consume(&agent->shim, frame);
	set_timers(agent);
	return true;
}

static inline bool is_slow_protocol(const struct rte_mbuf *frame)
{
	const uint8_t *data = weir_frame_data(frame);

	return frame->data_len >= WEIR_ETHER_BYTES &&
	       weir_ether_type(data) == WEIR_ETHER_SLOW_PROTOCOLS &&
	       weir_ether_dst(data) == WEIR_SLOW_PROTOCOLS_MAC;
}

/* Pauses and micro-BFD belong to the link, and pass whether or not it is in the LAG. */
static void rx(struct weir_shim *shim, struct rte_mbuf **frames, unsigned int count,
	       uint64_t now_ps)
{
	struct agent *agent = agent_of(shim);
	unsigned int kept = 0;

	for (unsigned int i = 0; i < count; i++)
		rte_prefetch0(weir_frame_data(frames[i]));
	for (unsigned int i = 0; i < count; i++) {
		struct rte_mbuf *frame = frames[i];

		if (unlikely(is_slow_protocol(frame)) && receive(agent, frame, now_ps))
			continue;
		if (likely((agent->member.actor.state & WEIR_LACP_COLLECTING) != 0) ||
		    weir_is_link_protocol(weir_frame_data(frame), frame->data_len))
			frames[kept++] = frame;
		else
			weir_port_drop_rx(shim->port, frame, WEIR_DROP_not_collecting);
	}
	weir_shim_pass(shim, frames, kept, now_ps);
}

static void write_frame(struct agent *agent, uint8_t *data, uint64_t now_ps)
{
	const uint64_t mac = agent->shim.port->spec->mac;

	if (now_ps >= agent->marker_due_ps) {
		weir_marker_write_response(data, mac, &agent->marker);
		agent->marker_due_ps = WEIR_NEVER;
		agent->marker_free_ps =
			now_ps + weir_keepalive_scale(&agent->member.keepalive, MARKER_GAP_PS);
		return;
	}

	const struct weir_lacpdu pdu = weir_lacp_member_send(&agent->member, now_ps);

	weir_lacpdu_write(data, mac, &pdu);
}

/* Without an mbuf this frame is skipped: NULL. */
static struct rte_mbuf *make_frame(struct weir_shim *shim, uint64_t now_ps)
{
	struct agent *agent = agent_of(shim);
	struct weir_port *port = shim->port;
	struct rte_mbuf *frame = weir_pool_get_whole(port->attachment.whole_pool);
	uint8_t unsent[WEIR_LACP_FRAME_BYTES];

	write_frame(agent, frame != NULL ? weir_frame_data(frame) : unsent, now_ps);
	set_timers(agent);
	if (frame == NULL)
		return NULL;
	weir_frame_set_held(frame, WEIR_LACP_FRAME_BYTES);
	weir_frame_meta(frame)->priority = WEIR_NO_PRIORITY;
	weir_port_charge_control(port, frame);
	port->counters.lacp_tx_frames++;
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
	if (now_ps >= agent->member.keepalive.tick_ps)
		weir_lacp_member_tick(&agent->member, now_ps);
	set_timers(agent);
}

static void link_returned(struct weir_shim *shim, uint64_t lost_ps, uint64_t now_ps)
{
	weir_lacp_member_link_returned(&agent_of(shim)->member, lost_ps, now_ps);
	set_timers(agent_of(shim));
	weir_port_kick(shim->port);
}

static void stop(struct weir_shim *shim, uint64_t now_ps __rte_unused)
{
	agent_of(shim)->stopped = true;
	set_timers(agent_of(shim));
}

static void destroy(struct weir_shim *shim)
{
	weir_lacp_member_detach(&agent_of(shim)->member);
	free(agent_of(shim));
}

static const struct weir_shim_ops ops = {
	.kind = WEIR_SHIM_LACP,
	.rx = rx,
	.tx = tx,
	.step = step,
	.link_returned = link_returned,
	.stop = stop,
	.destroy = destroy,
};

void weir_lacp_attach(struct weir_port *port, const struct weir_lab *lab,
		      struct weir_aggregator *aggregator, double slowdown)
{
	const uint32_t index = (uint32_t)(port->spec - lab->ports);
	const uint32_t far = weir_port_far_end(lab, index);
	const bool speaks = far != WEIR_NO_PORT && lab->ports[far].lacp.enabled;
	struct agent *agent = weir_new_lines(1, sizeof(*agent));
	struct weir_lacp_member *member = &agent->member;
	const struct weir_lacp_info partner =
		speaks ? weir_lacp_describe(lab, far) : (struct weir_lacp_info){0};

	weir_shim_insert(&agent->shim, &ops, port);
	agent->marker_due_ps = WEIR_NEVER;
	weir_keepalive_init(&member->keepalive, port, lab, speaks ? far : WEIR_NO_PORT, slowdown);
	weir_lacp_member_init(member, aggregator, weir_lacp_describe(lab, index),
			      member->keepalive.is_own ? &partner : NULL);
	set_timers(agent);
}

struct weir_lacp_status weir_lacp_status(const struct weir_port *port)
{
	struct weir_shim *shim = weir_shim_find(port, WEIR_SHIM_LACP);

	if (shim == NULL)
		return (struct weir_lacp_status){0};

	const struct weir_lacp_member *member = &agent_of(shim)->member;
	/* The LAG leaves such a member at once, without waiting for LACP's timeout. */
	const bool is_down = port->fault.down || port->fault.shut || port->fault.no_carrier;
	const char *reason = is_down ? "its link is down" : member->reason;

	return (struct weir_lacp_status){true, member->actor, member->partner, reason,
					 member->changed_ps};
}
