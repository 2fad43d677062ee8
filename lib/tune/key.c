/* SPDX-License-Identifier: BSD-3-Clause */
#include "tune/key.h"

#include <glib.h>
#include <math.h>
#include <string.h>

#include "base/key_units.h"
#include "config/keys.h"
#include "config/value_list.h"

#define MAX_CHOICES 1000
#define MAX_NUMBER 1e15
/* A range that spans this factor is searched evenly in its logarithm. */
#define LOGARITHMIC_RATIO 10
/* A range with a unit keeps to whole numbers of it, if it has at least this many. */
#define LEAST_WHOLE_SPAN 10

/* A number as it was written. */
struct term {
	double number;
	struct weir_tune_unit unit;
	bool is_whole;
};

/* Whether the unit is one of this kind's. If so, its scale is set. */
static bool is_of_kind(struct weir_tune_unit *unit, const struct weir_key_unit *kind)
{
	g_autofree char *one = g_strconcat("1", unit->name, NULL);
	struct weir_error unused;
	uint64_t value = 0;

	if (kind->parse(one, &value, &unused) != 0 || value == 0)
		return false;
	unit->scale = (double)value / kind->divisor;
	return true;
}

/* Returns false if it is no unit. */
static bool find_scale(struct weir_tune_unit *unit)
{
	if (unit->name[0] == '\0' || strcmp(unit->name, "%") == 0) {
		unit->scale = unit->name[0] == '%' ? 0.01 : 1;
		return true;
	}
	for (size_t i = 0; strchr("0123456789.", unit->name[0]) == NULL && i < WEIR_KEY_UNITS;
	     i++) {
		if (is_of_kind(unit, &weir_key_units[i]))
			return true;
	}
	return false;
}

static bool read_term(const char *text, struct term *term)
{
	const char *rest = weir_value_number(text, &term->number);
	double divisor = 1;

	if (rest != NULL && *rest == '/')
		rest = weir_value_number(rest + 1, &divisor);
	if (rest == NULL || divisor == 0 ||
	    g_strlcpy(term->unit.name, rest, WEIR_TUNE_UNIT_BYTES) >= WEIR_TUNE_UNIT_BYTES)
		return false;
	term->number /= divisor;
	term->is_whole = strpbrk(text, "./") == NULL && term->number == rint(term->number);
	g_strchomp(term->unit.name);
	return fabs(term->number) <= MAX_NUMBER && find_scale(&term->unit);
}

double weir_tune_value_number(const char *value)
{
	struct term term;

	return read_term(value, &term) ? term.number * term.unit.scale : NAN;
}

static bool are_of_kind(const struct term *terms, size_t count, const struct weir_key_unit *kind)
{
	for (size_t i = 0; i < count; i++) {
		struct weir_tune_unit unit = terms[i].unit;

		/* In 10..100KB, the 10 may be meant as bytes or as kilobytes. */
		if (unit.name[0] == '\0' || !is_of_kind(&unit, kind))
			return false;
	}
	return true;
}

/* Whether the terms measure the same thing. A zero needs no unit, and is given the high end's. */
static bool agree_on_units(struct term *terms, size_t count)
{
	bool agree = true;

	if (terms[0].number == 0)
		terms[0].unit = terms[1].unit;
	for (size_t i = 1; i < count; i++)
		agree &= strcmp(terms[i].unit.name, terms[0].unit.name) == 0;
	for (size_t i = 0; i < WEIR_KEY_UNITS; i++)
		agree |= are_of_kind(terms, count, &weir_key_units[i]);
	return agree;
}

/* The factor from one unit to a finer one, without the noise of dividing their scales. */
static double ratio_of(const struct weir_tune_unit *unit, const struct weir_tune_unit *fine)
{
	const double ratio = unit->scale / fine->scale;

	return fabs(ratio - rint(ratio)) < 1e-12 * ratio ? rint(ratio) : ratio;
}

