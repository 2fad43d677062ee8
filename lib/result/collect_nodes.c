/* SPDX-License-Identifier: BSD-3-Clause */
/* The `nodes` of a result, and the sums over their ports. */
#include <inttypes.h>

#include "flow/report.h"
#include "result/collector.h"
#include "result/lldp.h"

static uint64_t unclassified_drops(const struct weir_port_stats *port)
{
	uint64_t drops = port->drops;

	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++)
		drops -= port->priorities[p].counters.drops;
	return drops;
}

static bool headroom_overflowed(const struct weir_port_stats *port)
{
	return port->drop_reasons[WEIR_DROP_headroom_full] > 0 ||
	       port->drop_reasons[WEIR_DROP_headroom_pool_full] > 0;
}

/*
 * Software sees a device's pause frame only at its next poll, and cannot call back what the device
 * has queued. So the port may have sent more after a pause than the far end's headroom allows for.
 */
static bool may_have_overrun(const struct weir_snapshot *snapshot, uint32_t index)
{
	const struct weir_port_stats *port = &snapshot->ports[index];
	const uint32_t peer = snapshot->source.lab->ports[index].peer;
	uint64_t pauses = 0;

	WEIR_FOR_EACH_BIT(p, port->pauses_in_software ? port->lossless : 0)
		pauses += port->priorities[p].counters.xoff_rx_frames;
	return pauses > 0 && (peer == WEIR_NO_PORT || !snapshot->ports[peer].is_present ||
			      headroom_overflowed(&snapshot->ports[peer]));
}

static void add_to_sums(struct weir_collector *c, uint32_t index)
{
	const struct weir_lab *lab = &c->observed->spec->lab;
	const struct weir_port_spec *spec = &lab->ports[index];
	const struct weir_port_stats *port = &c->observed->snapshot->ports[index];
	/* A peer that holds pauses until XON does not notice a late refresh. */
	const uint64_t lapses = port->peer_holds ? 0 : port->counters.pause_lapses;

	weir_counters_add(&weir_port_counter_list, &c->ports, &port->counters);
	weir_counters_add(&weir_drop_list, c->drops, port->drop_reasons);
	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++)
		c->storms += port->priorities[p].counters.storms_detected;
	c->lossless_link_drops += port->lossless_link_drops;
	c->hides_classes |= spec->macsec.enabled && unclassified_drops(port) > 0;
	c->pause_lapses += lapses;
	c->may_have_overrun |= may_have_overrun(c->observed->snapshot, index);
	if (lapses > 0 && headroom_overflowed(port))
		weir_add_shortfall(c, "pause_lapse",
				   "weir was late, %" PRIu64
				   " pauses from %s.%s ran out, and its headroom overflowed",
				   lapses, lab->nodes[spec->node].name, spec->name);
}

/* The ports that dropped nothing share one object of zeros, which is a third of a port's keys. */
static void put_drop_reasons(struct weir_collector *c, json_t *object,
			     const struct weir_port_stats *port)
{
	if (port->drops == 0 && c->zero_drop_reasons != NULL) {
		weir_put(c, object, "drop_reasons", json_incref(c->zero_drop_reasons));
		return;
	}

	json_t *reasons = weir_put_object(c, object, "drop_reasons");

	weir_put_fields(c, reasons, WEIR_OF_DROP_REASONS, port->drop_reasons, port->on_switch);
	if (port->drops == 0)
		c->zero_drop_reasons = reasons;
}

/* Lists the buckets that are not empty. The last bucket has no bound. */
static json_t *depths_json(const struct weir_depths *depths)
{
	json_t *buckets = json_array();
	int failed = 0;

	for (unsigned int i = 0; i < WEIR_DEPTH_BUCKETS; i++) {
		if (depths->frames[i] == 0)
			continue;
		failed |= json_array_append_new(
			buckets,
			json_pack("{so sI}", "max_bytes",
				  weir_json_integer_if(i < WEIR_DEPTH_BUCKETS - 1,
						       (json_int_t)weir_depth_bound_bytes(i)),
				  "frames", (json_int_t)depths->frames[i]));
	}
	return weir_json_unless_failed(buckets, failed);
}

