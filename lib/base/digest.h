/* SPDX-License-Identifier: BSD-3-Clause */
/* SHA-256 of a file's contents, written as sha256sum(1) writes it. */
#pragma once

#include <stdio.h>

struct weir_digest {
	char hex[65]; /* empty until it is known */
};

void weir_digest_bytes(const void *bytes, size_t length, struct weir_digest *digest);

/*
 * Takes over `in`, and returns a stream that reads it. Closing that stream closes `in`, and sets
 * the digest of all that was read, so a pipe has one too. NULL without memory, with `in` closed.
 */
FILE *weir_digest_stream(FILE *in, struct weir_digest *digest);
