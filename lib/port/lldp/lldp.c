/* SPDX-License-Identifier: BSD-3-Clause */
#include "port/lldp/lldp.h"

#include "base/alloc.h"
#include "base/macros.h"
#include "port/protocol.h"
#include "port/shim.h"

/* The standard's defaults: msgFastTx, txFastInit and txCreditMax. A credit returns each second. */
#define FAST_INTERVAL_PS WEIR_S
#define FAST_FRAMES 4
#define MAX_CREDIT 5
#define CREDIT_PS WEIR_S
/* How long a willing neighbour has to adopt our settings: all fast frames, and a second more. */
#define PENDING_TIMEOUT_PS (FAST_FRAMES * FAST_INTERVAL_PS)

struct agent {
	struct weir_shim shim;
	const struct weir_lab *lab;
	weir_lldp_move_fn *move;
	bool stopped;
	uint64_t interval_ps;
	unsigned int fast_frames; /* that are yet to be sent */
	uint64_t due_ps; /* when the next frame is due, if there is transmit credit */
	uint64_t credit_full_ps;
	uint64_t pending_until_ps[WEIR_DCBX_FEATURES]; /* when what is pending becomes a mismatch */
	struct weir_lldpdu own;
	struct weir_lldp_status status;
};

static struct agent *agent_of(struct weir_shim *shim)
{
	return WEIR_CONTAINER(shim, struct agent, shim);
}

static uint64_t expiry_ps(const struct weir_lldp_status *status, unsigned int index)
{
	return status->heard_ps[index] + status->neighbours[index].ttl_s * WEIR_S;
}

static void set_timers(struct agent *agent)
{
	struct weir_shim *shim = &agent->shim;

	shim->send_ps = shim->step_ps = WEIR_NEVER;
	if (agent->stopped)
		return;
	shim->send_ps = RTE_MAX(agent->due_ps, weir_time_before(agent->credit_full_ps,
								(MAX_CREDIT - 1) * CREDIT_PS));
	for (unsigned int i = 0; i < agent->status.neighbour_count; i++)
		shim->step_ps = RTE_MIN(shim->step_ps, expiry_ps(&agent->status, i));
	for (unsigned int feature = 0; feature < WEIR_DCBX_FEATURES; feature++) {
		if (agent->status.dcbx.outcomes[feature].state == WEIR_DCBX_PENDING)
			shim->step_ps = RTE_MIN(shim->step_ps, agent->pending_until_ps[feature]);
	}
}

static void report(const struct agent *agent, enum weir_log_kind kind, const char *detail,
		   uint64_t value, uint64_t now_ps)
{
	weir_port_log(agent->shim.port, (struct weir_log_entry){.time_ps = now_ps,
								.kind = kind,
								.detail = detail,
								.values = {value}});
}

static void set_pfc(struct agent *agent, uint8_t pfc, uint64_t now_ps)
{
	struct weir_port *port = agent->shim.port;

	if (!weir_dcbx_owns_pfc(agent->lab, port->spec))
		return;
	WEIR_FOR_EACH_BIT(p, port->lossless & ~pfc)
		weir_pause_set(&port->pause, p, 0, 0, now_ps);
	port->lossless = pfc;
}

/* Applies the new settings to the port. Returns the mask of the features that changed. */
static unsigned int enforce(struct agent *agent, const struct weir_dcbx *next, uint64_t now_ps)
{
	const struct weir_dcbx *last = &agent->status.dcbx;
	unsigned int changed = 0;

	if (next->pfc != last->pfc) {
		set_pfc(agent, next->pfc, now_ps);
		changed |= 1U << WEIR_DCBX_PFC;
	}
	if (memcmp(&next->ets, &last->ets, sizeof(next->ets)) != 0) {
		weir_dcbx_schedule(&agent->shim.port->sched, &next->ets);
		changed |= 1U << WEIR_DCBX_ETS;
	}
	if (next->roce_priority != last->roce_priority || next->roce_dscp != last->roce_dscp) {
		agent->move(agent->shim.port, next->roce_priority, next->roce_dscp, now_ps);
		changed |= 1U << WEIR_DCBX_APPLICATION;
	}
	return changed;
}

