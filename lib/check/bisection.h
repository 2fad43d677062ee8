/* SPDX-License-Identifier: BSD-3-Clause */
/* Bisection bandwidth: the least that the links can carry from half of the hosts to the rest. */
#pragma once

#include "spec/lab.h"

/* Both are of one direction, and 0 if no two hosts are joined. */
struct weir_bisection {
	uint64_t bps;
	uint64_t full_bps; /* what the ports of those same halves could carry */
};

/*
 * The flow between two given halves is exact. Finding the worst halves is NP-hard, so only a few
 * likely ones are tried, and the answer is an upper bound. Parts of the lab that no link joins,
 * such as planes, are halved separately and added up.
 */
struct weir_bisection weir_bisection_find(const struct weir_lab *lab);
