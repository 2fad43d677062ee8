/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The two ends of a packet delivery context (PDC), which is UET's connection. The initiator sends
 * requests, and the target answers them. An end's PDC ID is its number on its host.
 *
 * A `seq` is a PSN that is extended to 64 bits so that it never wraps. Windows and credits count
 * bytes on the wire, with FCS, preamble and gap.
 */
#pragma once

#include <sys/queue.h>

#include "cc/rccc.h"
#include "host/state.h"
#include "transport/transport.h"
#include "transport/uet/entropy.h"
#include "wire/uet.h"

#define WEIR_UET_JOB_ID 1
#define WEIR_UET_BUCKETS 256

struct weir_pdc {
	struct weir_flow_end end;
	struct weir_traffic *traffic;
	const struct weir_transport_spec *spec;
	uint32_t slots; /* how far a PSN may be ahead of the cumulative one; a power of two */
	uint16_t remote_id;
	bool is_open; /* it has heard from the other end */
	struct weir_path path;
	uint32_t full_wire_bytes; /* of a request with a whole pmtu of payload */
	int64_t most_credit_bytes;
	struct weir_uet_endpoint *endpoint;
	const struct weir_qp_observer *observer;
	void *context;
};

enum weir_request_state {
	WEIR_REQUEST_ACKED,
	WEIR_REQUEST_IN_FLIGHT,
	WEIR_REQUEST_LOST, /* and not sent again yet */
};

/* What the initiator remembers of the latest transmission of a request. */
struct weir_sent_request {
	uint64_t sent_ps; /* its time stamp, which is unique */
	uint16_t wire_bytes;
	uint16_t entropy;
	uint8_t state; /* an enum weir_request_state */
	uint8_t retransmissions; /* it stops at 2 */
	uint8_t silent_losses; /* every second one doubles the time before it is overdue */
};

struct weir_initiator {
	struct weir_pdc pdc;
	struct weir_sender data; /* requests and probes */
	struct weir_cc *cc; /* or NULL */
	struct weir_sent_request *requests; /* by seq */
	uint64_t acked_seq; /* the oldest that is not acknowledged */
	uint64_t next_seq; /* the first that was never sent */
	uint64_t end_seq; /* the first that the target has no room for */
	uint64_t last_sent_ps;
	uint64_t flight_bytes;
	uint32_t flight_frames;
	uint32_t window_frames; /* the profile's `window` */
	uint32_t lost_frames;
	uint32_t queue_slots; /* a power of two */
	struct weir_work *queue; /* holds the messages from `completed` to `posted` */
	uint32_t completed, sent, posted; /* counts of messages */
	uint32_t resource; /* the target's address within its host */
	uint64_t first_seq;
	uint64_t posted_seq; /* where the next message will begin */
	uint64_t resend_seq; /* none before this is lost */
	struct weir_entropy entropy;

	struct weir_recovery {
		struct weir_host_timer timer;
		uint64_t timeout_ps; /* WEIR_NEVER while it awaits no answer */
		/* The send time of the latest request or probe that is known to have arrived. */
		uint64_t proof_ps;
		uint64_t longest_rtt_ps; /* among recent samples */
		uint64_t next_probe_ps; /* the earliest time for the next probe */
		uint64_t probed_ps; /* when the probe with `probe_id` was first sent */
		/* Recovery ends when `acked_seq` gets here. 0 without a loss. */
		uint64_t recover_seq;
		uint64_t noticed_ps; /* when that loss was found */
		uint32_t retries;
		uint16_t probe_id;
		uint8_t probes; /* since the last progress */
		bool is_watching; /* the timer is due before a request sent now would be overdue */
		bool wants_probe;
		bool awaits_proof; /* a request is overdue, and nothing later has arrived */
		bool has_failed;
	} recovery;

