/* SPDX-License-Identifier: BSD-3-Clause */
#include "report/text/flow_table.h"

#include "base/macros.h"
#include "result/value.h"

static bool has(const json_t *object, const char *key)
{
	const json_t *value = json_object_get(object, key);

	return value != NULL && !json_is_null(value);
}

void weir_table_add_nonzero(struct weir_table *table, const json_t *object, const char *key)
{
	char text[WEIR_QUANTITY_BYTES];
	const json_t *value = json_number_value(json_object_get(object, key)) > 0
				      ? json_object_get(object, key)
				      : NULL;

	weir_table_add(table, "%s", weir_result_format(key, value, text));
}

static void add_qp(struct weir_table *table, const json_t *flow, const char *key)
{
	if (has(flow, key))
		weir_table_add(table, "%#x", (unsigned int)weir_result_count(flow, key));
	else
		weir_table_add(table, "?");
}

static void add_vlan(struct weir_table *table, const json_t *flow)
{
	if (has(flow, "outer_vlan"))
		weir_table_add(table, "%d.%d", (int)weir_result_count(flow, "outer_vlan"),
			       (int)weir_result_count(flow, "vlan"));
	else
		weir_table_add_nonzero(table, flow, "vlan");
}

/* The columns with which the rows of both QPs and PDCs begin. */
static void add_beginning(struct weir_table *table, const json_t *flow, const char *src_key,
			  const char *dst_key)
{
	weir_table_add(table, "%s%s%s", weir_result_text(flow, "node"),
		       has(flow, "node") ? "." : "", weir_result_text(flow, "port"));
	weir_table_add(table, "%s", weir_result_text(flow, "src_ip"));
	add_qp(table, flow, src_key);
	weir_table_add(table, "%s", weir_result_text(flow, "dst_ip"));
	add_qp(table, flow, dst_key);
	add_vlan(table, flow);
	weir_table_add_nonzero(table, flow, "vni");
	weir_table_add(table, "%s%s", weir_result_text(flow, "transport"),
		       weir_result_count(flow, "roce_version") == 1 ? " (v1)" : "");
	weir_table_add_nonzero(table, flow, "frames");
	weir_table_add_nonzero(table, flow, "payload_bytes");
	weir_table_add_nonzero(table, flow, "messages");
}

static void add_pdc(struct weir_table *table, const json_t *flow)
{
	static const char *const keys[] = {
		"rate_bps",
		"entropy_values",
		"crc_errors",
		"unseen_requests",
		"trimmed_requests",
		"retransmitted_frames",
		"duplicate_requests",
		"reordered_frames",
		"ecn_marked_frames",
		"acks",
		"naks",
	};

	add_beginning(table, flow, "src_pdc", "dst_pdc");
	for (size_t i = 0; i < WEIR_DIM(keys); i++)
		weir_table_add_nonzero(table, flow, keys[i]);
}

static void add_flow(struct weir_table *table, const json_t *flow)
{
	static const char *const own[] = {"icrc_errors",      "psn_gaps",
					  "missing_frames",   "retransmitted_frames",
					  "reordered_frames", "ecn_marked_frames"};
	static const char *const feedback[] = {"acks", "naks", "rnr_naks", "cnps"};

	add_beginning(table, flow, "src_qpn", "dst_qpn");
	weir_table_add_nonzero(table, flow, "read_requests");
	weir_table_add_nonzero(table, flow, "rate_bps");
	for (size_t i = 0; i < WEIR_DIM(own); i++)
		weir_table_add_nonzero(table, flow, own[i]);
	for (size_t i = 0; i < WEIR_DIM(feedback); i++) {
		json_int_t sent = weir_result_count(flow, feedback[i]);
		json_int_t received =
			weir_result_count(json_object_get(flow, "received"), feedback[i]);

		if (sent == 0 && received == 0)
			weir_table_add(table, "%s", "");
		else
			weir_table_add(table, "%" JSON_INTEGER_FORMAT "/%" JSON_INTEGER_FORMAT,
				       received, sent);
	}
}

void weir_flow_table_write(const json_t *flows, FILE *out)
{
	weir_flow_table_write_rows(&(struct weir_lazy_rows){.array = flows}, out);
}

void weir_flow_table_write_rows(const struct weir_lazy_rows *flows, FILE *out)
{
	static const char *const titles[] = {
		"port",	 "source",	"QP",	       "destination", "QP",	     ">VLAN",
		">VNI",	 "type",	">frames",     ">payload",    ">messages",   ">READs",
		">rate", ">bad ICRC",	">gaps",       ">missing",    ">resent",     ">reordered",
		">CE",	 ">ACK in/out", ">NAK in/out", ">RNR in/out", ">CNP in/out",
	};
	static const char *const pdc_titles[] = {
		"port",	      "initiator", "PDC",     "target",	  "PDC",       ">VLAN",
		">VNI",	      "type",	   ">frames", ">payload", ">messages", ">rate",
		">entropies", ">bad CRC",  ">unseen", ">trimmed", ">resent",   ">duplicates",
		">reordered", ">CE",	   ">ACKs",   ">NACKs",
	};
	struct weir_table table = WEIR_TABLE(titles), pdcs = WEIR_TABLE(pdc_titles);

	for (size_t i = 0; i < json_array_size(flows->array); i++) {
		json_auto_t *flow = weir_lazy_row(flows, i);

		if (has(flow, "src_pdc"))
			add_pdc(&pdcs, flow);
		else
			add_flow(&table, flow);
	}
	weir_table_finish(&table, out);
	weir_table_finish(&pdcs, out);
}
