/* SPDX-License-Identifier: BSD-3-Clause */
/* learn-mtu and learn-latency: what an idle switch lets through, and how soon. */
#include <glib.h>

#include "qualify/harness/scratch.h"
#include "qualify/harness/search.h"
#include "qualify/learn/figures.h"
#include "qualify/switch/latency.h"

#define FRAMES 4
#define USUAL_MTU_BYTES 4200
/* No switch keeps its latency more exactly than this. */
#define LEAST_ERROR_S 1e-9

static struct weir_port_spec *host_port(struct weir_learner *learner, unsigned int port)
{
	struct weir_lab *lab = &learner->known.lab;

	return &lab->ports[lab->nodes[learner->tester->hosts[port]].first_port];
}

static int is_too_long(void *context, uint64_t packet_bytes, bool *past)
{
	struct weir_case *c = context;
	struct weir_trial trial = {0};
	const struct weir_trial_stream *stream = weir_trial_add_stream(
		&trial,
		(struct weir_trial_stream){
			.to = 1,
			.frame_bytes = weir_tester_l2_bytes(c->tester, 0) + (uint32_t)packet_bytes,
			.rate_bps = RTE_MIN(weir_tester_speed_bps(c->tester, 0),
					    weir_tester_speed_bps(c->tester, 1)) /
				    10,
			.frames = FRAMES,
			.duration_ps = WEIR_S,
			.udp = true,
		});
	const int rc = weir_case_run(c, &trial);

	*past = stream->received_frames == 0;
	return rc;
}

/* Replaces the guess in *mtu_bytes with the longest packet that goes from one port to another. */
static int measure_pair(const struct weir_case *c, unsigned int from, unsigned int to,
			uint32_t *mtu_bytes)
{
	struct weir_learner *learner = weir_learner_of(c);
	uint32_t hosts[] = {learner->tester->hosts[from], learner->tester->hosts[to]};
	struct weir_tester_setup pair = weir_tester_subset(learner->tester, hosts, 2);
	struct weir_case own = *c;
	uint64_t first = 0;

	own.tester = &pair;

	const int rc = weir_search_outward(
		is_too_long, &own, *mtu_bytes,
		RTE_MIN(host_port(learner, from)->mtu_bytes, host_port(learner, to)->mtu_bytes),
		&first);

	*mtu_bytes = (uint32_t)RTE_MAX(first, WEIR_LEARN_LEAST_MTU_BYTES + UINT64_C(1)) - 1;
	return rc;
}

/* A packet must fit both of its ports. So each is paired with the next, and then with the widest.
 */
static int measure_ports(struct weir_case *c, uint32_t *mtus_bytes)
{
	const unsigned int count = weir_learner_of(c)->tester->port_count;
	uint32_t found_bytes = USUAL_MTU_BYTES;
	unsigned int widest = 0;
	int rc = 0;

	for (unsigned int i = 0; rc == 0 && i < count; i++) {
		rc = measure_pair(c, i, (i + 1) % count, &found_bytes);
		mtus_bytes[i] = found_bytes;
		widest = found_bytes > mtus_bytes[widest] ? i : widest;
	}
	for (unsigned int i = 0; rc == 0 && i < count; i++) {
		if (mtus_bytes[i] < mtus_bytes[widest])
			rc = measure_pair(c, i, widest, &mtus_bytes[i]);
	}
	return rc;
}

static void record_mtu(struct weir_case *c, struct weir_learn_owner owner, uint32_t mtu_bytes,
		       uint32_t tester_bytes)
{
	const bool is_bound = mtu_bytes == tester_bytes && mtu_bytes < WEIR_MAX_MTU_BYTES;

	weir_learn_record(
		c, owner,
		(struct weir_learn_figure){
			.key = "mtu",
			.unit = WEIR_LEARN_BYTES,
			.value = mtu_bytes,
			.setting = json_integer(mtu_bytes),
			.basis = is_bound ? WEIR_LEARN_AT_LEAST : WEIR_LEARN_MEASURED,
			.remark = is_bound ? "the hosts' own mtu allows no longer packet" : NULL});
}

static void record_mtus(struct weir_case *c, const uint32_t *mtus_bytes,
			const uint32_t *given_bytes)
{
	struct weir_learner *learner = weir_learner_of(c);
	const struct weir_tester_setup *tester = learner->tester;

	record_mtu(c, weir_learn_switch_owner(c), mtus_bytes[0], host_port(learner, 0)->mtu_bytes);
	for (unsigned int i = 0; i < tester->port_count; i++) {
		g_autofree char *host = g_strconcat("hosts.", weir_tester_name(tester, i), NULL);

		weir_learn_dut_port(learner, tester, i)->mtu_bytes = mtus_bytes[i];
		if (mtus_bytes[i] != mtus_bytes[0])
			record_mtu(c, weir_learn_port_owner(c, tester->hosts[i], false),
				   mtus_bytes[i], host_port(learner, i)->mtu_bytes);
		/* The twin's hosts send nothing that its switch would drop. */
		if (given_bytes[i] > mtus_bytes[i])
			weir_learn_set(learner, host, "mtu", json_integer(mtus_bytes[i]));
		json_array_append_new(json_object_get(c->test, "ports"),
				      json_string(weir_dut_port_name(tester, i)));
	}
}

