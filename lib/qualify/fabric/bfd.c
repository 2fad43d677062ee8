/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * BFD under stress. A session that goes down on a sound link loses nothing, but the routers move
 * its flows. The frames that then take the new path overtake those that still wait on the old one.
 */
#include <inttypes.h>

#include "qualify/fabric/bfd.h"
#include "qualify/fabric/blame.h"
#include "qualify/fabric/congestion.h"
#include "qualify/fabric/fill.h"
#include "qualify/fabric/tests.h"

#define FILL 1.5
#define MOST_STREAMS 16
/* What a test may cost in virtual time, over all its links. */
#define VIRTUAL_FRAMES 1000000
#define VIRTUAL_STORMS_PS (20 * WEIR_S)

uint64_t weir_bfd_link_detection_ps(const struct weir_lab *lab, uint32_t port)
{
	if (!weir_port_is_inner(lab, port))
		return 0;

	const struct weir_bfd_spec *near = &lab->ports[port].bfd;
	const struct weir_bfd_spec *far = &lab->ports[lab->ports[port].peer].bfd;

	return near->enabled && far->enabled ? MAX(near->multiplier, far->multiplier) *
						       MAX(near->interval_ps, far->interval_ps)
					     : 0;
}

/* Long enough for the link's session to go down, and for the routes to follow; 0 without one. */
static uint64_t stress_ps(const struct weir_lab *lab, uint32_t port)
{
	const uint64_t detection_ps = weir_bfd_link_detection_ps(lab, port);

	return detection_ps != 0
		       ? 3 * (detection_ps + lab->nodes[lab->ports[port].node].sw.failover_ps) / 2
		       : 0;
}

struct stress {
	unsigned int trials;
	uint64_t longest_ps;
	uint64_t total_ps;
	uint64_t reordered_frames;
};

/* Returns false, and says what happened, if flows were moved. */
static bool count_trial(struct stress *stress, const struct weir_trial *trial, uint64_t length_ps,
			const char *cause, struct weir_error *what)
{
	uint64_t frames = 0;

	for (unsigned int i = 0; i < trial->stream_count; i++)
		frames += trial->streams[i].reordered_frames;
	stress->trials++;
	stress->longest_ps = MAX(stress->longest_ps, length_ps);
	stress->total_ps += length_ps;
	stress->reordered_frames += frames;
	if (frames > 0)
		weir_error_set(what,
			       "in %s of %s, flows moved to another path and %" PRIu64
			       " frames were overtaken, as when BFD goes down: its packets need a "
			       "class that is strict and has no PFC",
			       WEIR_SHOW_TIME(weir_seconds(length_ps)), cause, frames);
	return frames == 0;
}

static void record(struct weir_case *c, const struct stress *stress)
{
	if (stress->trials == 0)
		return;
	weir_case_measured(c, "stress_s", weir_seconds(stress->longest_ps), NAN);
	weir_case_expect_none(c, "reordered_frames", stress->reordered_frames);
}

bool weir_bfd_skip_without(struct weir_case *c)
{
	for (uint32_t port = 0; port < c->tester->lab->port_count; port++) {
		if (weir_bfd_link_detection_ps(c->tester->lab, port) != 0)
			return false;
	}
	weir_case_skip(c, "no link between switches has BFD");
	return true;
}

static bool is_skipped(struct weir_case *c)
{
	if (!weir_bfd_skip_without(c) && c->tester->fabric->reorders)
		weir_case_skip(c, "the fabric moves flows by design, so the hosts cannot tell when "
				  "BFD moves them");
	return c->skipped;
}

/* Order shows only within a flow, so each of some flows gets a stream of its own. */
static void split_by_flow(struct weir_path_fill *fill)
{
	struct weir_trial_stream *first = fill->stream;
	const uint32_t count = MIN(first->flows, MOST_STREAMS);

	first->flows = 1;
	first->frames = first->frames / count + 1;
	first->rate_bps /= count;
	for (uint32_t i = 1; i < count; i++)
		weir_trial_add_stream(&fill->t.trial, *first)->source_ports += i;
}