/* Makes a mismatch of what has been pending for too long, and logs what is new. */
static void log_outcome(struct agent *agent, enum weir_dcbx_feature feature,
			struct weir_dcbx_outcome *next, bool changed, uint64_t now_ps)
{
	static const char *const names[] = {
		[WEIR_DCBX_PFC] = "pfc",
		[WEIR_DCBX_ETS] = "ets",
		[WEIR_DCBX_APPLICATION] = "application",
	};
	const struct weir_dcbx_outcome *last = &agent->status.dcbx.outcomes[feature];
	uint64_t *pending_until_ps = &agent->pending_until_ps[feature];
	const bool was_mismatch = last->state == WEIR_DCBX_MISMATCH;

	*pending_until_ps = next->state == WEIR_DCBX_PENDING
				    ? RTE_MIN(*pending_until_ps, now_ps + PENDING_TIMEOUT_PS)
				    : WEIR_NEVER;
	if (now_ps >= *pending_until_ps)
		next->state = WEIR_DCBX_MISMATCH;
	if (next->state == WEIR_DCBX_MISMATCH) {
		if (!was_mismatch || next->reason != last->reason)
			report(agent, WEIR_LOG_dcbx_mismatch, next->reason, 0, now_ps);
		return;
	}
	if (changed)
		report(agent,
		       next->state == WEIR_DCBX_ADOPTED ? WEIR_LOG_dcbx_adopted
							: WEIR_LOG_dcbx_restored,
		       names[feature], 0, now_ps);
	if (was_mismatch)
		report(agent, WEIR_LOG_dcbx_resolved, names[feature], 0, now_ps);
}

/* Call whenever the neighbours may have changed. */
static void renegotiate(struct agent *agent, uint64_t now_ps)
{
	struct weir_lldp_status *status = &agent->status;
	const struct weir_port_spec *spec = agent->shim.port->spec;

	if (status->has_dcbx) {
		struct weir_dcbx next = weir_dcbx_negotiate(agent->lab, spec, status->neighbours,
							    status->neighbour_count);
		const unsigned int changed = enforce(agent, &next, now_ps);

		for (unsigned int f = 0; f < WEIR_DCBX_FEATURES; f++)
			log_outcome(agent, f, &next.outcomes[f], (changed >> f & 1) != 0, now_ps);
		status->dcbx = next;
		if (changed != 0) {
			weir_dcbx_advertise(agent->lab, spec, &next, &agent->own);
			agent->due_ps = now_ps;
		}
	}
	set_timers(agent);
}

static void forget(struct agent *agent, unsigned int index, const char *why, uint64_t now_ps)
{
	struct weir_lldp_status *status = &agent->status;
	const unsigned int last = --status->neighbour_count;

	report(agent, WEIR_LOG_lldp_neighbour_lost, why, status->neighbours[index].src_mac, now_ps);
	if (index == last)
		return;
	status->neighbours[index] = status->neighbours[last];
	status->heard_ps[index] = status->heard_ps[last];
}

static void update_neighbour(struct agent *agent, const struct weir_lldpdu *pdu, uint64_t now_ps)
{
	struct weir_lldp_status *status = &agent->status;
	unsigned int index = 0;

	while (index < status->neighbour_count &&
	       !weir_lldp_same_sender(&status->neighbours[index], pdu))
		index++;
	if (pdu->ttl_s == 0) {
		if (index < status->neighbour_count)
			forget(agent, index, "it shut down", now_ps);
		return;
	}
	if (index == WEIR_LLDP_MAX_NEIGHBOURS) {
		status->ignored_frames++;
		return;
	}
	if (index == status->neighbour_count) {
		status->neighbour_count++;
		agent->fast_frames = agent->fast_frames ?: FAST_FRAMES;
		agent->due_ps = now_ps;
		report(agent, WEIR_LOG_lldp_neighbour_found, NULL, pdu->src_mac, now_ps);
	}
	status->neighbours[index] = *pdu;
	status->heard_ps[index] = now_ps;
}

