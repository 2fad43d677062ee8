/* SPDX-License-Identifier: BSD-3-Clause */
/* RC behind the transport interface: opening, connecting, reading and stopping a queue pair. */
#include <alloca.h>

#include "base/compat.h"
#include "host/inspect.h"
#include "transport/rc/meter.h"

static uint64_t delivered_bytes(const struct weir_flow_end *end)
{
	return weir_const_qp_of(end)->delivered_bytes;
}

static uint64_t paused_ps(const struct weir_flow_end *end, uint64_t now_ps)
{
	return weir_sender_paused_ps(end->host, &weir_const_qp_of(end)->data, now_ps);
}

static const char *state_of(const struct weir_qp *qp)
{
	const struct weir_requester *requester = &qp->requester;

	if (requester->failed)
		return "failed";
	if (requester->recover_seq != 0)
		return "recovering";
	return requester->completed != requester->posted || qp->responder.read_count > 0 ? "sending"
											 : "idle";
}

/* Runs the timer on a copy of the state, so that reading the rate does not change it. */
static uint64_t rate_bps(const struct weir_cc *cc, uint64_t now_ps)
{
	struct weir_cc *copy = alloca(cc->algorithm->state_bytes);

	memcpy(copy, cc, cc->algorithm->state_bytes);
	weir_cc_run_timer(copy, now_ps);
	return copy->rate_bps;
}

static struct weir_qp_status read_status(const struct weir_flow_end *end, uint64_t now_ps)
{
	const struct weir_qp *qp = weir_const_qp_of(end);
	const uint8_t *ip = qp->path.headers + qp->path.l3_at;

	return (struct weir_qp_status){
		.qpn = end->is_on_twin ? qp->standby->end.qpn : end->qpn,
		.remote_qpn = qp->remote_qpn,
		.ip = weir_ip_src(ip),
		.remote_ip = weir_ip_dst(ip),
		.priority = qp->data.class,
		.state = state_of(qp),
		.next_psn = qp->requester.next_seq & WEIR_PSN_MASK,
		.expected_psn = qp->responder.expected_seq & WEIR_PSN_MASK,
		.unacked_frames = qp->requester.new_seq - qp->requester.acked_seq,
		.delivered_bytes = qp->delivered_bytes,
		.paused_ps = paused_ps(end, now_ps),
		.rate_bps = qp->is_paced ? rate_bps(qp->cc, now_ps) : 0,
	};
}

static void set_class(struct weir_flow_end *end, unsigned int priority, unsigned int dscp,
		      uint64_t now_ps)
{
	struct weir_qp *qp = weir_qp_of(end);

	weir_path_set_class(&qp->path, priority, dscp);
	weir_sender_set_class(end->host, &qp->data, priority, now_ps);
	weir_sender_set_class(end->host, &qp->acks, priority, now_ps);
}

static void stop(struct weir_flow_end *end)
{
	struct weir_qp *qp = weir_qp_of(end);

	weir_sender_stop(end->host, &qp->data);
	weir_host_timer_stop(end->host, &qp->requester.timer);
	if (qp->selective != NULL)
		weir_host_timer_stop(end->host, &qp->selective->timer);
}

static void detach(struct weir_flow_end *end)
{
	struct weir_qp *qp = weir_qp_of(end);

	weir_sender_stop(end->host, &qp->acks);
	weir_sender_stop(end->host, &qp->cnps);
	if (qp->standby != NULL)
		weir_flow_end_detach(&qp->standby->end);
}

static void move(struct weir_flow_end *end, struct weir_host *to, uint64_t now_ps)
{
	struct weir_qp *qp = weir_qp_of(end);

	weir_sender_move(end->host, to, &qp->data, now_ps);
	weir_sender_move(end->host, to, &qp->acks, now_ps);
	weir_sender_move(end->host, to, &qp->cnps, now_ps);
}

