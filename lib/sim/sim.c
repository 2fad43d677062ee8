/* SPDX-License-Identifier: BSD-3-Clause */
#include "sim/sim.h"

#include <glib.h>

#include "base/macros.h"
#include "port/cable.h"
#include "port/shim.h"
#include "switch/switch.h"

#define NEIGHBOUR_PATIENCE_PS (10 * WEIR_S)
/* A lab with fewer ports fits in the cache, and is not divided into regions. */
#define DIVIDED_PORTS 256

/* Nodes whose events are in one queue. The first region has the hosts and the workload. */
struct weir_sim_region {
	struct weir_event_queue queue;
	struct event **events; /* by item */
	uint32_t event_count;
	uint32_t index;
};

struct event {
	struct weir_sim_region *region;
	uint32_t item;
	void (*run)(struct weir_sim *sim, struct event *event);
};

struct weir_sim_node {
	struct event step;
	struct weir_node *node;
	uint64_t step_ps; /* as scheduled */
};

/* One direction of a link. */
struct weir_sim_link {
	struct event send;
	struct event arrive;
	struct weir_port *port;
	struct weir_sim_link *reverse; /* NULL for a port without a link */
	struct weir_sim_node *node;
	struct weir_capture *const *capture;
	struct weir_fifo in_flight;
	struct weir_cable cable;
};

static void schedule(struct weir_sim *sim, struct event *event, uint64_t due_ps)
{
	struct weir_sim_region *region = event->region;

	due_ps = RTE_MAX(due_ps, sim->now_ps);
	weir_event_queue_set(&region->queue, event->item, due_ps);
	if (due_ps < weir_event_queue_due(&sim->turns, region->index))
		weir_event_queue_set(&sim->turns, region->index, due_ps);
}

static void reschedule_step(struct weir_sim *sim, struct weir_sim_node *node, uint64_t step_ps)
{
	if (step_ps == node->step_ps)
		return;
	node->step_ps = step_ps;
	schedule(sim, &node->step, step_ps);
}

static void reschedule_node(struct weir_sim *sim, struct weir_sim_node *node)
{
	reschedule_step(sim, node, node->node->step_ps);
}

static uint64_t next_send_ps(const struct weir_sim *sim, const struct weir_sim_link *link)
{
	if (link->reverse == NULL)
		return WEIR_NEVER;

	const uint64_t due_ps = weir_port_next_tx_ps(link->port, sim->now_ps);

	return RTE_MAX(due_ps, sim->now_ps);
}

/* Only ever makes the port's next send earlier. One that is too early just finds nothing due. */
static void reschedule_port(struct weir_sim *sim, struct weir_sim_link *link)
{
	uint64_t due_ps = next_send_ps(sim, link);

	if (due_ps < weir_event_queue_due(&link->send.region->queue, link->send.item))
		schedule(sim, &link->send, due_ps);
}

static void capture(const struct weir_sim *sim, const struct weir_sim_link *link,
		    struct rte_mbuf *frame)
{
	if (unlikely(*link->capture != NULL))
		weir_capture_frames(*link->capture, &frame, 1, sim->now_ps / WEIR_NS);
}

static void put_on_link(struct weir_sim *sim, struct weir_sim_link *link, struct rte_mbuf *frame)
{
	capture(sim, link, frame);
	if (unlikely(sim->filter != NULL) &&
	    !sim->filter(sim->filter_context, (uint32_t)(link - sim->links), frame, sim->now_ps)) {
		sim->filtered_frames++;
		weir_pool_put(&sim->pool, frame);
		return;
	}

	const uint64_t arrival_ps = weir_cable_arrival_ps(&link->cable, &link->port->pacer, frame);

	/* Each frame holds the arrival time of the next, which is then not read until it is due. */
	weir_frame_meta(frame)->arrival_ps = WEIR_NEVER;
	if (weir_fifo_is_empty(&link->in_flight))
		schedule(sim, &link->arrive, arrival_ps);
	else
		weir_frame_meta(link->in_flight.tail)->arrival_ps = arrival_ps;
	weir_fifo_push(&link->in_flight, frame);
}

/* One frame at a time, so that a pause can stop the very next. */
static void run_send(struct weir_sim *sim, struct event *event)
{
	struct weir_sim_link *link = WEIR_CONTAINER(event, struct weir_sim_link, send);
	struct rte_mbuf *frame;

	if (unlikely(link->port->shims != NULL))
		weir_shims_step(link->port, sim->now_ps);
	if (weir_port_tx(link->port, &frame, 1, sim->now_ps) == 1)
		put_on_link(sim, link, frame);
	schedule(sim, event, next_send_ps(sim, link));
	reschedule_node(sim, link->node);
}

