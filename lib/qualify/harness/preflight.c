/* SPDX-License-Identifier: BSD-3-Clause */
#include "qualify/harness/preflight.h"

#include "qualify/harness/fabric.h"
#include "qualify/harness/nic_limits.h"
#include "wire/roce.h"

#define FRAMES 4

/* Each port sends a few frames to the next, and each must get through in full. */
static int send_round(struct weir_tester_setup *tester, bool longest, bool udp,
		      struct weir_trial *trial, struct weir_error *err)
{
	*trial = (struct weir_trial){0};
	for (unsigned int from = 0; from < tester->port_count; from++) {
		const unsigned int to = (from + 1) % tester->port_count;

		weir_trial_add_stream(
			trial,
			(struct weir_trial_stream){
				.from = from,
				.to = to,
				.frame_bytes =
					longest ? weir_tester_max_frame_bytes(tester, from, to)
						: weir_tester_min_frame_bytes(tester, from) +
							  (udp ? 0 : WEIR_BTH_BYTES),
				.rate_bps = weir_tester_speed_bps(tester, to) / 10,
				.frames = FRAMES,
				.duration_ps = WEIR_S,
				.udp = udp,
			});
	}
	return weir_trial_run(tester, trial, err);
}

/* A port that is at fault breaks both the stream to it and the stream from it. */
static int name_port(const struct weir_tester_setup *tester, const struct weir_trial *trial,
		     const char *what, struct weir_error *err)
{
	for (unsigned int i = 0; i < tester->port_count; i++) {
		const struct weir_trial_stream *stream = &trial->streams[i];
		const bool next_broken = trial->streams[stream->to].received_frames < FRAMES;
		const bool last_broken =
			trial->streams[(i + tester->port_count - 1) % tester->port_count]
				.received_frames < FRAMES;
		const unsigned int port = last_broken && !next_broken ? stream->from : stream->to;

		if (stream->received_frames < FRAMES)
			return WEIR_FAIL(
				err, EIO,
				"%s on %s.%s: frames of %u bytes from %s do not reach %s; check %s",
				weir_tester_name(tester, port),
				tester->lab->nodes[weir_dut_port(tester, port)->node].name,
				weir_dut_port(tester, port)->name, stream->frame_bytes,
				weir_tester_name(tester, stream->from),
				weir_tester_name(tester, stream->to), what);
	}
	return 0;
}

static int check_ring(struct weir_tester_setup *tester, struct weir_error *err)
{
	struct weir_trial trial;
	int rc = send_round(tester, false, true, &trial, err);

	if (rc == 0)
		rc = name_port(tester, &trial, "the cables, the VLANs and the routes", err);
	if (rc == 0)
		rc = send_round(tester, true, true, &trial, err);
	if (rc == 0)
		rc = name_port(tester, &trial, "the MTU", err);
	if (rc == 0 && weir_tester_has_nic(tester))
		rc = send_round(tester, false, false, &trial, err)
			     ?: name_port(
					tester, &trial,
					"with weir probe that no NIC keeps UDP port 4791 to itself",
					err);
	return rc;
}

/* Ports are checked in rings that fit in a trial. Each overlaps the last by a port. */
static int check_ports(struct weir_tester_setup *tester, unsigned int first, unsigned int end,
		       struct weir_error *err)
{
	int rc = 0;

	for (; rc == 0 && first + 1 < end; first += WEIR_TRIAL_PORTS - 1) {
		struct weir_tester_setup ring = weir_tester_subset(
			tester, &tester->hosts[first], RTE_MIN(end - first, WEIR_TRIAL_PORTS + 0U));

		rc = check_ring(&ring, err);
	}
	return rc;
}

int weir_preflight(struct weir_tester_setup *tester, struct weir_error *err)
{
	int rc = 0;

	/* A fault between the switches of a fabric is left to fabric-paths, which can place it. */
	for (unsigned int first = 0, end; rc == 0 && first < tester->port_count; first = end) {
		end = first + weir_fabric_edge_ports(tester, first);
		rc = check_ports(tester, first, end, err);
	}
	if (rc != 0 && rc != -EINTR)
		weir_error_prefix(err, "preflight");
	return rc;
}
