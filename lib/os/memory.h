/* SPDX-License-Identifier: BSD-3-Clause */
/* Whether the machine has the memory for a run. Linux would grant it anyway, and kill us later. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

/* Fails unless that much memory is available, within the process's cgroups and ulimits. */
int weir_memory_check(uint64_t bytes, struct weir_error *err);
int weir_memory_check_huge(uint64_t bytes, struct weir_error *err);

/*
 * Has malloc map every large block afresh, and unmap it when it is freed. A switch's large tables
 * are mostly never touched, and then take no memory. Left to itself, malloc raises its threshold
 * for that, and clears them on its heap.
 */
void weir_map_large_tables(void);

/*
 * Zeros memory that will mostly stay zeros, such as histograms. A page then takes no room until it
 * is written. That write waits for the kernel, which a live worker must not do.
 */
void weir_clear_sparse(void *memory, size_t bytes);
/* As weir_alloc_lines(), but cleared in that way. */
void *weir_alloc_sparse_lines(size_t count, size_t bytes);