static void link_changed(struct weir_flow_end *end, uint64_t now_ps)
{
	struct weir_qp *qp = weir_qp_of(end);

	/* An idle QP looks at its port when it is next given a message. */
	if (qp->standby != NULL && qp->requester.posted != qp->requester.completed)
		weir_qp_avoid_failed_port(qp, now_ps);
}

static void release(struct weir_flow_end *end)
{
	if (weir_qp_of(end)->standby != NULL)
		weir_flow_end_free(&weir_qp_of(end)->standby->end);
}

static const struct weir_flow_end_ops flow_end_ops = {
	.stop = stop,
	.detach = detach,
	.set_class = set_class,
	.receive_train = weir_qp_receive_train,
	.move = move,
	.link_changed = link_changed,
	.release = release,
	.read_qp = read_status,
};

/* One allocation holds the QP, congestion state, send queue, READs, meter and selective state. */
static struct weir_qp *allocate(const struct weir_connection *connection,
				const struct weir_connection_side *side)
{
	const uint32_t slots = side->depth > 0 ? rte_align32pow2(side->depth) : 0;
	const size_t reads = connection->reads ? WEIR_MAX_READS : 0;
	const size_t meters = weir_connection_needs_meters(connection);
	const bool selective = connection->transport->out_of_order;
	const struct weir_cc_algorithm *cc = connection->transport->cc.algorithm;
	/* Aligned, so that no work request lies across two cache lines. */
	const size_t queue_offset = RTE_ALIGN_CEIL(cc != NULL ? WEIR_QP_CC_OFFSET + cc->state_bytes
							      : sizeof(struct weir_qp),
						   sizeof(struct weir_work));
	struct weir_qp *qp = weir_host_add_flow_end(
		side->host, &flow_end_ops,
		queue_offset + slots * sizeof(struct weir_work) + reads * sizeof(struct weir_read) +
			meters * sizeof(struct weir_meter) +
			(selective ? weir_selective_bytes(weir_connection_reorder_slots(connection))
				   : 0));

	if (qp == NULL)
		return NULL;
	qp->requester.queue = (void *)((char *)qp + queue_offset);
	qp->requester.queue_slots = slots;

	struct weir_read *after_queue = (struct weir_read *)(qp->requester.queue + slots);
	struct weir_meter *after_reads = (struct weir_meter *)(after_queue + reads);

	qp->responder.reads = reads > 0 ? after_queue : NULL;
	qp->meter = meters > 0 ? after_reads : NULL;
	if (selective)
		weir_selective_init(qp, (struct weir_selective *)(after_reads + meters),
				    weir_connection_reorder_slots(connection));
	return qp;
}

void weir_qp_init_congestion(struct weir_qp *qp)
{
	if (qp->spec->cc.algorithm == NULL)
		return;

	const struct weir_cc_path path = {
		.line_bps = qp->end.host->port.spec->speed_bps,
		.base_rtt_ps = qp->spec->base_rtt_ps,
		.frame_bytes = weir_qp_overhead_bytes(qp) + qp->spec->pmtu_bytes,
	};

	qp->cc = weir_cc_init((char *)qp + WEIR_QP_CC_OFFSET, &qp->spec->cc, &path);
	qp->is_paced = qp->cc->rate_bps != 0;
	qp->cc_takes_acks = qp->cc->algorithm->on_ack != NULL;
	WEIR_ASSERT(qp->is_paced || qp->cc->algorithm->on_sent == NULL);
}

static void expect_from(struct weir_flow_end *end, uint32_t first_psn)
{
	struct weir_qp *qp = weir_qp_of(end);

	qp->echo.answered_seq = qp->responder.expected_seq = weir_first_seq(first_psn);
}

