/* SPDX-License-Identifier: BSD-3-Clause */
/* The routes that show and clear counters and buffers. The result and the metrics stay whole. */
#include "control/call.h"
#include "flow/report.h"
#include "stats/port_name.h"
#include "switch/switch.h"
#include "text/json_text.h"

static int read_ports(struct weir_call *call)
{
	return weir_snapshot_take(&call->control->now, call->live, call->first_port,
				  call->end_port);
}

static struct weir_port_counts since_clear(const struct weir_control *control, uint32_t port)
{
	struct weir_port_counts counts = control->now.ports[port].counts;

	for (size_t i = 0; control->cleared.ports != NULL && i < sizeof(counts) / sizeof(uint64_t);
	     i++)
		((uint64_t *)&counts)[i] -=
			weir_counter_get(&control->cleared.ports[port].counts, i);
	return counts;
}

static int select_by_body(struct weir_call *call)
{
	const char *only = NULL;

	return weir_call_unpack(call, "{s?s}", "only", &only) ?: weir_call_select(call, only);
}

int weir_post_clear_counters(struct weir_call *call)
{
	return select_by_body(call)
		       ?: weir_snapshot_take(&call->control->cleared, call->live, call->first_port,
					     call->end_port);
}

static void clear_watermarks(void *context, struct weir_worker *worker)
{
	const struct weir_call *call = context;
	const struct weir_network *network = &call->live->network;

	for (uint32_t i = call->first_port; i < call->end_port; i++) {
		const uint32_t node = call->lab->ports[i].node;
		struct weir_port *port = network->ports[i];

		if (network->switches[node] == NULL || port->attachment.worker != worker->index)
			continue;
		weir_switch_clear_watermarks(port);
		if (call->end_port - call->first_port >= call->lab->nodes[node].port_count)
			weir_switch_clear_pool_watermark(port->node);
	}
}

int weir_post_clear_watermarks(struct weir_call *call)
{
	const int rc = select_by_body(call);

	if (rc != 0)
		return rc;
	for (uint32_t i = call->first_port; i < call->end_port; i++) {
		if (call->live->network.switches[call->lab->ports[i].node] != NULL) {
			weir_live_ask_each(call->live, clear_watermarks, call);
			return 0;
		}
	}
	return WEIR_FAIL(call->err, EINVAL, "only a switch has watermarks, and not a host");
}

/* Of our ports since the start, whatever was cleared. The result adds what receivers missed. */
static json_t *totals_json(const struct weir_call *call)
{
	struct weir_port_counters sum = {0};
	uint64_t drops = 0;

	for (uint32_t i = 0; i < call->lab->port_count; i++) {
		const struct weir_port_counts *counts = &call->control->now.ports[i].counts;

		weir_counters_add(&weir_port_counter_list, &sum, &counts->counters);
		drops += weir_counters_total(&weir_drop_list, counts->drops);
	}

	json_t *totals = weir_json_with_counters(json_object(), &weir_port_counter_list, &sum);

	json_object_set_new(totals, "drops", json_integer(weir_json_count(drops)));
	return totals;
}

int weir_get_status(struct weir_call *call)
{
	static const char *const commands[] = {[WEIR_SCOPE_SWITCHES] = "switch",
					       [WEIR_SCOPE_HOSTS] = "gen",
					       [WEIR_SCOPE_ALL] = "run"};
	const struct weir_run_options *run = call->live->options;
	const struct weir_settings *settings = &call->control->settings;
	const char *profile = call->control->spec->profile.path;

	if (read_ports(call) != 0)
		return -ENOMEM;
	weir_call_put(call, call->answer,
		      json_pack("{s:s, s:s, s:o, s:o?, s:s, s:f, s:i, s:I, s:I, s:o, s:O}",
				"version", WEIR_VERSION, "command", commands[run->scope], "lab",
				weir_json_text("%s", call->lab->path), "profile",
				profile != NULL ? weir_json_text("%s", profile) : NULL, "clock",
				weir_clock_name(true, run->slowdown), "slowdown", run->slowdown,
				"workers", (int)call->live->plan.workers, "changes",
				weir_json_count(settings->changes), "refused_changes",
				weir_json_count(settings->refusals), "totals", totals_json(call),
				"events", json_object_get(call->live->network.run.log, "counts")));
	return 0;
}

