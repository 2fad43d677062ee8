/* SPDX-License-Identifier: BSD-3-Clause */
#include "qualify/harness/test.h"

#include <glib.h>
#include <stdarg.h>

#include "result/value.h"
#include "text/json_text.h"

json_t *weir_case_new_entry(void)
{
	return json_pack("{s:[], s:{}, s:{}, s:{}, s:[]}", "reasons", "measured", "expected",
			 "error_bounds", "notes");
}

int weir_case_run(struct weir_case *c, struct weir_trial *trial)
{
	return weir_trial_run(c->tester, trial, c->err);
}

struct weir_trial_storm *weir_case_add_storm(const struct weir_case *c, struct weir_trial *trial,
					     unsigned int port, uint64_t start_ps,
					     uint64_t duration_ps)
{
	return weir_trial_add_storm(trial,
				    (struct weir_trial_storm){.port = port,
							      .priorities = 1U << c->priority,
							      .start_ps = start_ps,
							      .duration_ps = duration_ps,
							      .release = true});
}

static json_t *figure(const char *key, double value)
{
	if (!isfinite(value))
		return json_null();
	return g_str_has_suffix(key, "_bytes") || g_str_has_suffix(key, "frames")
		       ? json_integer(llround(value))
		       : json_real(value);
}

static const json_t *put(struct weir_case *c, const char *section, const char *key, double value)
{
	json_t *object = json_object_get(c->test, section);

	json_object_set_new(object, key, figure(key, value));
	return json_object_get(object, key);
}

void weir_case_measured(struct weir_case *c, const char *key, double value, double error)
{
	put(c, "measured", key, value);
	if (!isnan(error) && !isnan(value))
		put(c, "error_bounds", key, error);
}

void weir_case_expected(struct weir_case *c, const char *key, double value)
{
	put(c, "expected", key, value);
}

void weir_case_expect_none(struct weir_case *c, const char *key, uint64_t count)
{
	weir_case_measured(c, key, (double)count, NAN);
	weir_case_expected(c, key, 0);
}

bool weir_case_compare(struct weir_case *c, const char *what, const char *key, double value,
		       double error, double expected, double tolerance)
{
	char found[WEIR_QUANTITY_BYTES], wanted[WEIR_QUANTITY_BYTES];

	weir_case_measured(c, key, value, error);
	weir_result_format(key, put(c, "expected", key, expected), wanted);
	if (fabs(value - expected) <= tolerance + (isnan(error) ? 0 : error))
		return true;
	weir_case_fail(
		c, "%s is %s, and should be %s", what,
		weir_result_format(key, json_object_get(json_object_get(c->test, "measured"), key),
				   found),
		wanted);
	return false;
}

__attribute__((format(printf, 3, 0))) static void say(struct weir_case *c, const char *list,
						      const char *format, va_list args)
{
	struct weir_error sentence;

	vsnprintf(sentence.text, sizeof(sentence.text), format, args);
	if (c->names_priority)
		weir_error_prefix(&sentence, "priority %u", c->priority);
	json_array_append_new(json_object_get(c->test, list), weir_json_text("%s", sentence.text));
}

void weir_case_fail(struct weir_case *c, const char *format, ...)
{
	va_list args;

	/* An earlier reason for skipping becomes a note: it does not explain the failure. */
	if (c->skipped && !c->failed) {
		json_t *reasons = json_object_get(c->test, "reasons");

		json_array_extend(json_object_get(c->test, "notes"), reasons);
		json_array_clear(reasons);
	}
	c->failed = true;
	va_start(args, format);
	say(c, "reasons", format, args);
	va_end(args);
}

void weir_case_skip(struct weir_case *c, const char *format, ...)
{
	va_list args;

	c->skipped = true;
	va_start(args, format);
	say(c, "reasons", format, args);
	va_end(args);
}

void weir_case_note(struct weir_case *c, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	say(c, "notes", format, args);
	va_end(args);
}

static bool has_measured(const struct weir_case *c)
{
	const char *key;
	json_t *value;

	json_object_foreach(json_object_get(c->test, "measured"), key, value) {
		if (!json_is_null(value))
			return true;
	}
	return false;
}

int weir_case_conclude(struct weir_case *c, int rc)
{
	json_t *reasons = json_object_get(c->test, "reasons");
	json_t *notes = json_object_get(c->test, "notes");

	/* The DUT answered ARP or ND in the preflight, so its silence now is a failure. */
	if (rc == -EHOSTUNREACH) {
		weir_case_fail(c, "%s", c->err->text);
		return 0;
	}
	if (rc != 0) {
		json_array_append_new(reasons, weir_json_text("%s", c->err->text));
		return rc;
	}
	if (c->failed || c->skipped || has_measured(c))
		return 0;
	/* Every figure is null, and the notes that say why become the reasons for the skip. */
	c->skipped = true;
	json_array_extend(reasons, notes);
	json_array_clear(notes);
	if (json_array_size(reasons) == 0)
		weir_case_skip(c, "the test measured nothing");
	return 0;
}
