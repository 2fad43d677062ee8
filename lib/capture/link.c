/* SPDX-License-Identifier: BSD-3-Clause */
#include "capture/link.h"

#include <pcap/dlt.h>
#include <pcap/sll.h>

#include "base/macros.h"
#include "flow/flow.h"

static const struct layout {
	int link_type;
	uint8_t bytes; /* 0 for bare IP */
	uint8_t type_at;
	uint8_t src_mac_at;
} layouts[] = {
	{DLT_EN10MB, WEIR_ETHER_BYTES, WEIR_ETHER_TYPE_AT, WEIR_OFFSET(ether, src)},
	{DLT_LINUX_SLL, SLL_HDR_LEN, offsetof(struct sll_header, sll_protocol),
	 offsetof(struct sll_header, sll_addr)},
	{DLT_LINUX_SLL2, SLL2_HDR_LEN, offsetof(struct sll2_header, sll2_protocol),
	 offsetof(struct sll2_header, sll2_addr)},
	{.link_type = DLT_RAW},
	{.link_type = DLT_IPV4},
	{.link_type = DLT_IPV6},
};

static const struct layout *find_layout(int link_type)
{
	for (size_t i = 0; i < WEIR_DIM(layouts); i++) {
		if (layouts[i].link_type == link_type)
			return &layouts[i];
	}
	return NULL;
}

bool weir_link_type_known(int link_type)
{
	return find_layout(link_type) != NULL;
}

bool weir_link_type_is_ethernet(int link_type)
{
	return link_type == DLT_EN10MB;
}

bool weir_link_header_read(const struct weir_record *record, struct weir_link_header *link,
			   struct weir_headers *h)
{
	const struct layout *layout = find_layout(record->link_type);
	const uint8_t *frame = record->frame;

	*link = (struct weir_link_header){0};
	*h = (struct weir_headers){.tci = -1, .l3_at = layout->bytes};
	if (record->held_bytes == 0 || record->held_bytes < layout->bytes)
		return false;
	if (layout->bytes == 0) {
		h->ether_type = weir_ip_version(frame) == 6 ? WEIR_ETHER_IPV6 : WEIR_ETHER_IPV4;
		return true;
	}
	link->src_mac = weir_get_mac(frame + layout->src_mac_at);
	h->ether_type = weir_get16(frame + layout->type_at);
	return weir_read_tags(frame, record->held_bytes, h, &link->outer_vlan);
}
