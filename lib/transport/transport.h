/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The interface between a job and the transport that carries its messages. A connection has a queue
 * pair (QP) at each end. A transport opens each as a flow end of its host, which gives it the
 * frames that arrive and polls it for frames to send: see host/flow_end.h.
 */
#pragma once

#include "host/host.h"
#include "host/traffic.h"
#include "spec/profile.h"
#include "wire/payload.h"

#define WEIR_MAX_INLINE_BYTES 48

struct weir_message {
	uint64_t start_ps; /* it is not sent earlier */
	uint32_t bytes;
	uint8_t verb; /* an enum weir_verb */
	bool immediate;
};

/* A work request: a posted message, and the sequence numbers of its frames. */
struct weir_work {
	struct weir_message message;
	uint64_t first_seq;
	uint64_t end_seq;
};

static inline uint32_t weir_message_frames(uint32_t bytes, uint32_t pmtu_bytes)
{
	return bytes == 0 ? 1 : (bytes - 1) / pmtu_bytes + 1;
}

/* Returns where the next message will begin. */
static inline uint64_t weir_work_init(struct weir_work *work, const struct weir_message *message,
				      uint64_t first_seq, uint32_t pmtu_bytes)
{
	*work = (struct weir_work){*message, first_seq,
				   first_seq + weir_message_frames(message->bytes, pmtu_bytes)};
	return work->end_seq;
}

/* What a QP tells the job that owns it. Each callback may post more messages. */
struct weir_qp_observer {
	/* A message of ours is acknowledged, or has been read in full. They complete in order. */
	void (*completed)(void *context, const struct weir_message *message, uint64_t now_ps);
	/* A WRITE or a SEND from the peer has arrived in full. */
	void (*received)(void *context, uint32_t bytes, uint64_t now_ps);
	/* No more of our messages will complete. */
	void (*failed)(void *context, const char *why, uint64_t now_ps);
	/* Frames whose loss was found at `noticed_ps` have now got through. May be NULL. */
	void (*recovered)(void *context, uint64_t noticed_ps, uint64_t now_ps);
	/*
	 * The rest are for a real NIC whose program is not weir's, and are otherwise NULL. Its
	 * payloads are not checked. `heard` is given each of its frames, and told if that was the
	 * next in sequence and valid. `served` is told of each READ response that is sent to it,
	 * and whether all its READs so far are then answered.
	 */
	void (*heard)(void *context, const uint8_t *bth, bool accepted, uint64_t first_bit_ps,
		      uint64_t now_ps);
	void (*served)(void *context, bool is_last, uint64_t now_ps);
	/*
	 * For a QP that sends one short SEND at a time: that message's payload, in place of a time
	 * stamp and zeros. Beyond WEIR_MAX_INLINE_BYTES it is zeros all the same.
	 */
	const uint8_t *(*payload)(void *context, uint32_t *bytes);
};

struct weir_connection_side {
	struct weir_host *host; /* NULL at a real NIC */
	struct weir_rank rank;
	uint32_t depth; /* how many of its messages may be incomplete at once; may be 0 */
	uint32_t first_psn;
	struct weir_traffic *traffic; /* where its frames are counted */
};

struct weir_connection {
	struct weir_connection_side sides[2]; /* on different hosts */
	const struct weir_transport_spec *transport; /* outlives the QPs */
	uint8_t priority;
	uint8_t dscp;
	bool reads; /* whether either side will READ */
	/*
	 * One side is a real NIC. Its frames carry no time stamp, their payload must be the pattern
	 * of wire/payload.h, and data moves one way only.
	 */
	bool has_real_nic;
	uint64_t most_frames; /* an upper bound on those in flight, to size tables; 0 if unknown */
	const struct weir_qp_observer *observer;
	void *context;
};

/* How far ahead of a gap a receiver takes frames: a power of two, and at least 64. */
static inline uint32_t weir_connection_reorder_slots(const struct weir_connection *connection)
{
	uint64_t frames = connection->transport->reorder_frames;

	if (connection->most_frames != 0)
		frames = RTE_MIN(frames, connection->most_frames);
	return rte_align32pow2((uint32_t)RTE_MAX(frames, UINT64_C(64)));
}

/* What one side of a connection must learn of the other. */
struct weir_qp_identity {
	uint32_t qpn;
	uint32_t max_reads; /* that it can serve at once */
	struct weir_region region;
};

struct weir_transport_ops {
	uint32_t last_qpn; /* the highest that its headers can carry */
	/* The memory that a connection takes for each of weir_connection_reorder_slots(). */
	uint32_t (*slot_bytes)(const struct weir_transport_spec *spec);

	/* On the main thread: makes one side's QP, and fills in its identity. NULL without memory.
	 */
	struct weir_flow_end *(*open)(const struct weir_connection *connection, unsigned int side,
				      struct weir_qp_identity *own);

	/*
	 * Also on the main thread: lets the two QPs of a connection fail over to `twins`, which are
	 * their hosts' ports on the other plane. Returns 0 or -ENOMEM. NULL if it cannot fail over.
	 */
	int (*add_standbys)(struct weir_flow_end *const qps[2], struct weir_host *const twins[2]);

	/* These three are for any thread, before the QP has sent or received anything. */

	/* Completes a QP with the identity of the other side. */
	void (*connect)(struct weir_flow_end *qp, const struct weir_qp_identity *other);
	/* After that, for RDMA CM: replaces its first PSN and its UDP source port. */
	void (*send_from)(struct weir_flow_end *qp, uint32_t first_psn, uint16_t source_port);
	/* Replaces the first PSN that it expects, where the other side has chosen its own. */
	void (*expect_from)(struct weir_flow_end *qp, uint32_t first_psn);

	/* The rest are for the host's worker. */

	/* False if the send queue is full or the QP has failed. */
	bool (*has_room)(const struct weir_flow_end *qp);
	/* Queues a message. Returns false, and does nothing, without room. */
	bool (*post)(struct weir_flow_end *qp, const struct weir_message *message, uint64_t now_ps);
	/* The payload that this side has accepted, even of messages that are not whole yet. */
	uint64_t (*delivered_bytes)(const struct weir_flow_end *qp);
	/* How long it has had data to send while its priority was paused. */
	uint64_t (*paused_ps)(const struct weir_flow_end *qp, uint64_t now_ps);
};

/* InfiniBand's reliable connection, as RoCEv2 carries it. */
extern const struct weir_transport_ops weir_rc_transport;
/* Ultra Ethernet transport. It has no READ, and no use for RDMA CM. */
extern const struct weir_transport_ops weir_uet_transport;
