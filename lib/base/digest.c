/* SPDX-License-Identifier: BSD-3-Clause */
#include "base/digest.h"

#include <glib.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <stdlib.h>

struct digesting_stream {
	FILE *in;
	EVP_MD_CTX *state;
	struct weir_digest *digest;
};

static void write_hex(const unsigned char hash[SHA256_DIGEST_LENGTH], struct weir_digest *digest)
{
	for (size_t i = 0; i < SHA256_DIGEST_LENGTH; i++)
		snprintf(digest->hex + 2 * i, 3, "%02x", hash[i]);
}

void weir_digest_bytes(const void *bytes, size_t length, struct weir_digest *digest)
{
	unsigned char hash[SHA256_DIGEST_LENGTH];

	if (SHA256(bytes, length, hash) == NULL)
		g_error("out of memory");
	write_hex(hash, digest);
}

static ssize_t read_stream(void *cookie, char *buffer, size_t room)
{
	struct digesting_stream *stream = cookie;
	const size_t length = fread(buffer, 1, room, stream->in);

	if (ferror(stream->in) || !EVP_DigestUpdate(stream->state, buffer, length))
		return -1;
	return (ssize_t)length;
}

static int close_stream(void *cookie)
{
	struct digesting_stream *stream = cookie;
	unsigned char hash[SHA256_DIGEST_LENGTH];
	const int status = fclose(stream->in);

	if (EVP_DigestFinal_ex(stream->state, hash, NULL))
		write_hex(hash, stream->digest);
	EVP_MD_CTX_free(stream->state);
	free(stream);
	return status;
}

FILE *weir_digest_stream(FILE *in, struct weir_digest *digest)
{
	const cookie_io_functions_t functions = {.read = read_stream, .close = close_stream};
	struct digesting_stream *stream = g_new(struct digesting_stream, 1);
	EVP_MD_CTX *state = EVP_MD_CTX_new();
	FILE *digesting = NULL;

	if (state != NULL && EVP_DigestInit_ex(state, EVP_sha256(), NULL)) {
		*stream = (struct digesting_stream){in, state, digest};
		digesting = fopencookie(stream, "r", functions);
	}
	if (digesting == NULL) {
		EVP_MD_CTX_free(state);
		free(stream);
		fclose(in);
	}
	return digesting; /* NOLINT(clang-analyzer-unix.Malloc): it owns `stream` */
}
