/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The tables of keys form a tree, from weir_lab_keys and weir_profile_keys down: each group names
 * its own in `keys` or `tables`. tests/reference walks it to make the manual's list of keys. These
 * are the links from one file's tables to another's.
 */
#pragma once

#include "config/keys.h"

extern const struct weir_key weir_bgp_keys[], weir_bond_keys[], weir_route_keys[];
extern const struct weir_key weir_exact_keys[], weir_nics_keys[], weir_watch_keys[];
extern const struct weir_key weir_size_range_keys[];
extern const struct weir_key *const weir_vxlan_tables[];
extern const struct weir_key *const weir_transport_tables[];
extern const struct weir_key *const weir_header_field_tables[];

/* The types and limits of some keys of a job, whose pattern's own table has only their names. */
extern const struct weir_key weir_training_step_keys[], weir_trace_setting_keys[];

/*
 * A group whose first key, a choice, decides which other keys it has. Each of these takes the
 * index of that choice.
 */
const struct weir_key *const *weir_topology_tables(unsigned int topology);
const struct weir_key *const *weir_peer_tables(unsigned int program);
const struct weir_key *const *weir_pattern_tables(unsigned int pattern);
const struct weir_key *const *weir_event_tables(unsigned int kind);
