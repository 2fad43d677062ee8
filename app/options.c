/* SPDX-License-Identifier: BSD-3-Clause */
#include "options.h"

#include <ctype.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "base/nearest.h"
#include "base/time.h"
#include "base/units.h"
#include "command.h"
#include "sweep.h"
#include "text/json_text.h"

#define DEFAULT_SEED 1
#define DEFAULT_HOOK_TIMEOUT_PS (60 * WEIR_S)
#define MAX_SLOWDOWN 1e9
#define MAX_THREADS 1024
#define MIN_SPEED_BPS UINT64_C(1000000)
#define MAX_SPEED_BPS UINT64_C(100000000000000)
/* getopt_long() returns this plus the index in `known`, clear of every letter. */
#define FIRST_CODE 256
#define OPERAND_CODE 1

static const struct known_option {
	enum weir_option id;
	const char *name;
	const char *value; /* NULL for a flag */
	const char *help;
} known[] = {
	{WEIR_OPTION_SET, "set", "PATH=VALUE", "override a key of the lab or profile; repeatable"},
	{WEIR_OPTION_JSON, "json", "FILE", "write the result as JSON; - is standard output"},
	{WEIR_OPTION_JUNIT, "junit", "FILE", "write the result as JUnit XML"},
	{WEIR_OPTION_HTML, "html", "FILE", "write the result as a web page, with plots"},
	{WEIR_OPTION_LABEL, "label", "KEY=VALUE", "record a version or a note; repeatable"},
	{WEIR_OPTION_DOT, "dot", "FILE", "draw the lab for Graphviz; - is standard output"},
	{WEIR_OPTION_CAPTURE, "capture", "NODE.PORT=FILE",
	 "write a port's frames as pcap; repeatable"},
	{WEIR_OPTION_SEED, "seed", "N", "seed every random choice (default 1)"},
	{WEIR_OPTION_DURATION, "duration", "TIME", "stop after this much of the lab's clock"},
	{WEIR_OPTION_LCORES, "lcores", "LIST", "pin a worker to each of these CPUs, as in 2,4-5"},
	{WEIR_OPTION_SLOWDOWN, "slowdown", "N", "run the lab's clock N times slower"},
	{WEIR_OPTION_LINK_SOCKET, "link-socket", "PATH", "where weir switch and weir gen meet"},
	{WEIR_OPTION_SOCKET, "socket", "PATH", "the control socket, for weir ctl and weir top"},
	{WEIR_OPTION_LISTEN, "listen", "ADDRESS",
	 "serve /metrics and / there, as in 127.0.0.1:9100"},
	{WEIR_OPTION_EVENTS, "events", "FILE", "write the event log as JSON lines, as it grows"},
	{WEIR_OPTION_INTERVAL, "interval", "TIME", "between two screens (default 1s)"},
	{WEIR_OPTION_SPEED, "speed", "RATE", "the link's speed, for pause times"},
	{WEIR_OPTION_SWEEP, "sweep", "PATH=A,B,C", "run once for each value of a key; repeatable"},
	{WEIR_OPTION_CSV, "csv", "FILE", "write a sweep's points as CSV"},
	{WEIR_OPTION_THREADS, "threads", "N", "run up to N points at once (default: one a CPU)"},
	{WEIR_OPTION_HOOKS, "before", "COMMAND", "run a shell command first; repeatable"},
	{WEIR_OPTION_AT, "at", "TIME=COMMAND", "run one this long into live traffic; repeatable"},
	{WEIR_OPTION_HOOKS, "collect", "NAME=COMMAND", "keep one's JSON as dut.NAME; repeatable"},
	{WEIR_OPTION_HOOKS, "after", "COMMAND", "run one last, whatever happened; repeatable"},
	{WEIR_OPTION_HOOK_TIMEOUT, "hook-timeout", "TIME",
	 "end any of them after this (default 60s)"},
	{WEIR_OPTION_BAND, "band", "PATH=TOLERANCE", "such as 5%, 2us or ignore; repeatable"},
	{WEIR_OPTION_SIM, "sim", NULL, "test a model of the switch, in virtual time"},
	{WEIR_OPTION_WITH_SWITCH, "with-switch", NULL, "run the lab's switch in this process too"},
	{WEIR_OPTION_LIST, "list", NULL, "list the tests"},
	{WEIR_OPTION_REQUIRE, "require", "GROUP,...", "fail if one of these is skipped or not run"},
	{WEIR_OPTION_FAULT, "fault", "PATH=VALUE",
	 "make weir's switch differ from the lab; repeatable"},
	{WEIR_OPTION_KEEP, "keep", "FOLDER",
	 "for the captures of failed tests (default weir-captures)"},
	{WEIR_OPTION_KEEP, "traffic", "COMMAND", "makes the NICs send; run again whenever it ends"},
	{WEIR_OPTION_PEER, "token-file", "FILE", "the secret that a generator must have; required"},
	{WEIR_OPTION_PEER, "max-memory", "SIZE", "register no more than this (default 1GiB)"},
	{WEIR_OPTION_PEER, "max-qps", "N", "make no more queue pairs than this (default 1024)"},
	{WEIR_OPTION_IMPORT, "output", "FILE",
	 "write the lab or profile there, whole or not at all"},
	{WEIR_OPTION_IMPORT, "wiring", "FILE", "sonic: which NIC is cabled to which port"},
	{WEIR_OPTION_IMPORT, "baseline", "FILE", "nccl: write the log's figures for weir compare"},
	{WEIR_OPTION_IMPORT, "collective", "PATTERN", "nccl: which one, if the log does not tell"},
	{WEIR_OPTION_IMPORT, "ranks", "N", "nccl: how many, if the log does not tell"},
	{WEIR_OPTION_IMPORT, "max-size", "SIZE", "nccl: leave out larger sizes"},
	{WEIR_OPTION_QUIET, "quiet", NULL, "print only errors and why a run did not pass"},
	{WEIR_OPTION_HELP, "help", NULL, "show this help"},
};

