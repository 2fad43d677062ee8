/* SPDX-License-Identifier: BSD-3-Clause */
/* A profile's `transport`: its protocol, that protocol's settings, and its congestion control. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "cc/cc.h"
#include "wire/roce.h"
#include "wire/uet.h"

/* Each QP starts at a PSN drawn from the seed. */
#define WEIR_PSN_RANDOM UINT32_MAX
/* Each QP sets its reorder time by the latency that it sees. */
#define WEIR_REORDER_AUTO UINT64_MAX

enum weir_transport_protocol {
	WEIR_PROTOCOL_RC, /* InfiniBand's reliable connection, over RoCEv2 */
	WEIR_PROTOCOL_UET, /* Ultra Ethernet transport */
};

/* How a UET sender chooses each packet's entropy value, and so its path. */
enum weir_entropy_scheme {
	WEIR_ENTROPY_BITMAP,
	WEIR_ENTROPY_OBLIVIOUS,
	WEIR_ENTROPY_REPS,
};

struct weir_uet_spec {
	bool is_ordered; /* reliable ordered delivery (ROD), and not unordered (RUD) */
	bool is_trimmed; /* the lab's switches trim the job's class */
	uint8_t entropy; /* an enum weir_entropy_scheme */
	uint8_t ack_priority;
	uint8_t ack_dscp;
	uint32_t entropy_values; /* a power of two */
	uint64_t least_overdue_ps; /* the lower limit of an automatic `reorder_ps` */
};

/* How the two sides of a connection learn of each other. */
enum weir_connect {
	WEIR_CONNECT_STATIC, /* weir tells them */
	WEIR_CONNECT_CM, /* by RDMA CM, on the wire */
};

/* Header fields that only OTG chooses. A `class` is a byte of DSCP and ECN. */
struct weir_qp_marks {
	bool are_given; /* otherwise weir's own apply */
	struct weir_side_marks {
		uint8_t class;
		uint16_t source_port;
		uint32_t first_psn;
	} sides[2]; /* of the QP that data comes from, and of the other */
	uint8_t ack_class;
	uint8_t nak_class;
	uint8_t cnp_class;
};

struct weir_transport_spec {
	uint8_t protocol; /* an enum weir_transport_protocol */
	uint32_t pmtu_bytes;
	uint32_t ack_every; /* frames between requests for an ACK */
	uint32_t window_frames; /* most that may be unacknowledged; 0: no limit */
	uint64_t timeout_ps;
	uint32_t retries;
	bool failover; /* to a GPU's other plane */
	uint32_t first_psn; /* or WEIR_PSN_RANDOM */
	uint8_t cnp_priority;
	uint8_t cnp_dscp;
	bool congestion_is_given; /* by the profile, and not by default */
	bool out_of_order; /* frames may arrive in any order, and only missing ones are resent */
	uint32_t reorder_frames; /* how far ahead it can take them; a power of two, 64 or more */
	/* How long a frame may be overtaken before it counts as lost, or WEIR_REORDER_AUTO. */
	uint64_t reorder_ps;
	bool has_telemetry; /* frames of data carry a trace, between hosts that have telemetry */
	struct weir_cc_spec cc;
	uint64_t base_rtt_ps; /* of the lab's longest path without queues; 0 if nothing needs it */
	uint8_t connect; /* an enum weir_connect */
	uint8_t cm_retries;
	uint64_t cm_timeout_ps;
	struct weir_qp_marks marks;
	struct weir_uet_spec uet;
};

/* The transport's headers and trailer, in a frame from the middle of a message. */
static inline uint32_t weir_transport_header_bytes(const struct weir_transport_spec *transport)
{
	if (transport->protocol == WEIR_PROTOCOL_RC)
		return WEIR_BTH_BYTES + WEIR_ICRC_BYTES;
	return (transport->cc.feedback.grants_credits ? WEIR_PDS_LONG_BYTES : WEIR_PDS_BYTES) +
	       WEIR_SES_BYTES + WEIR_UET_CRC_BYTES;
}

static inline bool weir_transport_takes_any_order(const struct weir_transport_spec *transport)
{
	return transport->protocol == WEIR_PROTOCOL_UET ? !transport->uet.is_ordered
							: transport->out_of_order;
}