static struct weir_flow_end *open_qp(const struct weir_connection *connection, unsigned int side,
				     struct weir_qp_identity *identity)
{
	const struct weir_transport_spec *spec = connection->transport;
	const struct weir_connection_side *own = &connection->sides[side];
	const struct weir_connection_side *other = &connection->sides[!side];
	const struct weir_side_marks *marks =
		spec->marks.are_given ? &spec->marks.sides[side] : NULL;
	const struct weir_path_spec path = {
		.from = own->rank,
		.to = other->rank,
		.priority = marks != NULL ? own->host->lab->dscp_priority[marks->class >> 2]
					  : connection->priority,
		.traffic_class = marks != NULL ? marks->class
					       : (uint8_t)(connection->dscp << 2 | WEIR_ECN_ECT0),
		.src_port = marks != NULL ? marks->source_port : 0,
		.dst_port = WEIR_ROCE_UDP_PORT,
	};
	struct weir_qp *qp = allocate(connection, own);

	if (qp == NULL)
		return NULL;
	qp->end.receive = weir_qp_receive;
	qp->end.follows_dcbx = weir_host_follows_dcbx(own->host, connection->priority);
	qp->traffic = own->traffic;
	qp->spec = spec;
	qp->observer = connection->observer;
	qp->context = connection->context;
	qp->data = (struct weir_sender){.poll = weir_qp_send_data,
					.repeat = weir_qp_send_more,
					.class = path.priority,
					.subqueue = WEIR_SUBQUEUE_DATA};
	qp->acks = (struct weir_sender){.poll = weir_responder_send_ack, .class = path.priority};
	if (marks != NULL)
		qp->acks.class = own->host->lab->dscp_priority[spec->marks.ack_class >> 2];
	qp->cnps = (struct weir_sender){.poll = weir_qp_send_cnp, .class = spec->cnp_priority};
	weir_flow_end_route(&qp->end, &qp->path, &path);
	if (qp->meter != NULL)
		weir_meter_attach(qp, connection, side);
	weir_qp_init_congestion(qp);
	expect_from(&qp->end, other->first_psn);
	weir_requester_init(qp, own->first_psn);
	/* A weir host has one memory region, at address 0, whose key is the QP's number. */
	*identity = (struct weir_qp_identity){qp->end.qpn, WEIR_MAX_READS, {.key = qp->end.qpn}};
	if (connection->has_real_nic)
		identity->region = weir_qp_adapt_to_real_nic(qp);
	return &qp->end;
}

static void set_source_port(struct weir_qp *qp, uint16_t port)
{
	if (!qp->spec->marks.are_given)
		WEIR_PUT(qp->path.headers + qp->path.l4_at, udp, src_port, port);
}

static void connect_qp(struct weir_flow_end *end, const struct weir_qp_identity *other)
{
	struct weir_qp *qp = weir_qp_of(end);

	qp->remote_qpn = other->qpn;
	qp->remote_region = other->region;
	qp->requester.max_reads = RTE_MIN(other->max_reads, (uint32_t)WEIR_MAX_READS);
	set_source_port(qp, weir_roce_source_port(end->qpn, other->qpn));
}

static void send_from(struct weir_flow_end *end, uint32_t first_psn, uint16_t source_port)
{
	struct weir_qp *qp = weir_qp_of(end);

	weir_requester_init(qp, first_psn);
	set_source_port(qp, source_port);
}

/* Both sides have the selective state. */
static uint32_t slot_bytes(const struct weir_transport_spec *spec)
{
	return spec->out_of_order ? 2 * sizeof(struct weir_arrival_note) : 0;
}

const struct weir_transport_ops weir_rc_transport = {
	.last_qpn = WEIR_QPN_MASK,
	.slot_bytes = slot_bytes,
	.open = open_qp,
	.add_standbys = weir_qp_add_standbys,
	.connect = connect_qp,
	.send_from = send_from,
	.expect_from = expect_from,
	.has_room = weir_requester_has_room,
	.post = weir_requester_post,
	.delivered_bytes = delivered_bytes,
	.paused_ps = paused_ps,
};
