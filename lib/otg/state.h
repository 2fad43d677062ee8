/* SPDX-License-Identifier: BSD-3-Clause */
/* What the parts of the OTG server share. */
#pragma once

#include "bgp/bgp.h"
#include "otg/config.h"
#include "otg/otg.h"
#include "workload/sending_time.h"

/* Frames and their bytes, with the FCS. */
struct weir_otg_counts {
	uint64_t tx_frames;
	uint64_t rx_frames;
	uint64_t tx_bytes;
	uint64_t rx_bytes;
};

/* What some counts grew by in each second of the lab's, between their last two samples. */
struct weir_otg_rates {
	struct weir_otg_counts sample;
	uint64_t sampled_ps;
	double tx_frames;
	double rx_frames;
	double tx_bytes;
	double rx_bytes;
};

/* Faults of weir's own, anywhere in the lab. */
struct weir_otg_faults {
	uint64_t drops;
	uint64_t link_errors;
	uint64_t pause_lapses;
	/* These three are as in weir_lateness. */
	uint64_t overrun_frames;
	uint64_t host_frames;
	uint64_t switch_wait_ps;
	uint64_t longest_stall_ps; /* on the wall clock, since the RoCEv2 flows connected */
	bool lacked_mbufs;
};

struct weir_otg_port_state {
	/* NULL while they are stopped. */
	struct weir_shim *interfaces;
	struct weir_shim *lldp;
	struct weir_shim *capture; /* NULL before its first start */
	bool is_capturing;
	bool is_shut; /* by a client */
	struct weir_port_counters cleared; /* as they were when the config was set */
	struct weir_otg_rates rates;
	/* As of the last weir_otg_read_faults(). */
	uint64_t pause_lapses;
	uint64_t lost_ps;
};

/* What the jobs of one flow have counted. */
struct weir_otg_totals {
	struct weir_traffic_counters counters;
	struct weir_answer_counters answers;
	struct weir_cm_counters cm;
	struct weir_stream_bytes bytes;
	struct weir_sending_time time;
	uint64_t first_data_ps; /* 0 before the first */
	uint64_t last_data_ps;
	uint64_t latencies;
	double latency_sum_ps;
	uint64_t min_latency_ps;
	uint64_t max_latency_ps;
};

/* One job of a flow. Its frames are counted for as long as its run lasts. */
struct weir_otg_part {
	struct weir_loaded_profile *loaded;
	uint32_t job;
	uint32_t pair;
	bool is_current; /* it has been started, and no client has stopped or paused it */
};

struct weir_otg_transmit {
	GArray *parts;
	struct weir_otg_totals ended; /* of the parts whose runs have ended */
	struct weir_otg_totals totals; /* of all, as of the last weir_otg_read_flows() */
	struct weir_otg_rates rates;
	uint32_t qpns[2]; /* of a RoCEv2 flow's requester and responder; 0 before it connects */
	struct weir_otg_faults faults; /* that came while it was under way */
	bool was_sending; /* at the last weir_otg_read_faults() */
	bool is_under_way; /* it was, or has started since, or its frames could still arrive */
	bool was_found_invalid; /* and the server's user has been told */
	bool has_failed; /* its QP has */
	bool is_paused;
	uint64_t started_ps; /* when its current parts were launched */
	/* How far it had come at its last pause. */
	uint64_t elapsed_ps;
	uint64_t sent_frames[]; /* by pair */
};

struct weir_otg {
	struct weir_spec *spec;
	const struct weir_listener *listener;
	struct weir_server *server;
	struct weir_runtime *runtime;
	struct weir_live *live; /* the runtime's */
	struct weir_lab
		own_lab; /* with copies of its nodes and ports, as they are without a config */
	json_t *lab_settings; /* of the lab on which the config was last imposed */
	struct weir_otg_config *config;
	struct weir_otg_port_state *ports; /* by index in the lab */
	uint64_t jobs_made;
	struct weir_otg_faults faults; /* since the launch, as of `faults_read_ps` */
	uint64_t faults_read_ps;
	bool accepts_invalid; /* metrics are given even if weir fell short */
	double waited_s; /* how long the request at hand has been deferred */
	double retry_s; /* on the wall clock: when deferred requests are next tried */
	double sample_s; /* likewise, when rates are next sampled */
	/* All RoCEv2 flows are the jobs of one run, whose start makes their connections. */
	struct weir_loaded_profile *roce_run; /* or NULL */
	struct weir_bgp *bgp; /* NULL unless the config's BGP peers run */
	bool runs_protocols;
	bool wants_connections;
	bool has_roce_error;
	struct weir_error roce_error; /* why that run could not begin */
};

/*
 * A route reads the request's body, calls weir_otg_finish(), and then acts. With -EAGAIN it is
 * called again a little later. What it leaves in `answer` is sent as JSON.
 */
struct weir_otg_call {
	struct weir_otg *otg;
	struct weir_otg_request request;
	const struct weir_otg_node *body;
	struct weir_error *err;
	json_t *answer; /* if it stays NULL, the warnings are sent */
	FILE *file; /* for an answer that is not JSON */
};

typedef int weir_otg_route_fn(struct weir_otg_call *call);

