/* SPDX-License-Identifier: BSD-3-Clause */
/* DCQCN against a model that runs every timer, and its CNPs on the wire. */
#include <inttypes.h>
#include <math.h>

#include "cc/dcqcn.h"
#include "rig.h"

#define LINE_BPS 100e9
#define DCQCN "transport.congestion=dcqcn"
#define PAPER "transport.dcqcn.preset=paper"
#define NVIDIA "transport.dcqcn.preset=nvidia"

/* The reaction point in floating point, a microsecond at a time. It sleeps until its first CNP. */
struct model {
	const struct weir_dcqcn_spec *spec;
	bool awake, cnp_for_alpha, cnp_for_cut;
	double rate_bps, target_bps, alpha;
	uint64_t alpha_timer_ps, since_cut_ps, bytes;
	uint32_t timer_events, byte_events;
};

static void model_increase(struct model *m)
{
	const uint32_t f = m->spec->fast_recovery_steps, t = m->timer_events, b = m->byte_events;

	if (m->spec->hyper_needs_both ? t > f && b > f : t > f + 1 || b > f + 1)
		m->target_bps += (double)m->spec->hyper_bps;
	else if (t > f || b > f)
		m->target_bps += (double)m->spec->additive_bps;
	m->target_bps = fmin(m->target_bps, LINE_BPS);
	m->rate_bps = (m->rate_bps + m->target_bps) / 2;
}

static void model_cut_if_due(struct model *m)
{
	if (!m->cnp_for_cut || m->since_cut_ps < m->spec->cut_interval_ps)
		return;
	if (m->spec->clamp_target || m->timer_events + m->byte_events > 0)
		m->target_bps = m->rate_bps;
	m->rate_bps = fmax(m->rate_bps * fmax(1 - m->alpha / 2, m->spec->min_cut_factor),
			   (double)m->spec->min_rate_bps);
	m->since_cut_ps = m->bytes = m->timer_events = m->byte_events = 0;
	m->cnp_for_cut = false;
}

static void model_tick(struct model *m)
{
	if (!m->awake)
		return;
	m->alpha_timer_ps += WEIR_US;
	m->since_cut_ps += WEIR_US;
	if (m->alpha_timer_ps % m->spec->alpha_period_ps == 0) {
		m->alpha = (1 - m->spec->g) * m->alpha + (m->cnp_for_alpha ? m->spec->g : 0);
		m->cnp_for_alpha = false;
	}
	if (m->since_cut_ps % m->spec->increase_period_ps == 0) {
		m->timer_events++;
		model_increase(m);
	}
	model_cut_if_due(m);
}

static void model_send(struct model *m, uint32_t bytes)
{
	m->bytes += bytes;
	if (m->awake && m->bytes >= m->spec->increase_bytes) {
		m->bytes = 0;
		m->byte_events++;
		model_increase(m);
	}
}

static void model_notify(struct model *m)
{
	if (!m->awake) {
		m->rate_bps = m->target_bps = m->spec->first_cnp_share * LINE_BPS;
		m->bytes = 0;
		m->since_cut_ps = m->rate_bps < LINE_BPS ? 0 : m->spec->cut_interval_ps;
	}
	m->cnp_for_cut = true;
	model_cut_if_due(m);
	if (m->spec->periodic_alpha) {
		m->cnp_for_alpha = m->awake;
	} else {
		m->alpha = (1 - m->spec->g) * m->alpha + m->spec->g;
		m->alpha_timer_ps = 0;
	}
	m->awake = true;
}