/* `terms` are the low end, the high end and perhaps the step. */
static void set_range(struct weir_tune_key *key, const struct term *terms, size_t count)
{
	key->fine = terms[0].unit;
	for (size_t i = 1; i < count; i++) {
		if (terms[i].unit.scale < key->fine.scale)
			key->fine = terms[i].unit;
	}

	const double ratio = ratio_of(&terms[1].unit, &key->fine);

	/* 1250KB is as exact as 1.25MB, but 1250KiB has no short form in MiB. */
	key->coarse = ratio == pow(10, rint(log10(ratio))) ? terms[1].unit : key->fine;
	key->low = terms[0].number * ratio_of(&terms[0].unit, &key->fine);
	key->high = terms[1].number * ratio;
	key->step = count > 2 ? terms[2].number * ratio_of(&terms[2].unit, &key->fine) : 0;
	key->is_ordered = true;
	key->is_logarithmic = key->low > 0 && key->high >= LOGARITHMIC_RATIO * key->low;
	if (key->fine.name[0] == '\0')
		key->is_whole =
			terms[0].is_whole && terms[1].is_whole && (key->low != 0 || key->high != 1);
	else
		key->is_whole = terms[0].is_whole && key->high - key->low >= LEAST_WHOLE_SPAN;
}

static int read_range(struct weir_tune_key *key, struct weir_error *err)
{
	g_auto(GStrv) words = g_strsplit(key->given, "..", 4);
	const size_t count = g_strv_length(words);
	struct term terms[3];

	/* 0...5 would be read as 0 to 0.5. */
	if (count < 2 || count > 3 || strstr(key->given, "...") != NULL)
		return WEIR_FAIL(err, EINVAL,
				 "\"%.80s\" is not LOW..HIGH, LOW..HIGH..STEP or A,B,C; one value "
				 "belongs in --set",
				 key->given);
	for (size_t i = 0; i < count; i++) {
		if (!read_term(words[i], &terms[i]))
			return WEIR_FAIL(err, EINVAL,
					 "\"%.80s\" is not a number, a percentage, a size, a time "
					 "or a rate",
					 words[i]);
	}
	if (!agree_on_units(terms, count))
		return WEIR_FAIL(err, EINVAL, "the numbers of %.80s all need units of one kind",
				 key->given);
	set_range(key, terms, count);
	if (key->low >= key->high)
		return WEIR_FAIL(err, EINVAL, "%.80s must rise from LOW to HIGH", key->given);
	if (count > 2 && !(key->step > 0 && key->step <= (key->high - key->low) * (1 + 1e-9)))
		return WEIR_FAIL(err, EINVAL,
				 "the step of %.80s must be more than zero, and fit in the range",
				 key->given);
	if (count > 2)
		key->high = key->low + key->step * floor((key->high - key->low) / key->step + 1e-9);
	return 0;
}

static int check_choices(struct weir_tune_key *key, struct weir_error *err)
{
	const size_t count = json_array_size(key->choices);
	json_auto_t *seen = json_object();
	size_t rises = 0, falls = 0;
	double previous = NAN;

	if (count > MAX_CHOICES)
		return WEIR_FAIL(err, EINVAL, "a key has at most %d choices", MAX_CHOICES);
	for (size_t i = 0; i < count; i++) {
		const char *choice = json_string_value(json_array_get(key->choices, i));
		const double number = weir_tune_value_number(choice);

		if (json_object_get(seen, choice) != NULL)
			return WEIR_FAIL(err, EINVAL, "\"%.80s\" is listed twice", choice);
		json_object_set_new(seen, choice, json_true());
		rises += number > previous;
		falls += number < previous;
		previous = number;
	}
	key->is_ordered = MAX(rises, falls) == count - 1;
	return 0;
}

static int read_values(struct weir_tune_key *key, struct weir_error *err)
{
	json_auto_t *choices = json_array();

	if (weir_value_list_split(key->given, choices, err) != 0)
		return -EINVAL;
	if (json_array_size(choices) == 1)
		return read_range(key, err);
	key->choices = json_incref(choices);
	return check_choices(key, err);
}

