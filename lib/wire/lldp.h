/* SPDX-License-Identifier: BSD-3-Clause */
/* LLDP (802.1AB), and the TLVs of DCBX (802.1Qaz, now annex D.2 of 802.1Q). */
#pragma once

#include "wire/address.h"

/* The "nearest bridge" group address, which is the only one that DCBX uses. */
#define WEIR_LLDP_MAC UINT64_C(0x0180c200000e)
#define WEIR_LLDP_TEXT_BYTES 255
#define WEIR_LLDP_MAX_APPLICATIONS 168

#define WEIR_LLDP_CHASSIS_MAC 4
#define WEIR_LLDP_CHASSIS_ADDRESS 5
#define WEIR_LLDP_PORT_MAC 3
#define WEIR_LLDP_PORT_ADDRESS 4
#define WEIR_LLDP_PORT_NAME 5

enum weir_lldp_capability {
	WEIR_LLDP_BRIDGE = 1 << 2,
	WEIR_LLDP_ROUTER = 1 << 4,
	WEIR_LLDP_STATION = 1 << 7,
	WEIR_LLDP_TWO_PORT_RELAY = 1 << 10,
};

/* Any bytes, with no terminator. */
struct weir_lldp_text {
	uint8_t length;
	uint8_t bytes[WEIR_LLDP_TEXT_BYTES];
};

struct weir_lldp_id {
	uint8_t subtype;
	struct weir_lldp_text text;
};

enum weir_ets_algorithm {
	WEIR_ETS_STRICT = 0,
	WEIR_ETS_CREDIT_SHAPER = 1,
	WEIR_ETS_WEIGHTED = 2,
	WEIR_ETS_VENDOR = 255,
};

#define WEIR_ETS_CLASSES 8
/* A reserved traffic class. Switches still use it for strict priority, as they did in CEE. */
#define WEIR_ETS_UNLIMITED_CLASS 15

struct weir_ets {
	uint8_t classes[WEIR_PRIORITIES]; /* by priority; up to 15 */
	uint8_t percents[WEIR_ETS_CLASSES];
	uint8_t algorithms[WEIR_ETS_CLASSES];
};

enum weir_selector {
	WEIR_SELECTOR_ETHER_TYPE = 1,
	WEIR_SELECTOR_TCP = 2,
	WEIR_SELECTOR_UDP = 3,
	WEIR_SELECTOR_PORT = 4,
	WEIR_SELECTOR_DSCP = 5,
};

struct weir_application {
	uint8_t priority;
	uint8_t selector;
	uint16_t protocol;
};

/* The contents of one LLDP frame. The fields of a TLV that it lacks are zeros. */
struct weir_lldpdu {
	uint64_t src_mac;
	struct weir_lldp_id chassis;
	struct weir_lldp_id port;
	uint16_t ttl_s;
	struct weir_lldp_text port_description;
	struct weir_lldp_text system_name;
	struct weir_lldp_text system_description;
	uint16_t capabilities; /* those that are enabled */
	struct weir_ip management; /* the first that is IPv4 or IPv6 */
	bool has_ets, has_recommendation, has_pfc, has_applications;
	bool has_cee; /* DCBX from before the standard, which is not read */
	bool ets_willing, credit_shaper;
	uint8_t max_classes;
	struct weir_ets ets;
	struct weir_ets recommendation;
	bool pfc_willing, macsec_bypass;
	uint8_t max_pfc_classes;
	uint8_t pfc; /* a mask of priorities */
	uint8_t application_count;
	struct weir_application applications[WEIR_LLDP_MAX_APPLICATIONS];
};

static inline bool weir_lldp_text_equal(const struct weir_lldp_text *a,
					const struct weir_lldp_text *b)
{
	return a->length == b->length && memcmp(a->bytes, b->bytes, a->length) == 0;
}

/* Whether both come from one port of one chassis. */
static inline bool weir_lldp_same_sender(const struct weir_lldpdu *a, const struct weir_lldpdu *b)
{
	return a->chassis.subtype == b->chassis.subtype && a->port.subtype == b->port.subtype &&
	       weir_lldp_text_equal(&a->chassis.text, &b->chassis.text) &&
	       weir_lldp_text_equal(&a->port.text, &b->port.text);
}

/* Copies the bytes, and cuts off what does not fit. */
void weir_lldp_text_set(struct weir_lldp_text *text, const void *bytes, size_t length);

/*
 * Reads the `bytes` that follow the Ethernet header. Returns false for what the standard discards:
 * the three first TLVs missing, repeated or of a wrong length, or a TLV that runs past the end. An
 * optional TLV of a wrong length is only left out.
 */
bool weir_lldp_read(const uint8_t *tlvs, uint32_t bytes, uint64_t src_mac, struct weir_lldpdu *pdu);

/* Writes a whole frame, which must fit, and returns its length. */
uint32_t weir_lldp_write(uint8_t *frame, const struct weir_lldpdu *pdu);

/* Reads an IANA address family and an address. Its version is 0 if it is neither IPv4 nor IPv6. */
struct weir_ip weir_lldp_address(const uint8_t *at, uint32_t bytes);
