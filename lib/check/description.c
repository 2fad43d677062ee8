/* SPDX-License-Identifier: BSD-3-Clause */
#include "check/description.h"

#include <glib.h>
#include <math.h>

#include "base/time.h"
#include "check/bisection.h"
#include "check/channels.h"
#include "check/credits.h"
#include "check/interfaces.h"
#include "check/tiers.h"
#include "check/warnings.h"
#include "program/inference/inference.h"
#include "program/trace/trace.h"
#include "result/uplinks.h"
#include "spec/buffer_plan.h"
#include "spec/direct.h"
#include "spec/replay_buffer.h"
#include "stats/port_name.h"

#define FORMAT 1

/* A size that is "auto" is null. */
static json_t *size_or_null(uint64_t bytes)
{
	return bytes == WEIR_AUTO ? json_null() : json_integer((json_int_t)bytes);
}

static void add_class(json_t *classes, const struct weir_class_spec *traffic, int priority)
{
	json_t *row = json_pack(
		"{s:i, s:i, s:b, s:b, s:i, s:I, s:o, s:I, s:o, s:I, s:o}", "priority", priority,
		"dscp", traffic->dscp, "lossless", traffic->lossless, "strict", traffic->strict,
		"weight", (int)traffic->weight, "reserve_bytes", (json_int_t)traffic->reserve_bytes,
		"alpha", traffic->alpha != 0 ? json_real(traffic->alpha) : json_null(),
		"limit_bytes", (json_int_t)traffic->limit_bytes, "headroom_bytes",
		size_or_null(traffic->headroom_bytes), "xon_bytes", (json_int_t)traffic->xon_bytes,
		"xon_offset_bytes", size_or_null(traffic->xon_offset_bytes));

	if (weir_class_has_credits(traffic))
		json_object_set_new(row, "flow_control", json_string("credit"));
	if (!traffic->watchdog)
		json_object_set_new(row, "watchdog", json_false());
	if (traffic->ecn.enabled)
		json_object_set_new(row, "ecn",
				    json_pack("{s:I, s:I, s:f}", "kmin_bytes",
					      (json_int_t)traffic->ecn.kmin_bytes, "kmax_bytes",
					      (json_int_t)traffic->ecn.kmax_bytes, "pmax",
					      traffic->ecn.pmax));
	if (traffic->trim.enabled)
		json_object_set_new(row, "trim",
				    json_pack("{s:i, s:i, s:i, s:i}", "size_bytes",
					      traffic->trim.size_bytes, "priority",
					      traffic->trim.priority, "dscp", traffic->trim.dscp,
					      "last_hop_dscp", traffic->trim.last_hop_dscp));
	json_object_set_new(classes, traffic->name, row);
}

/* Gives a port's row those of its classes that differ from the lab's. */
static void add_own_classes(json_t *row, const struct weir_lab *lab, uint32_t port)
{
	const struct weir_class_spec *classes = weir_port_classes(lab, port);

	if (classes == lab->classes)
		return;
	json_object_set_new(row, "classes", json_object());
	for (int priority = 0; priority < WEIR_PRIORITIES; priority++) {
		if (!weir_class_equal(&classes[priority], &lab->classes[priority]))
			add_class(json_object_get(row, "classes"), &classes[priority], priority);
	}
}

