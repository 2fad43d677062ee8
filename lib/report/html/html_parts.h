/* SPDX-License-Identifier: BSD-3-Clause */
/* What the parts of weir_result_html() share. All that comes from a result is written as text. */
#pragma once

#include <math.h>
#include <string.h>

#include "base/macros.h"
#include "report/text/columns.h"
#include "result/value.h"

#define WEIR_HTML_MAX_ROWS 500
#define WEIR_HTML_TABLE_END "</tbody></table></div>"
#define WEIR_HTML_UNOBSERVED "<span class=\"none\">not observed</span>"

/* NAN for what is not a number. */
static inline double weir_html_real(const json_t *value)
{
	return json_is_number(value) ? json_number_value(value) : NAN;
}

static inline bool weir_html_has_series(const json_t *result)
{
	return json_is_object(json_object_get(result, "series"));
}

/* What a page's head holds. */
enum weir_html_assets {
	WEIR_HTML_BARE, /* nothing: it is an update of the live page */
	WEIR_HTML_STYLED,
	WEIR_HTML_SCRIPTED, /* also the scripts of the map and the plots over time */
	WEIR_HTML_LIVE, /* and those that keep it up to date */
};

void weir_html_head(const char *title, enum weir_html_assets assets, FILE *out);
/* The caller frees it. */
char *weir_html_title(const json_t *result);
/* The verdict, what was run and what was found. */
void weir_html_header(json_t *result, FILE *out);
/* The clock, the seed and so on, as items of a list. */
void weir_html_circumstances(const json_t *result, FILE *out);
/* What the live page shows once its run has ended: the header, the totals and the tables. */
void weir_html_outcome(json_t *result, FILE *out);

/* A number in the unit that `key` ends in. A share, such as "utilization", is a percentage. */
void weir_html_number(const char *key, double number, FILE *out);
/* Any value, with arrays and objects as lists. Nothing for NULL. */
void weir_html_value(const char *key, json_t *value, FILE *out);
void weir_html_member(const json_t *object, const char *key, FILE *out);
void weir_html_element(const char *tag, const char *text, FILE *out);
/* A file's name after some words, with its path under the pointer. Nothing for an empty path. */
void weir_html_file(const char *before, const char *path, FILE *out);
/* A section ends with "</section>". */
void weir_html_begin_section(const char *title, FILE *out);
/* A table's start, up to its first row. Titles are as in struct weir_table. */
void weir_html_begin_table(const char *const *titles, size_t count, FILE *out);
/* Says, if any were, how many rows a table left out. */
void weir_html_left_out(size_t rows, FILE *out);
/*
 * A row for each object in `rows`: an array, or an object whose keys go under `name_title`. A
 * column that no row has is left out. These two write nothing for what is empty.
 */
void weir_html_table(const char *title, json_t *rows, const char *name_title,
		     const struct weir_column *columns, size_t count, FILE *out);
/* Each member of the object, under its own key. */
void weir_html_facts(const char *title, json_t *object, FILE *out);

/* An object as JSON, in a fold. */
void weir_html_json(const char *title, const json_t *object, bool is_open, FILE *out);

/* A figure for each of these keys that `object` has, with its title beneath. */
void weir_html_tiles(const json_t *object, const struct weir_column *tiles, size_t count,
		     FILE *out);

/* Each of these writes nothing for a result of another kind. */
void weir_html_run_plots(const json_t *result, FILE *out);
void weir_html_run_tables(json_t *result, FILE *out);
void weir_html_analysis(const json_t *result, FILE *out);
void weir_html_tests(const json_t *result, FILE *out);
void weir_html_sweep(const json_t *result, FILE *out);
void weir_html_tuning(const json_t *result, FILE *out);
void weir_html_comparison(const json_t *result, FILE *out);
