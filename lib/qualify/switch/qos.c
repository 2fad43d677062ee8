/* SPDX-License-Identifier: BSD-3-Clause */
/* The QoS tests, and the simplest of them: the MTU. */
#include "qualify/switch/qos.h"

#include "qualify/harness/load.h"

#define FRAMES 4
#define PORT 0
#define PARTNER 1

/* Our own links leave room for a tag, which an untagged packet may use. A device does not. */
static bool tester_takes(const struct weir_tester_setup *tester, unsigned int port,
			 uint32_t packet_bytes)
{
	const struct weir_port_spec *spec = weir_tester_port(tester, port);

	if (tester->live && spec->device != NULL && packet_bytes > spec->mtu_bytes)
		return false;
	return weir_tester_l2_bytes(tester, port) + packet_bytes <= weir_port_max_frame_bytes(spec);
}

/* Packets of this length go each way. They should all arrive, or none of them. */
static int probe(struct weir_case *c, uint32_t packet_bytes, bool should_pass)
{
	const struct weir_tester_setup *tester = c->tester;
	struct weir_trial trial = {0};

	for (unsigned int from = PORT; from <= PARTNER; from++)
		weir_trial_add_stream(
			&trial,
			(struct weir_trial_stream){
				.from = from,
				.to = PARTNER - from,
				.frame_bytes = weir_tester_l2_bytes(tester, from) + packet_bytes,
				.rate_bps = weir_load_line_bps(tester, 2) / 10,
				.frames = FRAMES,
				.duration_ps = WEIR_S,
				.udp = true,
			});

	const int rc = weir_case_run(c, &trial);

	for (unsigned int i = 0; rc == 0 && !c->failed && i < trial.stream_count; i++) {
		const struct weir_trial_stream *stream = &trial.streams[i];
		/* A host counts a packet beyond its own MTU, but takes it no further. */
		const uint64_t arrived =
			stream->received_frames +
			trial.ports[stream->to].counters->drops[WEIR_DROP_oversize];

		if (arrived != (should_pass ? FRAMES : 0))
			weir_case_fail(
				c, "packets of %u bytes from %s %s %s, and the MTU should be %u",
				packet_bytes, weir_tester_name(tester, stream->from),
				should_pass ? "do not reach" : "reach",
				weir_tester_name(tester, stream->to),
				weir_dut_port(tester, PORT)->mtu_bytes);
	}
	return rc;
}

/* The longest packet that the lab lets through in both directions. */
static uint32_t longest_packet_bytes(const struct weir_tester_setup *tester)
{
	return RTE_MIN(weir_tester_max_frame_bytes(tester, PORT, PARTNER) -
			       weir_tester_l2_bytes(tester, PORT),
		       weir_tester_max_frame_bytes(tester, PARTNER, PORT) -
			       weir_tester_l2_bytes(tester, PARTNER));
}

static int test_mtu(struct weir_case *c)
{
	const struct weir_tester_setup *tester = c->tester;
	const uint32_t mtu_bytes = weir_dut_port(tester, PORT)->mtu_bytes;
	const uint32_t longest_bytes = longest_packet_bytes(tester);
	int rc = probe(c, longest_bytes, true);

	weir_case_measured(c, "mtu_bytes", NAN, NAN);
	weir_case_expected(c, "mtu_bytes", mtu_bytes);
	if (rc != 0 || c->failed)
		return rc;
	if (weir_dut_port(tester, PARTNER)->mtu_bytes < mtu_bytes) {
		weir_case_skip(c, "the MTU is at least %u, and no other port takes longer packets",
			       longest_bytes);
	} else if (!tester_takes(tester, PORT, mtu_bytes + 1) ||
		   !tester_takes(tester, PARTNER, mtu_bytes + 1)) {
		weir_case_skip(
			c,
			"the MTU is at least %u, limited by the tester: to try longer packets, "
			"the hosts need a larger mtu than the switch",
			longest_bytes);
	} else if ((rc = probe(c, mtu_bytes + 1, false)) == 0 && !c->failed) {
		weir_case_measured(c, "mtu_bytes", mtu_bytes, NAN);
	}
	return rc;
}

const struct weir_test weir_qos_tests[] = {
	{"qos-dscp-map", "the class of each DSCP, or of each PCP", 2,
	 WEIR_NEEDS_STORMS | WEIR_NEEDS_ORDER, weir_qos_test_map, .most_ports = WEIR_QOS_MOST_PORTS,
	 .need_not_obey = true},
	{"qos-dwrr", "the shares of a congested port that weighted classes get", 3,
	 WEIR_NEEDS_OBEDIENCE, weir_qos_test_dwrr, .most_ports = WEIR_QOS_MOST_PORTS},
	{"qos-strict", "a strict class gets all that it offers", 3, WEIR_NEEDS_OBEDIENCE,
	 weir_qos_test_strict, .most_ports = WEIR_QOS_MOST_PORTS},
	{"qos-mtu", "the longest packet passes, and a longer one does not", 2, 0, test_mtu,
	 .coverage = WEIR_COVERS_PORTS_AT_ONCE, .most_ports = 2, .tests_mtu = true},
	{0},
};
