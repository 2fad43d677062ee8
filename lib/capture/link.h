/* SPDX-License-Identifier: BSD-3-Clause */
/* The link-layer headers that a capture may put before a packet. */
#pragma once

#include "wire/parse.h"

/* One frame of a capture file. */
struct weir_record {
	int link_type; /* a DLT_ of libpcap */
	const uint8_t *frame;
	uint32_t held_bytes;
	uint32_t frame_bytes; /* more than held_bytes under a short snap length */
	uint64_t time_ns;
};

struct weir_link_header {
	uint64_t src_mac; /* 0 if the link type has none */
	uint16_t outer_vlan;
};

bool weir_link_type_known(int link_type);
bool weir_link_type_is_ethernet(int link_type);

/* Sets ether_type, tci and l3_at for weir_parse_l3(). Returns false if the header is cut short. */
bool weir_link_header_read(const struct weir_record *record, struct weir_link_header *link,
			   struct weir_headers *h);
