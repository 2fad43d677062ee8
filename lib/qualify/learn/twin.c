/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Holds the twin to the switch. Both get traffic of kinds that no step of learning sends, and on
 * other ports where there are any. The twin is loaded from the text that is written.
 */
#include <glib.h>

#include "base/macros.h"
#include "qualify/harness/rc_load.h"
#include "qualify/learn/learner.h"
#include "result/value.h"

#define TOLERANCE 0.1
/* Counts that differ by no more than this agree, however small they are. */
#define TOLERATED_FRAMES 4
/* Marks are random, so each side runs until its means are this exact, or until it has run so much.
 */
#define GOAL 0.015
#define LEAST_RUNS 3
/* Fewer runs than this may agree by chance, so they must meet a stricter goal. */
#define FEW_RUNS 10
#define GOAL_OF_FEW 0.003
#define MOST_RUNS 512
#define MOST_LIVE_RUNS 8
#define MOST_FRAMES 20000000
#define SIGMAS 3
#define DCQCN_FRAMES 40000
#define MOST_SENDERS 6
/* The mixed traffic has frames of these lengths and more, which fill no usual cell. */
#define MIXED_FRAME_BYTES 1031U
#define MIXED_STEP_BYTES 53U
#define SHIFT_FRAMES 8
#define P99_PPM 990000

enum metric {
	COMPLETION,
	LATENCY,
	MARKS,
	PAUSES,
	LOSSES,
	METRICS,
};

static const struct {
	const char *key;
	const char *name;
} metrics[METRICS] = {
	{"completion_s", "completion time"},
	{"p99_s", "p99 latency"},
	{"marked_frames", "count of marks"},
	{"xoff_frames", "count of pauses"},
	{"undelivered_frames", "count of lost frames"},
};

/* The runs of one side. */
struct runs {
	unsigned int count;
	uint64_t frames;
	double sums[METRICS];
	double squares[METRICS];
};

static double mean(const struct runs *runs, enum metric m)
{
	return runs->sums[m] / runs->count;
}

static double standard_error(const struct runs *runs, enum metric m)
{
	return sqrt(fmax(runs->squares[m] / runs->count - mean(runs, m) * mean(runs, m), 0) /
		    (runs->count - 1));
}

static void add_run(struct runs *runs, const struct weir_tester_setup *tester,
		    const struct weir_rc_load *load)
{
	const struct weir_trial *trial = &load->trial;
	g_autofree struct weir_histogram *latency_ps = g_malloc0(sizeof(*latency_ps));
	double values[METRICS] = {0};

	for (const struct weir_job_report *job = trial->jobs; job < trial->jobs + load->job_count;
	     job++) {
		const struct weir_traffic_counters *counters = &job->traffic.counters;

		values[COMPLETION] = fmax(values[COMPLETION], weir_seconds(job->elapsed_ps));
		values[MARKS] += (double)counters->ecn_marked_frames;
		values[LOSSES] += (double)weir_time_before(counters->data_tx_frames,
							   counters->data_rx_frames);
		weir_histogram_merge(latency_ps, &job->traffic.latency_ps);
	}
	for (const struct weir_trial_stream *stream = trial->streams;
	     stream < trial->streams + trial->stream_count; stream++) {
		if (stream->trace->arrival_count > 0)
			values[COMPLETION] = fmax(
				values[COMPLETION],
				weir_seconds(
					stream->trace->arrivals[stream->trace->arrival_count - 1]
						.at_ps));
		values[MARKS] += (double)stream->marked_frames;
		values[LOSSES] += (double)weir_trial_lost_frames(stream);
		weir_histogram_merge(latency_ps, stream->latency_ps);
	}
	for (unsigned int port = 0; port < tester->port_count; port++) {
		for (unsigned int p = 0; p < WEIR_PRIORITIES; p++)
			values[PAUSES] +=
				(double)trial->ports[port].counters->priorities[p].xoff_rx_frames;
	}
	values[LATENCY] = latency_ps->count > 0
				  ? weir_seconds(weir_histogram_quantile(latency_ps, P99_PPM))
				  : 0;
	for (enum metric m = 0; m < METRICS; m++) {
		runs->sums[m] += values[m];
		runs->squares[m] += values[m] * values[m];
	}
	runs->frames += latency_ps->count;
	runs->count++;
}

static bool is_enough(const struct runs *runs, bool live)
{
	bool is_exact = runs->count >= LEAST_RUNS;

	for (enum metric m = 0; is_exact && m < METRICS; m++)
		is_exact = standard_error(runs, m) <=
			   (runs->count < FEW_RUNS ? GOAL_OF_FEW : GOAL) * mean(runs, m);
	return is_exact || runs->count >= (live ? MOST_LIVE_RUNS : MOST_RUNS) ||
	       (runs->count >= LEAST_RUNS && runs->frames >= MOST_FRAMES);
}

