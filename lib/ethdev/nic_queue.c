/* SPDX-License-Identifier: BSD-3-Clause */
#include "ethdev/nic_queue.h"

#include <stdatomic.h>

#include <rte_mbuf_dyn.h>

int weir_lane_init(struct weir_lane *lane, const struct weir_device *device, unsigned int index,
		   const struct weir_clock *clock)
{
	const struct weir_device_queues *queues = &device->queues;

	*lane = (struct weir_lane){.device = device, .clock = clock, .index = index};
	for (unsigned int group = 0; queues->lanes > 1 && group < queues->tx_groups; group++) {
		lane->rx_rings[group] =
			weir_ring_create(WEIR_LANE_RX_SLOTS, sizeof(struct rte_mbuf *));
		lane->tx_rings[group] =
			weir_ring_create(WEIR_LANE_TX_SLOTS, sizeof(struct rte_mbuf *));
		if (lane->rx_rings[group] == NULL || lane->tx_rings[group] == NULL)
			return -ENOMEM;
	}
	return 0;
}

void weir_lane_free(struct weir_lane *lane)
{
	for (unsigned int group = 0; group < WEIR_PRIORITIES; group++) {
		free(lane->rx_rings[group]);
		free(lane->tx_rings[group]);
	}
}

static inline uint64_t ticks_of(const struct weir_device *device, struct rte_mbuf *frame)
{
	return *RTE_MBUF_DYNFIELD(frame, device->timestamp_at, rte_mbuf_timestamp_t *);
}

/* A NIC may stamp only some frames. */
static void set_arrivals(struct weir_lane *lane, struct weir_stamps *stamps,
			 struct rte_mbuf **frames, unsigned int count)
{
	const struct weir_device *device = lane->device;
	const uint64_t now_ps = weir_clock_now_ps(lane->clock);
	uint64_t stamped = atomic_load_explicit(&lane->stamped_frames, memory_order_relaxed);

	if ((frames[count - 1]->ol_flags & device->timestamp_flag) != 0)
		weir_stamps_note(stamps, ticks_of(device, frames[count - 1]), now_ps);
	for (unsigned int i = 0; i < count; i++) {
		const bool has_stamp = (frames[i]->ol_flags & device->timestamp_flag) != 0;

		stamped += has_stamp;
		weir_frame_meta(frames[i])->arrival_ps =
			has_stamp ? weir_stamps_arrival_ps(stamps, ticks_of(device, frames[i]),
							   now_ps)
				  : now_ps;
	}
	atomic_store_explicit(&lane->stamped_frames, stamped, memory_order_relaxed);
}

static inline unsigned int read_queue(struct weir_lane *lane, unsigned int group,
				      struct rte_mbuf **frames, unsigned int max, uint64_t now_ps)
{
	const struct weir_device *device = lane->device;
	const unsigned int count = rte_eth_rx_burst(
		device->id, device->queues.rx_first[group] + lane->index, frames, (uint16_t)max);

	if (count == 0)
		lane->stamps[group].empty_ps = now_ps;
	else if (device->timestamp_flag != 0)
		set_arrivals(lane, &lane->stamps[group], frames, count);
	return count;
}

static inline void take_off(struct weir_backlog *backlog, unsigned int count)
{
	backlog->count -= count;
	if (count > 0 && backlog->count > 0)
		memmove(backlog->frames, backlog->frames + count, backlog->count * sizeof(void *));
}

static inline void write_queue(const struct weir_lane *lane, unsigned int group,
			       struct weir_backlog *backlog)
{
	const struct weir_device *device = lane->device;

	take_off(backlog, rte_eth_tx_burst(device->id, device->queues.tx_first[group] + lane->index,
					   backlog->frames, (uint16_t)backlog->count));
}

unsigned int weir_lane_rx(struct weir_lane *lane, unsigned int group, struct rte_mbuf **frames,
			  unsigned int max, uint64_t now_ps)
{
	if (lane->rx_rings[group] == NULL)
		return read_queue(lane, group, frames, max, now_ps);
	return rte_ring_sc_dequeue_burst(lane->rx_rings[group], (void **)frames, max, NULL);
}

void weir_lane_tx(struct weir_lane *lane, unsigned int group, struct weir_backlog *backlog)
{
	if (lane->tx_rings[group] == NULL)
		write_queue(lane, group, backlog);
	else
		take_off(backlog,
			 rte_ring_sp_enqueue_burst(lane->tx_rings[group], (void **)backlog->frames,
						   backlog->count, NULL));
}

/* A ring that the port does not empty stops its queue too, so nothing is dropped in between. */
static void poll_lane(struct weir_lane *lane, uint64_t now_ps)
{
	const struct weir_device_queues *queues = &lane->device->queues;
	struct rte_mbuf *frames[WEIR_BURST];

	for (unsigned int group = 0; group < queues->rx_groups; group++) {
		if (weir_ring_room(lane->rx_rings[group]) < WEIR_BURST)
			continue;

		const unsigned int count = read_queue(lane, group, frames, WEIR_BURST, now_ps);

		if (count > 0)
			rte_ring_sp_enqueue_burst(lane->rx_rings[group], (void **)frames, count,
						  NULL);
	}
	for (unsigned int group = 0; group < queues->tx_groups; group++) {
		struct weir_backlog *backlog = &lane->backlogs[group];

		if (backlog->count == 0)
			backlog->count = rte_ring_sc_dequeue_burst(
				lane->tx_rings[group], (void **)backlog->frames, WEIR_BURST, NULL);
		if (backlog->count > 0)
			write_queue(lane, group, backlog);
	}
}

void weir_lanes_poll(struct weir_lane *lanes, uint64_t now_ps)
{
	for (struct weir_lane *lane = lanes; lane != NULL; lane = lane->next)
		poll_lane(lane, now_ps);
}
