/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * TIMELY. The sender times one frame in each round trip. Below one threshold it speeds up, above
 * another it slows down, and between them it goes by whether the round trip is growing.
 */
#include "cc/timely.h"

#include <math.h>

/* 10 Mb/s for each 10G. */
#define ADDITIVE_SHARE 0.001
#define MIN_RATE_SHARE 0.01
/* The automatic low_rtt allows a queue of one round trip, but of at least so many frames. */
#define LEAST_QUEUE_FRAMES 16
/* The automatic high_rtt allows so many times that queue. */
#define HIGH_QUEUES 10
#define MAX_RTT_PS (10 * WEIR_S)

_Static_assert(sizeof(struct weir_timely_spec) <= WEIR_CC_CONFIG_BYTES, "the config must fit");

#define KEY(key, kind, field) WEIR_KEY(key, kind, struct weir_timely_spec, field)
#define AUTO .preset = "auto", .word = "auto"
const struct weir_key weir_timely_keys[] = {
	{KEY("low_rtt", TIME, low_rtt_ps), AUTO, .max = MAX_RTT_PS},
	{KEY("high_rtt", TIME, high_rtt_ps), AUTO, .min = WEIR_NS, .max = MAX_RTT_PS},
	{KEY("gradient_rtt", TIME, gradient_rtt_ps), AUTO, .min = WEIR_NS, .max = MAX_RTT_PS},
	{KEY("alpha", REAL, alpha), .preset = "7/8", .high = 1},
	{KEY("beta", REAL, beta), .preset = "0.8", .high = 1},
	{KEY("additive", RATE, additive_bps), AUTO, .max = WEIR_MAX_SPEED_BPS},
	{KEY("hyper_after", INTEGER, hyper_after), .preset = "5", .max = 1000000},
	{KEY("hyper_factor", INTEGER, hyper_factor), .preset = "5", .min = 1, .max = 1000},
	{KEY("min_rate", RATE, min_rate_bps), AUTO, .min = WEIR_CC_MIN_RATE_BPS,
	 .max = WEIR_MAX_SPEED_BPS},
	{0},
};
#undef AUTO
#undef KEY

/* Reads the keys, and checks what their table cannot: that low_rtt is not above high_rtt. */
static int check_thresholds(struct weir_cc_settings group, void *config, struct weir_error *err)
{
	const struct weir_timely_spec *spec = config;
	const int rc = weir_keys_read(group.profile, weir_timely_keys, config, err)
			       ?: weir_keys_read(group.job, weir_timely_keys, config, err);

	if (rc == 0 && spec->low_rtt_ps != WEIR_CC_AUTO && spec->low_rtt_ps > spec->high_rtt_ps)
		return WEIR_REFUSE(weir_cc_given(group, "high_rtt"), err,
				   "it must be at least low_rtt");
	return rc;
}

static struct weir_cc_feedback feedback(const void *config)
{
	(void)config;
	return (struct weir_cc_feedback){.needs_rtt = true};
}

static double time_or(uint64_t given_ps, double automatic_ps)
{
	return given_ps != WEIR_CC_AUTO ? (double)given_ps : automatic_ps;
}

static void init(struct weir_cc *cc, const void *config, const struct weir_cc_path *path)
{
	struct weir_timely *qp = (struct weir_timely *)cc;
	const struct weir_timely_spec *spec = config;
	const double base_ps = (double)path->base_rtt_ps;
	const double queue_ps = fmax(base_ps, LEAST_QUEUE_FRAMES * 8.0 * path->frame_bytes *
						      (double)WEIR_S / (double)path->line_bps);

	qp->spec = spec;
	qp->line_bps = (double)path->line_bps;
	qp->additive_bps = weir_cc_rate_or_share(spec->additive_bps, ADDITIVE_SHARE, path);
	qp->min_bps = weir_cc_rate_or_share(spec->min_rate_bps, MIN_RATE_SHARE, path);
	qp->low_rtt_ps =
		fmin(time_or(spec->low_rtt_ps, base_ps + queue_ps), (double)spec->high_rtt_ps);
	qp->high_rtt_ps = time_or(spec->high_rtt_ps, qp->low_rtt_ps + (HIGH_QUEUES - 1) * queue_ps);
	qp->gradient_rtt_ps = time_or(spec->gradient_rtt_ps, base_ps + queue_ps);
	cc->rate_bps = path->line_bps;
}

static double next_rate_bps(struct weir_timely *qp, double rtt_ps)
{
	const struct weir_timely_spec *spec = qp->spec;
	const double rate_bps = (double)qp->cc.rate_bps;
	const bool is_high = rtt_ps > qp->high_rtt_ps;

	if (rtt_ps < qp->low_rtt_ps || (!is_high && qp->change_ps <= 0)) {
		const bool is_hyper = qp->increases >= spec->hyper_after;

		qp->increases += !is_hyper;
		return rate_bps + qp->additive_bps * (is_hyper ? spec->hyper_factor : 1);
	}
	qp->increases = 0;
	return rate_bps * (1 - spec->beta * (is_high ? 1 - qp->high_rtt_ps / rtt_ps
						     : qp->change_ps / qp->gradient_rtt_ps));
}

static void on_ack(struct weir_cc *cc, const struct weir_cc_ack *ack)
{
	struct weir_timely *qp = (struct weir_timely *)cc;
	const double rtt_ps = (double)ack->rtt_ps;

	if (ack->rtt_ps == 0)
		return;
	if (qp->last_rtt_ps != 0) {
		qp->change_ps += qp->spec->alpha * (rtt_ps - qp->last_rtt_ps - qp->change_ps);
		cc->rate_bps =
			(uint64_t)fmin(fmax(next_rate_bps(qp, rtt_ps), qp->min_bps), qp->line_bps);
	}
	qp->last_rtt_ps = rtt_ps;
}

const struct weir_cc_algorithm weir_cc_timely = {
	.name = "timely",
	.state_bytes = sizeof(struct weir_timely),
	.keys = weir_timely_keys,
	.read_special_keys = check_thresholds,
	.feedback = feedback,
	.init = init,
	.on_ack = on_ack,
};
