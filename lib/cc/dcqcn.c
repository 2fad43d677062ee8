/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * DCQCN (Zhu et al., SIGCOMM 2015, section 3.1), with the options that NVIDIA's NICs add. Its
 * timers are not run: what they would have done is worked out when the queue pair is next used.
 */
#include "cc/congestion.h"

#include <sys/param.h>

#include "base/time.h"

#define ONE (UINT32_C(1) << WEIR_DCQCN_BITS)

static uint32_t to_fraction(double value)
{
	return (uint32_t)(value * ONE);
}

static uint64_t scale(uint64_t value, uint32_t fraction)
{
	return (uint64_t)((unsigned __int128)value * fraction >> WEIR_DCQCN_BITS);
}

static void init(union weir_congestion_state *state, const struct weir_transport_spec *spec,
		 uint64_t line_bps)
{
	state->dcqcn = (struct weir_dcqcn){
		.spec = &spec->dcqcn,
		.line_bps = line_bps,
		.rate_bps = line_bps,
		.target_bps = line_bps,
		.increase_ps = WEIR_NEVER,
		.alpha_ps = WEIR_NEVER,

		.alpha = to_fraction(spec->dcqcn.initial_alpha),
		.g = to_fraction(spec->dcqcn.g),
		.min_cut_factor = to_fraction(spec->dcqcn.min_cut_factor),
	};
}

/* One increase event. Each counter's first F events are fast recovery, which leaves the target. */
static void increase(struct weir_dcqcn *qp, uint32_t *stage)
{
	const struct weir_dcqcn_spec *spec = qp->spec;

	if (*stage < UINT32_MAX)
		++*stage;

	uint32_t most = MAX(qp->timer_stage, qp->byte_stage);
	uint32_t least = MIN(qp->timer_stage, qp->byte_stage);
	uint32_t steps = spec->fast_recovery_steps;

	if (spec->hyper_needs_both ? least > steps : most > steps + 1)
		qp->target_bps += spec->hyper_bps;
	else if (most > steps)
		qp->target_bps += spec->additive_bps;
	qp->target_bps = MIN(qp->target_bps, qp->line_bps);
	qp->rate_bps = (qp->rate_bps + qp->target_bps + 1) / 2;
	if (qp->rate_bps == qp->line_bps)
		qp->increase_ps = WEIR_NEVER;
}

/* After a long silence this ends early, on reaching line rate. */
static void run_increase_timer(struct weir_dcqcn *qp, uint64_t until_ps)
{
	while (qp->increase_ps <= until_ps) {
		qp->increase_ps += qp->spec->increase_period_ps;
		increase(qp, &qp->timer_stage);
	}
}

static void raise_alpha(struct weir_dcqcn *qp)
{
	qp->alpha = (uint32_t)scale(qp->alpha, ONE - qp->g) + qp->g;
}

/* Ends each of alpha's periods that is over. One without a CNP lowers alpha, by equation 2. */
static void update_alpha(struct weir_dcqcn *qp, uint64_t now_ps)
{
	uint64_t periods = weir_time_before(now_ps, qp->alpha_ps) / qp->spec->alpha_period_ps;

	qp->alpha_ps += periods * qp->spec->alpha_period_ps;
	if (periods > 0 && qp->cnp_in_period) {
		raise_alpha(qp);
		qp->cnp_in_period = false;
		periods--;
	}
	for (uint32_t factor = ONE - qp->g; periods != 0; periods /= 2) {
		if (periods % 2 != 0)
			qp->alpha = (uint32_t)scale(qp->alpha, factor);
		factor = (uint32_t)scale(factor, factor);
	}
}

