/* SPDX-License-Identifier: BSD-3-Clause */
/* Building a simulation from a lab, and auditing it. */
#include <glib.h>

#include "base/alloc.h"
#include "os/thread_pool.h"
#include "port/shim.h"
#include "rib/rib.h"
#include "sim/region.h"
#include "switch/switch.h"

#define NEIGHBOUR_PATIENCE_PS (10 * WEIR_S)
/* A lab with fewer ports fits in the cache, and its windows would have too few events. */
#define DIVIDED_PORTS 128
/* With fewer regions for each, threads would mostly wait for each other. */
#define REGIONS_PER_THREAD 4

static struct weir_sim_region *region_of(const struct weir_sim *sim, uint32_t node)
{
	return &sim->regions[sim->partition.regions[node]];
}

static struct weir_pool *pool_of(struct weir_sim *sim, uint32_t region)
{
	return region == 0 ? &sim->pool : &sim->regions[region].pool;
}

static void make_regions(struct weir_sim *sim, const struct weir_lab *lab)
{
	static const struct weir_workload_agenda empty_agenda = {.next_ps = WEIR_NEVER};
	const uint32_t count = sim->partition.region_count;

	sim->regions = weir_new_lines(count, sizeof(*sim->regions));
	sim->next_ps = weir_new_lines(count, sizeof(*sim->next_ps));
	sim->runs_ahead = weir_new_lines(count, sizeof(*sim->runs_ahead));
	sim->due_regions = g_new(uint32_t, count);
	weir_event_queue_init(&sim->turns, count);
	weir_event_queue_init(&sim->next_events, count);
	for (uint32_t i = 0; i < lab->node_count; i++) {
		region_of(sim, i)->node_count++;
		region_of(sim, i)->port_count += lab->nodes[i].port_count;
	}
	for (uint32_t i = 0; i < count; i++) {
		struct weir_sim_region *region = &sim->regions[i];

		region->sim = sim;
		region->index = i;
		region->agenda = &empty_agenda;
		if (i > 0)
			region->pool = weir_pool_share(&sim->pool);
		region->ports = weir_new_lines(region->port_count, sizeof(*region->ports));
		region->nodes = weir_new_lines(region->node_count, sizeof(*region->nodes));
		weir_event_queue_init(&region->arrivals, region->port_count);
		weir_event_queue_init(&region->sends, region->port_count);
		weir_event_queue_init(&region->node_timers, region->node_count);
		region->port_count = region->node_count = 0;
	}
}

/* Adds a node and its ports to its region, and says how the network is to attach them. */
static void place_node(struct weir_sim *sim, const struct weir_lab *lab, uint32_t index,
		       struct weir_placement *placements)
{
	const struct weir_node_spec *spec = &lab->nodes[index];
	struct weir_sim_region *region = region_of(sim, index);

	if (spec->port_count == 0)
		return;

	struct weir_sim_node *node = &region->nodes[region->node_count++];

	*node = (struct weir_sim_node){.step_ps = WEIR_NEVER, .index = index};
	for (uint32_t i = spec->first_port; i < spec->first_port + spec->port_count; i++) {
		const uint32_t peer = lab->ports[i].peer;

		sim->ports[i] = &region->ports[region->port_count];
		*sim->ports[i] = (struct weir_sim_port){
			.node = node,
			.cable = weir_cable_from(lab, i),
			.item = region->port_count++,
			.index = i,
			.peer_index = peer,
			.peer_region = peer != WEIR_NO_PORT
					       ? region_of(sim, lab->ports[peer].node)->index
					       : 0,
		};
		placements[i] = (struct weir_placement){
			.ours = true,
			.options = {.linked = peer != WEIR_NO_PORT, .knows_peer = true},
			.attachment = {.kicked = &region->kicked, .context = sim->ports[i]},
			.region = region->index,
		};
	}
}

/* Hosts go to the threads in blocks, a leaf goes with its hosts, and other switches in turn. */
static void make_threads(struct weir_sim *sim, unsigned int most_threads)
{
	const uint32_t regions = sim->partition.region_count;
	const uint32_t host_regions = sim->partition.host_region_count;

	sim->thread_count = MAX(MIN(most_threads, regions / REGIONS_PER_THREAD), 1);
	sim->threads = weir_new_lines(sim->thread_count, sizeof(*sim->threads));
	for (struct weir_sim_thread *thread = sim->threads;
	     thread < sim->threads + sim->thread_count; thread++) {
		thread->first_arrival_ps = WEIR_NEVER;
		thread->receivers = weir_new_lines(regions, sizeof(*thread->receivers));
		for (unsigned int i = 0; i < RTE_DIM(thread->senders); i++)
			thread->senders[i] =
				weir_new_lines(regions, sizeof(struct weir_sim_port *));
	}
	sim->home_threads = g_new0(unsigned int, regions);
	for (uint32_t i = 0; i < regions; i++) {
		const struct weir_sim_region *region = &sim->regions[i];
		uint32_t host_region = i;

		for (uint32_t p = 0; host_region >= host_regions && p < region->port_count; p++) {
			if (region->ports[p].peer_index != WEIR_NO_PORT)
				host_region = region->ports[p].peer_region;
		}
		sim->home_threads[i] = host_region < host_regions
					       ? host_region * sim->thread_count / host_regions
					       : i % sim->thread_count;
	}
}

