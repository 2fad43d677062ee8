/* SPDX-License-Identifier: BSD-3-Clause */
#include "report/text/run_tables.h"

#include <glib.h>

#include "result/flat.h"
#include "result/put.h"
#include "result/value.h"

#define MAX_MICROBURSTS 8
/* The table of ports has at least this many of the worst by each sign of trouble. */
#define LEADING_PORTS 4
#define MAX_HOPS_A_JOB 6
#define LEAST_HOP_SHARE 0.001

typedef bool outranks_fn(const json_t *row, const json_t *other);

/* Takes over a row. Of more than `most`, the lowest in rank goes, and the rest keep their order. */
static void offer(struct weir_rows *best, json_t *row, size_t most, outranks_fn *outranks)
{
	size_t least = 0;

	json_array_append_new(best->rows, row);
	if (json_array_size(best->rows) <= most)
		return;
	for (size_t i = 1; i <= most; i++) {
		if (!outranks(json_array_get(best->rows, i), json_array_get(best->rows, least)))
			least = i;
	}
	json_array_remove(best->rows, least);
	best->left_out++;
}

/* The same, but the rows are kept in falling order of rank. Equals stay in the order of coming. */
static void offer_sorted(struct weir_rows *best, json_t *row, size_t most, outranks_fn *outranks)
{
	size_t at = json_array_size(best->rows);

	while (at > 0 && outranks(row, json_array_get(best->rows, at - 1)))
		at--;
	json_array_insert_new(best->rows, at, row);
	best->left_out += json_array_remove(best->rows, most) == 0;
}

/* A shallow copy of an object, with the name of a port added. Takes over the name. */
static json_t *at_port(json_t *object, json_t *name)
{
	json_t *row = json_copy(object);

	json_object_set_new(row, "port", name);
	return row;
}

static struct weir_rows jobs_with(json_t *result, const char *key)
{
	json_t *rows = json_object(), *job;
	const char *name;

	json_object_foreach(json_object_get(result, "jobs"), name, job) {
		if (key == NULL || json_object_get(job, key) != NULL)
			json_object_set(rows, name, job);
	}
	return (struct weir_rows){.rows = rows};
}

static struct weir_rows all_jobs(json_t *result)
{
	return jobs_with(result, NULL);
}

static struct weir_rows jobs_with_warmup(json_t *result)
{
	return jobs_with(result, "warmup_s");
}

static struct weir_rows jobs_with_bounds(json_t *result)
{
	return jobs_with(result, "ceiling_bps");
}

static struct weir_rows jobs_with_steps(json_t *result)
{
	return jobs_with(result, "step_s");
}

static struct weir_rows jobs_with_requests(json_t *result)
{
	return jobs_with(result, "requests");
}

/* Each group of ranks that made any call, as "JOB.GROUP". */
static struct weir_rows groups(json_t *result)
{
	json_t *rows = json_object(), *job, *group;
	const char *job_name, *name;

	json_object_foreach(json_object_get(result, "jobs"), job_name, job) {
		json_object_foreach(json_object_get(job, "groups"), name, group) {
			g_autofree char *key = g_strconcat(job_name, ".", name, NULL);

			if (weir_result_count(group, "calls") > 0)
				json_object_set(rows, key, group);
		}
	}
	return (struct weir_rows){.rows = rows};
}

static bool has_more_latency(const json_t *hop, const json_t *other)
{
	return weir_result_real(hop, "latency_share") > weir_result_real(other, "latency_share");
}

