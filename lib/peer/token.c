/* SPDX-License-Identifier: BSD-3-Clause */
#include "peer/token.h"

#include <ctype.h>
#include <fcntl.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include <openssl/crypto.h>
#include <openssl/hmac.h>

#define BYTE_ORDER_MARK "\ufeff"

/* Removes what an editor adds around a token. The bytes between stay as they are. */
static void trim(struct weir_token *token)
{
	const size_t mark_bytes = strlen(BYTE_ORDER_MARK);
	size_t first = memcmp(token->text, BYTE_ORDER_MARK, mark_bytes) == 0 ? mark_bytes : 0;

	while (token->length > first && isspace((unsigned char)token->text[token->length - 1]))
		token->length--;
	while (first < token->length && isspace((unsigned char)token->text[first]))
		first++;
	token->length -= first;
	memmove(token->text, token->text + first, token->length);
}

/* Without stdio, which would keep a copy. */
static int read_file(struct weir_token *token, int file, struct weir_error *err)
{
	struct stat status;
	ssize_t bytes;

	if (fstat(file, &status) == 0 && S_ISREG(status.st_mode) &&
	    (status.st_mode & (S_IRWXG | S_IRWXO)) != 0)
		return WEIR_FAIL(err, EPERM, "others have access to it; chmod 600 it");
	while ((bytes = read(file, token->text + token->length,
			     sizeof(token->text) - token->length)) > 0)
		token->length += (size_t)bytes;
	if (bytes < 0)
		return WEIR_FAIL(err, EIO, "%s", strerror(errno));
	if (token->length > WEIR_MAX_TOKEN_BYTES)
		return WEIR_FAIL(err, EINVAL, "it is longer than %d bytes", WEIR_MAX_TOKEN_BYTES);
	trim(token);
	if (token->length < WEIR_MIN_TOKEN_BYTES)
		return WEIR_FAIL(err, EINVAL,
				 "a token has at least %d characters; make one with: head -c 24 "
				 "/dev/urandom | base64",
				 WEIR_MIN_TOKEN_BYTES);
	return 0;
}

int weir_token_read(struct weir_token *token, const char *path, struct weir_error *err)
{
	const int file = open(path, O_RDONLY | O_CLOEXEC);

	*token = (struct weir_token){0};

	const int rc = file >= 0 ? read_file(token, file, err)
				 : WEIR_FAIL(err, EIO, "%s", strerror(errno));

	if (file >= 0)
		close(file);
	if (rc != 0) {
		weir_token_forget(token);
		weir_error_prefix(err, "token file %s", path);
	}
	return rc;
}

void weir_token_forget(struct weir_token *token)
{
	explicit_bzero(token, sizeof(*token));
}

int weir_challenge_draw(uint8_t nonce[WEIR_PEER_SECRET_BYTES], struct weir_error *err)
{
	if (getrandom(nonce, WEIR_PEER_SECRET_BYTES, 0) == WEIR_PEER_SECRET_BYTES)
		return 0;
	return WEIR_FAIL(err, EIO, "cannot draw a challenge: %s", strerror(errno));
}

int weir_token_prove(const struct weir_token *token, enum weir_prover prover,
		     const struct weir_challenges *challenges,
		     uint8_t proof[WEIR_PEER_SECRET_BYTES], struct weir_error *err)
{
	uint8_t text[1 + sizeof(*challenges)] = {prover};

	memcpy(text + 1, challenges, sizeof(*challenges));
	if (HMAC(EVP_sha256(), token->text, (int)token->length, text, sizeof(text), proof, NULL) !=
	    NULL)
		return 0;
	return WEIR_FAIL(err, EIO, "OpenSSL cannot compute HMAC-SHA-256");
}

bool weir_token_is_proved(const struct weir_token *token, enum weir_prover prover,
			  const struct weir_challenges *challenges,
			  const uint8_t proof[WEIR_PEER_SECRET_BYTES])
{
	uint8_t right[WEIR_PEER_SECRET_BYTES];
	struct weir_error unused;

	return weir_token_prove(token, prover, challenges, right, &unused) == 0 &&
	       CRYPTO_memcmp(right, proof, sizeof(right)) == 0;
}
