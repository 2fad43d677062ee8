/* SPDX-License-Identifier: BSD-3-Clause */
#include "result/description.h"

#include "base/time.h"
#include "result/columns.h"
#include "spec/buffer_plan.h"

#define FORMAT 1

/* The functions that add return 0, or -1 if memory ran out, as jansson's do. */
static int add_class(json_t *classes, const struct weir_class_spec *traffic, int priority)
{
	json_t *row = json_pack("{s:i, s:i, s:b, s:b, s:i}", "priority", priority, "dscp",
				traffic->dscp, "lossless", traffic->lossless, "strict",
				traffic->strict, "weight", (int)traffic->weight);
	int status = 0;

	if (traffic->ecn.enabled)
		status = json_object_set_new(
			row, "ecn",
			json_pack("{s:I, s:I, s:f}", "kmin_bytes",
				  (json_int_t)traffic->ecn.kmin_bytes, "kmax_bytes",
				  (json_int_t)traffic->ecn.kmax_bytes, "pmax", traffic->ecn.pmax));
	return status | json_object_set_new(classes, traffic->name, row);
}

static json_t *describe_switch(const struct weir_lab *lab, const struct weir_node_spec *node)
{
	struct weir_buffer_plan plan = weir_buffer_plan(lab, node);
	json_int_t cell_bytes = node->sw.buffer.cell_bytes;

	return json_pack("{s:s, s:b, s:i, s:{s:I, s:I, s:I, s:I, s:I, s:f}}", "mode",
			 node->sw.mode == WEIR_MODE_WIRE ? "wire" : "bridge", "external",
			 node->sw.external, "ports", (int)node->port_count, "buffer", "size_bytes",
			 (json_int_t)plan.total_cells * cell_bytes, "shared_bytes",
			 (json_int_t)plan.shared_cells * cell_bytes, "headroom_bytes",
			 (json_int_t)plan.headroom_cells * cell_bytes, "reserved_bytes",
			 (json_int_t)plan.reserved_cells * cell_bytes, "cell_bytes", cell_bytes,
			 "alpha", node->sw.buffer.alpha);
}

static json_t *describe_host(const struct weir_lab *lab, const struct weir_node_spec *node)
{
	char ip[WEIR_IP_TEXT_BYTES];
	char mac[WEIR_MAC_TEXT_BYTES];

	return json_pack(
		"{s:o, s:s, s:i}", "ip",
		json_sprintf("%s/%u", weir_ip_format(&node->host.ip, ip), node->host.prefix_bits),
		"mac", weir_mac_format(lab->ports[node->first_port].mac, mac), "endpoints",
		(int)node->host.endpoints);
}

static json_t *port_name(const struct weir_lab *lab, uint32_t index)
{
	if (index == WEIR_NO_PORT)
		return json_null();
	return json_sprintf("%s.%s", lab->nodes[lab->ports[index].node].name,
			    lab->ports[index].name);
}

/* Of all its lossless classes together. A host has none. */
static json_t *port_headroom(const struct weir_lab *lab, uint32_t index)
{
	const struct weir_node_spec *node = &lab->nodes[lab->ports[index].node];
	uint64_t cells = 0;

	if (node->kind != WEIR_NODE_SWITCH)
		return json_null();
	for (unsigned int priority = 0; priority < WEIR_PRIORITIES; priority++)
		cells += weir_headroom_cells(lab, index, priority);
	return json_integer((json_int_t)cells * node->sw.buffer.cell_bytes);
}

static int add_port(json_t *ports, const struct weir_lab *lab, uint32_t index)
{
	const struct weir_port_spec *port = &lab->ports[index];
	json_t *name = port_name(lab, index);
	int status = json_object_set_new(
		ports, json_string_value(name),
		json_pack("{s:o, s:I, s:f, s:i, s:o, s:s*}", "peer", port_name(lab, port->peer),
			  "speed_bps", (json_int_t)port->speed_bps, "delay_s",
			  weir_seconds(port->delay_ps), "mtu_bytes", (int)port->mtu_bytes,
			  "headroom_bytes", port_headroom(lab, index), "device", port->device));

	json_decref(name);
	return status;
}

