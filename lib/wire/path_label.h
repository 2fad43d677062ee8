/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What the routers of a dragonfly or a torus tell each other about a packet. It takes the place of
 * the source MAC, which each router writes anyway and the ICRC does not cover, so it adds no byte:
 *
 *   0e : 77 : the DSCP that its host gave it : its virtual channel : its waypoint, in two bytes
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define WEIR_PATH_LABEL_PREFIX UINT64_C(0x0e77) /* a locally administered unicast address */
#define WEIR_NO_WAYPOINT UINT16_MAX

struct weir_path_label {
	uint8_t dscp;
	uint8_t channel;
	uint16_t waypoint;
};

static inline uint64_t weir_path_label_mac(struct weir_path_label label)
{
	return WEIR_PATH_LABEL_PREFIX << 32 | (uint64_t)label.dscp << 24 |
	       (uint64_t)label.channel << 16 | label.waypoint;
}

/* Returns false, and leaves `label` alone, for any other MAC. */
static inline bool weir_path_label_read(uint64_t mac, struct weir_path_label *label)
{
	if (mac >> 32 != WEIR_PATH_LABEL_PREFIX)
		return false;
	*label = (struct weir_path_label){mac >> 24 & 0x3f, mac >> 16 & 0x0f, (uint16_t)mac};
	return true;
}
