/* SPDX-License-Identifier: BSD-3-Clause */
#include "wire/lldp.h"

#include <sys/param.h>

enum tlv_type {
	TLV_END,
	TLV_CHASSIS,
	TLV_PORT,
	TLV_TTL,
	TLV_PORT_DESCRIPTION,
	TLV_SYSTEM_NAME,
	TLV_SYSTEM_DESCRIPTION,
	TLV_CAPABILITIES,
	TLV_MANAGEMENT,
	TLV_ORGANIZATION = 127,
};

#define TLV_HEADER_BYTES 2
#define TLV_LENGTH_BITS 9

/* An organization's TLV begins with its OUI and a subtype. */
#define KIND_BYTES 4
#define KIND_ETS 0x0080c209
#define KIND_RECOMMENDATION 0x0080c20a
#define KIND_PFC 0x0080c20b
#define KIND_APPLICATIONS 0x0080c20c
#define KIND_CIN 0x001b2101
#define KIND_CEE 0x001b2102

#define ETS_BYTES sizeof(struct weir_ets_header)
#define PFC_BYTES sizeof(struct weir_dcbx_pfc_header)
#define APPLICATION_BYTES sizeof(struct weir_application_header)
#define WILLING 0x80
#define SECOND_FLAG 0x40

#define FAMILY_IPV4 1
#define FAMILY_IPV6 2
#define INTERFACE_UNKNOWN 1
/* After the address: how interfaces are numbered, a number, and the length of an OID. */
#define MANAGEMENT_TAIL_BYTES 6

/* The values of TLVs. In a DCBX TLV, these follow the OUI and the subtype. */
struct weir_capabilities_header {
	uint16_t supported, enabled;
};

struct weir_management_header {
	uint8_t length, family, address[]; /* the length counts the family */
};

struct weir_ets_header {
	uint8_t flags;
	uint32_t classes; /* four bits for each priority, from the top */
	uint8_t percents[WEIR_ETS_CLASSES], algorithms[WEIR_ETS_CLASSES];
} __attribute__((packed));

struct weir_dcbx_pfc_header {
	uint8_t flags, enabled;
};

struct weir_application_header {
	uint8_t priority_selector;
	uint16_t protocol;
} __attribute__((packed));

void weir_lldp_text_set(struct weir_lldp_text *text, const void *bytes, size_t length)
{
	text->length = (uint8_t)MIN(length, sizeof(text->bytes));
	memcpy(text->bytes, bytes, text->length);
}

struct weir_ip weir_lldp_address(const uint8_t *at, uint32_t bytes)
{
	if (bytes == 1 + 4 && at[0] == FAMILY_IPV4)
		return weir_ip_read(at + 1, 4);
	if (bytes == 1 + 16 && at[0] == FAMILY_IPV6)
		return weir_ip_read(at + 1, 6);
	return (struct weir_ip){0};
}

static bool read_id(const uint8_t *value, uint32_t bytes, struct weir_lldp_id *id)
{
	if (bytes < 2 || bytes > 1 + WEIR_LLDP_TEXT_BYTES)
		return false;
	id->subtype = value[0];
	weir_lldp_text_set(&id->text, value + 1, bytes - 1);
	return true;
}

static void read_ets(const uint8_t *at, struct weir_ets *ets)
{
	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++)
		ets->classes[p] = WEIR_GET(at, ets, classes) >> (28 - 4 * p) & 0x0f;
	memcpy(ets->percents, WEIR_FIELD(at, ets, percents), WEIR_ETS_CLASSES);
	memcpy(ets->algorithms, WEIR_FIELD(at, ets, algorithms), WEIR_ETS_CLASSES);
}

static void read_applications(const uint8_t *at, uint32_t bytes, struct weir_lldpdu *pdu)
{
	pdu->has_applications = true;
	for (uint32_t i = 0;
	     i + APPLICATION_BYTES <= bytes && pdu->application_count < WEIR_LLDP_MAX_APPLICATIONS;
	     i += APPLICATION_BYTES)
		pdu->applications[pdu->application_count++] = (struct weir_application){
			WEIR_GET(at + i, application, priority_selector) >> 5,
			WEIR_GET(at + i, application, priority_selector) & 0x07,
			WEIR_GET(at + i, application, protocol)};
}

