/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Finds the value at which the DUT's behaviour changes, in few trials if the first guess is good.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Sets *past, which must be false up to some n and true from there on. Returns 0 or an error. */
typedef int weir_search_probe(void *context, uint64_t n, bool *past);

/*
 * Sets *first to the least n up to `limit` that is past the change, or to limit + 1 if none is. It
 * goes outward from `guess` in growing steps, and then bisects.
 */
int weir_search_outward(weir_search_probe *probe, void *context, uint64_t guess, uint64_t limit,
			uint64_t *first);
