/* SPDX-License-Identifier: BSD-3-Clause */
/* `weir probe`: finds what the tester's NICs can do, over cables between its own ports. */
#pragma once

#include <stdio.h>

#include "engine/options.h"

/*
 * Tests the devices of the lab's hosts, or without any those of its switches; with
 * WEIR_SCOPE_ALL, both. `duration_ps` is that of each trial of a rate. Sets *result, with its
 * verdict, or fails for bad set-up.
 */
int weir_probe(const struct weir_spec *spec, const struct weir_run_options *options,
	       json_t **result, struct weir_error *err);

/* Writes the readable form. */
void weir_probe_summary(json_t *result, FILE *out);
