/* SPDX-License-Identifier: BSD-3-Clause */
/* Values, lists and tables of the HTML report. */
#include <glib.h>

#include "report/html/html_parts.h"
#include "text/escape.h"

static bool is_share(const char *key)
{
	static const char *const keys[] = {"share",
					   "wire_share",
					   "gpu_idle_share",
					   "utilization",
					   "achieved_load",
					   "probability",
					   "distortion",
					   "pmax",
					   "importance",
					   "constraint_importance",
					   NULL};

	return g_strv_contains(keys, key);
}

/* A count gets commas between its thousands. */
static void put_grouped(const char *text, FILE *out)
{
	const size_t length = strlen(text);
	const bool is_count = strspn(text, "0123456789") == length;

	for (size_t i = 0; i < length; i++) {
		if (is_count && i > 0 && (length - i) % 3 == 0)
			fputc(',', out);
		fputc(text[i], out);
	}
}

static void put_number(const char *key, const json_t *value, FILE *out)
{
	char text[WEIR_QUANTITY_BYTES];

	if (is_share(key))
		fprintf(out, "%.4g%%", 100 * json_number_value(value));
	else if (g_str_has_suffix(key, "_qpn"))
		fprintf(out, "%#llx", json_integer_value(value));
	else if (strcmp(key, "size_bytes") == 0) /* a page has one kind of unit */
		fputs(weir_format_decimal_size(json_number_value(value), text), out);
	else if (strcmp(key, "seed") == 0) /* a name, not a count */
		fputs(weir_result_format(key, value, text), out);
	else
		put_grouped(weir_result_format(key, value, text), out);
}

void weir_html_number(const char *key, double number, FILE *out)
{
	const bool whole = fabs(number) < 0x1p53 && number == round(number);
	json_auto_t *value = whole ? json_integer((json_int_t)number) : json_real(number);

	if (value != NULL)
		put_number(key, value, out);
	else
		fputs(WEIR_HTML_UNOBSERVED, out);
}

void weir_html_element(const char *tag, const char *text, FILE *out)
{
	fprintf(out, "<%s>", tag);
	weir_put_markup_text(text, out);
	fprintf(out, "</%s>", tag);
}

static void put_badge(const char *verdict, FILE *out)
{
	fputs("<span class=\"badge\" data-verdict=\"", out);
	weir_put_markup_text(verdict, out);
	fputs("\">", out);
	weir_put_markup_text(verdict, out);
	fputs("</span>", out);
}

static void put_scalar(const char *key, const json_t *value, FILE *out)
{
	if (json_is_null(value)) {
		/* These two are null when there is no need of one. */
		if (strcmp(key, "command") != 0 && strcmp(key, "reason") != 0)
			fputs(WEIR_HTML_UNOBSERVED, out);
	} else if (json_is_boolean(value)) {
		fputs(json_is_true(value) ? "yes" : "no", out);
	} else if (json_is_number(value)) {
		put_number(key, value, out);
	} else if (json_is_string(value) && strcmp(key, "verdict") == 0) {
		put_badge(json_string_value(value), out);
	} else if (json_is_string(value)) {
		weir_put_markup_text(json_string_value(value), out);
	}
}

/* jansson bounds how deep a value can nest. NOLINTNEXTLINE(misc-no-recursion) */
void weir_html_value(const char *key, json_t *value, FILE *out)
{
	const char *name;
	json_t *inner;
	size_t index;

	if (json_array_size(value) > 0) {
		fputs("<ul>", out);
		json_array_foreach(value, index, inner) {
			fputs("<li>", out);
			weir_html_value(key, inner, out);
			fputs("</li>", out);
		}
		fputs("</ul>", out);
	} else if (json_object_size(value) > 0) {
		fputs("<dl>", out);
		json_object_foreach(value, name, inner) {
			if (json_is_array(inner) && json_array_size(inner) == 0)
				continue;
			fputs("<div>", out);
			weir_html_element("dt", name, out);
			fputs("<dd>", out);
			weir_html_value(name, inner, out);
			fputs("</dd></div>", out);
		}
		fputs("</dl>", out);
	} else {
		put_scalar(key, value, out);
	}
}

void weir_html_member(const json_t *object, const char *key, FILE *out)
{
	weir_html_value(key, weir_column_value(object, key), out);
}

void weir_html_begin_section(const char *title, FILE *out)
{
	fputs("\n<section>", out);
	weir_html_element("h2", title, out);
}

static const char *alignment(const char *title)
{
	return title[0] == '>' ? " class=\"n\"" : "";
}

void weir_html_begin_table(const char *const *titles, size_t count, FILE *out)
{
	fputs("<div class=\"card scrolls\"><table><thead><tr>", out);
	for (size_t i = 0; i < count; i++) {
		fprintf(out, "<th%s>", alignment(titles[i]));
		weir_put_markup_text(titles[i] + (titles[i][0] == '>'), out);
		fputs("</th>", out);
	}
	fputs("</tr></thead><tbody>\n", out);
}

