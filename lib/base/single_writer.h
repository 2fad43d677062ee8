/* SPDX-License-Identifier: BSD-3-Clause */
/* Stores to atomics that one thread writes and others read. They need no read-modify-write. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

/* Adds to a count, and returns the sum. A reader that acquires it sees all that came before. */
static inline uint32_t weir_publish_more(_Atomic uint32_t *count, uint32_t more)
{
	const uint32_t sum = atomic_load_explicit(count, memory_order_relaxed) + more;

	atomic_store_explicit(count, sum, memory_order_release);
	return sum;
}

/* Stores a value only if it has changed, so that its readers keep their cache line. */
static inline void weir_publish_if_changed(_Atomic uint8_t *field, uint8_t value)
{
	if (atomic_load_explicit(field, memory_order_relaxed) != value)
		atomic_store_explicit(field, value, memory_order_relaxed);
}
