/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * ECN at each port of a fabric. A burst makes one queue rise and fall at a steady pace, so its
 * frames meet every depth equally often, whether the switch marks them as they join it or as they
 * leave.
 */
#include <inttypes.h>

#include "qualify/fabric/blame.h"
#include "qualify/fabric/marking.h"
#include "qualify/fabric/tests.h"
#include "spec/buffer_plan.h"
#include "spec/vxlan.h"

#define DEPTH_OVER_KMAX 1.5
#define LEAST_DEPTH_FRAMES 256
#define LEAST_FRAME_BYTES 1000U
/* How far off the depth may be, which is known only by how long the frames waited. */
#define DEPTH_ERROR 0.15
#define DEVIATIONS 6

struct burst {
	struct weir_fabric_trial t; /* first, so that a check can find the rest from its trial */
	struct weir_congestion congestion;
	const struct weir_ecn_spec *ecn;
	double charge_bytes; /* of one frame */
	uint64_t planned_frames; /* its depth */
};

struct marks {
	double frames;
	double marked;
	double depth_bytes;
	double expected;
	double least;
	double most;
};

struct marking {
	struct weir_blame blame;
	weir_path_filter_fn *filter;
	unsigned int *misses;
	unsigned int queues;
	unsigned int unplaced; /* queues that were at one of several ports */
	double marked;
	double expected;
};

/* The mean probability of a mark, over all depths up to this one. */
static double mean_probability(const struct weir_ecn_spec *ecn, double depth_bytes)
{
	const double kmin = (double)ecn->kmin_bytes, kmax = (double)ecn->kmax_bytes;
	const double ramp = fmin(depth_bytes, kmax) - kmin;

	if (depth_bytes <= kmin)
		return 0;
	return ((ramp > 0 ? ecn->pmax * ramp * ramp / (2 * (kmax - kmin)) : 0) +
		fmax(depth_bytes - kmax, 0)) /
	       depth_bytes;
}

static void set_bounds(const struct weir_ecn_spec *ecn, struct marks *marks)
{
	const double least =
		marks->frames * mean_probability(ecn, (1 - DEPTH_ERROR) * marks->depth_bytes);
	const double most =
		marks->frames * mean_probability(ecn, (1 + DEPTH_ERROR) * marks->depth_bytes);

	marks->expected = marks->frames * mean_probability(ecn, marks->depth_bytes);
	marks->least = least - DEVIATIONS * sqrt(least);
	marks->most = most + DEVIATIONS * (sqrt(most) + 1);
}

static struct marks marks_of(const struct burst *burst)
{
	const struct weir_trial *trial = &burst->t.trial;
	struct marks marks = {.depth_bytes =
				      weir_congestion_depth_frames(&burst->congestion, trial) *
				      burst->charge_bytes};

	for (unsigned int i = 0; i < trial->stream_count; i++) {
		marks.frames += (double)trial->streams[i].received_frames;
		marks.marked += (double)trial->streams[i].marked_frames;
	}
	set_bounds(burst->ecn, &marks);
	return marks;
}

/* Whether there was one queue, about as deep as planned, so that the marks can be judged. */
static bool went_as_planned(const struct burst *burst)
{
	const struct weir_trial *trial = &burst->t.trial;
	const double depth = weir_congestion_depth_frames(&burst->congestion, trial) /
			     (double)burst->planned_frames;

	for (unsigned int i = 0; i < trial->stream_count; i++) {
		if (trial->streams[i].paused_ps > 0 ||
		    weir_trial_lost_frames(&trial->streams[i]) > 0)
			return false;
	}
	return fabs(depth - 1) <= DEPTH_ERROR && marks_of(burst).least >= 1;
}

static bool is_right(__rte_unused const struct weir_tester_setup *tester,
		     const struct weir_trial *trial)
{
	const struct burst *burst = (const struct burst *)trial;
	const struct marks marks = marks_of(burst);

	return went_as_planned(burst) && marks.marked >= marks.least && marks.marked <= marks.most;
}

static void plan(struct burst *burst, struct weir_case *c)
{
	const struct weir_lab *lab = c->tester->lab;
	const struct weir_congestion *congestion = &burst->congestion;
	const struct weir_buffer_spec *buffer =
		&lab->nodes[lab->ports[congestion->port].node].sw.buffer;
	const double depth_bytes = DEPTH_OVER_KMAX * (double)burst->ecn->kmax_bytes;
	const uint32_t frame_bytes = (uint32_t)fmin(
		congestion->frame_bytes, fmax(depth_bytes / LEAST_DEPTH_FRAMES, LEAST_FRAME_BYTES));

	burst->charge_bytes = (double)(weir_cells(buffer, frame_bytes) * buffer->cell_bytes);
	burst->planned_frames = (uint64_t)fmin(
		fmax(depth_bytes / burst->charge_bytes, LEAST_DEPTH_FRAMES),
		(double)weir_congestion_room_frames(congestion, lab, c->priority, frame_bytes) + 1);
	weir_fabric_trial_init(&burst->t, c);
	weir_congestion_add(
		congestion, &burst->t,
		(struct weir_trial_stream){.priority = c->priority, .frame_bytes = frame_bytes},
		burst->planned_frames);
}

