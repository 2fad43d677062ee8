/* SPDX-License-Identifier: BSD-3-Clause */
/* weir switch: a lab's switches, live. */
#include "driver.h"

static int run(const struct weir_options *options, struct weir_error *err)
{
	return weir_driver_run(
		options, (struct weir_run_mode){.is_live = true, .scope = WEIR_SCOPE_SWITCHES},
		err);
}

static const struct weir_option option_table[] = {
	WEIR_LIVE_OPTIONS,
	WEIR_OPTION_LINK_SOCKET,
	WEIR_OPTION_FAULT,
	WEIR_END_OF_OPTIONS,
};

const struct weir_command weir_switch_command = {
	.name = "switch",
	.operands = "LAB",
	.summary = "Run only the switches, until stopped or for --duration",
	.min_operands = 1,
	.max_operands = 1,
	.options = option_table,
	.takes_eal_options = true,
	.run = run,
};
