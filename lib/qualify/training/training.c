/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The collective, job-time and multi-tenant tests of draft-calabria-bmwg-ai-fabric-training-bench.
 * The draft forbids its reference values as criteria, so only a loss or a job that stalls is a
 * failure.
 */
#include "base/macros.h"
#include "qualify/harness/fabric.h"
#include "qualify/training/report.h"

#define LEAST_RANKS 8U
#define LEAST_BYTES UINT64_C(1000000)
#define SIZE_FACTOR 4
/* Each of two jobs is on up to this many switches, which gives the draft's steps of 25%. */
#define JOB_SWITCHES 4U

static struct weir_benchmark_job first_ports(unsigned int count)
{
	struct weir_benchmark_job job = {.ranks = count};

	for (unsigned int i = 0; i < count; i++)
		job.ports[i] = i;
	return job;
}

/* The test's own figures are those of its last row, which has the most ranks and bytes. */
static int measure_collective(struct weir_case *c, const struct weir_benchmark *benchmark)
{
	struct weir_benchmark_result found;
	const int rc = weir_benchmark_run(c, benchmark, &found);

	if (rc != 0 || !found.is_complete)
		return rc;
	weir_training_report_add(c, benchmark, &found,
				 json_pack("{s:f, s:f, s:f, s:f, s:f}", "busbw_bps",
					   found.busbw_bps, "busbw_p50_bps", found.busbw_p50_bps,
					   "busbw_p95_bps", found.busbw_p95_bps, "busbw_p99_bps",
					   found.busbw_p99_bps, "efficiency",
					   found.busbw_bps / found.line_bps));
	weir_case_measured(c, "busbw_bps", found.busbw_bps, NAN);
	weir_case_measured(c, "efficiency", found.busbw_bps / found.line_bps, NAN);
	return 0;
}

static int sweep_sizes(struct weir_case *c, enum weir_pattern pattern, unsigned int ranks)
{
	const uint64_t most_bytes = c->tester->scale.largest_bytes;
	struct weir_benchmark benchmark = {.pattern = pattern, .timed = first_ports(ranks)};
	int rc = 0;

	for (uint64_t bytes = LEAST_BYTES;
	     rc == 0 && !c->failed && benchmark.size_bytes < most_bytes; bytes *= SIZE_FACTOR) {
		benchmark.size_bytes = MIN(bytes, most_bytes);
		rc = measure_collective(c, &benchmark);
	}
	return rc;
}

static int sweep_ranks(struct weir_case *c, enum weir_pattern pattern)
{
	const unsigned int ports = c->tester->port_count;
	int rc = 0;

	weir_training_report_begin(c);
	for (unsigned int ranks = LEAST_RANKS; rc == 0 && ranks < ports; ranks *= 2)
		rc = sweep_sizes(c, pattern, ranks);
	return rc ?: sweep_sizes(c, pattern, ports);
}

static int allreduce(struct weir_case *c)
{
	return sweep_ranks(c, WEIR_PATTERN_ALLREDUCE);
}

static int all_to_all(struct weir_case *c)
{
	return sweep_ranks(c, WEIR_PATTERN_ALL_TO_ALL);
}

static int all_gather(struct weir_case *c)
{
	return sweep_ranks(c, WEIR_PATTERN_ALL_GATHER);
}

static int job_time(struct weir_case *c)
{
	static const uint64_t computes_ps[] = {10 * WEIR_MS, 100 * WEIR_MS, 500 * WEIR_MS};
	struct weir_benchmark benchmark = {.pattern = WEIR_PATTERN_ALLREDUCE,
					   .size_bytes = c->tester->scale.largest_bytes,
					   .timed = first_ports(c->tester->port_count)};
	struct weir_benchmark_result found;
	double worst = 0;

	weir_training_report_begin(c);
	for (size_t i = 0; i < WEIR_DIM(computes_ps); i++) {
		benchmark.compute_ps = computes_ps[i];

		const int rc = weir_benchmark_run(c, &benchmark, &found);

		if (rc != 0 || !found.is_complete)
			return rc;
		weir_training_report_add(
			c, &benchmark, &found,
			json_pack("{s:f, s:f, s:f, s:f}", "compute_s", weir_seconds(computes_ps[i]),
				  "jct_s", found.completion_s, "roofline_s", found.ideal_s,
				  "jct_ratio", found.completion_s / found.ideal_s));
		worst = fmax(worst, found.completion_s / found.ideal_s);
		weir_case_measured(c, "jct_ratio", worst, NAN);
	}
	return 0;
}

