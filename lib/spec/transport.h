/* SPDX-License-Identifier: BSD-3-Clause */
/* A profile's `transport`: RC's settings, and those of each congestion control. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Each QP starts at a PSN drawn from the seed. */
#define WEIR_PSN_RANDOM UINT32_MAX
/* Each QP sets its reorder time by the latency that it sees. */
#define WEIR_REORDER_AUTO UINT64_MAX

/* Names follow Zhu et al., "Congestion Control for Large-Scale RDMA Deployments", SIGCOMM 2015. */
struct weir_dcqcn_spec {
	uint64_t cnp_interval_ps; /* least time between two CNPs for one QP */
	uint64_t cut_interval_ps; /* least time between two rate cuts */
	/* The first CNP sets both rates to this, or if it is 0, to this share of line rate. */
	uint64_t first_cnp_bps;
	double first_cnp_share;
	uint64_t alpha_period_ps;
	/* Alpha moves once a period, up or down. If false, each CNP raises it and begins a period.
	 */
	bool periodic_alpha;
	double g;
	double initial_alpha;
	double min_cut_factor; /* a cut leaves at least this share of the rate */
	/* A cut always sets the target rate. If false, only the first after an increase does. */
	bool clamp_target;
	uint64_t increase_period_ps;
	uint64_t increase_bytes;
	uint32_t fast_recovery_steps; /* F */
	/* Hyper increase needs both the timer and the byte counter past F. If false, either. */
	bool hyper_needs_both;
	uint64_t additive_bps;
	uint64_t hyper_bps;
	uint64_t min_rate_bps;
};

/* After Alizadeh et al., "Data Center TCP", SIGCOMM 2010. */
struct weir_dctcp_spec {
	double g;
	uint32_t initial_window_frames;
};

enum weir_congestion {
	WEIR_CONGESTION_NONE,
	WEIR_CONGESTION_DCQCN,
	WEIR_CONGESTION_DCTCP,
};

struct weir_transport_spec {
	uint32_t pmtu_bytes;
	uint32_t ack_every; /* frames between requests for an ACK */
	uint32_t window_frames; /* most that may be unacknowledged; 0: no limit */
	uint64_t timeout_ps;
	uint32_t retries;
	uint32_t first_psn; /* or WEIR_PSN_RANDOM */
	uint8_t cnp_priority;
	uint8_t cnp_dscp;
	enum weir_congestion congestion;
	bool congestion_is_given; /* by the profile, and not by default */
	struct weir_dcqcn_spec dcqcn;
	struct weir_dctcp_spec dctcp;
	/* The receiver takes frames in any order, and asks again only for those that are missing.
	 */
	bool out_of_order;
	uint32_t reorder_frames; /* how far ahead it can take them; a power of two, 64 or more */
	/* How long a frame may be overtaken before it counts as lost, or WEIR_REORDER_AUTO. */
	uint64_t reorder_ps;
};
