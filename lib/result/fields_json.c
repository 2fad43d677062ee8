/* SPDX-License-Identifier: BSD-3-Clause */
#include "result/fields_json.h"

#include <math.h>

#include "flow/report.h"

json_t *weir_quantiles_json(const struct weir_quantiles *quantiles, bool of_times)
{
	json_t *object = json_object();
	int failed = 0;

	for (unsigned int i = 0; i < WEIR_QUANTILES; i++) {
		const uint64_t value = quantiles->values[i];
		char key[sizeof("p9999_bytes")];

		snprintf(key, sizeof(key), "%s_%s", weir_quantile_names[i],
			 of_times ? "s" : "bytes");
		failed |= json_object_set_new(object, key,
					      quantiles->samples == 0 ? json_null()
					      : of_times ? json_real(weir_seconds(value))
							 : json_integer((json_int_t)value));
	}
	return weir_json_unless_failed(object, failed);
}

static json_t *value_json(enum weir_field_unit unit, const void *value)
{
	switch (unit) {
	case WEIR_UNIT_COUNT:
	case WEIR_UNIT_BPS:
		return json_integer((json_int_t)weir_counter_get(value, 0));
	case WEIR_UNIT_PS:
		return json_real(weir_seconds(weir_counter_get(value, 0)));
	case WEIR_UNIT_FLAG:
		return json_boolean(*(const bool *)value);
	case WEIR_UNIT_SHARE:
		return isfinite(*(const double *)value) ? json_real(*(const double *)value)
							: json_null();
	case WEIR_UNIT_BYTE_QUANTILES:
		return weir_quantiles_json(value, false);
	}
	return NULL;
}

json_t *weir_json_with_fields(json_t *object, enum weir_field_owner owner, const void *stats,
			      unsigned int place, bool on_switch)
{
	int failed = 0;

	WEIR_FOR_EACH_FIELD(field, owner) {
		if (weir_field_is_shown(field, place, on_switch))
			failed |= json_object_set_new_nocheck(
				object, field->name,
				value_json(field->unit, weir_field_in(field, stats)));
	}
	return weir_json_unless_failed(object, failed);
}
