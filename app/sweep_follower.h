/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A sweep under an MPI launcher. The leader, in sweep.c, runs points itself and hands the next one
 * to each follower that is free. Their messages are:
 *
 *   to a follower   {"run": INDEX}, {"stop": true} to finish early, or {"cancel": true}
 *   to the leader   {"point": INDEX, "reply": REPLY, "stopping": whether it has had a signal}
 */
#pragma once

#include "sweep_point.h"

/* Runs the points that the leader asks for, one at a time, until the leader ends the sweep. */
int weir_sweep_follow(const struct weir_options *options, const struct weir_sweeper *sweeper,
		      struct weir_error *err);
