/* SPDX-License-Identifier: BSD-3-Clause */
/* The live runner: a lab on DPDK's workers and links, and what its files share. */
#pragma once

#include "engine/notice.h"
#include "ethdev/device.h"
#include "live/plan.h"
#include "live/worker.h"
#include "mpi/comm.h"
#include "peer/client/agents.h"

/* What the main thread knows of a port's link. */
struct weir_link_state {
	bool down; /* for any of the reasons below */
	bool no_carrier;
	bool lost; /* a switch's, and that is not our doing */
	bool shut; /* by the user */
	bool forced; /* because a port of its span is shut or lost */
	bool lowered; /* and its device has taken the link down */
	uint64_t changed_ps;
	double changed_s; /* these two of the wall clock */
	double trained_s;
};

/* Counts of weir's own shortcomings, read when a run starts. Its result has what they grew by. */
struct weir_live_baseline {
	uint64_t device_drops;
	uint64_t clock_stopped_ps;
	struct weir_lateness switch_lateness[RTE_MAX_ETHPORTS]; /* of a generator, by memif link */
};

/* What the main thread keeps between its looks at the workers. Times are of the wall clock. */
struct weir_supervisor {
	double start_s;
	double reported_s; /* when it last reported progress */
	double looked_s;
	double keyrings_due_s;
	bool switch_left;
	bool switch_stalls;
	bool told_to_stop;
	struct weir_comm_status comm; /* the sums of all processes of a communicator */
	int comm_failure;
	struct weir_error comm_error;
};

struct weir_live {
	const struct weir_spec *spec;
	const struct weir_run_options *options;
	struct weir_plan plan;
	bool eal_started;
	struct weir_session *session; /* or NULL */
	struct weir_pool host_pool;
	struct weir_pool device_pool;
	/* By NUMA node, for NICs that are not on the node of those two. */
	struct weir_pool far_host_pools[RTE_MAX_NUMA_NODES];
	struct weir_pool far_device_pools[RTE_MAX_NUMA_NODES];
	/* By port. A ring is the one that the port sends into. */
	struct weir_device *devices;
	struct rte_ring **rings;
	struct weir_timed_link *timed_links; /* in use for rings and memif */
	struct weir_mq_port **mq_ports; /* NULL for a device with one plain queue each way */
	double counted_s; /* when their pauses were last counted */
	struct weir_link_state *link_states;
	uint64_t *reroute_ps; /* by node: when its routes follow the links, or 0 */
	uint64_t slack_bytes;
	struct weir_network network;
	struct weir_agents *peers; /* or NULL */
	struct weir_worker_control worker_control;
	struct weir_worker *workers;
	bool has_launched; /* its clock runs */
	struct weir_supervisor supervisor;
	struct weir_live_baseline baseline; /* of the network's own run */
	bool rx_nombuf;
	bool interrupted;
	bool abandoned;
};

/* live.c */
/* Starts from `spec` and `options`. Call weir_live_tear_down() even if it fails. */
int weir_live_set_up(struct weir_live *live, struct weir_error *err);
void weir_live_tear_down(struct weir_live *live);
/* Forgets that a pool has run out of mbufs, so that the next run is not blamed for it. */
void weir_live_forget_shortages(struct weir_live *live);
/* While no worker runs: does that, and makes new hosts and workers for `spec`. */
int weir_live_renew_hosts(struct weir_live *live, struct weir_error *err);
/* Starts the clock, the first time, and the workers. The options' duration counts from now. */
int weir_live_launch(struct weir_live *live, struct weir_error *err);
/* Stops the workers. Fails if another weir process or an agent left too early. */
int weir_live_halt(struct weir_live *live, struct weir_error *err);
/* After that: sets *result for the network's own run, as weir_runtime_run() describes. */
int weir_live_result(struct weir_live *live, json_t **result, struct weir_error *err);

void weir_live_read_baseline(struct weir_live *live, struct weir_live_baseline *baseline);
/*
 * What weir knows of itself since `baseline`, for a run's result. The lateness of its ports comes
 * from `ports`, or if that is NULL, from the ports themselves, on which no worker may be running.
 */
struct weir_tester weir_live_tester(struct weir_live *live, const struct weir_run *run,
				    const struct weir_live_baseline *baseline,
				    const struct weir_snapshot *ports);

/* The lab's time. Any thread may ask, once the clock has started. */
uint64_t weir_live_now_ps(const struct weir_live *live);
/* Brings the options' `lockstep_s` up to date. */
void weir_live_tell_time(const struct weir_live *live);
/* Of the wall clock. */
uint64_t weir_live_longest_gap_ps(const struct weir_live *live);
/* Gives the observer one line. */
#define weir_live_notice(live, ...) weir_notice(&(live)->options->observer, __VA_ARGS__)

