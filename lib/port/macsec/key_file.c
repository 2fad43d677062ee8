/* SPDX-License-Identifier: BSD-3-Clause */
#include "port/macsec/key_file.h"

#include <fcntl.h>
#include <glib.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text_file.h"

/* A set of bytes. It includes those of a byte order mark and of no-break and thin spaces. */
#define SEPARATORS " \t,;=\"\ufeff\u00a0\u2007\u2009\u200b\u202f"

enum field {
	AN,
	KEY,
	PEER_KEY,
	SALT,
	PN,
	PEER_PN,
	FIELDS,
};

static const char *const field_names[FIELDS] = {"an", "key", "peer_key", "salt", "pn", "peer_pn"};

/* A part of the text, which is never copied. */
struct span {
	const char *at;
	size_t bytes;
};

static bool skip_prefix(struct span *span, const char *prefix)
{
	const size_t bytes = strlen(prefix);

	if (span->bytes < bytes || strncasecmp(span->at, prefix, bytes) != 0)
		return false;
	*span = (struct span){span->at + bytes, span->bytes - bytes};
	return true;
}

/* Like strspn() if `among`, and else strcspn(): removes the matching prefix, and returns it. */
static struct span take(struct span *span, const char *set, bool among)
{
	struct span front = {span->at, 0};

	while (front.bytes < span->bytes && (front.at[front.bytes] != '\0' &&
					     strchr(set, front.at[front.bytes]) != NULL) == among)
		front.bytes++;
	*span = (struct span){span->at + front.bytes, span->bytes - front.bytes};
	return front;
}

static struct span take_word(struct span *line)
{
	take(line, SEPARATORS, true);
	return take(line, SEPARATORS, false);
}

/* 16 for a character that is no digit. */
static unsigned int digit_value(char c)
{
	return g_ascii_isxdigit(c) ? g_ascii_xdigit_value(c) : 16;
}

static int read_secret(const struct span *values, enum field field, uint8_t *secret, size_t bytes,
		       struct weir_error *err)
{
	struct span value = values[field];

	skip_prefix(&value, "0x");

	bool good = value.bytes == 2 * bytes;

	for (size_t i = 0; good && i < value.bytes; i++) {
		good = digit_value(value.at[i]) < 16;
		secret[i / 2] = (uint8_t)(secret[i / 2] << 4 | digit_value(value.at[i]));
	}
	return good ? 0
		    : WEIR_FAIL(err, EINVAL, "this cipher needs a %s of %zu hexadecimal digits",
				field_names[field], 2 * bytes);
}

static bool parse_number(struct span value, uint64_t *number)
{
	const unsigned int base = skip_prefix(&value, "0x") ? 16 : 10;

	*number = 0;
	for (size_t i = 0; i < value.bytes; i++) {
		if (digit_value(value.at[i]) >= base ||
		    __builtin_mul_overflow(*number, base, number) ||
		    __builtin_add_overflow(*number, digit_value(value.at[i]), number))
			return false;
	}
	return value.bytes > 0;
}

static int read_pn(const struct span *values, enum field field, const struct weir_macsec_spec *spec,
		   uint64_t *pn, struct weir_error *err)
{
	const uint64_t end_pn = weir_macsec_end_pn(spec, false);

	*pn = 1;
	if (values[field].at == NULL ||
	    (parse_number(values[field], pn) && *pn > 0 && *pn < end_pn))
		return 0;
	return WEIR_FAIL(err, EINVAL, "%s must be a number from 1 to %llu", field_names[field],
			 (unsigned long long)end_pn - 1);
}

static enum field field_named(struct span name)
{
	enum field field = 0;

	while (field < FIELDS && (name.bytes != strlen(field_names[field]) ||
				  strncasecmp(name.at, field_names[field], name.bytes) != 0))
		field++;
	return field;
}

/* Returns how many fields the line has, or a negative errno. */
static int split(struct span line, struct span *values, struct weir_error *err)
{
	int count = 0;

	for (struct span name; (name = take_word(&line)).bytes > 0; count++) {
		const enum field field = field_named(name);

		if (field == FIELDS)
			return WEIR_FAIL(
				err, EINVAL,
				"a line is \"an=N key=HEX\", and may add peer_key, salt, pn "
				"and peer_pn");
		if (values[field].at != NULL)
			return WEIR_FAIL(err, EINVAL, "%s is there twice", field_names[field]);
		values[field] = take_word(&line);
	}
	return count;
}

static int read_secrets(const struct span *values, const struct weir_macsec_spec *spec,
			struct weir_key_secrets *secrets, struct weir_error *err)
{
	const size_t key_bytes = weir_macsec_key_bytes(spec);
	const enum field peer_key = values[PEER_KEY].at != NULL ? PEER_KEY : KEY;
	int rc = read_secret(values, KEY, secrets->key, key_bytes, err);

