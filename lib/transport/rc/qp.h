/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The state of an RC queue pair: its requester and its responder. A `seq` is a PSN that is extended
 * to 64 bits so that it never wraps. Its low 24 bits go on the wire.
 */
#pragma once

#include "cc/cc.h"
#include "host/state.h"
#include "transport/transport.h"

/* How many READs a requester may have open, and a responder keeps. */
#define WEIR_MAX_READS 16

/* Sending a frame that requests no ACK uses only the fields before `asked_seq`: one cache line. */
struct weir_requester {
	uint64_t acked_seq; /* the oldest that is not acknowledged */
	uint64_t next_seq; /* to send */
	uint64_t new_seq; /* the first that was never sent */
	uint64_t not_ready_ps; /* the end of the wait that an RNR NAK asked for */
	uint32_t window_frames;
	uint32_t ask_every; /* one frame in this many has AckReq set */
	uint32_t unasked_frames;
	uint32_t queue_slots; /* a power of two, or 0 */
	struct weir_work *queue; /* holds the messages from `completed` to `posted` */
	uint32_t sent; /* a count of messages */
	uint32_t posted;
	uint64_t asked_seq; /* an ACK has been requested for the frames before this */
	uint64_t posted_seq; /* where the next message will begin */
	uint64_t timeout_ps; /* WEIR_NEVER while no ACK is outstanding */
	uint64_t recover_seq; /* recovery ends when `acked_seq` gets here; 0 without a loss */
	uint64_t noticed_ps; /* when that loss was found */
	uint32_t completed;
	uint32_t max_window_frames;
	uint32_t retries;
	uint32_t max_reads;
	bool rereading; /* it has asked again for a lost READ response, and waits for it */
	bool failed;
	bool echoed; /* the ACK being handled has BECN set */
	struct weir_host_timer timer;
};

struct weir_read {
	uint64_t first_seq;
	uint64_t next_seq;
	uint32_t bytes; /* that are left */
};

struct weir_responder {
	uint64_t expected_seq;
	uint64_t new_read_seq; /* the first whose READ response was never sent */
	uint32_t msn;
	uint32_t message_bytes; /* so far, of the message that is arriving */
	uint32_t write_bytes; /* the length in its RETH */
	uint8_t arriving; /* the FIRST opcode of that message, plus one; 0 between messages */
	uint8_t syndrome; /* of the ACK or NAK that is to be sent; 0 for none */
	bool in_gap; /* expected_seq has been NAKed, and is not NAKed again */
	uint8_t first_read;
	uint8_t read_count;
	struct weir_read *reads; /* a ring of WEIR_MAX_READS, or NULL */
};

/*
 * The marks that a DCTCP responder has still to echo. The sender counts every frame that an ACK
 * covers as marked or not, so marked frames get an ACK of their own (RFC 8257, section 3.2). If
 * several runs of them arrive before an ACK can leave, they are echoed as one run of their total
 * length. That keeps the count exact in constant space.
 */
struct weir_echo {
	uint64_t answered_seq; /* ACKs have covered all frames before this */
	uint64_t first_marked_seq;
	uint32_t marked_frames;
	uint32_t answered_msn;
};

/* What a responder keeps of a WRITE or SEND frame. It stores no payload. */
struct weir_arrival_note {
	uint16_t payload_bytes;
	uint8_t opcode;
	bool ack_request : 1;
	bool marked : 1;
	bool present : 1;
};

/* Selective recovery, with out_of_order. Its two arrays follow it, indexed by sequence number. */
struct weir_selective {
	struct weir_qp *qp;
	uint32_t slots; /* a power of two, at least 64, and the requester's window */
	/* The requester's. */
	uint32_t wanted_count;
	uint64_t *wanted; /* a bitmap of the frames to send again */
	uint64_t resend_seq; /* none before this is wanted */
	/* The responder's. */
	struct weir_arrival_note *notes; /* of frames that are ahead of a gap */
	uint64_t highest_seq; /* after the furthest of those */
	uint64_t watched_ps; /* when the reorder timer was started */
	uint64_t watched_seq; /* highest_seq at that time */
	uint64_t stuck_seq; /* expected_seq, likewise */
	uint64_t nak_seq; /* the gaps from here to overdue_seq are still to be NAKed */
	uint64_t overdue_seq;
	uint64_t longest_latency_ps; /* of the frames of data so far */
	uint32_t backoff;
	struct weir_host_timer timer;
};

