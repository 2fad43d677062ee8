/* SPDX-License-Identifier: BSD-3-Clause */
/* RED marking: the probability is 0 up to Kmin, rises linearly to Pmax at Kmax, and is 1 above. */
#pragma once

#include <stdbool.h>

#include "base/rng.h"

struct weir_ecn_curve {
	uint32_t kmin_cells; /* UINT32_MAX for a class that does not mark */
	uint32_t kmax_cells;
	uint64_t pmax; /* in units of 2^-32 */
};

static inline bool weir_ecn_chooses(const struct weir_ecn_curve *curve, uint32_t depth_cells,
				    struct weir_rng *rng)
{
	if (depth_cells <= curve->kmin_cells)
		return false;
	if (depth_cells > curve->kmax_cells)
		return true;
	return (weir_rng_next(rng) >> 32) * (curve->kmax_cells - curve->kmin_cells) <
	       curve->pmax * (depth_cells - curve->kmin_cells);
}