static bool accepts(const struct weir_command *command, enum weir_option id)
{
	return ((command->options | WEIR_OPTION_HELP) & id) != 0;
}

int weir_options_parse_whole(const char *text, uint64_t least, uint64_t most, uint64_t *value,
			     struct weir_error *err)
{
	char *end;

	*value = strtoull(text, &end, 10);
	if (!isdigit((unsigned char)text[0]) || *end != '\0' || *value < least || *value > most)
		return WEIR_FAIL(err, EINVAL,
				 "\"%s\" is not a whole number from %" PRIu64 " to %" PRIu64, text,
				 least, most);
	return 0;
}

static int parse_duration(const char *text, uint64_t *duration_ps, struct weir_error *err)
{
	int status = weir_parse_time(text, duration_ps, err);

	if (status == 0 && *duration_ps == 0)
		return WEIR_FAIL(err, EINVAL, "it must be more than zero");
	return status;
}

static int parse_slowdown(const char *text, double *slowdown, struct weir_error *err)
{
	char *end;

	*slowdown = strtod(text, &end);
	if (*end != '\0' || !(*slowdown >= 1 && *slowdown <= MAX_SLOWDOWN))
		return WEIR_FAIL(err, EINVAL, "\"%s\" is not a number from 1 to %.0f", text,
				 MAX_SLOWDOWN);
	return 0;
}

static int parse_speed(const char *text, uint64_t *speed_bps, struct weir_error *err)
{
	int status = weir_parse_rate(text, speed_bps, err);

	if (status == 0 && (*speed_bps < MIN_SPEED_BPS || *speed_bps > MAX_SPEED_BPS))
		return WEIR_FAIL(err, EINVAL, "\"%s\" is not from 1M to 100T", text);
	return status;
}

/* Cuts "KEY=REST" at the first sign, and returns REST. NULL if a side is empty. */
static char *split(char *text)
{
	char *equals = strchr(text, '=');

	if (equals == NULL || equals == text || equals[1] == '\0')
		return NULL;
	*equals = '\0';
	return equals + 1;
}

static int add_label(json_t *labels, const char *key, const char *value, struct weir_error *err)
{
	if (json_object_get(labels, key) != NULL)
		return WEIR_FAIL(err, EINVAL, "%s may be given only once", key);
	if (json_object_set_new(labels, key, weir_json_text("%s", value)) != 0)
		return WEIR_FAIL(err, EINVAL, "the key must be UTF-8");
	return 0;
}

