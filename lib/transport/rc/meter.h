/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What a queue pair measures of its path: in-band telemetry, round trips, and bytes in flight. Only
 * a QP that needs one of those has a meter. Its senders and its `receive` are then the ones below,
 * which take one frame at a time, and so other QPs' fast paths know nothing of meters.
 */
#pragma once

#include "transport/rc/qp.h"
#include "wire/ioam.h"

struct weir_meter {
	/* The settings of its own host and of its peer's. NULL unless both have telemetry. */
	const struct weir_telemetry_spec *own, *peer;
	/* The requester's. */
	uint32_t flight_bytes;
	uint64_t timed_seq; /* the end of the one frame that is being timed; 0 for none */
	uint64_t timed_ps; /* when that was sent */
	const struct weir_packet *packet; /* the one that is being received */
	/* The responder's: the trace of the latest frame of data, for the next ACK to return. */
	struct weir_ioam_trace latest;
	uint8_t records[WEIR_IOAM_MAX_HOPS * WEIR_IOAM_RECORD_BYTES];
};

bool weir_connection_needs_meters(const struct weir_connection *connection);
/* Puts the meter of a new QP to work, once the QP has its usual senders. */
void weir_meter_attach(struct weir_qp *qp, const struct weir_connection *connection,
		       unsigned int side);

/* What a frame in the middle of a message takes on the wire beside its payload. */
uint32_t weir_qp_overhead_bytes(const struct weir_qp *qp);

/* As weir_requester_send(), but it also times the frame, and charges it to a window of bytes. */
void weir_meter_send_request(struct weir_qp *qp, struct rte_mbuf *frame, uint64_t now_ps);
/* Gives a frame that the QP has just made an empty trace, if it is to have one. */
void weir_meter_leave_room(const struct weir_qp *qp, struct rte_mbuf *frame);
/* Adds what it has measured to the facts of an ACK, and hands those to congestion control. */
void weir_meter_pass_ack(struct weir_qp *qp, const struct weir_cc_ack *counts, uint64_t now_ps);

/* send.c */
weir_sender_fn weir_qp_send_metered_data;
/* Wakes the QP's sender of data for when its present rate allows a frame. */
void weir_qp_follow_rate(struct weir_qp *qp, uint64_t now_ps);