static void run_arrive(struct weir_sim *sim, struct event *event)
{
	struct weir_sim_link *link = WEIR_CONTAINER(event, struct weir_sim_link, arrive);
	struct weir_sim_link *end = link->reverse;
	struct rte_mbuf *frame = weir_fifo_pop(&link->in_flight);

	if (!weir_fifo_is_empty(&link->in_flight))
		weir_frame_prefetch(link->in_flight.head);
	schedule(sim, event, weir_frame_meta(frame)->arrival_ps);
	capture(sim, end, frame);
	weir_port_rx(end->port, &frame, 1, sim->now_ps);
	reschedule_port(sim, end);
	reschedule_node(sim, end->node);
}

static void run_step(struct weir_sim *sim, struct event *event)
{
	struct weir_sim_node *node = WEIR_CONTAINER(event, struct weir_sim_node, step);

	node->node->ops->step(node->node, sim->now_ps);
	node->step_ps = node->node->step_ps;
	schedule(sim, event, node->step_ps);
}

/* Does nothing itself: it makes follow_up() poll the workload at this time. */
static void run_workload(struct weir_sim *sim, struct event *event)
{
	WEIR_CONTAINER(event, struct weir_sim_node, step)->step_ps = WEIR_NEVER;
	schedule(sim, event, WEIR_NEVER);
}

static void stop_shims(struct weir_sim *sim)
{
	sim->shims_running = false;
	for (struct weir_sim_link *link = sim->links;
	     link < sim->links + sim->network.spec->lab.port_count; link++) {
		if (link->port->shims == weir_shim_find(link->port, WEIR_SHIM_PIPELINE))
			continue;
		weir_shims_stop(link->port, sim->now_ps);
		schedule(sim, &link->send, next_send_ps(sim, link));
	}
}

/* After an event: polls the workload, and reschedules the nodes and ports that were affected. */
static inline void follow_up(struct weir_sim *sim, const struct weir_sim_region *region)
{
	struct weir_workload *workload = region == sim->regions ? sim->network.run.workload : NULL;

	while (workload != NULL && weir_workload_poll(workload, 0, sim->now_ps)) {
		for (uint32_t i = 0; i < sim->network.spec->lab.node_count; i++)
			reschedule_node(sim, &sim->nodes[i]);
	}
	if (workload != NULL)
		reschedule_step(sim, &sim->nodes[sim->network.spec->lab.node_count],
				weir_workload_next_ps(workload, 0));
	if (unlikely(sim->shims_running) && workload != NULL && weir_workload_has_stopped(workload))
		stop_shims(sim);
	while (sim->kicked != NULL) {
		struct weir_port *port = sim->kicked;

		sim->kicked = port->next_kicked;
		port->is_kicked = false;
		reschedule_port(sim, port->attachment.context);
	}
}

/* Runs at most `max_events` of a region's that are due by `last_ps`. Returns how many. */
static uint64_t run_region(struct weir_sim *sim, struct weir_sim_region *region, uint64_t last_ps,
			   uint64_t max_events)
{
	const struct weir_event_queue *queue = &region->queue;
	uint64_t count = 0;

	for (; count < max_events && weir_event_queue_next(queue) <= last_ps; count++) {
		/* The event stays in the queue, and must reschedule itself. */
		struct event *event = region->events[weir_event_queue_first(queue)];

		sim->now_ps = weir_event_queue_next(queue);
		event->run(sim, event);
		follow_up(sim, region);
	}
	weir_event_queue_set(&sim->turns, region->index, weir_event_queue_next(queue));
	return count;
}

/* Brings every region up to `last_ps`, one after another. Returns how many events that took. */
static uint64_t run_regions(struct weir_sim *sim, uint64_t last_ps)
{
	uint64_t count = 0, latest_ps = sim->now_ps;

	while (weir_event_queue_next(&sim->turns) <= last_ps) {
		count += run_region(sim, &sim->regions[weir_event_queue_first(&sim->turns)],
				    last_ps, UINT64_MAX);
		latest_ps = RTE_MAX(latest_ps, sim->now_ps);
	}
	sim->now_ps = latest_ps;
	return count;
}

/* A region's entry in `turns` may be too early, if its event was postponed. This corrects it. */
uint64_t weir_sim_next_event_ps(struct weir_sim *sim)
{
	while (weir_event_queue_next(&sim->turns) != WEIR_NEVER) {
		struct weir_sim_region *region = &sim->regions[weir_event_queue_first(&sim->turns)];

		if (weir_event_queue_next(&region->queue) == weir_event_queue_next(&sim->turns))
			break;
		run_region(sim, region, 0, 0);
	}
	return weir_event_queue_next(&sim->turns);
}

