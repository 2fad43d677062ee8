/* SPDX-License-Identifier: BSD-3-Clause */
/* UET behind the transport interface. Data moves one way, so side 0 initiates and side 1 is the
 * target. */
#include "base/compat.h"
#include "host/inspect.h"
#include "spec/rank_path.h"
#include "transport/uet/pdc.h"

#define MAX_ANSWERS 128U
/* An initiator may hold this many round trips' worth of credit. */
#define CREDIT_BDPS 1.5

static struct weir_initiator *initiator_of(struct weir_flow_end *end)
{
	return WEIR_CONTAINER(end, struct weir_initiator, pdc.end);
}

static struct weir_target *target_of(struct weir_flow_end *end)
{
	return WEIR_CONTAINER(end, struct weir_target, pdc.end);
}

static bool has_room(const struct weir_flow_end *end)
{
	const struct weir_initiator *initiator = (const struct weir_initiator *)end;

	WEIR_DEBUG_ASSERT(end->ops == &weir_initiator_ops);
	return initiator->posted - initiator->completed < initiator->queue_slots &&
	       !initiator->recovery.has_failed;
}

static bool post(struct weir_flow_end *end, const struct weir_message *message, uint64_t now_ps)
{
	struct weir_initiator *initiator = initiator_of(end);

	if (!has_room(end))
		return false;
	initiator->posted_seq =
		weir_work_init(weir_initiator_work(initiator, initiator->posted++), message,
			       initiator->posted_seq, initiator->pdc.spec->pmtu_bytes);
	weir_initiator_wake(initiator, now_ps);
	return true;
}

static uint64_t delivered_bytes(const struct weir_flow_end *end)
{
	return end->ops == &weir_target_ops ? ((const struct weir_target *)end)->delivered_bytes
					    : 0;
}

static uint64_t paused_ps(const struct weir_flow_end *end, uint64_t now_ps)
{
	return end->ops == &weir_initiator_ops
		       ? weir_sender_paused_ps(end->host,
					       &((const struct weir_initiator *)end)->data, now_ps)
		       : 0;
}

static struct weir_qp_status read_pdc(const struct weir_pdc *pdc, const struct weir_sender *sender,
				      uint64_t now_ps)
{
	const uint8_t *ip = pdc->path.headers + pdc->path.l3_at;

	return (struct weir_qp_status){
		.qpn = pdc->end.qpn,
		.remote_qpn = pdc->remote_id,
		.ip = weir_ip_src(ip),
		.remote_ip = weir_ip_dst(ip),
		.priority = sender->class,
		.state = "idle",
		.delivered_bytes = delivered_bytes(&pdc->end),
		.paused_ps = paused_ps(&pdc->end, now_ps),
	};
}

static struct weir_qp_status read_initiator(const struct weir_flow_end *end, uint64_t now_ps)
{
	const struct weir_initiator *initiator = (const struct weir_initiator *)end;
	struct weir_qp_status status = read_pdc(&initiator->pdc, &initiator->data, now_ps);

	if (initiator->recovery.has_failed)
		status.state = "failed";
	else if (initiator->recovery.recover_seq != 0 || initiator->lost_frames > 0)
		status.state = "recovering";
	else if (initiator->completed != initiator->posted)
		status.state = "sending";
	status.next_psn = (uint32_t)initiator->next_seq;
	status.unacked_frames = initiator->flight_frames + initiator->lost_frames;
	return status;
}

static struct weir_qp_status read_target(const struct weir_flow_end *end, uint64_t now_ps)
{
	const struct weir_target *target = (const struct weir_target *)end;
	struct weir_qp_status status = read_pdc(&target->pdc, &target->sender, now_ps);

	status.expected_psn = (uint32_t)target->expected_seq;
	return status;
}

static void stop_initiator(struct weir_flow_end *end)
{
	struct weir_initiator *initiator = initiator_of(end);

	weir_sender_stop(end->host, &initiator->data);
	weir_sender_stop(end->host, &initiator->credit.requests);
	weir_host_timer_stop(end->host, &initiator->recovery.timer);
}

static void move_initiator(struct weir_flow_end *end, struct weir_host *to, uint64_t now_ps)
{
	weir_sender_move(end->host, to, &initiator_of(end)->data, now_ps);
	weir_sender_move(end->host, to, &initiator_of(end)->credit.requests, now_ps);
}

const struct weir_flow_end_ops weir_initiator_ops = {
	.stop = stop_initiator,
	.move = move_initiator,
	.read_qp = read_initiator,
};

