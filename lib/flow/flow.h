/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A flow is everything that one IP address sends to one QP. Its peer is the flow in the opposite
 * direction. A flow holds its own requests and its responses to the peer's, with separate PSNs.
 * A flow of Ultra Ethernet is instead both directions of one PDC, and has no peer: see flow/pdc.h.
 */
#pragma once

#include "base/counters.h"
#include "base/macros.h"
#include "base/rng.h"
#include "flow/pdc.h"
#include "flow/sequence.h"
#include "wire/parse.h"

#define WEIR_FLOW_COUNTERS(X) \
	X(frames, "frames of every kind") \
	X(payload_bytes, "payload, without headers, pad and ICRC") \
	X(unique_payload_bytes, "payload of good frames, each PSN once") \
	X(messages, "SENDs, WRITEs, atomics and READ responses that ended, each once") \
	X(read_requests, "READ requests, each once") \
	X(icrc_errors, "frames with a wrong ICRC") \
	X(psn_gaps, "times that the PSN jumped ahead") \
	X(missing_frames, "PSNs that those jumps passed over") \
	X(retransmitted_frames, "RC frames at or behind the highest PSN seen") \
	X(rewinds, "times that an RC sender went back") \
	X(reordered_frames, "UC frames at or behind the highest PSN seen") \
	X(psn_restarts, "times that the QP began again with an unrelated PSN") \
	X(ecn_marked_frames, "frames marked CE") \
	X(unknown_opcode_frames, "frames with an opcode outside RC, XRC, UC, UD and CNP")

#define WEIR_FEEDBACK_COUNTERS(X) \
	X(acks, "ACKs, of atomics too") \
	X(naks, "NAKs of the five kinds below") \
	X(sequence_naks, "NAKs for a PSN sequence error") \
	X(invalid_request_naks, "NAKs for an invalid request") \
	X(remote_access_naks, "NAKs for a remote access error") \
	X(remote_operation_naks, "NAKs for a remote operational error") \
	X(other_naks, "NAKs with another code") \
	X(rnr_naks, "receiver-not-ready NAKs") \
	X(cnps, "congestion notifications")

struct weir_flow_counters {
	WEIR_FLOW_COUNTERS(WEIR_COUNTER_FIELD)
};

/* The ACKs, NAKs and CNPs that a flow carries. They are about its peer's traffic. */
struct weir_feedback_counters {
	WEIR_FEEDBACK_COUNTERS(WEIR_COUNTER_FIELD)
};

extern const struct weir_counter_list weir_flow_counter_list;
extern const struct weir_counter_list weir_feedback_counter_list;

/* A RoCE or UET frame that was seen on a port or in a capture. */
struct weir_observed_frame {
	const uint8_t *frame;
	const struct weir_headers *headers;
	uint32_t held_bytes; /* reaches at least to the end of the BTH */
	uint16_t outer_vlan; /* 0 unless there are two tags */
	uint16_t pds_at; /* 0 unless it is UET */
	uint32_t vni; /* of the VXLAN tunnel that it was in, or 0 */
	bool damaged; /* its ICRC is wrong, so its headers are not believed */
	bool is_marked_elsewhere; /* another sighting of it is marked CE */
	bool excused; /* its ICRC is wrong, but the capture is to blame and `damaged` is false */
	uint64_t time_ns; /* from any origin: picoseconds would not span a long capture */
};

/* Reads up to two VLAN tags, and moves h->l3_at and h->ether_type past them. False if cut short. */
bool weir_read_tags(const uint8_t *frame, uint32_t held_bytes, struct weir_headers *h,
		    uint16_t *outer_vlan);
/* As weir_parse_l3(), but it knows RoCEv1 too. That has no UDP header, so l4_at is bth_at. */
enum weir_frame_kind weir_parse_observed(const uint8_t *frame, uint32_t held_bytes,
					 uint32_t frame_bytes, struct weir_headers *h);
/* Call after weir_parse_observed(). Sets `damaged`, and returns whether the frame can be tracked.
 */
bool weir_observed_validate(struct weir_observed_frame *observed, bool verify_icrc);
bool weir_observed_holds_icrc(const struct weir_observed_frame *observed);

/* Has no padding, so it is hashed and compared as bytes. */
struct weir_flow_key {
	struct weir_ip src;
	struct weir_ip dst;
	uint16_t vlan; /* 0 without a tag, or with only a priority in it */
	uint16_t outer_vlan;
	bool is_roce_v1;
	bool is_uet;
	uint32_t vni;
	uint32_t qpn; /* of UET: the PDC ID of `src`, which is the initiator */
};

static inline uint64_t weir_flow_key_hash(const struct weir_flow_key *key)
{
	uint64_t words[WEIR_DIV_CEIL(sizeof(*key), 8)] = {0};
	uint64_t hash = 0;

	memcpy(words, key, sizeof(*key));
	/* The words are mixed side by side, each with a constant for its place. */
	for (size_t i = 0; i < WEIR_DIM(words); i++)
		hash += weir_mix64(words[i] ^ weir_mix64(i + 1));
	return hash;
}

/* How a flow's peer was found. */
enum weir_pairing {
	WEIR_PAIRED_NOT,
	WEIR_PAIRED_BY_PSN,
	WEIR_PAIRED_BY_PORT,
	WEIR_PAIRED_BY_ELIMINATION,
	WEIR_PAIRED_BY_CM,
};

