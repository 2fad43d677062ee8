/* SPDX-License-Identifier: BSD-3-Clause */
#include "switch/queue_monitor.h"

#include "base/compat.h"
#include "switch/state.h"

/* What one ingress has added to a queue since that last rose above the clear level. */
struct share {
	uint64_t generation;
	uint64_t cells;
};

struct burst {
	struct share *shares; /* by ingress; those of an earlier generation count as zero */
	uint64_t generation; /* counts up whenever the queue is at or below the clear level */
	uint32_t peak_cells; /* 0 outside a microburst */
	uint64_t start_ps;
	uint64_t drops_before;
};

struct weir_queue_monitor {
	struct weir_switch_port *out;
	unsigned int port_count;
	uint32_t cell_bytes;
	unsigned int watched; /* these two are masks of enum weir_watcher */
	unsigned int reported;
	uint64_t threshold_cells;
	uint64_t clear_cells; /* UINT64_MAX if microbursts are not logged */
	struct weir_microburst_totals microbursts;
	struct burst bursts[WEIR_PRIORITIES];
	struct weir_depths depths[WEIR_PRIORITIES];
	/* While depths are watched, the part of `depths` that was not. Otherwise, the part that
	 * was. */
	struct weir_depths set_aside[WEIR_PRIORITIES];
	struct share shares[];
};

struct weir_queue_monitor *weir_queue_monitor_create(struct weir_port *port, bool for_microbursts)
{
	const struct weir_switch *sw = weir_switch_worker_of(port->node)->sw;
	const size_t shares = for_microbursts ? sw->port_count : 0;
	struct weir_queue_monitor *monitor =
		calloc(1, sizeof(*monitor) + WEIR_PRIORITIES * shares * sizeof(struct share));

	if (monitor == NULL)
		return NULL;
	monitor->out = weir_switch_port_of(port);
	monitor->port_count = sw->port_count;
	monitor->cell_bytes = sw->spec->buffer.cell_bytes;
	monitor->clear_cells = UINT64_MAX;
	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++)
		monitor->bursts[p].shares = &monitor->shares[p * shares];
	return monitor;
}

static struct weir_depths not_set_aside(const struct weir_queue_monitor *monitor,
					unsigned int priority)
{
	struct weir_depths rest = monitor->depths[priority];

	for (unsigned int i = 0; i < WEIR_DEPTH_BUCKETS; i++)
		rest.frames[i] -= monitor->set_aside[priority].frames[i];
	rest.sum_bytes -= monitor->set_aside[priority].sum_bytes;
	return rest;
}

static void set_levels(struct weir_queue_monitor *monitor, uint64_t threshold_cells,
		       uint64_t clear_cells, uint64_t now_ps)
{
	if (threshold_cells == monitor->threshold_cells && clear_cells == monitor->clear_cells)
		return;
	weir_queue_monitor_finish(monitor, now_ps);
	monitor->threshold_cells = threshold_cells;
	monitor->clear_cells = clear_cells;
	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++)
		monitor->bursts[p].generation++;
}

void weir_queue_monitor_set(struct weir_queue_monitor *monitor, unsigned int watched,
			    const struct weir_microburst_spec *microbursts, bool for_metrics,
			    uint64_t now_ps)
{
	const struct weir_switch *sw = weir_switch_worker_of(monitor->out->port.node)->sw;

	if ((watched & WEIR_WATCH_MICROBURSTS) != 0)
		set_levels(monitor, weir_cells(&sw->spec->buffer, microbursts->threshold_bytes),
			   microbursts->clear_bytes / monitor->cell_bytes, now_ps);
	else
		set_levels(monitor, 0, UINT64_MAX, now_ps);
	if (((watched ^ monitor->watched) & WEIR_WATCH_DEPTHS) != 0) {
		for (unsigned int p = 0; p < WEIR_PRIORITIES; p++)
			monitor->set_aside[p] = not_set_aside(monitor, p);
	}
	monitor->watched = watched & (WEIR_WATCH_MICROBURSTS | WEIR_WATCH_DEPTHS);
	monitor->reported |= monitor->watched;
	monitor->out->monitor = monitor->watched != 0 || for_metrics ? monitor : NULL;
	monitor->out->last_monitor = monitor;
}

unsigned int weir_queue_monitor_reported(const struct weir_queue_monitor *monitor)
{
	return monitor->reported;
}

struct weir_depths weir_queue_monitor_watched_depths(const struct weir_queue_monitor *monitor,
						     unsigned int priority)
{
	return (monitor->watched & WEIR_WATCH_DEPTHS) != 0 ? not_set_aside(monitor, priority)
							   : monitor->set_aside[priority];
}

