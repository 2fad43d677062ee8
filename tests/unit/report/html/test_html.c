/* SPDX-License-Identifier: BSD-3-Clause */
/* The report on results that are made up. tests/e2e/test_report.py has those of real runs. */
#include "support/unit.h"

#include <glob.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "report/html/html.h"
#include "text/json_text.h"

static const char qualified[] =
	"{\"verdict\": \"fail\", \"clock\": \"slowed\", \"slowdown\": 100, \"tests\": {"
	" \"mtu\": {\"verdict\": \"pass\", \"repeat\": \"weir qualify a.cfg mtu\","
	"   \"measured\": {\"alpha\": null}, \"expected\": {\"mtu_bytes\": 4200}},"
	" \"xoff\": {\"verdict\": \"pass\", \"priorities\": {"
	"   \"3\": {\"measured\": {\"n\": 33}}, \"4\": {\"measured\": {\"n\": 44}}}},"
	" \"next-hops\": {\"verdict\": \"skip\", \"reasons\": [\"needs <4> ports\"]},"
	" \"ecn-curve\": {\"verdict\": \"fail\", \"repeat\": \"weir qualify a.cfg ecn-curve\","
	"   \"capture\": \"ecn.pcap\", \"error_bounds\": {\"kmin_bytes\": 8000},"
	"   \"measured\": {\"kmin_bytes\": 200000, \"kmax_bytes\": null, \"pmax\": 0.1},"
	"   \"expected\": {\"kmin_bytes\": 100000, \"kmax_bytes\": 400000, \"pmax\": 0.2},"
	"   \"curve\": [{\"depth_bytes\": 200000, \"probability\": 0},"
	"             {\"depth_bytes\": 300000, \"probability\": 0.05},"
	"             {\"depth_bytes\": 350000, \"probability\": null}]}}}";

/* Frees the result. The caller frees the page. */
static char *render(json_t *result)
{
	assert_non_null(result);

	char *page = weir_text_render(weir_result_html, result);

	json_decref(result);
	assert_non_null(page);
	return page;
}

static const char *find(const char *page, const char *text)
{
	const char *found = strstr(page, text);

	if (found == NULL)
		fail_msg("no \"%s\" in:\n%s", text, page);
	return found;
}

static void the_ecn_curve_sets_the_points_beside_the_expected_line(void **state UNUSED)
{
	char *page = render(json_loads(qualified, 0, NULL));

	/* The plot spans 400 KB and 20%, with the origin at 0 100. */
	find(page, "class=\"dashed c2\" d=\"M0.00 100.0L25.00 100.0L100.00 0.0\"");
	find(page, "cx=\"50.00%\" cy=\"100.0%\"");
	find(page, "cx=\"75.00%\" cy=\"75.0%\"><title>5% at 300 KB</title></circle></svg>");
	assert_null(strstr(page, "fitted"));
	free(page);
}

static void failed_tests_come_first_and_say_how_to_repeat_them(void **state UNUSED)
{
	char *page = render(json_loads(qualified, 0, NULL));
	const char *tests = find(page, "1 fail, 2 pass, 1 skip");

	find(page, "100 times slower than real time");
	assert_true(find(tests, "a.cfg ecn-curve") < find(tests, " mtu "));
	assert_null(strstr(page, "a.cfg mtu"));
	find(tests, "ecn.pcap");
	find(find(tests, "priority 4"), ">44<");
	find(tests, "200 KB <small>&#177; 8 KB</small></td><td class=\"n\">100 KB");
	find(tests, "<th>alpha</th><td class=\"n\"><span class=\"none\">not observed");
	find(tests, "<th>mtu_bytes</th>");
	find(tests, "needs &#60;4&#62; ports");
	free(page);
}

static void a_stall_longer_than_an_interval_is_owned_up_to(void **state UNUSED)
{
	for (int slowdown = 1; slowdown <= 100; slowdown *= 100) {
		char *page =
			render(json_pack("{s:i, s:{s:f}, s:{s:f}}", "slowdown", slowdown, "series",
					 "interval_s", 1e-3, "tester", "longest_poll_gap_s", 0.02));

		assert_int_equal(strstr(page, "went up to 20 ms") != NULL, slowdown == 1);
		free(page);
	}
}

static void parts_of_the_wrong_type_do_no_harm(void **state UNUSED)
{
	static const char *const keys[] = {
		"verdict", "reasons", "series",	    "jobs",	    "nodes",	  "tests", "sweep",
		"totals",  "tester",  "flows",	    "expectations", "comparison", "lab",   "clock",
		"page",	   "causes",  "bottleneck", "log",	    "labels",
	};
	static const char *const values[] = {"null", "1e308", "\"x\"", "[[], 1]",
					     "{\"a\": [null]}"};

	for (size_t v = 0; v < sizeof(values) / sizeof(*values); v++) {
		json_t *result = json_object();

		for (size_t k = 0; k < sizeof(keys) / sizeof(*keys); k++)
			json_object_set_new(result, keys[k],
					    json_loads(values[v], JSON_DECODE_ANY, NULL));

		char *page = render(result);

		find(page, "</html>");
		free(page);
	}
}

static void every_result_of_format_1_has_a_page(void **state UNUSED)
{
	glob_t found;

	assert_int_equal(glob(SOURCE_ROOT "/tests/format-1/results/*.json", 0, NULL, &found), 0);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		json_t *result = json_load_file(found.gl_pathv[i], 0, NULL);
		const bool is_run = json_object_get(result, "series") != NULL;
		char *page = render(result);

		find(page, "</html>");
		assert_null(strstr(find(page, "<body>"), "(null)"));
		if (is_run) {
			find(find(page, "<script id=\"data\""), "\"tx_bps\":[");
			find(page, "<h2>Jobs</h2>");
		}
		free(page);
	}
	globfree(&found);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_ecn_curve_sets_the_points_beside_the_expected_line),
		cmocka_unit_test(failed_tests_come_first_and_say_how_to_repeat_them),
		cmocka_unit_test(a_stall_longer_than_an_interval_is_owned_up_to),
		cmocka_unit_test(parts_of_the_wrong_type_do_no_harm),
		cmocka_unit_test(every_result_of_format_1_has_a_page),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
