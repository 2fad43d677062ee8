/* SPDX-License-Identifier: BSD-3-Clause */
/* PFC across a fabric: a receiver's pause spreads back to the sender, and holds up others. */
#include <inttypes.h>

#include "qualify/fabric/blame.h"
#include "qualify/fabric/fill.h"
#include "qualify/fabric/tests.h"

/* Of what the lab says that a path holds. It is doubled while the sender is not paused. */
#define FIRST_FILL 1.25
#define MOST_FILL 10
/* With so many flows for each link, a given link gets none once in 400 times. */
#define FLOWS_PER_LINK 6
#define PROBES 32
/* The others' probes are spread over this many times the way across the fabric. */
#define PROBING_SETTLES 8

static const char untested[] = "no flow uses those ports, the lab has PFC off on the path, or a "
			       "watchdog would act before the path is full";

struct spread {
	uint64_t lost_frames;
	uint32_t hops; /* of the longest path that passed, of which these are the figures */
	double held_bytes;
	double room_bytes;
};

static uint32_t sent_before(const struct weir_trial_stream *stream, uint64_t until_ps)
{
	uint32_t count = 0;

	while (count < stream->trace->sent_count && stream->trace->sent_ps[count] < until_ps)
		count++;
	return count;
}

static void judge_fill(const struct weir_case *c, const struct weir_fabric_path *path,
		       const struct weir_path_fill *fill, struct weir_observation *seen)
{
	const struct weir_trial_stream *stream = fill->stream;
	const uint32_t passed_frames = weir_path_fill_passed(fill, stream);

	if (passed_frames > 0) {
		seen->likeliest = weir_route_link_at(path->links, path->links->len - 1)->port;
		weir_error_set(&seen->failure,
			       "%u frames from %s reached %s while it was sending pauses: the last "
			       "port ignores PFC, or the frames lost their class on the way, as by "
			       "a tunnel's DSCP",
			       passed_frames, weir_node_name(c, path->from),
			       weir_node_name(c, path->to));
	} else if (weir_trial_lost_frames(stream) > 0) {
		weir_error_set(&seen->failure,
			       "%" PRIu64 " of %" PRIu64
			       " lossless frames from %s were lost while %s sent pauses: "
			       "the port that sends on the link ignores PFC, or the one that "
			       "receives pauses too late",
			       weir_trial_lost_frames(stream), stream->sent_frames,
			       weir_node_name(c, path->from), weir_node_name(c, path->to));
	}
	seen->is_tested = seen->failure.text[0] != '\0' || stream->paused_ps > 0;
}

/* Fills the path with `count` of its flows from `first` on, or with them all if `count` is 0. */
static int fill_path(struct weir_case *c, const struct weir_fabric_path *path, uint32_t first,
		     uint32_t count, struct weir_observation *seen, struct spread *spread)
{
	/* A few flows fill only the links that they take. */
	const double part =
		count != 0 ? fmin((double)count * weir_path_hops(path) / path->links->len, 1) : 1;
	struct weir_path_fill fill;

	seen->is_tested = false;
	for (unsigned int factor = 1; factor == 1 || !seen->is_tested; factor *= 2) {
		if (part * factor * FIRST_FILL > MOST_FILL ||
		    !weir_path_fill_plan(&fill, c, path, part * factor * FIRST_FILL, 0))
			return 0;
		fill.stream->source_ports += first;
		fill.stream->flows = count ?: fill.stream->flows;
		fill.t.trial.check_spoiled = weir_fabric_fell_short;

		const int rc = weir_case_run(&fill.t.c, &fill.t.trial);

		if (rc != 0)
			return rc;
		judge_fill(c, path, &fill, seen);
	}
	spread->lost_frames += weir_trial_lost_frames(fill.stream);
	if (seen->failure.text[0] == '\0' && weir_path_hops(path) > spread->hops) {
		spread->hops = weir_path_hops(path);
		spread->held_bytes = (double)sent_before(fill.stream, fill.storm->last_ps) *
				     fill.stream->frame_bytes;
		spread->room_bytes = weir_path_is_exact(path)
					     ? (double)fill.room_frames * fill.stream->frame_bytes
					     : NAN;
	}
	return 0;
}