/* Spells of 20 ms, each with its own odds of a CNP and of data; some are silent. */
static void compare_with_model(const struct weir_cc_spec *spec, uint64_t seed)
{
	const struct weir_dcqcn_spec *config = (const void *)spec->config;
	struct weir_rng rng = weir_rng_seed(seed, WEIR_RNG_TEST, 0);
	struct model model = {.spec = config,
			      .rate_bps = LINE_BPS,
			      .target_bps = LINE_BPS,
			      .alpha = config->initial_alpha};
	struct weir_dcqcn lazy = {0};
	struct weir_cc *cc =
		weir_cc_init(&lazy, spec, &(struct weir_cc_path){.line_bps = LINE_BPS});
	uint64_t cnp_odds = 0, send_odds = 0;

	for (uint64_t now_ps = 0; now_ps < 400 * WEIR_MS; now_ps += WEIR_US) {
		if (now_ps % (20 * WEIR_MS) == 0) {
			cnp_odds = UINT64_C(4) << weir_rng_below(&rng, 16);
			send_odds = UINT64_C(1) << 5 * weir_rng_below(&rng, 4);
		}
		model_tick(&model);
		if (weir_rng_below(&rng, cnp_odds) == 0) {
			model_notify(&model);
			weir_cc_run_timer(cc, now_ps);
			cc->algorithm->on_cnp(cc, now_ps);
		}
		if (weir_rng_below(&rng, send_odds) != 0)
			continue;
		model_send(&model, 9000);
		weir_cc_run_timer(cc, now_ps);
		cc->algorithm->on_sent(cc, 9000);
		if (fabs((double)cc->rate_bps / model.rate_bps - 1) > 1e-3)
			fail_msg("seed %" PRIu64 " at %" PRIu64 " us: %" PRIu64 " b/s, not %.0f",
				 seed, now_ps / WEIR_US, cc->rate_bps, model.rate_bps);
		assert_true(cc->rate_rises_ps > now_ps);
	}
}

static void lazy_timers_match_periodic_ones(UNUSED void **state)
{
	for (uint64_t seed = 0; seed < 20; seed++) {
		struct rig *rig = seed < 16 ? RIG(DCQCN, seed % 2 != 0 ? PAPER : NVIDIA)
					    : RIG(DCQCN, seed % 2 != 0 ? PAPER : NVIDIA,
						  "transport.dcqcn.alpha_period=7us",
						  "transport.dcqcn.cut_interval=90us",
						  "transport.dcqcn.increase_period=40us");

		compare_with_model(&rig->spec.profile.jobs[0].transport.cc, seed);
		rig_destroy(rig);
	}
}

/* A sender's state under the "nvidia" preset, with one key changed. */
struct reaction {
	struct rig *rig;
	struct weir_dcqcn state;
};

static struct reaction reaction_with(const char *override)
{
	struct reaction reaction = {.rig = RIG(DCQCN, NVIDIA, override)};

	weir_cc_init(&reaction.state, &reaction.rig->spec.profile.jobs[0].transport.cc,
		     &(struct weir_cc_path){.line_bps = LINE_BPS});
	return reaction;
}

static struct weir_cc *cc_at(struct reaction *reaction, uint64_t now_us)
{
	weir_cc_run_timer(&reaction->state.cc, now_us * WEIR_US);
	return &reaction->state.cc;
}

static void notify_at(struct reaction *reaction, uint64_t now_us)
{
	reaction->state.cc.algorithm->on_cnp(cc_at(reaction, now_us), now_us * WEIR_US);
}

static void assert_gbps_at(struct reaction *reaction, uint64_t now_us, double gbps)
{
	assert_in_range(cc_at(reaction, now_us)->rate_bps, gbps * 0.9999e9, gbps * 1.0001e9);
}

static void the_first_cnp_sets_both_rates_and_its_cut_follows(UNUSED void **state)
{
	const char *const overrides[] = {NVIDIA, "transport.dcqcn.first_cnp_rate=40%",
					 "transport.dcqcn.first_cnp_rate=10G",
					 "transport.dcqcn.first_cnp_rate=99G"};
	const double first_gbps[] = {85, 40, 10, 99};
	const double alpha = 1023.0 / 1024 * pow(1019.0 / 1024, 4);

	for (size_t i = 0; i < RTE_DIM(overrides); i++) {
		struct reaction reaction = reaction_with(overrides[i]);

		notify_at(&reaction, 10);
		assert_gbps_at(&reaction, 13, first_gbps[i]);
		assert_gbps_at(&reaction, 14, first_gbps[i] * (1 - alpha / 2));
		/* Fast recovery goes halfway to the target, which is not line rate. */
		assert_gbps_at(&reaction, 314, first_gbps[i] * (1 - alpha / 4));
		rig_destroy(reaction.rig);
	}
}

