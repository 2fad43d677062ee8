/* SPDX-License-Identifier: BSD-3-Clause */
/* Damaged files either import or are refused with a cause. The sanitizers see the rest. */
#include "../unit.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "base/rng.h"
#include "import/import.h"

#define ROUNDS 400
#define TEXT_BYTES 4096

enum {
	CONFIG,
	LOOKUP,
	WIRING,
	LOG,
	FILES
};

/* With ' for ". */
static const char *const samples[FILES] = {
	[CONFIG] = "{'PORT': {'E0': {'speed': '25000', 'lanes': '1,2', 'admin_status': 'up'},"
		   " 'E4': {'speed': '40000', 'mtu': '9100'}, 'E8': {}},"
		   "'CABLE_LENGTH': {'C': {'E0': '5m', 'E4': '40m'}},"
		   "'VLAN': {'Vlan10': {'members': ['E0']}},"
		   "'VLAN_MEMBER': {'Vlan10|P1': {'tagging_mode': 'tagged'}},"
		   "'VLAN_INTERFACE': {'Vlan10|10.0.0.1/24': {}},"
		   "'INTERFACE': {'E4|fc00::1/126': {}},"
		   "'PORTCHANNEL': {'P1': {'members': 'E4'}},"
		   "'DSCP_TO_TC_MAP': {'M': {'3': '3', '48': '6'}},"
		   "'TC_TO_QUEUE_MAP': {'M': {'3': '3', '6': '6'}},"
		   "'PORT_QOS_MAP': {'E0,E4': {'pfc_enable': '3-4', 'tc_to_queue_map': 'M',"
		   " 'dscp_to_tc_map': '[DSCP_TO_TC_MAP|M]'}},"
		   "'QUEUE': {'E0|0-3': {'scheduler': 'S', 'wred_profile': 'W'}},"
		   "'SCHEDULER': {'S': {'type': 'DWRR', 'weight': 14}},"
		   "'WRED_PROFILE': {'W': {'ecn': 'ecn_all', 'green_max_threshold': '90000'}},"
		   "'BUFFER_POOL': {'I': {'size': '4000000', 'xoff': '300000'}},"
		   "'BUFFER_PROFILE': {'B': {'pool': 'I', 'size': '1518', 'dynamic_th': '3'}},"
		   "'BUFFER_QUEUE': {'E0|0': {'profile': 'B'}},"
		   "'BUFFER_PG': {'E4|3': {'profile': 'NULL'}},"
		   "'PFC_WD': {'E0': {'action': 'drop', 'detection_time': '200'}}}",
	[LOOKUP] = "# speed cable\n25000 5m 31744 2048 30720 -2 2560\n",
	[WIRING] = "hosts = { a = { link = 'E0'; endpoints = 2; }; b = { link = 'E4'; vlan = 10; "
		   "}; };",
	[LOG] = "# nThread 1 warmup iters: 5 iters: 20\n"
		"# Rank 0 Group 0 Pid 1 on a device 0\n# Rank 1 Group 0 Pid 1 on b device 0\n"
		"# size count type redop root time algbw busbw #wrong time algbw busbw #wrong\n"
		"1000 250 float sum -1a:1:1 [0] NCCL INFO nranks 2\n10.0 0.10 0.10 0 10.0 0.10 "
		"0.10 0\n"
		"4000 1000 float sum -1 10.0 0.40 0.40 0 10.0 0.40 0.40 0\n"
		"# Avg bus bandwidth : 0.25\n",
};

/* Cuts out up to three bytes, and puts a piece in their place. */
static void mutate(char text[TEXT_BYTES], struct weir_rng *rng)
{
	static const char *const pieces[] = {
		"",   "0",  "7",   "-",		  "|", ",",    " ",
		"\n", ".5", "e99", "99999999999", "[", "\xff", "NULL",
	};
	const size_t at = weir_rng_below(rng, strlen(text));
	char *rest = strdup(text + at + strnlen(text + at, weir_rng_below(rng, 4)));

	assert_non_null(rest);
	snprintf(text + at, TEXT_BYTES - at, "%s%s", pieces[weir_rng_below(rng, WEIR_DIM(pieces))],
		 rest);
	free(rest);
}

/* Returns whether it was imported. */
static bool import_damaged(unsigned int damaged, unsigned int mutations, struct weir_rng *rng)
{
	const struct weir_nccl_options options = {0};
	struct weir_import_file files[FILES];
	char texts[FILES][TEXT_BYTES];
	struct weir_import import;
	struct weir_error err = {0};

	for (unsigned int i = 0; i < FILES; i++) {
		snprintf(texts[i], TEXT_BYTES, "%s", samples[i]);
		for (char *at = texts[i]; (at = strchr(at, '\'')) != NULL;)
			*at = '"';
		files[i] = (struct weir_import_file){.path = "file", .text = texts[i]};
	}
	while (mutations-- > 0)
		mutate(texts[damaged], rng);

	const int rc = damaged == LOG ? weir_import_nccl(&import, &files[LOG], &options, &err)
				      : weir_import_sonic(&import, files, 2, &files[WIRING], &err);

	if (rc == 0)
		assert_non_null(strstr(import.text, "format = 1;"));
	else if (err.text[0] == '\0' || strstr(err.text, "out of memory") != NULL)
		fail_msg("\"%s\" is no cause for:\n%s", err.text, texts[damaged]);
	weir_import_free(&import);
	return rc == 0;
}

static void test_damaged_files(void **state UNUSED)
{
	struct weir_rng rng = weir_rng_seed(1, WEIR_RNG_TEST, 0);

	for (unsigned int file = 0; file < FILES; file++) {
		unsigned int imported = 0;

		assert_true(import_damaged(file, 0, &rng));
		for (unsigned int round = 0; round < ROUNDS; round++)
			imported += import_damaged(file, 1 + round % 3, &rng);
		assert_in_range(imported, 1, ROUNDS - 1);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_damaged_files),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
