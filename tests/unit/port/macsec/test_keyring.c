/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * MACsec's key files, its packet number store, and rekeying, with the wall clock in the test's
 * hands.
 */
#include <glob.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/folder.h"
#include "support/secured.h"

#include "port/macsec/keyring.h"
#include "port/macsec/pn_store.h"
#include "reader/loader.h"

#define K0 "000102030405060708090a0b0c0d0e0f"
#define K1 "101112131415161718191a1b1c1d1e1f"
#define K2 "202122232425262728292A2B2C2D2E2F"
#define SALT " salt=e630e81a48de86a21c66fa6d"
#define XPN "defaults.macsec.cipher=gcm-aes-xpn-128"
#define SMALL "defaults.macsec.reserve=64"

static struct weir_error notice;

static void note(void *context UNUSED, const char *text)
{
	weir_error_set(&notice, "%s", text);
}

static void write_keys(const char *path, const char *text)
{
	write_text(path, text);
	assert_int_equal(chmod(path, 0600), 0);
}

/* The packet number store is in the test's folder. */
static void begin(const char *keys)
{
	char folder[PATH_MAX];

	need_macsec();
	assert_non_null(getcwd(folder, sizeof(folder)));
	setenv("WEIR_STATE_DIR", folder, 1);
	write_keys("keys", keys);
}

static void start(struct end *end, const struct weir_spec *spec, uint32_t port)
{
	struct weir_error err;

	end_open(end, spec, port);
	if (weir_keyring_attach(&end->port, note, NULL, &err) != 0)
		fail_msg("%s", err.text);
}

static void assert_cannot_start(const struct weir_spec *spec, const char *cause)
{
	struct weir_error err;
	struct end end;

	end_open(&end, spec, 0);
	assert_int_not_equal(weir_keyring_attach(&end.port, note, NULL, &err), 0);
	assert_says(&err, cause);
	end_close(&end);
}

static void serve(struct end *end, double now_s)
{
	struct weir_keyring *keyring = weir_keyring_of(&end->port);

	weir_keyring_read_state(keyring);
	weir_keyring_plan(keyring, now_s);
	weir_keyring_apply(keyring);
}

/* Sends a frame that must arrive. */
static struct weir_sectag cross(struct end *from, struct end *to)
{
	const struct frame frame = end_send_any(from);

	assert_int_equal(end_receive(to, &frame), WEIR_NO_DROP);
	return tag_of(&frame);
}

static unsigned int an_across(struct end *from, struct end *to)
{
	return cross(from, to).tci & WEIR_TCI_AN_MASK;
}

static uint32_t next_pn(struct end *end)
{
	const struct frame frame = end_send_any(end);

	return tag_of(&frame).pn;
}

static void files_are_taken_as_people_save_them(void **state UNUSED)
{
	static const char clean[] = "an=2 key=" K0 "\nan=0 key=" K2 " pn=16\n";
	static const char saved[] = "\xef\xbb\xbf# keys\r\n\r\nKEY = \"0x" K0 "\";\tAN = 2 # old\r"
				    "an\u00a00, key\u202f" K2 ", pn 0x10";
	const struct weir_macsec_spec spec = {0};
	struct weir_key_file expected, file;
	struct weir_error err;

	assert_int_equal(weir_key_file_parse(&expected, &spec, clean, strlen(clean), &err), 0);
	assert_int_equal(weir_key_file_parse(&file, &spec, saved, strlen(saved), &err), 0);
	assert_memory_equal(&file, &expected, sizeof(file));
	assert_int_equal(file.count, 2);
	assert_int_equal(file.lines[1].secrets.peer_key[15], 0x2f);
	assert_int_equal(file.lines[1].pn, 16);
}

static void a_bad_file_is_refused_and_never_quoted(void **state UNUSED)
{
	static const char *const bad[][2] = {
		{"# none\n", "holds no key"},
		{K0, "line 1: a line is"},
		{"#\r\n\r\n#\r" K0, "line 4: a line is"},
		{"\xff\xfe#", "it is UTF-16; save it as UTF-8"},
		{"key=" K0, "association number"},
		{"an=" K0, "association number"},
		{"an=4 key=" K0, "association number"},
		{"an=0 key=" K0 K1, "key of 32 hexadecimal"},
		{"an=0 key=" K0 " peer_key=0g0102030405060708090a0b0c0d0e0f", "peer_key of 32"},
		{"an=0 key=" K0 " key=" K0, "key is there twice"},
		{"an=0 key=" K0 SALT, "only an XPN"},
		{"an=0 key=" K0 " pn=0x" K0, "pn must be"},
		{"an=0 key=" K0 " peer_pn=4294967296", "peer_pn must be"},
		{"an=0 key=" K0 "\n\nan=0 key=" K1, "line 3: an earlier line has this"},
		{"an=0 key=" K0 "\nan=1 key=" K0, "the same key"},
	};
	struct weir_key_file file;
	struct weir_error err;

	for (size_t i = 0; i < WEIR_DIM(bad); i++) {
		assert_int_equal(weir_key_file_parse(&file, &(struct weir_macsec_spec){0},
						     bad[i][0], strlen(bad[i][0]), &err),
				 -EINVAL);
		assert_says(&err, bad[i][1]);
		assert_null(strstr(err.text, "0203"));
	}
}

