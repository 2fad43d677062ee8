/* SPDX-License-Identifier: BSD-3-Clause */
/* The levels at which the device pauses a sender and lets it go on, and the buffer behind them. */
#include "qualify/harness/search.h"
#include "qualify/switch/pfc_fill.h"
#include "spec/buffer_plan.h"

#define TOLERANCE 0.05
#define TOLERATED_FRAMES 2
/* Live, stall probes pile up in the buffer during a stall, and lower a threshold by a few cells. */
#define LIVE_DOUBT_STEPS 4

/* A device may count a frame before or after it compares, so a level is good to one frame. */
static void judge_level(const struct weir_fill *fill, const char *what, const char *key,
			uint64_t level_bytes, double expected_bytes)
{
	const double frame_bytes = (double)fill->charge_bytes;

	weir_case_compare(fill->c, what, key, (double)level_bytes, frame_bytes, expected_bytes,
			  fmax(TOLERANCE * expected_bytes, TOLERATED_FRAMES * frame_bytes) -
				  frame_bytes);
}

struct xon_search {
	const struct weir_fill *fill;
	uint64_t xoff_bytes;
	uint64_t step_bytes;
	uint64_t kept_bytes;
	bool resumed;
};

/*
 * Tests whether the DUT resumes a sender at a given level. The ingress is filled beyond XOFF with
 * frames for two paused egresses. Releasing one leaves just the other's: `kept_bytes`.
 */
static int try_kept(void *context, struct weir_fill_outcome *outcome, bool *sure)
{
	struct xon_search *search = context;
	const struct weir_fill *fill = search->fill;
	const uint64_t freed_frames =
		WEIR_DIV_CEIL(search->xoff_bytes - search->kept_bytes, fill->charge_bytes) + 2;
	const uint64_t frames = search->kept_bytes / fill->charge_bytes + freed_frames;
	const uint64_t wire_ps =
		weir_tester_wire_ps(fill->c->tester, fill->slowest, fill->frame_bytes, 1);
	const uint64_t long_ps = weir_fill_storm_ps(fill, frames + freed_frames, 3);
	const uint64_t spare_ps =
		weir_time_before(long_ps, fill->settle_ps + (frames + freed_frames) * wire_ps);
	struct weir_trial trial = {.ports[WEIR_PFC_SENDER].ignores_pfc = true};

	weir_case_add_storm(fill->c, &trial, WEIR_FILL_SECOND_RECEIVER, 0,
			    fill->settle_ps + frames * wire_ps + spare_ps / 2);
	weir_case_add_storm(fill->c, &trial, WEIR_PFC_RECEIVER, 0, long_ps);
	weir_fill_add_level(fill, &trial, WEIR_PFC_SENDER, WEIR_PFC_RECEIVER, search->kept_bytes);
	weir_fill_add_level(fill, &trial, WEIR_PFC_SENDER, WEIR_FILL_SECOND_RECEIVER,
			    freed_frames * fill->charge_bytes);

	const struct weir_trial_stream *freed = &trial.streams[trial.stream_count - 1];
	const struct weir_trial_port *sender = &trial.ports[WEIR_PFC_SENDER];
	int rc = weir_fill_run(fill, &trial, outcome);

	if (rc != 0)
		return rc;

	const uint64_t end_ps = trial.storms[1].last_ps;
	const uint64_t xoff_ps = weir_pfc_heard_ps(sender, fill->c->priority, true, 0);
	const uint32_t arrivals = freed->trace->arrival_count;
	const uint64_t drained_ps =
		arrivals > 0 ? freed->trace->arrivals[arrivals - 1].at_ps : trial.storms[0].last_ps;

	search->resumed = weir_pfc_heard_ps(sender, fill->c->priority, false, xoff_ps) < end_ps;
	*sure = outcome->settled && !outcome->leaked && xoff_ps != WEIR_NEVER &&
		(search->resumed ||
		 weir_trial_handled_ps(fill->c->tester, &trial, drained_ps) < end_ps);
	return 0;
}

static int stays_paused(void *context, uint64_t steps, bool *past)
{
	struct xon_search *search = context;

	search->kept_bytes = steps * search->step_bytes;

	int rc = weir_fill_repeat(search->fill, try_kept, search);

	*past = !search->resumed;
	return rc;
}

