/* SPDX-License-Identifier: BSD-3-Clause */
#include "port/macsec/pn_store.h"

#include "base/digest.h"

#include <fcntl.h>
#include <glib.h>
#include <inttypes.h>
#include <jansson.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/system.h"

#define FORMAT 1
#define PN_DIGITS 16
#define LOCK_TRIES 5000
#define LOCK_SLEEP_US 1000
#define NEW_RECORD "new"

/* One packet number in a key's file, between begin() and finish(), while the folder is locked. */
struct entry {
	const struct weir_sa_id *sa;
	const char *side; /* "sent" or "received" */
	char path[PATH_MAX]; /* of the folder */
	int folder;
	json_t *record;
	uint64_t pn;
};

static void put_digest(char *text, size_t text_bytes, const uint8_t *secret, size_t bytes)
{
	struct {
		char purpose[16];
		uint8_t secret[WEIR_GCM_MAX_KEY_BYTES];
	} input = {.purpose = "weir ledger"}; /* stored files are named by this digest */
	struct weir_digest digest;

	memcpy(input.secret, secret, bytes);
	weir_digest_bytes(&input, sizeof(input.purpose) + bytes, &digest);
	explicit_bzero(&input, sizeof(input));
	g_strlcpy(text, digest.hex, text_bytes);
}

struct weir_sa_id weir_sa_id_of(const struct weir_macsec_spec *spec,
				const struct weir_key_secrets *secrets, bool ours)
{
	struct weir_sa_id sa = {.nonces = "sci"};
	uint64_t channel = ours ? spec->sci : spec->peer_sci;

	put_digest(sa.key, sizeof(sa.key), ours ? secrets->key : secrets->peer_key,
		   weir_macsec_key_bytes(spec));
	if (weir_macsec_is_xpn(spec)) {
		put_digest(sa.nonces, sizeof(sa.nonces), secrets->salt, sizeof(secrets->salt));
		channel = ours ? spec->ssci : spec->peer_ssci;
	}
	snprintf(sa.channel, sizeof(sa.channel), "%016" PRIx64, channel);
	return sa;
}

static int find_folder(char path[PATH_MAX], struct weir_error *err)
{
	if (!weir_system_state_path(path, "macsec"))
		return WEIR_FAIL(err, EINVAL,
				 "set WEIR_STATE_DIR to the absolute path of a folder in which "
				 "weir can keep MACsec's packet numbers");
	return 0;
}

/* Opens a folder in `parent`, and makes it durably if it is not there. Or a negative errno. */
static int enter(int parent, const char *name)
{
	int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd >= 0 || errno != ENOENT)
		return fd >= 0 ? fd : -errno;
	if ((mkdirat(parent, name, S_IRWXU) != 0 && errno != EEXIST) || fsync(parent) != 0)
		return -errno;
	fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return fd >= 0 ? fd : -errno;
}

static int open_folder(const char *path)
{
	char names[PATH_MAX], *rest = names;
	int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd >= 0)
		return fd;
	snprintf(names, sizeof(names), "%s", path);
	fd = enter(AT_FDCWD, "/");
	for (const char *name; fd >= 0 && (name = strtok_r(rest, "/", &rest)) != NULL;) {
		const int parent = fd;

		fd = enter(parent, name);
		close(parent);
	}
	return fd;
}

/* A process that was stopped while it held the lock must not hang this one. */
static int lock(int folder, struct weir_error *err)
{
	for (unsigned int i = 0; i < LOCK_TRIES; i++) {
		if (flock(folder, LOCK_EX | LOCK_NB) == 0)
			return 0;
		if (errno != EWOULDBLOCK)
			return WEIR_FAIL(err, EIO, "cannot lock it: %s", strerror(errno));
		usleep(LOCK_SLEEP_US);
	}
	return WEIR_FAIL(err, ETIMEDOUT, "another process keeps it locked");
}

static bool parse_pn(const json_t *value, uint64_t *pn)
{
	const char *text = json_string_value(value);

	if (text == NULL || strlen(text) != PN_DIGITS ||
	    strspn(text, "0123456789abcdef") != PN_DIGITS)
		return false;
	*pn = strtoull(text, NULL, 16);
	return true;
}

static int read_entry(struct entry *entry, struct weir_error *err)
{
	const json_t *side = json_object_get(entry->record, entry->side);
	const json_t *value = json_object_get(side, entry->sa->channel);
	const char *nonces = json_string_value(json_object_get(entry->record, "nonces"));

	entry->pn = 1;
	if (json_integer_value(json_object_get(entry->record, "format")) != FORMAT ||
	    nonces == NULL || !json_is_object(side) ||
	    (value != NULL && !parse_pn(value, &entry->pn)))
		return WEIR_FAIL(
			err, EIO,
			"this key's record is damaged, so the key is not safe; use a new one");
	if (strcmp(nonces, entry->sa->nonces) != 0)
		return WEIR_FAIL(
			err, EINVAL,
			"this key has been used with another salt or cipher, and nonces could "
			"repeat; use a new one");
	return 0;
}