static json_t *describe_job(const struct weir_job_spec *job)
{
	const char *pattern = weir_pattern_name(job->pattern);
	int senders = (int)job->from.count;

	if (job->pattern == WEIR_PATTERN_PAUSE_STORM)
		return json_pack("{s:s, s:i}", "pattern", pattern, "senders", senders);
	if (job->pattern == WEIR_PATTERN_STREAM)
		return json_pack("{s:s, s:i, s:i, s:i}", "pattern", pattern, "senders", senders,
				 "priority", job->priority, "frame_bytes",
				 (int)job->stream.frame_bytes);
	return json_pack("{s:s, s:i, s:i, s:I, s:I, s:s}", "pattern", pattern, "senders", senders,
			 "priority", job->priority, "size_bytes",
			 (json_int_t)job->messages.size_bytes, "iterations",
			 (json_int_t)job->messages.iterations, "congestion",
			 job->transport.congestion == WEIR_CONGESTION_DCQCN ? "dcqcn" : "none");
}

static int add_lab(json_t *description, const struct weir_lab *lab)
{
	int status = 0;

	for (int priority = 0; priority < WEIR_PRIORITIES; priority++) {
		if (lab->classes[priority].name[0] != '\0')
			status |= add_class(json_object_get(description, "classes"),
					    &lab->classes[priority], priority);
	}
	for (uint32_t i = 0; i < lab->node_count; i++) {
		const struct weir_node_spec *node = &lab->nodes[i];
		bool is_switch = node->kind == WEIR_NODE_SWITCH;

		status |= json_object_set_new(
			json_object_get(description, is_switch ? "switches" : "hosts"), node->name,
			is_switch ? describe_switch(lab, node) : describe_host(lab, node));
	}
	for (uint32_t i = 0; i < lab->port_count; i++)
		status |= add_port(json_object_get(description, "ports"), lab, i);
	return status;
}

json_t *weir_describe(const struct weir_spec *spec)
{
	json_t *description =
		json_pack("{s:i, s:s, s:{}, s:{}, s:{}, s:{}, s:{}}", "format", FORMAT, "version",
			  WEIR_VERSION, "classes", "switches", "hosts", "ports", "jobs");
	int status = add_lab(description, &spec->lab);

	for (uint32_t i = 0; i < spec->profile.job_count; i++)
		status |= json_object_set_new(json_object_get(description, "jobs"),
					      spec->profile.jobs[i].name,
					      describe_job(&spec->profile.jobs[i]));
	if (status == 0)
		return description;
	json_decref(description);
	return NULL;
}

static const struct weir_column class_columns[] = {
	{">priority", "priority"},   {">DSCP", "dscp"},	    {"lossless", "lossless"},
	{"strict", "strict"},	     {">weight", "weight"}, {">ECN kmin", "ecn.kmin_bytes"},
	{">kmax", "ecn.kmax_bytes"}, {">pmax", "ecn.pmax"},
};
static const struct weir_column switch_columns[] = {
	{"mode", "mode"},
	{"external", "external"},
	{">ports", "ports"},
	{">buffer", "buffer.size_bytes"},
	{">shared", "buffer.shared_bytes"},
	{">headroom", "buffer.headroom_bytes"},
	{">reserved", "buffer.reserved_bytes"},
	{">alpha", "buffer.alpha"},
};
static const struct weir_column host_columns[] = {
	{"IP", "ip"},
	{"MAC", "mac"},
	{">endpoints", "endpoints"},
};
static const struct weir_column port_columns[] = {
	{"peer", "peer"},      {">speed", "speed_bps"},		{">delay", "delay_s"},
	{">MTU", "mtu_bytes"}, {">headroom", "headroom_bytes"}, {"device", "device"},
};
static const struct weir_column job_columns[] = {
	{"pattern", "pattern"},	   {">senders", "senders"},	  {">priority", "priority"},
	{">size", "size_bytes"},   {">iterations", "iterations"}, {"congestion", "congestion"},
	{">frame", "frame_bytes"},
};

int weir_description_write(json_t *description, FILE *out, struct weir_error *err)
{
	static const struct {
		const char *key;
		const char *title;
		const struct weir_column *columns;
		unsigned int count;
	} tables[] = {
		{"classes", "class", class_columns, WEIR_DIM(class_columns)},
		{"switches", "switch", switch_columns, WEIR_DIM(switch_columns)},
		{"hosts", "host", host_columns, WEIR_DIM(host_columns)},
		{"ports", "port", port_columns, WEIR_DIM(port_columns)},
		{"jobs", "job", job_columns, WEIR_DIM(job_columns)},
	};
	int status = 0;

	for (size_t i = 0; status == 0 && i < WEIR_DIM(tables); i++)
		status = weir_columns_write(json_object_get(description, tables[i].key),
					    tables[i].title, tables[i].columns, tables[i].count,
					    out, err);
	if (status == 0)
		fputs("No errors found.\n", out);
	return status;
}
