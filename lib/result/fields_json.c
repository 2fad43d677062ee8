/* SPDX-License-Identifier: BSD-3-Clause */
#include "result/fields_json.h"

#include "result/put.h"

static json_t *quantiles_json(const struct weir_quantiles *quantiles, bool of_times)
{
	json_t *object = json_object();

	for (unsigned int i = 0; i < WEIR_QUANTILES; i++) {
		const uint64_t value = quantiles->values[i];
		char key[sizeof("p9999_bytes")];

		snprintf(key, sizeof(key), "%s_%s", weir_quantile_names[i],
			 of_times ? "s" : "bytes");
		if (of_times)
			weir_put_real(object, key,
				      quantiles->samples > 0 ? weir_seconds(value) : NAN);
		else
			weir_put_count_if(object, key, quantiles->samples > 0, value);
	}
	return object;
}

void weir_put_times(json_t *object, const char *key, const struct weir_histogram *times_ps)
{
	const struct weir_quantiles quantiles = weir_quantiles_of(times_ps);

	weir_put(object, key, quantiles_json(&quantiles, true));
}

static json_t *value_json(enum weir_field_unit unit, const void *value, json_t *zero)
{
	switch (unit) {
	case WEIR_UNIT_COUNT:
	case WEIR_UNIT_BPS:
		return weir_counter_get(value, 0) == 0
			       ? json_incref(zero)
			       : json_integer((json_int_t)weir_counter_get(value, 0));
	case WEIR_UNIT_PS:
		return json_real(weir_seconds(weir_counter_get(value, 0)));
	case WEIR_UNIT_FLAG:
		return json_boolean(*(const bool *)value);
	case WEIR_UNIT_SHARE:
		return json_real(*(const double *)value);
	case WEIR_UNIT_BYTE_QUANTILES:
		return quantiles_json(value, false);
	}
	return NULL;
}

json_t *weir_json_with_fields(json_t *object, enum weir_field_owner owner, const void *stats,
			      unsigned int place, bool on_switch)
{
	/* Most counts are zero, and sharing one value among them saves memory. */
	json_auto_t *zero = json_integer(0);

	WEIR_FOR_EACH_FIELD(field, owner) {
		if (weir_field_is_shown(field, place, on_switch))
			weir_put(object, field->name,
				 value_json(field->unit, weir_field_in(field, stats), zero));
	}
	return object;
}
