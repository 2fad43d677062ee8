/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Fault injection, which runs on the workers. It waits at both ports of the wire for a suitable
 * frame of any QP: the target. It then injects its fault into that QP, and records the QP's frames
 * at both ports until the NICs have recovered. Faults are injected only at the port of the NIC that
 * sends the data.
 */
#pragma once

#include <stdatomic.h>

#include "port/impair/exact.h"

#define WEIR_NIC_RECORDS 65536
#define WEIR_NIC_HEAD_BYTES 96

enum weir_nic_fault {
	WEIR_INJECT_LOSE_MIDDLE,
	WEIR_INJECT_CORRUPT_MIDDLE,
	WEIR_INJECT_LOSE_NAK, /* a middle frame, and the first NAK */
	/* These two go on until the sender retransmits, so no later frame reveals the loss. */
	WEIR_INJECT_LOSE_TAIL, /* a last frame, and all after it */
	WEIR_INJECT_LOSE_ACKS, /* the ACKs of a last frame, and of all after it */
	/* Marks every QP between the two NICs, and drops CNPs so that the sender keeps its rate. */
	WEIR_INJECT_MARK,
};

struct weir_nic_plan {
	enum weir_nic_fault fault;
	unsigned int rounds; /* the fault ends once the sender has gone back this often */
};

struct weir_nic_record {
	uint64_t at_ps;
	int32_t psn; /* relative to the target's */
	uint32_t qpn; /* its destination */
	uint16_t bytes;
	uint8_t kind; /* enum weir_exact_kind */
	uint8_t opcode;
	uint8_t syndrome; /* of an ACK or a NAK */
	bool ack_request;
	bool marked;
	bool faulted; /* dropped or corrupted, here */
	uint8_t kept_bytes;
	uint8_t head[WEIR_NIC_HEAD_BYTES];
};

/* What one NIC sent and was sent, in order. */
struct weir_nic_view {
	struct weir_nic_record *records;
	uint32_t count;
	bool overflowed;
};

enum weir_injector_phase {
	WEIR_INJECTOR_OFF,
	WEIR_INJECTOR_ARMED,
	WEIR_INJECTOR_CLAIMED, /* one port is filling in the target */
	WEIR_INJECTOR_TRIGGERED,
	WEIR_INJECTOR_DONE,
};

struct weir_injector_side {
	struct weir_exact_chooser chooser;
	struct weir_nic_injector *injector;
	struct weir_port *port;
	struct weir_nic_view view;
	uint64_t passed_frames; /* received while it waited */
};

struct weir_nic_injector {
	_Atomic enum weir_injector_phase phase;
	struct weir_nic_plan plan;
	struct weir_injector_side sides[2];

	/* Of the target. */
	unsigned int sender; /* the side */
	struct weir_flow_key key;
	uint32_t psn;
	bool ecn_capable;

	/* Only the sender's side uses the rest. Its PSNs are relative to the target's. */
	struct weir_injector_progress {
		int32_t last_psn;
		int32_t highest_psn;
		int32_t goal_psn; /* the NICs have recovered once this is acknowledged */
		unsigned int rounds;
		unsigned int faulted_frames;
		unsigned int naks;
		unsigned int cnps;
		bool acknowledged;
	} progress;
};

/* The injector must not move afterwards. */
void weir_nic_injector_init(struct weir_nic_injector *injector, bool live);
void weir_nic_injector_free(struct weir_nic_injector *injector);

/* Call these two only while no worker serves the ports. Attaching again does no damage. */
int weir_nic_injector_attach(struct weir_nic_injector *injector, struct weir_port *const ports[2],
			     struct weir_error *err);
void weir_nic_injector_arm(struct weir_nic_injector *injector, struct weir_nic_plan plan);

/* A NAK after which the QP cannot go on. */
static inline bool weir_nic_record_is_fatal(const struct weir_nic_record *record)
{
	return record->kind == WEIR_EXACT_NAK &&
	       (record->syndrome & WEIR_SYNDROME_KIND_MASK) == WEIR_SYNDROME_KIND_NAK &&
	       record->syndrome != WEIR_SYNDROME_NAK_SEQUENCE;
}
