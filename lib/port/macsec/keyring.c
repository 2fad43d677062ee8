/* SPDX-License-Identifier: BSD-3-Clause */
#include "port/macsec/keyring.h"

#include <math.h>
#include <stdarg.h>
#include <sys/mman.h>

#include "base/macros.h"
#include "port/macsec/pn_store.h"

/* How often the received number is saved. With XPN, a restarted receiver must know it to 2^31. */
#define STORE_EVERY_FRAMES (UINT64_C(1) << 29)

/* The key that the shim has for one association number (AN). */
struct slot {
	bool held;
	bool is_new; /* installed since the order of sending was last chosen */
	struct weir_key_line line;
	struct weir_sa_id ours;
	struct weir_sa_id theirs;
	uint64_t stored_pn; /* the next number to receive, as last saved */
};

/* What weir_keyring_apply() is to do. */
struct update {
	struct weir_macsec_keys keys[WEIR_MACSEC_ANS];
	uint8_t changed_ans;
	bool revokes; /* the new grants replace those that the shim has */
	struct weir_macsec_grant grants[WEIR_MACSEC_GRANTS];
	unsigned int grant_count;
};

struct weir_keyring {
	struct weir_macsec macsec; /* the worker's; the rest is the main thread's */
	weir_keyring_notice_fn *notice;
	void *notice_context;
	struct weir_macsec_numbers seen;
	struct slot slots[WEIR_MACSEC_ANS];
	struct weir_key_file file; /* the version whose keys are installed */
	struct weir_key_file latest;
	/* The ANs to send with, in order. Packet numbers are reserved for the first. */
	uint8_t send_order[WEIR_MACSEC_ANS];
	unsigned int send_order_count;
	bool order_is_new; /* the shim's grants still follow the old order */
	double choose_s; /* when to start sending with the file's new keys */
	double retire_s; /* when to wipe the keys that have left the file */
	struct update update;
	struct weir_error problem; /* the last one reported */
};

static const struct weir_macsec_spec *spec_of(const struct weir_keyring *keyring)
{
	return keyring->macsec.spec;
}

__attribute__((format(printf, 2, 3))) static void notify(const struct weir_keyring *keyring,
							 const char *format, ...)
{
	struct weir_error line;
	va_list args;

	va_start(args, format);
	vsnprintf(line.text, sizeof(line.text), format, args);
	va_end(args);
	if (keyring->notice != NULL)
		keyring->notice(keyring->notice_context, line.text);
}

/* Saves the next packet number to receive, once it is more than `slack` past the saved one. */
static int store_received(struct weir_keyring *keyring, unsigned int an, uint64_t slack,
			  struct weir_error *err)
{
	struct slot *slot = &keyring->slots[an];
	uint64_t pn = keyring->seen.expected_pn[an];

	if (!slot->held || pn - slot->stored_pn <= slack)
		return 0;

	int rc = weir_pn_store_expect(&slot->theirs, &pn, err);

	if (rc == 0)
		slot->stored_pn = keyring->seen.expected_pn[an];
	return rc;
}

/* A failure to save is ignored: the record matters only if the key is installed again. */
static void remove_key(struct weir_keyring *keyring, unsigned int an)
{
	struct weir_error unreported;

	store_received(keyring, an, 0, &unreported);
	explicit_bzero(&keyring->slots[an], sizeof(keyring->slots[an]));
	keyring->update.changed_ans |= 1U << an;
}

static void install_key(struct weir_keyring *keyring, const struct weir_key_line *line,
			uint64_t expected_pn)
{
	const struct weir_macsec_spec *spec = spec_of(keyring);
	struct weir_macsec_keys *keys = &keyring->update.keys[line->an];
	struct slot *slot = &keyring->slots[line->an];

	remove_key(keyring, line->an);
	slot->held = slot->is_new = true;
	slot->line = *line;
	slot->ours = weir_sa_id_of(spec, &line->secrets, true);
	slot->theirs = weir_sa_id_of(spec, &line->secrets, false);
	slot->stored_pn = keyring->seen.expected_pn[line->an] = expected_pn;
	weir_gcm_expand(&keys->send, line->secrets.key, weir_macsec_key_bytes(spec));
	weir_gcm_expand(&keys->receive, line->secrets.peer_key, weir_macsec_key_bytes(spec));
	memcpy(keys->salt, line->secrets.salt, sizeof(keys->salt));
}

static bool holds(const struct weir_keyring *keyring, const struct weir_key_line *line)
{
	const struct slot *slot = &keyring->slots[line->an];

	return slot->held &&
	       memcmp(&slot->line.secrets, &line->secrets, sizeof(line->secrets)) == 0;
}

static bool has_file_changed(const struct weir_keyring *keyring)
{
	bool changed = keyring->latest.count != keyring->file.count;

	for (unsigned int i = 0; i < keyring->latest.count; i++)
		changed |= keyring->latest.lines[i].an != keyring->file.lines[i].an ||
			   !holds(keyring, &keyring->latest.lines[i]);
	return changed;
}