/* A TLV may be longer than this version of the standard knows (802.1AB, 6.6.1). */
static void read_dcbx(uint32_t kind, const uint8_t *at, uint32_t bytes, struct weir_lldpdu *pdu)
{
	if (kind == KIND_ETS && bytes >= ETS_BYTES) {
		pdu->has_ets = true;
		pdu->ets_willing = (WEIR_GET(at, ets, flags) & WILLING) != 0;
		pdu->credit_shaper = (WEIR_GET(at, ets, flags) & SECOND_FLAG) != 0;
		pdu->max_classes = (WEIR_GET(at, ets, flags) & 0x07) ?: WEIR_ETS_CLASSES;
		read_ets(at, &pdu->ets);
	} else if (kind == KIND_RECOMMENDATION && bytes >= ETS_BYTES) {
		pdu->has_recommendation = true;
		read_ets(at, &pdu->recommendation);
	} else if (kind == KIND_PFC && bytes >= PFC_BYTES) {
		pdu->has_pfc = true;
		pdu->pfc_willing = (WEIR_GET(at, dcbx_pfc, flags) & WILLING) != 0;
		pdu->macsec_bypass = (WEIR_GET(at, dcbx_pfc, flags) & SECOND_FLAG) != 0;
		pdu->max_pfc_classes = WEIR_GET(at, dcbx_pfc, flags) & 0x0f;
		pdu->pfc = WEIR_GET(at, dcbx_pfc, enabled);
	} else if (kind == KIND_APPLICATIONS && bytes >= 1) {
		read_applications(at + 1, bytes - 1, pdu);
	} else if (kind == KIND_CIN || kind == KIND_CEE) {
		pdu->has_cee = true;
	}
}

static bool read_tlv(unsigned int type, const uint8_t *value, uint32_t bytes,
		     struct weir_lldpdu *pdu)
{
	switch (type) {
	case TLV_CHASSIS:
		return read_id(value, bytes, &pdu->chassis);
	case TLV_PORT:
		return read_id(value, bytes, &pdu->port);
	case TLV_TTL:
		pdu->ttl_s = bytes >= 2 ? weir_get16(value) : 0;
		return bytes >= 2;
	case TLV_PORT_DESCRIPTION:
		weir_lldp_text_set(&pdu->port_description, value, bytes);
		break;
	case TLV_SYSTEM_NAME:
		weir_lldp_text_set(&pdu->system_name, value, bytes);
		break;
	case TLV_SYSTEM_DESCRIPTION:
		weir_lldp_text_set(&pdu->system_description, value, bytes);
		break;
	case TLV_CAPABILITIES:
		if (bytes >= sizeof(struct weir_capabilities_header))
			pdu->capabilities = WEIR_GET(value, capabilities, enabled);
		break;
	case TLV_MANAGEMENT:
		if (pdu->management.version == 0 && bytes > 0 &&
		    WEIR_GET(value, management, length) < bytes)
			pdu->management = weir_lldp_address(WEIR_FIELD(value, management, family),
							    WEIR_GET(value, management, length));
		break;
	case TLV_ORGANIZATION:
		if (bytes >= KIND_BYTES)
			read_dcbx(weir_get32(value), value + KIND_BYTES, bytes - KIND_BYTES, pdu);
		break;
	default:
		break;
	}
	return true;
}

bool weir_lldp_read(const uint8_t *tlvs, uint32_t bytes, uint64_t src_mac, struct weir_lldpdu *pdu)
{
	unsigned int count = 0;

	memset(pdu, 0, sizeof(*pdu));
	pdu->src_mac = src_mac;
	for (uint32_t at = 0; bytes - at >= TLV_HEADER_BYTES;) {
		const unsigned int type = weir_get16(tlvs + at) >> TLV_LENGTH_BITS;
		const uint32_t length = weir_get16(tlvs + at) % (1U << TLV_LENGTH_BITS);

		if (type == TLV_END)
			break;
		at += TLV_HEADER_BYTES;
		count++;
		if (length > bytes - at || (MIN(type, count) <= TLV_TTL && type != count) ||
		    !read_tlv(type, tlvs + at, length, pdu))
			return false;
		at += length;
	}
	return count >= TLV_TTL;
}

/* Appends a TLV of zeros, and returns its value. */
static uint8_t *add_tlv(uint8_t **end, enum tlv_type type, uint32_t bytes)
{
	uint8_t *value = *end + TLV_HEADER_BYTES;

	weir_put16(*end, (uint16_t)(type << TLV_LENGTH_BITS | bytes));
	*end = value + bytes;
	return memset(value, 0, bytes);
}

static uint8_t *add_dcbx(uint8_t **end, uint32_t kind, uint32_t bytes)
{
	uint8_t *value = add_tlv(end, TLV_ORGANIZATION, KIND_BYTES + bytes);

	weir_put32(value, kind);
	return value + KIND_BYTES;
}

