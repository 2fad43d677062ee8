/* SPDX-License-Identifier: BSD-3-Clause */
/* The MACsec shim: the standard's vectors, and what it does with frames that it must not take. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "support/secured.h"

#include "base/alloc.h"
#include "base/rng.h"
#include "reader/loader.h"
#include "wire/pfc.h"

#define XPN "defaults.macsec.cipher=gcm-aes-xpn-128"

struct link {
	struct weir_spec spec;
	struct end a, b;
};

/* A field that a vector lacks has no bytes. */
struct vector {
	struct frame key, sci, pn, ssci, salt, plain, secure;
};

static void release(struct weir_macsec *macsec)
{
	free(macsec);
}

static struct weir_macsec *macsec_of(struct end *end)
{
	return WEIR_CONTAINER(end->port.shims, struct weir_macsec, shim);
}

static void secure(struct link *link, const struct vector *keyed, uint8_t an, uint64_t pn)
{
	struct weir_macsec_keys keys = {0};

	weir_gcm_expand(&keys.send, keyed->key.data, keyed->key.bytes);
	keys.receive = keys.send;
	memcpy(keys.salt, keyed->salt.data, sizeof(keys.salt));
	for (uint32_t i = 0; i < 2; i++) {
		struct end *end = i == 0 ? &link->a : &link->b;

		end_open(end, &link->spec, i);
		weir_macsec_attach(weir_alloc_lines(1, sizeof(struct weir_macsec)), &end->port,
				   release);
		weir_macsec_set_keys(macsec_of(end), an, &keys, pn);
		weir_macsec_grant(macsec_of(end), (struct weir_macsec_grant){{pn, pn + 100}, an});
	}
}

#define OPEN(link, pn, ...) \
	(need_macsec(), (link)->spec = LOAD(SECURED_LAB, NULL, __VA_ARGS__), \
	 secure((link), &(struct vector){.key = {{1, 2, 3}, 16}}, 0, (pn)))

static void close_link(struct link *link)
{
	end_close(&link->a);
	end_close(&link->b);
	weir_spec_free(&link->spec);
}

static void assert_same(const struct frame *frame, const struct frame *expected)
{
	assert_int_equal(frame->bytes, expected->bytes);
	assert_memory_equal(frame->data, expected->data, expected->bytes);
}

static uint64_t number_in(const struct frame *field)
{
	uint64_t number = 0;

	for (uint32_t i = 0; i < field->bytes; i++)
		number = number << 8 | field->data[i];
	return number;
}

static void check_vector(const struct vector *vector)
{
	const uint8_t tci = vector->secure.data[WEIR_ETHER_BYTES];
	struct link link = {.spec = LOAD(SECURED_LAB, NULL, NULL)};
	struct weir_macsec_spec *a = &link.spec.lab.ports[0].macsec;
	struct weir_macsec_spec *b = &link.spec.lab.ports[1].macsec;

	a->cipher = b->cipher = (vector->salt.bytes > 0 ? WEIR_GCM_AES_XPN_128 : WEIR_GCM_AES_128) +
				(vector->key.bytes == 32);
	a->sci = b->peer_sci = number_in(&vector->sci);
	a->ssci = b->peer_ssci = (uint32_t)number_in(&vector->ssci);
	a->encrypt = (tci & WEIR_TCI_E) != 0;
	a->send_sci = (tci & WEIR_TCI_SC) != 0;
	a->end_station = (tci & WEIR_TCI_ES) != 0;
	secure(&link, vector, tci & WEIR_TCI_AN_MASK, number_in(&vector->pn));

	const struct frame sent = end_send(&link.a, &vector->plain);

	assert_same(&sent, &vector->secure);
	assert_int_equal(end_receive(&link.b, &vector->secure), WEIR_NO_DROP);
	assert_same(&link.b.delivered, &vector->plain);
	close_link(&link);
}

/* Returns whether the line is that field. */
static bool read_field(const char *line, const char *prefix, struct frame *field)
{
	if (strncmp(line, prefix, strlen(prefix)) != 0)
		return false;
	for (line += strlen(prefix); *line != '\n' && *line != '\0'; line += 2)
		field->data[field->bytes++] =
			(uint8_t)strtoul((char[]){line[0], line[1], '\0'}, NULL, 16);
	return true;
}

static void the_vectors_of_annex_c_pass_both_ways(void **state UNUSED)
{
	const char *folder = getenv("WEIR_TEST_DATA");
	char line[PATH_MAX];
	struct vector vector = {0};
	unsigned int count = 0;

	need_macsec();
	if (folder == NULL || folder[0] == '\0') {
		print_message("needs outside data: set WEIR_TEST_DATA to its folder\n");
		skip();
		return;
	}
	snprintf(line, sizeof(line), "%s/macsec/ieee_802_1ae_annex_c.txt", folder);

	FILE *file = fopen(line, "re");

	assert_non_null(file);
	while (fgets(line, sizeof(line), file) != NULL) {
		read_field(line, "key = ", &vector.key);
		read_field(line, "sci = ", &vector.sci);
		read_field(line, "pn = ", &vector.pn);
		read_field(line, "ssci = ", &vector.ssci);
		read_field(line, "salt = ", &vector.salt);
		read_field(line, "plain = ", &vector.plain);
		if (read_field(line, "secure = ", &vector.secure)) {
			check_vector(&vector);
			vector = (struct vector){0};
			count++;
		}
	}
	fclose(file);
	assert_int_equal(count, 32);
}

