/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A store of the packet numbers that MACsec may have used. It has a file for each key in the user's
 * state folder, and all of that user's processes share it. A number is on the disk before it is
 * used, so a crash can only skip numbers.
 */
#pragma once

#include "port/macsec/key_file.h"
#include "port/macsec/macsec.h"

/* One direction under one key. It has only digests of the key and the salt. */
struct weir_sa_id {
	char key[33];
	char nonces[17]; /* how they are made: from the SCI, or with which salt */
	char channel[17]; /* the SCI, or with XPN the SSCI */
};

/* Of what a port sends if `ours`, and otherwise of what its peer does. */
struct weir_sa_id weir_sa_id_of(const struct weir_macsec_spec *spec,
				const struct weir_key_secrets *secrets, bool ours);

/* Whether its key has a record. */
bool weir_pn_store_knows(const struct weir_sa_id *sa);

/* Narrows `range` to at most `count` numbers that nobody has had. That may leave it empty. */
int weir_pn_store_reserve(const struct weir_sa_id *sa, uint64_t count, struct weir_pn_range *range,
			  struct weir_error *err);
/* Takes back the unused end of a reservation, unless a later one has been made. */
int weir_pn_store_give_back(const struct weir_sa_id *sa, struct weir_pn_range range,
			    struct weir_error *err);

/* Raises both the record of what a receiver expects next, and *pn, to the greater of the two. */
int weir_pn_store_expect(const struct weir_sa_id *sa, uint64_t *pn, struct weir_error *err);