/* The hops that hold most of a job's latency, and then the rest of that latency. */
static json_t *hops_of(json_t *telemetry)
{
	struct weir_rows best = {.rows = json_array()};
	const double links_share = weir_result_real(telemetry, "links_share");
	double other_share = 1 - links_share;
	const char *node_name, *name;
	json_t *node, *hop;
	size_t index;

	json_object_foreach(json_object_get(telemetry, "hops"), node_name, node) {
		json_object_foreach(node, name, hop) {
			if (weir_result_real(hop, "latency_share") >= LEAST_HOP_SHARE)
				offer_sorted(&best,
					     at_port(hop, json_sprintf("%s.%s", node_name, name)),
					     MAX_HOPS_A_JOB, has_more_latency);
		}
	}
	json_array_foreach(best.rows, index, hop)
		other_share -= weir_result_real(hop, "latency_share");
	if (other_share >= LEAST_HOP_SHARE)
		json_array_append_new(best.rows, json_pack("{ss sf}", "port", "other ports",
							   "latency_share", other_share));
	json_array_append_new(best.rows,
			      json_pack("{ss sf}", "port", "links", "latency_share", links_share));
	return best.rows;
}

static struct weir_rows hops(json_t *result)
{
	struct weir_rows all = {.rows = json_array()};
	const char *name;
	json_t *job, *row;
	size_t index;

	json_object_foreach(json_object_get(result, "jobs"), name, job) {
		json_t *telemetry = json_object_get(job, "telemetry");
		json_auto_t *rows =
			weir_result_count(telemetry, "frames") > 0 ? hops_of(telemetry) : NULL;

		json_array_foreach(rows, index, row)
			weir_put(row, "job", json_string(name));
		if (json_array_size(all.rows) < WEIR_MAX_ROWS)
			json_array_extend(all.rows, rows);
		else
			all.left_out += json_array_size(rows);
	}
	return all;
}

static bool port_outranks(const json_t *port, const json_t *other)
{
	/* The most telling comes first. A port with none of these is idle. */
	static const char *const keys[] = {
		"drops",	 "ecn_marked_frames", "peak_queue_bytes", "pfc_tx_frames",
		"pfc_rx_frames", "tx_frames",	      "rx_frames",
	};

	for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
		const double ours = weir_result_real(port, keys[i]);
		const double theirs = weir_result_real(other, keys[i]);

		if (ours != theirs)
			return ours > theirs;
	}
	return false;
}

/* Such as "queue_limit 4, wred 1". */
static json_t *list_drops(json_t *reasons)
{
	g_autoptr(GString) text = g_string_new("");
	const char *reason;
	json_t *count;

	json_object_foreach(reasons, reason, count) {
		if (json_integer_value(count) > 0)
			g_string_append_printf(text, "%s%s %lld", text->len > 0 ? ", " : "", reason,
					       json_integer_value(count));
	}
	return json_string(text->str);
}

/* For triples of a port's name, the port, and a number that goes before all else. */
static bool named_port_outranks(const json_t *triple, const json_t *other)
{
	const double ours = json_number_value(json_array_get(triple, 2));
	const double theirs = json_number_value(json_array_get(other, 2));

	return ours != theirs ? ours > theirs
			      : port_outranks(json_array_get(triple, 1), json_array_get(other, 1));
}

/* Adds the names of the ports with the most of `key` to the object `leaders`. */
static void add_leaders(json_t *leaders, json_t *ports, const char *key)
{
	struct weir_rows best = {.rows = json_array()};
	const char *name;
	json_t *port;
	size_t index;

	json_object_foreach(ports, name, port) {
		if (weir_result_real(port, key) > 0)
			offer(&best, json_pack("[s, O, O]", name, port, json_object_get(port, key)),
			      LEADING_PORTS, named_port_outranks);
	}
	json_array_foreach(best.rows, index, port)
		json_object_set(leaders, json_string_value(json_array_get(port, 0)), json_true());
	json_decref(best.rows);
}

static struct weir_rows busy_ports(json_t *result)
{
	static const char *const troubles[] = {"paused_s", "pfc_tx_frames", "ecn_marked_frames",
					       "peak_queue_bytes"};
	struct weir_rows best = {.rows = json_array()};
	json_auto_t *ports = weir_flat_ports(result), *leaders = json_object();
	const char *name;
	json_t *port;
	size_t index;