static void put_port(struct weir_collector *c, json_t *object, uint32_t index)
{
	const struct weir_snapshot *snapshot = c->observed->snapshot;
	struct weir_port_stats *port = &snapshot->ports[index];
	const uint64_t wire_bytes =
		port->counters.tx_bytes + WEIR_FRAME_OVERHEAD_BYTES * port->counters.tx_frames;

	port->utilization = 8 * (double)wire_bytes / (double)port->lab_speed_bps /
			    weir_seconds(c->observed->elapsed_ps);
	weir_put_fields(c, object, WEIR_OF_PORT, port, port->on_switch);
	put_drop_reasons(c, object, port);

	json_t *priorities = weir_put_object(c, object, "priorities");

	WEIR_FOR_EACH_BIT(p, port->listed) {
		json_t *priority = weir_put_object(c, priorities, (char[]){(char)('0' + p), '\0'});

		weir_put_fields(c, priority, WEIR_OF_PRIORITY, &port->priorities[p],
				port->on_switch);
		if ((port->watched & WEIR_WATCH_DEPTHS) != 0)
			weir_put(c, priority, "depths", depths_json(&snapshot->depths[index][p]));
	}
	if (port->has_lldp)
		weir_put(c, object, "lldp", weir_lldp_status_json(&snapshot->lldp[index]));
	if ((port->watched & WEIR_WATCH_MICROBURSTS) != 0)
		weir_put(c, object, "microbursts",
			 json_pack("{sI sf sf}", "count", (json_int_t)port->microbursts.count,
				   "total_s", weir_seconds(port->microbursts.total_ps), "longest_s",
				   weir_seconds(port->microbursts.longest_ps)));
}

/* Each port's bytes are taken relative to what the weights of its routes would have given it. */
static void put_balance(struct weir_collector *c, json_t *object, uint32_t index)
{
	const struct weir_node_spec *node = &c->observed->spec->lab.nodes[index];
	const struct weir_snapshot *snapshot = c->observed->snapshot;
	double sum = 0, squares = 0, most = NAN;
	uint64_t ports = 0, bytes = 0;

	for (uint32_t i = node->first_port; i < node->first_port + node->port_count; i++) {
		const struct weir_egress_report *egress = &snapshot->ports[i].egress;

		if (egress->fair_bytes == 0)
			continue;

		const double share = (double)egress->balanced_bytes / egress->fair_bytes;

		ports++;
		bytes += egress->balanced_bytes;
		sum += share;
		squares += share * share;
		most = fmax(most, share);
	}

	const double max_over_mean = ports > 0 ? most * (double)ports / sum : NAN;

	c->worst_balance = fmax(c->worst_balance, max_over_mean);
	weir_put_count(c, object, "ports", ports);
	weir_put_count(c, object, "balanced_bytes", bytes);
	weir_put_real(c, object, "max_over_mean", max_over_mean);
	weir_put_real(c, object, "fairness",
		      ports > 0 ? fmin(sum * sum / ((double)ports * squares), 1) : NAN);
	weir_put_count(c, object, "flowlets", snapshot->switches[index].flowlets);
}

static void put_node(struct weir_collector *c, json_t *object, uint32_t index)
{
	const struct weir_lab *lab = &c->observed->spec->lab;
	const struct weir_node_spec *node = &lab->nodes[index];
	const bool is_switch = node->kind == WEIR_NODE_SWITCH;

	weir_put(c, object, "kind", json_string(is_switch ? "switch" : "host"));
	if (is_switch)
		weir_put_fields(c, weir_put_object(c, object, "buffer"), WEIR_OF_BUFFER,
				&c->observed->snapshot->switches[index], true);
	if (weir_node_is_router(node))
		put_balance(c, weir_put_object(c, object, "balance"), index);
	c->has_switches |= is_switch;
	c->verifies_icrc |= !is_switch && node->host.verify_icrc != WEIR_VERIFY_OFF;

	json_t *ports = weir_put_object(c, object, "ports");

	for (uint32_t i = node->first_port; i < node->first_port + node->port_count; i++) {
		put_port(c, weir_put_object(c, ports, lab->ports[i].name), i);
		add_to_sums(c, i);
	}
}

void weir_collect_nodes(struct weir_collector *c, json_t *nodes)
{
	const struct weir_lab *lab = &c->observed->spec->lab;

	for (uint32_t i = 0; i < lab->node_count; i++) {
		const struct weir_node_spec *node = &lab->nodes[i];

		if (node->port_count > 0 &&
		    c->observed->snapshot->ports[node->first_port].is_present)
			put_node(c, weir_put_object(c, nodes, node->name), i);
	}
}
