/* SPDX-License-Identifier: BSD-3-Clause */
/* The unloaded round trip of a lab's longest path, by which congestion controls size windows. */
#pragma once

#include "spec/lab.h"

/*
 * From the first bit of a frame of `frame_bytes` to the last bit of its ACK, between the two hosts
 * that are furthest apart of those that `host` is wired to. 0 if the lab wires it to no other.
 */
uint64_t weir_lab_round_trip_ps(const struct weir_lab *lab, uint32_t host, uint32_t frame_bytes);

/* The most switches on a shortest path between two of the `hosts`, which is indexed by node. */
uint32_t weir_lab_most_switches(const struct weir_lab *lab, const bool *hosts);
