/* SPDX-License-Identifier: BSD-3-Clause */
/* How much of its buffer a switch uses, and has used. */
#include "switch/inspect.h"
#include "switch/queue_monitor.h"
#include "switch/state.h"

static uint64_t to_bytes(const struct weir_switch *sw, uint64_t cells)
{
	return cells * sw->spec->buffer.cell_bytes;
}

static uint32_t group_cells(const struct weir_group *group)
{
	return group->credit != NULL ? group->credit_cells : group->cells;
}

static struct weir_watermarks since_clear(const struct weir_switch *sw,
					  const struct weir_switch_port *port,
					  unsigned int priority)
{
	const struct weir_queue *queue = &port->queues[priority];
	const struct weir_group *group = &port->groups[priority];

	/* A peak is recorded only when usage falls, so the present usage may be higher. */
	return (struct weir_watermarks){
		.queue_bytes = to_bytes(sw, RTE_MAX(queue->peak_cells, queue->cells)),
		.group_bytes = to_bytes(sw, RTE_MAX(group->peak_cells, group_cells(group))),
		.headroom_bytes = to_bytes(sw, group->peak_headroom_cells),
	};
}

struct weir_watermarks weir_switch_watermarks(const struct weir_switch *sw, unsigned int port,
					      unsigned int priority)
{
	const struct weir_watermarks *before = &sw->ports[port].cleared[priority];
	const struct weir_watermarks since = since_clear(sw, &sw->ports[port], priority);

	return (struct weir_watermarks){
		.queue_bytes = RTE_MAX(before->queue_bytes, since.queue_bytes),
		.group_bytes = RTE_MAX(before->group_bytes, since.group_bytes),
		.headroom_bytes = RTE_MAX(before->headroom_bytes, since.headroom_bytes),
	};
}

void weir_switch_clear_watermarks(struct weir_port *port)
{
	const struct weir_switch *sw = weir_switch_worker_of(port->node)->sw;
	struct weir_switch_port *own = weir_switch_port_of(port);

	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++) {
		own->cleared[p] = weir_switch_watermarks(sw, own->index, p);
		own->queues[p].peak_cells = 0;
		own->groups[p].peak_cells = 0;
		own->groups[p].peak_headroom_cells = own->groups[p].headroom_cells;
	}
}

static uint64_t pool_since_clear_bytes(const struct weir_switch_worker *worker)
{
	return to_bytes(worker->sw, weir_cells_over(worker->sw->plan.shared_cells,
						    worker->buffer.least_free_cells));
}

static uint64_t pool_peak_bytes(const struct weir_switch_worker *worker)
{
	return RTE_MAX(worker->cleared_shared_bytes, pool_since_clear_bytes(worker));
}

void weir_switch_clear_pool_watermark(struct weir_node *node)
{
	struct weir_switch_worker *worker = weir_switch_worker_of(node);

	worker->cleared_shared_bytes = pool_peak_bytes(worker);
	worker->buffer.least_free_cells = weir_lease_free_cells(&worker->buffer.shared);
}

static uint32_t recent_peak_cells(const struct weir_switch_port *port)
{
	return RTE_MAX(port->peak_cells, port->queued_cells);
}

uint64_t weir_switch_take_peak_bytes(struct weir_port *port)
{
	struct weir_switch_port *out = weir_switch_port_of(port);
	const uint32_t cells = recent_peak_cells(out);

	out->taken_peak_cells = RTE_MAX(out->taken_peak_cells, cells);
	out->peak_cells = 0;
	return to_bytes(weir_switch_worker_of(port->node)->sw, cells);
}

uint64_t weir_switch_peak_queue_bytes(const struct weir_switch *sw, unsigned int port)
{
	const struct weir_switch_port *out = &sw->ports[port];

	return to_bytes(sw, RTE_MAX(out->taken_peak_cells, recent_peak_cells(out)));
}

void weir_switch_read_usage(struct weir_port *port, struct weir_port_usage *usage)
{
	const struct weir_switch_worker *worker = weir_switch_worker_of(port->node);
	const struct weir_switch_port *own = weir_switch_port_of(port);
	const struct weir_switch *sw = worker->sw;
	uint64_t shared_cells = 0;

	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++) {
		const uint32_t reserve_cells = own->classes[p].limits.reserve_cells;

		usage->priorities[p].now = (struct weir_watermarks){
			.queue_bytes = to_bytes(sw, own->queues[p].cells),
			.group_bytes = to_bytes(sw, group_cells(&own->groups[p])),
			.headroom_bytes = to_bytes(sw, own->groups[p].headroom_cells),
		};
		usage->priorities[p].since_clear = since_clear(sw, own, p);
		usage->priorities[p].peak = weir_switch_watermarks(sw, own->index, p);
		shared_cells += weir_cells_over(own->groups[p].cells, reserve_cells) +
				weir_cells_over(own->queues[p].lossy_cells, reserve_cells);
	}
	usage->pool.used_bytes = to_bytes(sw, shared_cells);
	usage->pool.since_clear_bytes = pool_since_clear_bytes(worker);
	usage->pool.peak_bytes = pool_peak_bytes(worker);
	usage->peak_queue_bytes = weir_switch_peak_queue_bytes(sw, own->index);
	usage->stormed = own->stormed;
	usage->depths = own->depths;
	usage->monitor = own->last_monitor;
}

void weir_switch_restart_peaks(struct weir_port *port)
{
	struct weir_switch_port *own = weir_switch_port_of(port);

	weir_switch_clear_watermarks(port);
	memset(own->cleared, 0, sizeof(own->cleared));
	weir_switch_clear_pool_watermark(port->node);
	weir_switch_worker_of(port->node)->cleared_shared_bytes = 0;
	own->peak_cells = 0;
	own->taken_peak_cells = 0;
	if (own->depths->count > 0)
		memset(own->depths, 0, sizeof(*own->depths));
	if (own->last_monitor != NULL)
		weir_queue_monitor_restart(own->last_monitor);
}

uint64_t weir_switch_sent_until_ps(struct weir_port *port)
{
	return weir_switch_port_of(port)->sent_until_ps;
}
