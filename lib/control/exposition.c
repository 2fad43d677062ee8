/* SPDX-License-Identifier: BSD-3-Clause */
#include "control/exposition.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/time.h"

/* A label's value also has its quotes escaped, which help must not. */
static void put_escaped(const char *text, const char *special, FILE *out)
{
	for (;;) {
		const size_t plain = strcspn(text, special);

		fwrite_unlocked(text, 1, plain, out);
		text += plain;
		if (*text == '\0')
			return;
		fputc_unlocked('\\', out);
		fputc_unlocked(*text == '\n' ? 'n' : *text, out);
		text++;
	}
}

void weir_expose_family(struct weir_exposition *e, const char *name, const char *type,
			const char *help)
{
	snprintf(e->name, sizeof(e->name), "%s", name);
	fprintf(e->out, "# HELP %s ", name);
	put_escaped(help, "\\\n", e->out);
	fprintf(e->out, "\n# TYPE %s %s\n", name, type);
}

void weir_expose_field_family(struct weir_exposition *e, const char *prefix,
			      const struct weir_field *field)
{
	const char *unit = field->unit == WEIR_UNIT_PS	  ? "_seconds"
			   : field->unit == WEIR_UNIT_BPS ? "_bytes_per_second"
							  : "";
	const char *stem_end = strrchr(field->name, *unit != '\0' ? '_' : '\0');
	const bool is_counter = field->kind == WEIR_COUNTER;
	char name[sizeof(e->name)], help[512];

	snprintf(name, sizeof(name), "%s_%.*s%s%s", prefix, (int)(stem_end - field->name),
		 field->name, unit, is_counter ? "_total" : "");
	snprintf(help, sizeof(help), "%c%s.", toupper((unsigned char)field->help[0]),
		 field->help + 1);
	weir_expose_family(e, name, is_counter ? "counter" : "gauge", help);
}

void weir_expose_field(struct weir_exposition *e, const char *const *labels,
		       const struct weir_field *field, const void *stats)
{
	const void *value = weir_field_in(field, stats);

	switch (field->unit) {
	case WEIR_UNIT_COUNT:
		return weir_expose_count(e, "", labels, *(const uint64_t *)value);
	case WEIR_UNIT_PS:
		return weir_expose_real(e, "", labels, weir_seconds(*(const uint64_t *)value));
	case WEIR_UNIT_BPS:
		return weir_expose_count(e, "", labels, *(const uint64_t *)value / 8);
	case WEIR_UNIT_FLAG:
		return weir_expose_count(e, "", labels, *(const bool *)value);
	case WEIR_UNIT_SHARE:
	case WEIR_UNIT_BYTE_QUANTILES:
		abort(); /* only a result has these units */
	}
}

static void begin_sample(const struct weir_exposition *e, const char *suffix,
			 const char *const *labels)
{
	fputs_unlocked(e->name, e->out);
	fputs_unlocked(suffix, e->out);
	for (const char *const *at = labels; at != NULL && *at != NULL; at += 2) {
		fputc_unlocked(at == labels ? '{' : ',', e->out);
		fputs_unlocked(at[0], e->out);
		fputs_unlocked("=\"", e->out);
		put_escaped(at[1], "\\\n\"", e->out);
		fputc_unlocked('"', e->out);
	}
	fputs_unlocked(labels != NULL ? "} " : " ", e->out);
}

/* Without printf(), which would be most of a scrape's time. */
void weir_expose_count(struct weir_exposition *e, const char *suffix, const char *const *labels,
		       uint64_t value)
{
	char digits[24];
	char *at = digits + sizeof(digits);

	*--at = '\n';
	do {
		*--at = (char)('0' + value % 10);
		value /= 10;
	} while (value > 0);
	begin_sample(e, suffix, labels);
	fwrite_unlocked(at, 1, digits + sizeof(digits) - at, e->out);
}

void weir_expose_real(struct weir_exposition *e, const char *suffix, const char *const *labels,
		      double value)
{
	begin_sample(e, suffix, labels);
	fprintf(e->out, "%.15g\n", value);
}