bool weir_sim_advance(struct weir_sim *sim, uint64_t until_ps, uint64_t max_events)
{
	until_ps = RTE_MIN(until_ps, WEIR_NEVER - 1);
	for (uint64_t count = 0, next_ps; (next_ps = weir_sim_next_event_ps(sim)) <= until_ps;) {
		if (count >= max_events)
			return true;
		if (unlikely(next_ps >= sim->sample_ps))
			sim->sample_ps = weir_series_sample(&sim->network.run.series, 0, next_ps);

		const uint64_t last_ps = RTE_MIN(until_ps, RTE_MAX(next_ps, sim->sample_ps - 1));

		if (sim->region_count == 1)
			count += run_region(sim, sim->regions, last_ps, max_events - count);
		else
			count +=
				run_regions(sim, RTE_MIN(last_ps, next_ps + sim->lookahead_ps - 1));
	}
	return false;
}

void weir_sim_stop(struct weir_sim *sim, uint64_t stop_ps)
{
	sim->now_ps = RTE_MAX(sim->now_ps, stop_ps);
	if (sim->network.run.workload != NULL)
		weir_workload_stop(sim->network.run.workload);
	follow_up(sim, sim->regions);
}

/*
 * How far one region may run ahead of another: the least delay of a link. 0 if nodes act on each
 * other in other ways, as a profile's events and shims do, or if dividing would not pay.
 */
static uint64_t lookahead_ps(const struct weir_sim *sim, const struct weir_spec *spec)
{
	const struct weir_lab *lab = &spec->lab;
	uint64_t least_ps = WEIR_S;

	if (lab->port_count < DIVIDED_PORTS || spec->profile.event_count > 0)
		return 0;
	for (uint32_t i = 0; i < lab->port_count; i++) {
		const struct weir_port *port = sim->network.ports[i];

		/* The pipeline is the last shim, and acts only on its own node. */
		if (port->shims != weir_shim_find(port, WEIR_SHIM_PIPELINE))
			return 0;
		if (lab->ports[i].peer != WEIR_NO_PORT)
			least_ps = RTE_MIN(least_ps, port->spec->delay_ps);
	}
	return least_ps;
}

static void add_event(struct event *event, struct weir_sim_region *region,
		      void (*run)(struct weir_sim *sim, struct event *event))
{
	*event = (struct event){.region = region, .item = region->event_count++, .run = run};
}

/* Of the events that are due at one instant, the one that is added first runs first. */
static void add_events_in_tie_order(struct weir_sim *sim, const struct weir_lab *lab)
{
	add_event(&sim->nodes[lab->node_count].step, sim->regions, run_workload);
	for (uint32_t i = 0; i < lab->port_count; i++) {
		const struct weir_port_spec *port = &lab->ports[i];
		const uint32_t far = lab->ports[port->peer != WEIR_NO_PORT ? port->peer : i].node;

		add_event(&sim->links[i].arrive, sim->nodes[far].step.region, run_arrive);
	}
	for (uint32_t i = 0; i < lab->node_count; i++)
		add_event(&sim->nodes[i].step, sim->nodes[i].step.region, run_step);
	for (uint32_t i = 0; i < lab->port_count; i++)
		add_event(&sim->links[i].send, sim->nodes[lab->ports[i].node].step.region,
			  run_send);
}

static void index_event(struct event *event)
{
	event->region->events[event->item] = event;
}

/* Gives each node a region, and each event a place in its region's event queue. */
static void divide(struct weir_sim *sim, const struct weir_spec *spec)
{
	const struct weir_lab *lab = &spec->lab;

	sim->lookahead_ps = lookahead_ps(sim, spec);
	sim->region_count = 1;
	for (uint32_t i = 0; i <= lab->node_count; i++) {
		const bool apart = i < lab->node_count && sim->lookahead_ps > 0 &&
				   lab->nodes[i].kind == WEIR_NODE_SWITCH;

		sim->nodes[i].step_ps = WEIR_NEVER;
		sim->nodes[i].step.region = &sim->regions[apart ? sim->region_count++ : 0];
	}
	add_events_in_tie_order(sim, lab);
	for (uint32_t i = 0; i < sim->region_count; i++) {
		struct weir_sim_region *region = &sim->regions[i];

		region->index = i;
		region->events = g_new0(struct event *, region->event_count);
		weir_event_queue_init(&region->queue, region->event_count);
	}
	for (uint32_t i = 0; i <= lab->node_count; i++)
		index_event(&sim->nodes[i].step);
	for (uint32_t i = 0; i < lab->port_count; i++) {
		index_event(&sim->links[i].send);
		index_event(&sim->links[i].arrive);
	}
	weir_event_queue_init(&sim->turns, sim->region_count);
}

