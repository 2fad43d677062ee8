/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A log-linear histogram: 128 buckets to each power of two, so a quantile is within 0.8% of a
 * recorded value. The least, the greatest and the sum are exact. All zeros is an empty histogram.
 */
#pragma once

#include <stdint.h>

#define WEIR_HISTOGRAM_SUB_BITS 7
#define WEIR_HISTOGRAM_BUCKETS ((65 - WEIR_HISTOGRAM_SUB_BITS) << WEIR_HISTOGRAM_SUB_BITS)

struct weir_histogram {
	unsigned __int128 sum;
	uint64_t count;
	uint64_t max;
	uint64_t inverted_min; /* ~min, so that zero means none yet */
	uint64_t buckets[WEIR_HISTOGRAM_BUCKETS];
};

static inline uint64_t weir_histogram_bucket(uint64_t value)
{
	unsigned int shift = 63 - WEIR_HISTOGRAM_SUB_BITS -
			     __builtin_clzll(value | (1U << WEIR_HISTOGRAM_SUB_BITS));

	return (shift << WEIR_HISTOGRAM_SUB_BITS) + (value >> shift);
}

static inline void weir_histogram_add(struct weir_histogram *histogram, uint64_t value)
{
	histogram->buckets[weir_histogram_bucket(value)]++;
	histogram->count++;
	histogram->sum += value;
	if (value > histogram->max)
		histogram->max = value;
	if (~value > histogram->inverted_min)
		histogram->inverted_min = ~value;
}

/* Adds at least one value, and returns the greatest. It is quickest if they are close together. */
uint64_t weir_histogram_add_burst(struct weir_histogram *histogram, const uint64_t *values,
				  unsigned int count);
void weir_histogram_merge(struct weir_histogram *sum, const struct weir_histogram *part);

/* These three need at least one recorded value. */
uint64_t weir_histogram_min(const struct weir_histogram *histogram);
uint64_t weir_histogram_mean(const struct weir_histogram *histogram);
/* The value that `ppm` millionths of the recorded values do not exceed. */
uint64_t weir_histogram_quantile(const struct weir_histogram *histogram, uint32_t ppm);
