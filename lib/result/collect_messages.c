/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The figures of jobs that send messages. Bandwidths are as nccl-tests defines them, but in bits.
 */
#include "result/collector.h"
#include "spec/rank_path.h"

/* Some complete iterations of a collective. */
struct span {
	double iterations;
	double bits;
	double exchange_s; /* from when the last rank had computed */
	double compute_s; /* of the mean rank */
};

double weir_bus_factor(const struct weir_job_spec *spec)
{
	const double ranks = spec->from.count;

	if (weir_job_relays_buffer(spec) || spec->pattern == WEIR_PATTERN_SEND_RECEIVE)
		return 1;
	return (spec->pattern == WEIR_PATTERN_ALLREDUCE ? 2 : 1) * (ranks - 1) / ranks;
}

static struct span measure_phase(const struct weir_job_report *report, uint32_t phase,
				 const struct weir_least_time *least)
{
	const struct weir_graph *graph = report->graph;
	const uint32_t ranks = graph->job->from.count, first = phase * graph->iterations;
	const uint32_t count = RTE_MIN(report->iterations - first, graph->iterations);
	uint64_t exchange_ps = report->phase_ps[phase];
	double compute_s = 0;

	for (uint32_t i = first; graph->bare_step != NULL && i < first + count; i++) {
		uint64_t longest_ps = 0;

		for (uint32_t place = 0; place < ranks; place++) {
			const uint64_t compute_ps = weir_graph_compute_ps(graph, place, i);

			longest_ps = RTE_MAX(longest_ps, compute_ps);
			compute_s += weir_seconds(compute_ps) / ranks;
		}
		exchange_ps = weir_time_before(exchange_ps, longest_ps);
	}
	/*
	 * Ranks that compute for less begin to send sooner. The time after the slowest rank's
	 * compute can then be shorter than the links were busy, and would give them a rate that
	 * they lack.
	 */
	const double busy_s = graph->bare_step != NULL ? count * least[phase].with_headers_s : 0;

	return (struct span){
		.iterations = count,
		.bits = 8.0 * count * (double)graph->job->collective.sizes_bytes[phase],
		.exchange_s = fmax(weir_seconds(exchange_ps), busy_s),
		.compute_s = compute_s,
	};
}

static void put_bandwidth(json_t *object, const struct weir_job_spec *spec, struct span span)
{
	weir_put_real(object, "algbw_bps", span.bits / span.exchange_s);
	weir_put_real(object, "busbw_bps", weir_bus_factor(spec) * span.bits / span.exchange_s);
}

/* Lists each size that has a complete iteration, if the job sweeps. Returns the sum of them all. */
static struct span put_sweep(json_t *job, const struct weir_job_report *report,
			     const struct weir_least_time *least)
{
	const struct weir_job_spec *spec = report->graph->job;
	json_t *sweep = json_array();
	struct span whole = {0};

	for (uint32_t phase = 0; phase * report->graph->iterations < report->iterations; phase++) {
		const struct span span = measure_phase(report, phase, least);
		json_t *row = json_object();

		weir_put_count(row, "size_bytes", spec->collective.sizes_bytes[phase]);
		weir_put_real(row, "time_s", span.exchange_s / span.iterations);
		put_bandwidth(row, spec, span);
		json_array_append_new(sweep, row);
		whole.bits += span.bits;
		whole.exchange_s += span.exchange_s;
		whole.compute_s += span.compute_s;
	}
	if (spec->collective.sweeps)
		weir_put(job, "sizes", sweep);
	else
		json_decref(sweep);
	return whole;
}

static double line_rate_bps(const struct weir_lab *lab, const struct weir_job_spec *spec)
{
	double slowest_bps = INFINITY;

	for (uint32_t i = 0; i < spec->from.count; i++)
		slowest_bps = fmin(slowest_bps, weir_rank_speed_bps(lab, spec->from.at[i]));
	return slowest_bps;
}

/* The bits that bus bandwidth counts, in one iteration of each size. */
static double bus_bits(const struct weir_job_spec *spec)
{
	double bytes = 0;

	for (uint32_t i = 0; i < spec->collective.size_count; i++)
		bytes += (double)spec->collective.sizes_bytes[i];
	return 8 * bytes * weir_bus_factor(spec);
}