static int storm_along(struct weir_case *c, const struct weir_fabric_path *path,
		       struct weir_observation *seen, void *context)
{
	struct stress *stress = context;
	struct weir_path_fill fill;
	uint64_t length_ps = 0;

	WEIR_FOR_EACH_LINK(link, path->links)
		length_ps = MAX(length_ps, stress_ps(c->tester->lab, link->port));
	if (length_ps == 0 || (!c->tester->live && stress->total_ps > VIRTUAL_STORMS_PS) ||
	    !weir_path_fill_plan(&fill, c, path, FILL, length_ps))
		return 0;
	split_by_flow(&fill);

	const int rc = weir_case_run(&fill.t.c, &fill.t.trial);

	if (rc != 0)
		return rc;
	seen->is_tested =
		!count_trial(stress, &fill.t.trial, length_ps, "a pause storm", &seen->failure) ||
		fill.stream->paused_ps > 0;
	return 0;
}

int weir_fabric_test_bfd_storms(struct weir_case *c)
{
	struct stress stress = {0};

	if (is_skipped(c))
		return 0;

	const int rc = weir_blame_by_paths(
		c,
		"those ports have no BFD or no PFC, a watchdog would end a storm before BFD times "
		"out, or the storm would take too long to simulate",
		storm_along, &stress);

	record(c, &stress);
	return rc;
}

static bool is_lossless(const struct weir_case *c, const struct weir_fabric_path *path)
{
	return weir_path_is_lossless(c->tester->lab, path, c->priority);
}

static int congest(struct weir_blame *blame, struct stress *stress, uint32_t port,
		   unsigned int *misses)
{
	const uint64_t length_ps = stress_ps(blame->lab, port);
	struct weir_congestion congestion;
	struct weir_fabric_trial t;
	struct weir_error what;
	int rc = weir_congestion_find(&congestion, blame->c, port, is_lossless, misses);

	if (rc != 0 || congestion.count == 0)
		return rc;
	for (unsigned int i = 0; i < weir_fabric_attempts(blame->c); i++) {
		weir_fabric_trial_init(&t, blame->c);
		weir_congestion_add(&congestion, &t,
				    (struct weir_trial_stream){.priority = blame->c->priority},
				    weir_ps_to_bytes(length_ps, congestion.excess_bps) /
						    weir_wire_bytes(congestion.frame_bytes) +
					    1);
		if ((rc = weir_case_run(&t.c, &t.trial)) != 0)
			return rc;
		if (count_trial(stress, &t.trial, length_ps, "congestion", &what)) {
			if (congestion.place_count == 1)
				weir_blame_clear(blame, port);
			return 0;
		}
	}
	weir_blame_suspect(blame, congestion.places, congestion.place_count, what.text);
	return 0;
}

/* The frames that it takes to congest a port, at most. */
static double cost_frames(const struct weir_lab *lab, uint32_t port)
{
	return 2.0 * (double)weir_ps_to_bytes(stress_ps(lab, port), lab->ports[port].speed_bps) /
	       weir_port_max_frame_bytes(&lab->ports[port]);
}

int weir_fabric_test_bfd_congestion(struct weir_case *c)
{
	const struct weir_lab *lab = c->tester->lab;
	double all_frames = 0, credit_frames = 0;
	struct stress stress = {0};
	struct weir_blame blame;
	g_autofree unsigned int *misses = WEIR_SCRATCH(unsigned int, lab->node_count);

	if (is_skipped(c))
		return 0;

	int rc = weir_blame_begin(&blame, c,
				  "those ports have no BFD, the hosts cannot congest them without "
				  "congesting another, or that would take too long to simulate");

	for (uint32_t port = 0; port < lab->port_count; port++)
		all_frames += cost_frames(lab, port);
	/* What virtual time can afford is spread over the whole fabric. */
	for (uint32_t port = 0; rc == 0 && port < lab->port_count; port++) {
		const double frames = cost_frames(lab, port);

		credit_frames +=
			frames * (c->tester->live ? 1 : fmin(VIRTUAL_FRAMES / all_frames, 1));
		if (frames == 0 || credit_frames < frames)
			continue;
		credit_frames -= frames;
		rc = congest(&blame, &stress, port, misses);
	}
	record(c, &stress);
	return weir_blame_finish(&blame, rc);
}
