/* SPDX-License-Identifier: BSD-3-Clause */
/* What the commands that take a lab share: from their options to a verdict. */
#pragma once

#include "command.h"
#include "engine/options.h"
#include "outputs.h"
#include "reader/loader.h"
#include "sweep_point.h"

/* What a command runs, and under which clock. */
struct weir_run_mode {
	bool is_live;
	enum weir_scope scope;
	bool awaits_profiles;
	bool otg_accepts_invalid;
	bool for_page; /* weir_driver_run() sets it: see struct weir_run_options */
	unsigned int threads; /* in virtual time */
};

struct weir_spec_source weir_driver_source(const struct weir_options *options);
/* Checks the output paths, and reads the operands: a lab, and a profile if there is one. */
int weir_driver_load(struct weir_spec *spec, const struct weir_options *options,
		     struct weir_error *err);

/* How one run of many is checked and made. `mode` must outlive it. */
struct weir_sweeper weir_driver_sweeper(const struct weir_run_mode *mode);

/*
 * Loads, runs with the hooks, judges and reports, once or as a sweep. Returns what a command does.
 */
int weir_driver_run(const struct weir_options *options, struct weir_run_mode mode,
		    struct weir_error *err);