static json_t *describe_switch(const struct weir_lab *lab, const struct weir_node_spec *node,
			       uint32_t tier)
{
	static const char *const modes[] = {
		[WEIR_MODE_BRIDGE] = "bridge",
		[WEIR_MODE_WIRE] = "wire",
		[WEIR_MODE_ROUTER] = "router",
	};
	struct weir_buffer_plan plan = weir_buffer_plan(lab, node);
	json_int_t cell_bytes = node->sw.buffer.cell_bytes;

	return json_pack("{s:s, s:i, s:b, s:i, s:{s:I, s:I, s:I, s:I, s:I, s:f}}", "mode",
			 modes[node->sw.mode], "tier", (int)tier, "external", node->sw.external,
			 "ports", (int)node->port_count, "buffer", "size_bytes",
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

static void add_port(json_t *ports, const struct weir_lab *lab, uint32_t index)
{
	const struct weir_port_spec *port = &lab->ports[index];
	json_auto_t *name = weir_port_name(lab, index);

	json_object_set_new(ports, json_string_value(name),
			    json_pack("{s:o, s:I, s:f, s:i, s:o, s:s*}", "peer",
				      weir_port_name(lab, port->peer), "speed_bps",
				      (json_int_t)port->speed_bps, "delay_s",
				      weir_seconds(port->delay_ps), "mtu_bytes",
				      (int)port->mtu_bytes, "headroom_bytes",
				      port_headroom(lab, index), "device", port->device));
	add_own_classes(json_object_get(ports, json_string_value(name)), lab, index);
	weir_describe_credits(json_object_get(ports, json_string_value(name)), lab, index);
}

static json_t *describe_requests(const struct weir_job_spec *job)
{
	const struct weir_inference *inference = weir_inference_of(job->program);
	const struct weir_inference_plan *plan = &inference->plan;
	const uint32_t last = plan->request_count - 1;

	return json_pack("{s:I, s:I, s:I, s:I, s:f}", "count", (json_int_t)plan->request_count,
			 "prompt_tokens", (json_int_t)inference->prompt_tokens, "output_tokens",
			 (json_int_t)inference->output_tokens, "kv_token_bytes",
			 (json_int_t)plan->kv_bytes, "span_s",
			 weir_seconds(plan->requests != NULL ? plan->requests[last].arrival_ps
							     : last * plan->typical.arrival_ps));
}

static json_t *describe_job(const struct weir_job_spec *job)
{
	const struct weir_cc_algorithm *cc = job->transport.cc.algorithm;
	const char *pattern = weir_pattern_name(job->pattern);
	int senders = (int)job->from.count;

	if (job->pattern == WEIR_PATTERN_PAUSE_STORM)
		return json_pack("{s:s, s:i}", "pattern", pattern, "senders", senders);
	if (job->pattern == WEIR_PATTERN_REPLAY)
		return json_pack("{s:s, s:i, s:I}", "pattern", pattern, "senders", senders,
				 "size_bytes", (json_int_t)job->replay.buffer->byte_count);
	if (job->pattern == WEIR_PATTERN_STREAM)
		return json_pack("{s:s, s:i, s:i, s:i}", "pattern", pattern, "senders", senders,
				 "priority", job->priority, "frame_bytes",
				 (int)job->stream.frame_bytes);
	return json_pack(
		"{s:s, s:i, s:i, s:o*, s:I, s:s, s:o*, s:o*}", "pattern", pattern, "senders",
		senders, "priority", job->priority, "size_bytes",
		job->program == NULL ? json_integer((json_int_t)job->messages.size_bytes) : NULL,
		"iterations", (json_int_t)job->messages.iterations, "congestion",
		cc != NULL ? cc->name : "none", "trace",
		job->pattern == WEIR_PATTERN_TRACE ? weir_trace_describe(job->program) : NULL,
		"requests", job->pattern == WEIR_PATTERN_INFERENCE ? describe_requests(job) : NULL);
}

static json_t *describe_size(const struct weir_lab *lab)
{
	int hosts = 0, ranks = 0, ends = 0;

	for (uint32_t i = 0; i < lab->node_count; i++) {
		const struct weir_node_spec *node = &lab->nodes[i];

		hosts += node->kind == WEIR_NODE_HOST;
		if (node->kind == WEIR_NODE_HOST && !node->host.is_second_plane)
			ranks += (int)node->host.endpoints;
	}
	for (uint32_t i = 0; i < lab->port_count; i++)
		ends += lab->ports[i].peer != WEIR_NO_PORT;
	return json_pack("{s:i, s:i, s:i, s:i}", "hosts", hosts, "ranks", ranks, "switches",
			 (int)lab->node_count - hosts, "links", ends / 2);
}

static json_t *describe_bisection(const struct weir_lab *lab)
{
	const struct weir_bisection bisection = weir_bisection_find(lab);

	if (bisection.full_bps == 0)
		return json_null();
	return json_pack("{s:I, s:I}", "bandwidth_bps", (json_int_t)bisection.bps, "full_bps",
			 (json_int_t)bisection.full_bps);
}

static json_t *describe_routing(const struct weir_lab *lab, const struct weir_channel_turns *turns)
{
	return json_pack("{s:s, s:s, s:i}", "topology",
			 weir_direct_topology_names[lab->direct->topology], "algorithm",
			 weir_direct_routing_names[lab->direct->routing], "needed_priorities",
			 (int)weir_needed_priorities(turns));
}

static void add_tiers(json_t *rows, const struct weir_lab *lab, const uint32_t *tiers)
{
	for (uint32_t tier = 1;; tier++) {
		char name[sizeof("4294967295")];
		const char *worst = NULL;
		double most = 0;
		int switches = 0;

		for (uint32_t i = 0; i < lab->node_count; i++) {
			/* A dragonfly or a torus has no uplinks, and so no such ratio. */
			const double ratio = tiers[i] == tier && lab->direct == NULL
						     ? weir_oversubscription(lab, tiers, i)
						     : NAN;

			switches += tiers[i] == tier;
			if (ratio > most) {
				most = ratio;
				worst = lab->nodes[i].name;
			}
		}
		if (switches == 0)
			return;
		snprintf(name, sizeof(name), "%u", tier);
		json_object_set_new(rows, name,
				    json_pack("{s:i, s:o, s:s?}", "switches", switches,
					      "oversubscription",
					      worst != NULL ? json_real(most) : json_null(),
					      "worst_switch", worst));
	}
}

static void add_lab(json_t *description, const struct weir_lab *lab, const uint32_t *tiers)
{
	add_tiers(json_object_get(description, "tiers"), lab, tiers);
	for (int priority = 0; priority < WEIR_PRIORITIES; priority++) {
		if (lab->classes[priority].name[0] != '\0')
			add_class(json_object_get(description, "classes"), &lab->classes[priority],
				  priority);
	}
	for (uint32_t i = 0; i < lab->node_count; i++) {
		const struct weir_node_spec *node = &lab->nodes[i];
		bool is_switch = node->kind == WEIR_NODE_SWITCH;

		json_object_set_new(json_object_get(description, is_switch ? "switches" : "hosts"),
				    node->name,
				    is_switch ? describe_switch(lab, node, tiers[i])
					      : describe_host(lab, node));
	}
	for (uint32_t i = 0; i < lab->port_count; i++)
		add_port(json_object_get(description, "ports"), lab, i);
}

json_t *weir_describe(const struct weir_spec *spec)
{
	struct weir_channel_turns turns = {0};

	if (spec->lab.direct != NULL)
		weir_channel_turns_find(&turns, &spec->lab, NULL);

	json_t *description =
		json_pack("{s:i, s:s, s:o, s:{}, s:o, s:o, s:{}, s:{}, s:{}, s:{}, s:{}}", "format",
			  FORMAT, "version", WEIR_VERSION, "size", describe_size(&spec->lab),
			  "tiers", "bisection", describe_bisection(&spec->lab), "warnings",
			  weir_warnings_find_with_turns(spec, &turns), "classes", "switches",
			  "hosts", "ports", "jobs");
	uint32_t *tiers = weir_tiers_find(&spec->lab);

	add_lab(description, &spec->lab, tiers);
	g_free(tiers);
	weir_describe_interfaces(description, &spec->lab);
	weir_uplinks_add(description, &spec->lab);
	if (spec->lab.direct != NULL)
		json_object_set_new(description, "routing", describe_routing(&spec->lab, &turns));
	weir_channel_turns_free(&turns);
	for (uint32_t i = 0; i < spec->profile.job_count; i++)
		json_object_set_new(json_object_get(description, "jobs"),
				    spec->profile.jobs[i].name,
				    describe_job(&spec->profile.jobs[i]));
	return description;
}
