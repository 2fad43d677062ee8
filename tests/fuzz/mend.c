/* SPDX-License-Identifier: BSD-3-Clause */
#include "mend.h"

#include <string.h>

#include "port/macsec/gcm.h"
#include "wire/fixup.h"
#include "wire/sectag.h"
#include "wire/vxlan.h"

static void fit(uint8_t *frame, uint32_t bytes)
{
	struct weir_headers h;

	/* A trimmed frame's lengths are meant to disagree. */
	if (weir_parse(frame, bytes, bytes, &h) == WEIR_FRAME_TRIMMED && h.end_at == bytes)
		return;

	uint8_t *ip = frame + h.l3_at;
	uint32_t l4_at = h.l3_at + WEIR_IPV6_BYTES;
	const uint8_t *protocol = ip + (h.ether_type == WEIR_ETHER_IPV4 ? 9 : 6);

	if (h.ether_type == WEIR_ETHER_IPV4 && h.l3_at + (uint32_t)WEIR_IPV4_BYTES <= bytes) {
		l4_at = h.l3_at + (ip[0] & 0x0f) * 4;
		weir_put16(ip + 2, bytes - h.l3_at);
	} else if (h.ether_type == WEIR_ETHER_IPV6 && l4_at <= bytes) {
		const uint32_t options_bytes = weir_ipv6_options_bytes(ip, bytes - h.l3_at);

		weir_put16(ip + 4, bytes - l4_at);
		protocol = options_bytes != 0 ? frame + l4_at : protocol;
		l4_at += options_bytes;
	} else {
		return;
	}
	if (*protocol == WEIR_IP_UDP && l4_at + WEIR_UDP_BYTES <= bytes)
		weir_put16(frame + l4_at + 4, bytes - l4_at);
}

/* Where the frame within a VXLAN packet begins, or 0. */
static uint32_t inner_at(const uint8_t *frame, uint32_t bytes)
{
	struct weir_headers h;

	if (weir_parse(frame, bytes, bytes, &h) != WEIR_FRAME_UDP ||
	    WEIR_GET(frame + h.l4_at, udp, dst_port) != WEIR_VXLAN_UDP_PORT)
		return 0;

	const uint32_t at = h.l4_at + WEIR_UDP_BYTES + WEIR_VXLAN_BYTES;

	return at + WEIR_ETHER_BYTES <= bytes ? at : 0;
}

void fix_up_frame(uint8_t *frame, uint32_t bytes, bool lengths, bool sums)
{
	struct weir_sectag tag;
	struct weir_headers h;

	/* The end of the tag stands in for the addresses of the frame within. */
	if (weir_sectag_read(frame, bytes, &tag) == WEIR_SECTAG_VALID) {
		frame += weir_sectag_data_at(tag.tci) - WEIR_ETHER_TYPE_AT;
		bytes = WEIR_ETHER_TYPE_AT + tag.data_bytes;
	}
	if (lengths)
		fit(frame, bytes);

	const uint32_t at = inner_at(frame, bytes);

	if (at != 0)
		fix_up_frame(frame + at, bytes - at, lengths, sums);
	if (sums && weir_parse(frame, bytes, bytes, &h) >= WEIR_FRAME_IP &&
	    weir_packet_can_fix_up(frame, &h))
		weir_packet_fix_up(frame, &h);
}

void seal_frame(uint8_t *frame, uint32_t bytes, const struct weir_macsec_spec *spec)
{
	struct weir_sectag tag;

	if (!spec->enabled || weir_sectag_read(frame, bytes, &tag) != WEIR_SECTAG_VALID)
		return;

	const uint32_t data_at = weir_sectag_data_at(tag.tci);
	const uint32_t secret_bytes = (tag.tci & WEIR_TCI_E) != 0 ? tag.data_bytes : 0;
	uint8_t secret[WEIR_GCM_MAX_KEY_BYTES];
	struct weir_gcm_key key;
	struct weir_gcm_message message = {
		.key = &key,
		.clear = frame,
		.clear_bytes = data_at + tag.data_bytes - secret_bytes,
		.from = frame + data_at,
		.to = frame + data_at,
		.bytes = secret_bytes,
		.tag = frame + data_at + tag.data_bytes,
	};

	memset(secret, (tag.tci & WEIR_TCI_AN_MASK) + 1, sizeof(secret));
	weir_gcm_expand(&key, secret, weir_macsec_key_bytes(spec));
	weir_put64(message.nonce,
		   weir_macsec_is_xpn(spec) ? (uint64_t)spec->peer_ssci << 32 : spec->peer_sci);
	weir_put32(message.nonce + WEIR_SCI_BYTES, tag.pn);
	weir_gcm_seal(&message, 1);
}
