/* SPDX-License-Identifier: BSD-3-Clause */
#include "capture/record.h"

#include <pcap/pcap.h>
#include <pcap/sll.h>

#include "base/macros.h"
#include "capture/wrappers.h"
#include "flow/flow.h"
#include "wire/uet.h"

#define LINKTYPE_RAW 101

static const struct layout {
	int link_type;
	uint8_t bytes; /* 0 for bare IP */
	uint8_t type_at;
	uint8_t src_mac_at;
	/* Eight bytes that hold the direction, and in version 2 the interface. */
	uint8_t source_at;
	uint64_t source_mask;
} layouts[] = {
	{DLT_EN10MB, WEIR_ETHER_BYTES, WEIR_ETHER_TYPE_AT, WEIR_OFFSET(ether, src), 0, 0},
	{DLT_LINUX_SLL, SLL_HDR_LEN, offsetof(struct sll_header, sll_protocol),
	 offsetof(struct sll_header, sll_addr), offsetof(struct sll_header, sll_pkttype),
	 UINT64_C(0xffff) << 48},
	{DLT_LINUX_SLL2, SLL2_HDR_LEN, offsetof(struct sll2_header, sll2_protocol),
	 offsetof(struct sll2_header, sll2_addr), offsetof(struct sll2_header, sll2_if_index),
	 UINT64_MAX},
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

int weir_link_type_from_file(uint32_t link_type)
{
	return link_type == LINKTYPE_RAW ? DLT_RAW : (int)link_type;
}

int weir_link_type_check(int link_type, struct weir_error *err)
{
	if (link_type == DLT_ERF || find_layout(link_type) != NULL)
		return 0;
	return WEIR_FAIL(err, EINVAL,
			 "its link type is %s; weir reads Ethernet, ERF, Linux cooked and raw IP",
			 pcap_datalink_val_to_description_or_dlt(link_type));
}

bool weir_link_type_is_ethernet(int link_type)
{
	return link_type == DLT_EN10MB;
}

/* Sets ether_type, tci and l3_at. Returns false if the header is cut short. */
static bool read_link_header(struct weir_record *record, const struct layout *layout)
{
	struct weir_parsed_record *parsed = &record->parsed;
	struct weir_headers *h = &parsed->headers;
	const uint8_t *frame = record->frame;

	*h = (struct weir_headers){.tci = -1, .l3_at = layout->bytes};
	parsed->src_mac = parsed->outer_vlan = 0;
	if (record->held_bytes == 0 || record->held_bytes < layout->bytes)
		return false;
	if (layout->bytes == 0) {
		h->ether_type = weir_ip_version(frame) == 6 ? WEIR_ETHER_IPV6 : WEIR_ETHER_IPV4;
		return true;
	}
	if (layout->source_mask != 0)
		weir_record_add_source(record,
				       weir_get64(frame + layout->source_at) & layout->source_mask);
	parsed->src_mac = weir_get_mac(frame + layout->src_mac_at);
	h->ether_type = weir_get16(frame + layout->type_at);
	return weir_read_tags(frame, record->held_bytes, h, &parsed->outer_vlan);
}

/*
 * A mirror that trims frames leaves their headers alone, so the packet's own length is the true
 * one. That is believed if the mirror says that it trimmed, or of RoCE or UET whose other lengths
 * agree.
 */
static void restore_length(struct weir_record *record)
{
	struct weir_parsed_record *parsed = &record->parsed;
	struct weir_headers h = parsed->headers;
	const enum weir_frame_kind kind =
		weir_parse_observed(record->frame, record->held_bytes, UINT16_MAX, &h);
	const bool is_uet = kind == WEIR_FRAME_UDP &&
			    WEIR_GET(record->frame + h.l4_at, udp, dst_port) == WEIR_UET_UDP_PORT;

	if (h.end_at > record->frame_bytes &&
	    (parsed->is_trimmed || is_uet || (h.bth_at != 0 && h.payload_at != 0))) {
		parsed->is_trimmed = true;
		parsed->kind = kind;
		parsed->headers = h;
		record->frame_bytes = h.end_at;
	}
}

/* Returns WEIR_UNWRAPPED if the record has become that of a frame inside. */
static enum weir_unwrapping parse_layer(struct weir_record *record, bool opens_overlays)
{
	const struct layout *layout = find_layout(record->link_type);
	struct weir_parsed_record *parsed = &record->parsed;
	struct weir_headers *h = &parsed->headers;

	if (layout == NULL)
		return record->link_type == DLT_ERF ? weir_unwrap_erf(record) : WEIR_WRAPS_FOREIGN;
	if (!read_link_header(record, layout))
		return WEIR_WRAPPER_CUT;
	parsed->kind =
		weir_parse_observed(record->frame, record->held_bytes, record->frame_bytes, h);
	if (parsed->kind == WEIR_FRAME_ROCE)
		return WEIR_NOT_WRAPPED;
	if (parsed->kind == WEIR_FRAME_OTHER)
		return weir_unwrap_stamp(record, h->tci < 0 ? layout->type_at
							    : h->l3_at - sizeof(h->ether_type));

	const enum weir_unwrapping outcome = weir_unwrap_tunnel(record, opens_overlays);

	if (outcome == WEIR_NOT_WRAPPED && parsed->kind == WEIR_FRAME_MALFORMED)
		restore_length(record);
	return outcome;
}

/* As the end of a tunnel does (RFC 6040): an ECN-capable packet takes over the outer mark. */
static void take_outer_mark(struct weir_record *record)
{
	struct weir_headers *h = &record->parsed.headers;

	if (record->parsed.kind < WEIR_FRAME_IP ||
	    (h->traffic_class & WEIR_ECN_MASK) == WEIR_ECN_NOT_ECT ||
	    (h->traffic_class & WEIR_ECN_MASK) == WEIR_ECN_CE)
		return;
	weir_ip_mark(record->frame + h->l3_at);
	h->traffic_class |= WEIR_ECN_CE;
}

void weir_record_parse(struct weir_record *record, bool opens_overlays)
{
	static const enum weir_record_state states[] = {
		[WEIR_NOT_WRAPPED] = WEIR_RECORD_PARSED,
		[WEIR_UNWRAPPED] = WEIR_RECORD_OVERNESTED,
		[WEIR_WRAPPER_CUT] = WEIR_RECORD_CUT,
		[WEIR_WRAPS_FOREIGN] = WEIR_RECORD_FOREIGN,
	};
	enum weir_unwrapping outcome = WEIR_UNWRAPPED;

	record->parsed = (struct weir_parsed_record){0};
	for (int depth = 0; outcome == WEIR_UNWRAPPED && depth <= WEIR_MAX_WRAPPERS; depth++)
		outcome = parse_layer(record, opens_overlays);
	record->parsed.state = states[outcome];
	if (record->parsed.has_outer_mark && outcome == WEIR_NOT_WRAPPED)
		take_outer_mark(record);
}
