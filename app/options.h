/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads the command line after the command's name, by that command's table of options. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/error.h"
#include "engine/options.h"
#include "hooks/hooks.h"
#include "tls/access.h"

/*
 * The operands, and the values of the options that shared code reads. The strings point into argv.
 * One that was not given is NULL.
 */
struct weir_options {
	const char **operands; /* ends with NULL */
	unsigned int operand_count;
	const char **overrides; /* each --set */
	unsigned int override_count;
	const char **faults;
	unsigned int fault_count;
	const char *json;
	const char *junit;
	const char *html;
	const char *dot;
	const char *csv;
	const char *sonic;
	const char *events;
	const char *socket;
	const char *listen;
	const char *gnmi;
	const char *otg;
	struct weir_access access; /* to those two */
	json_t *labels;
	json_t *sweeps; /* an array of values for each swept path */
	uint64_t threads; /* 0 unless given */
	struct weir_hook_plan hooks;
	bool quiet;
	bool hides_progress; /* set for a point of a sweep that shares the terminal with others */
	bool help;
	struct weir_run_options run; /* all but the stop flag, the observer and the scope */
	struct weir_capture_request *captures; /* the same array as run.captures, but writable */
};

struct weir_command;

/* argv[0] is the command's name. Free the options even after a failure. */
int weir_options_parse(struct weir_options *options, const struct weir_command *command, int argc,
		       char **argv, struct weir_error *err);
void weir_options_free(struct weir_options *options);

/* Writes what `weir COMMAND --help` prints. */
void weir_options_help(const struct weir_command *command, FILE *out);
