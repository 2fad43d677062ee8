/* SPDX-License-Identifier: BSD-3-Clause */
/* Memory for state that one thread writes: zeroed, and on cache lines of its own. */
#pragma once

#include <stdlib.h>
#include <string.h>

#include <glib.h>
#include <rte_common.h>

/* As calloc(). Give it back with free(). */
static inline void *weir_alloc_lines(size_t count, size_t bytes)
{
	size_t total = RTE_CACHE_LINE_ROUNDUP(RTE_MAX(count * bytes, (size_t)1));
	void *memory = aligned_alloc(RTE_CACHE_LINE_SIZE, total);

	return memory != NULL ? memset(memory, 0, total) : NULL;
}

/* The same for small amounts. Like GLib's allocators, it ends the process if memory runs out. */
static inline void *weir_new_lines(size_t count, size_t bytes)
{
	void *memory = weir_alloc_lines(count, bytes);

	if (memory == NULL)
		g_error("out of memory");
	return memory;
}
