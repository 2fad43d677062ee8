/* SPDX-License-Identifier: BSD-3-Clause */
#include "control/cli/rows.h"

#include <glib.h>
#include <string.h>

#include "base/macros.h"
#include "result/value.h"
#include "text/escape.h"
#include "wire/ether.h"

static void add_cell(struct weir_table *table, const json_t *row, const struct weir_column *column)
{
	const char *key = column->key;
	const char *node = weir_result_text(row, "node"), *port = weir_result_text(row, "port");
	const json_t *value = weir_column_value(row, key);
	const double number = json_number_value(value);
	char text[WEIR_QUANTITY_BYTES];

	if (strcmp(key, "port") == 0)
		weir_table_add(table, "%s.%s", node, port);
	else if (strcmp(key, "queue") == 0)
		weir_table_add(table, "%s.%s:%.0f", node, port, weir_result_real(row, "priority"));
	else if (json_is_string(value))
		weir_table_add(table, "%s", json_string_value(value));
	else if (json_is_boolean(value))
		weir_table_add(table, "%s", json_is_true(value) ? "yes" : "no");
	else if (json_is_number(value) &&
		 (g_str_has_suffix(key, "_utilization") || g_str_has_suffix(key, "_share")))
		weir_table_add(table, "%.1f%%", 100 * number);
	else if (json_is_number(value) && g_str_has_suffix(key, "_per_second"))
		weir_table_add(table, "%.0f", number);
	else if (json_is_number(value) && g_str_has_suffix(key, "qpn"))
		weir_table_add(table, "0x%x", (unsigned int)json_integer_value(value));
	else if (g_str_has_suffix(column->title, "/bytes"))
		weir_table_add(table, "%s", weir_result_format_exact(key, value, text));
	else
		weir_table_add(table, "%s", weir_result_format(key, value, text));
}

void weir_rows_write(const json_t *rows, const struct weir_column *columns, unsigned int count,
		     FILE *out)
{
	const char *titles[WEIR_TABLE_MAX_COLUMNS];
	struct weir_table table = {.titles = titles, .column_count = count};

	for (unsigned int c = 0; c < count; c++)
		titles[c] = columns[c].title;
	for (size_t r = 0; r < json_array_size(rows); r++) {
		for (unsigned int c = 0; c < count; c++)
			add_cell(&table, json_array_get(rows, r), &columns[c]);
	}
	weir_table_finish(&table, out);
}

static void write_value(const char *key, json_t *value, FILE *out)
{
	char text[WEIR_QUANTITY_BYTES];
	const char *name, *before = "(";
	json_t *member;

	json_object_foreach(value, name, member) {
		fputs(before, out);
		weir_put_text(name, out);
		fputc(' ', out);
		write_value(name, member, out);
		before = ", ";
	}
	for (size_t i = 0; i < json_array_size(value); i++) {
		fputs(i > 0 ? "," : "", out);
		write_value(key, json_array_get(value, i), out);
	}
	if (json_is_object(value))
		fputs(json_object_size(value) > 0 ? ")" : "none", out);
	else if (!json_is_array(value))
		weir_put_text(json_string_value(value) ?: weir_result_format(key, value, text),
			      out);
}

void weir_event_write(json_t *entry, FILE *out)
{
	static const char *const leading[] = {"unix_time_s", "time_s", "kind",
					      "node",	     "port",   NULL};
	const char *key;
	json_t *value;

	fprintf(out, "%12.6f s  ", weir_result_real(entry, "time_s"));
	weir_put_text(weir_result_text(entry, "kind"), out);
	if (json_object_get(entry, "port") != NULL) {
		fputs("  ", out);
		weir_put_text(weir_result_text(entry, "node"), out);
		fputc('.', out);
		weir_put_text(weir_result_text(entry, "port"), out);
	}
	json_object_foreach(entry, key, value) {
		if (g_strv_contains(leading, key))
			continue;
		fputs("  ", out);
		weir_put_text(key, out);
		fputc(' ', out);
		write_value(key, value, out);
	}
	fputc('\n', out);
}

struct interval {
	json_t *row;
	const json_t *earlier;
	double length_s;
};

static double growth(const json_t *later, const json_t *earlier, const char *key)
{
	return weir_result_real(later, key) - weir_result_real(earlier, key);
}

/* Adds no rate if the row lacks the counter, or it was cleared in the interval. */
static void put_rate(const struct interval *in, const char *rate, const char *counter,
		     double amount)
{
	if (json_object_get(in->row, counter) != NULL && amount >= 0)
		json_object_set_new(in->row, rate, json_real(amount / in->length_s));
}

static void add_rates(const struct interval *in)
{
	static const char *const sides[][4] = {
		{"rx_bytes", "rx_frames", "rx_bps", "rx_utilization"},
		{"tx_bytes", "tx_frames", "tx_bps", "tx_utilization"}};
	static const char *const others[][2] = {{"paused_s", "paused_share"},
						{"pfc_tx_frames", "pfc_tx_per_second"},
						{"xoff_tx_frames", "xoff_tx_per_second"},
						{"ecn_marked_frames", "ecn_marked_per_second"}};
	const double speed_bps = weir_result_real(in->row, "speed_bps");

	for (size_t i = 0; i < WEIR_DIM(sides); i++) {
		const double bits =
			8 * (growth(in->row, in->earlier, sides[i][0]) +
			     WEIR_FRAME_OVERHEAD_BYTES * growth(in->row, in->earlier, sides[i][1]));

		put_rate(in, sides[i][2], sides[i][0], bits);
		if (speed_bps > 0)
			put_rate(in, sides[i][3], sides[i][0], bits / speed_bps);
	}
	for (size_t i = 0; i < WEIR_DIM(others); i++)
		put_rate(in, others[i][1], others[i][0],
			 growth(in->row, in->earlier, others[i][0]));
}

void weir_rows_add_rates(json_t *answer, const json_t *earlier, const char *list)
{
	const json_t *rows = json_object_get(answer, list);
	const json_t *earlier_rows = json_object_get(earlier, list);

	/* Rows keep their order, but a priority can join them. */
	if (json_array_size(rows) != json_array_size(earlier_rows))
		return;
	for (size_t i = 0; i < json_array_size(rows); i++) {
		struct interval in = {json_array_get(rows, i), json_array_get(earlier_rows, i), 0};

		in.length_s = growth(in.row, in.earlier, "time_s");
		if (in.length_s > 0 && growth(in.row, in.earlier, "cleared_s") == 0)
			add_rates(&in);
	}
}