static void put_cell(const char *title, const char *key, json_t *value, FILE *out)
{
	/* Zeros are faint, so that what happened stands out. */
	const bool faint = title[0] == '>' && weir_html_real(value) == 0;

	fprintf(out, "<td%s>", faint ? " class=\"n zero\"" : alignment(title));
	weir_html_value(key, value, out);
	fputs("</td>", out);
}

void weir_html_left_out(size_t rows, FILE *out)
{
	if (rows > 0)
		fprintf(out, "<p class=\"note\">Rows not shown: %zu. --json has them all.</p>",
			rows);
}

static bool any_row_has(json_t *rows, const char *key)
{
	const char *name;
	json_t *row;
	size_t index;
	bool found = false;

	json_object_foreach(rows, name, row)
		found |= weir_column_value(row, key) != NULL;
	json_array_foreach(rows, index, row)
		found |= weir_column_value(row, key) != NULL;
	return found;
}

/* A row's first cell names it, and stays in view while the table scrolls sideways. */
static void put_name(const char *key, json_t *value, FILE *out)
{
	fputs("<th><div>", out);
	weir_html_value(key, value, out);
	fputs("</div></th>", out);
}

static void put_row(const char *name, const json_t *row, const struct weir_column *columns,
		    size_t count, FILE *out)
{
	json_auto_t *name_text = json_string(name);

	fputs("<tr>", out);
	if (name != NULL)
		put_name("", name_text, out);
	for (size_t i = 0; i < count; i++) {
		json_t *value = weir_column_value(row, columns[i].key);

		if (i == 0 && name == NULL && columns[i].title[0] != '>')
			put_name(columns[i].key, value, out);
		else
			put_cell(columns[i].title, columns[i].key, value, out);
	}
	fputs("</tr>\n", out);
}

void weir_html_table(const char *title, json_t *rows, const char *name_title,
		     const struct weir_column *columns, size_t count, FILE *out)
{
	const size_t row_count = json_object_size(rows) + json_array_size(rows);
	const size_t named = json_is_object(rows);
	const char *titles[WEIR_TABLE_MAX_COLUMNS] = {name_title ?: ""};
	struct weir_column used[WEIR_TABLE_MAX_COLUMNS];
	size_t used_count = 0, shown = 0;
	const char *name;
	json_t *row;

	for (size_t i = 0; i < count && named + used_count < WEIR_TABLE_MAX_COLUMNS; i++) {
		if (!any_row_has(rows, columns[i].key))
			continue;
		titles[named + used_count] = columns[i].title;
		used[used_count++] = columns[i];
	}
	if (used_count == 0)
		return;
	weir_html_begin_section(title, out);
	weir_html_begin_table(titles, named + used_count, out);
	json_object_foreach(rows, name, row) {
		if (shown++ < WEIR_HTML_MAX_ROWS)
			put_row(name, row, used, used_count, out);
	}
	for (size_t i = 0; i < json_array_size(rows) && i < WEIR_HTML_MAX_ROWS; i++)
		put_row(NULL, json_array_get(rows, i), used, used_count, out);
	fputs(WEIR_HTML_TABLE_END, out);
	weir_html_left_out(row_count > WEIR_HTML_MAX_ROWS ? row_count - WEIR_HTML_MAX_ROWS : 0,
			   out);
	fputs("</section>", out);
}

void weir_html_tiles(const json_t *object, const struct weir_column *tiles, size_t count, FILE *out)
{
	fputs("\n<div class=\"tiles\">", out);
	for (size_t i = 0; i < count; i++) {
		if (weir_column_value(object, tiles[i].key) == NULL)
			continue;
		fputs("<p class=\"card\"><b>", out);
		weir_html_member(object, tiles[i].key, out);
		fprintf(out, "</b> %s</p>", tiles[i].title);
	}
	fputs("</div>", out);
}

void weir_html_facts(const char *title, json_t *object, FILE *out)
{
	if (json_object_size(object) == 0)
		return;
	weir_html_begin_section(title, out);
	fputs("<div class=\"card facts\">", out);
	weir_html_value("", object, out);
	fputs("</div></section>", out);
}

void weir_html_json(const char *title, const json_t *object, bool is_open, FILE *out)
{
	if (!json_is_object(object))
		return;

	g_autofree char *text = json_dumps(object, JSON_INDENT(2) | JSON_REAL_PRECISION(15));

	fprintf(out, "\n<details class=\"card\"%s>", is_open ? " open=\"\"" : "");
	weir_html_element("summary", title, out);
	weir_html_element("pre", text, out);
	fputs("</details>", out);
}
