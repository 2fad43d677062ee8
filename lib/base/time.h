/* SPDX-License-Identifier: BSD-3-Clause */
/* Time and rates. Time is picoseconds from the start of a run; 64 bits hold 213 days of them. */
#pragma once

#include <stdint.h>

#define WEIR_NS UINT64_C(1000)
#define WEIR_US (1000 * WEIR_NS)
#define WEIR_MS (1000 * WEIR_US)
#define WEIR_S (1000 * WEIR_MS)
#define WEIR_NEVER UINT64_MAX

static inline double weir_seconds(uint64_t time_ps)
{
	return (double)time_ps / (double)WEIR_S;
}

/* time_ps - span_ps, or 0 if that would be negative. */
static inline uint64_t weir_time_before(uint64_t time_ps, uint64_t span_ps)
{
	return time_ps > span_ps ? time_ps - span_ps : 0;
}

/* a * b / c without overflow in the product, rounded down. */
static inline uint64_t weir_muldiv(uint64_t a, uint64_t b, uint64_t c)
{
	return (uint64_t)((unsigned __int128)a * b / c);
}

/* How long `bytes` take at `rate_bps`, rounded down. */
static inline uint64_t weir_bytes_to_ps(uint64_t bytes, uint64_t rate_bps)
{
	return weir_muldiv(bytes, 8 * WEIR_S, rate_bps);
}

/* How many bytes pass in `span_ps` at `rate_bps`, rounded down. */
static inline uint64_t weir_ps_to_bytes(uint64_t span_ps, uint64_t rate_bps)
{
	return weir_muldiv(span_ps, rate_bps, 8 * WEIR_S);
}
