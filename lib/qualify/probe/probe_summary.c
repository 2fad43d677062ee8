/* SPDX-License-Identifier: BSD-3-Clause */
/* The readable form of the self-test's result. */
#include "base/macros.h"
#include "qualify/probe/probe.h"
#include "report/text/columns.h"
#include "report/text/probe_columns.h"
#include "report/text/summary.h"
#include "result/value.h"
#include "text/escape.h"

#define LINE_COLUMNS 100

static void add_cell(struct weir_table *table, const char *key, const json_t *value)
{
	char text[WEIR_QUANTITY_BYTES];

	if (json_is_string(value))
		weir_table_add(table, "%s", json_string_value(value));
	else if (json_is_boolean(value))
		weir_table_add(table, "%s", json_is_true(value) ? "yes" : "no");
	else
		weir_table_add(table, "%s", weir_result_format_exact(key, value, text));
}

static void write_ports(json_t *ports, const struct weir_column *columns, unsigned int count,
			FILE *out)
{
	const char *titles[WEIR_TABLE_MAX_COLUMNS] = {"port"}, *name;
	struct weir_table table = {.titles = titles, .column_count = count + 1};
	json_t *port;

	for (unsigned int i = 0; i < count; i++)
		titles[i + 1] = columns[i].title;
	json_object_foreach(ports, name, port) {
		weir_table_add(&table, "%s", name);
		for (unsigned int i = 0; i < count; i++)
			add_cell(&table, columns[i].key, json_object_get(port, columns[i].key));
	}
	weir_table_finish(&table, out);
}

/* The tests that have this reason, which is "" for those that run. */
static void write_tests(json_t *tests, const char *reason, FILE *out)
{
	int column = LINE_COLUMNS;
	const char *name;
	json_t *test;

	fputs(reason[0] == '\0' ? "qualify can run:" : "qualify cannot run these, since ", out);
	weir_put_text(reason, out);
	fputs(reason[0] == '\0' ? "" : ":", out);
	json_object_foreach(tests, name, test) {
		if (strcmp(weir_result_text(test, "reason"), reason) != 0)
			continue;
		if (column + (int)strlen(name) >= LINE_COLUMNS)
			column = fprintf(out, "\n ");
		column += fprintf(out, " %s", name);
	}
	fputs("\n\n", out);
}

static bool is_first_with_reason(json_t *tests, const json_t *one)
{
	const char *name;
	json_t *test = NULL;

	json_object_foreach(tests, name, test) {
		if (json_equal(json_object_get(test, "reason"), json_object_get(one, "reason")))
			break;
	}
	return test == one;
}

void weir_probe_summary(json_t *result, FILE *out)
{
	json_t *probe = json_object_get(result, "probe"), *test;
	json_t *ports = json_object_get(probe, "ports"), *tests = json_object_get(probe, "qualify");
	const json_t *notes = json_object_get(probe, "notes");
	char text[WEIR_QUANTITY_BYTES];
	const char *name;

	write_ports(ports, weir_probe_frame_columns, WEIR_DIM(weir_probe_frame_columns), out);
	write_ports(ports, weir_probe_pause_columns, WEIR_DIM(weir_probe_pause_columns), out);
	json_object_foreach(tests, name, test) {
		if (is_first_with_reason(tests, test))
			write_tests(tests, weir_result_text(test, "reason"), out);
	}
	for (size_t i = 0; i < json_array_size(notes); i++) {
		fputs("Note     ", out);
		weir_put_text(json_string_value(json_array_get(notes, i)), out);
		fputc('\n', out);
	}
	fprintf(out, "Polls    at most %s apart\n",
		weir_format_time(json_real_value(json_object_get(probe, "longest_poll_gap_s")),
				 text));
	weir_summary_write_verdict(result, out);
}