/* Which frame wins a tie can move a tail, so each run starts its streams at other phases. */
static void shift_streams(const struct weir_tester_setup *tester, struct weir_trial *trial,
			  unsigned int run)
{
	for (unsigned int i = 0; i < trial->stream_count; i++) {
		struct weir_trial_stream *stream = &trial->streams[i];

		stream->start_ps = weir_mix64(run * WEIR_TRIAL_STREAMS + i + 1) %
				   weir_tester_wire_ps(tester, stream->from, stream->frame_bytes,
						       SHIFT_FRAMES);
	}
}

static int run_side(struct weir_tester_setup *tester, struct weir_rc_load *load, struct runs *runs,
		    struct weir_error *err)
{
	while (!is_enough(runs, tester->live)) {
		shift_streams(tester, &load->trial, runs->count);

		const int rc = weir_trial_run(tester, &load->trial, err);

		if (rc != 0)
			return rc;
		add_run(runs, tester, load);
	}
	return 0;
}

/* The twin has other seeds than the switch, so that it cannot share a simulated switch's luck. */
static int run_twin(const struct weir_case *c, struct weir_rc_load *load, struct runs *runs)
{
	const struct weir_spec *spec = &weir_learner_of(c)->twin;
	const struct weir_run_options run = {.slowdown = 1, .stop = c->tester->stop};
	struct weir_tester_setup twin = *c->tester;

	twin.parent = NULL;
	twin.latest = NULL;
	twin.live = false;
	twin.slowdown = 1;
	twin.seed = ~twin.seed;

	const int rc = weir_testbed_open(&twin.testbed, spec,
					 &(struct weir_testbed_options){.run = &run}, c->err)
			       ?: run_side(&twin, load, runs, c->err);

	weir_testbed_close(twin.testbed);
	weir_trial_state_free(twin.latest);
	return rc;
}

static void judge(struct weir_case *c, const struct runs *device, const struct runs *twin)
{
	json_t *deviations = json_object();
	enum metric worst = COMPLETION;
	double most = 0;

	for (enum metric m = 0; m < METRICS; m++) {
		const double found = mean(device, m), predicted = mean(twin, m);
		const double error =
			SIGMAS * hypot(standard_error(device, m), standard_error(twin, m));
		const double tolerance = fmax(TOLERANCE * found, m >= MARKS ? TOLERATED_FRAMES : 0);
		const double deviation =
			found == predicted ? 0 : (predicted - found) * TOLERANCE / tolerance;

		weir_case_measured(c, metrics[m].key, found, error);
		weir_case_expected(c, metrics[m].key, predicted);
		if (fabs(predicted - found) > tolerance + error)
			weir_case_fail(
				c, "the switch's %s is %s, and the twin's is %s", metrics[m].name,
				WEIR_SHOW(json_object_get(c->test, "measured"), metrics[m].key),
				WEIR_SHOW(json_object_get(c->test, "expected"), metrics[m].key));
		json_object_set_new(deviations, metrics[m].key,
				    json_real(deviation) ?: json_null());
		if (fabs(deviation) > most) {
			most = fabs(deviation);
			worst = m;
		}
	}
	json_object_set_new(c->test, "deviations", deviations);
	if (most == 0)
		weir_case_note(c, "the twin has the same figures as the switch");
	else
		weir_case_note(c, "the twin is %s %.1f%% %s the switch; its %s is furthest off",
			       c->failed ? "up to" : "within", ceil(1000 * most) / 10,
			       c->failed ? "from" : "of", metrics[worst].name);
}

/* Learning is over. From here on the hosts are those of the learned lab, on the switch too. */
static int load_twin(struct weir_learner *learner, struct weir_error *err)
{
	struct weir_tester_setup *tester = learner->tester;

	if (learner->twin.lab.nodes != NULL)
		return 0;
	weir_learn_write_lab(learner);

	const struct weir_spec_source source = {
		.lab_path = learner->path, .lab_text = learner->text, .hosts_stand_alone = true};
	const int rc = learner->text != NULL ? weir_spec_load(&learner->twin, &source, err)
					     : WEIR_NO_MEMORY(err);

	if (rc != 0)
		return rc;
	tester->dut = &learner->twin.lab.nodes[tester->dut - tester->lab->nodes];
	tester->spec = &learner->twin;
	tester->lab = &learner->twin.lab;
	return 0;
}

/* Fills an empty load, or skips the case. Port 0 receives. */
typedef void traffic_fn(struct weir_case *c, struct weir_rc_load *load);