static int create_network(struct weir_sim *sim, const struct weir_spec *spec,
			  const struct weir_run_options *options,
			  const struct weir_placement *placements, struct weir_error *err)
{
	const uint32_t regions = sim->partition.region_count;
	g_autofree struct weir_pool **pools = g_new(struct weir_pool *, regions);

	for (uint32_t i = 0; i < regions; i++)
		pools[i] = pool_of(sim, i);
	return weir_network_create(&sim->network, spec, options,
				   &(struct weir_network_options){
					   .placements = placements,
					   .workers = 1,
					   .hosts = {.patience_ps = NEIGHBOUR_PATIENCE_PS},
					   .regions = regions,
					   .host_regions = sim->partition.host_region_count,
					   .region_pools = pools,
				   },
				   err);
}

static void wire_up(struct weir_sim *sim)
{
	const struct weir_network *network = &sim->network;

	for (uint32_t i = 0; i < network->spec->lab.port_count; i++) {
		struct weir_port *port = network->ports[i];

		sim->ports[i]->port = port;
		sim->ports[i]->node->node = port->node;
		if (port->shims != NULL)
			weir_port_kick(port);
		sim->shims_running |= weir_sim_stops_shims(port);
	}
	for (uint32_t i = 0; network->run.workload != NULL && i < sim->partition.host_region_count;
	     i++)
		sim->regions[i].agenda = weir_workload_agenda(network->run.workload, i);
	sim->rib_delay_ps = weir_rib_least_delay_ps(network->rib);
	sim->has_captures = network->options->capture_count > 0;
	sim->barriers_reach_switches = sim->shims_running || network->spec->profile.event_count > 0;
	weir_sim_synchronize(sim);
}

int weir_sim_create(struct weir_sim *sim, const struct weir_spec *spec,
		    const struct weir_run_options *options, struct weir_error *err)
{
	const struct weir_lab *lab = options->actual ?: &spec->lab;
	g_autofree struct weir_placement *placements =
		g_new0(struct weir_placement, lab->port_count);

	*sim = (struct weir_sim){
		.pool = weir_pool_for_lab(lab),
		.partition = weir_partition_make(lab, &spec->profile,
						 options->divided_ports ?: DIVIDED_PORTS),
		.ports = g_new0(struct weir_sim_port *, lab->port_count),
	};
	make_regions(sim, lab);
	for (uint32_t i = 0; i < lab->node_count; i++)
		place_node(sim, lab, i, placements);
	make_threads(sim, options->threads);

	const int rc = create_network(sim, spec, options, placements, err);

	if (rc == 0)
		wire_up(sim);
	return rc;
}

void weir_sim_destroy(struct weir_sim *sim)
{
	weir_thread_pool_destroy(sim->thread_pool);
	weir_network_destroy(&sim->network);
	for (uint32_t i = 0; i < sim->partition.region_count; i++) {
		struct weir_sim_region *region = &sim->regions[i];

		weir_event_queue_free(&region->arrivals);
		weir_event_queue_free(&region->sends);
		weir_event_queue_free(&region->node_timers);
		free(region->ports);
		free(region->nodes);
	}
	for (unsigned int t = 0; t < sim->thread_count; t++) {
		free(sim->threads[t].senders[0]);
		free(sim->threads[t].senders[1]);
		free(sim->threads[t].receivers);
	}
	weir_event_queue_free(&sim->turns);
	weir_event_queue_free(&sim->next_events);
	weir_pool_destroy(&sim->pool);
	free(sim->threads);
	free(sim->regions);
	free(sim->next_ps);
	free(sim->runs_ahead);
	g_free(sim->due_regions);
	g_free(sim->home_threads);
	g_free(sim->ports);
	g_free(sim->partition.regions);
}

void weir_sim_omit_icrcs(struct weir_sim *sim)
{
	for (uint32_t i = 0; i < sim->partition.region_count; i++)
		pool_of(sim, i)->omits_icrcs = true;
}

void weir_sim_free_frames(struct weir_sim *sim)
{
	WEIR_ASSERT(weir_sim_frames_in_use(sim) == 0);
	weir_pool_destroy(&sim->pool);
	sim->pool = weir_pool_for_lab(&sim->network.spec->lab);
	for (uint32_t i = 1; i < sim->partition.region_count; i++)
		sim->regions[i].pool = weir_pool_share(&sim->pool);
}

int64_t weir_sim_frames_in_use(const struct weir_sim *sim)
{
	int64_t frames = sim->pool.in_use;

	for (uint32_t i = 1; i < sim->partition.region_count; i++)
		frames += sim->regions[i].pool.in_use;
	return frames;
}

bool weir_sim_ran_dry(const struct weir_sim *sim)
{
	bool ran_dry = sim->pool.ran_dry;

	for (uint32_t i = 1; i < sim->partition.region_count; i++)
		ran_dry |= sim->regions[i].pool.ran_dry;
	return ran_dry;
}

static uint64_t count_frames(const struct weir_fifo *fifo)
{
	uint64_t count = 0;

	for (struct rte_mbuf *frame = fifo->head; frame != NULL;
	     frame = weir_frame_meta(frame)->link)
		count++;
	return count;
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
		const struct weir_sim_port *port = sim->ports[i];

		sent += port->port->counters.tx_frames + port->port->counters.duplicated_frames;
		received += port->port->counters.rx_frames;
		in_flight += weir_shims_held_frames(port->port) + count_frames(&port->arriving) +
			     count_frames(&port->outboxes[sim->outbox].flight.frames);
	}
	/* If no event is left, a frame that a switch still holds is stuck there. */
	audit.frames &= sent == received + in_flight &&
			(held == 0 || weir_sim_next_event_ps(sim) != WEIR_NEVER);
	audit.mbufs = (uint64_t)weir_sim_frames_in_use(sim) == held + in_flight;
	return audit;
}
