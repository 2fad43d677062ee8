/* SPDX-License-Identifier: BSD-3-Clause */
/* DCQCN's state for one queue pair. */
#pragma once

#include "spec/profile.h"

/* Fractions are in units of 2^-31. */
#define WEIR_DCQCN_BITS 31

struct weir_dcqcn {
	const struct weir_dcqcn_spec *spec;
	uint64_t line_bps;
	uint64_t rate_bps; /* Rc */
	uint64_t target_bps; /* Rt */
	uint64_t increase_ps; /* when the rate timer next runs out; WEIR_NEVER at line rate */
	uint64_t bytes; /* towards the byte counter */
	uint64_t alpha_ps; /* when alpha's present period began; WEIR_NEVER before the first CNP */
	uint64_t may_cut_ps;
	uint64_t may_notify_ps;
	uint32_t timer_stage; /* T */
	uint32_t byte_stage; /* BC */
	uint32_t alpha;
	uint32_t g;
	uint32_t min_cut_factor;
	bool cut_pending; /* a CNP came before may_cut_ps, and the rate is to be cut then */
	bool cnp_in_period; /* with periodic_alpha: alpha is to rise when its period ends */
};
