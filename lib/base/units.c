/* SPDX-License-Identifier: BSD-3-Clause */
#include "base/units.h"

#include <ctype.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/macros.h"
#include "base/time.h"

#define UNIT_BYTES 16
#define KILO UINT64_C(1000)

/* A number as written: digits / divisor, then its unit without spaces. */
struct reading {
	uint64_t digits;
	uint64_t divisor;
	char unit[UNIT_BYTES];
};

struct unit {
	const char *name;
	uint64_t scale;
};

static const char *skip_spaces(const char *at)
{
	for (;;) {
		if (isspace((unsigned char)*at))
			at++;
		else if (strncmp(at, "\u00a0", 2) == 0) /* comes with text pasted from documents */
			at += 2;
		else
			return at;
	}
}

/* Returns NULL, or what is wrong. */
static const char *read_number(const char *text, struct reading *reading)
{
	const char *at = skip_spaces(text);
	bool fraction = false, any = false;
	size_t used = 0;

	*reading = (struct reading){.divisor = 1};
	if (*at == '-')
		return "it is negative";
	for (at += *at == '+'; isdigit((unsigned char)*at) || (*at == '.' && !fraction); at++) {
		if (*at == '.') {
			fraction = true;
			continue;
		}
		if (__builtin_mul_overflow(reading->digits, 10, &reading->digits) ||
		    __builtin_add_overflow(reading->digits, *at - '0', &reading->digits) ||
		    __builtin_mul_overflow(reading->divisor, fraction ? 10 : 1, &reading->divisor))
			return "it has too many digits";
		any = true;
	}
	if (!any)
		return "it does not begin with a number";
	at = skip_spaces(at);
	if (*at == ',' || *at == '.' || *at == '_' || isdigit((unsigned char)*at))
		return "its digits may have one decimal point, and no other separator";
	for (; *at != '\0'; at = skip_spaces(at + 1)) {
		if (used == UNIT_BYTES - 1)
			return "its unit is unknown";
		reading->unit[used++] = *at;
	}
	return NULL;
}

/* The scale of `name`, or 0. */
static uint64_t find_unit(const struct unit *units, size_t count, const char *name)
{
	for (size_t i = 0; i < count; i++) {
		if (strcasecmp(units[i].name, name) == 0)
			return units[i].scale;
	}
	return 0;
}

/* Takes k, M, G or T off the front of a unit, and returns its power; 0 without one. */
static unsigned int take_prefix(const char **unit)
{
	static const char prefixes[] = "kmgt";
	const char *found = strchrnul(prefixes, tolower((unsigned char)**unit));

	if (*found == '\0')
		return 0;
	(*unit)++;
	return found - prefixes + 1;
}

static uint64_t power_of(uint64_t base, unsigned int power)
{
	uint64_t result = 1;

	while (power-- > 0)
		result *= base;
	return result;
}

/* These three set a unit's scale, or leave it 0 if it is unknown. They return NULL or an error. */
static const char *time_scale(const char *unit, uint64_t *scale)
{
	static const struct unit units[] = {
		{"ps", 1},
		{"ns", WEIR_NS},
		{"nsec", WEIR_NS},
		{"us", WEIR_US},
		{"usec", WEIR_US},
		{"\u00b5s", WEIR_US},
		{"\u03bcs", WEIR_US},
		{"ms", WEIR_MS},
		{"msec", WEIR_MS},
		{"s", WEIR_S},
		{"sec", WEIR_S},
		{"min", 60 * WEIR_S},
		{"h", 3600 * WEIR_S},
		{"d", 86400 * WEIR_S},
	};

	*scale = find_unit(units, WEIR_DIM(units), unit);
	return NULL;
}

static const char *size_scale(const char *unit, uint64_t *scale)
{
	static const struct unit units[] = {{"", 1}, {"B", 1}, {"byte", 1}, {"bytes", 1}};
	const char *rest = unit;
	unsigned int power = take_prefix(&rest);
	bool binary = power > 0 && tolower((unsigned char)*rest) == 'i';

	rest += binary;
	if (power > 0 && !binary && *rest == '\0')
		return "its unit could count in thousands or in 1,024s";
	if (isupper((unsigned char)*unit) && strcmp(rest, "b") == 0)
		return "its unit could mean bits or bytes";
	*scale = find_unit(units, WEIR_DIM(units), rest) * power_of(binary ? 1024 : KILO, power);
	return NULL;
}