/*
 * Ordered for the cache: receiving a frame of data uses the fields before `data`, and sending one
 * uses those before `requester.asked_seq`.
 */
struct weir_qp {
	struct weir_flow_end end;
	struct weir_traffic *traffic;
	const struct weir_transport_spec *spec;
	struct weir_selective *selective; /* or NULL */
	uint64_t newest_stamp_ps;
	uint64_t delivered_bytes;
	struct weir_responder responder;
	struct weir_path path;
	struct weir_sender data; /* requests, and READ responses */
	struct weir_cc *cc; /* or NULL without congestion control */
	bool is_paced; /* congestion control sets a rate */
	bool cc_takes_acks; /* it has an on_ack */
	uint8_t middle_opcode; /* of its last MIDDLE frame; 0 before the first */
	uint32_t middle_icrc; /* of that frame, had its AckReq, PSN and time stamp been zero */
	uint32_t remote_qpn;
	uint32_t paced_bytes; /* the wire bytes of its last frame of data */
	uint64_t paced_ps; /* when that was due */
	uint64_t gap_ps; /* from then to the next frame, at gap_rate_bps */
	uint64_t gap_rate_bps;
	struct weir_turn later_turn;
	struct weir_requester requester;
	struct weir_sender acks;
	struct weir_echo echo;
	struct weir_sender cnps;
	uint64_t next_cnp_ps; /* the earliest time for another CNP */
	struct weir_region remote_region;
	const struct weir_qp_observer *observer;
	void *context;
	struct weir_standby *standby; /* on the other plane: see failover.c; or NULL */
	struct weir_meter *meter; /* see meter.h; or NULL */
};

/* A QP's number and path on its GPU's other plane. */
struct weir_standby {
	struct weir_flow_end end; /* always in the table of the QP's first host's twin */
	struct weir_qp *qp;
	/* Of whichever plane the QP is not on. */
	struct weir_path path;
	struct weir_region remote_region;
	uint32_t remote_qpn;
	uint64_t stuck_seq; /* the QP's acked_seq when it last used up its retries, or 0 */
};

#define WEIR_QP_SENDING_BYTES offsetof(struct weir_qp, requester.asked_seq)
_Static_assert(WEIR_QP_SENDING_BYTES <= 6 * 64, "each further cache line slows many QPs down");

/* Where in a queue pair's allocation the state of its congestion control begins. */
#define WEIR_QP_CC_OFFSET RTE_CACHE_LINE_ROUNDUP(sizeof(struct weir_qp))

/* The sequence number nearest to `near_seq` that has this PSN. */
static inline uint64_t weir_seq_of(uint32_t psn, uint64_t near_seq)
{
	return near_seq + (uint64_t)(int64_t)weir_psn_diff(psn, (uint32_t)near_seq);
}

/* Adds 2^24, so that a PSN from before the first still has a positive sequence number. */
static inline uint64_t weir_first_seq(uint32_t psn)
{
	return (uint64_t)WEIR_PSN_MASK + 1 + psn;
}

static inline struct weir_work *weir_work_at(const struct weir_requester *requester, uint32_t count)
{
	return &requester->queue[count & (requester->queue_slots - 1)];
}

static inline bool weir_qp_is_resending(const struct weir_qp *qp)
{
	return qp->selective != NULL && qp->selective->wanted_count > 0;
}

static inline uint32_t weir_flight_frames(const struct weir_requester *requester)
{
	return (uint32_t)(requester->next_seq - requester->acked_seq);
}

/* Applies the window that congestion control sets, if it sets one. */
static inline void weir_requester_update_window(struct weir_qp *qp)
{
	if (qp->cc->window_frames != 0)
		qp->requester.window_frames =
			RTE_MIN(qp->requester.max_window_frames, qp->cc->window_frames);
}