/* For an option of the form KEY=REST. */
static int apply_pair(struct weir_options *options, const struct known_option *option, char *key,
		      struct weir_error *err)
{
	const char *rest = split(key);
	struct weir_hook hook = {.command = rest, .key = key};

	if (rest == NULL)
		return WEIR_FAIL(err, EINVAL, "\"%s\" is not %s", key, option->value);
	switch (option->id) {
	case WEIR_OPTION_CAPTURE:
		options->captures[options->run.capture_count++] =
			(struct weir_capture_request){.port = key, .path = rest};
		return 0;
	case WEIR_OPTION_LABEL:
		return add_label(options->labels, key, rest, err);
	case WEIR_OPTION_BAND:
		return weir_bands_add(&options->bands, key, rest, err);
	case WEIR_OPTION_SWEEP:
		return weir_sweep_parse(options->sweeps, key, rest, err);
	default:
		hook.kind = option->id == WEIR_OPTION_AT ? WEIR_HOOK_AT : WEIR_HOOK_COLLECT;
		return weir_hook_plan_add(&options->hooks, hook, err);
	}
}

static int add_hook(struct weir_options *options, const struct known_option *option, char *value,
		    struct weir_error *err)
{
	const struct weir_hook hook = {
		.kind = strcmp(option->name, "before") == 0 ? WEIR_HOOK_BEFORE : WEIR_HOOK_AFTER,
		.command = value,
	};

	if (strcmp(option->name, "collect") == 0)
		return apply_pair(options, option, value, err);
	return weir_hook_plan_add(&options->hooks, hook, err);
}

static int set_once(const char **path, const char *value, struct weir_error *err)
{
	if (*path != NULL)
		return WEIR_FAIL(err, EINVAL, "it may be given only once");
	*path = value;
	return 0;
}

/* Where an option that shares its id with others is kept. */
static const char **text_of(struct weir_options *options, const char *name)
{
	const struct {
		const char *name;
		const char **text;
	} places[] = {
		{"keep", &options->keep},
		{"traffic", &options->traffic},
		{"token-file", &options->token_file},
		{"max-memory", &options->max_memory},
		{"max-qps", &options->max_qps},
		{"output", &options->import.output},
		{"wiring", &options->import.wiring},
		{"baseline", &options->import.baseline},
		{"collective", &options->import.collective},
		{"ranks", &options->import.ranks},
		{"max-size", &options->import.max_size},
	};
	size_t i = 0;

	while (i + 1 < WEIR_DIM(places) && strcmp(places[i].name, name) != 0)
		i++;
	return places[i].text;
}

/* For an option whose value is a number, with or without a unit. */
static int apply_number(struct weir_options *options, enum weir_option id, const char *value,
			struct weir_error *err)
{
	switch (id) {
	case WEIR_OPTION_HOOK_TIMEOUT:
		return parse_duration(value, &options->hooks.timeout_ps, err);
	case WEIR_OPTION_SEED:
		/* The limit is that of an integer in JSON. */
		return weir_options_parse_whole(value, 0, INT64_MAX, &options->run.seed, err);
	case WEIR_OPTION_THREADS:
		return weir_options_parse_whole(value, 1, MAX_THREADS, &options->threads, err);
	case WEIR_OPTION_DURATION:
		return parse_duration(value, &options->run.duration_ps, err);
	case WEIR_OPTION_SLOWDOWN:
		return parse_slowdown(value, &options->run.slowdown, err);
	case WEIR_OPTION_INTERVAL:
		return parse_duration(value, &options->interval_ps, err);
	default:
		return parse_speed(value, &options->speed_bps, err);
	}
}

