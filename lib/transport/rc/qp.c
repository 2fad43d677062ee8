/* SPDX-License-Identifier: BSD-3-Clause */
/* The frames that arrive at a queue pair: counting and dispatching them, and answering marks. */
#include "transport/rc/qp.h"
#include "host/train.h"

uint64_t weir_qp_send_cnp(struct weir_sender *sender, struct rte_mbuf **frame, uint64_t now_ps)
{
	struct weir_qp *qp = WEIR_CONTAINER(sender, struct weir_qp, cnps);

	if (qp->next_cnp_ps > now_ps)
		return qp->next_cnp_ps;

	*frame = weir_pool_get(qp->end.host->node.pool);
	if (*frame == NULL)
		return weir_no_mbuf_retry_ps(now_ps);
	weir_qp_finish(qp, *frame, WEIR_OP_CNP, 0,
		       weir_qp_begin(qp, *frame, WEIR_OP_CNP, 0, false, 0), now_ps);
	weir_path_reclass(&qp->path, *frame, qp->spec->cnp_priority,
			  qp->spec->marks.are_given
				  ? qp->spec->marks.cnp_class
				  : (uint8_t)(qp->spec->cnp_dscp << 2 | WEIR_ECN_ECT0));
	qp->next_cnp_ps = now_ps + qp->spec->cc.feedback.cnp_interval_ps;
	qp->traffic->counters.cnp_tx_frames++;
	return WEIR_NEVER;
}

static inline void schedule_cnp_if_marked(struct weir_qp *qp, const struct weir_packet *packet,
					  uint64_t now_ps)
{
	if (weir_packet_is_marked(packet) && qp->spec->cc.feedback.sends_cnps)
		weir_sender_wake(qp->end.host, &qp->cnps, qp->next_cnp_ps, now_ps);
}

static inline void receive_data(struct weir_qp *qp, const struct weir_packet *packet, bool stamped,
				uint64_t now_ps)
{
	weir_traffic_count_data(qp->traffic, packet, stamped ? &qp->newest_stamp_ps : NULL, now_ps);
	if (unlikely(qp->selective != NULL) && stamped)
		weir_selective_note_latency(qp->selective, packet);
	schedule_cnp_if_marked(qp, packet, now_ps);
}

/* Passes a packet to congestion control, the requester or the responder. False if not ours. */
static __rte_always_inline bool dispatch(struct weir_qp *qp, const struct weir_packet *packet,
					 bool stamped, uint64_t now_ps)
{
	if (packet->headers.bth_at == 0)
		return false;
	if (unlikely(!weir_path_is_reversed_in(&qp->path, packet->data + packet->headers.l3_at)))
		return qp->standby != NULL && weir_qp_receive_elsewhere(qp, packet, now_ps);

	uint8_t opcode = weir_bth_opcode(packet->data + packet->headers.bth_at);
	uint8_t flags = weir_opcodes[opcode].flags;

	if (opcode != WEIR_OP_CNP && (opcode & WEIR_TRANSPORT_MASK) != WEIR_TRANSPORT_RC)
		return false;
	qp->traffic->counters.rx_frames++;
	if ((flags & WEIR_OPF_DATA) != 0)
		receive_data(qp, packet, stamped, now_ps);
	if (opcode == WEIR_OP_CNP) {
		qp->traffic->counters.cnp_rx_frames++;
		if (qp->cc != NULL && qp->cc->algorithm->on_cnp != NULL) {
			weir_cc_run_timer(qp->cc, now_ps);
			qp->cc->algorithm->on_cnp(qp->cc, now_ps);
		}
	} else if ((flags & WEIR_OPF_RESPONSE) != 0) {
		weir_requester_receive(qp, packet, now_ps);
	} else {
		weir_responder_receive(qp, packet, now_ps);
	}
	return true;
}

bool weir_qp_receive(struct weir_flow_end *end, const struct weir_packet *packet, uint64_t now_ps)
{
	return dispatch(WEIR_CONTAINER(end, struct weir_qp, end), packet, true, now_ps);
}

static inline bool is_middle(uint8_t opcode)
{
	return opcode == WEIR_OP_WRITE_MIDDLE || opcode == WEIR_OP_SEND_MIDDLE ||
	       opcode == WEIR_OP_READ_MIDDLE;
}

bool weir_qp_receive_train(struct weir_flow_end *end, const struct weir_train *train,
			   uint64_t now_ps)
{
	struct weir_qp *qp = weir_qp_of(end);
	const struct weir_packet *first = train->first;
	const uint8_t opcode = weir_bth_opcode(first->data + first->headers.bth_at);
	const bool read = opcode == WEIR_OP_READ_MIDDLE;

	/* A real NIC's frames have another `receive`, which checks the payload of each. */
	if (!is_middle(opcode) || end->receive != weir_qp_receive ||
	    !weir_path_is_reversed_in(&qp->path, first->data + first->headers.l3_at) ||
	    !(read ? weir_requester_expects(qp, train) : weir_responder_expects(qp, train)))
		return false;

	const uint64_t latency_ps =
		weir_train_count_data(train, qp->traffic, &qp->newest_stamp_ps, now_ps);

	qp->traffic->counters.rx_frames += train->count;
	if (qp->selective != NULL)
		qp->selective->longest_latency_ps =
			RTE_MAX(qp->selective->longest_latency_ps, latency_ps);
	schedule_cnp_if_marked(qp, first, now_ps);
	if (read)
		weir_requester_accept_train(qp, train, now_ps);
	else
		weir_responder_execute_train(qp, train, now_ps);
	return true;
}

bool weir_qp_receive_unstamped(struct weir_qp *qp, const struct weir_packet *packet,
			       uint64_t now_ps)
{
	return dispatch(qp, packet, false, now_ps);
}
