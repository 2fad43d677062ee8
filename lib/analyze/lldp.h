/* SPDX-License-Identifier: BSD-3-Clause */
/* The LLDP frames of a capture: one entry for each sender, and another whenever its TLVs change. */
#pragma once

#include <jansson.h>

#include "wire/lldp.h"

#define WEIR_MAX_ANNOUNCEMENTS 4096

/* All zeros is an empty one. */
struct weir_announcements {
	json_t *list;
	json_t *latest; /* by station: its last item of the list */
	uint64_t unlisted_frames; /* beyond the limit, or without memory */
};

void weir_announcements_add(struct weir_announcements *announcements, const struct weir_lldpdu *pdu,
			    uint64_t frame_number);
/* A new reference to the list; NULL without memory. */
json_t *weir_announcements_json(const struct weir_announcements *announcements);
void weir_announcements_free(struct weir_announcements *announcements);