static void receive(struct agent *agent, struct rte_mbuf *frame, uint64_t now_ps)
{
	const uint8_t *data = weir_frame_data(frame);
	struct weir_lldpdu pdu;

	if (!weir_lldp_read(data + WEIR_ETHER_BYTES, frame->data_len - WEIR_ETHER_BYTES,
			    weir_ether_src(data), &pdu)) {
		weir_port_drop_rx(agent->shim.port, frame, WEIR_DROP_malformed);
		return;
	}
	agent->shim.port->counters.lldp_rx_frames++;
	weir_shim_consume(&agent->shim, frame);
	update_neighbour(agent, &pdu, now_ps);
	renegotiate(agent, now_ps);
}

static inline bool is_ours(const struct rte_mbuf *frame)
{
	const uint8_t *data = weir_frame_data(frame);

	return frame->data_len >= WEIR_ETHER_BYTES && weir_ether_type(data) == WEIR_ETHER_LLDP &&
	       weir_ether_dst(data) == WEIR_LLDP_MAC;
}

static void rx(struct weir_shim *shim, struct rte_mbuf **frames, unsigned int count,
	       uint64_t now_ps)
{
	unsigned int kept = 0;

	for (unsigned int i = 0; i < count; i++)
		rte_prefetch0(weir_frame_data(frames[i]));
	for (unsigned int i = 0; i < count; i++) {
		if (unlikely(is_ours(frames[i])))
			receive(agent_of(shim), frames[i], now_ps);
		else
			frames[kept++] = frames[i];
	}
	weir_shim_pass(shim, frames, kept, now_ps);
}

/* Makes our LLDP frame, and schedules the next. Without an mbuf this one is skipped: NULL. */
static struct rte_mbuf *make_frame(struct weir_shim *shim, uint64_t now_ps)
{
	struct agent *agent = agent_of(shim);
	struct weir_port *port = shim->port;
	struct rte_mbuf *frame = weir_pool_get_whole(port->attachment.whole_pool);

	agent->fast_frames -= agent->fast_frames > 0;
	agent->due_ps = now_ps + (agent->fast_frames > 0 ? FAST_INTERVAL_PS : agent->interval_ps);
	agent->credit_full_ps = RTE_MAX(agent->credit_full_ps, now_ps) + CREDIT_PS;
	set_timers(agent);
	if (frame == NULL)
		return NULL;
	weir_frame_set_held(frame, weir_lldp_write(weir_frame_data(frame), &agent->own));
	weir_port_charge_control(port, frame);
	port->counters.lldp_tx_frames++;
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

	for (unsigned int i = agent->status.neighbour_count; i-- > 0;) {
		if (now_ps >= expiry_ps(&agent->status, i))
			forget(agent, i, "its time to live ran out", now_ps);
	}
	renegotiate(agent, now_ps);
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

/* Sends a frame at once, and forgets the neighbours not heard from since the link was lost. */
static void link_returned(struct weir_shim *shim, uint64_t lost_ps, uint64_t now_ps)
{
	struct agent *agent = agent_of(shim);

	for (unsigned int i = agent->status.neighbour_count; i-- > 0;) {
		if (agent->status.heard_ps[i] <= lost_ps)
			forget(agent, i, "the link was down", now_ps);
	}
	agent->due_ps = now_ps;
	agent->credit_full_ps = 0;
	renegotiate(agent, now_ps);
	weir_port_kick(shim->port);
}

static const struct weir_shim_ops ops = {
	.kind = WEIR_SHIM_DCBX,
	.rx = rx,
	.tx = tx,
	.step = step,
	.link_returned = link_returned,
	.stop = stop,
	.destroy = destroy,
};

static uint16_t capability_of(const struct weir_node_spec *node)
{
	static const uint16_t by_mode[] = {
		[WEIR_MODE_BRIDGE] = WEIR_LLDP_BRIDGE,
		[WEIR_MODE_WIRE] = WEIR_LLDP_TWO_PORT_RELAY,
		[WEIR_MODE_ROUTER] = WEIR_LLDP_ROUTER,
	};

	return node->kind == WEIR_NODE_HOST ? WEIR_LLDP_STATION : by_mode[node->sw.mode];
}

void weir_lldp_describe(const struct weir_lab *lab, const struct weir_port_spec *port,
			struct weir_lldpdu *own)
{
	static const char description[] = "weir " WEIR_VERSION;
	const struct weir_node_spec *node = &lab->nodes[port->node];
	const uint64_t ttl_s = WEIR_DIV_CEIL(port->lldp.interval_ps * port->lldp.hold, WEIR_S) + 1;