/* The time over which a port's row has counted. */
static json_t *span_json(const struct weir_control *control, uint32_t port)
{
	const struct weir_port_reading *cleared = control->cleared.ports;

	return json_pack("{s:f, s:f}", "cleared_s",
			 weir_seconds(cleared != NULL ? cleared[port].time_ps : 0), "time_s",
			 weir_seconds(control->now.ports[port].time_ps));
}

static void add_port(struct weir_call *call, uint32_t port)
{
	const struct weir_control *control = call->control;
	const struct weir_port_reading *reading = &control->now.ports[port];
	const struct weir_port_spec *spec = &call->lab->ports[port];
	const struct weir_port_counts counts = since_clear(control, port);
	uint64_t paused_ps = 0, queue_bytes = 0;

	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++) {
		paused_ps = RTE_MAX(paused_ps, counts.paused_ps[p]);
		queue_bytes += reading->usage.priorities[p].now.queue_bytes;
	}

	json_t *keys = json_pack(
		"{s:s, s:s, s:I, s:i, s:o, s:s?, s:I, s:f, s:I, s:o}", "admin",
		call->live->link_states[port].shut ? "down" : "up", "link",
		reading->up ? "up" : "down", "speed_bps", weir_json_count(reading->speed_bps),
		"mtu_bytes", (int)spec->mtu_bytes, "peer", weir_port_name(call->lab, spec->peer),
		"device", spec->device, "queue_bytes", weir_json_count(queue_bytes), "paused_s",
		weir_seconds(paused_ps), "drops",
		weir_json_count(weir_counters_total(&weir_drop_list, counts.drops)), "drop_reasons",
		weir_json_with_counters(json_object(), &weir_drop_list, counts.drops));

	weir_call_put(call, keys, span_json(control, port));
	weir_call_put(
		call, keys,
		weir_json_with_counters(json_object(), &weir_port_counter_list, &counts.counters));
	weir_call_add_at(call, port, keys);
}

int weir_get_ports(struct weir_call *call)
{
	const int rc = read_ports(call);

	for (uint32_t i = call->first_port; rc == 0 && i < call->end_port; i++) {
		if (call->control->now.ports[i].ours)
			add_port(call, i);
	}
	return rc;
}

static json_t *usage_json(const struct weir_port_usage *all, unsigned int priority, bool watched)
{
	const struct weir_priority_usage *usage = &all->priorities[priority];

	return json_pack("{s:b, s:b, s:I, s:I, s:I, s:I, s:I, s:I, s:I, s:I, s:I}", "watchdog",
			 watched, "stormed", all->stormed >> priority & 1, "queue_bytes",
			 weir_json_count(usage->now.queue_bytes), "ingress_bytes",
			 weir_json_count(usage->now.group_bytes), "used_headroom_bytes",
			 weir_json_count(usage->now.headroom_bytes), "watermark_queue_bytes",
			 weir_json_count(usage->since_clear.queue_bytes), "watermark_ingress_bytes",
			 weir_json_count(usage->since_clear.group_bytes),
			 "watermark_headroom_bytes",
			 weir_json_count(usage->since_clear.headroom_bytes), "peak_queue_bytes",
			 weir_json_count(usage->peak.queue_bytes), "peak_ingress_bytes",
			 weir_json_count(usage->peak.group_bytes), "peak_headroom_bytes",
			 weir_json_count(usage->peak.headroom_bytes));
}

