/* SPDX-License-Identifier: BSD-3-Clause */
/* Parses a single value, and checks it against its key's limits. */
#include "config/value.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/units.h"

static const char *skip_spaces(const char *text)
{
	return text + strspn(text, " \t");
}

const char *weir_value_number(const char *text, double *value)
{
	char *end;

	text = skip_spaces(text);
	*value = strtod(text, &end);
	/* strtod() alone would take "nan" and hexadecimal too. */
	if (end == text || end > text + strspn(text, "0123456789+-.eE") || !isfinite(*value))
		return NULL;
	return skip_spaces(end);
}

bool weir_value_percent(const char *text, double *percent)
{
	text = weir_value_number(text, percent);
	return text != NULL && *text == '%' && *skip_spaces(text + 1) == '\0';
}

static const char *read_index(const char *text, uint32_t *index)
{
	char *end;

	text = skip_spaces(text);
	if (!isdigit((unsigned char)*text))
		return NULL;

	unsigned long long value = strtoull(text, &end, 10);

	*index = (uint32_t)value;
	return value < UINT32_MAX ? skip_spaces(end) : NULL;
}

bool weir_value_range(const char *text, uint32_t *first, uint32_t *last)
{
	text = read_index(text, first);
	if (text == NULL)
		return false;
	*last = *first;
	if (*text == '-')
		text = read_index(text + 1, last);
	return text != NULL && *text == '\0' && *first <= *last;
}

/* Steps over a hyphen or an underscore that stands within a word. */
static const char *skip_joint(const char *at, const char *start)
{
	return at > start && (*at == '-' || *at == '_') && isalnum((unsigned char)at[1]) ? at + 1
											 : at;
}

/* "all-reduce", "all_reduce" and "AllReduce" are one word. */
static bool is_spelling_of(const char *text, const char *word)
{
	const char *start = skip_spaces(text), *at = start, *letter = word;

	for (; *letter != '\0'; at++, letter++) {
		at = skip_joint(at, start);
		letter = skip_joint(letter, word);
		if (tolower((unsigned char)*at) != tolower((unsigned char)*letter))
			return false;
	}
	return *skip_spaces(at) == '\0';
}

static bool read_choice(const char *text, const char *const *choices, int64_t *index)
{
	for (*index = 0; choices[*index] != NULL; ++*index) {
		if (is_spelling_of(text, choices[*index]))
			return true;
	}
	return false;
}

bool weir_value_bool(const char *text, int64_t *value)
{
	bool known = read_choice(
		text, WEIR_CHOICES("false", "true", "0", "1", "no", "yes", "off", "on"), value);

	*value %= 2;
	return known;
}

