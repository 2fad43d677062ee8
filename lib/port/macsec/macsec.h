/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * MACsec (802.1AE) as a shim. It sends only under the packet numbers that its owner has granted it,
 * each once and in order, and it is the owner who makes sure that no number is granted twice.
 */
#pragma once

#include "port/macsec/gcm.h"
#include "port/shim.h"
#include "spec/macsec.h"

#define WEIR_MACSEC_GRANTS 4

/* Packet numbers from `next` up to, but not including, `end`. */
struct weir_pn_range {
	uint64_t next;
	uint64_t end;
};

struct weir_macsec_grant {
	struct weir_pn_range numbers; /* never empty */
	uint8_t an;
};

/* The two secure associations that share an association number. */
struct weir_macsec_keys {
	struct weir_gcm_key send;
	struct weir_gcm_key receive;
	uint8_t salt[WEIR_GCM_NONCE_BYTES]; /* zeros without XPN */
	bool present;
};

/* What changes with the traffic. It holds no secret. */
struct weir_macsec_numbers {
	struct weir_macsec_grant grants[WEIR_MACSEC_GRANTS]; /* in the order of their use */
	unsigned int grant_count;
	uint64_t expected_pn[WEIR_MACSEC_ANS]; /* one more than the highest received */
	int sending_an; /* of the last frame; -1 before the first */
};

struct weir_macsec {
	struct weir_shim shim;
	const struct weir_macsec_spec *spec;
	void (*release)(struct weir_macsec *macsec);
	uint8_t tci; /* of what it sends, without the association number */
	bool is_starved;
	struct weir_macsec_numbers numbers;
	struct weir_macsec_keys keys[WEIR_MACSEC_ANS];
};

/*
 * Puts a shim that is all zeros on a port, as the port's spec describes it. When the port is done
 * with it, it calls `release`, which must wipe it.
 */
void weir_macsec_attach(struct weir_macsec *macsec, struct weir_port *port,
			void (*release)(struct weir_macsec *macsec));

/* The EtherType that a frame had before the port that is sending it protected it, if it did. */
static inline uint16_t weir_macsec_plain_type(const struct weir_port *port,
					      const struct rte_mbuf *frame)
{
	const uint16_t type = weir_ether_type(weir_frame_data(frame));

	return type == WEIR_ETHER_MACSEC && port->spec->macsec.enabled ? (uint16_t)frame->hash.usr
								       : type;
}

/* The rest is for the port's worker, or for anyone while none runs. */

/* Copies the keys, or wipes them if `keys` is NULL. Grants under the old ones go with them. */
void weir_macsec_set_keys(struct weir_macsec *macsec, unsigned int an,
			  const struct weir_macsec_keys *keys, uint64_t expected_pn);
/* Adds numbers after those that it has, which are fewer than WEIR_MACSEC_GRANTS. */
void weir_macsec_grant(struct weir_macsec *macsec, struct weir_macsec_grant grant);
