/* SPDX-License-Identifier: BSD-3-Clause */
#include "base/histogram.h"

#include <sys/param.h>

#include "base/macros.h"

uint64_t weir_histogram_add_burst(struct weir_histogram *histogram, const uint64_t *values,
				  unsigned int count)
{
	unsigned __int128 sum = 0;
	uint64_t min = UINT64_MAX, max = 0;

	for (unsigned int i = 0; i < count; i++) {
		sum += values[i];
		min = MIN(min, values[i]);
		max = MAX(max, values[i]);
	}
	if (weir_histogram_bucket(min) == weir_histogram_bucket(max)) {
		histogram->buckets[weir_histogram_bucket(min)] += count;
	} else {
		for (unsigned int i = 0; i < count; i++)
			histogram->buckets[weir_histogram_bucket(values[i])]++;
	}
	histogram->count += count;
	histogram->sum += sum;
	histogram->max = MAX(histogram->max, max);
	histogram->inverted_min = MAX(histogram->inverted_min, ~min);
	return max;
}

void weir_histogram_merge(struct weir_histogram *sum, const struct weir_histogram *part)
{
	if (part->count == 0)
		return;
	for (uint64_t i = weir_histogram_bucket(weir_histogram_min(part));
	     i <= weir_histogram_bucket(part->max); i++)
		sum->buckets[i] += part->buckets[i];
	sum->count += part->count;
	sum->sum += part->sum;
	sum->max = MAX(sum->max, part->max);
	sum->inverted_min = MAX(sum->inverted_min, part->inverted_min);
}

uint64_t weir_histogram_min(const struct weir_histogram *histogram)
{
	return ~histogram->inverted_min;
}

uint64_t weir_histogram_mean(const struct weir_histogram *histogram)
{
	return (uint64_t)(histogram->sum / histogram->count);
}

static uint64_t bucket_top(unsigned int bucket)
{
	unsigned int octave = bucket >> WEIR_HISTOGRAM_SUB_BITS;
	unsigned int shift = octave > 0 ? octave - 1 : 0;
	uint64_t bottom = (uint64_t)(bucket - (shift << WEIR_HISTOGRAM_SUB_BITS)) << shift;

	return bottom + ((UINT64_C(1) << shift) - 1);
}

uint64_t weir_histogram_quantile(const struct weir_histogram *histogram, uint32_t ppm)
{
	uint64_t rank = (uint64_t)WEIR_DIV_CEIL((unsigned __int128)histogram->count * ppm, 1000000);
	uint64_t seen = 0;

	for (uint64_t i = weir_histogram_bucket(weir_histogram_min(histogram));
	     i < weir_histogram_bucket(histogram->max); i++) {
		seen += histogram->buckets[i];
		if (seen > 0 && seen >= rank)
			return bucket_top((unsigned int)i);
	}
	return histogram->max;
}