static void a_first_cnp_that_leaves_line_rate_cuts_at_once(UNUSED void **state)
{
	struct reaction reaction = reaction_with("transport.dcqcn.first_cnp_rate=400G");

	notify_at(&reaction, 10);
	assert_gbps_at(&reaction, 10, 100 * (1 - 1023.0 / 1024 / 2));
	rig_destroy(reaction.rig);
}

static void alpha_settles_at_the_share_of_periods_with_a_cnp(UNUSED void **state)
{
	struct reaction reaction = reaction_with(NVIDIA);

	for (uint64_t now_us = 0; now_us < 10000; now_us += 4) {
		notify_at(&reaction, now_us);
		notify_at(&reaction, now_us);
	}
	assert_float_equal(ldexp(reaction.state.alpha, -WEIR_DCQCN_BITS), 0.25, 0.003);
	rig_destroy(reaction.rig);
}

/* With g = 0 alpha stays where it began, so that each cut has the same factor. */
static void cnps_within_the_cut_interval_bring_one_cut_at_its_end(UNUSED void **state)
{
	struct reaction reaction = reaction_with("transport.dcqcn={g=0; initial_alpha=1}");

	notify_at(&reaction, 0);
	notify_at(&reaction, 5);
	notify_at(&reaction, 6);
	assert_gbps_at(&reaction, 7, 85.0 / 2);
	assert_gbps_at(&reaction, 8, 85.0 / 4);
	assert_gbps_at(&reaction, 100, 85.0 / 4);
	rig_destroy(reaction.rig);
}

static void a_cut_after_an_increase_by_bytes_sets_the_target(UNUSED void **state)
{
	struct reaction reaction = reaction_with("transport.dcqcn={g=0; initial_alpha=1}");

	notify_at(&reaction, 0);
	reaction.state.cc.algorithm->on_sent(cc_at(&reaction, 100), 32767 * 64);
	assert_gbps_at(&reaction, 100, 63.75);
	notify_at(&reaction, 101);
	assert_gbps_at(&reaction, 401, (63.75 / 2 + 63.75) / 2);
	rig_destroy(reaction.rig);
}

/* Marks the first `argument` frames of data. */
static bool mark(struct rig *rig, const struct sent *sent, struct rte_mbuf *frame)
{
	if (sent->kind == WEIR_FRAME_ROCE && sent->host == 1 && rig->argument > 0) {
		weir_ip_mark(weir_frame_data(frame) + sent->headers.l3_at);
		rig->argument--;
	}
	return true;
}

/* The rate on the wire between two frames of 1,024 bytes of payload, just after `time_ps`. */
static uint64_t rate_after(const struct rig *rig, uint64_t time_ps)
{
	const struct sent *sent = rig->trace;

	while (sent->time_ps < time_ps || sent[0].host != 1 || sent[1].host != 1)
		sent++;
	return weir_muldiv(UINT64_C(8) * (1024 + 82), WEIR_S, sent[1].time_ps - sent->time_ps);
}

static void one_mark_halves_the_rate_and_fast_recovery_restores_it(UNUSED void **state)
{
	const char *const verbs[] = {"jobs.j.verb=write", "jobs.j.verb=read"};

	for (size_t i = 0; i < RTE_DIM(verbs); i++) {
		struct rig *rig = RIG(DCQCN, PAPER, verbs[i], "jobs.j.size=4MB");

		rig->meddle = mark;
		rig->argument = 1;
		rig_deliver(rig);
		assert_int_equal(rig->counters.cnp_tx_frames, 1);
		assert_int_equal(rig->counters.cnp_rx_frames, 1);
		for (uint64_t step = 0; step < 5; step++) {
			const uint64_t at_ps =
				rig_roce(rig, 1, 0)->time_ps + (30 + 55 * step) * WEIR_US;
			const double bps = LINE_BPS * (1 - 0.5 / (1 << step));

			assert_in_range(rate_after(rig, at_ps), bps * 0.999, bps * 1.001);
		}
		rig_destroy(rig);
	}
}

