/* SPDX-License-Identifier: BSD-3-Clause */
#include "ethdev/nic_queue.h"

#include <stdatomic.h>

#include <rte_mbuf_dyn.h>

void weir_nic_queue_init(struct weir_nic_queue *nic_queue, const struct weir_device *device,
			 unsigned int index, bool has_rings, const struct weir_clock *clock)
{
	const struct weir_device_queues *queues = &device->queues;

	*nic_queue = (struct weir_nic_queue){.device = device, .clock = clock, .index = index};
	for (unsigned int group = 0; has_rings && group < queues->tx_groups; group++) {
		nic_queue->rx_rings[group] =
			weir_ring_create(WEIR_NIC_QUEUE_RX_SLOTS, sizeof(struct rte_mbuf *));
		nic_queue->tx_rings[group] =
			weir_ring_create(WEIR_NIC_QUEUE_TX_SLOTS, sizeof(struct rte_mbuf *));
	}
}

void weir_nic_queue_free(struct weir_nic_queue *nic_queue)
{
	for (unsigned int group = 0; group < WEIR_PRIORITIES; group++) {
		free(nic_queue->rx_rings[group]);
		free(nic_queue->tx_rings[group]);
	}
}

static inline uint64_t ticks_of(const struct weir_device *device, struct rte_mbuf *frame)
{
	return *RTE_MBUF_DYNFIELD(frame, device->timestamp_at, rte_mbuf_timestamp_t *);
}

/* A NIC may stamp only some frames. */
static void set_arrivals(struct weir_nic_queue *nic_queue, struct weir_stamps *stamps,
			 struct rte_mbuf **frames, unsigned int count)
{
	const struct weir_device *device = nic_queue->device;
	const uint64_t now_ps = weir_clock_now_ps(nic_queue->clock);
	uint64_t stamped = atomic_load_explicit(&nic_queue->stamped_frames, memory_order_relaxed);

	if ((frames[count - 1]->ol_flags & device->timestamp_flag) != 0)
		weir_stamps_update(stamps, ticks_of(device, frames[count - 1]), now_ps);
	for (unsigned int i = 0; i < count; i++) {
		const bool has_stamp = (frames[i]->ol_flags & device->timestamp_flag) != 0;

		stamped += has_stamp;
		weir_frame_meta(frames[i])->arrival_ps =
			has_stamp ? weir_stamps_arrival_ps(stamps, ticks_of(device, frames[i]),
							   now_ps)
				  : now_ps;
	}
	atomic_store_explicit(&nic_queue->stamped_frames, stamped, memory_order_relaxed);
}

static inline unsigned int read_queue(struct weir_nic_queue *nic_queue, unsigned int group,
				      struct rte_mbuf **frames, unsigned int max, uint64_t now_ps)
{
	const struct weir_device *device = nic_queue->device;
	const unsigned int count =
		rte_eth_rx_burst(device->id, device->queues.rx_first[group] + nic_queue->index,
				 frames, (uint16_t)max);

	if (count == 0)
		nic_queue->stamps[group].empty_ps = now_ps;
	else if (device->timestamp_flag != 0)
		set_arrivals(nic_queue, &nic_queue->stamps[group], frames, count);
	return count;
}

static inline void take_off(struct weir_backlog *backlog, unsigned int count)
{
	backlog->count -= count;
	if (count > 0 && backlog->count > 0)
		memmove(backlog->frames, backlog->frames + count, backlog->count * sizeof(void *));
}

static inline void write_queue(const struct weir_nic_queue *nic_queue, unsigned int group,
			       struct weir_backlog *backlog)
{
	take_off(backlog, weir_nic_queue_write(nic_queue, group, backlog->frames, backlog->count));
}

unsigned int weir_nic_queue_rx(struct weir_nic_queue *nic_queue, unsigned int group,
			       struct rte_mbuf **frames, unsigned int max, uint64_t now_ps)
{
	if (nic_queue->rx_rings[group] == NULL)
		return read_queue(nic_queue, group, frames, max, now_ps);
	return rte_ring_sc_dequeue_burst(nic_queue->rx_rings[group], (void **)frames, max, NULL);
}

void weir_nic_queue_tx(struct weir_nic_queue *nic_queue, unsigned int group,
		       struct weir_backlog *backlog)
{
	if (nic_queue->tx_rings[group] == NULL)
		write_queue(nic_queue, group, backlog);
	else
		take_off(backlog,
			 rte_ring_sp_enqueue_burst(nic_queue->tx_rings[group],
						   (void **)backlog->frames, backlog->count, NULL));
}

/* A ring that the port does not empty stops its queue too, so nothing is dropped in between. */
static void poll_nic_queue(struct weir_nic_queue *nic_queue, uint64_t now_ps)
{
	const struct weir_device_queues *queues = &nic_queue->device->queues;
	struct rte_mbuf *frames[WEIR_BURST];

	for (unsigned int group = 0; group < queues->rx_groups; group++) {
		if (weir_ring_room(nic_queue->rx_rings[group]) < WEIR_BURST)
			continue;

		const unsigned int count = read_queue(nic_queue, group, frames, WEIR_BURST, now_ps);

		if (count > 0)
			rte_ring_sp_enqueue_burst(nic_queue->rx_rings[group], (void **)frames,
						  count, NULL);
	}
	for (unsigned int group = 0; group < queues->tx_groups; group++) {
		struct weir_backlog *backlog = &nic_queue->backlogs[group];

		if (backlog->count == 0)
			backlog->count = rte_ring_sc_dequeue_burst(nic_queue->tx_rings[group],
								   (void **)backlog->frames,
								   WEIR_BURST, NULL);
		if (backlog->count > 0)
			write_queue(nic_queue, group, backlog);
	}
}

void weir_nic_queues_poll(struct weir_nic_queue *nic_queues, uint64_t now_ps)
{
	for (struct weir_nic_queue *nic_queue = nic_queues; nic_queue != NULL;
	     nic_queue = nic_queue->next)
		poll_nic_queue(nic_queue, now_ps);
}