static void attach_target(struct weir_flow_end *end)
{
	weir_uet_endpoint_add(target_of(end));
}

static void stop_target(struct weir_flow_end *end)
{
	weir_rccc_stop(target_of(end));
}

static void detach_target(struct weir_flow_end *end)
{
	weir_sender_stop(end->host, &target_of(end)->sender);
	weir_uet_endpoint_remove(target_of(end));
}

static void move_target(struct weir_flow_end *end, struct weir_host *to, uint64_t now_ps)
{
	weir_sender_move(end->host, to, &target_of(end)->sender, now_ps);
}

const struct weir_flow_end_ops weir_target_ops = {
	.attach = attach_target,
	.stop = stop_target,
	.detach = detach_target,
	.move = move_target,
	.read_qp = read_target,
};

/* Allocates `bytes` that begin with a PDC, and sets that up. NULL without memory. */
static void *open_pdc(const struct weir_connection *connection, unsigned int side, size_t bytes)
{
	const struct weir_transport_spec *spec = connection->transport;
	const struct weir_connection_side *own = &connection->sides[side];
	const struct weir_lab *lab = own->host->lab;
	const struct weir_path_spec path = {
		.from = own->rank,
		.to = connection->sides[!side].rank,
		.priority = side == 0 ? connection->priority : spec->uet.ack_priority,
		.traffic_class = (uint8_t)(side == 0 ? connection->dscp << 2 | WEIR_ECN_ECT0
						     : spec->uet.ack_dscp << 2),
		.dst_port = WEIR_UET_UDP_PORT,
	};
	struct weir_uet_endpoint *endpoint = weir_uet_endpoint_of(own->host);
	struct weir_pdc *pdc =
		endpoint != NULL
			? weir_host_add_flow_end(own->host,
						 side == 0 ? &weir_initiator_ops : &weir_target_ops,
						 bytes)
			: NULL;

	if (pdc == NULL)
		return NULL;
	pdc->traffic = own->traffic;
	pdc->spec = spec;
	pdc->slots = weir_connection_reorder_slots(connection);
	pdc->endpoint = endpoint;
	pdc->observer = connection->observer;
	pdc->context = connection->context;
	weir_flow_end_route(&pdc->end, &pdc->path, &path);
	pdc->full_wire_bytes =
		weir_wire_bytes(pdc->path.l4_at + WEIR_UDP_BYTES +
				weir_transport_header_bytes(spec) + spec->pmtu_bytes);

	const uint64_t bdp_bytes = weir_ps_to_bytes(
		spec->base_rtt_ps, weir_rank_port(lab, connection->sides[0].rank)->speed_bps);

	pdc->most_credit_bytes = (int64_t)RTE_MIN(
		RTE_MAX(CREDIT_BDPS * (double)bdp_bytes, 2.0 * pdc->full_wire_bytes), 1e8);
	return pdc;
}

static void start_congestion_control(struct weir_initiator *initiator, void *state)
{
	const struct weir_pdc *pdc = &initiator->pdc;
	const struct weir_cc_path path = {
		.line_bps = pdc->end.host->port.spec->speed_bps,
		.base_rtt_ps = pdc->spec->base_rtt_ps,
		.frame_bytes = pdc->full_wire_bytes,
		.is_trimmed = pdc->spec->uet.is_trimmed,
	};

	if (pdc->spec->cc.algorithm != NULL)
		initiator->cc = weir_cc_init(state, &pdc->spec->cc, &path);
	initiator->credit = (struct weir_rccc_credit){
		.requests = {.poll = weir_rccc_send_request, .class = pdc->spec->uet.ack_priority},
		.bytes = weir_pdc_has_credits(pdc) ? pdc->most_credit_bytes : INT64_MAX / 2,
		.is_speculative = true,
	};
}

/* One allocation holds the initiator, congestion state, send queue, requests and penalties. */
static struct weir_flow_end *open_initiator(const struct weir_connection *connection)
{
	const struct weir_transport_spec *spec = connection->transport;
	const struct weir_connection_side *own = &connection->sides[0];
	const uint32_t queue_slots = rte_align32pow2(own->depth);
	const uint32_t values = spec->uet.is_ordered ? 1 : spec->uet.entropy_values;
	const size_t queue_at = RTE_ALIGN_CEIL(
		sizeof(struct weir_initiator) +
			(spec->cc.algorithm != NULL ? spec->cc.algorithm->state_bytes : 0),
		sizeof(struct weir_work));
	const size_t requests_at = queue_at + queue_slots * sizeof(struct weir_work);
	const size_t penalties_at = requests_at + weir_connection_reorder_slots(connection) *
							  sizeof(struct weir_sent_request);
	struct weir_initiator *initiator = open_pdc(connection, 0, penalties_at + values);
	uint8_t *memory = (uint8_t *)initiator;