static int apply(struct weir_options *options, const struct known_option *option, char *value,
		 struct weir_error *err)
{
	switch (option->id) {
	case WEIR_OPTION_SET:
		options->overrides[options->override_count++] = value;
		break;
	case WEIR_OPTION_JSON:
		return set_once(&options->json, value, err);
	case WEIR_OPTION_HTML:
		return set_once(&options->html, value, err);
	case WEIR_OPTION_JUNIT:
		return set_once(&options->junit, value, err);
	case WEIR_OPTION_CSV:
		return set_once(&options->csv, value, err);
	case WEIR_OPTION_DOT:
		return set_once(&options->dot, value, err);
	case WEIR_OPTION_CAPTURE:
	case WEIR_OPTION_LABEL:
	case WEIR_OPTION_BAND:
	case WEIR_OPTION_SWEEP:
	case WEIR_OPTION_AT:
		return apply_pair(options, option, value, err);
	case WEIR_OPTION_HOOKS:
		return add_hook(options, option, value, err);
	case WEIR_OPTION_LCORES:
		options->run.lcores = value;
		break;
	case WEIR_OPTION_LINK_SOCKET:
		options->run.link_socket = value;
		break;
	case WEIR_OPTION_SOCKET:
		return set_once(&options->socket, value, err);
	case WEIR_OPTION_LISTEN:
		return set_once(&options->listen, value, err);
	case WEIR_OPTION_EVENTS:
		return set_once(&options->events, value, err);
	case WEIR_OPTION_HOOK_TIMEOUT:
	case WEIR_OPTION_SEED:
	case WEIR_OPTION_THREADS:
	case WEIR_OPTION_DURATION:
	case WEIR_OPTION_SLOWDOWN:
	case WEIR_OPTION_INTERVAL:
	case WEIR_OPTION_SPEED:
		return apply_number(options, option->id, value, err);
	case WEIR_OPTION_SIM:
		options->sim = true;
		break;
	case WEIR_OPTION_WITH_SWITCH:
		options->with_switch = true;
		break;
	case WEIR_OPTION_LIST:
		options->list = true;
		break;
	case WEIR_OPTION_REQUIRE:
		if (options->require != NULL)
			return WEIR_FAIL(err, EINVAL,
					 "give it once, with commas between the names");
		options->require = value;
		break;
	case WEIR_OPTION_FAULT:
		options->faults[options->fault_count++] = value;
		break;
	case WEIR_OPTION_KEEP:
	case WEIR_OPTION_PEER:
	case WEIR_OPTION_IMPORT:
		return set_once(text_of(options, option->name), value, err);
	case WEIR_OPTION_QUIET:
		options->quiet = true;
		break;
	case WEIR_OPTION_HELP:
		options->help = true;
		break;
	case WEIR_OPTION_EAL:
		break;
	}
	return 0;
}

static int take_option(struct weir_options *options, const struct weir_command *command,
		       const struct known_option *option, char *value, struct weir_error *err)
{
	if (option->id == WEIR_OPTION_AT && !accepts(command, WEIR_OPTION_AT) &&
	    accepts(command, WEIR_OPTION_HOOKS))
		return WEIR_FAIL(
			err, EINVAL,
			"--at needs a live run; in virtual time, use the profile's events");
	if (option->id == WEIR_OPTION_FAULT && command == &weir_gen_command)
		return WEIR_FAIL(err, EINVAL,
				 "--fault changes weir's own switch, and gen runs only the hosts; "
				 "give it to weir switch, run or sim");
	if (!accepts(command, option->id))
		return WEIR_FAIL(err, EINVAL, "%s does not take --%s", command->name, option->name);
	/* In `--json --quiet` the file was forgotten. */
	if (option->value != NULL &&
	    (value == NULL || value[0] == '\0' || strncmp(value, "--", 2) == 0))
		return WEIR_FAIL(err, EINVAL, "--%s needs %s after it", option->name,
				 option->value);

	int status = apply(options, option, value, err);

	if (status < 0)
		weir_error_prefix(err, "--%s", option->name);
	return status;
}

static int refuse_option(const struct weir_command *command, const char *argument,
			 struct weir_error *err)
{
	char name[WEIR_NAME_BYTES];
	const char *start = argument + strspn(argument, "-");
	struct weir_nearest nearest = {.word = name};

	if (optopt >= FIRST_CODE)
		return WEIR_FAIL(err, EINVAL, "--%s takes no value",
				 known[optopt - FIRST_CODE].name);
	snprintf(name, sizeof(name), "%.*s", (int)strcspn(start, "="), start);
	for (size_t i = 0; i < WEIR_DIM(known); i++) {
		if (accepts(command, known[i].id))
			weir_nearest_offer(&nearest, known[i].name);
	}
	if (!weir_nearest_is_close(&nearest))
		return WEIR_FAIL(err, EINVAL, "unknown option %s", argument);
	return WEIR_FAIL(err, EINVAL, "unknown option %s; did you mean --%s?", argument,
			 nearest.best);
}