/* When the requester may send its next frame, ignoring pacing; WEIR_NEVER if it is blocked. */
static inline uint64_t weir_requester_due_ps(const struct weir_qp *qp)
{
	const struct weir_requester *requester = &qp->requester;

	if (unlikely(weir_qp_is_resending(qp)))
		return 0;

	if (requester->sent == requester->posted ||
	    weir_flight_frames(requester) >= requester->window_frames)
		return WEIR_NEVER;

	const struct weir_message *message = &weir_work_at(requester, requester->sent)->message;

	if (message->verb == WEIR_VERB_READ &&
	    requester->sent - requester->completed >= requester->max_reads)
		return WEIR_NEVER;
	return RTE_MAX(message->start_ps, requester->not_ready_ps);
}

/* How many MIDDLE frames the requester can send from here on, and then still be due. */
static inline uint32_t weir_requester_middle_frames(const struct weir_qp *qp, uint64_t now_ps)
{
	const struct weir_requester *requester = &qp->requester;
	const struct weir_work *work = weir_work_at(requester, requester->sent);
	const uint32_t flight_frames = weir_flight_frames(requester);

	if (requester->sent == requester->posted || requester->next_seq == work->first_seq ||
	    flight_frames >= requester->window_frames || requester->not_ready_ps > now_ps ||
	    weir_qp_is_resending(qp) || qp->responder.read_count > 0 ||
	    work->message.verb !=
		    (qp->middle_opcode == WEIR_OP_SEND_MIDDLE ? WEIR_VERB_SEND : WEIR_VERB_WRITE))
		return 0;

	const uint32_t left = (uint32_t)(work->end_seq - requester->next_seq);

	/* Not the frame that ends the message, or fills the window. */
	return RTE_MIN(left, requester->window_frames - flight_frames) - 1;
}

static inline struct weir_read *weir_read_at(const struct weir_responder *responder,
					     unsigned int index)
{
	return &responder->reads[(responder->first_read + index) % WEIR_MAX_READS];
}

static inline uint32_t weir_qp_frames_for(const struct weir_qp *qp, uint32_t bytes)
{
	return weir_message_frames(bytes, qp->spec->pmtu_bytes);
}

/* Writes a frame's headers up to the BTH, and returns where its extension headers go. */
static inline uint8_t *weir_qp_begin(const struct weir_qp *qp, struct rte_mbuf *frame,
				     uint8_t opcode, uint32_t payload_bytes, bool ack_request,
				     uint64_t seq)
{
	uint8_t *bth = weir_path_begin(&qp->path, frame);

	weir_bth_write(bth, opcode, -payload_bytes % 4, qp->remote_qpn, ack_request, (uint32_t)seq);
	return bth + WEIR_BTH_BYTES;
}

/* Adds the time stamp, lengths and ICRC to the frame of weir_qp_begin(), and counts it as sent. */
static inline void weir_qp_finish(struct weir_qp *qp, struct rte_mbuf *frame, uint8_t opcode,
				  uint32_t payload_bytes, uint8_t *extensions, uint64_t now_ps)
{
	uint32_t extension_bytes = weir_opcodes[opcode].extension_bytes;
	uint32_t head_bytes = WEIR_BTH_BYTES + extension_bytes;
	uint32_t bytes = head_bytes + RTE_ALIGN_CEIL(payload_bytes, 4);

	if (payload_bytes >= WEIR_STAMP_BYTES) {
		weir_put64(extensions + extension_bytes, weir_host_stamp(qp->end.host, now_ps));
		head_bytes += WEIR_STAMP_BYTES;
	}
	weir_path_finish_roce(&qp->path, frame, qp->end.host->node.pool, head_bytes, bytes);
	qp->traffic->counters.tx_frames++;
	qp->traffic->counters.data_tx_frames += (weir_opcodes[opcode].flags & WEIR_OPF_DATA) != 0;
}

/*
 * Makes and counts a MIDDLE frame, as most are. It differs from the QP's last only in its PSN word
 * and time stamp, so only those are needed for its ICRC.
 */
