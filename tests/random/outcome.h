/* SPDX-License-Identifier: BSD-3-Clause */
/* Running a scenario under either runner, and judging how it went. */
#pragma once

#include "scenario.h"
#include "witness.h"

/* Going back N under loss can take very long. A run is stopped once it has sent this much. */
#define MOST_FRAMES 150000

struct outcome {
	bool is_divided; /* set beforehand: virtual time is to divide even this lab into regions */
	struct testimony testimony;
	sig_atomic_t cut_short;
	bool unfinished; /* a job failed */
	bool lost_liveness; /* BFD or LACP took a link out of use */
	uint64_t drops;
	uint64_t pauses;
	bool waited_for_credit;
	json_t *result; /* judged */
};

/* Each fails if the run could not be set up or an invariant is broken, and `err` says which. */
int run_virtual(const struct scenario *scenario, struct outcome *outcome, struct weir_error *err);
int run_polled(const struct scenario *scenario, struct outcome *outcome, struct weir_error *err);

/* For those two. */
int check_audit(const struct weir_audit *audit, struct weir_error *err);
/* Once nothing moves any more. It makes the result. */
int check_invariants(const struct scenario *scenario, struct weir_network *network,
		     const struct weir_observed *observed, uint64_t now_ps, struct outcome *outcome,
		     struct weir_error *err);
