/* SPDX-License-Identifier: BSD-3-Clause */
/* weir switch: a lab's switches, live. */
#include "driver.h"
#include "live/run.h"

static int run(const struct weir_options *options, struct weir_error *err)
{
	return weir_driver_run(options, weir_run_live, WEIR_SCOPE_SWITCHES, err);
}

const struct weir_command weir_switch_command = {
	.name = "switch",
	.operands = "LAB",
	.summary = "Run only the switches, until a signal or --duration",
	.min_operands = 1,
	.max_operands = 1,
	.options = WEIR_LIVE_OPTIONS | WEIR_CONTROL_OPTIONS | WEIR_OPTION_LINK_SOCKET |
		   WEIR_OPTION_FAULT,
	.run = run,
};
