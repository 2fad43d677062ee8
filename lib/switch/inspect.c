/* SPDX-License-Identifier: BSD-3-Clause */
/* Reading a switch: what it has learned and balanced, and the audit. */
#include "switch/inspect.h"

#include "port/shards.h"
#include "switch/router.h"

static int read_macs(const struct weir_mac_table *table, size_t first, unsigned int count,
		     struct weir_station *stations, uint64_t now_ps)
{
	const size_t slots =
		table->entries != NULL ? (UINT64_MAX >> table->shift) + WEIR_MAC_PROBES : 0;
	int found = 0;

	for (size_t i = first; i < first + count && i < slots; i++) {
		const struct weir_mac_entry *entry = &table->entries[i];

		if (entry->key != 0 && entry->seen + table->life_ps > now_ps)
			stations[found++] = (struct weir_station){
				.mac = entry->key & (UINT64_MAX >> 16),
				.vlan = (uint16_t)(entry->key >> 48),
				.port = (uint16_t)entry->seen,
			};
	}
	return first < slots ? found : -1;
}

static int read_neighbours(const struct weir_adjacencies *table, size_t first, unsigned int count,
			   struct weir_station *stations)
{
	const size_t slots = table->slot_count;
	int found = 0;

	for (size_t i = first; i < first + count && i < slots; i++) {
		const struct weir_adjacency *slot = &table->slots[i];

		if (slot->mac != 0)
			stations[found++] = (struct weir_station){
				.mac = slot->mac,
				.ip = slot->ip,
				.given = slot->ask_ps == WEIR_NEVER,
				.port = slot->port,
			};
	}
	return first < slots ? found : -1;
}

int weir_switch_read_macs(struct weir_node *node, size_t first, unsigned int count,
			  struct weir_station *stations, uint64_t now_ps)
{
	return read_macs(&weir_switch_worker_of(node)->macs, first, count, stations, now_ps);
}

int weir_switch_read_neighbours(struct weir_node *node, size_t first, unsigned int count,
				struct weir_station *stations)
{
	return read_neighbours(&weir_switch_worker_of(node)->router->adjacencies, first, count,
			       stations);
}

struct weir_egress_report weir_switch_egress_report(const struct weir_switch *sw,
						    unsigned int worker, unsigned int port)
{
	const struct weir_egress_cache *cache = &sw->workers[worker].egresses[port];
	struct weir_egress_report report = {
		.balanced_bytes = cache->balanced_bytes,
		.fair_bytes = worker == 0 ? sw->ports[port].earlier_fair_bytes : 0,
		.pauses_caused = cache->pauses_caused,
		.pauses_relayed = cache->pauses_relayed,
	};

	for (uint32_t i = 0; i < sw->table_count; i++)
		report.fair_bytes += weir_route_table_fair_bytes(sw->tables[i], worker, port);
	return report;
}

uint64_t weir_switch_flowlets(const struct weir_switch *sw, unsigned int worker)
{
	return sw->workers[worker].balancer.flowlets;
}

/* What a walk over every queued frame finds. */
struct census {
	uint64_t frames;
	uint64_t group_cells[WEIR_MAX_SWITCH_PORTS][WEIR_PRIORITIES];
	uint64_t shared_cells;
	uint64_t pooled_headroom_cells;
	bool agrees;
};

static void count_queue(const struct weir_switch_port *port, unsigned int priority,
			struct census *census)
{
	const struct weir_queue *queue = &port->queues[priority];
	uint64_t cells = 0, lossy_cells = 0;

	for (const struct weir_voq *voq = queue->last; voq != NULL;
	     voq = voq->next != queue->last ? voq->next : NULL) {
		for (struct rte_mbuf *frame = voq->frames.head; frame != NULL;
		     frame = weir_frame_meta(frame)->link) {
			const struct weir_frame_meta *meta = weir_frame_meta(frame);

			census->frames++;
			cells += meta->cells;
			*(meta->lossless
				  ? &census->group_cells[meta->ingress][weir_charged_priority(
					    weir_switch_worker_of(port->port.node)->sw, meta)]
				  : &lossy_cells) += meta->cells;
		}
	}
	census->agrees &= cells == queue->cells && lossy_cells == queue->lossy_cells;
	census->shared_cells +=
		weir_cells_over(queue->lossy_cells, port->classes[priority].limits.reserve_cells);
}

static void count_cells(const struct weir_switch *sw, struct census *census)
{
	for (unsigned int i = 0; i < sw->port_count; i++) {
		uint64_t queued_cells = 0;

		for (unsigned int p = 0; p < WEIR_PRIORITIES; p++) {
			count_queue(&sw->ports[i], p, census);
			queued_cells += sw->ports[i].queues[p].cells;
		}
		census->agrees &= queued_cells == sw->ports[i].queued_cells;
	}
	for (unsigned int i = 0; i < sw->port_count; i++) {
		for (unsigned int p = 0; p < WEIR_PRIORITIES; p++) {
			const struct weir_group *group = &sw->ports[i].groups[p];

			census->agrees &=
				census->group_cells[i][p] ==
				(uint64_t)group->cells + group->headroom_cells + group->late_cells;
			census->shared_cells += weir_cells_over(
				group->cells, sw->ports[i].classes[p].limits.reserve_cells);
			if (sw->spec->buffer.headroom_pool_bytes != 0)
				census->pooled_headroom_cells +=
					weir_cells_over(group->headroom_cells, group->slack_cells);
		}
	}
}

static bool pools_agree(const struct weir_switch *sw, const struct census *census)
{
	uint64_t shared_cells = census->shared_cells + atomic_load(&sw->shared_pool.unleased_cells);
	uint64_t headroom_cells =
		census->pooled_headroom_cells + atomic_load(&sw->headroom_pool.unleased_cells);

	for (unsigned int w = 0; w < sw->worker_count; w++) {
		shared_cells += sw->workers[w].buffer.shared.held_cells;
		headroom_cells += sw->workers[w].buffer.headroom.held_cells;
	}
	return shared_cells == sw->plan.shared_cells && headroom_cells == sw->plan.headroom_cells;
}

static bool frames_agree(const struct weir_switch *sw, uint64_t held_frames)
{
	uint64_t in = 0, out = held_frames;

	for (unsigned int w = 0; w < sw->worker_count; w++)
		in += sw->workers[w].made_frames;
	for (unsigned int i = 0; i < sw->port_count; i++) {
		WEIR_FOR_EACH_SHARD(port, &sw->ports[i].port) {
			const struct weir_port_counters *counters = &port->counters;

			in += counters->rx_frames - counters->pfc_rx_frames -
			      counters->link_pause_rx_frames - weir_protocol_rx_frames(counters);
			out += counters->tx_frames - counters->pfc_tx_frames -
			       weir_protocol_tx_frames(counters) + counters->filtered_frames +
			       counters->reduced_frames +
			       weir_counters_total(&weir_drop_list, port->drops);
		}
	}
	return in == out;
}

struct weir_switch_audit weir_switch_audit(const struct weir_switch *sw)
{
	struct census census = {.agrees = true};

	count_cells(sw, &census);
	for (unsigned int w = 0; w < sw->worker_count; w++)
		census.frames +=
			sw->workers[w].router != NULL ? sw->workers[w].router->held_count : 0;
	return (struct weir_switch_audit){
		.held_frames = census.frames,
		.frames = frames_agree(sw, census.frames),
		.cells = census.agrees && pools_agree(sw, &census) &&
			 weir_reducer_audit(sw->reducer),
	};
}
