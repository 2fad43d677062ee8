/* SPDX-License-Identifier: BSD-3-Clause */
/* What the sending and the receiving side of credits share. Private to port/credit*.c. */
#pragma once

#include "port/credit.h"
#include "port/shim.h"
#include "spec/frame_priority.h"

/* What a port may send in one class. All are in its neighbour's cells. */
struct weir_credit_window {
	uint32_t limit;
	uint32_t consumed; /* these two are totals that wrap */
	uint32_t freed;
};

struct weir_credit {
	struct weir_shim shim; /* its step_ps is the next repair */
	const struct weir_lab *lab;
	const struct weir_port_spec *peer;
	uint16_t cell_bytes;
	uint16_t peer_cell_bytes;
	uint32_t frame_cells; /* what our longest frame costs */
	uint32_t peer_frame_cells; /* and our neighbour's */
	uint16_t session;
	uint16_t peer_session; /* 0 until the neighbour is heard */
	uint16_t sequence;
	uint16_t peer_sequence;
	uint8_t waiting; /* the priorities that it has paused */
	uint8_t stuck; /* as in weir_credit_set_stuck() */
	uint8_t unanswered;
	bool asks; /* its next frame is to be answered */
	bool is_connected;
	bool has_link; /* it is connected, and weir_port_has_link() */
	/* By priority: the freed totals that the neighbour has heard, and will have at `heard_ps`.
	 */
	uint32_t heard[WEIR_PRIORITIES];
	uint32_t unheard[WEIR_PRIORITIES];
	uint64_t heard_ps;
	uint64_t round_trip_ps;
	/* Only where weir may be late. */
	uint64_t data_late_ps; /* the longest wait of data for a poll, since its last frame */
	uint64_t wait_late_ps; /* what weir added to its last wait, until that is counted */
	struct weir_credit_window windows[WEIR_PRIORITIES];
	struct weir_credit_buffer buffers[WEIR_PRIORITIES];
};

static inline void weir_credit_send_soon(struct weir_credit *credit)
{
	credit->shim.send_ps = 0;
	weir_port_kick(credit->shim.port);
}

static inline void weir_credit_ask(struct weir_credit *credit)
{
	credit->asks = true;
	weir_credit_send_soon(credit);
}

/* A frame's priority at the far end of `sender`'s link, or -1 if credits do not cover it. */
static inline int weir_credit_priority(const struct weir_credit *credit,
				       const struct weir_port_spec *sender,
				       const struct rte_mbuf *frame)
{
	if (frame->data_len < WEIR_ETHER_BYTES || weir_frame_is_mac_control(frame))
		return -1;

	const int priority =
		weir_frame_priority(credit->lab, sender, weir_frame_data(frame), frame->data_len);

	return (credit->shim.port->credited >> priority & 1) != 0 ? priority : -1;
}

/* credit_sender.c */
/* Call after any change of a window. It pauses and resumes classes, and sets the repair timer. */
void weir_credit_update(struct weir_credit *credit, uint64_t now_ps);
/* The shim's `step`. */
void weir_credit_repair(struct weir_shim *shim, uint64_t now_ps);
/* How many frames the node may send before some class could run out of credit. */
unsigned int weir_credit_burst_frames(const struct weir_credit *credit, unsigned int max);
/* Charges a frame that the node has sent. Returns false if it has dropped the frame instead. */
bool weir_credit_charge(struct weir_credit *credit, struct rte_mbuf *frame, uint64_t now_ps);
/* Whether a frame from the neighbour is for our classes, and offers enough for one frame. */
bool weir_credit_is_usable(const struct weir_credit *credit, const struct weir_credit_frame *heard);
/* Takes the credit of a usable frame, which has waited `late_ps` for weir. */
void weir_credit_take_report(struct weir_credit *credit, const struct weir_credit_frame *heard,
			     uint64_t late_ps, uint64_t now_ps);
