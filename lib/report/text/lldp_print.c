/* SPDX-License-Identifier: BSD-3-Clause */
/* LLDP for a terminal. It shows nothing that the JSON does not hold. */
#include <stdarg.h>

#include "base/macros.h"
#include "result/lldp.h"
#include "result/value.h"
#include "text/table.h"

#define MAX_ROWS 16
#define NAME_COLUMNS 32

static const char *const features[] = {"pfc", "ets", "application"};

struct cell {
	char text[96];
};

__attribute__((format(printf, 2, 3))) static void say(struct cell *cell, const char *format, ...)
{
	const size_t used = strlen(cell->text);
	va_list args;

	va_start(args, format);
	vsnprintf(cell->text + used, sizeof(cell->text) - used, format, args);
	va_end(args);
}

static int integer(const json_t *object, const char *key)
{
	return (int)json_integer_value(json_object_get(object, key));
}

static const json_t *item(const json_t *object, const char *key, size_t index)
{
	return json_array_get(json_object_get(object, key), index);
}

static bool says(const json_t *object, const char *key, const char *text)
{
	return strcmp(weir_result_text(object, key), text) == 0;
}

/* Ends a cell with a port's state, or with whether a sender is willing. */
static void finish(struct weir_table *table, struct cell *cell, const json_t *feature)
{
	if (json_is_string(json_object_get(feature, "state")))
		say(cell, " %s", weir_result_text(feature, "state"));
	else if (json_is_true(json_object_get(feature, "willing")))
		say(cell, " willing");
	weir_table_add(table, "%s", cell->text);
}

static void add_pfc(struct weir_table *table, const json_t *pfc)
{
	struct cell cell = {""};

	for (size_t i = 0; item(pfc, "priorities", i) != NULL; i++)
		say(&cell, "%s%d", i > 0 ? "," : "",
		    (int)json_integer_value(item(pfc, "priorities", i)));
	if (json_is_object(pfc) && cell.text[0] == '\0')
		say(&cell, "none");
	finish(table, &cell, pfc);
}

/* Each traffic class as its priorities and its share: 012457:40% 3:60% 6:strict. */
static void add_ets(struct weir_table *table, const json_t *ets)
{
	struct cell cell = {""};

	for (int class = 0; json_is_object(ets) && class <= WEIR_ETS_UNLIMITED_CLASS; class ++) {
		const char *algorithm = json_string_value(item(ets, "algorithms", class));
		struct cell members = {""};

		for (size_t p = 0; p < WEIR_PRIORITIES; p++) {
			if (json_integer_value(item(ets, "traffic_classes", p)) == class)
				say(&members, "%zu", p);
		}
		if (members.text[0] == '\0')
			continue;
		say(&cell, "%s%s:", cell.text[0] != '\0' ? " " : "", members.text);
		if (algorithm == NULL)
			say(&cell, "tc%d", class);
		else if (strcmp(algorithm, "ets") == 0)
			say(&cell, "%d%%", (int)json_integer_value(item(ets, "percents", class)));
		else
			say(&cell, "%s", algorithm);
	}
	finish(table, &cell, ets);
}

static void add_name(struct weir_table *table, const json_t *sender)
{
	const char *name = weir_result_text(sender, "system_name");

	weir_table_add(table, "%.*s", NAME_COLUMNS,
		       name[0] != '\0' ? name : weir_result_text(sender, "chassis_id"));
	weir_table_add(table, "%.*s", NAME_COLUMNS, weir_result_text(sender, "port_id"));
}

static void add_port(struct weir_table *table, const char *node, const char *port,
		     const json_t *lldp)
{
	const json_t *dcbx = json_object_get(lldp, "dcbx");
	const json_t *application = json_object_get(dcbx, "application");
	struct cell roce = {""};

	for (size_t i = 0; i == 0 || item(lldp, "neighbours", i) != NULL; i++) {
		weir_table_add(table, "%s.%s", node, port);
		if (item(lldp, "neighbours", i) != NULL) {
			add_name(table, item(lldp, "neighbours", i));
		} else {
			weir_table_add(table, "-");
			weir_table_add(table, "%s", "");
		}
		add_pfc(table, json_object_get(dcbx, "pfc"));
		weir_table_add(table, "%s",
			       weir_result_text(json_object_get(dcbx, "ets"), "state"));
		roce.text[0] = '\0';
		if (application != NULL)
			say(&roce, "%d", integer(application, "roce_priority"));
		finish(table, &roce, application);
	}
}

