/* SPDX-License-Identifier: BSD-3-Clause */
/* weir serve: a lab that stays up, and runs the profiles that `weir ctl` gives it. */
#include "driver.h"
#include "os/memory.h"

static bool with_switch;
static bool otg_accepts_invalid;

static int run(const struct weir_options *options, struct weir_error *err)
{
	struct weir_options served = *options;

	served.socket = options->socket ?: getenv("WEIR_SOCKET");
	if (served.socket != NULL && served.socket[0] == '\0')
		served.socket = NULL;
	if (served.socket == NULL && options->otg == NULL)
		return WEIR_FAIL(err, EINVAL,
				 "serve is controlled by weir ctl or by OTG clients, so it needs "
				 "--socket PATH or WEIR_SOCKET, or else --otg ADDRESS");
	if (otg_accepts_invalid && options->otg == NULL)
		return WEIR_FAIL(err, EINVAL, "--otg-accept-invalid needs --otg");
	if (options->fault_count > 0 && !with_switch)
		return WEIR_FAIL(err, EINVAL,
				 "--fault changes weir's own switch, so it needs --with-switch");
	/* On the heap, the tables and captures of past runs would leave holes that stay resident.
	 */
	weir_map_large_tables();
	return weir_driver_run(&served,
			       (struct weir_run_mode){
				       .is_live = true,
				       .scope = with_switch ? WEIR_SCOPE_ALL : WEIR_SCOPE_HOSTS,
				       .awaits_profiles = true,
				       .otg_accepts_invalid = otg_accepts_invalid,
			       },
			       err);
}

static const struct weir_option option_table[] = {
	WEIR_OPTION("with-switch", NULL, weir_option_flag, with_switch,
		    "run the lab's switches in this process too"),
	WEIR_OPTION_OTG,
	WEIR_OPTION("otg-accept-invalid", NULL, weir_option_flag, otg_accepts_invalid,
		    "give OTG clients metrics even if the run is invalid"),
	WEIR_LIVE_OPTIONS,
	WEIR_OPTION_LINK_SOCKET,
	WEIR_OPTION_FAULT,
	WEIR_END_OF_OPTIONS,
};

const struct weir_command weir_serve_command = {
	.name = "serve",
	.operands = "LAB",
	.summary = "Keep the hosts up, and run the profiles that weir ctl loads",
	.min_operands = 1,
	.max_operands = 1,
	.options = option_table,
	.takes_eal_options = true,
	.run = run,
};
