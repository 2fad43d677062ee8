/* SPDX-License-Identifier: BSD-3-Clause */
/* The live runner: runs a lab on DPDK's workers and links. This is what its files share. */
#pragma once

#include "bgp/bgp.h"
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
	bool lost; /* a switch port has no carrier, and not because we took it down */
	bool shut; /* administratively down, by the user */
	bool forced; /* down because a port of its link group is shut or lost */
	bool lowered; /* we have told its device to take the link down */
	uint64_t changed_ps;
	double changed_s; /* the same on the wall clock */
	double trained_s; /* until this wall time, a missing carrier is only link training */
};

/* Counters of weir's own faults at the start of a run. Its result reports what they grew by. */
struct weir_live_baseline {
	struct weir_device_losses losses;
	uint64_t clock_stopped_ps;
	struct weir_lateness switch_lateness[RTE_MAX_ETHPORTS]; /* of a generator, by memif link */
};

/* What the main thread keeps between calls to weir_live_supervise(). Times are wall-clock. */
struct weir_supervisor {
	double start_s;
	double reported_s; /* when it last reported progress */
	double supervised_s;
	double keyrings_due_s;
	bool switch_left;
	bool switch_stalls;
	bool told_to_stop;
	struct weir_comm_status comm; /* the sums of all processes of a communicator */
	int comm_failure;
	struct weir_error comm_error;
	int bgp_failure; /* the profile's routes did not come */
	struct weir_error bgp_error;
};

struct weir_live {
	const struct weir_spec *spec;
	const struct weir_run_options *options;
	struct weir_plan plan;
	bool eal_started;
	struct weir_session *session; /* or NULL */
	struct weir_pool host_pool;
	struct weir_pool device_pool;
	/* By NUMA node, for NICs that are on another node than the two pools above. */
	struct weir_pool far_host_pools[RTE_MAX_NUMA_NODES];
	struct weir_pool far_device_pools[RTE_MAX_NUMA_NODES];
	/* By port. A ring is the one that the port sends into. */
	struct weir_device *devices;
	struct rte_ring **rings;
	struct weir_timed_link *timed_links; /* in use for rings and memif */
	/* By shard and then by port. NULL for a device with one plain queue each way. */
	struct weir_mq_port **mq_ports;
	double counted_s; /* when their pauses were last counted */
	struct weir_link_state *link_states;
	uint64_t slack_bytes;
	struct weir_network network;
	struct weir_agents *peers; /* or NULL */
	struct weir_perftest *perftest; /* or NULL */
	struct weir_worker_control worker_control;
	struct weir_worker *workers;
	bool has_launched; /* so the clock has started */
	struct weir_supervisor supervisor;
	struct weir_live_baseline baseline; /* of the network's own run */
	bool rx_nombuf;
	bool interrupted;
	bool abandoned;
};

/* live.c */
/* Set `spec` and `options` first. Call weir_live_tear_down() even if it fails. */
int weir_live_set_up(struct weir_live *live, struct weir_error *err);
void weir_live_tear_down(struct weir_live *live);
/* Forgets that a pool has run out of mbufs, so that the next run is not blamed for it. */
void weir_live_forget_shortages(struct weir_live *live);
/* While no worker runs: replaces the hosts, workload and workers with new ones for `spec`. */
int weir_live_renew_hosts(struct weir_live *live, struct weir_error *err);
/* Starts the clock, the first time, and the workers. The options' duration counts from now. */
int weir_live_launch(struct weir_live *live, struct weir_error *err);
/* Stops the workers. Fails if another weir process or an agent left too early. */
int weir_live_halt(struct weir_live *live, struct weir_error *err);
/* After that: sets *result for the network's own run, as weir_runtime_run() describes. */
int weir_live_result(struct weir_live *live, json_t **result, struct weir_error *err);

void weir_live_read_baseline(struct weir_live *live, struct weir_live_baseline *baseline);
/*
 * The `tester` section of a run's result: weir's own lateness and losses since `baseline`. The
 * ports' lateness is read from `ports`. If that is NULL it is read directly, so no worker may be
 * running.
 */