static void a_restart_goes_on_where_it_stopped(void **state UNUSED)
{
	begin("an=0 key=" K0 SALT " pn=0x5fffffffe peer_pn=0x5fffffffe");

	struct weir_spec spec = LOAD(SECURED_LAB, NULL, XPN);
	struct frame old = {0};
	struct end a, b;

	for (uint32_t run = 0; run < 5; run++) {
		start(&a, &spec, 0);
		start(&b, &spec, 1);
		if (run > 0)
			assert_int_not_equal(end_receive(&b, &old), WEIR_NO_DROP);
		old = end_send_any(&a);
		assert_int_equal(tag_of(&old).pn, (uint32_t)(0xfffffffe + run));
		assert_int_equal(end_receive(&b, &old), WEIR_NO_DROP);
		end_close(&a);
		end_close(&b);
		/* From now on only the packet number store knows the high half. */
		write_keys("keys", "an=0 key=" K0 SALT);
	}
	weir_spec_free(&spec);
}

static void two_users_of_a_channel_share_no_number(void **state UNUSED)
{
	begin("an=0 key=" K0);
	write_keys("copy", "an=3 key=" K0);

	struct weir_spec spec = LOAD(SECURED_LAB, NULL, SMALL);
	struct weir_spec other = LOAD(SECURED_LAB, NULL, SMALL, "defaults.macsec.key_file=copy");
	struct end ends[2];
	bool used[4096] = {false};

	start(&ends[0], &spec, 0);
	start(&ends[1], &other, 0);
	for (unsigned int i = 0; i < 400; i++) {
		struct end *end = &ends[i % 3 == 0];
		const uint32_t pn = next_pn(end);

		assert_in_range(pn, 1, WEIR_DIM(used) - 1);
		assert_false(used[pn]);
		used[pn] = true;
		serve(end, i);
		if (i % 101 == 100) {
			end_close(end);
			start(end, end == ends ? &spec : &other, 0);
		}
	}
	end_close(&ends[0]);
	end_close(&ends[1]);
	weir_spec_free(&spec);
	weir_spec_free(&other);
}

static void processes_that_race_lose_no_reservation(void **state UNUSED)
{
	const struct weir_sa_id account = {"key", "sci", "channel"};
	struct weir_pn_range range = {1, UINT64_MAX};
	struct weir_error err;
	int status;

	begin("");
	for (unsigned int child = 0; child < 4; child++) {
		if (fork() != 0)
			continue;
		for (unsigned int i = 0; i < 10; i++)
			weir_pn_store_reserve(&account, 100, &(struct weir_pn_range){1, UINT64_MAX},
					      &err);
		_exit(0);
	}
	while (wait(&status) > 0)
		assert_int_equal(status, 0);
	assert_int_equal(weir_pn_store_reserve(&account, 1, &range, &err), 0);
	assert_int_equal(range.next, 4001);
}

static void keys_take_turns_by_packet_number(void **state UNUSED)
{
	begin("an=2 key=" K0 "\nan=3 key=" K1 "\nan=0 key=" K2);

	struct weir_spec spec = LOAD(SECURED_LAB, NULL, SMALL, "defaults.macsec.rekey_after=100");
	struct end a, b;

	start(&a, &spec, 0);
	start(&b, &spec, 1);
	for (unsigned int i = 0; i < 350; i++) {
		const unsigned int turn = RTE_MIN(i / 100, 2U);
		const struct weir_sectag tag = cross(&a, &b);

		assert_int_equal(tag.tci & WEIR_TCI_AN_MASK, (2 + turn) % 4);
		assert_int_equal(tag.pn, i - 100 * turn + 1);
		serve(&a, i);
	}
	assert_int_equal(a.port.counters.macsec_rekeys, 2);
	end_close(&a);
	end_close(&b);
	weir_spec_free(&spec);
}