static void wire_up(struct weir_sim *sim, const struct weir_lab *lab)
{
	for (uint32_t i = 0; i < lab->port_count; i++) {
		const struct weir_port_spec *spec = &lab->ports[i];

		sim->links[i] = (struct weir_sim_link){
			.send = sim->links[i].send,
			.arrive = sim->links[i].arrive,
			.port = sim->network.ports[i],
			.reverse = spec->peer != WEIR_NO_PORT ? &sim->links[spec->peer] : NULL,
			.node = &sim->nodes[spec->node],
			.capture = &sim->network.captures[i],
			.cable = weir_cable_from(lab, i),
		};
		sim->nodes[spec->node].node = sim->network.ports[i]->node;
		if (sim->links[i].port->shims != NULL) {
			sim->shims_running = true;
			reschedule_port(sim, &sim->links[i]);
		}
	}
	for (uint32_t i = 0; i < lab->node_count; i++)
		reschedule_node(sim, &sim->nodes[i]);
}

int weir_sim_create(struct weir_sim *sim, const struct weir_spec *spec,
		    const struct weir_run_options *options, struct weir_error *err)
{
	const struct weir_lab *lab = &spec->lab;
	g_autofree struct weir_placement *placements =
		g_new0(struct weir_placement, lab->port_count);

	*sim = (struct weir_sim){
		.links = g_new0(struct weir_sim_link, lab->port_count),
		.nodes = g_new0(struct weir_sim_node, lab->node_count + 1),
		.regions = g_new0(struct weir_sim_region, lab->node_count + 1),
		.pool = weir_pool_on_heap(WEIR_FRAME_HEAD_BYTES),
	};
	for (uint32_t i = 0; i < lab->port_count; i++) {
		placements[i] = (struct weir_placement){
			.ours = true,
			.options = {.linked = lab->ports[i].peer != WEIR_NO_PORT,
				    .knows_peer = true},
			.attachment = {.kicked = &sim->kicked, .context = &sim->links[i]},
		};
	}

	int rc = weir_network_create(
		&sim->network, spec, options,
		&(struct weir_network_options){
			.placements = placements,
			.workers = 1,
			.switch_pool = &sim->pool,
			.hosts = {.pool = &sim->pool, .patience_ps = NEIGHBOUR_PATIENCE_PS},
		},
		err);

	if (rc != 0)
		return rc;
	divide(sim, spec);
	wire_up(sim, options->actual ?: lab);
	return 0;
}

void weir_sim_destroy(struct weir_sim *sim)
{
	weir_network_destroy(&sim->network);
	for (uint32_t i = 0; i < sim->region_count; i++) {
		weir_event_queue_free(&sim->regions[i].queue);
		free(sim->regions[i].events);
	}
	weir_event_queue_free(&sim->turns);
	free(sim->regions);
	weir_pool_destroy(&sim->pool);
	free(sim->links);
	free(sim->nodes);
}

struct weir_audit weir_sim_audit(const struct weir_sim *sim)
{
	const struct weir_network *network = &sim->network;
	struct weir_audit audit = {.frames = true, .cells = true};
	uint64_t sent = 0, received = sim->filtered_frames, held = 0, in_flight = 0;

	for (uint32_t i = 0; i < network->spec->lab.node_count; i++) {
		if (network->switches[i] == NULL)
			continue;

		struct weir_switch_audit part = weir_switch_audit(network->switches[i]);

		held += part.held_frames;
		audit.frames &= part.frames;
		audit.cells &= part.cells;
	}
	for (uint32_t i = 0; i < network->spec->lab.port_count; i++) {
		sent += network->ports[i]->counters.tx_frames +
			network->ports[i]->counters.duplicated_frames;
		in_flight += weir_shims_held_frames(network->ports[i]);
		received += network->ports[i]->counters.rx_frames;
		for (struct rte_mbuf *frame = sim->links[i].in_flight.head; frame != NULL;
		     frame = weir_frame_meta(frame)->link)
			in_flight++;
	}
	/* If no event is left, a frame that a switch still holds is stuck there. */
	audit.frames &= sent == received + in_flight &&
			(held == 0 || weir_event_queue_next(&sim->turns) != WEIR_NEVER);
	audit.mbufs = (uint64_t)sim->pool.in_use == held + in_flight;
	return audit;
}