/* Whether the port has unused packet numbers for this AN, or has none for any. */
static bool relies_on(const struct weir_keyring *keyring, unsigned int an)
{
	bool relies = keyring->seen.grant_count == 0;

	for (unsigned int i = 0; i < keyring->seen.grant_count; i++)
		relies |= keyring->seen.grants[i].an == an;
	return relies;
}

/* Installs the new keys of the file that was just read: all of them, or on an error none. */
static int install_file(struct weir_keyring *keyring, double now_s, struct weir_error *err)
{
	const struct weir_key_file *file = &keyring->latest;
	const double delay_s = weir_seconds(spec_of(keyring)->rekey_delay_ps);
	uint64_t expected_pn[WEIR_MACSEC_ANS] = {0};
	bool at_once = keyring->file.count == 0;

	for (unsigned int i = 0; i < file->count; i++) {
		const struct weir_sa_id theirs =
			weir_sa_id_of(spec_of(keyring), &file->lines[i].secrets, false);
		const int rc = weir_pn_store_expect(&theirs, &expected_pn[i], err);

		if (rc != 0)
			return rc;
	}
	for (unsigned int i = 0; i < file->count; i++) {
		const struct weir_key_line *line = &file->lines[i];

		if (holds(keyring, line))
			continue;
		/* A key in use that is overwritten cannot serve through the rekey delay. */
		at_once |= keyring->slots[line->an].held && relies_on(keyring, line->an);
		install_key(keyring, line, RTE_MAX(expected_pn[i], line->peer_pn));
	}
	keyring->file = *file;
	keyring->choose_s = at_once ? now_s : now_s + delay_s;
	keyring->retire_s = now_s + 2 * delay_s;
	return 0;
}

static int reload_file(struct weir_keyring *keyring, double now_s, struct weir_error *err)
{
	int rc = weir_key_file_read(&keyring->latest, spec_of(keyring), err);

	if (rc == 0 && has_file_changed(keyring))
		rc = install_file(keyring, now_s, err);
	explicit_bzero(&keyring->latest, sizeof(keyring->latest));
	return rc;
}

/* Keys are used in the file's order, from the first new one, or else the one in use, or the top. */
static void choose_send_order(struct weir_keyring *keyring)
{
	const struct weir_key_file *file = &keyring->file;
	unsigned int first = 0;

	for (unsigned int i = 0; i < file->count; i++) {
		if (file->lines[i].an == keyring->seen.sending_an)
			first = i;
	}
	for (unsigned int i = file->count; i-- > 0;) {
		if (keyring->slots[file->lines[i].an].is_new)
			first = i;
		keyring->slots[file->lines[i].an].is_new = false;
	}
	keyring->send_order_count = 0;
	for (unsigned int i = first; i < file->count; i++)
		keyring->send_order[keyring->send_order_count++] = file->lines[i].an;
	keyring->order_is_new = true;
	keyring->choose_s = INFINITY;
}

static void retire_unlisted(struct weir_keyring *keyring)
{
	unsigned int unlisted = (1U << WEIR_MACSEC_ANS) - 1;

	for (unsigned int i = 0; i < keyring->file.count; i++)
		unlisted &= ~(1U << keyring->file.lines[i].an);
	WEIR_FOR_EACH_BIT(an, unlisted) {
		if (!keyring->slots[an].held)
			continue;
		remove_key(keyring, an);
		notify(keyring, "MACsec: key %u, which has left %s, is wiped", an,
		       spec_of(keyring)->key_file);
	}
	keyring->retire_s = INFINITY;
}

/* Reserves packet numbers for the first key in the order, or moves on if it has none left. */
static int reserve(struct weir_keyring *keyring, struct weir_error *err)
{
	const struct weir_macsec_spec *spec = spec_of(keyring);
	const struct slot *slot = &keyring->slots[keyring->send_order[0]];
	struct update *update = &keyring->update;
	struct weir_pn_range range = {slot->line.pn,
				      weir_macsec_end_pn(spec, keyring->send_order_count > 1)};
	const bool known = weir_pn_store_knows(&slot->ours);
	const int rc = weir_pn_store_reserve(&slot->ours, spec->reserve, &range, err);

	if (rc != 0)
		return rc;
	if (range.next == range.end) {
		memmove(keyring->send_order, keyring->send_order + 1, --keyring->send_order_count);
		return 0;
	}
	if (!known)
		notify(keyring,
		       "MACsec: the packet number store has no earlier use of key %u of %s",
		       slot->line.an, spec->key_file);
	update->grants[update->grant_count++] = (struct weir_macsec_grant){range, slot->line.an};
	update->revokes |= keyring->order_is_new;
	keyring->order_is_new = false;
	return 0;
}

static uint64_t count_numbers(const struct weir_macsec_grant *grants, unsigned int count)
{
	uint64_t numbers = 0;

	for (unsigned int i = 0; i < count; i++)
		numbers += grants[i].numbers.end - grants[i].numbers.next;
	return numbers;
}

