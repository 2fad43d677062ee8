/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A store of the packet numbers that MACsec may have used. It has a file for each key in the user's
 * state folder, and all of that user's processes share it. A number is on the disk before it is
 * used, so a crash can only skip numbers.
 */
#pragma once

#include "port/macsec/key_file.h"
#include "port/macsec/macsec.h"

/* Identifies a secure association in the store. It has only digests of the key and the salt. */
struct weir_sa_id {
	char key[33];
	char nonces[17]; /* how they are made: from the SCI, or with which salt */
	char channel[17]; /* the SCI, or with XPN the SSCI */
};

/* The association on which the port sends if `ours`, and otherwise the one on which it receives. */
struct weir_sa_id weir_sa_id_of(const struct weir_macsec_spec *spec,
				const struct weir_key_secrets *secrets, bool ours);

/* Whether the store has a record of the association's key. */
bool weir_pn_store_knows(const struct weir_sa_id *sa);

/* Reserves up to `count` unused numbers within `range`, and narrows it to them. It may be empty. */
int weir_pn_store_reserve(const struct weir_sa_id *sa, uint64_t count, struct weir_pn_range *range,
			  struct weir_error *err);
/* Frees the unused end of a reservation, unless a later one has been made. */
int weir_pn_store_give_back(const struct weir_sa_id *sa, struct weir_pn_range range,
			    struct weir_error *err);

/* Sets both *pn and the stored next number to receive to the greater of the two. */
int weir_pn_store_expect(const struct weir_sa_id *sa, uint64_t *pn, struct weir_error *err);
