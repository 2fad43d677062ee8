/* SPDX-License-Identifier: BSD-3-Clause */
#include "support/unit.h"

#include <stdlib.h>
#include <string.h>

#include "report/text/columns.h"
#include "report/text/summary.h"

static const char judged[] =
	"{\"seed\": 7, \"clock\": \"slowed\", \"slowdown\": 100, \"verdict\": \"fail\","
	" \"elapsed_s\": 0.002, \"wall_s\": 0.2,"
	" \"totals\": {\"drops\": 5, \"data_rx_frames\": 90, \"icrc_errors\": null},"
	" \"jobs\": {\"a\": {\"pattern\": \"incast\", \"delivered_bytes\": 16000000,"
	"   \"completion_s\": null, \"goodput_bps\": 9.5e10, \"latency\": {\"p99_s\": 2.5e-6}}},"
	" \"nodes\": {\"s0\": {\"ports\": {"
	"   \"p0\": {\"rx_frames\": 95, \"drops\": 5,"
	"            \"drop_reasons\": {\"full\": 4, \"vlan\": 0, \"wred\": 1}},"
	"   \"idle\": {\"rx_frames\": 0, \"drops\": 0}}}},"
	" \"tester\": {\"drops\": 0, \"links\": \"ring\"},"
	" \"expectations\": [{\"expect\": \"totals.drops == 0\", \"path\": \"totals.drops\","
	"                     \"value\": 5, \"verdict\": \"fail\"}],"
	" \"reasons\": [\"too many \\u001b drops\"]}";

/* Frees the result. The caller frees the text. */
static char *render(json_t *result)
{
	char *text;
	size_t bytes;
	FILE *out = open_memstream(&text, &bytes);

	assert_non_null(result);
	weir_summary_write(result, out);
	fclose(out);
	json_decref(result);
	return text;
}

static void it_shows_what_was_observed_and_ends_with_the_verdict(void **state UNUSED)
{
	char *text = render(json_loads(judged, 0, NULL));

	assert_string_equal(
		text, "job  pattern  delivered  time  goodput\n"
		      "a    incast       16 MB     -  95 Gb/s\n\n"
		      "job     p99\n"
		      "a    2.5 us\n\n"
		      "port   rx frames  drops  drop reasons\n"
		      "s0.p0         95      5  full 4, wred 1\n\n"
		      "Frames   data received 90, dropped 5\n\n"
		      "expect             value  verdict\n"
		      "totals.drops == 0      5  fail\n\n"
		      "Clock    2 ms live, slowed 100 times to 200 ms of wall-clock time; seed 7\n"
		      "Links    rings in one process: frames were passed by pointer, not copied\n"
		      "Tester   own drops 0\n"
		      "Verdict  fail\n"
		      "  - too many \\x1b drops\n");
	free(text);
}

static void a_large_lab_shows_the_ports_in_trouble(void **state UNUSED)
{
	json_t *ports = json_object();

	for (int i = 0; i < WEIR_MAX_ROWS + 80; i++) {
		char name[16];

		snprintf(name, sizeof(name), "p%d", i);
		json_object_set_new(
			ports, name,
			json_pack("{s:i, s:i}", "tx_frames", 1000 - i, "drops", i == 90));
	}

	char *text = render(json_pack("{s:{s:{s:o}}}", "nodes", "s0", "ports", ports));

	assert_non_null(strstr(text, "s0.p0 "));
	assert_non_null(strstr(text, "s0.p90 "));
	assert_null(strstr(text, "s0.p89 "));
	assert_non_null(strstr(text, "not shown: 80."));
	free(text);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(it_shows_what_was_observed_and_ends_with_the_verdict),
		cmocka_unit_test(a_large_lab_shows_the_ports_in_trouble),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