static bool read_integer(const char *text, int64_t *value)
{
	const char *rest;
	char *end;
	double real;

	errno = 0;
	*value = strtoll(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
	if (end > text && *skip_spaces(end) == '\0')
		return errno == 0;
	rest = weir_value_number(text, &real);
	if (rest == NULL || *rest != '\0' || real != rint(real) || fabs(real) > 0x1p53)
		return false;
	*value = (int64_t)real;
	return true;
}

static bool read_real(const char *text, double *value)
{
	const char *rest = weir_value_number(text, value);
	double divisor = 1;

	if (rest != NULL && (*rest == '/' || *rest == ':'))
		rest = weir_value_number(rest + 1, &divisor);
	if (weir_value_percent(text, value))
		divisor = 100;
	else if (rest == NULL || *rest != '\0' || divisor == 0)
		return false;
	*value /= divisor;
	return true;
}

static const char *format_limit(enum weir_key_type type, int64_t limit,
				char text[WEIR_QUANTITY_BYTES])
{
	const int64_t day_ps = 86400 * WEIR_S;

	if (type == WEIR_KEY_SIZE && limit > 0xffff)
		return weir_format_size((double)limit, text);
	if (type == WEIR_KEY_RATE)
		return weir_format_rate((double)limit, text);
	if (type == WEIR_KEY_TIME && limit < day_ps)
		return weir_format_time(weir_seconds(limit), text);
	if (type == WEIR_KEY_TIME)
		snprintf(text, WEIR_QUANTITY_BYTES, "%" PRId64 " d", limit / day_ps);
	else
		snprintf(text, WEIR_QUANTITY_BYTES, "%" PRId64 "%s", limit,
			 type == WEIR_KEY_SIZE ? " B" : "");
	return text;
}

static void describe_range(const struct weir_key *key, GString *out)
{
	static const char *const nouns[] = {
		[WEIR_KEY_INTEGER] = "a whole number",
		[WEIR_KEY_TIME] = "a time",
		[WEIR_KEY_SIZE] = "a size",
		[WEIR_KEY_RATE] = "a rate",
	};
	char min[WEIR_QUANTITY_BYTES], max[WEIR_QUANTITY_BYTES];

	format_limit(key->type, key->min, min);
	format_limit(key->type, key->max, max);
	if (key->min == key->max)
		g_string_append_printf(out, "only %s", min);
	else if (key->multiple_of != 0 && key->min + key->multiple_of == key->max)
		g_string_append_printf(out, "%s or %s", min, max);
	else if (key->multiple_of != 0)
		g_string_append_printf(out, "a multiple of %u from %s to %s", key->multiple_of, min,
				       max);
	else
		g_string_append_printf(out, "%s from %s to %s",
				       key->power_of_two ? "a power of two" : nouns[key->type], min,
				       max);
}

void weir_value_describe(const struct weir_key *key, GString *out)
{
	if (key->type == WEIR_KEY_BOOL) {
		g_string_append(out, "true or false");
	} else if (key->type == WEIR_KEY_REAL) {
		g_string_append_printf(out, "a number from %.10g to %.10g", key->low, key->high);
	} else if (key->type == WEIR_KEY_CHOICE) {
		for (const char *const *choice = key->choices; *choice != NULL; choice++) {
			const char *joint = choice[1] != NULL ? ", " : " or ";

			g_string_append_printf(out, "%s\"%s\"", choice == key->choices ? "" : joint,
					       *choice);
		}
	} else {
		describe_range(key, out);
	}
	if (key->word != NULL)
		g_string_append_printf(out, ", or \"%s\"", key->word);
	if (key->hint != NULL)
		g_string_append_printf(out, "; %s", key->hint);
}

static int reject(const struct weir_setting *setting, const struct weir_key *key,
		  struct weir_error *err)
{
	g_autoptr(GString) accepted = g_string_new(NULL);

	weir_value_describe(key, accepted);
	return weir_setting_reject(setting, err, "%s", accepted->str);
}

static bool is_within_limits(const struct weir_key *key, int64_t value)
{
	return value >= key->min && value <= key->max &&
	       (!key->power_of_two || (value & (value - 1)) == 0) &&
	       (key->multiple_of == 0 || value % key->multiple_of == 0);
}

static int read_quantity(const struct weir_setting *setting, const struct weir_key *key,
			 int64_t *value, struct weir_error *err)
{
	static int (*const parsers[])(const char *, uint64_t *, struct weir_error *) = {
		[WEIR_KEY_TIME] = weir_parse_time,
		[WEIR_KEY_SIZE] = weir_parse_size,
		[WEIR_KEY_RATE] = weir_parse_rate,
	};
	uint64_t quantity;

	if (parsers[key->type](setting->text, &quantity, err) < 0) {
		const struct weir_error cause = *err;

		if (key->word != NULL)
			return WEIR_REFUSE(setting, err, "%s; \"%s\" is accepted too", cause.text,
					   key->word);
		return WEIR_REFUSE(setting, err, "%s", cause.text);
	}
	*value = (int64_t)quantity;
	return is_within_limits(key, *value) ? 0 : reject(setting, key, err);
}

static int read_whole(const struct weir_setting *setting, const struct weir_key *key,
		      int64_t *value, struct weir_error *err)
{
	bool good;

	*value = -1;
	if (key->word != NULL && is_spelling_of(setting->text, key->word))
		return 0;
	if (key->type == WEIR_KEY_BOOL)
		good = weir_value_bool(setting->text, value);
	else if (key->type == WEIR_KEY_CHOICE)
		good = read_choice(setting->text, key->choices, value);
	else if (key->type == WEIR_KEY_INTEGER)
		good = read_integer(setting->text, value) && is_within_limits(key, *value);
	else
		return read_quantity(setting, key, value, err);
	return good ? 0 : reject(setting, key, err);
}

static void store(void *field, size_t bytes, uint64_t value)
{
	if (bytes == sizeof(uint8_t))
		*(uint8_t *)field = (uint8_t)value;
	else if (bytes == sizeof(uint16_t))
		*(uint16_t *)field = (uint16_t)value;
	else if (bytes == sizeof(uint32_t))
		*(uint32_t *)field = (uint32_t)value;
	else if (bytes == sizeof(uint64_t))
		*(uint64_t *)field = value;
}

/* For a key that takes 0 to 1: refuses a bare number that was probably meant as a percentage. */
static int check_share(const struct weir_setting *setting, const struct weir_key *key, double value,
		       struct weir_error *err)
{
	const bool is_bare = strpbrk(setting->text, "%/") == NULL;
	const bool is_whole = setting->type != WEIR_SETTING_REAL && !strchr(setting->text, '.');

	if (key->high != 1 || !is_bare)
		return 0;
	if (value > 1 && value <= 100)
		return WEIR_REFUSE(setting, err,
				   "found %g, but weir accepts a number from 0 to 1; for a "
				   "percentage, write \"%g%%\"",
				   value, value);
	if (value == 1 && is_whole && key->percent_elsewhere)
		return WEIR_REFUSE(
			setting, err,
			"1 could mean every frame or one in a hundred; write \"100%%\" or "
			"\"1%%\"");
	return 0;
}

int weir_value_read(const struct weir_setting *setting, const struct weir_key *key, void *target,
		    struct weir_error *err)
{
	void *field = (char *)target + key->offset;
	int64_t whole;
	double real;

	if (setting->text == NULL)
		return reject(setting, key, err);
	if (key->type != WEIR_KEY_REAL) {
		int rc = read_whole(setting, key, &whole, err);

		if (rc == 0)
			store(field, key->bytes, whole);
		return rc;
	}
	if (!read_real(setting->text, &real))
		return reject(setting, key, err);
	if (check_share(setting, key, real, err) < 0)
		return -EINVAL;
	if (real < key->low || real > key->high)
		return reject(setting, key, err);
	*(double *)field = real;
	return 0;
}

int weir_value_integer(const struct weir_setting *setting, int64_t min, int64_t max, int64_t *value,
		       struct weir_error *err)
{
	const struct weir_key key = {
		.type = WEIR_KEY_INTEGER, .bytes = sizeof(*value), .min = min, .max = max};

	return weir_value_read(setting, &key, value, err);
}

int weir_value_mask(const struct weir_setting *list, struct weir_key key, uint32_t *mask,
		    struct weir_error *err)
{
	uint32_t bit = 0;
	int rc = weir_setting_need_values(list, err);

	key.bytes = sizeof(bit);
	if (list != NULL)
		*mask = 0;
	WEIR_FOR_EACH_SETTING(item, list) {
		rc = rc ?: weir_value_read(item, &key, &bit, err);
		*mask |= 1U << bit;
	}
	return rc;
}

int weir_value_path(const struct weir_setting *setting, const char *file_path, char **path,
		    struct weir_error *err)
{
	if (setting->text == NULL || setting->text[0] == '\0')
		return weir_setting_reject(setting, err, "the path of a file");

	const char *slash = strrchr(file_path, '/');
	const int folder_bytes =
		slash != NULL && setting->text[0] != '/' ? (int)(slash + 1 - file_path) : 0;

	*path = g_strdup_printf("%.*s%s", folder_bytes, file_path, setting->text);
	return 0;
}