static void judge(struct marking *marking, const struct burst *burst)
{
	const struct weir_congestion *congestion = &burst->congestion;
	const struct marks marks = marks_of(burst);
	struct weir_error what;

	marking->queues++;
	marking->unplaced += congestion->place_count > 1;
	marking->marked += marks.marked;
	marking->expected += marks.expected;
	if (is_right(NULL, &burst->t.trial)) {
		if (congestion->place_count == 1)
			weir_blame_clear(&marking->blame, congestion->port);
		return;
	}
	weir_error_set(
		&what,
		"%.0f of %.0f frames came marked from a queue of up to %s, and about %.0f should",
		marks.marked, marks.frames, WEIR_SHOW_SIZE(marks.depth_bytes), marks.expected);
	weir_blame_suspect(&marking->blame, congestion->places, congestion->place_count, what.text);
}

/* Ports at which the flows may meet must all have the curve that the marks are held to. */
static bool has_one_curve(const struct weir_lab *lab, const struct weir_congestion *congestion,
			  unsigned int priority)
{
	for (unsigned int i = 0; i < congestion->place_count; i++) {
		if (!weir_class_equal(&weir_port_classes(lab, congestion->port)[priority],
				      &weir_port_classes(lab, congestion->places[i])[priority]) ||
		    lab->ports[congestion->places[i]].speed_bps != congestion->speed_bps)
			return false;
	}
	return true;
}

static int test_port(struct marking *marking, uint32_t port)
{
	struct weir_case *c = marking->blame.c;
	const struct weir_lab *lab = c->tester->lab;
	struct burst burst = {.ecn = &weir_port_classes(lab, port)[c->priority].ecn};

	/* Flows that meet in different virtual channels have a queue each. */
	if (!burst.ecn->enabled ||
	    (lab->classes[c->priority].channels != 0 && weir_port_is_inner(lab, port)))
		return 0;

	int rc = weir_congestion_find(&burst.congestion, c, port, marking->filter, marking->misses);

	if (rc != 0 || burst.congestion.count == 0 ||
	    !has_one_curve(lab, &burst.congestion, c->priority))
		return rc;
	plan(&burst, c);
	rc = weir_load_run(&burst.t.c, &burst.t.trial, is_right);
	if (rc == 0 && went_as_planned(&burst))
		judge(marking, &burst);
	return rc;
}

int weir_marking_run(struct weir_case *c, weir_path_filter_fn *filter)
{
	const struct weir_lab *lab = c->tester->lab;
	g_autofree unsigned int *misses = WEIR_SCRATCH(unsigned int, lab->node_count);
	struct marking marking = {.filter = filter, .misses = misses};
	int rc = weir_blame_begin(&marking.blame, c,
				  "the hosts cannot fill those queues deep enough to be marked, "
				  "without congesting another");

	for (uint32_t port = 0;
	     rc == 0 && lab->nodes[lab->ports[port].node].kind == WEIR_NODE_SWITCH; port++)
		rc = test_port(&marking, port);
	if (marking.queues > 0) {
		weir_case_measured(c, "queues", marking.queues, NAN);
		weir_case_measured(c, "marked_frames", marking.marked, NAN);
		weir_case_expected(c, "marked_frames", marking.expected);
	}
	if (marking.unplaced > 0) {
		weir_case_note(c,
			       "%u queues in LAGs or under tunnels were judged, but no trace shows "
			       "at which port each was",
			       marking.unplaced);
		marking.blame.untested = "none of the queues is known to have been there";
	}
	return weir_blame_finish(&marking.blame, rc);
}

bool weir_path_carries_ecn(const struct weir_case *c, const struct weir_fabric_path *path)
{
	const struct weir_lab *lab = c->tester->lab;
	const struct weir_vtep_spec *vtep = lab->nodes[weir_edge_switch(lab, path->from)].sw.vtep;

	return weir_path_is_local(path) || vtep == NULL || vtep->copies_ecn ||
	       weir_port_tenant(lab, lab->nodes[path->from].first_port) == NULL;
}

int weir_fabric_test_marking(struct weir_case *c)
{
	return weir_marking_run(c, weir_path_carries_ecn);
}