static const char *const formats[][2] = {
	{"defaults.macsec.encrypt=true", "defaults.macsec.send_sci=true"},
	{"defaults.macsec.encrypt=true", "defaults.macsec.send_sci=false"},
	{"defaults.macsec.encrypt=false", "defaults.macsec.send_sci=true"},
	{"defaults.macsec.encrypt=false", "defaults.macsec.send_sci=false"},
};

static void every_length_crosses_and_is_charged(void **state UNUSED)
{
	struct weir_rng rng = weir_rng_seed(1, 0, 0);

	for (size_t i = 0; i < WEIR_DIM(formats); i++) {
		struct link link;
		uint64_t bytes = 0, wire_bytes = 0;

		OPEN(&link, 1, formats[i][0], formats[i][1], "defaults.speed=8G");
		for (struct frame plain = {.bytes = WEIR_ETHER_BYTES}; plain.bytes < 112;
		     plain.bytes++) {
			plain.data[plain.bytes - 1] = (uint8_t)weir_rng_next(&rng);

			const struct frame sent = end_send(&link.a, &plain);

			assert_int_equal(sent.bytes, RTE_MAX(plain.bytes + (i % 2 ? 24 : 32), 60U));
			assert_int_equal(end_receive(&link.b, &sent), WEIR_NO_DROP);
			assert_same(&link.b.delivered, &plain);
			bytes += sent.bytes;
			wire_bytes += sent.bytes + 24;
		}
		assert_int_equal(link.a.port.counters.tx_bytes, bytes);
		assert_int_equal(link.a.port.pacer.free_ps, wire_bytes * WEIR_NS);
		close_link(&link);
	}
}

static void no_flipped_bit_and_no_cut_gets_through(void **state UNUSED)
{
	for (size_t i = 0; i < WEIR_DIM(formats); i++) {
		struct link link;

		OPEN(&link, 1, formats[i][0], formats[i][1]);

		const struct frame sent = end_send_any(&link.a);

		for (uint32_t bit = 0; bit < 8 * sent.bytes; bit++) {
			struct frame changed = sent;

			changed.data[bit / 8] ^= 1 << bit % 8;
			assert_int_not_equal(end_receive(&link.b, &changed), WEIR_NO_DROP);
		}
		for (struct frame cut = sent; cut.bytes-- > 0;)
			assert_int_not_equal(end_receive(&link.b, &cut), WEIR_NO_DROP);
		/* Some of those had higher numbers, which must not have moved the window. */
		assert_int_equal(end_receive(&link.b, &sent), WEIR_NO_DROP);
		close_link(&link);
	}
}

static void each_fault_has_its_own_reason(void **state UNUSED)
{
	static const struct {
		unsigned int at;
		uint8_t flip;
		enum weir_drop drop;
	} faults[] = {
		{13, 1, WEIR_DROP_macsec_untagged},
		{14, WEIR_TCI_VERSION, WEIR_DROP_macsec_bad_tag},
		{14, WEIR_TCI_ES, WEIR_DROP_macsec_bad_tag},
		{14, WEIR_TCI_SCB, WEIR_DROP_macsec_bad_tag},
		{14, WEIR_TCI_C, WEIR_DROP_macsec_bad_tag},
		{15, 0x40, WEIR_DROP_macsec_bad_tag},
		{19, 1, WEIR_DROP_macsec_bad_tag}, /* packet number 0 */
		{14, 1, WEIR_DROP_macsec_no_key},
		{27, 2, WEIR_DROP_macsec_unknown_sci},
		{40, 1, WEIR_DROP_macsec_forged},
		{0, 0, WEIR_NO_DROP},
		{0, 0, WEIR_DROP_macsec_replayed},
	};
	struct link link;

	OPEN(&link, 1, NULL);

	const struct frame sent = end_send_any(&link.a);

	for (size_t i = 0; i < WEIR_DIM(faults); i++) {
		struct frame changed = sent;

		changed.data[faults[i].at] ^= faults[i].flip;
		assert_int_equal(end_receive(&link.b, &changed), faults[i].drop);
	}
	assert_int_equal(end_receive(&link.a, &sent), WEIR_DROP_macsec_unknown_sci);
	close_link(&link);
}