static double expected_xon_bytes(const struct weir_case *c)
{
	const struct weir_tester_setup *tester = c->tester;
	const struct weir_class_spec *class = weir_dut_class(tester, WEIR_PFC_SENDER, c->priority);
	const uint32_t port = weir_tester_port(tester, WEIR_PFC_SENDER)->peer;
	const double offset_bytes = (double)(weir_xon_offset_cells(tester->lab, port, c->priority) *
					     tester->dut->sw.buffer.cell_bytes);
	const double xoff_bytes =
		(double)weir_dut_threshold_bytes(tester, WEIR_PFC_SENDER, c->priority, 1);
	/* A dynamic threshold rises as the group drains. */
	const double slope = class->limit_bytes != 0
				     ? 1
				     : 1 + weir_dut_alpha(tester, WEIR_PFC_SENDER, c->priority);

	return fmin(xoff_bytes, fmax(xoff_bytes - offset_bytes / slope, (double)class->xon_bytes));
}

int weir_fill_find_xon(const struct weir_fill *fill, uint64_t xoff_bytes, uint64_t gap_bytes,
		       uint64_t step_bytes, uint64_t *level_bytes)
{
	struct xon_search search = {
		.fill = fill, .xoff_bytes = xoff_bytes, .step_bytes = step_bytes};
	uint64_t steps = 0;

	*level_bytes = WEIR_NEVER;
	if (fill->c->tester->port_count <= WEIR_FILL_SECOND_RECEIVER ||
	    (xoff_bytes + gap_bytes) / fill->charge_bytes + 8 > fill->limit_frames) {
		weir_case_note(fill->c,
			       "the XON point needs three ports, and time to fill and drain");
		return 0;
	}

	const int rc = weir_search_outward(stays_paused, &search,
					   weir_time_before(xoff_bytes, gap_bytes) / step_bytes,
					   xoff_bytes / step_bytes, &steps);

	*level_bytes = steps * step_bytes;
	return rc;
}

static int measure_xon(const struct weir_fill *fill, uint64_t xoff_bytes)
{
	struct weir_case *c = fill->c;
	const double expected_bytes = expected_xon_bytes(c);
	const uint64_t gap_bytes =
		weir_dut_threshold_bytes(c->tester, WEIR_PFC_SENDER, c->priority, 1) -
		(uint64_t)expected_bytes;
	uint64_t paused_bytes;
	const int rc =
		weir_fill_find_xon(fill, xoff_bytes, gap_bytes, fill->charge_bytes, &paused_bytes);

	if (rc == 0 && paused_bytes == 0)
		weir_case_note(c, "the device sends no XON, and lets its pauses run out");
	else if (rc == 0 && paused_bytes != WEIR_NEVER)
		judge_level(fill, "the XON point", "xon_bytes", paused_bytes - fill->charge_bytes,
			    expected_bytes);
	return rc;
}

struct sharing {
	double alpha;
	double shared_bytes;
};

/*
 * Solves for alpha and the shared size. At XOFF a priority group holds alpha times the free space.
 * That gives one equation for a lone sender, and one for the last of several to be paused, when
 * each of the others holds one frame more.
 */
static struct sharing solve(const struct weir_fill *fill, double one_bytes, double each_bytes)
{
	const double used_bytes =
		fill->senders * each_bytes + (double)((fill->senders - 1) * fill->charge_bytes);
	const double alpha = (one_bytes - each_bytes) / (used_bytes - one_bytes);

	return (struct sharing){alpha, one_bytes / alpha + one_bytes};
}

bool weir_fill_solve_sharing(const struct weir_fill *fill, uint64_t one_bytes, uint64_t each_bytes,
			     double reserve_bytes, struct weir_sharing *sharing)
{
	/* Each threshold lies somewhere in the step below its level. */
	const double half = (double)fill->step_bytes / 2;
	const double one = (double)one_bytes - reserve_bytes - half;
	const double each = (double)each_bytes - reserve_bytes - half;
	const double doubt = half + (fill->c->tester->live ? LIVE_DOUBT_STEPS * 2 * half : 0);
	const struct sharing found = solve(fill, one, each);
	const struct sharing high = solve(fill, one + doubt, each - doubt);
	const struct sharing low = solve(fill, one - doubt, each + doubt);
	/* The device rounds its threshold to cells too. */
	const double rounding_bytes = 2 * half * (1 + 1 / found.alpha);

	*sharing = (struct weir_sharing){
		.alpha = found.alpha,
		.alpha_error = high.alpha - found.alpha,
		.shared_bytes = found.shared_bytes,
		.shared_error_bytes = low.shared_bytes - found.shared_bytes + rounding_bytes,
	};
	return low.alpha > 0 && high.alpha > 0;
}

