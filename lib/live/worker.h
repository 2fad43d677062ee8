/* SPDX-License-Identifier: BSD-3-Clause */
/* A poll-mode lcore: moves frames between its links and its nodes. */
#pragma once

#include <stdatomic.h>

#include <rte_ring.h>

#include "engine/network.h"
#include "ethdev/clock.h"
#include "ethdev/mq_port.h"
#include "live/link_events.h"
#include "live/lockstep.h"
#include "live/request.h"
#include "live/timed_link.h"

/* One port's attachment. */
struct weir_link {
	struct weir_port *port;
	struct rte_ring *rx_ring; /* NULL for an ethdev */
	struct rte_ring *tx_ring;
	struct weir_timed_link *timed; /* of a ring or memif; NULL for a port's own device */
	struct weir_mq_port
		*mq_port; /* NULL for a ring, or an ethdev with one plain queue each way */
	uint16_t ethdev;
	bool parks; /* it leads to the other weir process, which may be away */
	atomic_bool down; /* it has no carrier, or is shut */
	bool was_full; /* its device has refused frames since the port last sent */
	bool was_lost; /* parked or down, when its shims were last stepped */
	uint64_t lost_ps; /* since when */
	uint32_t index; /* of its port, in the lab */
	uint8_t rx_bursts; /* the most in one pass */
	uint8_t tx_bursts;
	uint32_t rx_slots;
	struct weir_capture *capture; /* or NULL */
	/* What the link has not taken yet. It is kept, and the port waits: nothing is dropped. */
	unsigned int unsent_at;
	unsigned int unsent_count;
	struct rte_mbuf *unsent[WEIR_BURST];
};

/* What the main thread tells all workers. */
struct weir_worker_control {
	struct weir_clock clock;
	struct weir_lockstep lockstep;
	/* The network's own run, and by its `next` the others. */
	struct weir_run *runs;
	uint64_t duration_ps; /* the lab's time at which the first of them ends */
	bool takes_samples; /* for the runs' series */
	atomic_bool quit;
	atomic_bool park; /* leave the links that park alone, and drop what is bound for them */
	struct weir_request request;
};

/* What a worker tells the main thread, about once a millisecond. */
struct weir_worker_status {
	_Alignas(RTE_CACHE_LINE_SIZE) _Atomic uint64_t
		serial; /* counts up after the rest is written */
	_Atomic uint64_t port_rx_frames;
	_Atomic uint64_t served; /* the serial of the last request; written at once */
	atomic_bool exited; /* or it has not been launched */
};

struct weir_worker {
	struct weir_worker_control *worker_control;
	unsigned int index;
	struct weir_link *links;
	unsigned int link_count;
	struct weir_node **nodes;
	unsigned int node_count;
	struct weir_nic_queue *nic_queues; /* of any ports, whose driver calls it makes; or NULL */
	struct weir_lockstep *lockstep; /* NULL if its time is the wall clock's */
	struct weir_link_events events; /* in lockstep */
	bool is_waiting; /* in lockstep, for another thread */
	bool parked;
	uint64_t now_ps;
	uint64_t relief_interval_ps; /* how long a pass may leave its egresses alone... */
	uint64_t relief_until_ps; /* ...up to this time */
	uint64_t pass_cycles; /* when the last pass began */
	uint64_t longest_gap_cycles; /* between two passes */
	uint64_t recent_gap_cycles; /* the same, since it last gave its status */
	/* When it next has each of these to do. */
	uint64_t status_cycles;
	uint64_t sample_ps;
	uint64_t stop_ps;
	struct weir_worker_status status;
};

static inline bool weir_link_is_parked(const struct weir_worker *worker,
				       const struct weir_link *link)
{
	return unlikely(worker->parked) && link->parks;
}

/* Polls every run's workload. Returns as weir_workload_poll() does. */
static inline bool weir_worker_poll_workloads(const struct weir_worker *worker)
{
	bool has_acted = false;

	for (struct weir_run *run = worker->worker_control->runs; run != NULL; run = run->next) {
		if (run->workload != NULL)
			has_acted |=
				weir_workload_poll(run->workload, worker->index, worker->now_ps);
	}
	return has_acted;
}

void weir_worker_begin(struct weir_worker *worker);
/* Goes once round its links. False on `quit`, or without a workload once the duration is over. */
bool weir_worker_pass(struct weir_worker *worker);
/* An lcore's function, which does those two. */
int weir_worker_main(void *argument);
