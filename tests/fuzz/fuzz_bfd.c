/* SPDX-License-Identifier: BSD-3-Clause */
/* BFD packets into ports that know their neighbour, or must learn it, while traffic runs. */
#include "scene.h"
#include "wire/bfd.h"

#define ROUTED(more) \
	SMALL_LAB "defaults = { mac_entries = 8; bfd = { interval = \"20us\"; }; " more " };\n" \
		  "switches = { r = { mode = \"router\"; ports = { p0 = {}; p1 = {};\n" \
		  "  p2 = { device = \"net_null0\"; ip = \"198.19.0.1/24\"; }; }; }; };\n" \
		  "hosts = { h0 = { link = \"r.p0\"; bfd = {}; }; h1 = { link = \"r.p1\"; }; };\n"

/* A neighbour that the lab does not have comes up with a poll, and then shuts the session. */
static void add_stranger(const struct weir_lab *lab)
{
	const struct weir_port_spec *port = &lab->ports[2];
	const struct weir_bfd_envelope envelope = {
		.src_mac = 2,
		.dst_mac = port->mac,
		.tci = -1,
		.src = weir_ip_add(&port->addresses[0].ip, 1),
		.dst = port->addresses[0].ip,
		.dst_port = WEIR_BFD_UDP_PORT,
	};
	const enum weir_bfd_state states[] = {WEIR_BFD_DOWN, WEIR_BFD_UP, WEIR_BFD_ADMIN_DOWN};
	uint8_t frame[WEIR_BFD_MAX_FRAME_BYTES];

	for (size_t i = 0; i < WEIR_DIM(states); i++) {
		const struct weir_bfd_control control = {
			.state = states[i],
			.poll = true,
			.multiplier = 1,
			.my_discriminator = 7,
			.your_discriminator = i == 0 ? 0 : 3,
			.desired_tx_us = 5,
			.required_rx_us = 5,
		};

		add_frame(1, frame, weir_bfd_write(frame, &envelope, &control));
	}
}

static struct scene scenes[] = {
	{ROUTED(""), BOTH_WAYS, {"r.p0", "r.p2"}, .add_frames = add_stranger},
	{ROUTED("ip_version = 6;"), BOTH_WAYS, .ports = {"h0", "r.p0"}},
};

static void start(void)
{
	scenes_start(scenes, WEIR_DIM(scenes));
}

const struct target target = {
	.start = start, .seed = scenes_seed, .run = scenes_run, .stop = scenes_stop};
