/* SPDX-License-Identifier: BSD-3-Clause */
/* The trimming tests, and those of them that one overflow settles: threshold, size and DSCP. */
#include "qualify/switch/trimming.h"

#include <inttypes.h>

#include "qualify/switch/full_depth.h"
#include "spec/trim.h"

#define RECEIVER WEIR_TRIMMING_RECEIVER
#define TOLERANCE 0.05
#define LIVE_TOLERANCE 0.15

static uint32_t ip_header_bytes(const struct weir_tester_setup *tester)
{
	return tester->lab->nodes[tester->hosts[RECEIVER]].host.ip.version == 4 ? WEIR_IPV4_BYTES
										: WEIR_IPV6_BYTES;
}

/* What an overflow shows of the queue. */
struct threshold {
	double bytes; /* NAN if no frame was missed */
	double error_bytes;
	double expected_bytes;
	double tolerance_bytes;
	uint64_t refused_frames;
	/* Those that did not arrive trimmed either. 0 if the lab lets their queue overflow too. */
	uint64_t lost_frames;
};

static struct threshold read_threshold(const struct weir_tester_setup *tester,
				       const struct weir_trial *trial)
{
	const unsigned int priority = trial->streams[0].priority;
	const struct weir_trim_spec *trim = &weir_dut_class(tester, RECEIVER, priority)->trim;
	const struct weir_full_depth depth = weir_find_full_depth(trial);
	const double charge_bytes =
		(double)weir_dut_charge_bytes(tester, trial->streams[0].frame_bytes);
	const double expected_bytes =
		(double)weir_dut_threshold_bytes(tester, RECEIVER, priority, 1);
	const uint64_t refused = weir_trimming_refused_frames(trial);
	const uint64_t trimmed = trial->ports[RECEIVER].trace->trimmed_count;
	/* Both queues draw on one buffer, so each may get less than it would alone. */
	const uint64_t room_frames = weir_dut_threshold_bytes(tester, RECEIVER, trim->priority, 2) /
				     weir_dut_charge_bytes(tester, trim->size_bytes);

	return (struct threshold){
		.bytes = depth.frames * charge_bytes,
		.error_bytes = depth.error_frames * charge_bytes,
		.expected_bytes = expected_bytes,
		.tolerance_bytes = (tester->live ? LIVE_TOLERANCE : TOLERANCE) * expected_bytes,
		.refused_frames = refused,
		.lost_frames = refused > trimmed && trimmed < room_frames ? refused - trimmed : 0,
	};
}

static bool trimmed_as_told(const struct weir_tester_setup *tester, const struct weir_trial *trial)
{
	const struct threshold found = read_threshold(tester, trial);

	return fabs(found.bytes - found.expected_bytes) <= found.tolerance_bytes &&
	       found.lost_frames == 0;
}

static int threshold(struct weir_case *c)
{
	struct weir_trimming_load load;
	int rc = weir_trimming_begin(c, &load);

	if (weir_trimming_goes_on(c, rc) && c->tester->live &&
	    !trimmed_as_told(c->tester, &load.trial))
		rc = weir_load_run(c, &load.trial, trimmed_as_told);
	if (!weir_trimming_goes_on(c, rc))
		return rc;

	const struct threshold found = read_threshold(c->tester, &load.trial);

	if (isnan(found.bytes)) {
		weir_case_skip(c, "no frame was missed, so trimmed frames may pass for whole ones; "
				  "see trimming-size");
		return 0;
	}
	weir_case_compare(c, "the depth from which the queue trims", "threshold_bytes", found.bytes,
			  found.error_bytes, found.expected_bytes, found.tolerance_bytes);
	weir_case_expect_none(c, "lost_frames", found.lost_frames);
	if (found.lost_frames > 0)
		weir_case_fail(c,
			       "%" PRIu64 " of the %" PRIu64 " frames that the queue refused did "
			       "not arrive trimmed, though their own queue should have had room",
			       found.lost_frames, found.refused_frames);
	return 0;
}

/* What is wrong with a trimmed frame's lengths or checksum, or NULL. */
static const char *flaw_of(const struct weir_case *c, const struct weir_trimming_load *load,
			   const struct weir_trimmed_record *frame)
{
	const struct weir_trial_stream *stream = weir_trimming_stream_of(load, frame);

	if (frame->end_at != frame->bytes)
		return "an IP length that does not match the trimmed packet";
	if (frame->has_bad_checksum)
		return "a wrong IPv4 checksum";
	if (stream == NULL || frame->seq == UINT32_MAX)
		return "less than 24 bytes of IP payload";
	if (frame->udp_bytes != stream->frame_bytes -
					weir_tester_l2_bytes(c->tester, stream->from) -
					ip_header_bytes(c->tester))
		return "a UDP length that differs from the one that was sent";
	return NULL;
}

