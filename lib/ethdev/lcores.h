/* SPDX-License-Identifier: BSD-3-Clause */
/* Which CPUs the lcores run on. */
#pragma once

#include <sched.h>

#include "base/error.h"

/*
 * The value of the EAL's --lcores for a list of CPUs, which may be NULL. Lcore 0 is the main one
 * and workers follow in the list's order. What is not pinned floats over `allowed`. The caller
 * frees *map.
 */
int weir_lcores_map(char **map, const char *list, const cpu_set_t *allowed, struct weir_error *err);

/* Splits a list of CPUs into `count` parts, and gives number `place`. The caller frees it. */
int weir_lcores_part(char **part, const char *list, unsigned int place, unsigned int count,
		     struct weir_error *err);
/* The same for a set of CPUs. If there are fewer than `count`, each part is the whole set. */
cpu_set_t weir_cpus_part(const cpu_set_t *cpus, unsigned int place, unsigned int count);
