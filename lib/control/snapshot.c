/* SPDX-License-Identifier: BSD-3-Clause */
#include "control/snapshot.h"

#include "base/alloc.h"
#include "live/change.h"
#include "switch/switch.h"

/* A worker is away from its links for as long as it takes to read this many. */
#define PORTS_AT_ONCE 16

struct batch {
	struct weir_snapshot *snapshot;
	const struct weir_live *live;
	uint32_t first;
	uint32_t end;
	bool is_last;
};

static void read_port(struct weir_port_reading *reading, struct weir_port *port, uint64_t now_ps)
{
	struct weir_port_counts *counts = &reading->counts;

	reading->time_ps = now_ps;
	reading->speed_bps = port->speed_bps;
	reading->up = !port->fault.down;
	reading->paused = (uint8_t)weir_pause_mask(&port->pause, now_ps);
	reading->pausing = port->xoff.told;
	counts->counters = port->counters;
	memcpy(counts->priorities, port->priorities, sizeof(counts->priorities));
	memcpy(counts->drops, port->drops, sizeof(counts->drops));
	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++)
		counts->paused_ps[p] = weir_pause_total_ps(&port->pause, p, now_ps);
}

static void read_batch(void *context, struct weir_worker *worker)
{
	const struct batch *batch = context;
	const struct weir_network *network = &batch->live->network;
	const struct weir_lab *lab = &network->spec->lab;
	const uint32_t jobs = network->spec->profile.job_count;
	struct weir_snapshot *snapshot = batch->snapshot;

	for (uint32_t i = batch->first; i < batch->end; i++) {
		struct weir_port *port = network->ports[i];
		const struct weir_queue_monitor *monitor = network->watch.ports[i].monitor;

		if (port == NULL || port->attachment.worker != worker->index)
			continue;
		read_port(&snapshot->ports[i], port, worker->now_ps);
		if (network->switches[lab->ports[i].node] == NULL)
			continue;
		weir_switch_read_usage(port, &snapshot->ports[i].usage);
		for (unsigned int p = 0; monitor != NULL && p < WEIR_PRIORITIES; p++)
			snapshot->ports[i].depths[p] = *weir_queue_monitor_depths(monitor, p);
	}
	snapshot->longest_gap_cycles[worker->index] = worker->longest_gap_cycles;
	for (uint32_t j = 0; batch->is_last && network->run.workload != NULL && j < jobs; j++)
		snapshot->jobs[worker->index * jobs + j] =
			*weir_workload_counters(network->run.workload, j, worker->index);
}

/* Adds what the main thread knows, or can work out. */
static void complete(struct weir_port_reading *reading, const struct weir_live *live, uint32_t port)
{
	const struct weir_lab *lab = &live->spec->lab;
	const bool is_parked =
		live->plan.kinds[port] == WEIR_LINK_MEMIF && live->worker_control.park;

	reading->ours = true;
	reading->of_switch = live->network.switches[lab->ports[port].node] != NULL;
	reading->up = reading->up && weir_live_link_is_up(live, port) && !is_parked;
	reading->shown = 1;
	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++) {
		if (lab->classes[p].name[0] != '\0' ||
		    weir_counters_total(&weir_priority_counter_list,
					&reading->counts.priorities[p]) > 0)
			reading->shown |= 1U << p;
	}
}

static int allocate(struct weir_snapshot *snapshot, const struct weir_live *live)
{
	const size_t workers = live->plan.workers;
	const bool has_jobs = live->network.run.workload != NULL;

	snapshot->ports = weir_alloc_lines(live->spec->lab.port_count, sizeof(*snapshot->ports));
	snapshot->longest_gap_cycles = weir_alloc_lines(workers, sizeof(uint64_t));
	if (has_jobs)
		snapshot->jobs = weir_alloc_lines(workers * live->spec->profile.job_count,
						  sizeof(*snapshot->jobs));
	if (snapshot->ports != NULL && snapshot->longest_gap_cycles != NULL &&
	    (!has_jobs || snapshot->jobs != NULL))
		return 0;
	weir_snapshot_free(snapshot);
	return -ENOMEM;
}

int weir_snapshot_take(struct weir_snapshot *snapshot, struct weir_live *live, uint32_t first,
		       uint32_t end)
{
	struct batch batch = {.snapshot = snapshot, .live = live, .end = first};

	if (snapshot->ports == NULL && allocate(snapshot, live) != 0)
		return -ENOMEM;
	while (!batch.is_last) {
		unsigned int count = 0;

		for (batch.first = batch.end; batch.end < end && count < PORTS_AT_ONCE; batch.end++)
			count += live->network.ports[batch.end] != NULL;
		batch.is_last = batch.end == end;
		weir_live_ask_each(live, read_batch, &batch);
	}
	for (uint32_t i = first; i < end; i++) {
		if (live->network.ports[i] != NULL)
			complete(&snapshot->ports[i], live, i);
	}
	return 0;
}

void weir_snapshot_free(struct weir_snapshot *snapshot)
{
	free(snapshot->ports);
	free(snapshot->jobs);
	free(snapshot->longest_gap_cycles);
	*snapshot = (struct weir_snapshot){0};
}

struct weir_pool_usage weir_snapshot_pool(const struct weir_snapshot *snapshot,
					  const struct weir_node_spec *node)
{
	struct weir_pool_usage pool = {0};

	for (uint32_t i = node->first_port; i < node->first_port + node->port_count; i++) {
		const struct weir_port_usage *usage = &snapshot->ports[i].usage;

		pool.shared_bytes += usage->shared_bytes;
		pool.shared_since_clear_bytes =
			RTE_MAX(pool.shared_since_clear_bytes, usage->shared_since_clear_bytes);
		pool.peak_shared_bytes = RTE_MAX(pool.peak_shared_bytes, usage->peak_shared_bytes);
		for (unsigned int p = 0; p < WEIR_PRIORITIES; p++)
			pool.headroom_bytes += usage->priorities[p].now.headroom_bytes;
	}
	/* Ports that were read at different times can add up to more than there ever was. */
	pool.shared_bytes = RTE_MIN(pool.shared_bytes, pool.shared_since_clear_bytes);
	return pool;
}
