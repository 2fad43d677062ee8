/* SPDX-License-Identifier: BSD-3-Clause */
/* Building a switch from its description. */
#include "switch/switch.h"

#include "base/alloc.h"
#include "spec/lag.h"
#include "switch/ipv4_avx2.h"
#include "switch/shards.h"
#include "switch/telemetry.h"

static void step(struct weir_node *node, uint64_t now_ps)
{
	struct weir_switch_worker *worker = weir_switch_worker_of(node);

	if (worker->handoff != NULL)
		weir_handoff_step(worker, now_ps);
	if (now_ps >= worker->watchdog_ps)
		weir_watchdog_poll(worker, now_ps);
	if (worker->router != NULL && now_ps >= worker->router->due_ps) {
		worker->router->due_ps = WEIR_NEVER;
		weir_discovery_step(worker, now_ps);
		weir_advertisement_step(worker, now_ps);
		weir_finish_admission(worker);
	}
	node->step_ps = RTE_MIN(worker->watchdog_ps,
				worker->router != NULL ? worker->router->due_ps : WEIR_NEVER);
	/* Workers do not wake each other, so each polls its handoff rings on every pass. */
	if (worker->handoff != NULL)
		node->step_ps = 0;
}

static void paused(struct weir_port *port, uint64_t now_ps)
{
	weir_watchdog_arm(weir_switch_worker_of(port->node), now_ps);
}

static const struct weir_node_ops ops = {
	.rx = weir_switch_rx,
	.tx = weir_switch_tx,
	.next_tx = weir_switch_next_tx,
	.step = step,
	.paused = paused,
	.is_lossless = weir_switch_is_lossless,
};

static void init_ops(struct weir_switch *sw, const struct weir_node_spec *spec)
{
	sw->ops = ops;
	if (spec->telemetry.enabled) {
		sw->ops.rx = weir_telemetry_rx;
		sw->ops.tx = weir_telemetry_tx;
	}
}

static void init_classes(struct weir_switch *sw, const struct weir_lab *lab)
{
	const struct weir_buffer_spec *buffer = &sw->spec->buffer;

	/* A switch that forwards PFC frames sends none: its XON would end a forwarded pause. */
	sw->lossless = sw->spec->pass.pfc ? 0 : weir_lab_lossless(lab);
	sw->has_channels = lab->direct != NULL;
	memcpy(sw->dscp_priority, lab->dscp_priority, sizeof(sw->dscp_priority));
	for (size_t i = 0; i < WEIR_DIM(sw->cells); i++)
		sw->cells[i] = (uint16_t)weir_cells(buffer, 16 * i);
	for (size_t tos = 0; tos < WEIR_DIM(sw->tos_classes); tos++) {
		struct weir_tos_class *class = &sw->tos_classes[tos];

		class->priority = sw->dscp_priority[tos >> 2];
		class->ect_ip_at = (tos & WEIR_ECN_MASK) != WEIR_ECN_NOT_ECT ? WEIR_ETHER_BYTES : 0;
		class->lossless = sw->lossless >> class->priority & 1;
	}
}

static size_t most_voqs(const struct weir_switch *sw, unsigned int worker)
{
	size_t own_ports = 0;

	for (unsigned int i = 0; i < sw->port_count; i++)
		own_ports += sw->port_config[i].worker == worker;
	return own_ports * WEIR_PRIORITIES * sw->port_count;
}

static int init_balancer(struct weir_switch_worker *worker, uint64_t run_seed)
{
	const struct weir_balance_spec *spec = &worker->sw->spec->balance;
	struct weir_balancer *balancer = &worker->balancer;

	balancer->hasher = weir_flow_hasher(
		spec->fields,
		spec->seed != WEIR_AUTO
			? weir_mix64(spec->seed)
			: weir_rng_seed(run_seed, WEIR_RNG_HASH, worker->sw->node).state);
	balancer->has_avx2 = weir_ipv4_avx2_is_supported();
	weir_switch_use_routes(&worker->node, 0);
	if (spec->mode == WEIR_BALANCE_ECMP)
		return 0;
	balancer->flows = calloc(spec->table_entries, sizeof(*balancer->flows));
	balancer->flow_mask = spec->table_entries - 1;
	return balancer->flows != NULL ? 0 : -ENOMEM;
}