/* The share of the path's flows that its least used link gets. */
static double least_share(const struct weir_fabric_path *path)
{
	double share = 1;

	WEIR_FOR_EACH_LINK(link, path->links)
		share = fmin(share, link->share);
	return share;
}

/* If the flows together spread too thinly to overflow a link, they then go a few at a time. */
static int spread_along(struct weir_case *c, const struct weir_fabric_path *path,
			struct weir_observation *seen, void *context)
{
	const uint32_t count = weir_path_fill_most_flows(c->tester->lab, path, c->priority);
	const double width = 1 / least_share(path);
	const double flows = fmin(FLOWS_PER_LINK * width, path->source_ports->len);
	int rc = fill_path(c, path, 0, 0, seen, context);

	if (count >= lround(width) || c->tester->fabric->reorders)
		return rc;
	for (uint32_t first = 0;
	     rc == 0 && seen->is_tested && seen->failure.text[0] == '\0' && first + count <= flows;
	     first += count)
		rc = fill_path(c, path, first, count, seen, context);
	return rc;
}

int weir_fabric_test_pfc_spread(struct weir_case *c)
{
	struct spread spread = {0};
	const int rc = weir_blame_by_paths(c, untested, spread_along, &spread);

	if (spread.hops > 0 || c->failed)
		weir_case_expect_none(c, "lost_frames", spread.lost_frames);
	if (spread.hops > 0) {
		weir_case_measured(c, "switches", spread.hops - 1, NAN);
		weir_case_measured(c, "held_bytes", spread.held_bytes, NAN);
		weir_case_expected(c, "held_bytes", spread.room_bytes);
	}
	return rc;
}

struct victims {
	uint64_t paths;
	uint64_t held_paths; /* on which the victim was held */
	uint64_t victim_wait_ps;
	uint64_t bystander_wait_ps;
};

/* The first lossless path between two other hosts that shares links with `full`, or shares none. */
static const struct weir_fabric_path *other_path(const struct weir_case *c,
						 const struct weir_fabric_path *full, bool shares)
{
	const struct weir_lab *lab = c->tester->lab;
	const GPtrArray *all = c->tester->fabric->paths->all;
	const struct weir_fabric_path *found = NULL;

	for (unsigned int i = 0; i < all->len; i++) {
		const struct weir_fabric_path *path = all->pdata[i];
		const bool is_near =
			weir_edge_switch(lab, path->from) == weir_edge_switch(lab, full->from);
		bool has_shared = false;

		if (path->from == full->from || path->to == full->to ||
		    (found != NULL && !is_near) || (found != NULL && weir_path_is_local(path)))
			continue;
		WEIR_FOR_EACH_LINK(link, path->links)
			has_shared = has_shared || weir_path_link(full, link->port) != NULL;
		if (has_shared != shares || !weir_path_is_lossless(lab, path, c->priority))
			continue;
		found = path;
		/* One that crosses the fabric from the same switch has most to do with the pauses.
		 */
		if (is_near && !weir_path_is_local(path))
			break;
	}
	return found;
}

static const struct weir_trial_stream *add_probes(struct weir_path_fill *fill,
						  const struct weir_fabric_path *path,
						  unsigned int priority, uint64_t length_ps)
{
	if (path == NULL)
		return NULL;

	struct weir_trial_stream *stream = weir_fabric_trial_add_path(
		&fill->t, path,
		(struct weir_trial_stream){
			.priority = priority, .start_ps = fill->full_ps, .traced = true});

	weir_fabric_make_probes(&fill->t, stream, PROBES, length_ps / PROBES);
	return stream;
}