static int load(struct entry *entry, struct weir_error *err)
{
	const int fd = openat(entry->folder, entry->sa->key, O_RDONLY | O_CLOEXEC);

	if (fd >= 0) {
		entry->record = json_loadfd(fd, JSON_REJECT_DUPLICATES, NULL);
		close(fd);
		return read_entry(entry, err);
	}
	if (errno != ENOENT)
		return WEIR_FAIL(err, EIO, "cannot read it: %s", strerror(errno));
	entry->record = json_pack("{s:i, s:s, s:{}, s:{}}", "format", FORMAT, "nonces",
				  entry->sa->nonces, "sent", "received");
	return entry->record != NULL ? read_entry(entry, err) : WEIR_NO_MEMORY(err);
}

/* Call finish() even if it fails. */
static int begin(struct entry *entry, const struct weir_sa_id *sa, const char *side,
		 struct weir_error *err)
{
	*entry = (struct entry){.sa = sa, .side = side, .folder = -1};

	int rc = find_folder(entry->path, err);

	if (rc != 0) {
		entry->path[0] = '\0';
		return rc;
	}
	entry->folder = open_folder(entry->path);
	if (entry->folder < 0)
		return WEIR_FAIL(err, EIO, "%s; WEIR_STATE_DIR can name another place",
				 strerror(-entry->folder));
	return lock(entry->folder, err) ?: load(entry, err);
}

/* After a crash at any point, the record is the old one or the new one. */
static int store(struct entry *entry, uint64_t pn, struct weir_error *err)
{
	const int folder = entry->folder;

	if (json_object_set_new(json_object_get(entry->record, entry->side), entry->sa->channel,
				json_sprintf("%016" PRIx64, pn)) != 0)
		return WEIR_NO_MEMORY(err);

	const int fd = openat(folder, NEW_RECORD, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC,
			      S_IRUSR | S_IWUSR);
	FILE *file = fd >= 0 ? fdopen(fd, "w") : NULL;
	const bool stored = file != NULL && json_dumpf(entry->record, file, JSON_INDENT(1)) == 0 &&
			    fflush(file) == 0 && fsync(fd) == 0 &&
			    renameat(folder, NEW_RECORD, folder, entry->sa->key) == 0 &&
			    fsync(folder) == 0;
	const int rc = stored ? 0 : WEIR_FAIL(err, EIO, "cannot write it: %s", strerror(errno));

	if (file != NULL)
		fclose(file);
	else if (fd >= 0)
		close(fd);
	if (!stored)
		unlinkat(folder, NEW_RECORD, 0);
	return rc;
}

static int finish(struct entry *entry, int rc, struct weir_error *err)
{
	json_decref(entry->record);
	if (entry->folder >= 0)
		close(entry->folder);
	if (rc != 0 && entry->path[0] != '\0')
		weir_error_prefix(err, "the packet number store in %.600s", entry->path);
	return rc;
}

bool weir_pn_store_knows(const struct weir_sa_id *sa)
{
	char folder[PATH_MAX], path[PATH_MAX + sizeof(sa->key)];
	struct weir_error unreported;

	if (find_folder(folder, &unreported) != 0)
		return false;
	snprintf(path, sizeof(path), "%s/%s", folder, sa->key);
	return access(path, F_OK) == 0;
}

int weir_pn_store_reserve(const struct weir_sa_id *sa, uint64_t count, struct weir_pn_range *range,
			  struct weir_error *err)
{
	struct entry entry;
	int rc = begin(&entry, sa, "sent", err);

	range->next = RTE_MIN(RTE_MAX(range->next, entry.pn), range->end);
	range->end = range->next + RTE_MIN(count, range->end - range->next);
	if (rc == 0 && range->next < range->end)
		rc = store(&entry, range->end, err);
	if (rc != 0)
		range->end = range->next;
	return finish(&entry, rc, err);
}

int weir_pn_store_give_back(const struct weir_sa_id *sa, struct weir_pn_range range,
			    struct weir_error *err)
{
	struct entry entry;
	int rc = begin(&entry, sa, "sent", err);

	if (rc == 0 && entry.pn == range.end)
		rc = store(&entry, range.next, err);
	return finish(&entry, rc, err);
}

int weir_pn_store_expect(const struct weir_sa_id *sa, uint64_t *pn, struct weir_error *err)
{
	struct entry entry;
	int rc = begin(&entry, sa, "received", err);

	if (rc == 0 && *pn > entry.pn)
		rc = store(&entry, *pn, err);
	else if (rc == 0)
		*pn = entry.pn;
	return finish(&entry, rc, err);
}
