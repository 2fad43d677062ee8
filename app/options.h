/* SPDX-License-Identifier: BSD-3-Clause */
/* The command line after the subcommand's name. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/error.h"
#include "compare/bands.h"
#include "engine/run.h"
#include "hooks/hooks.h"

enum weir_option {
	WEIR_OPTION_SET = 1 << 0,
	WEIR_OPTION_JSON = 1 << 1,
	WEIR_OPTION_CAPTURE = 1 << 2,
	WEIR_OPTION_SEED = 1 << 3,
	WEIR_OPTION_DURATION = 1 << 4,
	WEIR_OPTION_LCORES = 1 << 5,
	WEIR_OPTION_SLOWDOWN = 1 << 6,
	WEIR_OPTION_LINK_SOCKET = 1 << 7,
	WEIR_OPTION_QUIET = 1 << 8,
	WEIR_OPTION_HELP = 1 << 9, /* every command takes it */
	WEIR_OPTION_EAL = 1 << 10, /* what follows "--" is for DPDK; otherwise it is operands */
	WEIR_OPTION_SPEED = 1 << 11,
	WEIR_OPTION_DOT = 1 << 12,
	WEIR_OPTION_HTML = 1 << 13,
	WEIR_OPTION_JUNIT = 1 << 14,
	WEIR_OPTION_LABEL = 1 << 15,
	WEIR_OPTION_BAND = 1 << 16,
	WEIR_OPTION_HOOKS = 1 << 17, /* --before, --after and --collect */
	WEIR_OPTION_AT = 1 << 18,
	WEIR_OPTION_HOOK_TIMEOUT = 1 << 19,
	WEIR_OPTION_SWEEP = 1 << 20,
	WEIR_OPTION_CSV = 1 << 21,
	WEIR_OPTION_SIM = 1 << 22,
	WEIR_OPTION_WITH_SWITCH = 1 << 23,
	WEIR_OPTION_LIST = 1 << 24,
	WEIR_OPTION_REQUIRE = 1 << 25,
	WEIR_OPTION_FAULT = 1 << 26,
	WEIR_OPTION_KEEP = 1 << 27, /* and --traffic */
	WEIR_OPTION_PEER = 1 << 28, /* --token-file, --max-memory and --max-qps */
	WEIR_OPTION_THREADS = 1 << 29,
	WEIR_OPTION_SOCKET = UINT64_C(1) << 40,
	WEIR_OPTION_LISTEN = UINT64_C(1) << 41,
	WEIR_OPTION_EVENTS = UINT64_C(1) << 42,
	WEIR_OPTION_INTERVAL = UINT64_C(1) << 43,
	WEIR_OPTION_IMPORT = UINT64_C(1) << 55, /* those of struct weir_import_options */
};

/* As given, or NULL. */
struct weir_import_options {
	const char *output;
	const char *wiring;
	const char *baseline;
	const char *collective;
	const char *ranks;
	const char *max_size;
};

struct weir_options {
	const char **operands; /* ends with NULL */
	unsigned int operand_count;
	const char **overrides;
	unsigned int override_count;
	const char **faults;
	unsigned int fault_count;
	const char *json; /* or NULL */
	const char *junit; /* or NULL */
	const char *html; /* or NULL */
	const char *dot; /* or NULL */
	const char *csv; /* or NULL */
	const char *events; /* or NULL */
	const char *socket; /* or NULL */
	const char *listen; /* or NULL */
	uint64_t interval_ps; /* or 0 */
	json_t *labels;
	json_t *sweeps; /* each path's array of values */
	uint64_t threads; /* or 0 */
	struct weir_bands bands;
	struct weir_hook_plan hooks;
	uint64_t speed_bps; /* or 0 */
	/* Of peer, as given; or NULL. */
	const char *token_file;
	const char *max_memory;
	const char *max_qps;
	struct weir_import_options import;
	/* Of qualify. */
	char *require; /* or NULL */
	const char *keep; /* or NULL */
	const char *traffic; /* or NULL */
	bool sim;
	bool with_switch;
	bool list;
	bool quiet;
	bool hides_progress; /* set for a point of a sweep that shares the terminal with others */
	bool help;
	struct weir_run_options run; /* all but the stop flag, the observer and the scope */
	struct weir_capture_request *captures; /* run.captures, to write to */
};

struct weir_command;

/* argv[0] is the command's name. The options point into argv. Free them even after a failure. */
int weir_options_parse(struct weir_options *options, const struct weir_command *command, int argc,
		       char **argv, struct weir_error *err);
void weir_options_free(struct weir_options *options);

/* An option's value, in digits only. */
int weir_options_parse_whole(const char *text, uint64_t least, uint64_t most, uint64_t *value,
			     struct weir_error *err);

void weir_options_help(const struct weir_command *command, FILE *out);
