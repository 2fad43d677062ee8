/* SPDX-License-Identifier: BSD-3-Clause */
#include "result/uplinks.h"

#include <math.h>
#include <string.h>

#include "base/units.h"
#include "result/value.h"

/* Ratios that differ by less than this are printed alike. */
#define SAME_RATIO 0.002

void weir_uplinks_add(json_t *object, const struct weir_lab *lab)
{
	const struct weir_oversubscription_spec *spec = &lab->oversubscription;

	if (spec->asked == 0)
		return;
	json_object_set_new(object, "uplinks",
			    json_pack("{s:s, s:i, s:I, s:f, s:f}", "changed",
				      spec->sets_speed ? "speed" : "number", "per_leaf",
				      (int)spec->uplinks, "speed_bps",
				      (json_int_t)spec->uplink_speed_bps, "oversubscription",
				      (double)spec->downlinks_bps / spec->uplinks /
					      (double)spec->uplink_speed_bps,
				      "asked_oversubscription", spec->asked));
}

void weir_uplinks_write(const json_t *object, int heading_width, FILE *out)
{
	const json_t *uplinks = json_object_get(object, "uplinks");
	char text[WEIR_QUANTITY_BYTES];

	if (!json_is_object(uplinks))
		return;

	const double asked = weir_result_real(uplinks, "asked_oversubscription");
	const double ratio = weir_result_real(uplinks, "oversubscription");
	const double count = weir_result_real(uplinks, "per_leaf");
	const char *speed = weir_format_rate(weir_result_real(uplinks, "speed_bps"), text);

	fprintf(out, "%-*soversubscription %.4g:1 ", heading_width, "Uplinks", asked);
	if (strcmp(weir_result_text(uplinks, "changed"), "speed") == 0)
		fprintf(out,
			"set their speed to %s, since the lab fixes their number at %.0f per leaf",
			speed, count);
	else
		fprintf(out, "set their number to %.0f per leaf, each of %s", count, speed);
	if (fabs(ratio / asked - 1) > SAME_RATIO)
		fprintf(out, "; rounded to whole links, the ratio is %.3g:1", ratio);
	fputc('\n', out);
}
