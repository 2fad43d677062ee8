/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/rc/meter.h"

#include "host/telemetry.h"
#include "spec/telemetry.h"

uint32_t weir_qp_overhead_bytes(const struct weir_qp *qp)
{
	const bool has_trace = qp->meter != NULL && qp->meter->own != NULL;

	return qp->path.l4_at + (has_trace ? weir_ioam_bytes(qp->meter->own->hops) : 0) +
	       WEIR_UDP_BYTES + WEIR_BTH_BYTES + WEIR_ICRC_BYTES + WEIR_FRAME_OVERHEAD_BYTES;
}

/* The wire bytes of frames [seq, end_seq). `count` numbers the first message that has any. */
static uint32_t bytes_between(const struct weir_qp *qp, uint32_t count, uint64_t seq,
			      uint64_t end_seq)
{
	const uint32_t pmtu_bytes = qp->spec->pmtu_bytes;
	uint64_t bytes = (end_seq - seq) * (weir_qp_overhead_bytes(qp) + pmtu_bytes);

	for (; count != qp->requester.posted; count++) {
		const struct weir_work *work = weir_work_at(&qp->requester, count);

		if (work->end_seq > end_seq)
			break;
		/* A message's last frame may be short. */
		if (work->end_seq > seq)
			bytes -= (work->end_seq - work->first_seq) * pmtu_bytes -
				 work->message.bytes;
	}
	return (uint32_t)RTE_MIN(bytes, (uint64_t)UINT32_MAX);
}

/* The requester counts frames. So it may add as many full ones as it takes to fill the window. */
static void apply_window(struct weir_qp *qp)
{
	struct weir_requester *requester = &qp->requester;
	const uint32_t window_bytes = qp->cc != NULL ? qp->cc->window_bytes : 0;
	const uint32_t free_bytes = window_bytes - RTE_MIN(window_bytes, qp->meter->flight_bytes);

	if (window_bytes != 0)
		requester->window_frames = (uint32_t)RTE_MIN(
			(uint64_t)requester->max_window_frames,
			weir_flight_frames(requester) +
				WEIR_DIV_CEIL((uint64_t)free_bytes,
					      weir_qp_overhead_bytes(qp) + qp->spec->pmtu_bytes));
}

void weir_meter_send_request(struct weir_qp *qp, struct rte_mbuf *frame, uint64_t now_ps)
{
	struct weir_requester *requester = &qp->requester;
	struct weir_meter *meter = qp->meter;
	const uint64_t seq = requester->next_seq;
	const uint32_t count = requester->sent;
	const bool is_new = !weir_qp_is_resending(qp) && seq == requester->new_seq;
	const bool is_timed = is_new && meter->timed_seq == 0 && qp->spec->cc.feedback.needs_rtt;

	/* After going back N, the frames that were in flight no longer count. */
	if (weir_flight_frames(requester) == 0)
		meter->flight_bytes = 0;
	/* The timed frame asks for an ACK. */
	if (is_timed)
		requester->unasked_frames = requester->ask_every - 1;
	weir_requester_send(qp, frame, now_ps);
	if (is_timed) {
		meter->timed_seq = seq + 1;
		meter->timed_ps = RTE_MAX(now_ps, qp->end.host->stamp_ps);
	} else if (!is_new) {
		/* Its ACK may now be for a second copy, or wait for one (Karn's rule). */
		meter->timed_seq = 0;
	}
	meter->flight_bytes += bytes_between(qp, count, seq, requester->next_seq);
	apply_window(qp);
}

void weir_meter_leave_room(const struct weir_qp *qp, struct rte_mbuf *frame)
{
	const struct weir_telemetry_spec *own = qp->meter->own;
	const uint8_t *bth = weir_frame_data(frame) + qp->path.l4_at + WEIR_UDP_BYTES;

	if (own != NULL && (weir_opcodes[weir_bth_opcode(bth)].flags & WEIR_OPF_DATA) != 0)
		weir_ioam_write_empty(weir_telemetry_make_room(&qp->path, frame,
							       qp->end.host->node.pool,
							       weir_ioam_bytes(own->hops)),
				      own->namespace_id, own->hops);
}

/* Reads the records that the ACK returns, but for those that lack a fact. Returns how many. */
static uint32_t read_hops(const struct weir_meter *meter, struct weir_cc_hop *hops)
{
	struct weir_ioam_trace trace;
	uint32_t count = 0;

	if (meter->own == NULL ||
	    !weir_telemetry_find(meter->packet, weir_telemetry_return_namespace(meter->own),
				 &trace))
		return 0;
	for (uint32_t hop = 0; hop < trace.count; hop++) {
		const struct weir_ioam_record record = weir_ioam_read(&trace, hop);

		if (record.speed_kbps == 0 || record.speed_kbps == WEIR_IOAM_UNKNOWN ||
		    record.queue_bytes == WEIR_IOAM_UNKNOWN)
			continue;
		hops[count++] = (struct weir_cc_hop){
			.speed_bps = record.speed_kbps * UINT64_C(1000),
			.port = record.node << 16 ^ record.egress,
			.time_ns = (uint32_t)(record.seconds * (WEIR_S / WEIR_NS) +
					      record.nanoseconds),
			.tx_bytes = record.tx_bytes,
			.queue_bytes = record.queue_bytes,
		};
	}
	return count;
}