const struct weir_depths *weir_queue_monitor_depths(const struct weir_queue_monitor *monitor,
						    unsigned int priority)
{
	return &monitor->depths[priority];
}

const struct weir_microburst_totals *
weir_queue_monitor_microbursts(const struct weir_queue_monitor *monitor)
{
	return &monitor->microbursts;
}

void weir_queue_monitor_restart(struct weir_queue_monitor *monitor)
{
	monitor->microbursts = (struct weir_microburst_totals){0};
	monitor->reported = monitor->watched;
}

/* Lists the ingresses that added most, in falling order. Returns how many added anything. */
static unsigned int list_top_ingresses(const struct weir_queue_monitor *monitor,
				       const struct burst *burst, struct weir_log_entry *entry)
{
	unsigned int ingresses = 0;

	for (unsigned int i = 0; i < monitor->port_count; i++) {
		const struct share *share = &burst->shares[i];
		unsigned int at = entry->port_count;

		if (share->generation != burst->generation || share->cells == 0)
			continue;
		ingresses++;
		entry->port_count += at < WEIR_LOG_PORTS;
		for (; at > 0 && burst->shares[entry->ports[at - 1]].cells < share->cells; at--) {
			if (at < WEIR_LOG_PORTS)
				entry->ports[at] = entry->ports[at - 1];
		}
		if (at < WEIR_LOG_PORTS)
			entry->ports[at] = (uint16_t)i;
	}
	return ingresses;
}

static void end_microburst(struct weir_queue_monitor *monitor, unsigned int priority,
			   const char *detail, uint64_t now_ps)
{
	const struct weir_port *port = &monitor->out->port;
	struct burst *burst = &monitor->bursts[priority];
	const uint64_t length_ps = weir_time_before(now_ps, burst->start_ps);
	struct weir_log_entry entry = {
		.time_ps = burst->start_ps,
		.port = port->spec,
		.detail = detail,
		.values = {length_ps, (uint64_t)burst->peak_cells * monitor->cell_bytes,
			   port->priorities[priority].drops - burst->drops_before},
		.kind = WEIR_LOG_microburst,
		.has_priority = true,
		.priority = (uint8_t)priority,
	};

	entry.values[3] = list_top_ingresses(monitor, burst, &entry);
	weir_log_write_minor(port->attachment.log, &entry);
	monitor->microbursts.count++;
	monitor->microbursts.total_ps += length_ps;
	monitor->microbursts.longest_ps = RTE_MAX(monitor->microbursts.longest_ps, length_ps);
	burst->peak_cells = 0;
}

void weir_queue_monitor_finish(struct weir_queue_monitor *monitor, uint64_t now_ps)
{
	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++) {
		if (monitor->bursts[p].peak_cells != 0)
			end_microburst(monitor, p, "unfinished", now_ps);
	}
}

void weir_queue_monitor_rise(struct weir_queue_monitor *monitor,
			     const struct weir_frame_meta *first, uint32_t cells)
{
	const unsigned int priority = first->priority;
	const uint32_t depth_cells = monitor->out->queues[priority].cells;

	if (depth_cells <= monitor->clear_cells)
		return;

	struct burst *burst = &monitor->bursts[priority];
	struct share *share = &burst->shares[first->ingress];

	if (share->generation != burst->generation)
		*share = (struct share){.generation = burst->generation};
	share->cells += cells;
	if (depth_cells < monitor->threshold_cells)
		return;
	if (burst->peak_cells == 0) {
		burst->start_ps = weir_switch_worker_of(monitor->out->port.node)->busy_ps;
		burst->drops_before = monitor->out->port.priorities[priority].drops;
	}
	burst->peak_cells = RTE_MAX(burst->peak_cells, depth_cells);
}

static unsigned int bucket_of(uint64_t bytes)
{
	const uint64_t first_bytes = weir_depth_bound_bytes(1);

	if (bytes <= first_bytes)
		return bytes != 0;
	return RTE_MIN(1 + rte_fls_u64((bytes - 1) / first_bytes), WEIR_DEPTH_BUCKETS - 1U);
}

void weir_queue_monitor_fall(struct weir_queue_monitor *monitor, unsigned int priority,
			     unsigned int sent_frames, uint64_t now_ps)
{
	const uint32_t depth_cells = monitor->out->queues[priority].cells;
	const uint64_t depth_bytes = (uint64_t)depth_cells * monitor->cell_bytes;
	struct weir_depths *depths = &monitor->depths[priority];

	depths->frames[bucket_of(depth_bytes)] += sent_frames;
	depths->sum_bytes += depth_bytes * sent_frames;
	if (depth_cells > monitor->clear_cells)
		return;
	if (monitor->bursts[priority].peak_cells != 0)
		end_microburst(monitor, priority, NULL, now_ps);
	monitor->bursts[priority].generation++;
}
