/* SPDX-License-Identifier: BSD-3-Clause */
/* The ECN tests: what must not be marked, and whether marks come before pauses. */
#include <inttypes.h>

#include "qualify/switch/ecn_rounds.h"

#define ROUNDS 4
#define LIVE_ATTEMPTS 3
/* Enough for the first mark to come close to Kmin. */
#define FIRST_MARK_ROUNDS 12

/* Live, a stall can trip the DUT's watchdog, so a loss counts only if every attempt has one. */
static int fill_not_capable(struct weir_ecn_case *ecn, uint64_t depth_bytes,
			    struct weir_ecn_fill *fill)
{
	for (int attempts = ecn->c->tester->live ? LIVE_ATTEMPTS : 1;; attempts--) {
		*fill = (struct weir_ecn_fill){
			.depth_bytes = depth_bytes, .rounds = ROUNDS, .not_ect = true};

		const int rc = weir_ecn_run_full(ecn, fill);

		if (rc != 0 || attempts == 1 || fill->lost_frames == 0 || !ecn->by_pause)
			return rc;
	}
}

static int test_not_capable(struct weir_ecn_case *ecn)
{
	struct weir_case *c = ecn->c;
	struct weir_ecn_fill fill;
	struct weir_ecn_fit fit;
	int rc = weir_ecn_survey(ecn, &fill, &fit);

	rc = rc ?: weir_ecn_require_marks(ecn, &fill);
	rc = rc ?: fill_not_capable(ecn, fill.depth_bytes, &fill);
	if (rc != 0)
		return rc;
	weir_case_measured(c, "depth_bytes", (double)fill.reached_bytes, NAN);
	weir_case_expect_none(c, "ecn_marked_frames", fill.altered_frames);
	weir_case_measured(c, "lost_frames", (double)fill.lost_frames, NAN);
	if (fill.altered_frames > 0)
		weir_case_fail(c,
			       "%" PRIu64 " of %" PRIu64
			       " frames that were not ECN-capable were marked",
			       fill.altered_frames, fill.sent_frames);
	/* In a lossy queue, WRED drops the frames that it cannot mark. */
	if (!ecn->by_pause)
		return 0;
	weir_case_expected(c, "lost_frames", 0);
	if (fill.lost_frames > 0)
		weir_case_fail(c,
			       "%" PRIu64 " of %" PRIu64
			       " frames that were not ECN-capable were lost, in a lossless class",
			       fill.lost_frames, fill.sent_frames);
	return 0;
}

/* NAN without a mark. */
static double first_mark_bytes(const struct weir_ecn_tally *tally)
{
	for (uint32_t depth = 0; depth < tally->length; depth++) {
		if (tally->at[depth].marked > 0)
			return (double)(depth * tally->step_bytes);
	}
	return NAN;
}

/* Two senders are the fewest that congest a port, so theirs is the shallowest queue to pause. */
static int fill_to_pause(struct weir_ecn_case *ecn, struct weir_ecn_fill *fill)
{
	const struct weir_tester_setup *tester = ecn->c->tester;
	const unsigned int senders = tester->port_count > 2 ? 2 : 1;
	const uint64_t xoff_bytes =
		senders * weir_dut_threshold_bytes(tester, 1, ecn->c->priority, senders);

	for (uint64_t depth_bytes = xoff_bytes + xoff_bytes / 4 + WEIR_MAX_FRAME_BYTES;;
	     depth_bytes *= 2) {
		*fill = (struct weir_ecn_fill){.depth_bytes = depth_bytes,
					       .senders = senders,
					       .rounds = FIRST_MARK_ROUNDS};

		int rc = weir_ecn_run_full(ecn, fill);

		if (rc != 0 || fill->paused_at_bytes != 0 || !weir_ecn_is_full(fill) ||
		    depth_bytes > 4 * tester->dut->sw.buffer.size_bytes)
			return rc;
	}
}

static int test_before_pfc(struct weir_ecn_case *ecn)
{
	struct weir_case *c = ecn->c;
	struct weir_ecn_fill fill;
	int rc = fill_to_pause(ecn, &fill);

	if (rc != 0)
		return rc;

	const double mark_bytes = first_mark_bytes(weir_ecn_case_tally(ecn));
	const double pause_bytes = fill.paused_at_bytes != 0 ? (double)fill.paused_at_bytes : NAN;

	weir_case_measured(c, "first_mark_bytes", mark_bytes, NAN);
	weir_case_measured(c, "first_pause_bytes", pause_bytes, NAN);
	if (isnan(pause_bytes)) {
		weir_case_note(c, "no pause came in a queue of %s, the deepest that could be built",
			       WEIR_SHOW_SIZE(fill.reached_bytes));
		return weir_ecn_require_marks(ecn, &fill);
	}
	if (isnan(mark_bytes) || mark_bytes >= pause_bytes) {
		weir_case_fail(c,
			       "a sender was paused with %s in the queue, and no frame was marked "
			       "below that",
			       WEIR_SHOW_SIZE(pause_bytes));
	}
	return 0;
}

static int run_ecn_case(struct weir_case *c, int (*test)(struct weir_ecn_case *ecn))
{
	struct weir_ecn_case ecn;
	const int rc = weir_ecn_case_init(&ecn, c) ? test(&ecn) : 0;

	weir_ecn_case_free(&ecn);
	return rc == WEIR_ECN_JUDGED ? 0 : rc;
}

static int curve(struct weir_case *c)
{
	return run_ecn_case(c, weir_ecn_test_curve);
}

static int not_capable(struct weir_case *c)
{
	return run_ecn_case(c, test_not_capable);
}

static int before_pfc(struct weir_case *c)
{
	return run_ecn_case(c, test_before_pfc);
}

#define NEEDS \
	(WEIR_NEEDS_LOSSLESS | WEIR_NEEDS_ECN | WEIR_NEEDS_STORMS | WEIR_NEEDS_PAUSES_SEEN | \
	 WEIR_NEEDS_ORDER)

const struct weir_test weir_ecn_tests[] = {
	{"ecn-curve", "the marking curve: Kmin, Kmax and Pmax", 2, NEEDS, curve,
	 .most_ports = WEIR_ECN_MAX_SENDERS + 1, .also_without_pfc = true},
	{"ecn-not-capable", "frames that are not ECN-capable stay unmarked", 2, NEEDS, not_capable,
	 .most_ports = WEIR_ECN_MAX_SENDERS + 1, .also_without_pfc = true},
	{"ecn-before-pfc", "marking starts before PFC", 2, NEEDS, before_pfc, .most_ports = 3},
	{0},
};
