/* SPDX-License-Identifier: BSD-3-Clause */
/* A file of MACsec keys, which docs/reference/macsec.md describes. No error quotes its text. */
#pragma once

#include "port/macsec/gcm.h"
#include "spec/macsec.h"

#define WEIR_KEY_FILE_MAX_BYTES 16384

/* Bytes that the cipher suite does not use are zeros, so that these can be compared whole. */
struct weir_key_secrets {
	uint8_t key[WEIR_GCM_MAX_KEY_BYTES];
	uint8_t peer_key[WEIR_GCM_MAX_KEY_BYTES];
	uint8_t salt[WEIR_GCM_NONCE_BYTES];
};

struct weir_key_line {
	struct weir_key_secrets secrets;
	uint64_t pn; /* the first packet number that may be sent */
	uint64_t peer_pn; /* the first that is expected from the peer */
	uint8_t an;
};

/* It holds secrets: its owner must wipe it, even after a failure. */
struct weir_key_file {
	struct weir_key_line lines[WEIR_MACSEC_ANS];
	unsigned int count; /* at least 1 */
};

/* Parses the file's bytes where they are, so that the caller has only one copy to wipe. */
int weir_key_file_parse(struct weir_key_file *file, const struct weir_macsec_spec *spec,
			const char *text, size_t bytes, struct weir_error *err);
/* Reads the spec's key_file, if it belongs to this user and is closed to all others. */
int weir_key_file_read(struct weir_key_file *file, const struct weir_macsec_spec *spec,
		       struct weir_error *err);