/*
 * The time of one iteration of each size, without headers: each rank moves its bytes at its line
 * rate. Ranks that exchange data within a host or a server need less.
 */
static double ideal_exchange_s(const struct weir_lab *lab, const struct weir_job_spec *spec,
			       const struct weir_least_time *least)
{
	double least_s = 0;

	for (uint32_t phase = 0; phase < spec->collective.size_count; phase++)
		least_s += least[phase].payload_s;
	return fmin(bus_bits(spec) / line_rate_bps(lab, spec), least_s);
}

static void put_collective(const struct weir_lab *lab, json_t *job,
			   const struct weir_job_report *report,
			   const struct weir_least_time *least)
{
	const struct weir_job_spec *spec = report->graph->job;
	const struct span whole = put_sweep(job, report, least);
	const double completion_s = report->finished ? weir_seconds(report->elapsed_ps) : NAN;
	const double ideal_s =
		spec->messages.iterations *
		(spec->collective.size_count * weir_seconds(spec->training.compute_ps) +
		 ideal_exchange_s(lab, spec, least));

	weir_put_count(job, "ranks", (uint64_t)spec->from.count + spec->to.count);
	if (weir_job_has_root(spec))
		weir_put_count(job, "root", spec->collective.root);
	put_bandwidth(job, spec, whole);
	weir_put_real(job, "ideal_s", ideal_s);
	weir_put_real(job, "completion_ratio", completion_s / ideal_s);
	if (report->graph->bare_step != NULL)
		weir_put_real(job, "gpu_idle_share", 1 - whole.compute_s / completion_s);
}

static void put_ceiling(json_t *job, const struct weir_job_report *report,
			const struct weir_least_time *least)
{
	const struct weir_graph *graph = report->graph;
	const double wire_bytes = (double)report->offered_bytes;
	const double bits = weir_job_is_collective(graph->job) ? bus_bits(graph->job)
							       : 8 * wire_bytes / graph->iterations;
	double least_s = 0;

	for (uint32_t phase = 0; phase < graph->phases; phase++)
		least_s += least[phase].with_headers_s;
	weir_put_real(job, "ceiling_bps", bits / least_s);
}

static double count_hosts(const struct weir_rank *ranks, uint32_t count)
{
	bool seen[WEIR_MAX_NODES] = {0};
	uint32_t hosts = 0;

	for (uint32_t i = 0; i < count; i++) {
		hosts += !seen[ranks[i].node];
		seen[ranks[i].node] = true;
	}
	return hosts;
}

static void put_incast(json_t *job, const struct weir_job_spec *spec)
{
	const uint32_t targets = RTE_MIN(spec->to.count, spec->from.count);

	weir_put_real(job, "ranks_ratio", (double)spec->from.count / targets);
	weir_put_real(job, "ports_ratio",
		      count_hosts(spec->from.at, spec->from.count) /
			      count_hosts(spec->to.at, targets));
}

void weir_collect_messages(const struct weir_lab *lab, json_t *job,
			   const struct weir_job_report *report)
{
	const struct weir_job_spec *spec = report->graph->job;
	/* The graph of a job of bursts has them all in one iteration. The user counts each. */
	const uint64_t bursts = spec->messages.iterations / report->graph->iterations;
	struct weir_least_time least[WEIR_MAX_SIZES] = {0};

	weir_put_count(job, "iterations", report->iterations * bursts);
	weir_put_count(job, "offered_bytes", report->offered_bytes);
	weir_put_count(job, "local_bytes", report->local_bytes);
	weir_put_times(job, "message_time", &report->message_ps);
	weir_put_real(job, "wire_share",
		      (double)report->offered_bytes /
			      (double)(report->offered_bytes + report->local_bytes));
	if (report->program != NULL) {
		weir_collect_program(job, report);
		return;
	}
	weir_graph_least_times(report->graph, lab, least);
	put_ceiling(job, report, least);
	if (weir_job_is_collective(spec))
		put_collective(lab, job, report, least);
	if (spec->pattern == WEIR_PATTERN_INCAST || spec->pattern == WEIR_PATTERN_MICROBURST)
		put_incast(job, spec);
	if (spec->pattern == WEIR_PATTERN_RPC)
		weir_put_real(job, "calls_per_second",
			      report->finished ? (double)spec->rpc.calls * spec->from.count /
							 weir_seconds(report->elapsed_ps)
					       : NAN);
}
