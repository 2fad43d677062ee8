/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A shim that drops, marks, corrupts or delays chosen RoCE and UET frames. It numbers the QPs that
 * cross its port and their frames, and asks a chooser what to do to each frame.
 */
#pragma once

#include "base/error.h"
#include "flow/flow.h"
#include "port/shim.h"
#include "spec/exact.h"

/* A frame of RC, UC or UET. Here a QP is one requester, and the responses to it. */
struct weir_exact_frame {
	struct rte_mbuf *mbuf;
	const struct weir_headers *headers;
	const uint8_t *bth; /* NULL with UET */
	uint32_t qpn; /* the destination's; with UET, the initiator's PDC ID */
	uint32_t psn; /* of a UET ACK: that of the request which it answers */
	enum weir_exact_kind kind;
	bool received; /* it comes from the link */
	/* The rest is zeros for a response that matches no known QP. */
	const struct weir_flow_key *key; /* of the QP's requests */
	uint32_t qp; /* from 1, in order of appearance */
	/*
	 * Data and requests are numbered by PSN, with 1 for the QP's first. ACKs are counted from
	 * 1, and so are NAKs; one that names the same PSN as the last has the same number.
	 */
	int64_t number;
	bool is_new; /* a request with the highest PSN so far */
	/*
	 * The next two let a chooser that starts amid the traffic number things from its own start.
	 * This is the shim's generation at the QP's previous request, and 0 if the QP is new. For
	 * an answer to a QP that is not new, it is UINT32_MAX.
	 */
	uint32_t previous_generation;
	int64_t numbered_before[WEIR_EXACT_CNP]; /* by kind: the QP's highest, before this frame */
};

struct weir_exact_choice {
	unsigned int actions; /* a bit for each enum weir_exact_action; a drop outweighs the rest */
	uint64_t delay_ps;
};

struct weir_exact_chooser {
	struct weir_exact_choice (*choose)(struct weir_exact_chooser *chooser,
					   const struct weir_exact_frame *frame, uint64_t now_ps);
	void (*destroy)(struct weir_exact_chooser *chooser); /* or NULL */
	bool takes_uet;
};

/* Makes a shim for the port, without a chooser, and does not insert it. NULL without memory. */
struct weir_shim *weir_exact_create(struct weir_port *port);
/* Makes a shim and puts it into the port. It takes over the chooser, unless this fails. */
int weir_exact_attach(struct weir_port *port, struct weir_exact_chooser *chooser,
		      struct weir_error *err);
/* NULL if the port has no such shim, or that has no chooser. */
struct weir_exact_chooser *weir_exact_chooser_of(const struct weir_port *port);

/* The rest are for a port that has the shim, and allocate nothing. */

/* The caller takes back the earlier chooser. With NULL, frames pass untouched. */
void weir_exact_set_chooser(struct weir_port *port, struct weir_exact_chooser *chooser);
/* Forgets every QP, so that the next to appear is number 1. */
void weir_exact_forget(struct weir_port *port);
/* Begins a generation, and returns its number. Each is higher than the last, and none is 0. */
uint32_t weir_exact_next_generation(struct weir_port *port);
/*
 * Brings forward the delayed frames that are due after `time_ps`, so that the first of them is due
 * then. They keep their order and their spacing, and so make no burst that they did not arrive in.
 */
void weir_exact_hasten(struct weir_port *port, uint64_t time_ps);
/*
 * Whether the action can be done to this frame now. One that is not ECN-capable takes no mark, and
 * only so many frames can be delayed at once.
 */
bool weir_exact_can(const struct weir_port *port, const struct weir_exact_frame *frame,
		    enum weir_exact_action action);
