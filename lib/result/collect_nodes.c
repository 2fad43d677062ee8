/* SPDX-License-Identifier: BSD-3-Clause */
/* The `nodes` of a result, and the sums over their ports. */
#include <inttypes.h>

#include "result/collector.h"
#include "result/liveness.h"
#include "result/lldp.h"
#include "spec/lag.h"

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
		weir_add_shortfall(
			c, WEIR_SHORTFALL_PAUSE_LAPSE,
			"weir was late to refresh its pauses, so %" PRIu64
			" pauses from %s.%s ran out, and that port's headroom overflowed",
			lapses, lab->nodes[spec->node].name, spec->name);
	if (port->counters.keepalive_lapses > 0)
		weir_add_shortfall(c, WEIR_SHORTFALL_KEEPALIVE_LAPSE,
				   "weir was so late with the BFD or LACP of %s.%s that the "
				   "neighbour declared the link down; try a longer interval",
				   lab->nodes[spec->node].name, spec->name);
}

/*
 * The fields of `stats` as a new reference to an object, which must not be changed: all that have
 * the same figures share it. In a large lab most priorities and drop reasons are all zeros.
 */
static json_t *shared_fields(struct weir_collector *c, enum weir_field_owner owner,
			     const void *stats, size_t bytes, bool on_switch)
{
	GByteArray *figures = g_byte_array_append(g_byte_array_new(), stats, (guint)bytes);
	g_autoptr(GBytes) key =
		g_byte_array_free_to_bytes(g_byte_array_append(figures, &(guint8){on_switch}, 1));
	json_t *object = g_hash_table_lookup(c->shared_objects, key);

	if (object != NULL)
		return json_incref(object);
	object = weir_json_with_fields(json_object(), owner, stats, WEIR_IN_RESULT, on_switch);
	g_hash_table_insert(c->shared_objects, g_bytes_ref(key), json_incref(object));
	return object;
}

/* Lists the buckets that are not empty. The last bucket has no bound. */
static json_t *depths_json(const struct weir_depths *depths)
{
	json_t *buckets = json_array();

	for (unsigned int i = 0; i < WEIR_DEPTH_BUCKETS; i++) {
		if (depths->frames[i] == 0)
			continue;

		json_t *bucket = json_object();

		weir_put_count_if(bucket, "max_bytes", i < WEIR_DEPTH_BUCKETS - 1,
				  weir_depth_bound_bytes(i));
		weir_put_count(bucket, "frames", depths->frames[i]);
		json_array_append_new(buckets, bucket);
	}
	return buckets;
}

static void put_port(struct weir_collector *c, json_t *object, uint32_t index)
{
	const struct weir_snapshot *snapshot = c->observed->snapshot;
	struct weir_port_stats *port = &snapshot->ports[index];
	const uint64_t wire_bytes =
		port->counters.tx_bytes + WEIR_FRAME_OVERHEAD_BYTES * port->counters.tx_frames;

	port->utilization = 8 * (double)wire_bytes / (double)port->lab_speed_bps /
			    weir_seconds(weir_observed_active_ps(c->observed));
	weir_json_with_fields(object, WEIR_OF_PORT, port, WEIR_IN_RESULT, port->on_switch);
	weir_put(object, "drop_reasons",
		 shared_fields(c, WEIR_OF_DROP_REASONS, port->drop_reasons,
			       sizeof(port->drop_reasons), false));

	json_t *priorities = weir_put_object(object, "priorities");

	WEIR_FOR_EACH_BIT(p, port->listed) {
		const char key[] = {(char)('0' + p), '\0'};
		json_auto_t *priority = shared_fields(c, WEIR_OF_PRIORITY, &port->priorities[p],
						      sizeof(port->priorities[p]), port->on_switch);

		json_object_set(priorities, key, priority);
		if ((port->watched & WEIR_WATCH_DEPTHS) != 0)
			weir_put(weir_put(priorities, key, json_copy(priority)), "depths",
				 depths_json(&snapshot->depths[index][p]));
	}
	if (port->has_lldp)
		weir_put(object, "lldp", weir_lldp_status_json(&snapshot->lldp[index]));
	if (port->bfd.is_present)
		weir_put(object, "bfd", weir_bfd_status_json(&port->bfd));
	if (port->lacp.is_present)
		weir_put(object, "lacp",
			 weir_lacp_status_json(&port->lacp,
					       weir_port_lag(snapshot->source.lab, index)->name));
	if ((port->watched & WEIR_WATCH_MICROBURSTS) != 0)
		weir_put(object, "microbursts",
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
	weir_put_count(object, "ports", ports);
	weir_put_count(object, "balanced_bytes", bytes);
	weir_put_real(object, "max_over_mean", max_over_mean);
	weir_put_real(object, "fairness",
		      ports > 0 ? fmin(sum * sum / ((double)ports * squares), 1) : NAN);
	weir_put_count(object, "flowlets", snapshot->switches[index].flowlets);
}

static void put_node(struct weir_collector *c, json_t *object, uint32_t index)
{
	const struct weir_lab *lab = &c->observed->spec->lab;
	const struct weir_node_spec *node = &lab->nodes[index];
	const bool is_switch = node->kind == WEIR_NODE_SWITCH;

	weir_put(object, "kind", json_string(is_switch ? "switch" : "host"));
	if (is_switch)
		weir_json_with_fields(weir_put_object(object, "buffer"), WEIR_OF_BUFFER,
				      &c->observed->snapshot->switches[index], WEIR_IN_RESULT,
				      true);
	if (weir_node_has_routes(node))
		put_balance(c, weir_put_object(object, "balance"), index);
	c->has_switches |= is_switch;
	c->verifies_icrc |= !is_switch && node->host.verify_icrc != WEIR_VERIFY_OFF;

	json_t *ports = weir_put_object(object, "ports");

	for (uint32_t i = node->first_port; i < node->first_port + node->port_count; i++) {
		json_t *port = weir_put_object(ports, lab->ports[i].name);

		if (!c->observed->omits_ports)
			put_port(c, port, i);
		add_to_sums(c, i);
	}
}

void weir_collect_nodes(struct weir_collector *c, json_t *nodes)
{
	const struct weir_lab *lab = &c->observed->spec->lab;

	c->shared_objects =
		g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref,
				      (GDestroyNotify)json_decref);
	for (uint32_t i = 0; i < lab->node_count; i++) {
		const struct weir_node_spec *node = &lab->nodes[i];

		if (node->port_count > 0 &&
		    c->observed->snapshot->ports[node->first_port].is_present)
			put_node(c, weir_put_object(nodes, node->name), i);
	}
	g_hash_table_destroy(c->shared_objects);
}
