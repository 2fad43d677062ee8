/* SPDX-License-Identifier: BSD-3-Clause */
#include "report/text/port_table.h"

#include <string.h>

#include "base/macros.h"
#include "result/value.h"

const char *const weir_port_table_titles[] = {
	"port",	   ">rx frames", ">tx frames",	">PFC rx", ">PFC tx",
	">paused", ">marked",	 ">peak queue", ">drops",  "drop reasons",
};
const char *const weir_port_table_keys[] = {
	"rx_frames", "tx_frames",	  "pfc_rx_frames",    "pfc_tx_frames",
	"paused_s",  "ecn_marked_frames", "peak_queue_bytes", "drops",
};
/* What earns a port its row, most telling first. A port with none of these is idle. */
static const char *const ranking[] = {
	"drops",	 "ecn_marked_frames", "peak_queue_bytes", "pfc_tx_frames",
	"pfc_rx_frames", "tx_frames",	      "rx_frames",
};

static bool outranks(const json_t *port, const json_t *other)
{
	for (size_t i = 0; i < WEIR_DIM(ranking); i++) {
		double ours = json_number_value(json_object_get(port, ranking[i]));
		double theirs = json_number_value(json_object_get(other, ranking[i]));

		if (ours != theirs)
			return ours > theirs;
	}
	return false;
}

static void offer(struct weir_port_selection *selection, struct weir_port_row row)
{
	struct weir_port_row *rows = selection->rows;

	if (!outranks(row.port, NULL))
		return;
	if (selection->count == WEIR_MAX_ROWS) {
		size_t least = 0;

		for (size_t i = 1; i < selection->count; i++) {
			if (!outranks(rows[i].port, rows[least].port))
				least = i;
		}
		selection->left_out++;
		if (!outranks(row.port, rows[least].port))
			return;
		selection->count--;
		memmove(&rows[least], &rows[least + 1], (selection->count - least) * sizeof(*rows));
	}
	rows[selection->count++] = row;
}

static void add_drop_reasons(struct weir_table *table, json_t *reasons)
{
	char text[512] = "";
	const char *reason;
	json_t *count;

	json_object_foreach(reasons, reason, count) {
		size_t used = strlen(text);

		if (json_integer_value(count) > 0)
			snprintf(text + used, sizeof(text) - used, "%s%s %" JSON_INTEGER_FORMAT,
				 used > 0 ? ", " : "", reason, json_integer_value(count));
	}
	weir_table_add(table, "%s", text);
}

static void add_row(struct weir_table *table, const struct weir_port_row *row)
{
	char text[WEIR_QUANTITY_BYTES];

	weir_table_add(table, "%s.%s", row->node, row->name);
	for (size_t i = 0; i < WEIR_DIM(weir_port_table_keys); i++)
		weir_table_add(table, "%s",
			       weir_result_format(
				       weir_port_table_keys[i],
				       json_object_get(row->port, weir_port_table_keys[i]), text));
	add_drop_reasons(table, json_object_get(row->port, "drop_reasons"));
}

struct weir_port_selection weir_port_select(json_t *nodes)
{
	struct weir_port_selection selection = {0};
	struct weir_port_row row;
	json_t *node;

	json_object_foreach(nodes, row.node, node) {
		json_t *ports = json_object_get(node, "ports");

		json_object_foreach(ports, row.name, row.port)
			offer(&selection, row);
	}
	return selection;
}

int weir_port_table_write(json_t *nodes, FILE *out, struct weir_error *err)
{
	const struct weir_port_selection selection = weir_port_select(nodes);
	struct weir_table table = WEIR_TABLE(weir_port_table_titles);

	for (size_t i = 0; i < selection.count; i++)
		add_row(&table, &selection.rows[i]);

	int status = weir_table_finish(&table, out, err);

	weir_write_left_out(selection.left_out, "Busy ports", out);
	return status;
}