static void judge_bystander(const struct weir_path_fill *fill,
			    const struct weir_trial_stream *stream, const char *relation,
			    struct victims *victims, struct weir_observation *seen)
{
	if (stream == NULL)
		return;

	const uint32_t passed_frames = weir_path_fill_passed(fill, stream);

	victims->bystander_wait_ps = MAX(victims->bystander_wait_ps, stream->latency_ps->max);
	if (passed_frames < PROBES)
		weir_error_set(&seen->failure,
			       "while %s paused priority %u, %u of %d frames from %s to %s were "
			       "held or lost, although they %s",
			       weir_tester_name(&fill->t.ports, fill->stream->to),
			       fill->stream->priority, PROBES - passed_frames, PROBES,
			       weir_tester_name(&fill->t.ports, stream->from),
			       weir_tester_name(&fill->t.ports, stream->to), relation);
}

static void judge_victim(const struct weir_path_fill *fill, const struct weir_trial_stream *stream,
			 struct victims *victims, struct weir_observation *seen)
{
	if (stream == NULL)
		return;
	victims->held_paths += weir_path_fill_passed(fill, stream) < PROBES;
	victims->victim_wait_ps = MAX(victims->victim_wait_ps, stream->latency_ps->max);
	if (weir_trial_lost_frames(stream) > 0)
		weir_error_set(&seen->failure,
			       "while %s sent pauses, %" PRIu64
			       " lossless frames from %s to %s were lost",
			       weir_tester_name(&fill->t.ports, fill->stream->to),
			       weir_trial_lost_frames(stream),
			       weir_tester_name(&fill->t.ports, stream->from),
			       weir_tester_name(&fill->t.ports, stream->to));
}

static int victims_of(struct weir_case *c, const struct weir_fabric_path *path,
		      struct weir_observation *seen, void *context)
{
	const uint64_t settle_ps = weir_tester_settle_ps(c->tester),
		       length_ps = PROBING_SETTLES * settle_ps;
	const int lossy = weir_dut_lossy_priority(c->tester);
	struct victims *victims = context;
	struct weir_path_fill fill;

	if (!weir_path_fill_plan(&fill, c, path, FIRST_FILL, length_ps + 2 * settle_ps))
		return 0;

	const struct weir_trial_stream *victim =
		add_probes(&fill, other_path(c, path, true), c->priority, length_ps);
	const struct weir_trial_stream *elsewhere =
		add_probes(&fill, other_path(c, path, false), c->priority, length_ps);
	const struct weir_trial_stream *other_class =
		add_probes(&fill, lossy >= 0 ? path : NULL, (unsigned int)lossy, length_ps);
	const int rc = weir_case_run(&fill.t.c, &fill.t.trial);

	/* Where the pause did not spread, it has no victims. fabric-pfc-spread says why. */
	if (rc != 0 || fill.stream->paused_ps == 0 || weir_trial_lost_frames(fill.stream) > 0)
		return rc;
	seen->is_tested = true;
	victims->paths++;
	judge_victim(&fill, victim, victims, seen);
	judge_bystander(&fill, elsewhere, "share no link with its flow", victims, seen);
	judge_bystander(&fill, other_class, "are of a lossy class", victims, seen);
	return 0;
}

int weir_fabric_test_pfc_victims(struct weir_case *c)
{
	struct victims victims = {0};
	const int rc = weir_blame_by_paths(c, "no pause spread over them; see fabric-pfc-spread",
					   victims_of, &victims);

	if (victims.paths > 0) {
		weir_case_measured(c, "held_victims", (double)victims.held_paths, NAN);
		weir_case_measured(
			c, "victim_latency_s",
			victims.held_paths > 0 ? weir_seconds(victims.victim_wait_ps) : NAN, NAN);
		weir_case_measured(c, "bystander_latency_s",
				   weir_seconds(victims.bystander_wait_ps), NAN);
	}
	return rc;
}
