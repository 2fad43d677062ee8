/* SPDX-License-Identifier: BSD-3-Clause */
/* What the commands that take a lab share: from their options to a verdict. */
#pragma once

#include "command.h"
#include "engine/run.h"
#include "live/run.h"
#include "outputs.h"
#include "reader/loader.h"
#include "sim/virtual.h"

#define WEIR_LAB_OPTIONS (WEIR_OPTION_SET | WEIR_OPTION_JSON | WEIR_OPTION_QUIET)
#define WEIR_HOOK_OPTIONS (WEIR_OPTION_HOOKS | WEIR_OPTION_HOOK_TIMEOUT)
#define WEIR_SWEEP_OPTIONS (WEIR_OPTION_SWEEP | WEIR_OPTION_CSV)
#define WEIR_RUN_OPTIONS \
	(WEIR_OPTION_SET | WEIR_OUTPUT_OPTIONS | WEIR_HOOK_OPTIONS | WEIR_OPTION_CAPTURE | \
	 WEIR_OPTION_SEED | WEIR_OPTION_DURATION)
#define WEIR_CONTROL_OPTIONS (WEIR_OPTION_SOCKET | WEIR_OPTION_LISTEN | WEIR_OPTION_EVENTS)
#define WEIR_LIVE_OPTIONS \
	(WEIR_RUN_OPTIONS | WEIR_OPTION_AT | WEIR_OPTION_LCORES | WEIR_OPTION_SLOWDOWN | \
	 WEIR_OPTION_EAL)

struct weir_spec_source weir_driver_source(const struct weir_options *options);
/* Checks the output paths, and reads the operands: a lab, and a profile if there is one. */
int weir_driver_load(struct weir_spec *spec, const struct weir_options *options,
		     struct weir_error *err);

/*
 * Loads, runs with the hooks, judges and reports, once or as a sweep. Returns what a command does.
 */
int weir_driver_run(const struct weir_options *options, weir_runner *runner, enum weir_scope scope,
		    struct weir_error *err);
