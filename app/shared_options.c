/* SPDX-License-Identifier: BSD-3-Clause */
#include "shared_options.h"

#include <stdlib.h>
#include <string.h>

#include "sweep_point.h"
#include "text/json_text.h"

#define MAX_SLOWDOWN 1e9
#define MAX_THREADS 1024

/* For a parser that adds to a list, and so must also reach the list's count. */
#define OPTIONS_OF(argument, field) \
	((struct weir_options *)((char *)(argument)->target - offsetof(struct weir_options, field)))

int weir_option_override(const struct weir_argument *argument, struct weir_error *err)
{
	struct weir_options *options = OPTIONS_OF(argument, overrides);

	(void)err;
	options->overrides[options->override_count++] = argument->text;
	return 0;
}

int weir_option_fault(const struct weir_argument *argument, struct weir_error *err)
{
	struct weir_options *options = OPTIONS_OF(argument, faults);

	(void)err;
	options->faults[options->fault_count++] = argument->text;
	return 0;
}

int weir_option_capture(const struct weir_argument *argument, struct weir_error *err)
{
	struct weir_options *options = OPTIONS_OF(argument, captures);
	struct weir_capture_request *capture = &options->captures[options->run.capture_count++];

	capture->port = argument->text;
	return weir_option_split(argument, &capture->path, err);
}

int weir_option_label(const struct weir_argument *argument, struct weir_error *err)
{
	json_t *labels = *(json_t **)argument->target;
	const char *key = argument->text, *value;

	if (weir_option_split(argument, &value, err) != 0)
		return -EINVAL;
	if (json_object_get(labels, key) != NULL)
		return WEIR_FAIL(err, EINVAL, "%s may be given only once", key);
	if (json_object_set_new(labels, key, weir_json_text("%s", value)) != 0)
		return WEIR_FAIL(err, EINVAL, "the key must be UTF-8");
	return 0;
}

int weir_option_seed(const struct weir_argument *argument, struct weir_error *err)
{
	/* The result records the seed, and an integer in JSON can be no larger. */
	return weir_option_whole_number(argument, 0, INT64_MAX, err);
}

int weir_option_threads(const struct weir_argument *argument, struct weir_error *err)
{
	return weir_option_whole_number(argument, 1, MAX_THREADS, err);
}

int weir_option_slowdown(const struct weir_argument *argument, struct weir_error *err)
{
	char *end;
	const double slowdown = strtod(argument->text, &end);

	if (*end != '\0' || !(slowdown >= 1 && slowdown <= MAX_SLOWDOWN))
		return WEIR_FAIL(err, EINVAL, "\"%s\" is not a number from 1 to %.0f",
				 argument->text, MAX_SLOWDOWN);
	*(double *)argument->target = slowdown;
	return 0;
}

int weir_option_sweep(const struct weir_argument *argument, struct weir_error *err)
{
	const char *values;

	return weir_option_split(argument, &values, err)
		       ?: weir_sweep_parse(*(json_t **)argument->target, argument->text, values,
					   err);
}

static int add_hook(const struct weir_argument *argument, enum weir_hook_kind kind,
		    struct weir_error *err)
{
	struct weir_hook hook = {.kind = kind, .command = argument->text};

	if (kind != WEIR_HOOK_BEFORE && kind != WEIR_HOOK_AFTER) {
		hook.key = argument->text;
		if (weir_option_split(argument, &hook.command, err) != 0)
			return -EINVAL;
	}
	return weir_hook_plan_add(argument->target, hook, err);
}

int weir_option_before(const struct weir_argument *argument, struct weir_error *err)
{
	return add_hook(argument, WEIR_HOOK_BEFORE, err);
}

int weir_option_at(const struct weir_argument *argument, struct weir_error *err)
{
	return add_hook(argument, WEIR_HOOK_AT, err);
}

int weir_option_collect(const struct weir_argument *argument, struct weir_error *err)
{
	return add_hook(argument, WEIR_HOOK_COLLECT, err);
}

int weir_option_dut(const struct weir_argument *argument, struct weir_error *err)
{
	/* The usual error quotes the argument, and an address may have a password in it. */
	const size_t length = strcspn(argument->text, "=:,@");

	if (length == 0 || argument->text[length] != '=' || argument->text[length + 1] == '\0')
		return WEIR_FAIL(err, EINVAL, "it must be NAME=ADDRESS, as in leaf=192.0.2.1:9339");
	return add_hook(argument, WEIR_HOOK_DUT, err);
}

int weir_option_after(const struct weir_argument *argument, struct weir_error *err)
{
	return add_hook(argument, WEIR_HOOK_AFTER, err);
}
