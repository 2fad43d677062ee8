/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The stimulus of the ECN tests: rounds, in each of which port 0's queue is filled and drained.
 *
 * Where the port obeys PFC, the tester pauses the queue, the next ports fill it, and it is
 * released. Nothing joins the queue while it drains, so a frame's place among the arrivals says how
 * much was behind it as it left, and its place among the frames sent says how much was ahead of it
 * as it joined. Neither depends on a clock. Any other queue is filled by overload: see overload.h.
 */
#pragma once

#include "qualify/harness/test.h"
#include "qualify/switch/ecn_fit.h"
#include "qualify/switch/overload.h"

/* Port 0 is under test, and those after it send. */
#define WEIR_ECN_RECEIVER 0
#define WEIR_ECN_MAX_SENDERS WEIR_OVERLOAD_MAX_SENDERS

/* The state of one case, with the frames and marks that it has counted so far. */
struct weir_ecn_case {
	struct weir_case *c;
	bool by_pause; /* if not, queues are filled by `overload` */
	struct weir_overload overload;
	struct weir_ecn_tally at_dequeue;
	struct weir_ecn_tally at_enqueue;
	uint64_t one_sender_bytes; /* the deepest queue that one sender can fill */
	uint64_t most_bytes; /* a survey goes no deeper; 0: no limit */
	unsigned int drain_doublings; /* how often the time for a queue to drain has been doubled */
	uint64_t frames;
	uint64_t rounds;
	uint64_t trials;
	uint64_t spent_ps;
};

struct weir_ecn_fill {
	uint64_t depth_bytes;
	unsigned int senders; /* 0: as many as it takes */
	unsigned int rounds; /* 0: as many as fit in a trial */
	bool not_ect; /* such frames are left out of the tallies */

	/* What happened, in the rounds that counted. */
	uint64_t reached_bytes;
	bool limited_by_device; /* it paused a sender or dropped a frame, so the queue was full */
	uint64_t paused_at_bytes; /* the least that had been sent when a pause came, or 0 */
	uint64_t sent_frames;
	uint64_t lost_frames;
	uint64_t altered_frames; /* that came with other ECN bits than they were sent with */
};

/* What the lab says of the port under test. */
static inline const struct weir_ecn_spec *weir_ecn_lab(const struct weir_case *c)
{
	return &weir_dut_class(c->tester, WEIR_ECN_RECEIVER, c->priority)->ecn;
}

/* Skips the case and returns false if the lab leaves no way to fill the queue. */
bool weir_ecn_case_init(struct weir_ecn_case *ecn, struct weir_case *c);
void weir_ecn_case_free(struct weir_ecn_case *ecn);

/* Of the two tallies, the one that puts the marks deeper. That shows when the DUT marks. */
const struct weir_ecn_tally *weir_ecn_case_tally(const struct weir_ecn_case *ecn);

/* The buffer space of each frame that is used to fill a queue to this depth. */
uint64_t weir_ecn_frame_charge_bytes(const struct weir_ecn_case *ecn, uint64_t depth_bytes);

static inline bool weir_ecn_is_full(const struct weir_ecn_fill *fill)
{
	return fill->reached_bytes >= fill->depth_bytes - fill->depth_bytes / 16;
}

static inline double weir_ecn_lab_probability(const struct weir_ecn_spec *lab, uint64_t depth_bytes)
{
	if (depth_bytes <= lab->kmin_bytes || depth_bytes > lab->kmax_bytes)
		return depth_bytes > lab->kmax_bytes;
	return lab->pmax * (double)(depth_bytes - lab->kmin_bytes) /
	       (double)(lab->kmax_bytes - lab->kmin_bytes);
}

/* The functions below return 0, an error, or this if they have failed or skipped the case. */
#define WEIR_ECN_JUDGED 1

/* Runs trials until at least one round counts. */
int weir_ecn_run(struct weir_ecn_case *ecn, struct weir_ecn_fill *fill);
/* The same, but live it tries again if the queue fell short and the DUT did not limit it. */
int weir_ecn_run_full(struct weir_ecn_case *ecn, struct weir_ecn_fill *fill);
/* Fills ever deeper, until every frame is marked or the queue holds no more. *fill is the last. */
int weir_ecn_survey(struct weir_ecn_case *ecn, struct weir_ecn_fill *fill,
		    struct weir_ecn_fit *fit);
/* Fails the case if no frame has been marked. `fill` is the deepest so far. */
int weir_ecn_require_marks(const struct weir_ecn_case *ecn, const struct weir_ecn_fill *fill);

/* Samples until the errors of a survey's fit are small, or the limit of frames or time is reached.
 */
int weir_ecn_refine(struct weir_ecn_case *ecn, struct weir_ecn_fit *fit);
/* A new array with the probability of a mark against the depth, as the result has it. */
json_t *weir_ecn_describe_curve(const struct weir_ecn_tally *tally, const struct weir_ecn_fit *fit);

int weir_ecn_test_curve(struct weir_ecn_case *ecn);
