/* SPDX-License-Identifier: BSD-3-Clause */
/* TIMELY's settings, and its state for one queue pair. Only its tests need them from outside. */
#pragma once

#include "cc/cc.h"

/* After Mittal et al., "TIMELY: RTT-based Congestion Control for the Datacenter", SIGCOMM 2015. */
struct weir_timely_spec {
	/* Each of these five may be WEIR_CC_AUTO. */
	uint64_t low_rtt_ps; /* Tlow */
	uint64_t high_rtt_ps; /* Thigh */
	uint64_t gradient_rtt_ps; /* minRTT */
	uint64_t additive_bps; /* delta */
	uint64_t min_rate_bps;
	double alpha;
	double beta;
	uint32_t hyper_after;
	uint32_t hyper_factor;
};

struct weir_timely {
	struct weir_cc cc;
	const struct weir_timely_spec *spec;
	double line_bps, additive_bps, min_bps;
	double low_rtt_ps, high_rtt_ps, gradient_rtt_ps;
	double last_rtt_ps; /* 0 before the first */
	double change_ps; /* the moving average of the change from one round trip to the next */
	uint32_t increases; /* in a row */
};
