/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The rows of a command's table of options. The table drives both the parsing and --help.
 *
 * An option of one command is a WEIR_OPTION() row in that command's file, and keeps its value in a
 * static variable there, whose initial value is the default. Options that several commands take
 * are in shared_options.h.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

/* What the user gave for one option. */
struct weir_argument {
	char *text; /* points into argv, and is never empty; NULL for a flag */
	const char *form; /* as the help shows it, such as "KEY=VALUE" */
	void *target; /* where the value is to be kept */
};

/* Checks an argument and stores it. The caller puts the option's name before an error's text. */
typedef int weir_option_parser(const struct weir_argument *argument, struct weir_error *err);

struct weir_option {
	const char *name; /* without the dashes; NULL in the row that ends a table */
	const char *form; /* of its value, such as "FILE"; NULL for a flag */
	weir_option_parser *parse;
	void *variable; /* the target; if NULL, the target is at `offset` in struct weir_options */
	size_t offset;
	const char *help;
	const char *refusal; /* if set, the option is left out of the help, and is this error */
};

#define WEIR_OPTION(name, form, parse, variable, help) \
	((struct weir_option){(name), (form), (parse), &(variable), 0, (help), NULL})
/* For an option of another command that a user may well try here, and that needs explaining. */
#define WEIR_REFUSED_OPTION(option_name, why) \
	((struct weir_option){.name = (option_name), .form = "", .refusal = (why)})
#define WEIR_END_OF_OPTIONS ((struct weir_option){0})

/* Parsers for the common kinds of value. Each comment gives the type of the target. */
weir_option_parser weir_option_flag; /* bool */
weir_option_parser weir_option_text; /* const char *; the option may be given only once */
weir_option_parser weir_option_last_text; /* const char *; the last one given counts */
weir_option_parser weir_option_time; /* uint64_t, in picoseconds; more than zero */
weir_option_parser weir_option_size; /* uint64_t, in bytes */

/* For other parsers: stores a number that is written in digits only, as a uint64_t. */
int weir_option_whole_number(const struct weir_argument *argument, uint64_t least, uint64_t most,
			     struct weir_error *err);
/* For other parsers: cuts "KEY=VALUE" at the first "=", which leaves KEY as the argument's text. */
int weir_option_split(const struct weir_argument *argument, const char **value,
		      struct weir_error *err);