static int init_worker(struct weir_switch *sw, unsigned int index,
		       const struct weir_switch_options *options)
{
	struct weir_switch_worker *worker = &sw->workers[index];
	struct weir_buffer *buffer = &worker->buffer;

	worker->node = (struct weir_node){.ops = &sw->ops, .pool = options->pools[index]};
	worker->sw = sw;
	worker->index = index;
	worker->rng =
		weir_rng_seed(options->seed, WEIR_RNG_SWITCH, (uint64_t)sw->node << 32 | index);
	worker->watchdog_ps = WEIR_NEVER;
	buffer->has_headroom_pool = sw->spec->buffer.headroom_pool_bytes != 0;
	buffer->least_free_cells = weir_capped_cells(sw->plan.shared_cells);
	weir_lease_init(&buffer->shared, &sw->shared_pool, weir_capped_cells(sw->plan.shared_cells),
			sw->worker_count);
	weir_lease_init(&buffer->headroom, &sw->headroom_pool,
			weir_capped_cells(sw->plan.headroom_cells), sw->worker_count);
	worker->egresses = weir_new_lines(sw->port_count, sizeof(*worker->egresses));
	worker->next_frames =
		weir_new_lines(sw->port_count, WEIR_PRIORITIES * sizeof(*worker->next_frames));
	worker->voqs.sharing_ports = sw->spec->is_output_queued ? sw->port_count : 0;
	worker->voqs.voqs = calloc(1 + most_voqs(sw, index), sizeof(struct weir_voq));
	if (worker->voqs.voqs == NULL)
		return -ENOMEM;
	if (sw->table_count > 0 && init_balancer(worker, options->seed) != 0)
		return -ENOMEM;
	if (sw->spec->mode == WEIR_MODE_ROUTER && weir_router_create(worker, options) != 0)
		return -ENOMEM;
	if (sw->spec->mode == WEIR_MODE_ROUTER && sw->spec->vtep == NULL)
		return 0;
	return weir_mac_table_init(&worker->macs, sw->spec->mac_entries, sw->spec->mac_ageing_ps);
}

static void init_port(struct weir_switch *sw, unsigned int index, const struct weir_lab *lab,
		      uint32_t lab_port, struct weir_switch_port_options options)
{
	const struct weir_port_spec *spec = &lab->ports[lab_port];
	struct weir_switch_port *port = &sw->ports[index];

	sw->port_config[index] = (struct weir_port_config){
		.spec = spec,
		.mac = spec->mac,
		.trusts_dscp = spec->trust == WEIR_TRUST_DSCP,
		.linked = options.linked,
		.usable = options.linked,
		.worker = (uint16_t)options.worker,
		.interface = (uint16_t)(index - (lab_port - weir_port_interface(lab, lab_port))),
		.lag = weir_port_lag_number(lab, lab_port),
		.vrf = spec->tenant,
		.vlan = (uint16_t)spec->vlan,
		.mtu_bytes = (uint16_t)spec->mtu_bytes,
		.max_frame_bytes = (uint16_t)weir_port_max_frame_bytes(spec),
	};
	weir_port_init(&port->port, &sw->workers[options.worker].node, lab, lab_port);
	port->index = (uint16_t)index;
	port->advertised_ps = port->advertise_ps = WEIR_NEVER;
	port->link_slack_cells = options.slack_cells;
	port->late_slack_cells = options.late_slack_cells;
	port->depths = &sw->depths[index];
	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++) {
		port->queues[p].voq_numbers =
			&sw->voq_numbers[((size_t)p * sw->port_count + index) * sw->port_count];
		port->queues[p].quantum_bytes =
			(int32_t)weir_wire_bytes(weir_port_max_frame_bytes(spec));
	}
}

