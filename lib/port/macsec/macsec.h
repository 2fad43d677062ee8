/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * MACsec (802.1AE) as a shim. GCM must never reuse a packet number, so the shim sends only with the
 * ranges that its owner grants it, and the owner never grants a number twice.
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

/* The packet numbers of both directions. Nothing here is secret. */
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

/* Attaches a zeroed shim to a port. When the port is destroyed, `release` must wipe and free it. */
void weir_macsec_attach(struct weir_macsec *macsec, struct weir_port *port,
			void (*release)(struct weir_macsec *macsec));

/* The rest is for the port's worker, or for anyone while none runs. */

/* Installs an AN's keys, or wipes them if `keys` is NULL. Its unused grants are dropped. */
void weir_macsec_set_keys(struct weir_macsec *macsec, unsigned int an,
			  const struct weir_macsec_keys *keys, uint64_t expected_pn);
/* Queues a range of packet numbers. The shim must hold fewer than WEIR_MACSEC_GRANTS. */
void weir_macsec_grant(struct weir_macsec *macsec, struct weir_macsec_grant grant);
