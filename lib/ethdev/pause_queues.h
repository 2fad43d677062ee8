/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A NIC's transmit queues for pause frames, so that those never wait behind data. One sends at
 * once. The other, where the NIC has launch times, keeps each frame of a storm until it is due.
 */
#pragma once

#include "ethdev/clock.h"
#include "ethdev/device.h"
#include "port/frame.h"
#include "wire/pfc.h"

/* The TSC and the NIC's clock at one instant. */
struct weir_clock_reading {
	uint64_t cycles;
	uint64_t ticks;
};

struct weir_pause_queues {
	const struct weir_device *device;
	const struct weir_clock *clock;
	bool has_launch_times;
	/* Two readings give the rate of the NIC's clock, and the latest its offset. */
	struct weir_clock_reading first;
	struct weir_clock_reading latest;
};

/* For the main thread. With launch times, it takes some milliseconds to time the NIC's clock. */
void weir_pause_queues_init(struct weir_pause_queues *queues, const struct weir_device *device,
			    const struct weir_clock *clock);

/* The length is in the mbuf, which the driver reads anyway. The frame itself may not be cached. */
static inline bool weir_pause_queues_accept(const struct rte_mbuf *frame)
{
	return frame->pkt_len == WEIR_PFC_FRAME_BYTES && weir_frame_is_mac_control(frame);
}

/* Whether the NIC is to keep a pause frame until its launch_ps. */
static inline bool weir_pause_queues_defer(const struct weir_pause_queues *queues,
					   struct rte_mbuf *frame, uint64_t now_ps)
{
	const uint64_t launch_ps = weir_frame_meta(frame)->launch_ps;

	return queues->has_launch_times && launch_ps > now_ps && launch_ps != WEIR_NEVER;
}

/* For the port's worker. Returns whether the NIC took the frame. */
bool weir_pause_queues_send(struct weir_pause_queues *queues, struct rte_mbuf *frame,
			    uint64_t now_ps);
