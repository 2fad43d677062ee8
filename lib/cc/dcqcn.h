/* SPDX-License-Identifier: BSD-3-Clause */
/* DCQCN's settings, and its state for one queue pair. Only its tests need them from outside. */
#pragma once

#include "cc/cc.h"

/* Fractions are in units of 2^-31. */
#define WEIR_DCQCN_BITS 31

/* Names follow Zhu et al., "Congestion Control for Large-Scale RDMA Deployments", SIGCOMM 2015. */
struct weir_dcqcn_spec {
	uint64_t cnp_interval_ps; /* least time between two CNPs for one QP */
	uint64_t cut_interval_ps; /* least time between two rate cuts */
	/* The first CNP sets both rates to this, or if it is 0, to this share of line rate. */
	uint64_t first_cnp_bps;
	double first_cnp_share;
	uint64_t alpha_period_ps;
	/* Alpha is updated once a period. If false, each CNP raises it and restarts the period. */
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

struct weir_dcqcn {
	struct weir_cc cc; /* its rate_bps is Rc, and its rate_rises_ps is the increase timer */
	const struct weir_dcqcn_spec *spec;
	uint64_t line_bps;
	uint64_t target_bps; /* Rt */
	uint64_t bytes; /* towards the byte counter */
	uint64_t alpha_ps; /* when alpha's present period began; WEIR_NEVER before the first CNP */
	uint64_t may_cut_ps;
	uint32_t timer_stage; /* T */
	uint32_t byte_stage; /* BC */
	uint32_t alpha;
	uint32_t g;
	uint32_t min_cut_factor;
	bool cut_pending; /* a CNP came before may_cut_ps, and the rate is to be cut then */
	bool cnp_in_period; /* with periodic_alpha: alpha is to rise when its period ends */
};
