/* SPDX-License-Identifier: BSD-3-Clause */
#include "qualify/training/collective.h"

#include <inttypes.h>

#include "base/macros.h"
#include "qualify/harness/rc_load.h"
#include "qualify/harness/scratch.h"
#include "result/collector.h"

#define LEAST_RUNS 2U
/* A run may take this many times what it would if all its ranks shared one link. */
#define PATIENCE 4

struct run {
	struct weir_trial trial; /* first, so that a callback can find the rest from it */
	const struct weir_benchmark *benchmark;
	unsigned int priority;
	unsigned int iterations;
};

/* A job's report has a time for each size of a sweep. So each iteration is a size, one byte larger.
 */
static json_t *describe_job(const struct weir_tester_setup *tester, const struct run *run,
			    const struct weir_benchmark_job *job)
{
	const struct weir_benchmark *benchmark = run->benchmark;
	json_t *ranks = json_array(), *sizes = json_array();

	for (unsigned int i = 0; i < job->ranks; i++)
		json_array_append_new(
			ranks, json_sprintf("%s:0", weir_tester_name(tester, job->ports[i])));
	for (unsigned int i = 0; i < run->iterations; i++)
		json_array_append_new(sizes, json_integer((json_int_t)benchmark->size_bytes + i));
	return json_pack("{s:s, s:s, s:o, s:o, s:o, s:o}", "class",
			 tester->lab->classes[run->priority].name, "pattern",
			 weir_pattern_name(benchmark->pattern), "ranks", ranks, "sizes", sizes,
			 "compute", json_sprintf("%" PRIu64 "ns", benchmark->compute_ps / WEIR_NS),
			 "transport", weir_rc_describe_transport(tester));
}

static json_t *describe_jobs(const struct weir_tester_setup *tester, const struct weir_trial *trial)
{
	const struct run *run = (const struct run *)trial;
	const struct weir_benchmark *benchmark = run->benchmark;

	return json_pack(
		"{s:o, s:o*}", "timed", describe_job(tester, run, &benchmark->timed), "beside",
		benchmark->beside.ranks > 0 ? describe_job(tester, run, &benchmark->beside) : NULL);
}

/* A benchmark has no verdict that a slow tester could spoil, only figures, so those must be the
 * device's. */
static const char *check_spoiled(const struct weir_tester_setup *tester,
				 const struct weir_trial *trial)
{
	const struct run *run = (const struct run *)trial;
	const uint64_t sending_ps = weir_time_before(trial->jobs[0].elapsed_ps,
						     run->iterations * run->benchmark->compute_ps);

	if (weir_rc_tester_was_late_for(tester, trial, sending_ps))
		return "the tester could not keep up with its ports";
	return trial->jobs[0].traffic.counters.retransmitted_frames > 0
		       ? weir_rc_overran_pause(tester, trial)
		       : NULL;
}

static uint64_t line_bps(const struct weir_tester_setup *tester,
			 const struct weir_benchmark_job *job)
{
	uint64_t speed_bps = UINT64_MAX;

	for (unsigned int i = 0; i < job->ranks; i++)
		speed_bps = MIN(speed_bps, weir_tester_speed_bps(tester, job->ports[i]));
	return speed_bps;
}

static uint64_t limit_ps(const struct weir_tester_setup *tester, const struct run *run)
{
	const struct weir_benchmark *benchmark = run->benchmark;
	const uint64_t ranks = benchmark->timed.ranks + benchmark->beside.ranks;
	const double sending_s = 2.0 * 8 * (double)(ranks * benchmark->size_bytes) /
				 (double)weir_rc_slowest_bps(tester);
	const double each_s =
		weir_seconds(benchmark->compute_ps + 2 * ranks * weir_load_span_ps(tester)) +
		sending_s;

	return (uint64_t)fmin(PATIENCE * run->iterations * each_s * (double)WEIR_S,
			      (double)(WEIR_NEVER / 4));
}

/* Adds the run's counts to the result, and each of its iterations' time without compute to
 * `times_s`. */
static void read_run(const struct weir_tester_setup *tester, const struct run *run, double *times_s,
		     struct weir_benchmark_result *result)
{
	const struct weir_job_report *job = &run->trial.jobs[0];

