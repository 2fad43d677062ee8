/* SPDX-License-Identifier: BSD-3-Clause */
/* A subcommand. Each has a file of its own, and a line in the table of main.c. */
#pragma once

#include "base/error.h"
#include "shared_options.h"

enum weir_exit {
	WEIR_EXIT_PASS = 0,
	WEIR_EXIT_FAIL = 1,
	WEIR_EXIT_BAD_INPUT = 2,
	WEIR_EXIT_INVALID = 3,
};

struct weir_command {
	const char *name;
	const char *operands; /* as the help shows them */
	const char *summary;
	unsigned int min_operands;
	unsigned int max_operands;
	const struct weir_option *options; /* its table: see option_table.h */
	bool takes_eal_options; /* what follows "--" is for DPDK; otherwise it is operands */
	/* Returns an exit status, or a negative errno: main() then prints `err` and exits 2. */
	int (*run)(const struct weir_options *options, struct weir_error *err);
	void (*help)(FILE *out); /* what follows the options in its help; may be NULL */
};

/* In the order of weir --help. It ends with NULL. */
extern const struct weir_command *const weir_commands[];

extern const struct weir_command weir_analyze_command;
extern const struct weir_command weir_run_command;
extern const struct weir_command weir_switch_command;
extern const struct weir_command weir_gen_command;
extern const struct weir_command weir_serve_command;
extern const struct weir_command weir_sim_command;
extern const struct weir_command weir_tune_command;
extern const struct weir_command weir_qualify_command;
extern const struct weir_command weir_probe_command;
extern const struct weir_command weir_check_command;
extern const struct weir_command weir_list_command;
extern const struct weir_command weir_compare_command;
extern const struct weir_command weir_import_command;
extern const struct weir_command weir_peer_command;
extern const struct weir_command weir_ctl_command;
extern const struct weir_command weir_top_command;
