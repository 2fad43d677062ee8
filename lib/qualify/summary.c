/* SPDX-License-Identifier: BSD-3-Clause */
/* The readable forms of the list of tests, and of their result. */
#include <glib.h>

#include "qualify/catalogue.h"
#include "qualify/qualify.h"
#include "report/text/summary.h"
#include "result/value.h"
#include "text/escape.h"
#include "text/name_list.h"
#include "text/table.h"

void weir_qualify_list(FILE *out)
{
	static const char *const titles[] = {"test", "group", ">ports", "finds"};
	struct weir_table table = WEIR_TABLE(titles);

	for (const struct weir_test_group *group = weir_test_groups; group->name != NULL; group++) {
		for (const struct weir_test *test = group->tests; test->name != NULL; test++) {
			weir_table_add(&table, "%s", test->name);
			weir_table_add(&table, "%s", group->name);
			weir_table_add(&table, "%u", test->ports);
			weir_table_add(&table, "%s", test->summary);
		}
	}
	weir_table_finish(&table, out);
}

/* Without a key, the row has only the name and the verdict. */
static void add_row(struct weir_table *table, const char *name, const char *verdict,
		    const json_t *figures, const char *key)
{
	static const char *const sections[] = {"measured", "error_bounds", "expected"};
	char text[WEIR_QUANTITY_BYTES];

	weir_table_add(table, "%s", name);
	weir_table_add(table, "%s", verdict);
	weir_table_add(table, "%s", key);
	for (size_t i = 0; i < 3; i++)
		weir_table_add(table, "%s",
			       weir_result_format(
				       key,
				       json_object_get(json_object_get(figures, sections[i]), key),
				       text));
}

static void add_figures(struct weir_table *table, const char *name, const char *verdict,
			const json_t *figures)
{
	const char *key;
	json_t *value;

	json_object_foreach(json_object_get(figures, "measured"), key, value) {
		add_row(table, name, verdict, figures, key);
		name = verdict = "";
	}
	if (name[0] != '\0')
		add_row(table, name, verdict, figures, "");
}

static void add_test(struct weir_table *table, const char *name, const json_t *test)
{
	json_t *priorities = json_object_get(test, "priorities"), *figures;
	char label[sizeof("  priority 0")];
	const char *priority;

	add_figures(table, name, weir_result_text(test, "verdict"),
		    priorities == NULL ? test : NULL);
	json_object_foreach(priorities, priority, figures) {
		snprintf(label, sizeof(label), "  priority %c", priority[0]);
		add_figures(table, label, "", figures);
	}
}

static void write_sentences(const char *name, const json_t *sentences, FILE *out)
{
	for (size_t i = 0; i < json_array_size(sentences); i++) {
		fprintf(out, "%s: ", name);
		weir_put_text(json_string_value(json_array_get(sentences, i)), out);
		fputc('\n', out);
	}
}

static void write_remarks(const char *name, const json_t *test, FILE *out)
{
	static const char *const keys[] = {"capture", "repeat"};

	write_sentences(name, json_object_get(test, "reasons"), out);
	write_sentences(name, json_object_get(test, "notes"), out);
	for (size_t i = 0; i < 2 && strcmp(weir_result_text(test, "verdict"), "fail") == 0; i++) {
		if (weir_result_text(test, keys[i])[0] == '\0')
			continue;
		fprintf(out, "%s: %s: ", name, keys[i]);
		weir_put_text(weir_result_text(test, keys[i]), out);
		fputc('\n', out);
	}
}

/* A benchmark's results have the same keys in every row, which are the table's titles. */
static void write_report(const char *name, const json_t *report, FILE *out)
{
	const json_t *rows = json_object_get(report, "results");
	g_autoptr(GPtrArray) titles = g_ptr_array_new_with_free_func(g_free);
	char text[WEIR_QUANTITY_BYTES];
	const char *key;
	json_t *value;

	json_object_foreach(json_array_get(rows, 0), key, value)
		g_ptr_array_add(titles, g_strconcat(">", key, NULL));
	if (titles->len == 0)
		return;

	struct weir_table table = {.titles = (const char *const *)titles->pdata,
				   .column_count = titles->len};

	for (size_t i = 0; i < json_array_size(rows); i++) {
		json_object_foreach(json_array_get(rows, i), key, value)
			weir_table_add(&table, "%s", weir_result_format(key, value, text));
	}
	fprintf(out, "\n%s\n", name);
	weir_table_finish(&table, out);
	write_sentences(name, json_object_get(report, "anomalies"), out);
}

/* The most ports that a test covered, and then each test that ran on other ports than those. */
static void write_coverage(json_t *tests, FILE *out)
{
	const json_t *most = NULL;
	const char *name;
	json_t *test;

	json_object_foreach(tests, name, test) {
		if (json_array_size(json_object_get(test, "ports")) > json_array_size(most))
			most = json_object_get(test, "ports");
	}
	if (most == NULL)
		return;
	fputs("Ports    ", out);
	weir_names_write(most, weir_put_text, out);
	json_object_foreach(tests, name, test) {
		const json_t *ports = json_object_get(test, "ports");

		if (json_array_size(ports) == 0 || json_equal(ports, most))
			continue;
		fprintf(out, "\n         %s covered only ", name);
		weir_names_write(ports, weir_put_text, out);
	}
	fputc('\n', out);
}

static void write_twin(const json_t *learned, FILE *out)
{
	if (learned == NULL)
		return;
	fputs("Twin     ", out);
	weir_put_text(json_string_value(json_object_get(learned, "file")) ?: "none was written",
		      out);
	fputc('\n', out);
}

void weir_qualify_summary(json_t *result, FILE *out)
{
	static const char *const titles[] = {"test",	  "verdict", "figure",
					     ">measured", ">+/-",    ">expected"};
	struct weir_table table = WEIR_TABLE(titles);
	const char *name;
	json_t *test;

	json_object_foreach(json_object_get(result, "tests"), name, test)
		add_test(&table, name, test);
	weir_table_finish(&table, out);
	json_object_foreach(json_object_get(result, "tests"), name, test)
		write_remarks(name, test, out);
	json_object_foreach(json_object_get(result, "tests"), name, test)
		write_report(name, json_object_get(test, "report"), out);
	fputc('\n', out);
	write_coverage(json_object_get(result, "tests"), out);
	write_twin(json_object_get(result, "learned"), out);
	fprintf(out, "Clock    %s\n", weir_result_text(result, "clock"));
	weir_summary_write_verdict(result, out);
}