	/* With RCCC. `granted` and `asked` are running totals, in the wire's units. */
	struct weir_rccc_credit {
		struct weir_sender requests;
		int64_t bytes; /* it may send while this is positive */
		uint64_t granted, asked;
		bool is_speculative; /* it was granted by nobody, and lasts until the first answer
				      */
	} credit;
};

enum weir_answer_kind {
	/* Below these are the codes of NACKs. */
	WEIR_ANSWER_ACK = 0x80,
	WEIR_ANSWER_PROBE,
};

/* An ACK or a NACK that waits for the port. Its cumulative PSN and bitmap are read as it leaves. */
struct weir_answer {
	uint64_t arrival_ps;
	uint32_t psn; /* or a probe's ID */
	uint32_t sack_psn; /* with `has_sack`: the highest PSN that its bitmap must show */
	uint16_t entropy;
	uint8_t kind;
	uint8_t flags : 7; /* of the PDS header */
	bool has_sack : 1;
};

enum weir_trim_place {
	WEIR_NOT_TRIMMED,
	WEIR_TRIMMED_SOMEWHERE, /* the last hop gives what it trims no DSCP of its own */
	WEIR_TRIMMED_IN_FABRIC,
	WEIR_TRIMMED_AT_LAST_HOP,
};

TAILQ_HEAD(weir_target_list, weir_target);

struct weir_target {
	struct weir_pdc pdc;
	uint64_t expected_seq;
	uint64_t asked_seq; /* an ACK is due again when `expected_seq` gets here */
	uint64_t newest_stamp_ps;
	uint64_t delivered_bytes;
	uint64_t received_wire_bytes;
	uint32_t message_bytes; /* so far, of the oldest message that is not whole */
	uint32_t early_frames; /* that have arrived ahead of `expected_seq` */
	uint32_t unacked_frames;
	struct weir_answer latest; /* for the last of those */
	uint64_t unacked_low_seq; /* the lowest of those that came early, if `latest.has_sack` */
	uint64_t *early; /* a bitmap, by seq */
	uint16_t *early_notes; /* by seq: the payload's length, and whether it ends a message */
	struct weir_sender sender;
	struct weir_answer *answers; /* a ring */
	uint8_t answer_mask, first_answer, answer_count;
	bool in_gap; /* ROD: `expected_seq` has been NACKed, and is not NACKed again */
	bool owes_response; /* for the last message */
	int16_t last_hop_dscp; /* of what the last switch has trimmed; -1 if it has none of its own
				*/
	uint16_t messages; /* that are whole; it wraps */
	uint32_t last_message_bytes;
	uint32_t first_psn;
	struct weir_target *children[2]; /* in its bucket's tree: see endpoint.c */

	/* With RCCC: running totals, in the wire's units. */
	uint64_t granted, wanted;
	struct weir_target_list *list; /* of its endpoint's, the one that it is in; or NULL */
	TAILQ_ENTRY(weir_target) link;
	uint16_t credit_entropy; /* counts up */
	bool owes_credit;
	bool is_stopped;
};

/* What all the PDCs of a host share. */
struct weir_uet_endpoint {
	struct weir_flow_end end; /* its `receive` takes every UET packet that comes to the host */
	struct weir_rccc_pacer {
		struct weir_host_timer timer;
		struct weir_target_list hungry; /* those that have asked for more than they got */
		struct weir_target_list idle; /* those that get credit ahead, in spare time */
		uint64_t free_ps;
		uint64_t round_ps; /* 0 unless marks slow its credits */
		uint64_t round_end_ps;
		struct weir_rccc_share share;
	} pacer;
	struct weir_target *buckets[WEIR_UET_BUCKETS]; /* by address and the initiator's PDC ID */
};

static inline uint64_t weir_pdc_seq_of(uint32_t psn, uint64_t near_seq)
{
	return near_seq + (uint64_t)(int64_t)(int32_t)(psn - (uint32_t)near_seq);
}

/* Adds 2^32, so that a PSN from before the first still has a positive sequence number. */
static inline uint64_t weir_pdc_first_seq(uint32_t psn)
{
	return (UINT64_C(1) << 32) + psn;
}

