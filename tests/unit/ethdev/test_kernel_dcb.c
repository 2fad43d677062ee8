/* SPDX-License-Identifier: BSD-3-Clause */
#include "support/unit.h"

#include <errno.h>
#include <linux/rtnetlink.h>
#include <stdlib.h>
#include <string.h>

#include "ethdev/kernel_dcb.h"

#define HEADERS_BYTES NLMSG_SPACE(sizeof(struct dcbmsg))

/* An answer as Linux's dcbnl_ieee_fill() lays it out. */
struct answer {
	struct nlmsghdr header;
	struct dcbmsg command;
	struct nlattr name;
	char name_text[8];
	struct nlattr ieee;
	struct nlattr pfc;
	uint8_t pfc_value[sizeof(struct ieee_pfc)];
	struct nlattr table;
	struct {
		struct nlattr header;
		struct dcb_app value;
	} apps[3];
};

static struct answer make_answer(void)
{
	const struct ieee_pfc pfc = {.pfc_en = 1 << 3, .requests[3] = 7, .indications[3] = 9};
	const struct nlattr app = {NLA_HDRLEN + sizeof(struct dcb_app), DCB_ATTR_IEEE_APP};
	struct answer answer = {
		.header = {.nlmsg_len = sizeof(answer), .nlmsg_type = RTM_GETDCB},
		.name = {NLA_HDRLEN + sizeof("eth0"), DCB_ATTR_IFNAME},
		.name_text = "eth0",
		.ieee = {sizeof(answer) - offsetof(struct answer, ieee), DCB_ATTR_IEEE},
		.pfc = {NLA_HDRLEN + sizeof(pfc), DCB_ATTR_IEEE_PFC},
		.table = {NLA_HDRLEN + sizeof(answer.apps), DCB_ATTR_IEEE_APP_TABLE},
		.apps = {{app, {IEEE_8021QAZ_APP_SEL_DSCP, 3, 26}},
			 {app, {IEEE_8021QAZ_APP_SEL_DGRAM, 5, 26}},
			 {app, {IEEE_8021QAZ_APP_SEL_DSCP, 3, 4791}}},
	};

	memcpy(answer.pfc_value, &pfc, sizeof(pfc));
	return answer;
}

static void reads_pfc_its_counts_and_the_dscps(UNUSED void **state)
{
	const struct answer answer = make_answer();
	const uint8_t priorities[WEIR_DSCPS] = {[26] = 1 << 3};
	struct weir_kernel_dcb dcb;

	assert_int_equal(weir_kernel_dcb_read(&answer.header, &dcb), 0);
	assert_int_equal(dcb.pfc.pfc_en, 1 << 3);
	assert_int_equal(dcb.pfc.requests[3], 7);
	assert_int_equal(dcb.pfc.indications[3], 9);
	assert_memory_equal(dcb.dscp_priorities, priorities, sizeof(priorities));
}

/* The copy is on the heap, so that a sanitizer sees a read beyond it. */
static void an_answer_that_is_cut_short_is_refused(UNUSED void **state)
{
	for (uint32_t bytes = NLMSG_HDRLEN; bytes < sizeof(struct answer); bytes++) {
		struct answer answer = make_answer();
		struct weir_kernel_dcb dcb;
		struct nlmsghdr *copy = malloc(bytes);

		answer.header.nlmsg_len = bytes;
		memcpy(copy, &answer, bytes);
		assert_true(weir_kernel_dcb_read(copy, &dcb) < 0);
		free(copy);
	}
}

static void a_driver_s_refusal_is_one_byte(UNUSED void **state)
{
	struct {
		struct nlmsghdr header;
		struct dcbmsg command;
		struct nlattr ieee;
		int8_t status[4];
	} answer = {{.nlmsg_len = sizeof(answer), .nlmsg_type = RTM_SETDCB},
		    .ieee = {NLA_HDRLEN + 1, DCB_ATTR_IEEE}};

	assert_int_equal(weir_kernel_dcb_read(&answer.header, NULL), 0);
	answer.status[0] = -EINVAL;
	assert_int_equal(weir_kernel_dcb_read(&answer.header, NULL), -EINVAL);
}

static void a_request_carries_the_setting(UNUSED void **state)
{
	const struct ieee_pfc pfc = {.pfc_cap = 8, .pfc_en = 0x18, .delay = 7};
	union weir_netlink_message request;
	struct weir_kernel_dcb dcb;

	weir_kernel_dcb_request(&request, "fifteen-letters", &pfc);
	assert_int_equal(weir_kernel_dcb_read(&request.header, &dcb), 0);
	assert_int_equal(dcb.pfc.pfc_en, 0x18);
	assert_string_equal(request.bytes + HEADERS_BYTES + NLA_HDRLEN, "fifteen-letters");
}

/* Linux parses the request and finds the interface before it finds that it has no DCB. */
static void linux_understands_the_question(UNUSED void **state)
{
	struct weir_kernel_dcb dcb;
	const int unknown = weir_kernel_dcb_get("weir-no-such", &dcb);

	if (unknown == -EOPNOTSUPP) {
		print_message("this kernel has no DCB\n");
		skip();
	}
	assert_int_equal(unknown, -ENODEV);
	assert_int_equal(weir_kernel_dcb_get("lo", &dcb), -EOPNOTSUPP);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(reads_pfc_its_counts_and_the_dscps),
		cmocka_unit_test(an_answer_that_is_cut_short_is_refused),
		cmocka_unit_test(a_driver_s_refusal_is_one_byte),
		cmocka_unit_test(a_request_carries_the_setting),
		cmocka_unit_test(linux_understands_the_question),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
