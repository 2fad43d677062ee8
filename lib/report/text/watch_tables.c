/* SPDX-License-Identifier: BSD-3-Clause */
#include "report/text/watch_tables.h"

#include <string.h>

#include "flow/report.h"
#include "report/text/flow_table.h"
#include "result/value.h"

#define LISTED_FLOWS 24
#define LISTED_MICROBURSTS 8

/* The greatest few of some objects. Equals stay in the order in which they came. */
struct ranking {
	json_t *best;
	size_t most;
	double (*weigh)(const json_t *object);
	bool failed;
};

/* Takes over `object`, which may be NULL. */
static void offer(struct ranking *ranking, json_t *object)
{
	size_t at = json_array_size(ranking->best);

	while (at > 0 &&
	       ranking->weigh(json_array_get(ranking->best, at - 1)) < ranking->weigh(object))
		at--;
	ranking->failed |= json_array_insert_new(ranking->best, at, object) != 0;
	json_array_remove(ranking->best, ranking->most);
}

/* A flow in trouble comes before any other, and then a busy one before a quiet one. */
static double weigh_flow(const json_t *flow)
{
	const json_int_t troubles =
		weir_result_count(flow, "icrc_errors") + weir_result_count(flow, "psn_gaps") +
		weir_result_count(flow, "retransmitted_frames") + weir_result_count(flow, "naks");

	return (troubles > 0 ? 0x1p50 : 0) + (double)weir_result_count(flow, "frames");
}

static int write_flows(json_t *nodes, FILE *out, struct weir_error *err)
{
	struct ranking ranking = {json_array(), LISTED_FLOWS, weigh_flow, false};
	const char *node_name, *port_name;
	json_t *node, *port, *flow;
	json_int_t aged_flows = 0, untracked_frames = 0;
	size_t flows = 0, index;

	json_object_foreach(nodes, node_name, node) {
		json_object_foreach(json_object_get(node, "ports"), port_name, port) {
			const json_t *qps = json_object_get(port, "qps");

			aged_flows += weir_result_count(qps, "aged_flows");
			untracked_frames += weir_result_count(qps, "untracked_frames");
			json_array_foreach(json_object_get(qps, "flows"), index, flow) {
				flows++;
				offer(&ranking,
				      weir_json_joined(json_pack("{ss ss}", "node", node_name,
								 "port", port_name),
						       json_incref(flow)));
			}
		}
	}

	const int status = ranking.failed ? WEIR_NO_MEMORY(err)
					  : weir_flow_table_write(ranking.best, out, err);

	json_decref(ranking.best);
	if (flows > LISTED_FLOWS)
		fprintf(out, "These are %d of %zu flows; --json has them all.\n\n", LISTED_FLOWS,
			flows);
	if (aged_flows > 0)
		fprintf(out, "Flows that aged out, and are only in their ports' sums: %lld\n\n",
			aged_flows);
	if (untracked_frames > 0)
		fprintf(out, "The PSNs of %lld frames could not be checked.\n\n", untracked_frames);
	return status;
}

static bool is_of_kind(const json_t *entry, const char *kind)
{
	return strcmp(weir_result_text(entry, "kind"), kind) == 0;
}

static void add_value(struct weir_table *table, const json_t *entry, const char *key)
{
	char text[WEIR_QUANTITY_BYTES];

	weir_table_add(table, "%s", weir_result_format(key, json_object_get(entry, key), text));
}

static void add_place_and_time(struct weir_table *table, const json_t *entry)
{
	weir_table_add(table, "%s.%s", weir_result_text(entry, "node"),
		       weir_result_text(entry, "port"));
	add_value(table, entry, "time_s");
}

static void add_ingresses(struct weir_table *table, const json_t *entry)
{
	const json_t *ports = json_object_get(entry, "ports");
	char text[1024] = "";
	const json_t *port;
	size_t index;

	json_array_foreach(ports, index, port)
		snprintf(text + strlen(text), sizeof(text) - strlen(text), "%s%s",
			 index > 0 ? " " : "", json_string_value(port));
	weir_table_add(table, "%s%s", text,
		       weir_result_count(entry, "ingress_ports") >
				       (json_int_t)json_array_size(ports)
			       ? " ..."
			       : "");
}

static double weigh_microburst(const json_t *entry)
{
	return (double)weir_result_count(entry, "peak_queue_bytes");
}

static int write_microbursts(const json_t *log, FILE *out, struct weir_error *err)
{
	static const char *const titles[] = {"microburst at", ">start", ">priority", ">length",
					     ">peak",	      ">drops", "from"};
	const json_int_t logged = weir_result_count(json_object_get(log, "counts"), "microburst");
	struct ranking ranking = {json_array(), LISTED_MICROBURSTS, weigh_microburst, false};
	struct weir_table table = WEIR_TABLE(titles);
	json_t *entry;
	size_t index;

	json_array_foreach(json_object_get(log, "entries"), index, entry) {
		if (is_of_kind(entry, "microburst"))
			offer(&ranking, json_incref(entry));
	}
	json_array_foreach(ranking.best, index, entry) {
		add_place_and_time(&table, entry);
		add_value(&table, entry, "priority");
		add_value(&table, entry, "length_s");
		add_value(&table, entry, "peak_queue_bytes");
		weir_table_add_nonzero(&table, entry, "drops");
		add_ingresses(&table, entry);
	}
	json_decref(ranking.best);
	table.out_of_memory |= ranking.failed;

	const int status = weir_table_finish(&table, out, err);

	if (logged > LISTED_MICROBURSTS)
		fprintf(out,
			"The log counts %" JSON_INTEGER_FORMAT
			" microbursts. These are the deepest of those that it kept.\n\n",
			logged);
	return status;
}

static int write_captures(const json_t *log, FILE *out, struct weir_error *err)
{
	static const char *const titles[] = {"recorded at", ">time", "trigger", ">frames", "file"};
	struct weir_table table = WEIR_TABLE(titles);
	const json_t *entry;
	size_t index;

	json_array_foreach(json_object_get(log, "entries"), index, entry) {
		if (!is_of_kind(entry, "capture_saved"))
			continue;
		add_place_and_time(&table, entry);
		weir_table_add(&table, "%s", weir_result_text(entry, "detail"));
		add_value(&table, entry, "frames");
		weir_table_add(&table, "%s", weir_result_text(entry, "file"));
	}
	return weir_table_finish(&table, out, err);
}

int weir_watch_tables_write(json_t *result, FILE *out, struct weir_error *err)
{
	const json_t *log = json_object_get(result, "log");
	int status = write_flows(json_object_get(result, "nodes"), out, err);

	status = status ?: write_microbursts(log, out, err);
	return status ?: write_captures(log, out, err);
}