static inline bool weir_live_has_hosts(const struct weir_live *live)
{
	return (live->options->scope & WEIR_SCOPE_HOSTS) != 0;
}

static inline bool weir_live_is_told_to_stop(const struct weir_live *live)
{
	return live->options->stop != NULL && *live->options->stop != 0;
}

/* links.c */
int weir_links_open(struct weir_live *live, struct weir_error *err);
/* Waits until each host's device has a link. */
int weir_links_await(struct weir_live *live, struct weir_error *err);
/* Makes the workers, and gives each its links and nodes. Returns 0 or -ENOMEM. */
int weir_links_assign(struct weir_live *live);
void weir_links_unassign(struct weir_live *live);
uint64_t weir_links_losses(struct weir_live *live);
void weir_links_close(struct weir_live *live);

/* links_memif.c */
/* Of a switch: tells this and later generators of its lab, as it now is. Does nothing otherwise. */
int weir_memif_describe_switch(struct weir_live *live, struct weir_error *err);
/*
 * For a generator whose set-up has failed. memif connects on the EAL's own thread, which crashes if
 * the device is closed meanwhile, so this waits a little for the links that have been opened.
 */
void weir_memif_finish_connecting(struct weir_live *live);
/* Of a switch: starts to use the links of a generator that has joined, and says when that was. */
void weir_memif_admit_generator(struct weir_live *live);
void weir_memif_forget_generator(struct weir_live *live);
/* Of a generator that has joined. False until the switch has admitted it. */
bool weir_memif_follow_switch(struct weir_live *live);
/* Of a generator: reads how late the switch has been, and later adds how much more it has. */
void weir_memif_read_switch_lateness(const struct weir_live *live, struct weir_live_baseline *into);
void weir_memif_add_switch_lateness(const struct weir_live *live,
				    const struct weir_live_baseline *baseline,
				    struct weir_lateness *sum);

/* key_rounds.c */
/* For the main thread, while it supervises: serves the keyrings. Returns when to call it next. */
double weir_live_serve_keyrings(struct weir_live *live, double now_s);

/* link_state.c */
/* Tells workers and routers of links that go down, or come back. */
void weir_links_watch(struct weir_live *live);
/* Gives back the links that we took down. */
void weir_links_raise(struct weir_live *live);

/* reroute.c */
/* A link has gone down or come back, which each router will learn after its failover time. */
void weir_reroute_schedule(struct weir_live *live, uint64_t now_ps);
/* Gives the routers whose time has come the shortest paths over the links that are up. */
void weir_reroute_when_due(struct weir_live *live, uint64_t now_ps);

/* pools.c */
/* What all the pools will take. Needs no running EAL. */
uint64_t weir_pools_bytes(const struct weir_live *live);
int weir_pools_create(struct weir_live *live, bool eal_memory, struct weir_error *err);
struct rte_mempool *weir_pools_for_device(const struct weir_live *live, uint32_t port);
/* Of all pools. While the workers run, `free` may be out by a burst for each. */
struct weir_mbuf_count {
	uint64_t all;
	uint64_t free;
} weir_pools_count(const struct weir_live *live);
/* Grows the pools that are running low, and sets `rx_nombuf` if the devices' is empty even so. */
void weir_pools_watch(struct weir_live *live);
/* Once the workers have stopped: host_pool.ran_dry then speaks for every node. */
void weir_pools_settle(struct weir_live *live);
void weir_pools_destroy(struct weir_live *live);

/* mq_ports.c */
int weir_mq_ports_create(struct weir_live *live, struct weir_error *err);
/* Gives each multi-queue port its port, and each NIC queue a worker. */
void weir_mq_ports_assign(struct weir_live *live);
/* These bring the ports' pause counts up to date: while the workers run, and after they have. */
void weir_mq_ports_watch(struct weir_live *live, double now_s);
void weir_mq_ports_settle(struct weir_live *live);
void weir_mq_ports_destroy(struct weir_live *live);

/* supervise.c */
/* Once the workers have been launched: waits until they run, and begins to supervise them. */
void weir_live_begin_supervising(struct weir_live *live);
/*
 * One look at the workers, links, pools and logs. It sets each run's `is_over` when the time has
 * come. Returns how many microseconds may pass until the next look.
 */
unsigned int weir_live_supervise(struct weir_live *live);