static void add_queues(struct weir_call *call, uint32_t port)
{
	const struct weir_port_reading *reading = &call->control->now.ports[port];
	const struct weir_node_spec *node = &call->lab->nodes[call->lab->ports[port].node];
	const struct weir_port_counts counts = since_clear(call->control, port);

	WEIR_FOR_EACH_BIT(p, reading->shown) {
		const struct weir_class_spec *class = &weir_port_classes(call->lab, port)[p];
		json_t *keys = json_pack(
			"{s:i, s:s?, s:b, s:b, s:b, s:f}", "priority", (int)p, "class",
			class->name[0] != '\0' ? class->name : NULL, "lossless", class->lossless,
			"paused", reading->paused >> p & 1, "pausing", reading->pausing >> p & 1,
			"paused_s", weir_seconds(counts.paused_ps[p]));

		weir_call_put(call, keys, span_json(call->control, port));
		weir_call_put(call, keys,
			      weir_json_with_counters(json_object(), &weir_priority_counter_list,
						      &counts.priorities[p]));
		if (reading->of_switch)
			weir_call_put(call, keys,
				      usage_json(&reading->usage, p,
						 class->lossless && node->sw.watchdog.enabled));
		weir_call_add_at(call, port, keys);
	}
}

int weir_get_queues(struct weir_call *call)
{
	const int rc = read_ports(call);

	for (uint32_t i = call->first_port; rc == 0 && i < call->end_port; i++)
		add_queues(call, i);
	return rc;
}

static json_t *buffer_json(const struct weir_call *call, const struct weir_node_spec *node)
{
	const struct weir_buffer_plan plan = weir_buffer_plan(call->lab, node);
	const struct weir_pool_usage pool = weir_snapshot_pool(&call->control->now, node);
	const uint64_t cell_bytes = node->sw.buffer.cell_bytes;

	return json_pack("{s:s, s:I, s:I, s:f, s:I, s:I, s:I, s:I, s:I, s:I, s:I}", "node",
			 node->name, "size_bytes", weir_json_count(plan.total_cells * cell_bytes),
			 "cell_bytes", weir_json_count(cell_bytes), "alpha", node->sw.buffer.alpha,
			 "shared_bytes", weir_json_count(plan.shared_cells * cell_bytes),
			 "headroom_bytes", weir_json_count(plan.headroom_cells * cell_bytes),
			 "reserved_bytes", weir_json_count(plan.reserved_cells * cell_bytes),
			 "used_shared_bytes", weir_json_count(pool.shared_bytes),
			 "used_headroom_bytes", weir_json_count(pool.headroom_bytes),
			 "watermark_shared_bytes", weir_json_count(pool.shared_since_clear_bytes),
			 "peak_shared_bytes", weir_json_count(pool.peak_shared_bytes));
}

int weir_get_buffers(struct weir_call *call)
{
	for (uint32_t i = 0; i < call->lab->node_count; i++) {
		const struct weir_node_spec *node = &call->lab->nodes[i];

		if (node->kind != WEIR_NODE_SWITCH || !weir_call_covers(call, node))
			continue;
		if (weir_snapshot_take(&call->control->now, call->live, node->first_port,
				       node->first_port + node->port_count) != 0)
			return -ENOMEM;
		weir_call_add(call, buffer_json(call, node));
	}
	return 0;
}

int weir_get_watchdog(struct weir_call *call)
{
	static const char *const actions[] = {[WEIR_WATCHDOG_DROP] = "drop",
					      [WEIR_WATCHDOG_FORWARD] = "forward",
					      [WEIR_WATCHDOG_ALERT] = "alert"};

	for (uint32_t i = 0; i < call->lab->node_count; i++) {
		const struct weir_node_spec *node = &call->lab->nodes[i];
		const struct weir_watchdog_spec *spec = &node->sw.watchdog;

		if (node->kind == WEIR_NODE_SWITCH && weir_call_covers(call, node))
			weir_call_add(call, json_pack("{s:s, s:b, s:s, s:f, s:f, s:f}", "node",
						      node->name, "enabled", spec->enabled,
						      "action", actions[spec->action], "detect_s",
						      weir_seconds(spec->detect_ps), "restore_s",
						      weir_seconds(spec->restore_ps), "poll_s",
						      weir_seconds(spec->poll_ps)));
	}
	return 0;
}
