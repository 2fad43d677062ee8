/* SPDX-License-Identifier: BSD-3-Clause */
#include "analyze/lldp.h"

#include <glib.h>
#include <stdlib.h>

#include "result/lldp.h"
#include "result/value.h"

static bool repeats(const json_t *item, json_t *tlvs)
{
	const char *key;
	json_t *value;

	json_object_foreach(tlvs, key, value) {
		if (!json_equal(value, json_object_get(item, key)))
			return false;
	}
	return true;
}

static bool list(struct weir_announcements *announcements, const char *station, json_t *tlvs,
		 json_int_t number)
{
	json_t *item = json_object_get(announcements->latest, station);

	if (repeats(item, tlvs)) {
		json_t *frames = json_object_get(item, "frames");

		json_integer_set(frames, json_integer_value(frames) + 1);
		json_integer_set(json_object_get(item, "last_frame"), number);
		return true;
	}
	json_object_del(announcements->latest, station);
	return json_array_size(announcements->list) < WEIR_MAX_ANNOUNCEMENTS &&
	       json_object_update_new(tlvs, json_pack("{si sI sI}", "frames", 1, "first_frame",
						      number, "last_frame", number)) == 0 &&
	       json_object_set(announcements->latest, station, tlvs) == 0 &&
	       json_array_append(announcements->list, tlvs) == 0;
}

void weir_announcements_add(struct weir_announcements *announcements, const struct weir_lldpdu *pdu,
			    uint64_t frame_number)
{
	json_auto_t *tlvs = weir_lldpdu_json(pdu);
	/* Some switches send from one address at all of their ports. */
	g_autofree char *station = g_strdup_printf("%s %s", weir_result_text(tlvs, "mac"),
						   weir_result_text(tlvs, "port_id"));

	announcements->unlisted_frames +=
		!list(announcements, station, tlvs, (json_int_t)frame_number);
}

void weir_announcements_free(struct weir_announcements *announcements)
{
	json_decref(announcements->list);
	json_decref(announcements->latest);
}
