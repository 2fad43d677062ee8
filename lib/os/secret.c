/* SPDX-License-Identifier: BSD-3-Clause */
#include "os/secret.h"

#include <ctype.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <openssl/crypto.h>

#include "base/text_file.h"

#define BYTE_ORDER_MARK "\ufeff"

/* Removes what an editor adds around a secret. The bytes between stay as they are. */
static void trim(struct weir_secret *secret)
{
	const size_t mark_bytes = strlen(BYTE_ORDER_MARK);
	size_t first = memcmp(secret->text, BYTE_ORDER_MARK, mark_bytes) == 0 ? mark_bytes : 0;

	while (secret->length > first && isspace((unsigned char)secret->text[secret->length - 1]))
		secret->length--;
	while (first < secret->length && isspace((unsigned char)secret->text[first]))
		first++;
	secret->length -= first;
	memmove(secret->text, secret->text + first, secret->length);
	memset(secret->text + secret->length, 0, sizeof(secret->text) - secret->length);
}

/* Without stdio, which would keep a copy. */
static int read_file(struct weir_secret *secret, int file, struct weir_error *err)
{
	struct stat status;
	ssize_t bytes;

	if (fstat(file, &status) == 0 && S_ISREG(status.st_mode) &&
	    (status.st_mode & (S_IRWXG | S_IRWXO)) != 0)
		return WEIR_FAIL(err, EPERM, "other users have access to it; chmod 600 it");
	while ((bytes = read(file, secret->text + secret->length,
			     sizeof(secret->text) - secret->length)) > 0)
		secret->length += (size_t)bytes;
	if (bytes < 0)
		return WEIR_FAIL(err, EIO, "%s", strerror(errno));
	if (secret->length > WEIR_MAX_SECRET_BYTES)
		return WEIR_FAIL(err, EINVAL, "it is longer than %d bytes", WEIR_MAX_SECRET_BYTES);
	trim(secret);
	return 0;
}

int weir_secret_read(struct weir_secret *secret, const char *path, struct weir_error *err)
{
	const int file = open(path, O_RDONLY | O_CLOEXEC);

	*secret = (struct weir_secret){0};
	if (file < 0)
		return WEIR_FAIL(err, EIO, "%s", strerror(errno));

	const int rc = read_file(secret, file, err);

	close(file);
	if (rc != 0)
		weir_secret_forget(secret);
	return rc;
}

static int check_password(const struct weir_secret *password, struct weir_error *err)
{
	if (password->length == 0)
		return WEIR_FAIL(err, EINVAL, "it is empty");
	if (weir_text_is_utf16(password->text, password->length))
		return WEIR_FAIL(err, EINVAL, "it is UTF-16; save it as UTF-8");
	for (size_t i = 0; i < password->length; i++) {
		if (password->text[i] < ' ' || password->text[i] > '~')
			return WEIR_FAIL(err, EINVAL, "it must be one line of printable ASCII");
	}
	return 0;
}

int weir_password_read(struct weir_secret *password, const char *path, struct weir_error *err)
{
	const int rc = weir_secret_read(password, path, err) ?: check_password(password, err);

	if (rc != 0) {
		weir_secret_forget(password);
		weir_error_prefix(err, "password file %s", path);
	}
	return rc;
}

void weir_secret_forget(struct weir_secret *secret)
{
	explicit_bzero(secret, sizeof(*secret));
}

bool weir_secret_equals(const struct weir_secret *secret, const void *text, size_t length)
{
	struct weir_secret offered = {.length = length};

	if (length > WEIR_MAX_SECRET_BYTES)
		return false;
	memcpy(offered.text, text, length);

	const bool equals = (CRYPTO_memcmp(offered.text, secret->text, sizeof(secret->text)) == 0) &
			    (offered.length == secret->length);

	weir_secret_forget(&offered);
	return equals;
}
