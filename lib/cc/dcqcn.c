/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * DCQCN (Zhu et al., SIGCOMM 2015, section 3.1), with the options that NVIDIA's NICs add. Its
 * timers are not run: what they would have done is worked out when the queue pair is next used.
 */
#include "cc/dcqcn.h"

#include <sys/param.h>

#define ONE (UINT32_C(1) << WEIR_DCQCN_BITS)
#define MAX_PERIOD_PS (3600 * WEIR_S)
#define MBPS UINT64_C(1000000)

_Static_assert(sizeof(struct weir_dcqcn_spec) <= WEIR_CC_CONFIG_BYTES, "the config must fit");

/* In the order of the choices of `preset`. */
static const struct weir_dcqcn_spec dcqcn_presets[] = {
	{
		.cnp_interval_ps = 4 * WEIR_US,
		.cut_interval_ps = 4 * WEIR_US,
		.first_cnp_share = 0.85,
		.alpha_period_ps = WEIR_US,
		.periodic_alpha = true,
		.g = 5.0 / 1024,
		.initial_alpha = 1023.0 / 1024,
		.min_cut_factor = 0.5,
		.increase_period_ps = 300 * WEIR_US,
		.increase_bytes = UINT64_C(32767) * 64,
		.fast_recovery_steps = 1,
		.additive_bps = 5 * MBPS,
		.hyper_bps = 50 * MBPS,
		.min_rate_bps = MBPS,
	},
	{
		.cnp_interval_ps = 50 * WEIR_US,
		.first_cnp_share = 1,
		.alpha_period_ps = 55 * WEIR_US,
		.g = 1.0 / 256,
		.initial_alpha = 1,
		.min_cut_factor = 0.5,
		.clamp_target = true,
		.increase_period_ps = 55 * WEIR_US,
		.increase_bytes = 10000000,
		.fast_recovery_steps = 5,
		.hyper_needs_both = true,
		.additive_bps = 40 * MBPS,
		.hyper_bps = 200 * MBPS,
		.min_rate_bps = MBPS,
	},
};

#define PRESET_KEY \
	.name = "preset", .type = WEIR_KEY_CHOICE, .choices = WEIR_CHOICES("nvidia", "paper")

#define KEY(key, kind, field) WEIR_KEY(key, kind, struct weir_dcqcn_spec, field)
const struct weir_key weir_dcqcn_keys[] = {
	{PRESET_KEY},
	{KEY("cnp_interval", TIME, cnp_interval_ps), .max = MAX_PERIOD_PS},
	{KEY("cut_interval", TIME, cut_interval_ps), .max = MAX_PERIOD_PS},
	{.name = "first_cnp_rate"},
	{KEY("alpha_period", TIME, alpha_period_ps), .min = WEIR_NS, .max = MAX_PERIOD_PS},
	{KEY("periodic_alpha", BOOL, periodic_alpha)},
	{KEY("g", REAL, g), .high = 1},
	{KEY("initial_alpha", REAL, initial_alpha), .high = 1},
	{KEY("min_cut_factor", REAL, min_cut_factor), .high = 1},
	{KEY("clamp_target", BOOL, clamp_target)},
	{KEY("increase_period", TIME, increase_period_ps), .min = WEIR_NS, .max = MAX_PERIOD_PS},
	{KEY("increase_bytes", SIZE, increase_bytes), .min = 1, .max = INT64_C(1) << 40},
	{KEY("fast_recovery_steps", INTEGER, fast_recovery_steps), .max = 1000000},
	{KEY("hyper_needs_both", BOOL, hyper_needs_both)},
	{KEY("additive", RATE, additive_bps), .max = WEIR_MAX_SPEED_BPS},
	{KEY("hyper", RATE, hyper_bps), .max = WEIR_MAX_SPEED_BPS},
	{KEY("min_rate", RATE, min_rate_bps), .min = WEIR_CC_MIN_RATE_BPS,
	 .max = WEIR_MAX_SPEED_BPS},
	{0},
};
#undef KEY

static int read_first_cnp_rate(const struct weir_setting *rate, struct weir_dcqcn_spec *dcqcn,
			       struct weir_error *err)
{
	static const struct weir_key rate_key = {
		WEIR_KEY("first_cnp_rate", RATE, struct weir_dcqcn_spec, first_cnp_bps),
		.min = WEIR_CC_MIN_RATE_BPS, .max = WEIR_MAX_SPEED_BPS};
	double percent;

	if (rate == NULL || weir_value_read(rate, &rate_key, dcqcn, err) == 0)
		return 0;
	if (rate->text == NULL || !weir_value_percent(rate->text, &percent) || percent <= 0 ||
	    percent > 100)
		return weir_setting_reject(
			rate, err,
			"a rate from 1 kb/s to 3.2 Tb/s, or a share of line rate above 0%% and up "
			"to 100%%, as in \"50G\" or \"85%%\"");
	dcqcn->first_cnp_share = percent / 100;
	return 0;
}