void weir_meter_pass_ack(struct weir_qp *qp, const struct weir_cc_ack *counts, uint64_t now_ps)
{
	const struct weir_requester *requester = &qp->requester;
	struct weir_meter *meter = qp->meter;
	const uint64_t old_rate_bps = qp->cc->rate_bps;
	struct weir_cc_hop hops[WEIR_IOAM_MAX_HOPS];
	struct weir_cc_ack ack = *counts;

	ack.bytes = bytes_between(qp, requester->completed, requester->acked_seq - ack.frames,
				  requester->acked_seq);
	meter->flight_bytes -= ack.flight_frames > 0 ? RTE_MIN(ack.bytes, meter->flight_bytes)
						     : meter->flight_bytes;
	ack.flight_bytes = meter->flight_bytes;
	ack.hops = hops;
	ack.hop_count = read_hops(meter, hops);
	ack.now_ps = now_ps;
	if (meter->timed_seq != 0 && requester->acked_seq >= meter->timed_seq) {
		ack.rtt_ps = weir_time_before(meter->packet->arrival_ps, meter->timed_ps);
		meter->timed_seq = 0;
	}
	qp->cc->algorithm->on_ack(qp->cc, &ack);
	apply_window(qp);
	if (qp->cc->rate_bps > old_rate_bps)
		weir_qp_follow_rate(qp, now_ps);
}

/* Its peer leaves room for so many records at most, and an ACK has room for no more. */
static void keep_for_ack(struct weir_meter *meter, const struct weir_ioam_trace *trace)
{
	meter->latest.count = RTE_MIN(trace->count, (uint32_t)meter->peer->hops);
	meter->latest.has_overflowed = trace->has_overflowed;
	memcpy(meter->records, trace->records,
	       (size_t)meter->latest.count * WEIR_IOAM_RECORD_BYTES);
}

/* An ACK is made only after this returns, so it finds the frame's trace kept. */
static bool receive(struct weir_flow_end *end, const struct weir_packet *packet, uint64_t now_ps)
{
	struct weir_qp *qp = weir_qp_of(end);
	struct weir_meter *meter = qp->meter;
	struct weir_ioam_trace trace;

	meter->packet = packet;
	if (!weir_qp_receive(end, packet, now_ps))
		return false;
	if (meter->peer == NULL || !weir_telemetry_find(packet, meter->peer->namespace_id, &trace))
		return true;
	weir_telemetry_count(qp->traffic, end->host->lab, packet, &trace);
	if (qp->spec->cc.feedback.needs_telemetry)
		keep_for_ack(meter, &trace);
	return true;
}

static uint64_t send_ack(struct weir_sender *sender, struct rte_mbuf **frame, uint64_t now_ps)
{
	const struct weir_qp *qp = WEIR_CONTAINER(sender, struct weir_qp, acks);
	const struct weir_meter *meter = qp->meter;
	const uint64_t due_ps = weir_responder_send_ack(sender, frame, now_ps);

	if (*frame != NULL && meter->latest.count > 0)
		weir_ioam_write_full(weir_telemetry_make_room(&qp->path, *frame,
							      qp->end.host->node.pool,
							      weir_ioam_bytes(meter->latest.count)),
				     weir_telemetry_return_namespace(meter->peer), &meter->latest);
	return due_ps;
}

static bool has_telemetry(const struct weir_connection *connection)
{
	const struct weir_connection_side *sides = connection->sides;

	return connection->transport->has_telemetry &&
	       weir_telemetry_bytes((sides[0].host ?: sides[1].host)->lab, sides[0].rank.node,
				    sides[1].rank.node) != 0;
}

bool weir_connection_needs_meters(const struct weir_connection *connection)
{
	const struct weir_cc_feedback *feedback = &connection->transport->cc.feedback;

	return !connection->has_real_nic &&
	       (feedback->needs_rtt || feedback->needs_telemetry || has_telemetry(connection));
}

void weir_meter_attach(struct weir_qp *qp, const struct weir_connection *connection,
		       unsigned int side)
{
	const struct weir_node_spec *nodes = qp->end.host->lab->nodes;
	struct weir_meter *meter = qp->meter;

	if (has_telemetry(connection)) {
		meter->own = &nodes[connection->sides[side].rank.node].telemetry;
		meter->peer = &nodes[connection->sides[!side].rank.node].telemetry;
	}
	meter->latest.records = meter->records;
	qp->end.receive = receive;
	qp->data.poll = weir_qp_send_metered_data;
	qp->data.repeat = NULL;
	qp->acks.poll = send_ack;
}
