/* SPDX-License-Identifier: BSD-3-Clause */
/* The LLDP frames of a capture: one entry for each sender, and another whenever its TLVs change. */
#pragma once

#include <jansson.h>

#include "wire/lldp.h"

#define WEIR_MAX_ANNOUNCEMENTS 4096

struct weir_announcements {
	json_t *list;
	json_t *latest; /* by station: its last item of the list */
	uint64_t unlisted_frames; /* beyond the limit */
};

void weir_announcements_add(struct weir_announcements *announcements, const struct weir_lldpdu *pdu,
			    uint64_t frame_number);

void weir_announcements_free(struct weir_announcements *announcements);
