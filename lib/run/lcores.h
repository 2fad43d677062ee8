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