static inline bool weir_pdc_has_credits(const struct weir_pdc *pdc)
{
	return pdc->spec->cc.feedback.grants_credits;
}

static inline unsigned int weir_pdc_request_type(const struct weir_pdc *pdc)
{
	return (weir_pdc_has_credits(pdc) ? WEIR_PDS_RUD_CC : WEIR_PDS_RUD) +
	       pdc->spec->uet.is_ordered;
}

static inline struct weir_sent_request *weir_request_at(const struct weir_initiator *initiator,
							uint64_t seq)
{
	return &initiator->requests[seq & (initiator->pdc.slots - 1)];
}

static inline struct weir_work *weir_initiator_work(const struct weir_initiator *initiator,
						    uint32_t count)
{
	return &initiator->queue[count & (initiator->queue_slots - 1)];
}

/* The requests that are still to be sent, for the first time or again. */
static inline uint64_t weir_backlog_frames(const struct weir_initiator *initiator)
{
	return initiator->posted_seq - initiator->next_seq + initiator->lost_frames;
}

static inline bool weir_initiator_lacks_credit(const struct weir_initiator *initiator)
{
	return initiator->credit.bytes <= 0 && weir_backlog_frames(initiator) > 0;
}

/* Writes a frame's headers as far as the PDS header's first 12 bytes, and returns that header. */
static inline uint8_t *weir_pdc_begin(const struct weir_pdc *pdc, struct rte_mbuf *frame,
				      uint16_t entropy, uint16_t prologue, uint64_t seq)
{
	uint8_t *pds = weir_path_begin(&pdc->path, frame);

	WEIR_PUT(pds - WEIR_UDP_BYTES, udp, src_port, entropy);
	WEIR_PUT(pds, pds, prologue, prologue);
	WEIR_PUT(pds, pds, psn, (uint32_t)seq);
	WEIR_PUT(pds, pds, source_pdc, (uint16_t)pdc->end.qpn);
	WEIR_PUT(pds, pds, destination_pdc, pdc->remote_id);
	return pds;
}

/* Sets the lengths of a frame with `bytes` from its PDS header on, and counts it as sent. */
static inline void weir_pdc_finish(const struct weir_pdc *pdc, struct rte_mbuf *frame,
				   uint32_t bytes)
{
	const struct weir_pool *pool = pdc->end.host->node.pool;

	bytes += WEIR_UET_CRC_BYTES;
	weir_frame_meta(frame)->icrc_at =
		(uint16_t)((likely(weir_path_is_ipv4(&pdc->path))
				    ? weir_path_finish(&pdc->path, frame, pool, bytes)
				    : weir_path_finish_long(&pdc->path, frame, pool, bytes)) -
			   WEIR_UET_CRC_BYTES);
	pdc->traffic->counters.tx_frames++;
}

/*
 * Adds the CRC to finished frames of one length. Each is zeros from `head_bytes` after the start of
 * its PDS header.
 */
static inline void weir_pdc_seal_burst(const struct weir_pdc *pdc, struct rte_mbuf **frames,
				       uint32_t count, uint32_t head_bytes)
{
	if (count == 0 || pdc->end.host->node.pool->omits_icrcs)
		return;

	const struct weir_frame_meta *meta = weir_frame_meta(frames[0]);
	const struct weir_path *path = &pdc->path;
	const uint32_t from = path->l3_at + weir_uet_crc_from(path->headers + path->l3_at);
	const uint32_t crc_at = meta->icrc_at;
	const uint8_t *starts[WEIR_BURST];
	uint32_t crcs[WEIR_BURST];

	for (uint32_t i = 0; i < count; i++)
		starts[i] = weir_frame_data(frames[i]) + from;
	weir_uet_crc_burst(starts, crcs, count, path->l4_at + WEIR_UDP_BYTES + head_bytes - from,
			   crc_at + meta->elided_bytes - from);
	for (uint32_t i = 0; i < count; i++)
		weir_put32(weir_frame_data(frames[i]) + crc_at, crcs[i]);
}