/* Equation 1. Alpha and the increase timer must have been brought up to `at_ps`. */
static void cut(struct weir_dcqcn *qp, uint64_t at_ps)
{
	const struct weir_dcqcn_spec *spec = qp->spec;
	const uint32_t factor = MAX(ONE - qp->alpha / 2, qp->min_cut_factor);

	if (spec->clamp_target || qp->timer_stage > 0 || qp->byte_stage > 0)
		qp->target_bps = qp->rate_bps;
	qp->rate_bps = MAX(scale(qp->rate_bps, factor), MIN(spec->min_rate_bps, qp->rate_bps));
	qp->cut_pending = false;
	qp->may_cut_ps = at_ps + spec->cut_interval_ps;
	qp->increase_ps = at_ps + spec->increase_period_ps;
	qp->bytes = 0;
	qp->timer_stage = 0;
	qp->byte_stage = 0;
}

static void make_pending_cut(struct weir_dcqcn *qp)
{
	run_increase_timer(qp, qp->may_cut_ps);
	update_alpha(qp, qp->may_cut_ps);
	cut(qp, qp->may_cut_ps);
}

static inline void catch_up(struct weir_dcqcn *qp, uint64_t now_ps)
{
	if (qp->cut_pending && qp->may_cut_ps <= now_ps)
		make_pending_cut(qp);
	run_increase_timer(qp, now_ps);
}

static struct weir_rate rate(union weir_congestion_state *state, uint64_t now_ps)
{
	struct weir_dcqcn *qp = &state->dcqcn;

	catch_up(qp, now_ps);
	return (struct weir_rate){qp->rate_bps, qp->increase_ps};
}

static void sent(union weir_congestion_state *state, uint32_t bytes, uint64_t now_ps)
{
	struct weir_dcqcn *qp = &state->dcqcn;

	catch_up(qp, now_ps);
	if (qp->increase_ps == WEIR_NEVER)
		return;
	qp->bytes += bytes;
	if (qp->bytes >= qp->spec->increase_bytes) {
		qp->bytes = 0;
		increase(qp, &qp->byte_stage);
	}
}

/* The first CNP sets both rates and starts the timers. A lower rate starts a cut interval too. */
static void start_limiting(struct weir_dcqcn *qp, uint64_t now_ps)
{
	const struct weir_dcqcn_spec *spec = qp->spec;
	const uint64_t first_bps =
		spec->first_cnp_bps ?: (uint64_t)(spec->first_cnp_share * (double)qp->line_bps);

	qp->rate_bps = MIN(MAX(first_bps, spec->min_rate_bps), qp->line_bps);
	qp->target_bps = qp->rate_bps;
	qp->increase_ps = now_ps + spec->increase_period_ps;
	if (qp->rate_bps < qp->line_bps)
		qp->may_cut_ps = now_ps + spec->cut_interval_ps;
	qp->alpha_ps = now_ps;
}

static void notified(union weir_congestion_state *state, uint64_t now_ps)
{
	struct weir_dcqcn *qp = &state->dcqcn;
	const bool is_first = qp->alpha_ps == WEIR_NEVER;

	if (is_first)
		start_limiting(qp, now_ps);
	catch_up(qp, now_ps);
	update_alpha(qp, now_ps);
	if (now_ps >= qp->may_cut_ps)
		cut(qp, now_ps);
	else
		qp->cut_pending = true;
	if (qp->spec->periodic_alpha) {
		/* The first CNP's effect on alpha is its initial value. */
		qp->cnp_in_period = !is_first;
	} else {
		raise_alpha(qp);
		qp->alpha_ps = now_ps;
	}
}

/* A mark within the interval after a CNP is answered when that interval ends. */
static uint64_t cnp_due(const union weir_congestion_state *state)
{
	return state->dcqcn.may_notify_ps;
}

static void cnp_sent(union weir_congestion_state *state, uint64_t now_ps)
{
	state->dcqcn.may_notify_ps = now_ps + state->dcqcn.spec->cnp_interval_ps;
}

const struct weir_congestion_ops weir_dcqcn_ops = {
	.init = init,
	.rate = rate,
	.sent = sent,
	.notified = notified,
	.cnp_due = cnp_due,
	.cnp_sent = cnp_sent,
};