static void add_reasons(struct weir_table *table, const char *node, const char *port,
			const json_t *lldp)
{
	for (size_t i = 0; i < WEIR_DIM(features); i++) {
		const json_t *feature = json_object_get(json_object_get(lldp, "dcbx"), features[i]);

		if (!says(feature, "state", "mismatch"))
			continue;
		weir_table_add(table, "%s.%s", node, port);
		weir_table_add(table, "%s", features[i]);
		weir_table_add(table, "%s", weir_result_text(feature, "reason"));
	}
}

/* Adds the first ports with LLDP that give the table rows, and says how many more there are. */
static int write_ports(struct weir_table table, json_t *nodes,
		       void (*add)(struct weir_table *, const char *, const char *, const json_t *),
		       bool only_mismatches, FILE *out, struct weir_error *err)
{
	const char *node_name, *port_name;
	json_t *node, *port;
	size_t ports = 0;

	json_object_foreach(nodes, node_name, node) {
		json_object_foreach(json_object_get(node, "ports"), port_name, port) {
			const json_t *lldp = json_object_get(port, "lldp");
			const json_t *mismatch =
				json_object_get(json_object_get(lldp, "dcbx"), "mismatch");

			if (lldp != NULL && (!only_mismatches || json_is_true(mismatch)) &&
			    ports++ < MAX_ROWS)
				add(&table, node_name, port_name, lldp);
		}
	}

	const int status = weir_table_finish(&table, out, err);

	if (ports > MAX_ROWS)
		fprintf(out, "%zu more such ports are in the JSON.\n\n", ports - MAX_ROWS);
	return status;
}

int weir_lldp_write_ports(json_t *nodes, FILE *out, struct weir_error *err)
{
	static const char *const ports[] = {"LLDP", "neighbour", "its port", "PFC", "ETS", "RoCE"};
	static const char *const reasons[] = {"DCBX mismatch", "in", "because"};

	return write_ports(WEIR_TABLE(ports), nodes, add_port, false, out, err)
		       ?: write_ports(WEIR_TABLE(reasons), nodes, add_reasons, true, out, err);
}

static void add_applications(struct weir_table *table, const json_t *sender)
{
	struct cell cell = {""};
	const json_t *entry;
	size_t index;

	json_array_foreach(json_object_get(sender, "applications"), index, entry)
		say(&cell, "%s%s %d:%d", index > 0 ? ", " : "", weir_result_text(entry, "selector"),
		    integer(entry, "protocol"), integer(entry, "priority"));
	if (json_is_true(json_object_get(sender, "cee")))
		say(&cell, "%sCEE is not read", cell.text[0] != '\0' ? ", " : "");
	weir_table_add(table, "%s%s", cell.text,
		       strlen(cell.text) == sizeof(cell.text) - 1 ? "..." : "");
}

int weir_lldp_write_senders(const json_t *senders, FILE *out, struct weir_error *err)
{
	static const char *const titles[] = {"LLDP sender", "name",	   "port", ">from frame",
					     ">frames",	    ">TTL",	   "PFC",  "ETS",
					     "recommends",  "applications"};
	struct weir_table table = WEIR_TABLE(titles);
	const json_t *sender;
	size_t index;

	json_array_foreach(senders, index, sender) {
		weir_table_add(&table, "%s", weir_result_text(sender, "mac"));
		add_name(&table, sender);
		weir_table_add(&table, "%.0f",
			       json_number_value(json_object_get(sender, "first_frame")));
		weir_table_add(&table, "%.0f",
			       json_number_value(json_object_get(sender, "frames")));
		weir_table_add(&table, "%d s", integer(sender, "ttl_s"));
		add_pfc(&table, json_object_get(sender, "pfc"));
		add_ets(&table, json_object_get(sender, "ets"));
		add_ets(&table, json_object_get(sender, "ets_recommendation"));
		add_applications(&table, sender);
	}
	return weir_table_finish(&table, out, err);
}