	for (unsigned int i = 0; i < run->iterations; i++)
		times_s[i] = weir_seconds(
			weir_time_before(job->phase_ps[i], run->benchmark->compute_ps));
	for (unsigned int i = 0; i < tester->port_count; i++)
		result->pause_frames +=
			run->trial.ports[i].counters->priorities[run->priority].xoff_rx_frames;
	result->completion_s += weir_seconds(job->busy_ps);
	result->marked_frames += job->traffic.counters.ecn_marked_frames;
	result->retransmitted_frames += job->traffic.counters.retransmitted_frames;
}

static double mean_of(const double *values, unsigned int count)
{
	double sum = 0;

	for (unsigned int i = 0; i < count; i++)
		sum += values[i];
	return sum / count;
}

static double variation_of(const double *values, unsigned int count)
{
	const double mean = mean_of(values, count);
	double squares = 0;

	for (unsigned int i = 0; i < count; i++)
		squares += (values[i] - mean) * (values[i] - mean);
	return sqrt(squares / (count - 1)) / mean;
}

static void summarize(const struct weir_tester_setup *tester,
		      const struct weir_benchmark *benchmark, double *times_s,
		      struct weir_benchmark_result *result)
{
	const unsigned int count = tester->scale.iterations;
	const struct weir_job_spec job = {.pattern = benchmark->pattern,
					  .from.count = benchmark->timed.ranks};
	const double bus_bits = 8 * (double)benchmark->size_bytes * weir_bus_factor(&job);

	result->is_complete = true;
	result->line_bps = (double)line_bps(tester, &benchmark->timed);
	result->ideal_s =
		count * (weir_seconds(benchmark->compute_ps) + bus_bits / result->line_bps);
	result->busbw_bps = bus_bits / mean_of(times_s, count);
	result->busbw_p50_bps = bus_bits / weir_quantile(times_s, count, 0.5);
	result->busbw_p95_bps = bus_bits / weir_quantile(times_s, count, 0.95);
	result->busbw_p99_bps = bus_bits / weir_quantile(times_s, count, 0.99);
}

int weir_benchmark_run(struct weir_case *c, const struct weir_benchmark *benchmark,
		       struct weir_benchmark_result *result)
{
	const struct weir_tester_setup *tester = c->tester;
	const unsigned int count = tester->scale.iterations;
	const unsigned int runs = MAX(WEIR_DIV_CEIL(count, WEIR_MAX_SIZES), LEAST_RUNS);
	const char *name = weir_pattern_name(benchmark->pattern);
	g_autofree double *times_s = WEIR_SCRATCH(double, count);
	g_autofree double *means_s = WEIR_SCRATCH(double, runs);

	*result = (struct weir_benchmark_result){0};
	for (unsigned int i = 0; i < runs; i++) {
		const unsigned int first = count * i / runs;
		struct run run = {
			.trial = {.describe_jobs = describe_jobs, .check_spoiled = check_spoiled},
			.benchmark = benchmark,
			.priority = c->priority,
			.iterations = count * (i + 1) / runs - first};

		run.trial.limit_ps = limit_ps(tester, &run);

		const int rc = weir_case_run(c, &run.trial);

		if (rc != 0)
			return rc;
		if (!run.trial.jobs[0].finished) {
			weir_case_fail(c, "%s of %s among %u ranks did not finish: %s", name,
				       WEIR_SHOW_SIZE(benchmark->size_bytes),
				       benchmark->timed.ranks, run.trial.jobs[0].failure.text);
			return 0;
		}
		read_run(tester, &run, times_s + first, result);
		means_s[i] = mean_of(times_s + first, run.iterations);
	}
	result->variation = variation_of(means_s, runs);
	summarize(tester, benchmark, times_s, result);
	if (result->retransmitted_frames > 0)
		weir_case_fail(c,
			       "%s of %s among %u ranks lost lossless frames, and %" PRIu64
			       " were sent again",
			       name, WEIR_SHOW_SIZE(benchmark->size_bytes), benchmark->timed.ranks,
			       result->retransmitted_frames);
	return 0;
}