	for (size_t i = 0; i < G_N_ELEMENTS(troubles); i++)
		add_leaders(leaders, ports, troubles[i]);
	json_object_foreach(ports, name, port) {
		if (port_outranks(port, NULL))
			offer(&best,
			      json_pack("[s, O, i]", name, port,
					json_object_get(leaders, name) != NULL),
			      WEIR_MAX_ROWS, named_port_outranks);
	}
	/* Only those that are left are worth copying. */
	json_array_foreach(best.rows, index, port) {
		json_t *row =
			at_port(json_array_get(port, 1), json_incref(json_array_get(port, 0)));

		weir_put(row, "drop_reasons", list_drops(json_object_get(row, "drop_reasons")));
		json_array_set_new(best.rows, index, row);
	}
	return best;
}

static bool is_in_trouble(const json_t *flow)
{
	return weir_result_count(flow, "icrc_errors") > 0 ||
	       weir_result_count(flow, "crc_errors") > 0 ||
	       weir_result_count(flow, "psn_gaps") > 0 ||
	       weir_result_count(flow, "retransmitted_frames") > 0 ||
	       weir_result_count(flow, "naks") > 0;
}

static bool flow_outranks(const json_t *flow, const json_t *other)
{
	if (is_in_trouble(flow) != is_in_trouble(other))
		return is_in_trouble(flow);
	return weir_result_count(flow, "frames") > weir_result_count(other, "frames");
}

struct weir_rows weir_watched_flows(json_t *result)
{
	struct weir_rows best = {.rows = json_array()};
	json_auto_t *ports = weir_flat_ports(result);
	const char *name;
	json_t *port, *flow;
	size_t index;

	json_object_foreach(ports, name, port) {
		json_array_foreach(weir_column_value(port, "qps.flows"), index, flow)
			offer_sorted(&best, at_port(flow, json_string(name)), WEIR_MAX_ROWS,
				     flow_outranks);
	}
	return best;
}

/* The row for an entry of the log, or NULL if it is of another kind. */
static json_t *log_row(json_t *entry, const char *kind)
{
	if (strcmp(weir_result_text(entry, "kind"), kind) != 0)
		return NULL;
	return at_port(entry, json_sprintf("%s.%s", weir_result_text(entry, "node"),
					   weir_result_text(entry, "port")));
}

static bool is_deeper(const json_t *burst, const json_t *other)
{
	return weir_result_count(burst, "peak_queue_bytes") >
	       weir_result_count(other, "peak_queue_bytes");
}

/* The ports that fed a microburst, and dots if there were more than the log names. */
static json_t *list_ingresses(const json_t *burst)
{
	const json_t *ports = json_object_get(burst, "ports"), *port;
	g_autoptr(GString) text = g_string_new("");
	size_t index;

	json_array_foreach(ports, index, port)
		g_string_append_printf(text, "%s%s", index > 0 ? " " : "",
				       json_string_value(port) ?: "");
	if (weir_result_count(burst, "ingress_ports") > (json_int_t)json_array_size(ports))
		g_string_append(text, " ...");
	return json_string(text->str);
}

static struct weir_rows microbursts(json_t *result)
{
	struct weir_rows best = {.rows = json_array()};
	json_t *entry;
	size_t index;

	json_array_foreach(weir_column_value(result, "log.entries"), index, entry) {
		json_t *row = log_row(entry, "microburst");

		if (row == NULL)
			continue;
		weir_put(row, "ports", list_ingresses(entry));
		if (weir_result_count(row, "drops") == 0)
			json_object_del(row, "drops");
		offer_sorted(&best, row, MAX_MICROBURSTS, is_deeper);
	}
	return best;
}

static struct weir_rows recordings(json_t *result)
{
	json_t *rows = json_array(), *entry;
	size_t index;

	json_array_foreach(weir_column_value(result, "log.entries"), index, entry)
		json_array_append_new(rows, log_row(entry, "capture_saved"));
	return (struct weir_rows){.rows = rows};
}

static struct weir_rows peers(json_t *result)
{
	return (struct weir_rows){.rows = json_incref(json_object_get(result, "peers"))};
}

