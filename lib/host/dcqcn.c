/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * DCQCN (Zhu et al., SIGCOMM 2015, section 3.1), with the options that NVIDIA's NICs add. Its two
 * timers are not run: what they would have done is worked out when the queue pair is next used.
 */
#include "host/congestion.h"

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
static void catch_up(struct weir_dcqcn *qp, uint64_t now_ps)
{
	while (qp->increase_ps <= now_ps) {
		qp->increase_ps += qp->spec->increase_period_ps;
		increase(qp, &qp->timer_stage);
	}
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

/* Equation 2, once for each whole period that had no CNP. */
static void decay_alpha(struct weir_dcqcn *qp, uint64_t now_ps)
{
	uint64_t periods = weir_time_before(now_ps, qp->alpha_ps) / qp->spec->alpha_period_ps;

	for (uint32_t factor = ONE - qp->g; periods != 0; periods /= 2) {
		if (periods % 2 != 0)
			qp->alpha = (uint32_t)scale(qp->alpha, factor);
		factor = (uint32_t)scale(factor, factor);
	}
	qp->alpha_ps = now_ps;
}

/* Equation 1. */
static void notified(union weir_congestion_state *state, uint64_t now_ps)
{
	struct weir_dcqcn *qp = &state->dcqcn;
	const struct weir_dcqcn_spec *spec = qp->spec;

	catch_up(qp, now_ps);
	decay_alpha(qp, now_ps);
	if (now_ps >= qp->may_cut_ps) {
		uint32_t factor = MAX(ONE - qp->alpha / 2, qp->min_cut_factor);

		if (spec->clamp_target || qp->timer_stage > 0)
			qp->target_bps = qp->rate_bps;
		qp->rate_bps =
			MAX(scale(qp->rate_bps, factor), MIN(spec->min_rate_bps, qp->rate_bps));
		qp->may_cut_ps = now_ps + spec->cut_interval_ps;
		qp->increase_ps = now_ps + spec->increase_period_ps;
		qp->bytes = 0;
		qp->timer_stage = 0;
		qp->byte_stage = 0;
	}
	qp->alpha = (uint32_t)scale(qp->alpha, ONE - qp->g) + qp->g;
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
