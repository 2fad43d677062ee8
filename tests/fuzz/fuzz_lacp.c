/* SPDX-License-Identifier: BSD-3-Clause */
/* LACPDUs, markers and micro-BFD into the members of a LAG, while traffic crosses it. */
#include "scene.h"
#include "wire/lacp.h"

#define BUNDLED(more) \
	SMALL_LAB "defaults = { mac_entries = 8; lags = \"auto\"; " more " };\n" \
		  "switches = { a = { ports = { p0 = {}; p1 = {}; p2 = {}; }; };\n" \
		  "  b = { ports = { p0 = {}; p1 = { link = \"a.p1\"; };\n" \
		  "                  p2 = { link = \"a.p2\"; }; }; }; };\n" \
		  "hosts = { h0 = { link = \"a.p0\"; }; h1 = { link = \"b.p0\"; }; };\n"

/* The response is made a marker by its TLV's type. */
static void add_marker(__attribute__((unused)) const struct weir_lab *lab)
{
	uint8_t frame[WEIR_LACP_FRAME_BYTES];

	weir_marker_write_response(frame, 2, &(struct weir_marker){2, 1, 7});
	frame[WEIR_ETHER_BYTES + 2] = 1;
	add_frame(0, frame, sizeof(frame));
}

static struct scene scenes[] = {
	{BUNDLED("lacp = {};"), BOTH_WAYS, {"a.p1", "a.p2"}, .add_frames = add_marker},
	{BUNDLED("lacp = { rate = \"slow\"; }; mode = \"router\"; bfd = { interval = \"20us\"; };"),
	 BOTH_WAYS, .ports = {"a.p1", "a.p2", "b.p1"}},
};

static void start(void)
{
	scenes_start(scenes, WEIR_DIM(scenes));
}

const struct target target = {
	.start = start, .seed = scenes_seed, .run = scenes_run, .stop = scenes_stop};
