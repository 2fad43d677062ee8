/* SPDX-License-Identifier: BSD-3-Clause */
/* LLDP frames into ports that adopt what DCBX tells them, or disagree, while traffic runs. */
#include "scene.h"
#include "wire/lldp.h"

#define DCBX(switch_keys, host_keys) \
	SMALL_LAB "switches = { s0 = { ports = { p0 = {}; p1 = {}; }; " switch_keys " }; };\n" \
		  "hosts = { h0 = { link = \"s0.p0\"; " host_keys " };\n" \
		  "  h1 = { link = \"s0.p1\"; }; };\n" \
		  "defaults = { resolve = false; mac_entries = 8; };\n"

#define WILLING "dcbx = { willing = true; };"
#define FIRM "dcbx = { weights = (1, 1, 1, 60, 30, 1, \"strict\", 1); };"
#define TRAFFIC SMALL_PROFILE("", MESSAGES("a", "h1", "h0", "") STREAM("b", "h0", "h1", ""))

/* With what weir's own ports never say. It then leaves, so that the traffic gets through. */
static void add_stranger(__attribute__((unused)) const struct weir_lab *lab)
{
	uint8_t frame[WEIR_MAX_FRAME_BYTES];
	struct weir_lldpdu pdu = {
		.src_mac = 2,
		.chassis = {WEIR_LLDP_CHASSIS_ADDRESS, {5, {1, 198, 18, 0, 1}}},
		.port = {WEIR_LLDP_PORT_MAC, {6, {2}}},
		.ttl_s = 1,
		.port_description = {4, "\xc3\xa9<\xff"},
		.management = {.version = 6, .bytes = {0x20, 1}},
		.has_pfc = true,
		.pfc = 1 << 5,
		.has_recommendation = true,
		.recommendation = {{0, 0, 1, 1, 15}, {40, 60}, {2, 2}},
		.has_applications = true,
		.application_count = 2,
		.applications = {{5, WEIR_SELECTOR_UDP, 4791}, {5, WEIR_SELECTOR_DSCP, 40}},
	};

	add_frame(0, frame, weir_lldp_write(frame, &pdu));
	pdu.ttl_s = 0;
	add_frame(0, frame, weir_lldp_write(frame, &pdu));
}

static struct scene scenes[] = {
	{DCBX(FIRM, WILLING), TRAFFIC, {"h0"}, .add_frames = add_stranger},
	{DCBX(WILLING, FIRM), TRAFFIC, {"s0.p0"}, .add_frames = add_stranger},
	{DCBX(WILLING, WILLING), TRAFFIC, .ports = {"h0", "s0.p0"}},
	{DCBX(FIRM, "lldp = {};"), TRAFFIC, {"s0.p0", "h0"}, .add_frames = add_stranger},
};

static void start(void)
{
	scenes_start(scenes, WEIR_DIM(scenes));
}

const struct target target = {
	.start = start, .seed = scenes_seed, .run = scenes_run, .stop = scenes_stop};
