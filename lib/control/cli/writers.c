/* SPDX-License-Identifier: BSD-3-Clause */
#include "control/cli/writers.h"

#include <rte_common.h>

#include "report/text/flow_table.h"
#include "result/value.h"
#include "wire/ether.h"

/* Takes over `rows`. */
static void write_rows(const struct weir_view *view, json_t *rows, FILE *out)
{
	weir_rows_write(rows, view->columns, view->column_count, out);
	if (json_array_size(rows) == 0)
		fputs("There are none.\n", out);
	json_decref(rows);
}

/* Appends `keys` as a row, with the node and port names of `port`. Takes over `keys`. */
static void add_at(json_t *rows, const json_t *port, json_t *keys)
{
	json_object_set(keys, "node", json_object_get(port, "node"));
	json_object_set(keys, "port", json_object_get(port, "port"));
	json_array_append_new(rows, keys);
}

void weir_write_status(const struct weir_view *view, json_t *answer, FILE *out)
{
	write_rows(view, json_pack("[O]", answer), out);
}

void weir_write_drops(const struct weir_view *view, json_t *answer, FILE *out)
{
	json_t *rows = json_array(), *port, *count;
	const char *reason;
	size_t i;

	json_array_foreach(json_object_get(answer, view->list), i, port) {
		json_object_foreach(json_object_get(port, "drop_reasons"), reason, count) {
			if (json_integer_value(count) > 0)
				add_at(rows, port,
				       json_pack("{s:s, s:O}", "reason", reason, "drops", count));
		}
	}
	write_rows(view, rows, out);
}

void weir_write_storms(const struct weir_view *view, json_t *answer, FILE *out)
{
	json_t *rows = json_deep_copy(json_object_get(answer, view->list)), *row;
	size_t i;

	json_array_foreach(rows, i, row) {
		const bool stormed = json_is_true(json_object_get(row, "stormed"));
		const bool watched = json_is_true(json_object_get(row, "watchdog"));
		const char *status = watched ? "operational" : "disabled";

		json_object_set_new(row, "status", json_string(stormed ? "stormed" : status));
	}
	write_rows(view, rows, out);
}

static bool are_of_one_port(const json_t *a, const json_t *b)
{
	return json_equal(json_object_get(a, "node"), json_object_get(b, "node")) &&
	       json_equal(json_object_get(a, "port"), json_object_get(b, "port"));
}

/* A row for each port, and a column for each priority. One that the answer omits shows 0. */
static void write_pauses(const json_t *queues, const char *title, const char *key, FILE *out)
{
	const char *const titles[] = {title,   ">PFC0", ">PFC1", ">PFC2", ">PFC3",
				      ">PFC4", ">PFC5", ">PFC6", ">PFC7"};
	struct weir_table table = WEIR_TABLE(titles);

	for (size_t i = 0; i < json_array_size(queues);) {
		const json_t *first = json_array_get(queues, i), *row = first;
		json_int_t counts[WEIR_PRIORITIES] = {0};

		do {
			const size_t priority = weir_result_count(row, "priority");

			counts[priority % WEIR_PRIORITIES] = weir_result_count(row, key);
			row = json_array_get(queues, ++i);
		} while (are_of_one_port(first, row));
		weir_table_add(&table, "%s.%s", weir_result_text(first, "node"),
			       weir_result_text(first, "port"));
		for (unsigned int p = 0; p < WEIR_PRIORITIES; p++)
			weir_table_add(&table, "%" JSON_INTEGER_FORMAT, counts[p]);
	}
	weir_table_finish(&table, out);
}

void weir_write_pfc(const struct weir_view *view, json_t *answer, FILE *out)
{
	const json_t *queues = json_object_get(answer, view->list);

	write_pauses(queues, "Port Rx", "xoff_rx_frames", out);
	write_pauses(queues, "Port Tx", "xoff_tx_frames", out);
}

void weir_write_qps(const struct weir_view *view, json_t *answer, FILE *out)
{
	const json_t *own = json_object_get(answer, "qps"),
		     *flows = json_object_get(answer, "flows");
	const json_int_t untracked = weir_result_count(answer, "untracked_frames");

	if (json_array_size(own) + json_array_size(flows) == 0)
		fputs(weir_result_count(answer, "watched_ports") > 0
			      ? "There are none.\n"
			      : "There are none. To see the flows that cross a port, set watch.qps "
				"in the lab.\n",
		      out);
	weir_rows_write(own, view->columns, view->column_count, out);
	weir_flow_table_write(flows, out);
	if (untracked > 0)
		fprintf(out, "The PSNs of %lld frames could not be checked.\n", untracked);
}

void weir_write_log(__rte_unused const struct weir_view *view, json_t *answer, FILE *out)
{
	json_t *entry;
	size_t i;

	json_array_foreach(json_object_get(answer, "entries"), i, entry)
		weir_event_write(entry, out);
}

void weir_write_lab(__rte_unused const struct weir_view *view, json_t *answer, FILE *out)
{
	json_dumpf(json_object_get(answer, "settings"), out,
		   JSON_INDENT(2) | JSON_REAL_PRECISION(15));
	fputc('\n', out);
}

void weir_write_lldp(const struct weir_view *view, json_t *answer, FILE *out)
{
	json_t *rows = json_array(), *port, *neighbour;
	size_t i, n;

	json_array_foreach(json_object_get(answer, view->list), i, port) {
		json_array_foreach(json_object_get(port, "neighbours"), n, neighbour)
			add_at(rows, port, json_copy(neighbour));
	}
	write_rows(view, rows, out);
}

void weir_write_bgp(const struct weir_view *view, json_t *answer, FILE *out)
{
	json_t *rows = json_array(), *speaker, *session;
	size_t i, n;

	json_array_foreach(json_object_get(answer, view->list), i, speaker) {
		json_array_foreach(json_object_get(speaker, "sessions"), n, session) {
			json_object_set(session, "node", json_object_get(speaker, "node"));
			json_array_append(rows, session);
		}
	}
	write_rows(view, rows, out);
}

void weir_write_dcbx(const struct weir_view *view, json_t *answer, FILE *out)
{
	json_t *rows = json_array(), *port, *feature;
	const char *name;
	size_t i;

	json_array_foreach(json_object_get(answer, view->list), i, port) {
		json_object_foreach(json_object_get(port, "dcbx"), name, feature) {
			if (json_is_object(feature))
				add_at(rows, port,
				       json_pack("{s:s, s:s, s:s}", "feature", name, "state",
						 weir_result_text(feature, "state"), "reason",
						 weir_result_text(feature, "reason")));
		}
	}
	write_rows(view, rows, out);
}

void weir_write_table(const struct weir_view *view, json_t *answer, FILE *out)
{
	write_rows(view, json_incref(json_object_get(answer, view->list)), out);
}