static void steady_marks_bring_one_cnp_each_interval(UNUSED void **state)
{
	const char *const presets[] = {PAPER, NVIDIA};
	const uint64_t intervals_ps[] = {50 * WEIR_US, 4 * WEIR_US};

	for (size_t i = 0; i < RTE_DIM(presets); i++) {
		struct rig *rig =
			RIG(DCQCN, presets[i], "jobs.j.size=2MB", "transport.dcqcn.min_rate=20G");
		uint64_t last_ps = 0;

		rig->meddle = mark;
		rig->argument = UINT64_MAX;
		rig_deliver(rig);
		for (const struct sent *sent = rig->trace; sent < rig->trace + rig->count; sent++) {
			if (sent->opcode != WEIR_OP_CNP)
				continue;
			/* An ACK on the wire may hold one up. */
			if (last_ps != 0)
				assert_in_range(sent->time_ps - last_ps,
						intervals_ps[i] - 10 * WEIR_NS,
						intervals_ps[i] + 10 * WEIR_NS);
			last_ps = sent->time_ps;
		}
		assert_true(rig->counters.cnp_tx_frames >= 15);
		assert_in_range(rate_after(rig, 500 * WEIR_US), 19.99e9, 20.01e9);
		rig_destroy(rig);
	}
}

/* A live worker receives and then sends, so marks can arrive just as a CNP falls due. */
static void a_polled_host_sends_cnps_as_often(UNUSED void **state)
{
	struct rig *rig = RIG(DCQCN, PAPER, "jobs.j.size=2MB", "defaults.resolve=false");
	struct weir_port *sender = rig_port(rig, "h1"), *receiver = rig_port(rig, "h0");
	struct rte_mbuf *frames[WEIR_BURST];

	while (sender->counters.tx_frames == 0 && sender->node->ops->next_tx(sender, 0) != 0)
		weir_sim_advance(&rig->sim, 0, 1);
	for (uint64_t now_ps = 0; now_ps < WEIR_MS; now_ps += WEIR_US) {
		assert_int_equal(sender->node->ops->tx(sender, frames, 1, now_ps), 1);
		weir_ip_mark(weir_frame_data(frames[0]) + WEIR_ETHER_BYTES);
		receiver->node->ops->rx(receiver, frames, 1, now_ps);
		weir_pool_put_burst(&rig->sim.pool, frames,
				    receiver->node->ops->tx(receiver, frames, WEIR_BURST, now_ps));
	}
	assert_int_equal(receiver->priorities[6].tx_frames, 1000 / 50);
	rig_destroy(rig);
}

static void without_congestion_control_marks_are_only_counted(UNUSED void **state)
{
	struct rig *rig = RIG("transport.congestion=none");

	rig->meddle = mark;
	rig->argument = 4;
	rig_deliver(rig);
	assert_int_equal(rig->counters.ecn_marked_frames, 4);
	assert_int_equal(rig->counters.cnp_tx_frames, 0);
	rig_destroy(rig);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lazy_timers_match_periodic_ones),
		cmocka_unit_test(the_first_cnp_sets_both_rates_and_its_cut_follows),
		cmocka_unit_test(a_first_cnp_that_leaves_line_rate_cuts_at_once),
		cmocka_unit_test(alpha_settles_at_the_share_of_periods_with_a_cnp),
		cmocka_unit_test(cnps_within_the_cut_interval_bring_one_cut_at_its_end),
		cmocka_unit_test(a_cut_after_an_increase_by_bytes_sets_the_target),
		cmocka_unit_test(one_mark_halves_the_rate_and_fast_recovery_restores_it),
		cmocka_unit_test(steady_marks_bring_one_cnp_each_interval),
		cmocka_unit_test(a_polled_host_sends_cnps_as_often),
		cmocka_unit_test(without_congestion_control_marks_are_only_counted),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
