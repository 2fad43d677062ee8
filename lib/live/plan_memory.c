/* SPDX-License-Identifier: BSD-3-Clause */
/* How many mbufs a live run needs, and how much headroom its polled links need. */
#include "ethdev/device.h"
#include "live/plan.h"
#include "port/cable.h"
#include "port/impair/impair.h"
#include "spec/buffer_plan.h"
#include "spec/exact.h"

/* For each worker: its mempool cache, what waits for another worker, and frames in its hands. */
#define WORKER_FRAMES 2048
/* For what a switch makes itself: pauses, and flooded copies. */
#define SWITCH_FRAMES 4096
/*
 * The mbufs that a pool keeps free for the few milliseconds that it takes to grow. In lockstep the
 * clock waits meanwhile, so only one pass's worth is needed.
 */
#define GROWTH_RESERVE_FRAMES 8192
#define LOCKSTEP_RESERVE_FRAMES 1024

/*
 * The frames that may still come after a switch decides to pause: one full ring that is already on
 * its way, another while the peer reads up to the pause, and a burst at each end of each ring.
 */
static uint32_t slack_frames(uint32_t slots)
{
	return 2 * slots + 4 * WEIR_BURST;
}

static bool has_auto_headroom(const struct weir_lab *lab, uint32_t port)
{
	WEIR_FOR_EACH_BIT(p, weir_port_lossless(lab, port)) {
		if (weir_port_classes(lab, port)[p].headroom_bytes == WEIR_AUTO)
			return true;
	}
	return false;
}

uint64_t weir_plan_slack(struct weir_plan *plan, const struct weir_lab *lab, uint32_t index,
			 uint32_t slots, bool back_pressured)
{
	const struct weir_port_spec *port = &lab->ports[index];
	const struct weir_node_spec *node = &lab->nodes[port->node];

	/* On a real wire, a headroom that the user set is used as it is. */
	if (node->kind != WEIR_NODE_SWITCH || plan->lockstep.on ||
	    (!back_pressured && !has_auto_headroom(lab, index)))
		return 0;

	uint64_t frame_cells = weir_cells(&node->sw.buffer, weir_port_max_frame_bytes(port));
	uint64_t frames = back_pressured ? slack_frames(slots) : slots + 2 * WEIR_BURST;

	/* A port that catches up after a stall sends that many frames early on a timed link. */
	if (plan->kinds[index] != WEIR_LINK_DEVICE)
		frames += weir_ps_to_bytes(2 * plan->placements[index].attachment.catch_up_ps,
					   port->speed_bps) /
			  weir_port_max_frame_bytes(port);

	const uint64_t cells = frames * frame_cells;

	if (plan->kinds[index] == WEIR_LINK_DEVICE)
		plan->placements[index].options.slack_cells = (uint32_t)cells;
	else
		plan->placements[index].options.late_slack_cells = (uint32_t)cells;
	return cells * node->sw.buffer.cell_bytes *
	       __builtin_popcount(weir_port_lossless(lab, index));
}

/* What the ports ask of the pools, summed. */
struct demand {
	uint64_t buffer_cells;
	uint64_t link_frames; /* on cables, in nodes' latency and in slack */
	uint32_t host_links;
	uint32_t memif_links;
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
	const uint32_t held = kind == WEIR_LINK_DEVICE ? weir_device_mbufs(lab, port) : 0;
	uint32_t room_bytes =
		kind == WEIR_LINK_MEMIF ? plan->parameters.max_frame_bytes : frame_bytes;

	if (kind == WEIR_LINK_DEVICE)
		room_bytes = weir_device_room_bytes(port->device, frame_bytes);
	plan->device_pool.room_bytes = RTE_MAX(plan->device_pool.room_bytes, room_bytes);
	plan->device_pool.frames += held + 2 * WEIR_BURST;
	plan->host_pool.frames +=
		held + 2 * WEIR_BURST + (kind == WEIR_LINK_RING ? lab->tester.ring_slots : 0);
	/* An impairment may hold frames of either pool, and more of them arrive after a pause. */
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
	demand->link_frames +=
		((kind != WEIR_LINK_DEVICE ? port->delay_ps : 0) + 2 * node->latency_ps) /
		weir_shortest_frame_ps(port->speed_bps);
	demand->memif_links += kind == WEIR_LINK_MEMIF;
	if (node->kind == WEIR_NODE_HOST) {
		demand->host_links++;
		plan->host_pool.room_bytes = RTE_MAX(plan->host_pool.room_bytes, frame_bytes);
		demand->hosts_feed_switches |= kind == WEIR_LINK_RING;
		return;
	}
	if (index == node->first_port)
		demand->buffer_cells += weir_buffer_plan(lab, node).total_cells;
	demand->link_frames += (uint64_t)slack_frames(RTE_MAX(held, lab->tester.ring_slots)) *
			       __builtin_popcount(weir_port_lossless(lab, index));
	demand->devices_feed_switches |= kind == WEIR_LINK_DEVICE || kind == WEIR_LINK_MEMIF;
	/* The frames that a reduction makes come from the devices' pool. */
	demand->devices_feed_switches |= node->sw.reduction.enabled;
}

