/* SPDX-License-Identifier: BSD-3-Clause */
/* The QoS tests, and the simplest of them: the MTU. */
#include "qualify/qos.h"

#define FRAMES 4

static unsigned int next_port(const struct weir_bench *bench, unsigned int port)
{
	return port + 1 < bench->port_count ? port + 1 : 0;
}

/* What the lab says that the device lets through from a port to the next. */
static uint32_t path_mtu_bytes(const struct weir_bench *bench, unsigned int from)
{
	return RTE_MIN(weir_bench_dut_port(bench, from)->mtu_bytes,
		       weir_bench_dut_port(bench, next_port(bench, from))->mtu_bytes);
}

/* Our own links leave room for a tag, which an untagged packet may use. A device does not. */
static bool tester_takes(const struct weir_bench *bench, unsigned int port, uint32_t packet_bytes)
{
	const struct weir_port_spec *spec = weir_bench_tester_port(bench, port);

	if (bench->live && spec->device != NULL && packet_bytes > spec->mtu_bytes)
		return false;
	return weir_bench_l2_bytes(bench, port) + packet_bytes <= weir_port_max_frame_bytes(spec);
}

static void add_probe(const struct weir_bench *bench, struct weir_trial *trial, unsigned int from,
		      uint32_t frame_bytes)
{
	const unsigned int to = next_port(bench, from);

	weir_trial_add_stream(trial, (struct weir_trial_stream){
					     .from = from,
					     .to = to,
					     .frame_bytes = frame_bytes,
					     .rate_bps = weir_bench_speed_bps(bench, to) / 10,
					     .frames = FRAMES,
					     .duration_ps = WEIR_S,
					     .udp = true,
				     });
}

/* Each of its streams should arrive in full, or not at all. Counts those that did otherwise. */
static int probe(struct weir_case *c, struct weir_trial *trial, bool should_pass,
		 unsigned int *wrong)
{
	const struct weir_bench *bench = c->bench;
	const int rc = weir_case_run(c, trial);

	for (unsigned int i = 0; rc == 0 && i < trial->stream_count; i++) {
		const struct weir_trial_stream *stream = &trial->streams[i];
		/* A host counts a packet beyond its own MTU, but takes it no further. */
		const uint64_t arrived =
			stream->received_frames +
			trial->ports[stream->to].counters->drops[WEIR_DROP_oversize];

		if (arrived == (should_pass ? stream->sent_frames : 0) || (*wrong)++ > 0)
			continue;
		weir_case_fail(c, "packets of %u bytes from %s %s %s, and the MTU should be %u",
			       stream->frame_bytes - weir_bench_l2_bytes(bench, stream->from),
			       weir_bench_name(bench, stream->from),
			       should_pass ? "do not reach" : "reach",
			       weir_bench_name(bench, stream->to),
			       path_mtu_bytes(bench, stream->from));
	}
	return rc;
}

static int test_mtu(struct weir_case *c)
{
	const struct weir_bench *bench = c->bench;
	struct weir_trial longest = {0}, longer = {0};
	uint32_t mtu_bytes = UINT32_MAX;
	unsigned int wrong = 0;

	for (unsigned int from = 0; from < bench->port_count; from++) {
		const unsigned int to = next_port(bench, from);
		const uint32_t over_bytes = path_mtu_bytes(bench, from) + 1;

		mtu_bytes = RTE_MIN(mtu_bytes, over_bytes - 1);
		add_probe(bench, &longest, from, weir_bench_max_frame_bytes(bench, from, to));
		if (tester_takes(bench, from, over_bytes) && tester_takes(bench, to, over_bytes))
			add_probe(bench, &longer, from,
				  weir_bench_l2_bytes(bench, from) + over_bytes);
	}

	int rc = probe(c, &longest, true, &wrong);

	if (rc == 0 && longer.stream_count > 0)
		rc = probe(c, &longer, false, &wrong);
	if (rc != 0)
		return rc;

	const bool exact = longer.stream_count == bench->port_count;

	weir_case_measured(c, "mtu_bytes", exact && wrong == 0 ? (double)mtu_bytes : NAN, NAN);
	weir_case_expected(c, "mtu_bytes", mtu_bytes);
	if (!exact && wrong == 0)
		weir_case_note(c,
			       "the MTU is at least %u on the first path, limited by the tester: "
			       "give the hosts a larger mtu to try longer packets",
			       longest.streams[0].frame_bytes - weir_bench_l2_bytes(bench, 0));
	return 0;
}

const struct weir_test weir_qos_tests[] = {
	{"qos-dscp-map", "the class of each DSCP, or of each PCP", 2,
	 WEIR_NEEDS_STORMS | WEIR_NEEDS_ORDER, weir_qos_test_map},
	{"qos-dwrr", "the shares of a congested port that weighted classes get", 3,
	 WEIR_NEEDS_OBEDIENCE, weir_qos_test_dwrr},
	{"qos-strict", "a strict class gets all that it offers", 3, WEIR_NEEDS_OBEDIENCE,
	 weir_qos_test_strict},
	{"qos-mtu", "the longest packet passes, and a longer one does not", 2, 0, test_mtu},
	{0},
};