static int top_up(struct weir_keyring *keyring, struct weir_error *err)
{
	const struct update *update = &keyring->update;
	const unsigned int kept = keyring->order_is_new ? 0 : keyring->seen.grant_count;
	const uint64_t in_hand = count_numbers(keyring->seen.grants, kept);
	int rc = 0;

	while (rc == 0 && keyring->send_order_count > 0 &&
	       kept + update->grant_count < WEIR_MACSEC_GRANTS &&
	       in_hand + count_numbers(update->grants, update->grant_count) <=
		       spec_of(keyring)->reserve / 2)
		rc = reserve(keyring, err);
	if (rc == 0 && keyring->send_order_count == 0 && kept + update->grant_count == 0)
		return WEIR_FAIL(err, ENOSPC,
				 "the last key of %.600s has no packet numbers left; add a new one",
				 spec_of(keyring)->key_file);
	return rc;
}

static int keep_supplied(struct weir_keyring *keyring, double now_s, struct weir_error *err)
{
	if (now_s >= keyring->choose_s)
		choose_send_order(keyring);
	if (now_s >= keyring->retire_s)
		retire_unlisted(keyring);

	int rc = top_up(keyring, err);

	for (unsigned int an = 0; an < WEIR_MACSEC_ANS; an++)
		rc = rc ?: store_received(keyring, an, STORE_EVERY_FRAMES, err);
	return rc;
}

void weir_keyring_read_state(struct weir_keyring *keyring)
{
	keyring->seen = keyring->macsec.numbers;
}

void weir_keyring_plan(struct weir_keyring *keyring, double now_s)
{
	struct weir_error problem = {""};

	/* Reserve numbers even if the file is unreadable. Of two errors, the second is reported. */
	const int file_rc = reload_file(keyring, now_s, &problem);
	const int supply_rc = keep_supplied(keyring, now_s, &problem);

	if ((file_rc != 0 || supply_rc != 0) && strcmp(problem.text, keyring->problem.text) != 0)
		notify(keyring, "MACsec: %s", problem.text);
	keyring->problem = problem;
}

void weir_keyring_apply(struct weir_keyring *keyring)
{
	struct update *update = &keyring->update;

	WEIR_FOR_EACH_BIT(an, update->changed_ans) {
		const struct slot *slot = &keyring->slots[an];

		weir_macsec_set_keys(&keyring->macsec, an, slot->held ? &update->keys[an] : NULL,
				     slot->stored_pn);
		explicit_bzero(&update->keys[an], sizeof(update->keys[an]));
	}
	if (update->revokes)
		keyring->macsec.numbers.grant_count = 0;
	for (unsigned int i = 0; i < update->grant_count; i++)
		weir_macsec_grant(&keyring->macsec, update->grants[i]);
	update->changed_ans = update->grant_count = 0;
	update->revokes = false;
}

/* Gives back unused packet numbers once the workers stop. If that fails, they are skipped. */
static void release(struct weir_macsec *macsec)
{
	struct weir_keyring *keyring = WEIR_CONTAINER(macsec, struct weir_keyring, macsec);
	struct weir_error err;
	int rc = 0;

	weir_keyring_read_state(keyring);
	for (unsigned int i = keyring->seen.grant_count; rc == 0 && i-- > 0;) {
		const struct weir_macsec_grant *grant = &keyring->seen.grants[i];

		rc = weir_pn_store_give_back(&keyring->slots[grant->an].ours, grant->numbers, &err);
	}
	for (unsigned int an = 0; an < WEIR_MACSEC_ANS; an++)
		rc = rc ?: store_received(keyring, an, 0, &err);
	if (rc != 0)
		notify(keyring, "MACsec: %s", err.text);
	explicit_bzero(keyring, sizeof(*keyring));
	munmap(keyring, sizeof(*keyring));
}

int weir_keyring_attach(struct weir_port *port, weir_keyring_notice_fn *notice, void *context,
			struct weir_error *err)
{
	struct weir_keyring *keyring = mmap(NULL, sizeof(*keyring), PROT_READ | PROT_WRITE,
					    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (keyring == MAP_FAILED)
		return WEIR_NO_MEMORY(err);
	/* Keys stay out of core dumps, and out of swap as far as the user's limit allows. */
	madvise(keyring, sizeof(*keyring), MADV_DONTDUMP);
	mlock(keyring, sizeof(*keyring));
	keyring->notice = notice;
	keyring->notice_context = context;
	weir_macsec_attach(&keyring->macsec, port, release);
	weir_keyring_read_state(keyring);

	const int rc = reload_file(keyring, 0, err) ?: keep_supplied(keyring, 0, err);

	weir_keyring_apply(keyring);
	return rc;
}

struct weir_keyring *weir_keyring_of(const struct weir_port *port)
{
	struct weir_shim *shim = weir_shim_find(port, WEIR_SHIM_MACSEC);

	return shim != NULL ? WEIR_CONTAINER(shim, struct weir_keyring, macsec.shim) : NULL;
}