	rc = rc ?: read_secret(values, peer_key, secrets->peer_key, key_bytes, err);
	if (weir_macsec_is_xpn(spec))
		return rc ?: read_secret(values, SALT, secrets->salt, sizeof(secrets->salt), err);
	if (rc == 0 && values[SALT].at != NULL)
		return WEIR_FAIL(err, EINVAL, "only an XPN cipher has a salt");
	return rc;
}

static int add_line(struct weir_key_file *file, const struct weir_macsec_spec *spec,
		    struct span text, struct weir_error *err)
{
	struct span values[FIELDS] = {0};
	int rc = split(text, values, err);
	uint64_t an;

	if (rc <= 0)
		return rc;
	if (!parse_number(values[AN], &an) || an >= WEIR_MACSEC_ANS)
		return WEIR_FAIL(err, EINVAL, "a key needs an association number: an=0 to an=3");
	for (unsigned int i = 0; i < file->count; i++) {
		if (file->lines[i].an == an)
			return WEIR_FAIL(err, EINVAL,
					 "an earlier line has this association number");
	}

	struct weir_key_line *line = &file->lines[file->count];

	line->an = (uint8_t)an;
	rc = read_secrets(values, spec, &line->secrets, err);
	rc = rc ?: read_pn(values, PN, spec, &line->pn, err);
	rc = rc ?: read_pn(values, PEER_PN, spec, &line->peer_pn, err);
	for (unsigned int i = 0; rc == 0 && i < file->count; i++) {
		if (memcmp(file->lines[i].secrets.key, line->secrets.key,
			   sizeof(line->secrets.key)) == 0)
			return WEIR_FAIL(err, EINVAL, "an earlier line has the same key");
	}
	file->count += rc == 0;
	return rc;
}

int weir_key_file_parse(struct weir_key_file *file, const struct weir_macsec_spec *spec,
			const char *text, size_t bytes, struct weir_error *err)
{
	struct span rest = {text, bytes};

	memset(file, 0, sizeof(*file));
	if (weir_text_is_utf16(text, bytes))
		return WEIR_FAIL(err, EINVAL, "it is UTF-16; save it as UTF-8");
	for (unsigned int number = 1; rest.bytes > 0; number++) {
		struct span line = take(&rest, "\r\n", false);
		int rc = add_line(file, spec, take(&line, "#", false), err);

		if (rc != 0) {
			weir_error_prefix(err, "line %u", number);
			return rc;
		}
		skip_prefix(&rest, "\r");
		skip_prefix(&rest, "\n");
	}
	return file->count > 0 ? 0 : WEIR_FAIL(err, EINVAL, "it holds no key");
}

/* Packet numbers are recorded for each user, so two users must not share a key. */
static int check_access(int fd, struct weir_error *err)
{
	struct stat status;

	if (fstat(fd, &status) != 0)
		return WEIR_FAIL(err, EIO, "%s", strerror(errno));
	if (!S_ISREG(status.st_mode))
		return WEIR_FAIL(err, EINVAL, "it is not a regular file");
	if (status.st_uid != geteuid())
		return WEIR_FAIL(err, EACCES, "it does not belong to the user who runs weir");
	if ((status.st_mode & (S_IRWXG | S_IRWXO)) != 0)
		return WEIR_FAIL(err, EACCES, "other users have access to it; chmod 600 it");
	return 0;
}

/* Not through stdio, whose buffer could not be wiped. */
static int read_open_file(struct weir_key_file *file, const struct weir_macsec_spec *spec, int fd,
			  struct weir_error *err)
{
	char text[WEIR_KEY_FILE_MAX_BYTES + 1];
	const ssize_t bytes = read(fd, text, sizeof(text));
	int rc;

	if (bytes < 0)
		rc = WEIR_FAIL(err, EIO, "%s", strerror(errno));
	else if (bytes > WEIR_KEY_FILE_MAX_BYTES)
		rc = WEIR_FAIL(err, EFBIG, "it has more than %d bytes", WEIR_KEY_FILE_MAX_BYTES);
	else
		rc = weir_key_file_parse(file, spec, text, (size_t)bytes, err);
	explicit_bzero(text, sizeof(text));
	return rc;
}

int weir_key_file_read(struct weir_key_file *file, const struct weir_macsec_spec *spec,
		       struct weir_error *err)
{
	if (spec->key_file == NULL)
		return WEIR_FAIL(err, EINVAL, "a live run needs macsec.key_file");

	const int fd = open(spec->key_file, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	int rc = fd < 0 ? WEIR_FAIL(err, ENOENT, "%s", strerror(errno)) : check_access(fd, err);

	rc = rc ?: read_open_file(file, spec, fd, err);
	if (fd >= 0)
		close(fd);
	if (rc != 0)
		weir_error_prefix(err, "key file %.600s", spec->key_file);
	return rc;
}