/* The file has changed. b sees that 2 s after a, and the delay is 3 s. */
static void expect_move_to_an_1(struct end *a, struct end *b)
{
	for (unsigned int now_s = 10; now_s < 16; now_s++) {
		serve(a, now_s);
		if (now_s >= 12)
			serve(b, now_s);
		assert_int_equal(an_across(a, b), now_s >= 13);
		assert_int_equal(an_across(b, a), now_s >= 15);
	}
}

static void a_new_file_takes_over_without_loss(void **state UNUSED)
{
	begin("an=0 key=" K0);

	struct weir_spec spec = LOAD(SECURED_LAB, NULL, NULL);
	struct end a, b;

	start(&a, &spec, 0);
	start(&b, &spec, 1);
	write_keys("keys", "an=1 key=0");
	serve(&a, 5);
	assert_says(&notice, "line 1: this cipher needs");
	write_keys("keys", "an=1 key=" K1);
	expect_move_to_an_1(&a, &b);

	struct frame late = end_send_any(&b);

	serve(&a, 16);
	late.data[WEIR_ETHER_BYTES] &= ~WEIR_TCI_AN_MASK;
	assert_int_equal(end_receive(&a, &late), WEIR_DROP_macsec_no_key);

	/* Under the same association number, the old key and its numbers go at once. */
	write_keys("keys", "an=1 key=" K2);
	serve(&a, 20);
	serve(&b, 20);
	assert_int_equal(cross(&a, &b).pn, 1);
	end_close(&a);
	end_close(&b);
	weir_spec_free(&spec);
}

static void two_association_numbers_alternate_without_loss(void **state UNUSED)
{
	begin("an=0 key=" K0 "\nan=1 key=" K1);

	struct weir_spec spec = LOAD(SECURED_LAB, NULL, NULL);
	struct end a, b;

	start(&a, &spec, 0);
	start(&b, &spec, 1);
	write_keys("keys", "an=0 key=" K0 "\nan=1 key=" K2);
	expect_move_to_an_1(&a, &b);
	end_close(&a);
	end_close(&b);
	weir_spec_free(&spec);
}

static void a_spent_key_stops_until_there_is_another(void **state UNUSED)
{
	begin("an=0 key=" K0 " pn=4294967295");

	struct weir_spec spec = LOAD(SECURED_LAB, NULL, NULL);
	struct end a;

	start(&a, &spec, 0);
	assert_int_equal(next_pn(&a), UINT32_MAX);
	serve(&a, 1);
	assert_says(&notice, "no packet numbers left");
	assert_int_equal(end_send_any(&a).bytes, 0);
	write_keys("keys", "an=0 key=" K0);
	assert_cannot_start(&spec, "no packet numbers left");
	write_keys("keys", "an=1 key=" K1);
	serve(&a, 2);
	serve(&a, 5);
	assert_int_equal(next_pn(&a), 1);
	end_close(&a);
	weir_spec_free(&spec);
}

static void without_a_sound_pn_store_nothing_is_sent(void **state UNUSED)
{
	begin("an=0 key=" K0 SALT);

	struct weir_spec spec = LOAD(SECURED_LAB, NULL, SMALL, XPN);
	struct end a;
	glob_t records;

	start(&a, &spec, 0);
	assert_int_equal(mkdir("macsec/new", 0700), 0);
	for (unsigned int i = 0; i < 70; i++) {
		assert_int_equal(end_send_any(&a).bytes > 0, i < 64);
		serve(&a, i);
	}
	assert_says(&notice, "cannot write it");
	assert_int_equal(rmdir("macsec/new"), 0);
	serve(&a, 70);
	assert_int_equal(next_pn(&a), 65);
	end_close(&a);

	write_keys("keys", "an=0 key=" K0 " salt=000000000000000000000000");
	assert_cannot_start(&spec, "another salt");
	assert_int_equal(glob("macsec/*", 0, NULL, &records), 0);
	write_text(records.gl_pathv[0], "");
	globfree(&records);
	assert_cannot_start(&spec, "damaged");
	weir_spec_free(&spec);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(files_are_taken_as_people_save_them),
		cmocka_unit_test(a_bad_file_is_refused_and_never_quoted),
		test_in_folder(a_restart_goes_on_where_it_stopped),
		test_in_folder(two_users_of_a_channel_share_no_number),
		test_in_folder(processes_that_race_lose_no_reservation),
		test_in_folder(keys_take_turns_by_packet_number),
		test_in_folder(a_new_file_takes_over_without_loss),
		test_in_folder(two_association_numbers_alternate_without_loss),
		test_in_folder(a_spent_key_stops_until_there_is_another),
		test_in_folder(without_a_sound_pn_store_nothing_is_sent),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