struct weir_tester weir_live_tester(struct weir_live *live, const struct weir_run *run,
				    const struct weir_live_baseline *baseline,
				    const struct weir_snapshot *ports);

/* The lab's time. Any thread may ask, once the clock has started. */
uint64_t weir_live_now_ps(const struct weir_live *live);
/* When a run that begins at `start_ps` has lasted for the options' duration. */
uint64_t weir_live_end_ps(const struct weir_live *live, uint64_t start_ps);
/* In lockstep, stores the lab's time in the options' `lockstep_s`. */
void weir_live_publish_time(const struct weir_live *live);
/* The longest wall-clock time between two passes of any worker. */
uint64_t weir_live_longest_gap_ps(const struct weir_live *live);
/* Tells the user one line of text, through the run's observer. */
#define weir_live_notice(live, ...) weir_notice(&(live)->options->observer, __VA_ARGS__)

static inline bool weir_live_has_hosts(const struct weir_live *live)
{
	return (live->options->scope & WEIR_SCOPE_HOSTS) != 0;
}

static inline bool weir_live_is_told_to_stop(const struct weir_live *live)
{
	return live->options->stop != NULL && *live->options->stop != 0;
}

/* bgp.c */
/* Whether this process runs a node that has `bgp`. */
bool weir_live_has_bgp(const struct weir_live *live);
/* For weir_bgp_open(), once the network exists. */
struct weir_bgp_options weir_live_bgp_options(struct weir_live *live);
/* Whenever the hosts are new: opens the speakers if need be, and gives the ports their shims. */
int weir_live_open_bgp(struct weir_live *live, struct weir_error *err);
/* Polls the speakers, and begins the profile once they have converged. */
void weir_live_serve_bgp(struct weir_live *live);
/* Before the last halt: ends the sessions, so that no neighbour has to wait for its hold time. */
void weir_live_leave_bgp(struct weir_live *live);

/* links.c */
int weir_links_open(struct weir_live *live, struct weir_error *err);
/* Whether --capture names the port. */
bool weir_live_is_captured(const struct weir_live *live, uint32_t index);
/* Puts the port's name before the error, and returns `rc`. */
int weir_links_name_port(const struct weir_live *live, uint32_t port, int rc,
			 struct weir_error *err);
/* Waits for the switch's process, if there is one, and then as weir_links_settle() does. */
int weir_links_await(struct weir_live *live, struct weir_error *err);
/* Makes the workers, and gives each its links and nodes. */
void weir_links_assign(struct weir_live *live);
void weir_links_unassign(struct weir_live *live);
/* What the devices have lost since the sums were `before`, which may be WEIR_NO_LOSSES. */
struct weir_device_losses weir_links_losses(struct weir_live *live,
					    struct weir_device_losses before);
void weir_links_close(struct weir_live *live);

/* link_wait.c */
/* Waits until each host's device has a link, and each NIC's link has stayed up for `nic.settle`. */
int weir_links_settle(struct weir_live *live, struct weir_error *err);

/* links_memif.c */
/* In `weir switch`, sends its present lab to this and later generators. Elsewhere, does nothing. */
int weir_memif_describe_switch(struct weir_live *live, struct weir_error *err);
/*
 * For a generator whose set-up has failed. memif connects on the EAL's own thread, which crashes if
 * the device is closed meanwhile, so this waits a little for the links that have been opened.
 */
void weir_memif_finish_connecting(struct weir_live *live);
/* For the switch: starts to use a new generator's links, and publishes when it joined. */
void weir_memif_admit_generator(struct weir_live *live);
void weir_memif_forget_generator(struct weir_live *live);
/* For a generator: reads the time at which it joined. False until the switch has admitted it. */
bool weir_memif_follow_switch(struct weir_live *live);
/* For a generator: the first saves the switch's lateness, and the second adds its growth since. */
void weir_memif_read_switch_lateness(const struct weir_live *live, struct weir_live_baseline *into);
void weir_memif_add_switch_lateness(const struct weir_live *live,
				    const struct weir_live_baseline *baseline,
				    struct weir_lateness *sum);