static bool may_send_whole_frames(const struct weir_profile *profile)
{
	for (uint32_t i = 0; i < profile->job_count; i++) {
		if (profile->jobs[i].pattern == WEIR_PATTERN_REPLAY ||
		    profile->jobs[i].stream.headers != NULL)
			return true;
	}
	return false;
}

static uint64_t cost_bytes(const struct weir_pool_plan *pool, uint64_t frames)
{
	return frames * weir_pool_frame_cost_bytes(pool->room_bytes);
}

static uint32_t capped(uint64_t frames)
{
	return (uint32_t)RTE_MIN(frames, (uint64_t)RTE_RING_SZ_MASK / 2);
}

/*
 * Completes the plan of a pool, whose `frames` so far are those of its ports, rings and
 * impairments. `budget_frames` is what tester.memory allows for the switches' buffers.
 *
 * A device does not wait for an mbuf, so with one the pool starts with enough for buffers that are
 * full of the smallest frames. Otherwise it starts small, and grows with the frames in flight.
 */
static void size_pool(struct weir_pool_plan *pool, const struct weir_plan *plan,
		      const struct demand *demand, uint64_t budget_frames, bool feeds_switches,
		      uint64_t pass_frames)
{
	const uint64_t fixed_frames = pool->frames + demand->link_frames;
	const uint64_t reserve_frames = plan->lockstep.on || !feeds_switches
						? LOCKSTEP_RESERVE_FRAMES
						: GROWTH_RESERVE_FRAMES;

	pool->most_frames = capped(fixed_frames + budget_frames);
	pool->low_frames = capped(reserve_frames + pass_frames);
	if (plan->device_count > 0)
		pool->frames =
			capped(fixed_frames +
			       (feeds_switches ? RTE_MIN(demand->buffer_cells, budget_frames) : 0));
	else
		pool->frames = RTE_MIN(pool->most_frames, capped(plan->workers * WORKER_FRAMES +
								 UINT64_C(3) * pool->low_frames));
}

void weir_plan_memory(struct weir_plan *plan, const struct weir_spec *spec, bool awaits_profiles)
{
	const struct weir_lab *lab = &spec->lab;
	struct weir_pool_plan *hosts = &plan->host_pool, *devices = &plan->device_pool;
	const uint32_t head_bytes = weir_lab_long_head_bytes(lab);
	struct demand demand = {0};

	*hosts = (struct weir_pool_plan){.frames = plan->workers * WORKER_FRAMES,
					 .room_bytes = head_bytes ?: WEIR_FRAME_HEAD_BYTES,
					 .head_bytes = head_bytes};
	*devices = (struct weir_pool_plan){.frames = hosts->frames + SWITCH_FRAMES,
					   .room_bytes = WEIR_FRAME_HEAD_BYTES};
	for (uint32_t i = 0; i < lab->port_count; i++) {
		if (plan->placements[i].ours)
			add_port(plan, lab, i, &demand);
	}
	/* Whole frames come from the devices' pool, and go wherever a host's do. */
	if (awaits_profiles || may_send_whole_frames(&spec->profile)) {
		devices->frames += hosts->frames;
		demand.devices_feed_switches |= demand.hosts_feed_switches;
	}

	const uint64_t frame_cost_bytes =
		cost_bytes(hosts, demand.hosts_feed_switches) +
		cost_bytes(devices, demand.devices_feed_switches || !demand.hosts_feed_switches);
	const uint64_t budget_frames = lab->tester.memory_bytes / frame_cost_bytes;

	size_pool(hosts, plan, &demand, budget_frames, demand.hosts_feed_switches,
		  (uint64_t)demand.host_links * WEIR_BURST / (plan->lockstep.on ? 2 : 1));
	size_pool(devices, plan, &demand, budget_frames, demand.devices_feed_switches,
		  (uint64_t)demand.memif_links * lab->tester.ring_slots);
	plan->memory_bytes =
		cost_bytes(hosts, hosts->frames) + cost_bytes(devices, devices->frames);
}
