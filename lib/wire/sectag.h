/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * MACsec's frame format (802.1AE, clause 9): the addresses, the SecTAG, the secure data, which is
 * the original frame from its EtherType on, and the ICV.
 */
#pragma once

#include "wire/ether.h"

#define WEIR_ETHER_MACSEC 0x88e5

#define WEIR_SECTAG_BYTES 8 /* with its EtherType, and without an SCI */
#define WEIR_SCI_BYTES 8
#define WEIR_ICV_BYTES 16
#define WEIR_MACSEC_MAX_BYTES (WEIR_SECTAG_BYTES + WEIR_SCI_BYTES + WEIR_ICV_BYTES)
#define WEIR_MACSEC_ANS 4

#define WEIR_TCI_VERSION 0x80
#define WEIR_TCI_ES 0x40
#define WEIR_TCI_SC 0x20
#define WEIR_TCI_SCB 0x10
#define WEIR_TCI_E 0x08
#define WEIR_TCI_C 0x04
#define WEIR_TCI_AN_MASK 0x03

/* Below this length the SecTAG gives the data's length, to tell it from Ethernet padding. */
#define WEIR_SECTAG_SHORT_BYTES 48

/* The start of a protected frame. */
struct weir_macsec_header {
	struct weir_ether_header ether;
	uint8_t tci, short_length;
	uint32_t pn;
	uint64_t sci; /* only with WEIR_TCI_SC */
} __attribute__((packed));

struct weir_sectag {
	uint64_t sci; /* only with WEIR_TCI_SC or WEIR_TCI_ES */
	uint32_t pn; /* of an extended packet number, the low half */
	uint32_t data_bytes;
	uint8_t tci; /* with the association number */
};

enum weir_sectag_kind {
	WEIR_SECTAG_NONE,
	WEIR_SECTAG_INVALID,
	WEIR_SECTAG_VALID,
};

/* An SCI is a MAC address and a port number. */
static inline uint64_t weir_sci(uint64_t mac, uint16_t port)
{
	return mac << 16 | port;
}

/* Where the secure data begins. */
static inline uint32_t weir_sectag_data_at(unsigned int tci)
{
	return WEIR_OFFSET(macsec, sci) + ((tci & WEIR_TCI_SC) != 0 ? WEIR_SCI_BYTES : 0);
}

/* Writes the tag after the frame's addresses. */
static inline void weir_sectag_write(uint8_t *frame, const struct weir_sectag *tag)
{
	WEIR_PUT(frame, ether, type, WEIR_ETHER_MACSEC);
	WEIR_PUT(frame, macsec, tci, tag->tci);
	WEIR_PUT(frame, macsec, short_length,
		 tag->data_bytes < WEIR_SECTAG_SHORT_BYTES ? (uint8_t)tag->data_bytes : 0);
	WEIR_PUT(frame, macsec, pn, tag->pn);
	if ((tag->tci & WEIR_TCI_SC) != 0)
		WEIR_PUT(frame, macsec, sci, tag->sci);
}

/* The E and C bits differ only for key agreement or another ICV length, and weir has neither. */
static inline bool weir_tci_is_valid(unsigned int tci)
{
	return (tci & WEIR_TCI_VERSION) == 0 &&
	       ((tci & WEIR_TCI_SC) == 0 || (tci & (WEIR_TCI_ES | WEIR_TCI_SCB)) == 0) &&
	       ((tci & WEIR_TCI_E) != 0) == ((tci & WEIR_TCI_C) != 0);
}

/* If the tag is valid, the secure data has at least an EtherType, and the ICV is within `bytes`. */
static inline enum weir_sectag_kind weir_sectag_read(const uint8_t *frame, uint32_t bytes,
						     struct weir_sectag *tag)
{
	const uint8_t *tci = WEIR_FIELD(frame, macsec, tci);

	if (bytes < WEIR_ETHER_BYTES || weir_ether_type(frame) != WEIR_ETHER_MACSEC)
		return WEIR_SECTAG_NONE;
	if (bytes < weir_sectag_data_at(0) || !weir_tci_is_valid(*tci) ||
	    bytes < weir_sectag_data_at(*tci) + WEIR_ICV_BYTES)
		return WEIR_SECTAG_INVALID;

	const uint32_t room_bytes = bytes - weir_sectag_data_at(*tci) - WEIR_ICV_BYTES;
	const uint32_t short_bytes = WEIR_GET(frame, macsec, short_length);

	if (short_bytes == 0
		    ? room_bytes < WEIR_SECTAG_SHORT_BYTES
		    : short_bytes < WEIR_ETHER_BYTES - WEIR_MAC_PAIR_BYTES ||
			      short_bytes >= WEIR_SECTAG_SHORT_BYTES || short_bytes > room_bytes)
		return WEIR_SECTAG_INVALID;
	*tag = (struct weir_sectag){
		.sci = (*tci & WEIR_TCI_SC) != 0 ? WEIR_GET(frame, macsec, sci)
						 : weir_sci(weir_ether_src(frame), 1),
		.pn = WEIR_GET(frame, macsec, pn),
		.data_bytes = short_bytes != 0 ? short_bytes : room_bytes,
		.tci = *tci,
	};
	return WEIR_SECTAG_VALID;
}

/* Recovers a 64-bit packet number from its low half and the lowest acceptable number (10.6.2). */
static inline uint64_t weir_xpn_recover(uint32_t pn, uint64_t lowest_pn)
{
	const bool wrapped = (lowest_pn >> 31 & 1) != 0 && pn >> 31 == 0;

	return ((lowest_pn >> 32) + wrapped) << 32 | pn;
}
