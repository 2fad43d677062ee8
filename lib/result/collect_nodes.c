/* SPDX-License-Identifier: BSD-3-Clause */
/* The `nodes` of a result. */
#include <inttypes.h>

#include "result/collector.h"
#include "result/lldp.h"
#include "switch/switch.h"

/* A port, with its switch and its number there if it is not a host's. */
struct place {
	const struct weir_port *port;
	const struct weir_switch *sw;
	unsigned int index;
};

static void put_priority(struct weir_collector *c, json_t *priorities, const struct place *place,
			 unsigned int priority)
{
	const struct weir_port *port = place->port;
	const char key[] = {(char)('0' + priority), '\0'};

	/* Those that the lab does not name are listed only if something happened there. */
	if (priority != 0 && c->observed->spec->lab.classes[priority].name[0] == '\0' &&
	    weir_counters_total(&weir_priority_counter_list, &port->priorities[priority]) == 0)
		return;

	json_t *object = weir_put_object(c, priorities, key);

	weir_put_counters(c, object, &weir_priority_counter_list, &port->priorities[priority]);
	weir_put_real(
		c, object, "paused_s",
		weir_seconds(weir_pause_total_ps(&port->pause, priority, c->observed->elapsed_ps)));
	if (place->sw == NULL)
		return;

	struct weir_watermarks peaks = weir_switch_watermarks(place->sw, place->index, priority);

	weir_put_count(c, object, "peak_queue_bytes", peaks.queue_bytes);
	weir_put_count(c, object, "peak_ingress_bytes", peaks.group_bytes);
	weir_put_count(c, object, "peak_headroom_bytes", peaks.headroom_bytes);
}

static uint64_t unclassified_drops(const struct weir_port *port)
{
	uint64_t drops = weir_counters_total(&weir_drop_list, port->drops);

	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++)
		drops -= port->priorities[p].drops;
	return drops;
}

static bool headroom_overflowed(const struct weir_port *port)
{
	return port->drops[WEIR_DROP_headroom_full] + port->drops[WEIR_DROP_headroom_pool_full] > 0;
}

/*
 * Software sees a device's pause frame only at its next poll, and cannot call back what the device
 * has queued. So the port may have sent more after a pause than the far end's headroom allows for.
 */
static bool may_have_overrun(const struct weir_observed *observed, const struct weir_port *port)
{
	if (!port->attachment.on_device || port->attachment.nic_pauses || !port->spec->obey_pfc)
		return false;

	const struct weir_port *far =
		port->spec->peer != WEIR_NO_PORT ? observed->ports[port->spec->peer] : NULL;
	uint64_t pauses = 0;

	WEIR_FOR_EACH_BIT(p, port->lossless)
		pauses += port->priorities[p].xoff_rx_frames;
	return pauses > 0 && (far == NULL || headroom_overflowed(far));
}

static void add_to_sums(struct weir_collector *c, const struct weir_port *port)
{
	const char *node = c->observed->spec->lab.nodes[port->spec->node].name;
	/* A peer that holds pauses until XON does not notice a late refresh. */
	uint64_t lapses = port->attachment.peer_holds ? 0 : port->counters.pause_lapses;

	weir_counters_add(&weir_port_counter_list, &c->ports, &port->counters);
	weir_counters_add(&weir_drop_list, c->drops, port->drops);
	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++)
		c->storms += port->priorities[p].storms_detected;
	c->lossless_link_drops += port->lossless_link_drops;
	c->hides_classes |= port->spec->macsec.enabled && unclassified_drops(port) > 0;
	c->pause_lapses += lapses;
	c->may_have_overrun |= may_have_overrun(c->observed, port);
	if (lapses > 0 && headroom_overflowed(port))
		weir_add_shortfall(c, "pause_lapse",
				   "weir was late, %" PRIu64
				   " pauses from %s.%s ran out, and its headroom overflowed",
				   lapses, node, port->spec->name);
}

static void put_egress(struct weir_collector *c, json_t *object, const struct place *place)
{
	const struct weir_egress_report report = weir_switch_egress_report(place->sw, place->index);

	weir_put_histogram(c, object, "queue", weir_switch_depths(place->sw, place->index),
			   WEIR_SAMPLE_BYTES);
	weir_put_count(c, object, "balanced_bytes", report.balanced_bytes);
	weir_put_count(c, object, "pauses_caused", report.pauses_caused);
	weir_put_count(c, object, "pauses_relayed", report.pauses_relayed);
}

/* Of the time of the whole run, at the speed that the lab gives. */
static double utilization(const struct weir_port *port, uint64_t elapsed_ps)
{
	const uint64_t wire_bytes =
		port->counters.tx_bytes + WEIR_FRAME_OVERHEAD_BYTES * port->counters.tx_frames;

	return 8 * (double)wire_bytes / (double)port->spec->speed_bps / weir_seconds(elapsed_ps);
}

