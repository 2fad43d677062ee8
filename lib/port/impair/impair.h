/* SPDX-License-Identifier: BSD-3-Clause */
/* A shim like Linux's netem: it delays, loses, reorders or corrupts what a port receives. */
#pragma once

#include "port/shim.h"

/* Copies the spec. Returns 0 or -ENOMEM. */
int weir_impair_attach(struct weir_port *port, const struct weir_impair_spec *spec,
		       struct weir_rng rng);

/* The same in two steps, of which only the first allocates. NULL without memory. */
struct weir_shim *weir_impair_create(struct weir_rng rng);
/*
 * Changes a port's impairments; frames that are held keep their times. If the port has no such
 * shim, it takes *spare, which is then set to NULL.
 */
void weir_impair_set(struct weir_port *port, const struct weir_impair_spec *spec,
		     struct weir_shim **spare, uint64_t now_ps);

/* How many mbufs a live run should reserve for the frames that wait in a port's impairment. */
uint32_t weir_impair_planned_frames(const struct weir_lab *lab, const struct weir_port_spec *port);