static void judge_sharing(const struct weir_fill *fill, uint64_t one_bytes, uint64_t each_bytes)
{
	struct weir_case *c = fill->c;
	const struct weir_class_spec *class =
		weir_dut_class(c->tester, WEIR_PFC_SENDER, c->priority);
	const double alpha = weir_dut_alpha(c->tester, WEIR_PFC_SENDER, c->priority);
	const double shared_bytes = (double)weir_dut_shared_bytes(c->tester);
	struct weir_sharing found;

	if (class->limit_bytes != 0 ||
	    !weir_fill_solve_sharing(fill, one_bytes, each_bytes, (double)class->reserve_bytes,
				     &found)) {
		weir_case_note(c,
			       "the XOFF point does not follow the free space, so it shows neither "
			       "alpha nor the shared size");
		return;
	}
	weir_case_compare(c, "alpha", "alpha", found.alpha, found.alpha_error, alpha,
			  TOLERANCE * alpha);
	weir_case_compare(c, "the shared buffer", "shared_bytes", found.shared_bytes,
			  found.shared_error_bytes, shared_bytes, TOLERANCE * shared_bytes);
}

static int measure_sharing(struct weir_case *c, uint64_t one_bytes)
{
	const struct weir_fill fill = weir_fill_plan(c, WEIR_FILL_MAX_SENDERS);
	const unsigned int senders = fill.senders;
	const uint64_t expected_bytes =
		weir_dut_threshold_bytes(c->tester, WEIR_PFC_SENDER, c->priority, senders);
	const uint64_t alone_bytes =
		weir_dut_threshold_bytes(c->tester, WEIR_PFC_SENDER, c->priority, 1);
	uint64_t each_bytes;

	if (senders < 2) {
		weir_case_note(c, "alpha and the shared size need three ports, two of them with "
				  "the same thresholds");
		return 0;
	}
	if (expected_bytes / fill.charge_bytes + 4 > fill.limit_frames) {
		weir_case_note(
			c,
			"the other ports cannot reach XOFF in the time that a queue may be held");
		return 0;
	}

	int rc = weir_fill_find_xoff(&fill, weir_muldiv(expected_bytes, one_bytes, alone_bytes + 1),
				     &each_bytes);

	if (rc != 0)
		return rc;
	judge_level(&fill, "the XOFF point with several ports loaded", "loaded_xoff_bytes",
		    each_bytes, (double)expected_bytes);
	judge_sharing(&fill, one_bytes, each_bytes);
	return 0;
}

static int measure(struct weir_attempt *attempt)
{
	struct weir_case *c = attempt->c;
	static const char *const keys[] = {"xoff_bytes", "xon_bytes", "loaded_xoff_bytes", "alpha",
					   "shared_bytes"};
	const struct weir_fill fill = weir_fill_plan(c, 1);
	const uint64_t expected_bytes =
		weir_dut_threshold_bytes(c->tester, WEIR_PFC_SENDER, c->priority, 1);
	uint64_t xoff_bytes;

	for (size_t i = 0; i < RTE_DIM(keys); i++)
		weir_case_measured(c, keys[i], NAN, NAN);

	int rc = weir_fill_find_xoff(&fill, expected_bytes, &xoff_bytes);

	if (rc == 0) {
		judge_level(&fill, "the XOFF point", "xoff_bytes", xoff_bytes,
			    (double)expected_bytes);
		rc = measure_sharing(c, xoff_bytes);
	}
	if (rc == 0)
		rc = measure_xon(&fill, xoff_bytes);
	return RTE_MIN(rc, 0);
}

int weir_pfc_thresholds(struct weir_case *c)
{
	return weir_case_retry_on_stall(c, measure, NULL);
}
