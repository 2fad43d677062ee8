/* SPDX-License-Identifier: BSD-3-Clause */
/* weir gen: a lab's hosts, live. */
#include "driver.h"
#include "mpi/comm.h"
#include "reader/loader.h"
#include "runtime/runtime.h"
#include "stop.h"

/* Of several processes, only the first runs hooks and reports. */
static int follow(const struct weir_options *options, struct weir_error *err)
{
	const struct weir_spec_source source = weir_driver_source(options);
	struct weir_run_options run = options->run;
	struct weir_spec spec;
	json_t *result;
	int status = weir_spec_load(&spec, &source, err);

	if (status < 0)
		return status;
	run.is_live = true;
	run.scope = WEIR_SCOPE_HOSTS;
	run.stop = weir_stop_on_signal();
	weir_comm_allow(run.comm, weir_hook_plan_longest_s(&options->hooks));
	status = weir_runtime_run(&spec, &run, &result, err);
	weir_spec_free(&spec);
	return status;
}

static int run(const struct weir_options *options, struct weir_error *err)
{
	if (options->run.comm != NULL && json_object_size(options->sweeps) > 0)
		return WEIR_FAIL(err, EINVAL,
				 "--sweep does not work under a launcher such as mpirun; start "
				 "mpirun once for each value, with --set");
	if (!weir_comm_leads(options->run.comm))
		return follow(options, err);
	return weir_driver_run(
		options, (struct weir_run_mode){.is_live = true, .scope = WEIR_SCOPE_HOSTS}, err);
}

static const struct weir_option option_table[] = {
	WEIR_LIVE_OPTIONS,
	WEIR_OPTION_LINK_SOCKET,
	WEIR_OPTION_TIMELINE,
	WEIR_SWEEP_OPTIONS,
	WEIR_REFUSED_OPTION("fault", "changes weir's own switch, and gen runs only the hosts; give "
				     "it to weir switch, run or sim"),
	WEIR_END_OF_OPTIONS,
};

const struct weir_command weir_gen_command = {
	.name = "gen",
	.operands = "LAB PROFILE",
	.summary = "Run only the hosts, against weir switch or a real network",
	.min_operands = 2,
	.max_operands = 2,
	.options = option_table,
	.takes_eal_options = true,
	.run = run,
};
