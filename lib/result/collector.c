/* SPDX-License-Identifier: BSD-3-Clause */
#include "result/collector.h"

#include <stdarg.h>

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

void weir_put_fields(struct weir_collector *collector, json_t *object, enum weir_field_owner owner,
		     const void *stats, bool on_switch)
{
	json_t *filled =
		weir_json_with_fields(json_incref(object), owner, stats, WEIR_IN_RESULT, on_switch);

	collector->failed |= filled == NULL;
	json_decref(filled);
}

void weir_put_times(struct weir_collector *collector, json_t *object, const char *key,
		    const struct weir_histogram *times_ps)
{
	const struct weir_quantiles quantiles = weir_quantiles_of(times_ps);

	weir_put(collector, object, key, weir_quantiles_json(&quantiles, true));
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