static int hold_to_switch(struct weir_case *c, traffic_fn *add_traffic)
{
	struct weir_learner *learner = weir_learner_of(c);
	const unsigned int count = RTE_MIN(learner->tester->port_count, MOST_SENDERS + 1U);
	struct runs device = {0}, twin = {0};
	struct weir_rc_load load = {0};
	uint32_t hosts[MOST_SENDERS + 1];
	int rc = load_twin(learner, c->err);

	if (rc != 0)
		return rc;
	/* Learning used the first ports, so these are the last. */
	for (unsigned int i = 0; i < count; i++)
		hosts[i] = learner->tester->hosts[learner->tester->port_count - 1 - i];

	struct weir_tester_setup ports = weir_tester_subset(learner->tester, hosts, count);

	c->tester = &ports;
	add_traffic(c, &load);
	if (!c->skipped) {
		rc = run_side(&ports, &load, &device, c->err) ?: run_twin(c, &load, &twin);
		for (unsigned int i = count; i-- > 0;)
			json_array_append_new(json_object_get(c->test, "ports"),
					      json_string(weir_dut_port_name(&ports, i)));
	}
	if (rc == 0 && !c->skipped)
		judge(c, &device, &twin);
	c->tester = &learner->bench;
	return rc;
}

static bool choose_roce(struct weir_case *c)
{
	for (c->priority = 0; c->priority < WEIR_PRIORITIES; c->priority++) {
		if (strcmp(c->tester->lab->classes[c->priority].name, "roce") == 0)
			return true;
	}
	weir_case_skip(c, "the switch has no lossless class");
	return false;
}

/* A switch that loses RC's frames might never let it finish. */
static void limit(const struct weir_case *c, struct weir_rc_load *load, uint64_t length_ps)
{
	load->trial.limit_ps = 100 * length_ps + weir_load_span_ps(c->tester);
}

static void add_incast(struct weir_case *c, struct weir_rc_load *load)
{
	if (choose_roce(c))
		limit(c, load, weir_rc_add_incast(load, c, 1, c->tester->port_count - 1));
}

static json_t *describe_dcqcn(__rte_unused const struct weir_tester_setup *tester)
{
	return json_pack("{s:s}", "congestion", "dcqcn");
}

static void add_dcqcn(struct weir_case *c, struct weir_rc_load *load)
{
	const unsigned int senders = c->tester->port_count - 1;

	if (!choose_roce(c))
		return;

	const struct weir_ecn_spec *ecn = &weir_dut_class(c->tester, 0, c->priority)->ecn;
	const uint64_t bytes = RTE_MAX((uint64_t)DCQCN_FRAMES * weir_rc_pmtu_bytes(c->tester),
				       4 * ecn->kmax_bytes);

	if (!ecn->enabled) {
		weir_case_skip(c, "the switch does not mark the class roce");
		return;
	}
	weir_rc_add(load, c,
		    (struct weir_rc_job){.first = 1,
					 .count = senders,
					 .size_bytes = bytes / senders,
					 .describe_transport = describe_dcqcn});
	limit(c, load, weir_bytes_to_ps(bytes, weir_rc_slowest_bps(c->tester)));
}

/* Every class at once, each from two senders. A strict one offers too little to shut out the rest.
 */
static void add_mixed(struct weir_case *c, struct weir_rc_load *load)
{
	const struct weir_tester_setup *tester = c->tester;
	const unsigned int priorities = weir_learn_priorities(weir_learner_of(c));
	const unsigned int senders = tester->port_count - 1,
			   classes = (unsigned int)__builtin_popcount(priorities);
	const uint32_t most_bytes = weir_load_longest_frame_bytes(tester, tester->port_count);
	const uint64_t speed_bps = weir_load_line_bps(tester, tester->port_count);
	uint64_t bytes = weir_ps_to_bytes(weir_load_span_ps(tester), speed_bps) / classes;
	unsigned int streams = 0;

	WEIR_FOR_EACH_BIT(p, priorities)
		bytes = RTE_MAX(bytes, 2 * weir_dut_threshold_bytes(tester, 0, p, classes));
	WEIR_FOR_EACH_BIT(p, priorities) {
		const bool strict = weir_dut_class(tester, 0, p)->strict;

		for (unsigned int i = 0; i < 2; i++, streams++) {
			const uint32_t frame_bytes =
				RTE_MIN(MIXED_FRAME_BYTES + MIXED_STEP_BYTES * streams, most_bytes);

			weir_trial_add_stream(
				&load->trial,
				(struct weir_trial_stream){
					.from = 1 + streams % senders,
					.priority = p,
					.frame_bytes = frame_bytes,
					.rate_bps = strict ? speed_bps / 8 / classes : 0,
					.frames =
						RTE_MIN(bytes / (strict ? 8 : 1) / frame_bytes + 1,
							(uint64_t)WEIR_TRIAL_TRACE_FRAMES),
					.traced = true});
		}
	}
	limit(c, load, weir_bytes_to_ps(2 * classes * bytes, speed_bps));
}

int weir_learn_twin_incast(struct weir_case *c)
{
	return hold_to_switch(c, add_incast);
}

int weir_learn_twin_dcqcn(struct weir_case *c)
{
	return hold_to_switch(c, add_dcqcn);
}

int weir_learn_twin_mixed(struct weir_case *c)
{
	return hold_to_switch(c, add_mixed);
}