int weir_learn_mtu(struct weir_case *c)
{
	struct weir_learner *learner = weir_learner_of(c);
	const unsigned int count = learner->tester->port_count;
	g_autofree uint32_t *mtus_bytes = WEIR_SCRATCH(uint32_t, count);
	g_autofree uint32_t *given_bytes = WEIR_SCRATCH(uint32_t, count);

	for (unsigned int i = 0; i < count; i++) {
		given_bytes[i] = host_port(learner, i)->mtu_bytes;
		/* Live, the ports were opened for the hosts' own MTU. */
		if (!c->tester->live)
			host_port(learner, i)->mtu_bytes = WEIR_MAX_MTU_BYTES;
	}

	const int rc = measure_ports(c, mtus_bytes);

	if (rc == 0)
		record_mtus(c, mtus_bytes, given_bytes);
	return rc;
}

/* The time that a frame takes beyond that of a switch which stores it and has no latency. */
static int measure_excess(struct weir_case *c, uint32_t frame_bytes, struct weir_estimate *excess_s)
{
	struct weir_idle_latency idle;
	const int rc = weir_latency_measure_idle(c, 0, 1, frame_bytes, &idle);

	if (rc != 0)
		return rc;
	if (idle.measured_ps == WEIR_NEVER) {
		weir_case_fail(c, "no frame of %u bytes crossed the idle switch", frame_bytes);
		return WEIR_LEARN_ENDED;
	}
	excess_s->value = weir_seconds(idle.least_ps) -
			  weir_seconds(weir_latency_expected_ps(c->tester, 0, 1, frame_bytes));
	excess_s->error = LEAST_ERROR_S + weir_seconds(idle.doubt_ps);
	/* The switch may take a priority tag off. */
	if (weir_tester_port(c->tester, 1)->vlan == 0)
		excess_s->error += weir_seconds(
			weir_bytes_to_ps(WEIR_VLAN_BYTES, weir_tester_speed_bps(c->tester, 1)));
	return 0;
}

static uint64_t fastest_bps(const struct weir_tester_setup *tester)
{
	uint64_t speed_bps = weir_tester_speed_bps(tester, 0);

	for (unsigned int i = 1; i < tester->port_count; i++)
		speed_bps = RTE_MAX(speed_bps, weir_tester_speed_bps(tester, i));
	return speed_bps;
}

int weir_learn_latency(struct weir_case *c)
{
	struct weir_learner *learner = weir_learner_of(c);
	const uint32_t short_bytes = weir_tester_min_frame_bytes(c->tester, 0);
	const uint32_t long_bytes = weir_tester_max_frame_bytes(c->tester, 0, 1);
	struct weir_estimate of_short = {0}, of_long = {0};
	const int rc = measure_excess(c, short_bytes, &of_short)
			       ?: measure_excess(c, long_bytes, &of_long);

	if (rc != 0)
		return rc;

	/* Cutting through saves at least the time that the fastest port takes for the frame. */
	const double saving_s = weir_seconds(
		weir_bytes_to_ps(long_bytes - short_bytes, fastest_bps(learner->tester)));
	const bool cuts_through = of_short.value - of_long.value > saving_s / 2;
	const double header_s =
		cuts_through ? weir_seconds(weir_tester_wire_ps(c->tester, 0, short_bytes, 1)) : 0;
	const double latency_s = weir_learn_record(
		c, weir_learn_switch_owner(c),
		(struct weir_learn_figure){.key = "latency",
					   .unit = WEIR_LEARN_SECONDS,
					   .value = fmax(of_short.value + header_s, 0),
					   .error = of_short.error,
					   .rounding = LEAST_ERROR_S});

	weir_learn_record_flag(c, weir_learn_switch_owner(c), "cut_through", cuts_through, false);
	if (of_short.value + header_s < -of_short.error)
		weir_case_note(c,
			       "frames came %s sooner than the links' delay allows: give the links "
			       "their real delay",
			       WEIR_SHOW_TIME(-of_short.value - header_s));
	learner->sw->cut_through = cuts_through;
	learner->known.lab.nodes[c->tester->dut - c->tester->lab->nodes].latency_ps =
		(uint64_t)llround(latency_s * WEIR_S);
	return 0;
}