/* Reads up to the end or to "--", and leaves optind after it. */
static int read_arguments(struct weir_options *options, const struct weir_command *command,
			  int argc, char **argv, struct weir_error *err)
{
	struct option table[WEIR_DIM(known) + 1] = {0};
	int status = 0;

	for (size_t i = 0; i < WEIR_DIM(known); i++)
		table[i] = (struct option){known[i].name,
					   known[i].value != NULL ? required_argument : no_argument,
					   NULL, FIRST_CODE + (int)i};
	while (status == 0 && !options->help) {
		const char *argument = argv[optind];
		/* '-' yields operands in place, and ':' leaves the messages to us. */
		int code = getopt_long(argc, argv, "-:h", table, NULL);

		if (code == -1)
			break;
		if (code == OPERAND_CODE)
			options->operands[options->operand_count++] = optarg;
		else if (code == 'h')
			options->help = true;
		else if (code == ':')
			status = take_option(options, command, &known[optopt - FIRST_CODE], NULL,
					     err);
		else if (code >= FIRST_CODE)
			status = take_option(options, command, &known[code - FIRST_CODE], optarg,
					     err);
		else
			status = refuse_option(command, argument, err);
	}
	return status;
}

static int count_operands(const struct weir_options *options, const struct weir_command *command,
			  struct weir_error *err)
{
	if (options->operand_count < command->min_operands)
		return WEIR_FAIL(err, EINVAL, "%s needs %s", command->name, command->operands);
	if (options->operand_count > command->max_operands)
		return WEIR_FAIL(err, EINVAL, "%s takes only %s, but \"%s\" follows", command->name,
				 command->operands, options->operands[command->max_operands]);
	return 0;
}

int weir_options_parse(struct weir_options *options, const struct weir_command *command, int argc,
		       char **argv, struct weir_error *err)
{
	*options = (struct weir_options){
		.operands = calloc(argc, sizeof(*options->operands)),
		.overrides = calloc(argc, sizeof(*options->overrides)),
		.faults = calloc(argc, sizeof(*options->faults)),
		.captures = calloc(argc, sizeof(*options->captures)),
		.labels = json_object(),
		.sweeps = json_object(),
		.bands.rules = calloc(argc, sizeof(*options->bands.rules)),
		.hooks.hooks = calloc(argc, sizeof(*options->hooks.hooks)),
		.hooks.timeout_ps = DEFAULT_HOOK_TIMEOUT_PS,
		.run = {.seed = DEFAULT_SEED, .duration_ps = WEIR_NEVER, .slowdown = 1},
	};
	if (options->operands == NULL || options->overrides == NULL || options->faults == NULL ||
	    options->captures == NULL || options->labels == NULL || options->sweeps == NULL ||
	    options->bands.rules == NULL || options->hooks.hooks == NULL)
		return WEIR_NO_MEMORY(err);
	options->run.captures = options->captures;

	int status = read_arguments(options, command, argc, argv, err);

	if (status < 0 || options->help)
		return status;
	if (accepts(command, WEIR_OPTION_EAL)) {
		options->run.eal_arguments = argv + optind;
		options->run.eal_argument_count = argc - optind;
	} else {
		for (int i = optind; i < argc; i++)
			options->operands[options->operand_count++] = argv[i];
	}
	return count_operands(options, command, err);
}

void weir_options_free(struct weir_options *options)
{
	free(options->operands);
	free(options->overrides);
	free(options->faults);
	free(options->captures);
	free(options->bands.rules);
	free(options->hooks.hooks);
	json_decref(options->labels);
	json_decref(options->sweeps);
}

void weir_options_help(const struct weir_command *command, FILE *out)
{
	fprintf(out, "Usage: weir %s %s [OPTIONS]%s\n\n%s.\n\nOptions:\n", command->name,
		command->operands, accepts(command, WEIR_OPTION_EAL) ? " [-- EAL OPTIONS]" : "",
		command->summary);
	for (size_t i = 0; i < WEIR_DIM(known); i++) {
		char usage[WEIR_NAME_BYTES];

		if (!accepts(command, known[i].id))
			continue;
		snprintf(usage, sizeof(usage), "--%s %s", known[i].name,
			 known[i].value != NULL ? known[i].value : "");
		fprintf(out, "  %-26s%s\n", usage, known[i].help);
	}
	if (command->help != NULL)
		command->help(out);
}
