/* SPDX-License-Identifier: BSD-3-Clause */
/* A poll-mode lcore: moves frames between its links and its nodes. */
#pragma once

#include <stdatomic.h>

#include <rte_ring.h>

#include "engine/network.h"
#include "ethdev/clock.h"
#include "ethdev/mq_port.h"
#include "live/idle_links.h"
#include "live/link_events.h"
#include "live/lockstep.h"
#include "live/request.h"
#include "live/timed_link.h"

/* What a worker needs to move one port's frames to and from its ring or device. */
struct weir_link {
	struct weir_port *port;
	struct rte_ring *rx_ring; /* NULL for an ethdev */
	struct rte_ring *tx_ring;
	struct weir_timed_link *timed; /* of a ring or memif; NULL for a port's own device */
	struct weir_mq_port
		*mq_port; /* NULL unless the device has several queues, or time stamps */
	uint16_t ethdev;
	bool parks; /* it is memif, and is not polled while the other weir process is away */
	atomic_bool down; /* it has no carrier, or is shut */
	bool was_full; /* its device has refused frames since the port last sent */
	bool was_lost; /* parked or down, when its shims were last stepped */
	uint64_t lost_ps; /* since when */
	uint32_t index; /* of its port, in the lab */
	uint8_t rx_bursts; /* the most in one pass */
	uint8_t tx_bursts;
	uint32_t rx_slots;
	struct weir_capture *capture; /* or NULL */
	struct weir_link_activity activity;
	/* Frames that the ring or device had no room for. The port waits, and none is dropped. */
	unsigned int unsent_at;
	unsigned int unsent_count;
	struct rte_mbuf *unsent[WEIR_BURST + 1]; /* a burst, and a PFC frame */
};

/* What the main thread tells all workers. */
struct weir_worker_control {
	struct weir_clock clock;
	struct weir_lockstep lockstep;
	/* The list of runs. The network's own is first. */
	struct weir_run *runs;
	uint64_t duration_ps; /* the lab's time at which the first of them ends */
	bool takes_samples; /* for the runs' series */
	atomic_bool awaits_routes; /* the hosts get their jobs only once BGP has converged */
	atomic_bool quit;
	atomic_bool park; /* stop polling the memif links, and drop the frames bound for them */
	struct weir_request request;
};

/* What a worker tells the main thread, about once a millisecond. */
struct weir_worker_status {
	/* Incremented after the rest is written. */
	_Alignas(RTE_CACHE_LINE_SIZE) _Atomic uint64_t serial;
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
	struct weir_nic_queue *nic_queues; /* a list of the NIC queues that it polls, or NULL */
	struct weir_lockstep *lockstep; /* NULL if its time is the wall clock's */
	struct weir_link_events events; /* in lockstep */
	struct weir_idle_links idle; /* otherwise */
	bool is_waiting; /* in lockstep, for another thread; otherwise for BGP, with no traffic */
	bool is_early; /* in lockstep and alone: its next event is over WEIR_EARLY_US away */
	bool parked;
	uint64_t now_ps;
	uint64_t egress_interval_ps; /* see serve_egresses() in worker.c: how often it runs */
	uint64_t egress_first_until_ps; /* and until when */
	uint64_t pass_cycles; /* when the last pass began */
	uint64_t longest_gap_cycles; /* between two passes */
	uint64_t recent_gap_cycles; /* the same, since it last gave its status */
	/* When it must next report its status, sample the series, and stop the run. */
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

/* A count that grows whenever the link's port receives or sends. */
static inline uint64_t weir_link_frames(const struct weir_link *link)
{
	return link->port->counters.rx_frames + link->port->counters.tx_frames;
}

/* The first link from `from` on that a pass visits (see live/idle_links.h), or NULL. */
static inline struct weir_link *weir_worker_next_link(const struct weir_worker *worker,
						      const struct weir_link *from)
{
	for (size_t i = from - worker->links; i < worker->link_count; i = (i | 63) + 1) {
		const uint64_t rest = worker->idle.visited[i / 64] >> i % 64;

		if (rest != 0)
			return &worker->links[i + __builtin_ctzll(rest)];
	}
	return NULL;
}

#define WEIR_FOR_EACH_VISITED_LINK(link, worker) \
	for (struct weir_link * (link) = weir_worker_next_link((worker), (worker)->links); \
	     (link) != NULL; (link) = weir_worker_next_link((worker), (link) + 1))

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
/*
 * One iteration of the main loop: serves the main thread, polls the links, and runs the timers
 * that are due. Returns false on `quit`, or at the end of the duration if there is no workload.
 */
bool weir_worker_pass(struct weir_worker *worker);
/* The lcore's entry point: calls weir_worker_begin(), and then makes passes until the end. */
int weir_worker_main(void *argument);