static void add_id(uint8_t **end, enum tlv_type type, const struct weir_lldp_id *id)
{
	uint8_t *value = add_tlv(end, type, 1U + id->text.length);

	value[0] = id->subtype;
	memcpy(value + 1, id->text.bytes, id->text.length);
}

static void add_text(uint8_t **end, enum tlv_type type, const struct weir_lldp_text *text)
{
	if (text->length > 0)
		memcpy(add_tlv(end, type, text->length), text->bytes, text->length);
}

static void add_management(uint8_t **end, const struct weir_ip *ip)
{
	const uint32_t bytes = weir_ip_bytes(ip);
	uint8_t *value = add_tlv(end, TLV_MANAGEMENT,
				 WEIR_OFFSET(management, address) + bytes + MANAGEMENT_TAIL_BYTES);

	WEIR_PUT(value, management, length, 1 + bytes);
	WEIR_PUT(value, management, family, ip->version == 4 ? FAMILY_IPV4 : FAMILY_IPV6);
	memcpy(WEIR_FIELD(value, management, address), ip->bytes, bytes);
	WEIR_FIELD(value, management, address)[bytes] = INTERFACE_UNKNOWN;
}

static void add_ets(uint8_t **end, uint32_t kind, unsigned int flags, const struct weir_ets *ets)
{
	uint8_t *at = add_dcbx(end, kind, ETS_BYTES);

	WEIR_PUT(at, ets, flags, flags);
	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++)
		WEIR_FIELD(at, ets, classes)[p / 2] |= ets->classes[p] << (p % 2 == 0 ? 4 : 0);
	memcpy(WEIR_FIELD(at, ets, percents), ets->percents, WEIR_ETS_CLASSES);
	memcpy(WEIR_FIELD(at, ets, algorithms), ets->algorithms, WEIR_ETS_CLASSES);
}

static void add_applications(uint8_t **end, const struct weir_lldpdu *pdu)
{
	uint8_t *at =
		add_dcbx(end, KIND_APPLICATIONS, 1 + APPLICATION_BYTES * pdu->application_count) +
		1;

	for (unsigned int i = 0; i < pdu->application_count; i++, at += APPLICATION_BYTES) {
		WEIR_PUT(at, application, priority_selector,
			 pdu->applications[i].priority << 5 | pdu->applications[i].selector);
		WEIR_PUT(at, application, protocol, pdu->applications[i].protocol);
	}
}

uint32_t weir_lldp_write(uint8_t *frame, const struct weir_lldpdu *pdu)
{
	memset(frame, 0, WEIR_MIN_FRAME_BYTES);

	uint8_t *end =
		frame + weir_ether_write(frame, WEIR_LLDP_MAC, pdu->src_mac, -1, WEIR_ETHER_LLDP);

	add_id(&end, TLV_CHASSIS, &pdu->chassis);
	add_id(&end, TLV_PORT, &pdu->port);
	weir_put16(add_tlv(&end, TLV_TTL, 2), pdu->ttl_s);
	add_text(&end, TLV_PORT_DESCRIPTION, &pdu->port_description);
	add_text(&end, TLV_SYSTEM_NAME, &pdu->system_name);
	add_text(&end, TLV_SYSTEM_DESCRIPTION, &pdu->system_description);
	if (pdu->capabilities != 0)
		weir_put32(add_tlv(&end, TLV_CAPABILITIES, sizeof(struct weir_capabilities_header)),
			   (uint32_t)pdu->capabilities << 16 | pdu->capabilities);
	if (pdu->management.version != 0)
		add_management(&end, &pdu->management);
	if (pdu->has_ets)
		add_ets(&end, KIND_ETS,
			pdu->ets_willing * WILLING | pdu->credit_shaper * SECOND_FLAG |
				pdu->max_classes % WEIR_ETS_CLASSES,
			&pdu->ets);
	if (pdu->has_recommendation)
		add_ets(&end, KIND_RECOMMENDATION, 0, &pdu->recommendation);
	if (pdu->has_pfc) {
		uint8_t *at = add_dcbx(&end, KIND_PFC, PFC_BYTES);

		WEIR_PUT(at, dcbx_pfc, flags,
			 pdu->pfc_willing * WILLING | pdu->macsec_bypass * SECOND_FLAG |
				 pdu->max_pfc_classes);
		WEIR_PUT(at, dcbx_pfc, enabled, pdu->pfc);
	}
	if (pdu->has_applications)
		add_applications(&end, pdu);
	add_tlv(&end, TLV_END, 0);
	return MAX((uint32_t)(end - frame), WEIR_MIN_FRAME_BYTES);
}