/* key_rounds.c */
/* Does one round of MACsec key management on every port. Returns when the next is due. */
double weir_live_serve_keyrings(struct weir_live *live, double now_s);

/* link_state.c */
/* Polls the devices' carriers, and tells workers and routers of links that go down or come up. */
void weir_links_watch(struct weir_live *live);
/* Brings up again the device links that we took down. */
void weir_links_raise(struct weir_live *live);

/* pools.c */
/* The memory that all the pools will take at the start. The EAL need not be running. */
uint64_t weir_pools_bytes(const struct weir_live *live);
int weir_pools_create(struct weir_live *live, bool eal_memory, struct weir_error *err);
struct rte_mempool *weir_pools_for_device(const struct weir_live *live, uint32_t port);
/* Sums over all pools. While the workers run, `free` may be off by a burst for each worker. */
struct weir_mbuf_count {
	uint64_t all;
	uint64_t free;
} weir_pools_count(const struct weir_live *live);
/* Grows the pools that are running low, and sets `rx_nombuf` if memif has run out of mbufs. */
void weir_pools_watch(struct weir_live *live);
/* Once the workers have stopped: folds the other NUMA nodes' `ran_dry` into `host_pool`. */
void weir_pools_settle(struct weir_live *live);
void weir_pools_destroy(struct weir_live *live);

/* link_speed.c */
/* Fails if a port's `speed` is above its link's. */
int weir_link_speeds_check(const struct weir_live *live, struct weir_error *err);
/* Tells every port its link's speed. No worker may be running. */
void weir_link_speeds_assign(const struct weir_live *live);
/* The speed of a link that has just come up, or 0 if unknown. It says if that is too low. */
uint64_t weir_link_speed_on_return(struct weir_live *live, uint32_t port);
/* For the port's worker. A speed of 0 changes nothing. */
void weir_link_speed_set(struct weir_port *port, uint64_t speed_bps);

/* mq_ports.c */
void weir_mq_ports_create(struct weir_live *live);
/* The worker with the least load that is not taken. A tie goes to one on the device's NUMA node. */
unsigned int weir_mq_ports_choose_worker(const struct weir_live *live,
					 const struct weir_device *device,
					 const unsigned int *loads, const bool *is_taken);
/* Connects each multi-queue device to its weir_port, and gives each NIC queue to a worker. */
void weir_mq_ports_assign(struct weir_live *live);
/*
 * These copy the NICs' pause counters to the ports: now and then while the workers run, at once
 * while they run, and once they have stopped.
 */
void weir_mq_ports_watch(struct weir_live *live, double now_s);
void weir_mq_ports_count_now(struct weir_live *live);
void weir_mq_ports_settle(struct weir_live *live);
void weir_mq_ports_destroy(struct weir_live *live);

static inline struct weir_mq_port **weir_mq_port_of(const struct weir_live *live, uint32_t port,
						    unsigned int shard)
{
	return &live->mq_ports[(size_t)shard * live->spec->lab.port_count + port];
}

/* shards.c */
/* Once the devices are open: adds the shards to the plan's placements. */
void weir_shards_plan(struct weir_live *live);
/* Refuses a reloaded lab that gives a port in shards what needs all of its frames on one worker. */
int weir_shards_check_change(const struct weir_live *live, const struct weir_lab *wanted,
			     struct weir_error *err);

/* supervise.c */
/* Once the workers have been launched: waits until they run, and begins to supervise them. */
void weir_live_begin_supervising(struct weir_live *live);
/*
 * The main thread's periodic work: checks the workers, links, pools and logs, and sets `is_over` of
 * each run that has ended. Returns how many microseconds may pass until the next call.
 */
unsigned int weir_live_supervise(struct weir_live *live);
