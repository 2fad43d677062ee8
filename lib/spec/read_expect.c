/* SPDX-License-Identifier: BSD-3-Clause */
/* A profile's `expect`: tests of the form "PATH OP VALUE". */
#include <stdlib.h>

#include "base/key_units.h"
#include "base/macros.h"
#include "base/units.h"
#include "spec/profile_reader.h"
#include "spec/syntax.h"

/* One that begins another comes after it. */
static const struct {
	const char *text;
	enum weir_comparison comparison;
} operators[] = {
	{"==", WEIR_EQUAL},	    {"!=", WEIR_NOT_EQUAL},
	{"<=", WEIR_LESS_OR_EQUAL}, {">=", WEIR_GREATER_OR_EQUAL},
	{"<", WEIR_LESS},	    {">", WEIR_GREATER},
};

static int read_value(const char *text, struct weir_expectation *expectation,
		      struct weir_error *err)
{
	const char *rest = weir_value_number(text, &expectation->value);
	int64_t truth;

	if (rest != NULL && *rest == '\0')
		return 0;
	for (size_t i = 0; i < WEIR_KEY_UNITS; i++) {
		uint64_t value = 0;

		if (!weir_ends_in(expectation->path, weir_key_units[i].ending))
			continue;

		int rc = weir_key_units[i].parse(text, &value, err);

		expectation->value = (double)value / weir_key_units[i].divisor;
		return rc;
	}
	if (weir_value_percent(text, &expectation->value))
		expectation->value /= 100;
	else if (weir_value_bool(text, &truth))
		expectation->value = (double)truth;
	else
		return WEIR_FAIL(
			err, EINVAL,
			"\"%.80s\" is not a number, a percentage, true or false; only a path "
			"that ends in _bps, _bytes or _s takes a unit",
			text);
	return 0;
}

static int read_expectation(const struct weir_setting *item, struct weir_expectation *expectation,
			    struct weir_error *err)
{
	const char *path = item->text + strspn(item->text, " \t");
	size_t length = strspn(path, WEIR_NAME_CHARACTERS ".");
	const char *rest = path + length + strspn(path + length, " \t");

	expectation->text = strdup(item->text);
	expectation->is_override = item->origin.override;
	expectation->path = strndup(path, length);
	if (expectation->text == NULL || expectation->path == NULL)
		return WEIR_NO_MEMORY(err);
	for (size_t i = 0; length > 0 && i < WEIR_DIM(operators); i++) {
		if (strncmp(rest, operators[i].text, strlen(operators[i].text)) != 0)
			continue;
		rest += strlen(operators[i].text);
		expectation->comparison = operators[i].comparison;
		if (read_value(rest + strspn(rest, " \t"), expectation, err) == 0)
			return 0;
		weir_error_prefix(err, "%.200s", expectation->path);
		weir_setting_locate(item, err);
		return -EINVAL;
	}
	return weir_setting_reject(
		item, err,
		"a path, one of == != < <= > >=, and a value, as in \"totals.drops == 0\"");
}

int weir_read_expectations(struct weir_profile *profile, const struct weir_setting *list,
			   struct weir_error *err)
{
	unsigned int count = weir_setting_count(list);
	int rc = weir_setting_need_values(list, err);

	if (rc < 0 || count == 0)
		return rc;
	profile->expectations = calloc(count, sizeof(*profile->expectations));
	if (profile->expectations == NULL)
		return WEIR_NO_MEMORY(err);
	WEIR_FOR_EACH_SETTING(item, list)
		rc = rc
			     ?: read_expectation(
					item, &profile->expectations[profile->expectation_count++],
					err);
	return rc;
}
