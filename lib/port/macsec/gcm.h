/* SPDX-License-Identifier: BSD-3-Clause */
/* AES-GCM with a 12-byte nonce and a 16-byte tag. This is all that weir uses of Intel IPsec-mb. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

#define WEIR_GCM_MAX_KEY_BYTES 32
#define WEIR_GCM_NONCE_BYTES 12
#define WEIR_GCM_TAG_BYTES 16

/* An expanded AES key. It may be copied, and is as secret as the key itself. */
struct weir_gcm_key {
	_Alignas(64) uint8_t schedule[1536];
	bool is_256;
};

struct weir_gcm_message {
	uint8_t nonce[WEIR_GCM_NONCE_BYTES];
	bool is_genuine; /* set by weir_gcm_open() */
	const struct weir_gcm_key *key;
	const uint8_t *clear; /* authenticated, and not encrypted */
	const uint8_t *from;
	uint8_t *to; /* may be `from` */
	uint8_t *tag;
	uint32_t clear_bytes;
	uint32_t bytes;
};

/* Call this before the rest. It fails in a build without the library, and says what to install. */
int weir_gcm_start(struct weir_error *err);

/* A key has 16 or 32 bytes. */
void weir_gcm_expand(struct weir_gcm_key *key, const uint8_t *secret, size_t bytes);

/*
 * Encrypt or decrypt a burst. One message at a time is 8% slower at 4 KB, because GCM's wide loads
 * stall on a nonce that was only just stored. Discard the output of a message that is not genuine.
 */
void weir_gcm_seal(const struct weir_gcm_message *messages, unsigned int count);
void weir_gcm_open(struct weir_gcm_message *messages, unsigned int count);
