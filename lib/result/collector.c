/* SPDX-License-Identifier: BSD-3-Clause */
#include "result/collector.h"

#include <stdarg.h>

#include "base/macros.h"

void weir_put(struct weir_collector *collector, json_t *object, const char *key, json_t *value)
{
	collector->failed |= json_object_set_new(object, key, value) != 0;
}

void weir_put_count(struct weir_collector *collector, json_t *object, const char *key,
		    uint64_t count)
{
	weir_put(collector, object, key, json_integer((json_int_t)count));
}

void weir_put_count_if(struct weir_collector *c, json_t *object, const char *key, bool observed,
		       uint64_t count)
{
	weir_put(c, object, key, observed ? json_integer((json_int_t)count) : json_null());
}

void weir_put_real(struct weir_collector *collector, json_t *object, const char *key, double value)
{
	weir_put(collector, object, key, isfinite(value) ? json_real(value) : json_null());
}

json_t *weir_put_object(struct weir_collector *collector, json_t *object, const char *key)
{
	weir_put(collector, object, key, json_object());
	return json_object_get(object, key);
}

void weir_put_counters(struct weir_collector *collector, json_t *object,
		       const struct weir_counter_list *list, const void *counters)
{
	for (size_t i = 0; i < list->count; i++)
		weir_put_count(collector, object, list->info[i].name,
			       weir_counter_get(counters, i));
}

void weir_put_histogram(struct weir_collector *collector, json_t *object, const char *key,
			const struct weir_histogram *histogram, enum weir_sample_unit unit)
{
	static const struct {
		const char *name;
		uint32_t ppm;
	} points[] = {{"min", 0},      {"mean", 0},	 {"p50", 500000},   {"p95", 950000},
		      {"p99", 990000}, {"p999", 999000}, {"p9999", 999900}, {"max", 1000000}};
	json_t *summary = weir_put_object(collector, object, key);

	for (size_t i = 0; i < WEIR_DIM(points); i++) {
		char name[sizeof("p9999_bytes")];

		snprintf(name, sizeof(name), "%s_%s", points[i].name,
			 unit == WEIR_SAMPLE_PS ? "s" : "bytes");
		if (histogram->count == 0) {
			weir_put(collector, summary, name, json_null());
			continue;
		}

		uint64_t value = i == 0	  ? weir_histogram_min(histogram)
				 : i == 1 ? weir_histogram_mean(histogram)
					  : weir_histogram_quantile(histogram, points[i].ppm);

		if (unit == WEIR_SAMPLE_PS)
			weir_put_real(collector, summary, name, weir_seconds(value));
		else
			weir_put_count(collector, summary, name, value);
	}
}

void weir_add_shortfall(struct weir_collector *collector, const char *kind, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	json_t *text = json_vsprintf(format, args);
	va_end(args);

	collector->failed |=
		json_array_append_new(collector->shortfalls,
				      json_pack("{s:s, s:o}", "kind", kind, "text", text)) != 0;
}