/* Frames 0 to 19 cross a multiple of 2^32. Returns the first that may follow the last. */
static unsigned int oldest_taken(const char *window)
{
	struct link link;
	struct frame sent[20];
	unsigned int oldest = WEIR_DIM(sent);

	OPEN(&link, (UINT64_C(7) << 32) - 16, XPN, window);
	for (size_t i = 0; i < WEIR_DIM(sent); i++)
		sent[i] = end_send_any(&link.a);
	assert_int_equal(tag_of(&sent[16]).pn, 0);
	assert_int_equal(end_receive(&link.b, &sent[19]), WEIR_NO_DROP);
	while (oldest > 0 && end_receive(&link.b, &sent[oldest - 1]) == WEIR_NO_DROP)
		oldest--;
	close_link(&link);
	return oldest;
}

static void the_window_holds_while_extended_numbers_wrap(void **state UNUSED)
{
	assert_int_equal(oldest_taken("defaults.macsec.replay_window=0"), 20);
	assert_int_equal(oldest_taken("defaults.macsec.replay_window=8"), 12);
	assert_int_equal(oldest_taken("defaults.macsec.replay_window=none"), 0);
}

static void pauses_go_as_the_lab_says(void **state UNUSED)
{
	static const char *const modes[] = {"defaults.macsec.pfc=clear",
					    "defaults.macsec.pfc=protected",
					    "defaults.macsec.pfc=strict"};
	struct frame pause = {.bytes = WEIR_PFC_FRAME_BYTES};

	weir_pfc_write(pause.data, 2, &(struct weir_pfc){.enabled = 8});
	for (size_t i = 0; i < WEIR_DIM(modes); i++) {
		struct link link;

		OPEN(&link, 1, modes[i]);

		const struct frame sent = end_send(&link.a, &pause);

		assert_int_equal(sent.bytes, i == 0 ? 60 : 92);
		assert_int_equal(end_receive(&link.b, &sent), WEIR_NO_DROP);
		assert_same(&link.b.delivered, &pause);
		assert_int_equal(end_receive(&link.b, &pause),
				 i == 2 ? WEIR_DROP_macsec_untagged : WEIR_NO_DROP);
		close_link(&link);
	}
}

static void nothing_is_sent_beyond_the_grants(void **state UNUSED)
{
	struct link link;

	OPEN(&link, 1, NULL);
	for (unsigned int i = 1; i <= 103; i++)
		assert_int_equal(end_send_any(&link.a).bytes, i <= 100 ? 92 : 0);
	assert_int_equal(link.a.port.drops[WEIR_DROP_macsec_no_number], 3);
	assert_int_equal(link.a.port.counters.tx_frames, 100);

	weir_macsec_grant(macsec_of(&link.a), (struct weir_macsec_grant){{500, 600}, 0});

	const struct frame sent = end_send_any(&link.a);

	assert_int_equal(tag_of(&sent).pn, 500);
	/* Those numbers were reserved under the old key. */
	weir_macsec_set_keys(macsec_of(&link.a), 0, &macsec_of(&link.b)->keys[0], 1);
	assert_int_equal(end_send_any(&link.a).bytes, 0);
	close_link(&link);
}

static void unsafe_or_impossible_labs_are_refused(void **state UNUSED)
{
#define WITH(...) \
	{ \
		SECURED_LAB, NULL, \
		{ \
			__VA_ARGS__ \
		} \
	}
	static const struct refusal refusals[] = {
		{"no MACsec at the other end", WITH("hosts.b.macsec.enabled=false")},
		{"another cipher", WITH("hosts.b.macsec.cipher=gcm-aes-256")},
		{"the same SCI", WITH("defaults.macsec.sci=02:00:00:00:00:01/7")},
		{"the same SSCI", WITH(XPN, "defaults.macsec.ssci=1")},
		{"needs macsec.ssci", WITH(XPN, "hosts.b.macsec.enabled=false",
					   "hosts.a.macsec.peer_sci=02000000000a0001")},
		{"a MAC and a port", WITH("hosts.a.macsec.sci=02:00:00:00:00:01/65536")},
		{"cannot protect its pause frames",
		 WITH("defaults.macsec.pfc=strict", "defaults.pfc=hardware")},
		{"queues can overtake", WITH("hosts.a.pfc=hardware")},
		{"cannot stand for the SCI", WITH("defaults.macsec.end_station=true")},
		{"end at 4294967295", WITH("defaults.macsec.rekey_after=4294967296")},
		{"looks like a key",
		 WITH("defaults.macsec.key_file=ad7a2bd03eac835a6f620fdcb506b345")},
	};
#undef WITH

	assert_refused(refusals, WEIR_DIM(refusals));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_vectors_of_annex_c_pass_both_ways),
		cmocka_unit_test(every_length_crosses_and_is_charged),
		cmocka_unit_test(no_flipped_bit_and_no_cut_gets_through),
		cmocka_unit_test(each_fault_has_its_own_reason),
		cmocka_unit_test(the_window_holds_while_extended_numbers_wrap),
		cmocka_unit_test(pauses_go_as_the_lab_says),
		cmocka_unit_test(nothing_is_sent_beyond_the_grants),
		cmocka_unit_test(unsafe_or_impossible_labs_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