static int size(struct weir_case *c)
{
	struct weir_trimming_load load;
	const int rc = weir_trimming_begin(c, &load);

	if (!weir_trimming_goes_on(c, rc))
		return rc;

	const struct weir_host_trace *seen = weir_trimming_seen(&load);
	const uint32_t expected_bytes = load.trim->size_bytes;
	uint32_t bytes = seen->trimmed[0].bytes, flawed = 0;
	const char *first_flaw = NULL;

	for (uint32_t i = 0; i < seen->trimmed_count; i++) {
		const char *flaw = flaw_of(c, &load, &seen->trimmed[i]);

		flawed += flaw != NULL;
		first_flaw = first_flaw ?: flaw;
		if (seen->trimmed[i].bytes != expected_bytes)
			bytes = seen->trimmed[i].bytes;
	}

	const bool counts_fcs = bytes + WEIR_FCS_BYTES == expected_bytes;

	weir_case_compare(c, "the length of a trimmed frame", "trimmed_bytes", bytes, NAN,
			  expected_bytes, counts_fcs ? WEIR_FCS_BYTES : 0);
	if (counts_fcs)
		weir_case_note(c, "the device seems to count the FCS in its trim size");
	weir_case_expect_none(c, "malformed_frames", flawed);
	if (flawed > 0)
		weir_case_fail(c, "%u of %u trimmed frames are malformed; the first has %s", flawed,
			       seen->trimmed_count, first_flaw);
	return 0;
}

static int dscp(struct weir_case *c)
{
	struct weir_trimming_load load;
	const int rc = weir_trimming_begin(c, &load);

	if (!weir_trimming_goes_on(c, rc))
		return rc;

	const struct weir_host_trace *seen = weir_trimming_seen(&load);
	const unsigned int expected = weir_trim_dscp(
		c->tester->lab, weir_tester_port(c->tester, RECEIVER)->peer, c->priority);
	unsigned int found = expected;
	uint32_t altered = 0;

	for (uint32_t i = 0; i < seen->trimmed_count; i++) {
		const unsigned int traffic_class = seen->trimmed[i].traffic_class;

		if (traffic_class >> 2 != expected)
			found = traffic_class >> 2;
		altered += (traffic_class & WEIR_ECN_MASK) != WEIR_ECN_ECT0;
	}
	weir_case_compare(c, "the DSCP of a trimmed frame", "dscp", found, NAN, expected, 0);
	if (seen->trimmed[0].pcp >= 0)
		weir_case_measured(c, "pcp", seen->trimmed[0].pcp, NAN);
	weir_case_expect_none(c, "ecn_marked_frames", altered);
	if (altered > 0)
		weir_case_fail(c, "the device changed the ECN bits of %u of %u trimmed frames",
			       altered, seen->trimmed_count);
	return 0;
}

#define NEEDS WEIR_NEEDS_TRIMMING
#define MOST_PORTS (1 + WEIR_OVERLOAD_MAX_SENDERS)

const struct weir_test weir_trimming_tests[] = {
	{"trimming-threshold", "the depth from which a queue trims, and that it then drops nothing",
	 3, NEEDS | WEIR_NEEDS_ORDER | WEIR_NEEDS_KNOWN_BUFFER, threshold,
	 .most_ports = MOST_PORTS},
	{"trimming-size", "the length of a trimmed frame, and the lengths in its headers", 3, NEEDS,
	 size, .most_ports = MOST_PORTS},
	{"trimming-dscp", "a trimmed frame's DSCP, and that it keeps its ECN bits", 3, NEEDS, dscp,
	 .most_ports = MOST_PORTS},
	{"trimming-queue", "the queue in which a trimmed frame leaves", 3, NEEDS | WEIR_NEEDS_ORDER,
	 weir_trimming_test_queue, .most_ports = MOST_PORTS},
	{"trimming-share", "how much of a port trimmed frames can take", 3, NEEDS,
	 weir_trimming_test_share, .most_ports = MOST_PORTS},
	{"trimming-counters", "the device counts the frames that it trims, and those that it sends",
	 3, NEEDS | WEIR_NEEDS_COUNTERS | WEIR_NEEDS_ONE_SWITCH, weir_trimming_test_counters,
	 .coverage = WEIR_COVERS_GROUPS},
	{0},
};