static const char *rate_scale(const char *unit, uint64_t *scale)
{
	static const struct unit units[] = {{"", 1},	{"b", 1},     {"bps", 1},    {"b/s", 1},
					    {"bit", 1}, {"bit/s", 1}, {"bits/s", 1}, {"bE", 1}};
	const char *rest = unit;
	unsigned int power = take_prefix(&rest);

	if (strcmp(rest, "B") == 0 || strcmp(rest, "Bps") == 0 || strncmp(rest, "B/", 2) == 0)
		return "its unit could mean bits or bytes";
	if (*unit != '\0')
		*scale = find_unit(units, WEIR_DIM(units), rest) * power_of(KILO, power);
	return NULL;
}

struct quantity {
	const char *(*scale)(const char *unit, uint64_t *scale);
	const char *noun;
	const char *advice;
};

static const char *read_quantity(const struct quantity *quantity, const char *text, uint64_t *value)
{
	struct reading reading;
	uint64_t scale = 0;
	const char *problem = read_number(text, &reading);

	if (problem == NULL)
		problem = quantity->scale(reading.unit, &scale);
	if (problem != NULL)
		return problem;
	if (scale == 0 && reading.unit[0] != '\0')
		return "its unit is unknown";
	if (scale == 0 && reading.digits != 0)
		return "it has no unit";

	unsigned __int128 product = (unsigned __int128)reading.digits * scale;
	unsigned __int128 rounded = (product + reading.divisor / 2) / reading.divisor;

	if (product % reading.divisor != 0 && (scale == 1 || rounded == 0))
		return "it has a fraction of the smallest unit";
	/* UINT64_MAX stands for "never" and for "auto". */
	if (rounded >= UINT64_MAX)
		return "it is too large";
	*value = (uint64_t)rounded;
	return NULL;
}

static int parse(const struct quantity *quantity, const char *text, uint64_t *value,
		 struct weir_error *err)
{
	const char *problem = read_quantity(quantity, text, value);

	if (problem == NULL)
		return 0;
	return WEIR_FAIL(err, EINVAL, "\"%.80s\" is not a %s: %s (%s)", text, quantity->noun,
			 problem, quantity->advice);
}

int weir_parse_time(const char *text, uint64_t *ps, struct weir_error *err)
{
	static const struct quantity time = {time_scale, "time",
					     "use ps, ns, us, ms, s, min, h or d, as in \"1.5us\""};

	return parse(&time, text, ps, err);
}

int weir_parse_size(const char *text, uint64_t *bytes, struct weir_error *err)
{
	static const struct quantity size = {
		size_scale, "size", "use B, KB, MB, GB, TB or KiB, MiB, GiB, TiB, as in \"16MB\""};

	return parse(&size, text, bytes, err);
}

int weir_parse_rate(const char *text, uint64_t *bps, struct weir_error *err)
{
	static const struct quantity rate = {rate_scale, "rate",
					     "use bits a second, as in \"100G\" or \"40 Mb/s\""};

	return parse(&rate, text, bps, err);
}

/* `value` counts units[0], and each later unit is a thousand of the one before. */
static const char *format(double value, const char *const *units, size_t count,
			  char text[WEIR_QUANTITY_BYTES])
{
	size_t i = 0;

	for (; i + 1 < count && fabs(value) >= 999.95; i++)
		value /= 1000;
	snprintf(text, WEIR_QUANTITY_BYTES, fabs(value) < 9999.5 ? "%.4g %s" : "%.15g %s",
		 fabs(value) < 9999.5 ? value : round(value), units[i]);
	return text;
}

const char *weir_format_time(double seconds, char text[WEIR_QUANTITY_BYTES])
{
	static const char *const units[] = {"ps", "ns", "us", "ms", "s"};

	if (seconds == 0)
		return format(0, &units[WEIR_DIM(units) - 1], 1, text);
	return format(seconds * (double)WEIR_S, units, WEIR_DIM(units), text);
}

const char *weir_format_decimal_size(double bytes, char text[WEIR_QUANTITY_BYTES])
{
	static const char *const decimal[] = {"B", "KB", "MB", "GB", "TB", "PB"};

	return format(bytes, decimal, WEIR_DIM(decimal), text);
}

const char *weir_format_size(double bytes, char text[WEIR_QUANTITY_BYTES])
{
	static const char *const binary[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB"};
	double count = bytes;
	size_t i = 0;

	for (; i + 1 < WEIR_DIM(binary) && count != 0 && fmod(count, 1024) == 0; i++)
		count /= 1024;
	if (i > 0 && fabs(count) < 1024 && fmod(bytes, 1000) != 0)
		return format(count, &binary[i], 1, text);
	return weir_format_decimal_size(bytes, text);
}

const char *weir_format_rate(double bps, char text[WEIR_QUANTITY_BYTES])
{
	static const char *const units[] = {"b/s", "kb/s", "Mb/s", "Gb/s", "Tb/s"};

	return format(bps, units, WEIR_DIM(units), text);
}