int weir_tune_keys_add(struct weir_tune_keys *keys, const char *path, const char *values,
		       struct weir_error *err)
{
	struct weir_tune_key key = {.path = path, .given = values};

	if (!g_utf8_validate(path, -1, NULL))
		return WEIR_FAIL(err, EINVAL, "text must be UTF-8");
	if (strcmp(path, "expect") == 0)
		return WEIR_FAIL(err, EINVAL, "expect holds the constraints, and cannot be varied");
	if (keys->count == WEIR_TUNE_MAX_KEYS)
		return WEIR_FAIL(err, EINVAL, "at most %d keys can be varied", WEIR_TUNE_MAX_KEYS);
	for (unsigned int i = 0; i < keys->count; i++) {
		if (strcmp(keys->at[i].path, path) == 0)
			return WEIR_FAIL(err, EINVAL, "%.200s may be given only once", path);
	}
	if (read_values(&key, err) != 0) {
		json_decref(key.choices);
		weir_error_prefix(err, "%.200s", path);
		return -EINVAL;
	}
	keys->at[keys->count++] = key;
	return 0;
}

void weir_tune_keys_free(struct weir_tune_keys *keys)
{
	while (keys->count > 0)
		json_decref(keys->at[--keys->count].choices);
}

static size_t choice_at(const struct weir_tune_key *key, double position)
{
	const size_t count = json_array_size(key->choices);

	return MIN((size_t)(fmax(position, 0) * (double)count), count - 1);
}

/* Without a step, a number has three digits, so that it can be read and typed. */
static double number_at(const struct weir_tune_key *key, double position)
{
	const double span = key->high - key->low;

	if (position <= 0 || position >= 1)
		return position <= 0 ? key->low : key->high;

	const double exact = key->is_logarithmic ? key->low * pow(key->high / key->low, position)
						 : key->low + position * span;

	if (key->step > 0)
		return key->low + key->step * rint((exact - key->low) / key->step);

	const double third_digit = pow(10, floor(log10(key->is_logarithmic ? exact : span)) - 2);
	const double quantum = key->is_whole ? fmax(third_digit, 1) : third_digit;

	/* Adding zero turns -0 into 0. */
	return CLAMP(quantum * rint(exact / quantum) + 0.0, key->low, key->high);
}

double weir_tune_key_snap(const struct weir_tune_key *key, double position)
{
	if (key->choices != NULL)
		return (double)choice_at(key, position) /
		       (double)(json_array_size(key->choices) - 1);

	const double number = number_at(key, position);

	return key->is_logarithmic ? log(number / key->low) / log(key->high / key->low)
				   : (number - key->low) / (key->high - key->low);
}

json_t *weir_tune_key_value(const struct weir_tune_key *key, double position)
{
	if (key->choices != NULL)
		return json_incref(json_array_get(key->choices, choice_at(key, position)));

	const double number = number_at(key, position), ratio = ratio_of(&key->coarse, &key->fine);
	const bool is_coarse = number >= ratio;
	const char *unit = is_coarse ? key->coarse.name : key->fine.name;

	return json_sprintf("%.15g%s", is_coarse ? number / ratio : number, unit);
}

json_t *weir_tune_point_values(const struct weir_tune_keys *keys,
			       const struct weir_tune_point *point)
{
	json_t *values = json_array();

	for (unsigned int i = 0; i < keys->count; i++)
		json_array_append_new(values, weir_tune_key_value(&keys->at[i], point->at[i]));
	return values;
}

json_t *weir_tune_point_overrides(const struct weir_tune_keys *keys,
				  const struct weir_tune_point *point)
{
	json_auto_t *values = weir_tune_point_values(keys, point);
	json_t *overrides = json_array();

	for (unsigned int i = 0; i < keys->count; i++)
		json_array_append_new(overrides,
				      json_sprintf("%s=%s", keys->at[i].path,
						   json_string_value(json_array_get(values, i))));
	return overrides;
}
