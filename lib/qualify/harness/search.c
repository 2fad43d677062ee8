/* SPDX-License-Identifier: BSD-3-Clause */
#include "qualify/harness/search.h"

#include <rte_common.h>

#define GROWTH 8

int weir_search_outward(weir_search_probe *probe, void *context, uint64_t guess, uint64_t limit,
			uint64_t *first)
{
	uint64_t low = 0, high = limit + 1, n = RTE_MIN(guess, limit), step = 1;

	while (low < high) {
		bool past;
		int rc = probe(context, n, &past);

		if (rc != 0)
			return rc;
		if (past)
			high = n;
		else
			low = n + 1;
		if (high > limit)
			n = RTE_MIN(n + step, limit);
		else if (low == 0)
			n -= RTE_MIN(n, step);
		else
			n = low + (high - low) / 2;
		step = RTE_MIN(step * GROWTH, limit);
	}
	*first = low;
	return 0;
}