/* The switches that have hosts for two jobs, each by its first port. */
struct edges {
	unsigned int firsts[WEIR_TRIAL_PORTS];
	unsigned int count;
	unsigned int hosts; /* that a job has on each */
};

static struct edges find_edges(const struct weir_tester_setup *tester)
{
	struct edges edges = {.hosts = WEIR_TRIAL_PORTS};

	for (unsigned int first = 0, ports; first < tester->port_count; first += ports) {
		ports = weir_fabric_edge_ports(tester, first);
		if (ports < 2)
			continue;
		edges.firsts[edges.count++] = first;
		edges.hosts = MIN(edges.hosts, ports / 2);
	}
	return edges;
}

/* Ranks go round the switches, so that every edge of the ring crosses the spines. */
static struct weir_benchmark_job place(const struct edges *edges, unsigned int first_edge,
				       unsigned int switches, unsigned int first_host)
{
	struct weir_benchmark_job job = {.ranks = switches * edges->hosts};

	for (unsigned int i = 0; i < job.ranks; i++)
		job.ports[i] = edges->firsts[first_edge + i % switches] + first_host + i / switches;
	return job;
}

/* Two jobs share the links to the spines of those switches that both are on. */
static int tenants(struct weir_case *c)
{
	const struct edges edges = find_edges(c->tester);
	const unsigned int switches = CLAMP(edges.count / 2, 2, JOB_SWITCHES);
	struct weir_benchmark benchmark = {.pattern = WEIR_PATTERN_ALLREDUCE,
					   .size_bytes = c->tester->scale.largest_bytes};
	struct weir_benchmark_result alone, together;
	double worst = 0;

	if (edges.count < switches) {
		weir_case_skip(c, "it needs two switches with two hosts each");
		return 0;
	}
	weir_training_report_begin(c);
	benchmark.timed = place(&edges, 0, switches, 0);

	int rc = weir_benchmark_run(c, &benchmark, &alone);

	for (unsigned int offset = MIN(switches, edges.count - switches) + 1;
	     rc == 0 && alone.is_complete && offset-- > 0;) {
		benchmark.beside = place(&edges, offset, switches, edges.hosts);
		if ((rc = weir_benchmark_run(c, &benchmark, &together)) != 0 ||
		    !together.is_complete)
			break;
		weir_training_report_add(c, &benchmark, &together,
					 json_pack("{s:f, s:f, s:f, s:f}", "overlap",
						   (double)(switches - offset) / switches,
						   "alone_s", alone.completion_s, "together_s",
						   together.completion_s, "contention_factor",
						   together.completion_s / alone.completion_s));
		worst = fmax(worst, together.completion_s / alone.completion_s);
		weir_case_measured(c, "contention_factor", worst, NAN);
	}
	return rc;
}

#define BENCHMARK(function) \
	WEIR_NEEDS_LOSSLESS | WEIR_NEEDS_OBEDIENCE, function, .coverage = WEIR_COVERS_SWITCH, \
							      .fabric_ports = WEIR_TRIAL_PORTS, \
							      .is_benchmark = true

const struct weir_test weir_training_tests[] = {
	{"training-allreduce", "the bus bandwidth of all-reduce, by ranks and size", 2,
	 BENCHMARK(allreduce)},
	{"training-all-to-all", "the bus bandwidth of all-to-all, by ranks and size", 2,
	 BENCHMARK(all_to_all)},
	{"training-all-gather", "the bus bandwidth of all-gather, by ranks and size", 2,
	 BENCHMARK(all_gather)},
	{"training-job-time", "a job's completion time, over its time at line rate", 2,
	 BENCHMARK(job_time)},
	{"training-tenants",
	 "a job's time beside another that shares its uplinks, over its time alone", 4,
	 BENCHMARK(tenants)},
	{0},
};
