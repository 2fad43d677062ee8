/* SPDX-License-Identifier: BSD-3-Clause */
/* How many mbufs a live run needs, and how much headroom its polled links need. */
#include "port/impair.h"
#include "run/device.h"
#include "run/plan.h"
#include "spec/exact.h"

/* For each worker: its mempool cache, what waits for another worker, and frames in its hands. */
#define WORKER_FRAMES 2048
/* For what a switch makes itself: pauses, and flooded copies. */
#define SWITCH_FRAMES 4096

/*
 * After a switch wants a pause, its peer may still send a ringful while it works through the
 * ringful that is ahead of the pause, and a burst waits at each end of each direction.
 */
static uint32_t slack_frames(uint32_t slots)
{
	return 2 * slots + 4 * WEIR_BURST;
}

static bool has_auto_headroom(const struct weir_lab *lab)
{
	WEIR_FOR_EACH_BIT(p, weir_lab_lossless(lab)) {
		if (lab->classes[p].headroom_bytes == WEIR_AUTO)
			return true;
	}
	return false;
}

uint64_t weir_plan_slack(struct weir_plan *plan, const struct weir_lab *lab, uint32_t index,
			 uint32_t slots, bool back_pressured)
{
	const struct weir_port_spec *port = &lab->ports[index];
	const struct weir_node_spec *node = &lab->nodes[port->node];

	/* On a real wire, a headroom that the user gave is all that there is. */
	if (node->kind != WEIR_NODE_SWITCH || (!back_pressured && !has_auto_headroom(lab)))
		return 0;

	uint64_t frame_cells =
		RTE_MAX(weir_cells(&node->sw.buffer, weir_port_max_frame_bytes(port)),
			(uint64_t)plan->min_frame_cells);
	uint64_t cells =
		frame_cells * (back_pressured ? slack_frames(slots) : slots + 2 * WEIR_BURST);

	plan->placements[index].options.slack_cells = (uint32_t)cells;
	return cells * node->sw.buffer.cell_bytes * __builtin_popcount(weir_lab_lossless(lab));
}

/* What the pools must provide for, but for the switches' buffers. */
struct demand {
	uint64_t buffer_cells;
	uint64_t slack_frames;
	bool hosts_feed_switches;
	bool devices_feed_switches;
};

/* Whether its shims put frames of the devices' pool into the traffic. */
static bool makes_whole_frames(const struct weir_port_spec *port)
{
	return port->impair.corrupt + port->impair.duplicate != 0 || port->macsec.enabled;
}

static void add_port(struct weir_plan *plan, const struct weir_lab *lab, uint32_t index,
		     struct demand *demand)
{
	const struct weir_port_spec *port = &lab->ports[index];
	const struct weir_node_spec *node = &lab->nodes[port->node];
	const enum weir_link_kind kind = plan->kinds[index];
	const uint32_t frame_bytes = weir_port_max_link_bytes(port);
	const uint32_t held = kind == WEIR_LINK_DEVICE ? weir_device_mbufs(port) : 0;
	uint32_t room_bytes = kind == WEIR_LINK_MEMIF ? plan->terms.max_frame_bytes : frame_bytes;

	if (kind == WEIR_LINK_DEVICE)
		room_bytes = weir_device_room_bytes(port->device, frame_bytes);
	plan->device_pool.room_bytes = RTE_MAX(plan->device_pool.room_bytes, room_bytes);
	plan->device_pool.frames += held + 2 * WEIR_BURST;
	plan->host_pool.frames +=
		held + 2 * WEIR_BURST + (kind == WEIR_LINK_RING ? lab->tester.ring_slots : 0);
	/* What an impairment holds may be of either pool, and arrives after a pause as well. */
	if (weir_impair_holds(&port->impair)) {
		const uint32_t frames = 2 * weir_impair_planned_frames(lab, port);

		plan->host_pool.frames += kind == WEIR_LINK_RING ? frames : 0;
		plan->device_pool.frames +=
			kind != WEIR_LINK_RING || makes_whole_frames(port) ? frames : 0;
	}
	if (weir_exact_does(lab, index, WEIR_EXACT_DELAY)) {
		plan->host_pool.frames += WEIR_EXACT_DELAYED_FRAMES;
		plan->device_pool.frames += WEIR_EXACT_DELAYED_FRAMES;
	}
	demand->devices_feed_switches |= weir_exact_does(lab, index, WEIR_EXACT_CORRUPT);
	demand->devices_feed_switches |= makes_whole_frames(port);
	if (node->kind == WEIR_NODE_HOST) {
		plan->host_pool.room_bytes = RTE_MAX(plan->host_pool.room_bytes, frame_bytes);
		demand->hosts_feed_switches |= kind == WEIR_LINK_RING;
		return;
	}
	if (index == node->first_port)
		demand->buffer_cells += weir_buffer_plan(lab, node).total_cells;
	demand->slack_frames += (uint64_t)slack_frames(RTE_MAX(held, lab->tester.ring_slots)) *
				__builtin_popcount(weir_lab_lossless(lab));
	demand->devices_feed_switches |= kind == WEIR_LINK_DEVICE || kind == WEIR_LINK_MEMIF;
}

static bool has_replay(const struct weir_profile *profile)
{
	for (uint32_t i = 0; i < profile->job_count; i++) {
		if (profile->jobs[i].pattern == WEIR_PATTERN_REPLAY)
			return true;
	}
	return false;
}

static uint64_t cost_bytes(const struct weir_pool_plan *pool, uint64_t frames)
{
	return frames * weir_pool_frame_cost_bytes(pool->room_bytes);
}

/*
 * A buffer full of the smallest frames needs an mbuf for each of its cells. Where that would take
 * more than tester.memory, small frames are charged more cells, so that fewer fit.
 */
void weir_plan_memory(struct weir_plan *plan, const struct weir_spec *spec)
{
	const struct weir_lab *lab = &spec->lab;
	struct weir_pool_plan *hosts = &plan->host_pool, *devices = &plan->device_pool;
	struct demand demand = {0};

	*hosts = (struct weir_pool_plan){plan->workers * WORKER_FRAMES, WEIR_FRAME_HEAD_BYTES};
	*devices = (struct weir_pool_plan){hosts->frames + SWITCH_FRAMES, WEIR_FRAME_HEAD_BYTES};
	for (uint32_t i = 0; i < lab->port_count; i++) {
		if (plan->placements[i].ours)
			add_port(plan, lab, i, &demand);
	}
	/* A replay's frames are of the devices' pool, and go wherever a host's do. */
	if (has_replay(&spec->profile)) {
		devices->frames += hosts->frames;
		demand.devices_feed_switches |= demand.hosts_feed_switches;
	}

	uint64_t wanted_bytes =
		cost_bytes(hosts, demand.hosts_feed_switches ? demand.buffer_cells : 0) +
		cost_bytes(devices, demand.devices_feed_switches ? demand.buffer_cells : 0);

	plan->min_frame_cells = (uint32_t)RTE_MIN(wanted_bytes / (lab->tester.memory_bytes + 1) + 1,
						  (uint64_t)UINT16_MAX);

	uint32_t buffered =
		(uint32_t)RTE_MIN(demand.buffer_cells / plan->min_frame_cells + demand.slack_frames,
				  (uint64_t)INT32_MAX);

	hosts->frames += demand.hosts_feed_switches ? buffered : 0;
	devices->frames += demand.devices_feed_switches ? buffered : 0;
	plan->memory_bytes =
		cost_bytes(hosts, hosts->frames) + cost_bytes(devices, devices->frames);
}
