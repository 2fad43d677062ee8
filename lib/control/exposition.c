/* SPDX-License-Identifier: BSD-3-Clause */
#include "control/exposition.h"

#include <ctype.h>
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
	e->counts_ps = false;
	fprintf(e->out, "# HELP %s ", name);
	put_escaped(help, "\\\n", e->out);
	fprintf(e->out, "\n# TYPE %s %s\n", name, type);
}

void weir_expose_counter_family(struct weir_exposition *e, const char *prefix,
				const struct weir_counter_list *list, size_t index)
{
	const struct weir_counter_info *info = &list->info[index];
	const char *unit = strrchr(info->name, '_');
	const bool counts_ps = unit != NULL && strcmp(unit, "_ps") == 0;
	/* The list is written to be read in order, and a family stands alone. */
	const bool leans = index > 0 && strncmp(info->help, "their ", 6) == 0;
	char name[sizeof(e->name)], help[512];

	snprintf(name, sizeof(name), "%s_%.*s%s_total", prefix,
		 (int)strlen(info->name) - (counts_ps ? 3 : 0), info->name,
		 counts_ps ? "_seconds" : "");
	snprintf(help, sizeof(help), "%s%s%s.", leans ? info[-1].help : "", leans ? ": " : "",
		 info->help);
	help[0] = (char)toupper((unsigned char)help[0]);
	weir_expose_family(e, name, "counter", help);
	e->counts_ps = counts_ps;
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

	if (e->counts_ps) {
		weir_expose_real(e, suffix, labels, weir_seconds(value));
		return;
	}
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
