/* SPDX-License-Identifier: BSD-3-Clause */
/* Exact events as a lab's rules choose them. */
#pragma once

#include "port/impair/exact.h"

/* Does nothing if the lab, which outlives the port, has no rule for the port of that index. */
int weir_exact_rules_attach(struct weir_port *port, const struct weir_lab *lab, uint32_t index,
			    struct weir_error *err);

/* On how many frames a rule has fired, by its index in the lab. `port` is the rule's. */
uint64_t weir_exact_rule_fired_frames(const struct weir_port *port, uint32_t rule);
