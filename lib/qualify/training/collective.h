/* SPDX-License-Identifier: BSD-3-Clause */
/* Times the iterations of a collective, alone or beside a second job like it. */
#pragma once

#include "qualify/harness/test.h"

struct weir_benchmark_job {
	unsigned int ports[WEIR_TRIAL_PORTS]; /* by rank */
	unsigned int ranks;
};

struct weir_benchmark {
	enum weir_pattern pattern;
	uint64_t size_bytes; /* as in nccl-tests */
	uint64_t compute_ps; /* before each iteration */
	struct weir_benchmark_job timed;
	struct weir_benchmark_job beside; /* it may have no ranks */
};

/* Of the timed job. A percentile of the bus bandwidth is that of the iterations' times. */
struct weir_benchmark_result {
	bool is_complete; /* if not, the case has failed, and nothing below is set */
	double completion_s; /* of all iterations, with their compute */
	double ideal_s; /* the same at line rate, without headers or delay */
	double line_bps;
	double busbw_bps;
	double busbw_p50_bps;
	double busbw_p95_bps;
	double busbw_p99_bps;
	double variation; /* of the runs' mean times: their standard deviation over their mean */
	uint64_t pause_frames; /* that the hosts received */
	uint64_t marked_frames;
	uint64_t retransmitted_frames;
};

/* Runs the tester's `scale.iterations`, divided among two or more runs. */
int weir_benchmark_run(struct weir_case *c, const struct weir_benchmark *benchmark,
		       struct weir_benchmark_result *result);
