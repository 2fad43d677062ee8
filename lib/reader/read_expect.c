/* SPDX-License-Identifier: BSD-3-Clause */
/* A profile's `expect`: tests of the form "PATH OP BOUND [within TOLERANCE]". */
#include <ctype.h>

#include "base/key_units.h"
#include "base/macros.h"
#include "config/syntax.h"
#include "reader/profile_reader.h"

/* They are tried in order, so "<=" must come before "<". */
static const struct {
	const char *text;
	enum weir_comparison comparison;
} operators[] = {
	{"==", WEIR_EQUAL},	    {"!=", WEIR_NOT_EQUAL},
	{"<=", WEIR_LESS_OR_EQUAL}, {">=", WEIR_GREATER_OR_EQUAL},
	{"<", WEIR_LESS},	    {">", WEIR_GREATER},
};

#define SPACES " \t"
#define PATH_CHARACTERS WEIR_NAME_CHARACTERS "."
#define WITHIN "within"

/* The unit that a path's ending implies; NULL for a count or a share. */
static const struct weir_key_unit *unit_of(const char *path)
{
	for (size_t i = 0; i < WEIR_KEY_UNITS; i++) {
		if (g_str_has_suffix(path, weir_key_units[i].ending))
			return &weir_key_units[i];
	}
	return NULL;
}

/* A plain number, or a percentage as a share. */
static bool read_factor(const char *text, double *factor)
{
	const char *rest = weir_value_number(text, factor);

	if (rest != NULL && *rest == '\0')
		return true;
	if (!weir_value_percent(text, factor))
		return false;
	*factor /= 100;
	return true;
}

static int read_value(const char *text, const char *path, double *value, struct weir_error *err)
{
	const struct weir_key_unit *unit = unit_of(path);
	const char *rest = weir_value_number(text, value);
	int64_t truth = 0;

	if (rest != NULL && *rest == '\0')
		return 0;
	if (unit != NULL) {
		uint64_t quantity = 0;
		const int rc = unit->parse(text, &quantity, err);

		*value = (double)quantity / unit->divisor;
		return rc;
	}
	if (read_factor(text, value))
		return 0;
	if (!weir_value_bool(text, &truth))
		return WEIR_FAIL(
			err, EINVAL,
			"\"%.80s\" is not a number, a percentage, true, false or a path; only a "
			"path that ends in _bps, _bytes or _s takes a unit",
			text);
	*value = (double)truth;
	return 0;
}

/* A word without a dot is a path only if it can be a number at the top of a result. */
static bool is_path(const char *text)
{
	return isalpha((unsigned char)text[0]) && text[strspn(text, PATH_CHARACTERS)] == '\0' &&
	       (strchr(text, '.') != NULL || unit_of(text) != NULL || strcmp(text, "seed") == 0 ||
		strcmp(text, "slowdown") == 0);
}

/* "VALUE", "PATH", "FACTOR * PATH" or "PATH * FACTOR". */
static int read_bound(char *text, struct weir_expectation *expectation, struct weir_error *err)
{
	char *star = strchr(text, '*');
	const char *other = text;

	if (star != NULL) {
		const char *after = g_strchug(star + 1);

		*star = '\0';
		g_strchomp(text);
		other = is_path(text) ? text : after;
		if (!is_path(other) ||
		    !read_factor(other == text ? after : text, &expectation->value))
			return WEIR_FAIL(err, EINVAL,
					 "a product is a number and a path, as in \"0.9 * "
					 "jobs.a.goodput_bps\"");
	} else if (!is_path(text)) {
		return read_value(text, expectation->path, &expectation->value, err);
	} else if (unit_of(text) != unit_of(expectation->path)) {
		return WEIR_FAIL(err, EINVAL,
				 "%.200s has another unit; give a factor to convert it", text);
	} else {
		expectation->value = 1;
	}
	expectation->other_path = g_strdup(other);
	return 0;
}

static int read_tolerance(const char *text, struct weir_expectation *expectation,
			  struct weir_error *err)
{
	expectation->tolerance_is_share = weir_value_percent(text, &expectation->tolerance);
	if (expectation->tolerance_is_share)
		expectation->tolerance /= 100;
	else if (!isdigit((unsigned char)text[text[0] == '.']) ||
		 read_value(text, expectation->path, &expectation->tolerance, err) != 0)
		expectation->tolerance = -1;
	if (expectation->tolerance >= 0)
		return 0;
	return WEIR_FAIL(
		err, EINVAL,
		"\"%.80s\" is not a tolerance: give a percentage or an amount in the path's "
		"unit, and no sign",
		text);
}

/* The word "within", where it stands by itself. */
static char *find_within(char *text)
{
	for (char *at = text; (at = strstr(at, WITHIN)) != NULL; at++) {
		if (at > text && strchr(SPACES, at[-1]) != NULL &&
		    strchr(SPACES, at[strlen(WITHIN)]) != NULL)
			return at;
	}
	return NULL;
}

/* Reads all that follows the operator. */
static int read_right_side(const char *given, struct weir_expectation *expectation,
			   struct weir_error *err)
{
	g_autofree char *text = g_strstrip(g_strdup(given));
	char *within = find_within(text);
	int rc = 0;

	if (within != NULL) {
		rc = read_tolerance(g_strchug(within + strlen(WITHIN)), expectation, err);
		*within = '\0';
	}
	return rc ?: read_bound(g_strchomp(text), expectation, err);
}

static int read_expectation(const struct weir_setting *item, struct weir_expectation *expectation,
			    struct weir_error *err)
{
	const char *path = item->text + strspn(item->text, SPACES);
	size_t length = strspn(path, PATH_CHARACTERS);
	const char *rest = path + length + strspn(path + length, SPACES);

	expectation->text = g_strdup(item->text);
	expectation->is_override = item->origin.override;
	expectation->path = g_strndup(path, length);
	for (size_t i = 0; length > 0 && i < WEIR_DIM(operators); i++) {
		if (strncmp(rest, operators[i].text, strlen(operators[i].text)) != 0)
			continue;
		expectation->comparison = operators[i].comparison;
		if (read_right_side(rest + strlen(operators[i].text), expectation, err) == 0)
			return 0;
		weir_error_prefix(err, "%.200s", expectation->path);
		return weir_setting_locate(item, err);
	}
	return weir_setting_reject(
		item, err,
		"a path, one of == != < <= > >=, and a value, as in \"totals.drops == 0\"");
}

int weir_read_expectations(struct weir_profile *profile, const struct weir_setting *list,
			   struct weir_error *err)
{
	int rc = weir_setting_need_values(list, err);

	profile->has_expect = list != NULL;
	profile->expectations = g_new0(struct weir_expectation, weir_setting_count(list));
	WEIR_FOR_EACH_SETTING(item, list)
		rc = rc
			     ?: read_expectation(
					item, &profile->expectations[profile->expectation_count++],
					err);
	return rc;
}