static __rte_always_inline void weir_qp_make_middle(struct weir_qp *qp, struct rte_mbuf *frame,
						    uint8_t opcode, bool ack_request, uint64_t seq,
						    uint64_t stamp_ps)
{
	const struct weir_pool *pool = qp->end.host->node.pool;
	const uint32_t bytes = WEIR_BTH_BYTES + qp->spec->pmtu_bytes;
	struct weir_frame_meta *meta = weir_frame_meta(frame);
	uint8_t *data = weir_frame_data(frame);
	const uint32_t term =
		pool->omits_icrcs ? 0
				  : weir_icrc_term(weir_bth_psn_word(ack_request, (uint32_t)seq),
						   stamp_ps, bytes - WEIR_OFFSET(bth, qpn));

	weir_put64(weir_qp_begin(qp, frame, opcode, 0, ack_request, seq), stamp_ps);
	if (likely(opcode == qp->middle_opcode)) {
		meta->icrc_at = weir_path_finish(&qp->path, frame, pool, bytes + WEIR_ICRC_BYTES) -
				WEIR_ICRC_BYTES;
		weir_icrc_put(data + meta->icrc_at, qp->middle_icrc ^ term);
	} else {
		weir_path_finish_roce(&qp->path, frame, pool, WEIR_BTH_BYTES + WEIR_STAMP_BYTES,
				      bytes);
		qp->middle_opcode = opcode;
		qp->middle_icrc = weir_icrc_get(data + meta->icrc_at) ^ term;
	}
	qp->data.repeat_mode = WEIR_REPEAT_SHARED;
	qp->traffic->counters.tx_frames++;
	qp->traffic->counters.data_tx_frames++;
}

static inline void weir_qp_accept(struct weir_qp *qp, uint32_t payload_bytes)
{
	qp->delivered_bytes += payload_bytes;
	qp->traffic->counters.delivered_bytes += payload_bytes;
}

static inline struct weir_qp *weir_qp_of(struct weir_flow_end *end)
{
	return WEIR_CONTAINER(end, struct weir_qp, end);
}

static inline const struct weir_qp *weir_const_qp_of(const struct weir_flow_end *end)
{
	return (const struct weir_qp *)end;
}

/* send.c */
/* The `poll` of a QP's data sender: makes its next request or READ response. */
weir_sender_fn weir_qp_send_data;
/* Its `repeat`: adds MIDDLE frames of this QP, or of those whose turns follow, as pacing allows. */
uint64_t weir_qp_send_more(struct weir_sender *sender, struct weir_repeat *repeat, uint64_t now_ps);

/* qp.c */
weir_sender_fn weir_qp_send_cnp;
/* A flow end's `receive`. The second is for frames that carry no time stamp. */
bool weir_qp_receive(struct weir_flow_end *end, const struct weir_packet *packet, uint64_t now_ps);
bool weir_qp_receive_unstamped(struct weir_qp *qp, const struct weir_packet *packet,
			       uint64_t now_ps);
/* A flow end's `receive_train`: takes MIDDLE frames that arrive in order. */
bool weir_qp_receive_train(struct weir_flow_end *end, const struct weir_train *train,
			   uint64_t now_ps);

/* transport.c */
/* Starts congestion control, or starts it again. */
void weir_qp_init_congestion(struct weir_qp *qp);

/* failover.c. All but the first are for a QP that has a standby. */
int weir_qp_add_standbys(struct weir_flow_end *const qps[2], struct weir_host *const twins[2]);
/* Fails over if its own port is unusable, and the other plane's is not. */
void weir_qp_avoid_failed_port(struct weir_qp *qp, uint64_t now_ps);
/* For a QP that has used up its retries. Returns false if the other plane is no use either. */
bool weir_qp_fail_over(struct weir_qp *qp, uint64_t now_ps);
/* Takes a packet that did not come by the QP's present path. False if it is not ours. */
bool weir_qp_receive_elsewhere(struct weir_qp *qp, const struct weir_packet *packet,
			       uint64_t now_ps);