static int init(struct weir_switch *sw, const struct weir_lab *lab, uint32_t node,
		const struct weir_switch_options *options)
{
	const struct weir_node_spec *spec = &lab->nodes[node];

	sw->spec = &spec->sw;
	sw->lab = lab;
	sw->node = node;
	sw->has_lags = spec->sw.lag_count > 0;
	sw->plan = weir_buffer_plan(lab, spec);
	sw->ports = weir_new_lines(spec->port_count, sizeof(*sw->ports));
	sw->port_config = weir_new_lines(spec->port_count, sizeof(*sw->port_config));
	sw->workers = weir_new_lines(options->workers, sizeof(*sw->workers));
	/* These two arrays are large and sparse. Untouched pages from calloc() take no memory. */
	sw->voq_numbers = calloc((size_t)spec->port_count * spec->port_count,
				 WEIR_PRIORITIES * sizeof(*sw->voq_numbers));
	sw->depths = calloc(spec->port_count, sizeof(*sw->depths));
	if (sw->voq_numbers == NULL || sw->depths == NULL)
		return -ENOMEM;
	sw->port_count = spec->port_count;
	sw->worker_count = options->workers;
	init_ops(sw, spec);
	init_classes(sw, lab);
	for (unsigned int i = 0; i < sw->port_count; i++)
		init_port(sw, i, lab, spec->first_port + i, options->ports[i]);
	if (weir_node_has_routes(spec))
		weir_switch_add_routes(sw, &spec->sw.routes);
	for (unsigned int w = 0; w < sw->worker_count; w++) {
		if (init_worker(sw, w, options) != 0)
			return -ENOMEM;
	}
	weir_switch_reserve_classes(sw, lab, node);
	weir_switch_set_limits(sw, lab);
	if (sw->worker_count > 1)
		weir_handoff_create(sw);
	for (unsigned int i = 0; i < sw->port_count; i++) {
		if (options->ports[i].shard_count > 0)
			weir_shards_create(sw, i, lab, &options->ports[i]);
	}
	return sw->spec->reduction.enabled && sw->spec->mode != WEIR_MODE_WIRE
		       ? weir_reducer_create(sw)
		       : 0;
}

int weir_switch_create(struct weir_switch **sw, const struct weir_lab *lab, uint32_t node,
		       const struct weir_switch_options *options, struct weir_error *err)
{
	*sw = weir_new_lines(1, sizeof(**sw));
	if (init(*sw, lab, node, options) == 0)
		return 0;
	weir_switch_destroy(*sw);
	*sw = NULL;
	return WEIR_NO_MEMORY(err);
}

void weir_switch_destroy(struct weir_switch *sw)
{
	if (sw == NULL)
		return;
	for (unsigned int i = 0; i < sw->port_count; i++) {
		struct weir_switch_port *out = &sw->ports[i];

		WEIR_FOR_EACH_BIT(p, out->backlog) {
			while (!weir_queue_is_empty(&out->queues[p]))
				weir_pool_put(out->port.node->pool,
					      weir_queue_pop(&out->queues[p]));
		}
	}
	weir_handoff_destroy(sw);
	weir_reducer_destroy(sw->reducer);
	for (unsigned int w = 0; w < sw->worker_count; w++) {
		weir_mac_table_free(&sw->workers[w].macs);
		weir_router_destroy(&sw->workers[w]);
		free(sw->workers[w].voqs.voqs);
		free(sw->workers[w].balancer.flows);
		free(sw->workers[w].egresses);
		free(sw->workers[w].next_frames);
		free(sw->workers[w].shards);
	}
	for (uint32_t i = 0; i < sw->table_count; i++)
		weir_route_table_destroy(sw->tables[i]);
	free(sw->tables);
	free(sw->ports);
	free(sw->port_classes);
	free(sw->port_config);
	free(sw->workers);
	free(sw->voq_numbers);
	free(sw->depths);
	free(sw);
}

struct weir_node *weir_switch_worker(struct weir_switch *sw, unsigned int worker)
{
	return &sw->workers[worker].node;
}

struct weir_port *weir_switch_port(struct weir_switch *sw, unsigned int port)
{
	return &sw->ports[port].port;
}
