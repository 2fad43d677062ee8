/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Adding keys to the objects of a result. None of these reports a lack of memory, because main()
 * gives jansson GLib's allocator, which ends the process instead.
 */
#pragma once

#include <jansson.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>

/* Takes over the value, and returns it. NULL, which jansson makes of a NAN, is stored as null. */
static inline json_t *weir_put(json_t *object, const char *key, json_t *value)
{
	value = value ?: json_null();
	json_object_set_new(object, key, value);
	return value;
}

static inline json_t *weir_put_object(json_t *object, const char *key)
{
	return weir_put(object, key, json_object());
}

/* NAN and infinities become null. */
static inline void weir_put_real(json_t *object, const char *key, double value)
{
	weir_put(object, key, json_real(value));
}

static inline void weir_put_count(json_t *object, const char *key, uint64_t count)
{
	weir_put(object, key, json_integer((json_int_t)count));
}

/* Null unless it was observed. */
static inline void weir_put_count_if(json_t *object, const char *key, bool observed, uint64_t count)
{
	weir_put(object, key, observed ? json_integer((json_int_t)count) : NULL);
}