static struct weir_rows changed_nic_counters(json_t *result)
{
	json_t *rows = json_array(), *peer, *change;
	const char *name, *counter;

	json_object_foreach(json_object_get(result, "peers"), name, peer) {
		json_object_foreach(json_object_get(peer, "counters"), counter, change) {
			if (json_integer_value(change) != 0)
				json_array_append_new(rows, json_pack("{ss ss sO}", "peer", name,
								      "counter", counter, "change",
								      change));
		}
	}
	return (struct weir_rows){.rows = rows};
}

static struct weir_rows events(json_t *result)
{
	return (struct weir_rows){.rows = json_incref(json_object_get(result, "events"))};
}

static struct weir_rows expectations(json_t *result)
{
	json_t *rows = json_array(), *entry;
	size_t index;

	json_array_foreach(json_object_get(result, "expectations"), index, entry) {
		json_t *row = json_copy(entry);
		char text[WEIR_COMPARED_BYTES];

		if (!json_is_null(json_object_get(entry, "value")))
			weir_put(row, "value",
				 json_string(weir_result_format_expectation(entry, text)));
		json_array_append_new(rows, row);
	}
	return (struct weir_rows){.rows = rows};
}

/* The ports whose `bfd` or `lacp` is not up. */
static struct weir_rows ports_down(json_t *result, const char *protocol)
{
	struct weir_rows down = {.rows = json_array()};
	json_auto_t *ports = weir_flat_ports(result);
	const char *name;
	json_t *port;

	json_object_foreach(ports, name, port) {
		json_t *status = json_object_get(port, protocol);

		if (status == NULL || strcmp(weir_result_text(status, "state"), "up") == 0)
			continue;
		if (json_array_size(down.rows) == WEIR_MAX_ROWS)
			down.left_out++;
		else
			json_array_append_new(down.rows,
					      json_pack("{ss sO}", "port", name, protocol, status));
	}
	return down;
}

static struct weir_rows bfd_down(json_t *result)
{
	return ports_down(result, "bfd");
}

static struct weir_rows lacp_down(json_t *result)
{
	return ports_down(result, "lacp");
}

/* clang-format off */

/* The jobs have several tables, so that each fits a terminal. */
const struct weir_run_table weir_job_tables[] = {
	{"Jobs", all_jobs, "job", {
		{"pattern", "pattern"}, {">began", "start_s"},
		{">delivered", "delivered_bytes"}, {">time", "completion_s"},
		{">sent", "sent_bps"}, {">goodput", "goodput_bps"}, {">algbw", "algbw_bps"},
		{">busbw", "busbw_bps"}, {">fairness", "fairness"}, {">storm frames", "storm_frames"}}},
	{"Jobs after their warm-up", jobs_with_warmup, "job", {
		{">warm-up", "warmup_s"}, {">steady goodput", "steady_goodput_bps"}}},
	{"Steps", jobs_with_steps, "job", {
		{">ranks", "ranks"}, {">step", "step_s"}, {">compute", "compute_s"},
		{">bubble", "bubble_s"}, {">exposed", "exposed_s"}, {">GPU idle", "gpu_idle_share"},
		{">tokens/s", "tokens_per_second"}}},
	{"Requests", jobs_with_requests, "job", {
		{">served", "requests"}, {">tokens/s", "tokens_per_second"},
		{">TTFT p50", "ttft.p50_s"}, {">p99", "ttft.p99_s"}, {">network", "ttft_network_share"},
		{">ITL p50", "itl.p50_s"}, {">p99", "itl.p99_s"}, {">network", "itl_network_share"}}},
	{"Groups of ranks", groups, "group", {
		{">ranks", "ranks"}, {">calls", "calls"}, {">on the wire", "offered_bytes"},
		{">local", "local_bytes"}, {">time per call", "call_s"}, {">busbw", "busbw_bps"}}},
	{"Jobs against their limits", jobs_with_bounds, "job", {
		{">ceiling", "ceiling_bps"}, {">wire share", "wire_share"}, {">ideal time", "ideal_s"},
		{">time/ideal", "completion_ratio"}, {">GPU idle", "gpu_idle_share"},
		{">ranks per target", "ranks_ratio"}, {">ports per target", "ports_ratio"},
		{">RPCs/s", "calls_per_second"}}},
	{"Latency, loss and congestion", all_jobs, "job", {
		{">latency p50", "latency.p50_s"}, {">p99", "latency.p99_s"}, {">max", "latency.max_s"},
		{">lost", "lost_frames"}, {">resent", "retransmitted_frames"},
		{">reordered", "reordered_frames"}, {">marked", "ecn_marked_frames"},
		{">CNPs", "cnp_rx_frames"}, {">paused", "paused_s"}, {">checked", "checked_bytes"},
		{">data errors", "data_errors"}, {">late by", "lateness.max_s"}}},
	{"Latency by hop", hops, NULL, {
		{"job", "job"}, {"latency at", "port"}, {">share", "latency_share"}, {">frames", "frames"},
		{">mean", "mean_transit_s"}, {">max", "max_transit_s"},
		{">mean queue", "mean_queue_bytes"}, {">peak queue", "peak_queue_bytes"}}},
	{0},
};