/* configure.c, orders.c, metrics.c and states.c */
weir_otg_route_fn weir_otg_post_config, weir_otg_get_config, weir_otg_update_config,
	weir_otg_append_config, weir_otg_delete_config, weir_otg_post_state, weir_otg_post_action,
	weir_otg_post_capture, weir_otg_post_metrics, weir_otg_post_states;

/* bgp.c */
/* Does nothing if they run, or the config has no peer. */
int weir_otg_start_bgp(struct weir_otg *otg, struct weir_error *err);
void weir_otg_stop_bgp(struct weir_otg *otg);
/* Ends the RoCEv2 connections, and then the BGP sessions. -EAGAIN until that is done. */
int weir_otg_take_leave(struct weir_otg *otg, struct weir_error *err);
/* These add a row of metrics for each of the peers that is of their IP version. */
void weir_otg_add_bgpv4_peers(struct weir_otg *otg, GPtrArray *peers, json_t *rows);
void weir_otg_add_bgpv6_peers(struct weir_otg *otg, GPtrArray *peers, json_t *rows);
extern const char *const weir_otg_bgp_columns[];

/* metrics.c */
void weir_otg_sample_rates(struct weir_otg *otg);

/* shortfalls.c */
/* Charges weir's latest faults to the flows under way, and then does weir_otg_read_flows(). */
uint64_t weir_otg_read_faults(struct weir_otg *otg);
/* After that: -EIO if weir fell short, so that the flow's figures are not the device's. */
int weir_otg_check_shortfall(const struct weir_otg *otg, const struct weir_otg_flow *flow,
			     struct weir_error *err);

/* ports.c */
/* A lab that shares all but its nodes and ports with another. */
struct weir_lab weir_otg_lab_copy(const struct weir_lab *lab);
void weir_otg_lab_free(struct weir_lab *lab);
/* Gives each host of `lab` the addresses of the config's RoCEv2 interfaces, or else its own. */
void weir_otg_address_hosts(const struct weir_otg *otg, const struct weir_otg_config *config,
			    struct weir_lab *lab);
/* Puts the config in force at the ports, in place of the last, and clears their counters. */
void weir_otg_take_ports(struct weir_otg *otg, struct weir_otg_config *config);
/* Imposes the config again if `weir ctl` or a reload has changed the lab. */
void weir_otg_follow_lab(struct weir_otg *otg);
void weir_otg_set_protocols(struct weir_otg *otg, bool run);
void weir_otg_set_capture(struct weir_otg *otg, const struct weir_otg_port *port, bool runs);
/* By index in the config's addresses, to g_free(): the MAC of each one's gateway, or 0. */
uint64_t *weir_otg_read_gateways(struct weir_otg *otg);
/* Call weir_snapshot_free(). */
void weir_otg_read_ports(struct weir_otg *otg, struct weir_snapshot *snapshot);

/* flow_jobs.c */
/* Fails if the flow's jobs would be refused. `load` is the flow's own, or one that it is to have.
 */
int weir_otg_check_flow(const struct weir_lab *lab, const struct weir_otg_flow *flow,
			const struct weir_otg_load *load, struct weir_error *err);
/* The job for what is left of one pair, or NULL if nothing is. It may have a zero `dst_mac`. */
json_t *weir_otg_stream_job(const struct weir_lab *lab, const struct weir_otg_flow *flow,
			    const struct weir_otg_load *load, uint32_t index, uint64_t dst_mac);
/* Gives a job that has been read the settings that a profile has no keys for. */
void weir_otg_adjust_job(const struct weir_otg *otg, const struct weir_otg_flow *flow,
			 uint32_t pair, struct weir_job_spec *job);
/* Takes over `jobs`, which is an object. */
json_t *weir_otg_profile(json_t *jobs);

/* transmit.c */
enum weir_otg_order {
	WEIR_OTG_START,
	WEIR_OTG_STOP,
	WEIR_OTG_PAUSE,
	WEIR_OTG_RESUME
};

void weir_otg_transmit_init(struct weir_otg_flow *flow);
/* Stops the flow, and forgets it. With `stops` false, the runtime has closed. */
void weir_otg_transmit_free(struct weir_otg *otg, struct weir_otg_flow *flow, bool stops);
int weir_otg_transmit(struct weir_otg *otg, GPtrArray *flows, enum weir_otg_order order,
		      struct weir_error *err);
bool weir_otg_is_sending(const struct weir_otg_flow *flow);
/* Warns of each port that is too slow for the flows that it is sending together. */
void weir_otg_warn_of_overload(const struct weir_otg *otg, const struct weir_otg_node *node);
/* -EAGAIN if a flow cannot be stopped yet without those that started with it. */
int weir_otg_check_begun(GPtrArray *flows, struct weir_error *err);
/* After its `load` has changed. */
int weir_otg_follow_load(struct weir_otg *otg, const struct weir_otg_flow *flow,
			 struct weir_error *err);
/* Brings each flow's `totals` up to date, and returns the lab's time of that. */
uint64_t weir_otg_read_flows(struct weir_otg *otg);
/* Makes the connections of the RoCEv2 flows, unless they have them. */
int weir_otg_connect(struct weir_otg *otg, struct weir_error *err);
/* Ends them. -EAGAIN until that is done. */
int weir_otg_disconnect(struct weir_otg *otg, struct weir_error *err);