/* The ports that dropped nothing share one object of zeros, which is a third of a port's keys. */
static void put_drops(struct weir_collector *c, json_t *object, const struct weir_port *port)
{
	const uint64_t drops = weir_counters_total(&weir_drop_list, port->drops);

	weir_put_count(c, object, "drops", drops);
	if (drops == 0 && c->zero_drop_reasons != NULL) {
		weir_put(c, object, "drop_reasons", json_incref(c->zero_drop_reasons));
		return;
	}

	json_t *reasons = weir_put_object(c, object, "drop_reasons");

	weir_put_counters(c, reasons, &weir_drop_list, port->drops);
	if (drops == 0)
		c->zero_drop_reasons = reasons;
}

static void put_port(struct weir_collector *c, json_t *ports, const struct place *place)
{
	const struct weir_port *port = place->port;
	json_t *object = weir_put_object(c, ports, port->spec->name);
	uint64_t paused_ps = 0;

	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++)
		paused_ps = RTE_MAX(paused_ps,
				    weir_pause_total_ps(&port->pause, p, c->observed->elapsed_ps));
	weir_put_count(c, object, "speed_bps", port->spec->speed_bps);
	weir_put_counters(c, object, &weir_port_counter_list, &port->counters);
	weir_put_real(c, object, "paused_s", weir_seconds(paused_ps));
	/* A host makes a frame when the wire is free for it, and so has no queue. */
	weir_put_count(c, object, "peak_queue_bytes",
		       place->sw != NULL ? weir_switch_peak_queue_bytes(place->sw, place->index)
					 : 0);
	weir_put_real(c, object, "utilization", utilization(port, c->observed->elapsed_ps));
	if (place->sw != NULL)
		put_egress(c, object, place);
	put_drops(c, object, port);

	json_t *priorities = weir_put_object(c, object, "priorities");

	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++)
		put_priority(c, priorities, place, p);
	if (weir_lldp_status(port) != NULL)
		weir_put(c, object, "lldp", weir_lldp_status_json(weir_lldp_status(port)));
	add_to_sums(c, port);
}

static void put_buffer(struct weir_collector *c, json_t *buffer, const struct weir_node_spec *node,
		       const struct weir_switch *sw)
{
	const struct weir_buffer_plan plan = weir_buffer_plan(&c->observed->spec->lab, node);
	const uint64_t cell_bytes = node->sw.buffer.cell_bytes;

	weir_put_count(c, buffer, "size_bytes", plan.total_cells * cell_bytes);
	weir_put_count(c, buffer, "shared_bytes", plan.shared_cells * cell_bytes);
	weir_put_count(c, buffer, "headroom_bytes", plan.headroom_cells * cell_bytes);
	weir_put_count(c, buffer, "reserved_bytes", plan.reserved_cells * cell_bytes);
	weir_put_count(c, buffer, "peak_shared_bytes", weir_switch_peak_shared_bytes(sw));
}

/* Each port's bytes are taken relative to what the weights of its routes would have given it. */
static void put_balance(struct weir_collector *c, json_t *object, const struct weir_node_spec *node,
			const struct weir_switch *sw)
{
	double sum = 0, squares = 0, most = NAN;
	uint64_t ports = 0, bytes = 0;

	for (uint32_t i = 0; i < node->port_count; i++) {
		const struct weir_egress_report report = weir_switch_egress_report(sw, i);

		if (report.fair_bytes == 0)
			continue;

		const double share = (double)report.balanced_bytes / report.fair_bytes;

		ports++;
		bytes += report.balanced_bytes;
		sum += share;
		squares += share * share;
		most = fmax(most, share);
	}
	weir_put_count(c, object, "ports", ports);
	weir_put_count(c, object, "balanced_bytes", bytes);
	weir_put_real(c, object, "max_over_mean", ports > 0 ? most * (double)ports / sum : NAN);
	weir_put_real(c, object, "fairness",
		      ports > 0 ? fmin(sum * sum / ((double)ports * squares), 1) : NAN);
	weir_put_count(c, object, "flowlets", weir_switch_flowlets(sw));
}

static void put_node(struct weir_collector *c, json_t *object, const struct weir_node_spec *node,
		     const struct weir_switch *sw)
{
	weir_put(c, object, "kind", json_string(sw != NULL ? "switch" : "host"));
	if (sw != NULL)
		put_buffer(c, weir_put_object(c, object, "buffer"), node, sw);
	if (sw != NULL && node->sw.mode == WEIR_MODE_ROUTER)
		put_balance(c, weir_put_object(c, object, "balance"), node, sw);
	c->has_switches |= sw != NULL;
	c->verifies_icrc |= sw == NULL && node->host.verify_icrc != WEIR_VERIFY_OFF;

	json_t *ports = weir_put_object(c, object, "ports");

	for (uint32_t i = 0; i < node->port_count; i++)
		put_port(c, ports,
			 &(struct place){c->observed->ports[node->first_port + i], sw, i});
}

void weir_collect_nodes(struct weir_collector *c, json_t *nodes)
{
	const struct weir_observed *observed = c->observed;

	for (uint32_t i = 0; i < observed->spec->lab.node_count; i++) {
		const struct weir_node_spec *node = &observed->spec->lab.nodes[i];

		if (node->port_count > 0 && observed->ports[node->first_port] != NULL)
			put_node(c, weir_put_object(c, nodes, node->name), node,
				 observed->switches[i]);
	}
}
