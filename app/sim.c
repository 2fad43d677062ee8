/* SPDX-License-Identifier: BSD-3-Clause */
/* weir sim: the whole lab, in virtual time. */

#include "driver.h"
#include "os/memory.h"
#include "os/thread_pool.h"

static int run(const struct weir_options *options, struct weir_error *err)
{
	weir_map_large_tables();

	const unsigned int threads = (unsigned int)options->threads ?: weir_usable_cpus();
	const struct weir_run_mode mode = {
		.scope = WEIR_SCOPE_ALL,
		/* A sweep's threads go to its points, one each. */
		.threads = json_object_size(options->sweeps) > 0 ? 1 : threads,
	};

	return weir_driver_run(options, mode, err);
}

static const struct weir_option option_table[] = {
	WEIR_RUN_OPTIONS,
	WEIR_OPTION_EVENTS,
	WEIR_OPTION_TIMELINE,
	WEIR_SWEEP_OPTIONS,
	WEIR_SHARED_OPTION("threads", "N", weir_option_threads, threads,
			   "use up to N CPUs, for a large lab or a sweep (default: all)"),
	WEIR_OPTION_FAULT,
	WEIR_REFUSED_OPTION("at", "needs a live run; in virtual time, use the profile's events"),
	WEIR_END_OF_OPTIONS,
};

const struct weir_command weir_sim_command = {
	.name = "sim",
	.operands = "LAB PROFILE",
	.summary = "Simulate the lab's switches and hosts, in virtual time",
	.min_operands = 2,
	.max_operands = 2,
	.options = option_table,
	.run = run,
};