/* The flow's latest request, if it is a READ. How many PSNs it takes depends on the PMTU. */
struct weir_open_read {
	bool open;
	bool length_known;
	uint32_t psn;
	uint32_t length_bytes;
	uint64_t end_address;
};

struct weir_flow {
	struct weir_flow_key key;
	struct weir_flow *next_in_bucket;
	struct weir_flow *next_unpaired;
	struct weir_flow *peer;
	enum weir_pairing pairing;
	uint32_t pairing_attempts;
	uint32_t answered_psn; /* of its latest response, while it is unpaired */
	bool answered_with_nak;
	uint32_t claimants; /* unpaired flows whose feedback can only be about this one */

	int16_t transport; /* enum weir_transport; -1 until a good frame shows it */
	uint16_t source_port; /* of the latest good frame that is no CNP */
	uint16_t pmtu_bytes; /* 0 until a First or Middle frame shows it */
	uint8_t dscp; /* of the latest frame with payload, or else of the first frame */
	bool only_reads; /* every request so far was a READ, and none was missed */
	uint16_t first_payload_bytes;
	uint64_t earliest_ns;
	uint64_t latest_ns;
	struct weir_flow_counters counters;
	struct weir_feedback_counters feedback;
	uint64_t untracked_frames; /* frames whose PSN was checked against a partial history */
	uint64_t filled_frames; /* those of missing_frames that came later */
	bool is_reconnected; /* RDMA CM has connected its QP anew, and no request has come since */
	bool has_acknowledged;
	uint32_t awaited_psn; /* its latest response acknowledged all the requests before this */

	struct weir_seen_pdc pdc;
	struct weir_open_read read;
	struct weir_sequence requests;
	union {
		struct weir_sequence responses; /* to READs */
		uint16_t entropies[WEIR_PDC_ENTROPIES]; /* of a PDC's requests, in rising order */
	};
};

/* Counts what any frame has: its time, its bytes and its mark. */
static inline void weir_flow_count_arrival(struct weir_flow *flow,
					   const struct weir_observed_frame *observed,
					   uint32_t payload_bytes)
{
	const struct weir_headers *h = observed->headers;
	bool first = flow->counters.frames++ == 0;

	if (first || observed->time_ns < flow->earliest_ns) {
		flow->earliest_ns = observed->time_ns;
		flow->first_payload_bytes = (uint16_t)payload_bytes;
	}
	if (observed->time_ns > flow->latest_ns)
		flow->latest_ns = observed->time_ns;
	if (first || payload_bytes > 0)
		flow->dscp = h->traffic_class >> 2;
	flow->counters.payload_bytes += payload_bytes;
	flow->counters.ecn_marked_frames +=
		(h->traffic_class & WEIR_ECN_MASK) == WEIR_ECN_CE || observed->is_marked_elsewhere;
}

/* Updates the counters that need only this frame: bytes, marks, ACKs, NAKs and CNPs. */
void weir_flow_count(struct weir_flow *flow, const struct weir_observed_frame *observed);

/* Compares the frame's PSN with earlier ones, and counts gaps, retransmissions and messages. */
void weir_flow_track_psns(struct weir_flow *flow, const struct weir_observed_frame *observed);

/* The PMTU that either direction has shown, or 0. */
static inline uint32_t weir_flow_pmtu_bytes(const struct weir_flow *flow)
{
	return flow->pmtu_bytes == 0 && flow->peer != NULL ? flow->peer->pmtu_bytes
							   : flow->pmtu_bytes;
}

static inline bool weir_flow_is_reliable(const struct weir_flow *flow)
{
	return flow->transport == WEIR_TRANSPORT_RC || flow->transport == WEIR_TRANSPORT_XRC;
}

/* How many frames of a reliable flow were never seen, and are not still to be sent again. */
uint64_t weir_flow_unrequested_frames(const struct weir_flow *flow);

/* Whether a response that names `psn` could be an answer to this flow. */
bool weir_flow_awaits(const struct weir_flow *flow, uint32_t psn, bool nak);

static inline const uint8_t *weir_observed_bth(const struct weir_observed_frame *observed)
{
	return observed->frame + observed->headers->bth_at;
}

/* The first `bytes` after the BTH, or NULL if they are not held. */
static inline const uint8_t *weir_observed_extension(const struct weir_observed_frame *observed,
						     uint32_t bytes)
{
	uint32_t at = observed->headers->bth_at + WEIR_BTH_BYTES;

	return at + bytes <= observed->held_bytes ? observed->frame + at : NULL;
}

static inline bool weir_observed_is_ack_or_nak(const struct weir_observed_frame *observed)
{
	const uint8_t flags = weir_opcodes[weir_bth_opcode(weir_observed_bth(observed))].flags;

	return (flags & (WEIR_OPF_AETH | WEIR_OPF_DATA)) == WEIR_OPF_AETH;
}

/* The syndrome of an ACK or a NAK; -1 for any other frame, or if it is not held. */
static inline int weir_observed_syndrome(const struct weir_observed_frame *observed)
{
	const uint8_t *aeth = weir_observed_extension(observed, 1);

	return weir_observed_is_ack_or_nak(observed) && aeth != NULL
		       ? WEIR_GET(aeth, aeth, syndrome)
		       : -1;
}
