/* SPDX-License-Identifier: BSD-3-Clause */
/* weir gen: a lab's hosts, live. */
#include "driver.h"

static int run(const struct weir_options *options, struct weir_error *err)
{
	return weir_driver_run(options, weir_run_live, WEIR_SCOPE_HOSTS, err);
}

const struct weir_command weir_gen_command = {
	.name = "gen",
	.operands = "LAB PROFILE",
	.summary = "Run only the hosts, against weir switch or devices",
	.min_operands = 2,
	.max_operands = 2,
	.options = WEIR_LIVE_OPTIONS | WEIR_CONTROL_OPTIONS | WEIR_SWEEP_OPTIONS |
		   WEIR_OPTION_LINK_SOCKET,
	.run = run,
};
