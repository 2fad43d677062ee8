/* SPDX-License-Identifier: BSD-3-Clause */
/* What a real NIC cannot be asked to do. */
#pragma once

#include "spec/spec.h"

/* The first of the lab's peers, or NULL. */
const struct weir_node_spec *weir_lab_first_peer(const struct weir_lab *lab);

/* Refuses a profile that needs more of a peer than RC verbs. */
int weir_agents_check(const struct weir_spec *spec, struct weir_error *err);