/* remote.c */
/* Adapts a new QP to a real NIC. Returns the memory region that the NIC's requests must name. */
struct weir_region weir_qp_adapt_to_real_nic(struct weir_qp *qp);

/* requester.c */
void weir_requester_init(struct weir_qp *qp, uint32_t first_psn);
/* The transport's `has_room` and `post`. */
bool weir_requester_has_room(const struct weir_flow_end *end);
bool weir_requester_post(struct weir_flow_end *end, const struct weir_message *message,
			 uint64_t now_ps);
/* On a new path: sends its unfinished messages again, with all its retries. */
void weir_requester_repost(struct weir_qp *qp, uint64_t now_ps);
/* Moves past `count` MIDDLE frames that the caller makes. Returns a mask of those with AckReq. */
uint32_t weir_requester_sent_middle(struct weir_qp *qp, uint32_t count, uint64_t now_ps);
/* Makes the next request frame. weir_requester_due_ps() must allow one. */
void weir_requester_send(struct weir_qp *qp, struct rte_mbuf *frame, uint64_t now_ps);
/* Handles an ACK, a NAK or a READ response. */
void weir_requester_receive(struct weir_qp *qp, const struct weir_packet *packet, uint64_t now_ps);
/* Whether a train is the next part of the oldest READ's response. Only then accept it. */
bool weir_requester_expects(const struct weir_qp *qp, const struct weir_train *train);
void weir_requester_accept_train(struct weir_qp *qp, const struct weir_train *train,
				 uint64_t now_ps);

/* responder.c */
/* Handles a request: executes it if it has the expected PSN, and schedules any ACK or NAK. */
void weir_responder_receive(struct weir_qp *qp, const struct weir_packet *packet, uint64_t now_ps);
/* In its place, for a request with a wrong key or address. */
void weir_responder_deny_access(struct weir_qp *qp, uint32_t psn, uint64_t now_ps);
/* Whether a train is the next part of the WRITE or SEND that is arriving. Only then execute it. */
bool weir_responder_expects(const struct weir_qp *qp, const struct weir_train *train);
void weir_responder_execute_train(struct weir_qp *qp, const struct weir_train *train,
				  uint64_t now_ps);
/* How many MIDDLE frames the oldest READ can send from here on. */
uint32_t weir_responder_middle_frames(const struct weir_qp *qp);
/* Moves the oldest READ past `count` such frames, which the caller makes. */
void weir_responder_sent_middle(struct weir_qp *qp, uint32_t count);
/* Makes the next frame of the oldest READ's response. There must be one. */
void weir_responder_send_read(struct weir_qp *qp, struct rte_mbuf *frame, uint64_t now_ps);
weir_sender_fn weir_responder_send_ack;

/* selective.c */

static inline size_t weir_selective_bytes(uint32_t slots)
{
	return sizeof(struct weir_selective) + slots / 8 + slots * sizeof(struct weir_arrival_note);
}

void weir_selective_init(struct weir_qp *qp, struct weir_selective *state, uint32_t slots);
void weir_selective_note_latency(struct weir_selective *state, const struct weir_packet *packet);
/* Keeps a frame that is ahead of a gap. False for a duplicate, or one beyond the window. */
bool weir_selective_keep(struct weir_qp *qp, uint64_t seq, struct weir_arrival_note note,
			 uint64_t now_ps);
/* Removes the frame with the expected PSN, if it was kept. Returns whether it was. */
bool weir_selective_take(struct weir_qp *qp, struct weir_arrival_note *note);
/* Moves nak_seq to the next run of overdue missing frames, and returns its length, or 0. */
uint32_t weir_selective_next_gap(struct weir_qp *qp);
/* Marks the frames from `first_seq` to before `end_seq` to be sent again. */
void weir_selective_want(struct weir_selective *state, uint64_t first_seq, uint64_t end_seq);
/* Removes that mark from the frames before `end_seq`. */
void weir_selective_forget(struct weir_selective *state, uint64_t end_seq);
/* Removes the mark from the first frame that has it, and returns that. There must be one. */
uint64_t weir_selective_next_wanted(struct weir_selective *state);