static int read_special_keys(struct weir_cc_settings group, void *config, struct weir_error *err)
{
	const struct weir_key preset_key = {PRESET_KEY, .bytes = sizeof(uint32_t)};
	const struct weir_setting *named = weir_cc_given(group, "preset");
	struct weir_dcqcn_spec *spec = config;
	uint32_t preset = 0;
	const int rc = named != NULL ? weir_value_read(named, &preset_key, &preset, err) : 0;

	*spec = dcqcn_presets[preset];
	return rc ?: read_first_cnp_rate(weir_cc_given(group, "first_cnp_rate"), spec, err);
}

static struct weir_cc_feedback feedback(const void *config)
{
	const struct weir_dcqcn_spec *spec = config;

	return (struct weir_cc_feedback){.sends_cnps = true,
					 .cnp_interval_ps = spec->cnp_interval_ps};
}

static uint32_t to_fraction(double value)
{
	return (uint32_t)(value * ONE);
}

static uint64_t scale(uint64_t value, uint32_t fraction)
{
	return (uint64_t)((unsigned __int128)value * fraction >> WEIR_DCQCN_BITS);
}

static void init(struct weir_cc *cc, const void *config, const struct weir_cc_path *path)
{
	struct weir_dcqcn *qp = (struct weir_dcqcn *)cc;

	cc->rate_bps = path->line_bps;
	qp->spec = config;
	qp->line_bps = path->line_bps;
	qp->target_bps = path->line_bps;
	qp->alpha_ps = WEIR_NEVER;
	qp->alpha = to_fraction(qp->spec->initial_alpha);
	qp->g = to_fraction(qp->spec->g);
	qp->min_cut_factor = to_fraction(qp->spec->min_cut_factor);
}

/* One increase event. The first F of each counter are fast recovery, with the target unchanged. */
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
	qp->cc.rate_bps = (qp->cc.rate_bps + qp->target_bps + 1) / 2;
	if (qp->cc.rate_bps == qp->line_bps)
		qp->cc.rate_rises_ps = WEIR_NEVER;
}

/* Applies the timer's increases up to `until_ps`. The loop ends once the rate is line rate. */
static void run_increase_timer(struct weir_dcqcn *qp, uint64_t until_ps)
{
	while (qp->cc.rate_rises_ps <= until_ps) {
		qp->cc.rate_rises_ps += qp->spec->increase_period_ps;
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
		qp->target_bps = qp->cc.rate_bps;
	qp->cc.rate_bps =
		MAX(scale(qp->cc.rate_bps, factor), MIN(spec->min_rate_bps, qp->cc.rate_bps));
	qp->cut_pending = false;
	qp->may_cut_ps = at_ps + spec->cut_interval_ps;
	qp->cc.rate_rises_ps = at_ps + spec->increase_period_ps;
	qp->bytes = 0;
	qp->timer_stage = 0;
	qp->byte_stage = 0;
}

static void set_timer(struct weir_dcqcn *qp)
{
	qp->cc.timer_ps = MIN(qp->cc.rate_rises_ps, qp->cut_pending ? qp->may_cut_ps : WEIR_NEVER);
}

static void on_timer(struct weir_cc *cc, uint64_t now_ps)
{
	struct weir_dcqcn *qp = (struct weir_dcqcn *)cc;

	if (qp->cut_pending && qp->may_cut_ps <= now_ps) {
		run_increase_timer(qp, qp->may_cut_ps);
		update_alpha(qp, qp->may_cut_ps);
		cut(qp, qp->may_cut_ps);
	}
	run_increase_timer(qp, now_ps);
	set_timer(qp);
}

/* The byte counter runs only while the rate is limited. */
static void on_sent(struct weir_cc *cc, uint32_t wire_bytes)
{
	struct weir_dcqcn *qp = (struct weir_dcqcn *)cc;

	if (qp->cc.rate_rises_ps == WEIR_NEVER)
		return;
	qp->bytes += wire_bytes;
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

	qp->cc.rate_bps = MIN(MAX(first_bps, spec->min_rate_bps), qp->line_bps);
	qp->target_bps = qp->cc.rate_bps;
	qp->cc.rate_rises_ps = now_ps + spec->increase_period_ps;
	if (qp->cc.rate_bps < qp->line_bps)
		qp->may_cut_ps = now_ps + spec->cut_interval_ps;
	qp->alpha_ps = now_ps;
}

static void on_cnp(struct weir_cc *cc, uint64_t now_ps)
{
	struct weir_dcqcn *qp = (struct weir_dcqcn *)cc;
	const bool is_first = qp->alpha_ps == WEIR_NEVER;

	if (is_first)
		start_limiting(qp, now_ps);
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
	set_timer(qp);
}

const struct weir_cc_algorithm weir_cc_dcqcn = {
	.name = "dcqcn",
	.runs_on_nics = true,
	.state_bytes = sizeof(struct weir_dcqcn),
	.keys = weir_dcqcn_keys,
	.read_special_keys = read_special_keys,
	.feedback = feedback,
	.init = init,
	.on_timer = on_timer,
	.on_sent = on_sent,
	.on_cnp = on_cnp,
};