	if (initiator == NULL)
		return NULL;
	initiator->data = (struct weir_sender){.poll = weir_initiator_send,
					       .repeat = weir_initiator_send_more,
					       .class = connection->priority,
					       .subqueue = WEIR_SUBQUEUE_DATA};
	initiator->queue = (struct weir_work *)(memory + queue_at);
	initiator->queue_slots = queue_slots;
	initiator->requests = (struct weir_sent_request *)(memory + requests_at);
	initiator->window_frames = spec->window_frames ?: UINT32_MAX;
	initiator->first_seq = initiator->acked_seq = initiator->next_seq = initiator->posted_seq =
		weir_pdc_first_seq(own->first_psn);
	initiator->end_seq =
		initiator->first_seq + RTE_MIN(initiator->pdc.slots, WEIR_UET_SYN_OFFSET_MASK + 1);
	weir_entropy_init(&initiator->entropy, spec->uet.entropy, values, memory + penalties_at,
			  weir_mix64((uint64_t)own->rank.node << 32 | initiator->pdc.end.qpn) ^
				  own->first_psn);
	weir_recovery_init(initiator);
	start_congestion_control(initiator, initiator + 1);
	return &initiator->pdc.end;
}

/* SONiC lets the ports that face hosts give what they trim a DSCP of their own. */
static int16_t find_last_hop_dscp(const struct weir_host *host, unsigned int priority)
{
	const uint32_t peer = host->port.spec->peer;

	if (peer == WEIR_NO_PORT)
		return -1;

	const struct weir_trim_spec *trim = &weir_port_classes(host->lab, peer)[priority].trim;

	return (int16_t)(trim->last_hop_dscp != trim->dscp ? trim->last_hop_dscp : -1);
}

static struct weir_flow_end *open_target(const struct weir_connection *connection)
{
	const uint32_t slots = weir_connection_reorder_slots(connection);
	const uint32_t answers = RTE_MIN(slots / 2, MAX_ANSWERS);
	struct weir_target *target =
		open_pdc(connection, 1,
			 sizeof(*target) + answers * sizeof(struct weir_answer) + slots / 8 +
				 slots * sizeof(uint16_t));

	if (target == NULL)
		return NULL;
	target->sender = (struct weir_sender){.poll = weir_target_send,
					      .class = connection->transport->uet.ack_priority};
	target->answers = (struct weir_answer *)(target + 1);
	target->answer_mask = (uint8_t)(answers - 1);
	target->early = (uint64_t *)(target->answers + answers);
	target->early_notes = (uint16_t *)(target->early + slots / 64);
	target->last_hop_dscp = find_last_hop_dscp(target->pdc.end.host, connection->priority);
	return &target->pdc.end;
}

static struct weir_flow_end *open_end(const struct weir_connection *connection, unsigned int side,
				      struct weir_qp_identity *identity)
{
	WEIR_ASSERT(!connection->reads && !connection->has_real_nic);

	struct weir_flow_end *end =
		side == 0 ? open_initiator(connection) : open_target(connection);

	if (end != NULL)
		*identity = (struct weir_qp_identity){.qpn = end->qpn};
	return end;
}

/*
 * A worker cannot allocate, so a target is made beforehand for the initiator that will open it.
 * That initiator is told only the address of the buffer; it learns the target's PDC ID from the
 * wire.
 */
static void connect_end(struct weir_flow_end *end, const struct weir_qp_identity *other)
{
	if (end->ops == &weir_initiator_ops)
		initiator_of(end)->resource = other->qpn;
	else
		target_of(end)->pdc.remote_id = (uint16_t)other->qpn;
}

static uint32_t slot_bytes(const struct weir_transport_spec *spec)
{
	(void)spec;
	return sizeof(struct weir_sent_request) + sizeof(uint16_t);
}

const struct weir_transport_ops weir_uet_transport = {
	.last_qpn = UINT16_MAX,
	.slot_bytes = slot_bytes,
	.open = open_end,
	.connect = connect_end,
	.has_room = has_room,
	.post = post,
	.delivered_bytes = delivered_bytes,
	.paused_ps = paused_ps,
};