const struct weir_run_table weir_port_tables[] = {
	{"Busy ports", busy_ports, NULL, {
		{"port", "port"}, {">rx frames", "rx_frames"}, {">tx frames", "tx_frames"},
		{">PFC rx", "pfc_rx_frames"}, {">PFC tx", "pfc_tx_frames"}, {">paused", "paused_s"},
		{">marked", "ecn_marked_frames"}, {">peak queue", "peak_queue_bytes"},
		{">drops", "drops"}, {"drop reasons", "drop_reasons"}}},
	{"Microbursts", microbursts, NULL, {
		{"microburst at", "port"}, {">start", "time_s"}, {">priority", "priority"},
		{">length", "length_s"}, {">peak", "peak_queue_bytes"}, {">drops", "drops"},
		{"from", "ports"}}},
	{"Recordings", recordings, NULL, {
		{"recorded at", "port"}, {">time", "time_s"}, {"trigger", "detail"},
		{">frames", "frames"}, {"file", "file"}}},
	{"Ports with LLDP", weir_lldp_neighbour_rows, NULL, {
		{"LLDP", "port"}, {"neighbour", "name"}, {"its port", "port_id"}, {"PFC", "pfc"},
		{"ETS", "ets"}, {"RoCE", "roce"}}},
	{"DCBX mismatches", weir_dcbx_mismatch_rows, NULL, {
		{"DCBX mismatch", "port"}, {"in", "feature"}, {"because", "reason"}}},
	{"BFD sessions that are not up", bfd_down, NULL, {
		{"BFD not up", "port"}, {"neighbour", "bfd.neighbour"}, {"state", "bfd.state"},
		{">since", "bfd.changed_s"}, {"diagnostic", "bfd.diagnostic"}}},
	{"Members that LACP keeps out", lacp_down, NULL, {
		{"LACP keeps out", "port"}, {"of", "lacp.lag"}, {">since", "lacp.changed_s"},
		{"because", "lacp.reason"}}},
	{"Peers", peers, "peer", {
		{"device", "device"}, {"perftest", "perftest_version"}, {">QPs", "qps"},
		{">registered", "registered_bytes"},
		{">checked there", "checked_bytes"}, {">data errors", "data_errors"}}},
	{"NIC counters", changed_nic_counters, NULL, {
		{"peer", "peer"}, {"NIC counter", "counter"}, {">change", "change"}}},
	{"Events", events, "event", {
		{">at", "at_s"}, {"happened", "happened"}, {">lost", "lost_frames"},
		{">recovery", "recovery_s"}}},
	{0},
};

const struct weir_run_table weir_expectation_table = {
	"Expectations", expectations, NULL, {
		{"expect", "expect"}, {">value", "value"}, {"verdict", "verdict"}},
};
/* clang-format on */