static inline void weir_pdc_seal(const struct weir_pdc *pdc, struct rte_mbuf *frame,
				 uint32_t head_bytes)
{
	weir_pdc_seal_burst(pdc, &frame, 1, head_bytes);
}

static inline void weir_pdc_refuse(const struct weir_pdc *pdc)
{
	weir_port_count_drop(&pdc->end.host->port, WEIR_DROP_bad_request, WEIR_NO_PRIORITY);
}

/* transport.c */
extern const struct weir_flow_end_ops weir_initiator_ops, weir_target_ops;

/* endpoint.c */
/* On the main thread. The host frees it. NULL without memory. */
struct weir_uet_endpoint *weir_uet_endpoint_of(struct weir_host *host);
/* Lets a request with SYN find the target, and undoes that. */
void weir_uet_endpoint_add(struct weir_target *target);
void weir_uet_endpoint_remove(struct weir_target *target);

/* send.c */
/* The `poll` and the `repeat` of an initiator's data sender. */
weir_sender_fn weir_initiator_send;
uint64_t weir_initiator_send_more(struct weir_sender *sender, struct weir_repeat *repeat,
				  uint64_t now_ps);
/* Makes a probe or a credit request. */
void weir_initiator_make_control(struct weir_initiator *initiator, struct rte_mbuf *frame,
				 enum weir_pds_control type, uint32_t payload);
/* Call after anything that may let the initiator send, or leave it without credit. */
void weir_initiator_wake(struct weir_initiator *initiator, uint64_t now_ps);

/* recovery.c */
void weir_recovery_init(struct weir_initiator *initiator);
/* Has the timer look for overdue answers in time. The second also starts the timeout. */
void weir_recovery_watch(struct weir_initiator *initiator, uint64_t now_ps);
void weir_recovery_await_answer(struct weir_initiator *initiator, uint64_t now_ps);
void weir_initiator_take_ack(struct weir_initiator *initiator, const struct weir_packet *packet,
			     uint64_t now_ps);
void weir_initiator_take_nack(struct weir_initiator *initiator, const struct weir_packet *packet,
			      uint64_t now_ps);

/* target.c */
weir_sender_fn weir_target_send;
/* Opens the PDC if this is its first packet with SYN. False if that disagrees with an earlier one.
 */
bool weir_target_take_syn(struct weir_target *target, const uint8_t *pds);
void weir_target_take_request(struct weir_target *target, const struct weir_packet *packet,
			      uint64_t now_ps);
/* Takes requests that come in order from the middle of a message. For any others, returns false. */
bool weir_target_take_train(struct weir_target *target, const struct weir_train *train,
			    uint64_t now_ps);
void weir_target_take_trimmed(struct weir_target *target, const struct weir_packet *packet,
			      uint64_t now_ps);
void weir_target_take_probe(struct weir_target *target, const struct weir_packet *packet,
			    uint64_t now_ps);

/* credits.c. All are for PDCs with RCCC. */
weir_sender_fn weir_rccc_send_request;
/* The running total that the initiator now asks to be granted, as the wire has it. */
uint32_t weir_rccc_ask(struct weir_initiator *initiator);
/* For any answer. `total` is the grant that it brings, if `has_total`. */
void weir_rccc_take(struct weir_initiator *initiator, bool has_total, uint32_t total);
void weir_rccc_pacer_init(struct weir_rccc_pacer *pacer);
/* Takes the total that a request asks for. */
void weir_rccc_note_request(struct weir_target *target, const struct weir_packet *packet,
			    enum weir_trim_place place, uint64_t now_ps);
void weir_rccc_take_request(struct weir_target *target, uint32_t total, uint64_t now_ps);
void weir_rccc_stop(struct weir_target *target);