	own->src_mac = port->mac;
	own->chassis = (struct weir_lldp_id){WEIR_LLDP_CHASSIS_MAC, {.length = 6}};
	weir_put_mac(own->chassis.text.bytes, lab->ports[node->first_port].mac);
	own->port.subtype = WEIR_LLDP_PORT_NAME;
	weir_lldp_text_set(&own->port.text, port->name, strlen(port->name));
	own->ttl_s = (uint16_t)RTE_MIN(ttl_s, (uint64_t)UINT16_MAX);
	weir_lldp_text_set(&own->system_name, node->name, strlen(node->name));
	weir_lldp_text_set(&own->system_description, description, strlen(description));
	own->capabilities = capability_of(node);
	own->management = node->kind == WEIR_NODE_HOST
				  ? node->host.ip
				  : port->addresses[port->addresses[0].ip.version == 0].ip;
}

void weir_lldp_attach(struct weir_port *port, const struct weir_lab *lab, weir_lldp_move_fn *move)
{
	struct agent *agent = weir_new_lines(1, sizeof(*agent));
	struct weir_lldp_status *status = &agent->status;

	weir_shim_insert(&agent->shim, &ops, port);
	agent->lab = lab;
	agent->move = move;
	for (unsigned int feature = 0; feature < WEIR_DCBX_FEATURES; feature++)
		agent->pending_until_ps[feature] = WEIR_NEVER;
	agent->interval_ps = port->spec->lldp.interval_ps;
	weir_lldp_describe(lab, port->spec, &agent->own);
	status->has_dcbx = port->spec->dcbx.enabled;
	status->willing = port->spec->dcbx.willing;
	status->dcbx.roce_priority = port->spec->dcbx.roce_priority;
	status->dcbx.roce_dscp = lab->classes[status->dcbx.roce_priority].dscp;
	weir_lldp_follow_lab(port, 0);
	set_timers(agent);
}

struct weir_shim *weir_lldp_create(const struct weir_lldpdu *own, uint64_t interval_ps)
{
	struct agent *agent = weir_new_lines(1, sizeof(*agent));

	agent->shim.ops = &ops;
	agent->own = *own;
	agent->interval_ps = interval_ps;
	return &agent->shim;
}

void weir_lldp_start(struct weir_shim *shim, struct weir_port *port)
{
	weir_shim_insert(shim, &ops, port);
	set_timers(agent_of(shim));
	weir_port_kick(port);
}

const struct weir_lldp_status *weir_lldp_status(const struct weir_port *port)
{
	struct weir_shim *shim = weir_shim_find(port, WEIR_SHIM_DCBX);

	return shim != NULL ? &agent_of(shim)->status : NULL;
}

void weir_lldp_follow_lab(struct weir_port *port, uint64_t now_ps)
{
	struct weir_shim *shim = weir_shim_find(port, WEIR_SHIM_DCBX);

	if (shim == NULL || !port->spec->dcbx.enabled)
		return;

	struct agent *agent = agent_of(shim);
	struct weir_lldp_status *status = &agent->status;
	const struct weir_dcbx next = weir_dcbx_negotiate(
		agent->lab, port->spec, status->neighbours, status->neighbour_count);

	status->dcbx.pfc = next.pfc;
	status->dcbx.ets = next.ets;
	set_pfc(agent, next.pfc, now_ps);
	weir_dcbx_schedule(&port->sched, &next.ets);
	weir_dcbx_advertise(agent->lab, port->spec, &next, &agent->own);
	agent->due_ps = now_ps;
	renegotiate(agent, now_ps);
}
