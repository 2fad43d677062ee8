/* SPDX-License-Identifier: BSD-3-Clause */
/* A shim like Linux's netem: it delays, loses, reorders or corrupts what a port receives. */
#pragma once

#include "port/shim.h"

/* Allocates a shim for weir_impair_set(). */
struct weir_shim *weir_impair_create(struct weir_rng rng);
/*
 * Sets a port's impairments from a copy of `spec`, and allocates nothing. Delayed frames keep their
 * times. If the port has no such shim yet, it takes *spare, which is then set to NULL.
 */
void weir_impair_set(struct weir_port *port, const struct weir_impair_spec *spec,
		     struct weir_shim **spare, uint64_t now_ps);

/* How many mbufs a live run should reserve for the frames that wait in a port's impairment. */
uint32_t weir_impair_planned_frames(const struct weir_lab *lab, const struct weir_port_spec *port);
