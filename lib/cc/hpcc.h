/* SPDX-License-Identifier: BSD-3-Clause */
/* HPCC's settings, and its state for one queue pair. Only its tests need them from outside. */
#pragma once

#include "cc/cc.h"
#include "wire/ioam.h"

/* After Li et al., "HPCC: High Precision Congestion Control", SIGCOMM 2019. */
struct weir_hpcc_spec {
	double utilization; /* eta */
	uint32_t max_stage;
	/* Either may be WEIR_CC_AUTO. */
	uint64_t additive_bps;
	uint64_t min_rate_bps;
};

struct weir_hpcc {
	struct weir_cc cc;
	const struct weir_hpcc_spec *spec;
	double line_bps, additive_bps, min_bps;
	double base_rtt_s; /* T */
	double reference_bps;
	double utilization; /* U */
	uint32_t stage;
	uint32_t round_frames; /* to be acknowledged before the reference may move again */
	uint64_t heard_ps; /* when `hops` came */
	uint32_t hop_count;
	struct weir_cc_hop hops[WEIR_IOAM_MAX_HOPS];
};
