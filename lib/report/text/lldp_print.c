/* SPDX-License-Identifier: BSD-3-Clause */
/* LLDP and DCBX as rows of tables. They show nothing that the JSON does not hold. */
#include <glib.h>

#include "report/text/run_tables.h"
#include "result/flat.h"
#include "result/lldp.h"
#include "result/put.h"
#include "result/value.h"

#define MAX_ROWS 16
#define NAME_COLUMNS 32
#define LIST_COLUMNS 95

static const json_t *item(const json_t *object, const char *key, size_t index)
{
	return json_array_get(json_object_get(object, key), index);
}

/* What a neighbour sent may be long, so it is cut to a number of characters. */
static json_t *shortened(const char *text, glong most, const char *mark)
{
	g_autofree char *start = g_utf8_substring(text, 0, MIN(g_utf8_strlen(text, -1), most));

	return json_sprintf("%s%s", start, strlen(start) < strlen(text) ? mark : "");
}

/* Ends a feature's cell with a port's state, or with whether a sender is willing. Frees `cell`. */
static json_t *with_state(GString *cell, const json_t *feature)
{
	if (json_is_string(json_object_get(feature, "state")))
		g_string_append_printf(cell, " %s", weir_result_text(feature, "state"));
	else if (json_is_true(json_object_get(feature, "willing")))
		g_string_append(cell, " willing");

	g_autofree char *text = g_string_free(cell, FALSE);

	return json_string(text);
}

static json_t *pfc_cell(const json_t *pfc)
{
	GString *cell = g_string_new("");

	for (size_t i = 0; item(pfc, "priorities", i) != NULL; i++)
		g_string_append_printf(cell, "%s%lld", i > 0 ? "," : "",
				       json_integer_value(item(pfc, "priorities", i)));
	if (json_is_object(pfc) && cell->len == 0)
		g_string_append(cell, "none");
	return with_state(cell, pfc);
}

/* Each traffic class as its priorities and its share: 012457:40% 3:60% 6:strict. */
static json_t *ets_cell(const json_t *ets)
{
	GString *cell = g_string_new("");

	for (int tc = 0; json_is_object(ets) && tc <= WEIR_ETS_UNLIMITED_CLASS; tc++) {
		const char *algorithm = json_string_value(item(ets, "algorithms", tc));
		g_autoptr(GString) members = g_string_new("");

		for (size_t p = 0; p < WEIR_PRIORITIES; p++) {
			if (json_integer_value(item(ets, "traffic_classes", p)) == tc)
				g_string_append_printf(members, "%zu", p);
		}
		if (members->len == 0)
			continue;
		g_string_append_printf(cell, "%s%s:", cell->len > 0 ? " " : "", members->str);
		if (algorithm == NULL)
			g_string_append_printf(cell, "tc%d", tc);
		else if (strcmp(algorithm, "ets") == 0)
			g_string_append_printf(cell, "%lld%%",
					       json_integer_value(item(ets, "percents", tc)));
		else
			g_string_append(cell, algorithm);
	}
	return with_state(cell, ets);
}

/* A new row with the sender's `name` and `port_id`. NULL stands for no neighbour. */
static json_t *sender_row(const json_t *sender)
{
	const char *name = json_string_value(json_object_get(sender, "system_name"))
				   ?: weir_result_text(sender, "chassis_id");

	return json_pack("{so so}", "name",
			 shortened(sender != NULL ? name : "-", NAME_COLUMNS, ""), "port_id",
			 shortened(weir_result_text(sender, "port_id"), NAME_COLUMNS, ""));
}

static void add_neighbours(json_t *rows, const char *port, const json_t *lldp)
{
	const json_t *application = weir_column_value(lldp, "dcbx.application");

	for (size_t i = 0; i == 0 || item(lldp, "neighbours", i) != NULL; i++) {
		json_t *row = sender_row(item(lldp, "neighbours", i));
		GString *roce = g_string_new("");

		if (application != NULL)
			g_string_printf(roce, "%lld",
					weir_result_count(application, "roce_priority"));
		weir_put(row, "port", json_string(port));
		weir_put(row, "pfc", pfc_cell(weir_column_value(lldp, "dcbx.pfc")));
		json_object_set(row, "ets",
				json_object_get(weir_column_value(lldp, "dcbx.ets"), "state"));
		weir_put(row, "roce", with_state(roce, application));
		json_array_append_new(rows, row);
	}
}

static void add_mismatches(json_t *rows, const char *port, const json_t *lldp)
{
	const char *name;
	json_t *feature;

	json_object_foreach(json_object_get(lldp, "dcbx"), name, feature) {
		if (strcmp(weir_result_text(feature, "state"), "mismatch") == 0)
			json_array_append_new(rows, json_pack("{ss ss ss}", "port", port, "feature",
							      name, "reason",
							      weir_result_text(feature, "reason")));
	}
}

static struct weir_rows rows_of_ports(json_t *result, void (*add)(json_t *rows, const char *port,
								  const json_t *lldp))
{
	struct weir_rows first = {.rows = json_array()};
	json_auto_t *ports = weir_flat_ports(result);
	const char *name;
	json_t *port;

	json_object_foreach(ports, name, port) {
		if (json_object_get(port, "lldp") != NULL)
			add(first.rows, name, json_object_get(port, "lldp"));
		while (json_array_remove(first.rows, MAX_ROWS) == 0)
			first.left_out++;
	}
	return first;
}

struct weir_rows weir_lldp_neighbour_rows(json_t *result)
{
	return rows_of_ports(result, add_neighbours);
}

struct weir_rows weir_dcbx_mismatch_rows(json_t *result)
{
	return rows_of_ports(result, add_mismatches);
}

static json_t *applications_cell(const json_t *sender)
{
	g_autoptr(GString) cell = g_string_new("");
	const json_t *entry;
	size_t index;

	json_array_foreach(json_object_get(sender, "applications"), index, entry)
		g_string_append_printf(cell, "%s%s %lld:%lld", index > 0 ? ", " : "",
				       weir_result_text(entry, "selector"),
				       weir_result_count(entry, "protocol"),
				       weir_result_count(entry, "priority"));
	if (json_is_true(json_object_get(sender, "cee")))
		g_string_append_printf(cell, "%sCEE is not read", cell->len > 0 ? ", " : "");
	return shortened(cell->str, LIST_COLUMNS, "...");
}

void weir_lldp_write_senders(const json_t *senders, FILE *out)
{
	static const struct weir_column columns[] = {
		{"LLDP sender", "sender.mac"},
		{"name", "name"},
		{"port", "port_id"},
		{">from frame", "sender.first_frame"},
		{">frames", "sender.frames"},
		{">TTL", "ttl"},
		{"PFC", "pfc"},
		{"ETS", "ets"},
		{"recommends", "recommends"},
		{"applications", "applications"},
	};
	json_auto_t *rows = json_array();
	json_t *sender;
	size_t index;

	json_array_foreach(senders, index, sender) {
		json_t *row = sender_row(sender);

		json_object_set(row, "sender", sender);
		weir_put(row, "ttl", json_sprintf("%lld s", weir_result_count(sender, "ttl_s")));
		weir_put(row, "pfc", pfc_cell(json_object_get(sender, "pfc")));
		weir_put(row, "ets", ets_cell(json_object_get(sender, "ets")));
		weir_put(row, "recommends",
			 ets_cell(json_object_get(sender, "ets_recommendation")));
		weir_put(row, "applications", applications_cell(sender));
		json_array_append_new(rows, row);
	}
	weir_columns_write(rows, NULL, columns, G_N_ELEMENTS(columns), out);
}
