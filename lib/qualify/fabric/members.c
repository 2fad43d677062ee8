/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Balance that no trace shows: over the members of a LAG, under a tunnel, or by flowlets or
 * spraying. Many flows offer such links more than one of them carries. If they share it, no queue
 * forms.
 */
#include <inttypes.h>

#include "qualify/fabric/blame.h"
#include "qualify/fabric/tests.h"

#define MOST_STREAMS 16
/* With a fair hash, a link gets more than it was planned for less than once in e to this power. */
#define SURPRISE 16.0
#define MOST_LOAD 0.95
/* Of one link's speed: the least load that shows whether the others take a part. */
#define LEAST_OVERLOAD 1.15
#define LINK_FRAMES 4096
/* A queue that grew with the least overload would hold a frame for 0.15 of the trial. */
#define MOST_WAIT 0.075
/* Each choice of paths begins with another, since a poor hash may yet part the first few. */
#define MOST_CHOICES 3

/* A switch's links among which a path's flows are spread. */
struct bundle {
	uint32_t ports[WEIR_MAX_SWITCH_PORTS];
	unsigned int count;
	uint64_t fastest_bps;
};

struct load {
	struct weir_fabric_trial t; /* first, so that a check can find the rest from its trial */
	double total_bps;
	uint64_t length_ps;
	uint64_t most_wait_ps;
};

struct members {
	struct weir_blame blame;
	bool *is_done; /* by port */
	double most_bps;
	uint64_t wait_ps;
};

/* The most of `flows` flows that a link should get, if each takes it by this chance (Chernoff). */
static double most_share(double chance, double flows)
{
	double low = chance, high = 1;

	for (int i = 0; i < 20 && chance < 0.999; i++) {
		const double share = (low + high) / 2;
		const double surprise =
			share * log(share / chance) + (1 - share) * log((1 - share) / (1 - chance));

		*(flows * surprise < SURPRISE ? &low : &high) = share;
	}
	return high;
}

static bool hashes_source_port(const struct weir_lab *lab, const struct weir_fabric_path *path)
{
	WEIR_FOR_EACH_LINK(link, path->links) {
		const struct weir_node_spec *node = &lab->nodes[lab->ports[link->port].node];

		if (link->hop > 0 && node->sw.balance.mode != WEIR_BALANCE_SPRAY &&
		    (node->sw.balance.fields & WEIR_HASH_SRC_PORT) == 0)
			return false;
	}
	return true;
}

/* Adds the path at the highest rate that fills no link, and returns that rate. */
static double add_path(struct load *load, const struct weir_case *c,
		       const struct weir_fabric_path *path, double wanted_bps, double *loads_bps)
{
	const struct weir_lab *lab = c->tester->lab;
	double rate_bps = wanted_bps;

	WEIR_FOR_EACH_LINK(link, path->links)
		rate_bps = fmin(rate_bps, (MOST_LOAD * (double)lab->ports[link->port].speed_bps -
					   loads_bps[link->port]) /
						  most_share(link->share, path->source_ports->len));
	if (rate_bps < wanted_bps / 100 || path->stray_hop != 0 || !hashes_source_port(lab, path))
		return 0;
	WEIR_FOR_EACH_LINK(link, path->links)
		loads_bps[link->port] +=
			rate_bps * most_share(link->share, path->source_ports->len);
	weir_fabric_make_load(
		&load->t,
		weir_fabric_trial_add_path(
			&load->t, path,
			(struct weir_trial_stream){.priority = weir_fabric_lossy_priority(c),
						   .traced = true}),
		(uint64_t)rate_bps, load->length_ps);
	return rate_bps;
}

/* Returns whether the paths from `first` on can load the bundle enough. */
static bool plan(struct load *load, struct weir_case *c, const struct bundle *bundle,
		 unsigned int first)
{
	const struct weir_lab *lab = c->tester->lab;
	const GPtrArray *paths = c->tester->fabric->paths->by_port[bundle->ports[0]];
	g_autofree double *loads_bps = WEIR_SCRATCH(double, lab->port_count);

	weir_fabric_trial_init(&load->t, c);
	load->t.trial.check_spoiled = weir_fabric_fell_short;
	load->total_bps = 0;
	load->length_ps =
		MAX(weir_bytes_to_ps((uint64_t)LINK_FRAMES * weir_port_max_frame_bytes(
								     &lab->ports[bundle->ports[0]]),
				     bundle->fastest_bps),
		    (uint64_t)(2 * (double)weir_tester_settle_ps(c->tester) / MOST_WAIT));
	load->most_wait_ps = (uint64_t)(MOST_WAIT * (double)load->length_ps);
	for (unsigned int i = 0; i < paths->len && load->t.trial.stream_count < MOST_STREAMS; i++) {
		const struct weir_fabric_path *path = paths->pdata[(first + i) % paths->len];
		double share = 0;

		for (unsigned int n = 0; n < bundle->count; n++) {
			const struct weir_route_link *link = weir_path_link(path, bundle->ports[n]);

			share += link != NULL ? link->share : 0;
		}
		load->total_bps +=
			share * add_path(load, c, path,
					 (double)(bundle->count * bundle->fastest_bps), loads_bps);
	}
	return load->total_bps >= LEAST_OVERLOAD * (double)bundle->fastest_bps;
}

static uint64_t longest_wait_ps(const struct weir_trial *trial)
{
	uint64_t wait_ps = 0;

	for (unsigned int i = 0; i < trial->stream_count; i++)
		wait_ps = MAX(wait_ps, weir_stream_longest_wait_ps(&trial->streams[i]));
	return wait_ps;
}

static bool was_shared(const struct weir_tester_setup *tester, const struct weir_trial *trial)
{
	return weir_load_lost_nothing(tester, trial) &&
	       longest_wait_ps(trial) <= ((const struct load *)trial)->most_wait_ps;
}

static void blame_bundle(struct members *members, const struct bundle *bundle,
			 const struct load *load)
{
	const struct weir_trial *trial = &load->t.trial;
	uint64_t lost_frames = 0;
	struct weir_error what;

	for (unsigned int i = 0; i < trial->stream_count; i++)
		lost_frames += weir_trial_lost_frames(&trial->streams[i]);
	weir_error_set(&what,
		       "offered %s in many flows, these %u links, or others on the flows' way, did "
		       "not share it: "
		       "frames waited up to %s, and %" PRIu64 " were lost",
		       WEIR_SHOW_RATE(load->total_bps), bundle->count,
		       WEIR_SHOW_TIME(weir_seconds(longest_wait_ps(trial))), lost_frames);
	for (unsigned int i = 0; i < bundle->count; i++)
		weir_blame_suspect(&members->blame, &bundle->ports[i], 1, what.text);
}

static int test_bundle(struct members *members, const struct bundle *bundle)
{
	const unsigned int paths = members->blame.paths->by_port[bundle->ports[0]]->len;
	bool is_tested = false;
	struct load load;

	for (unsigned int choice = 0; choice < MIN(paths, MOST_CHOICES); choice++) {
		if (!plan(&load, members->blame.c, bundle,
			  choice * paths / MIN(paths, MOST_CHOICES)))
			continue;

		const int rc = weir_load_run(&load.t.c, &load.t.trial, was_shared);

		if (rc != 0)
			return rc;
		is_tested = true;
		members->most_bps = fmax(members->most_bps, load.total_bps);
		members->wait_ps = MAX(members->wait_ps, longest_wait_ps(&load.t.trial));
		if (!was_shared(&load.t.ports, &load.t.trial)) {
			blame_bundle(members, bundle, &load);
			return 0;
		}
		/* Another choice would be the same paths. */
		if (load.t.trial.stream_count == paths)
			break;
	}
	for (unsigned int i = 0; is_tested && i < bundle->count; i++)
		weir_blame_clear(&members->blame, bundle->ports[i]);
	return 0;
}

/* The links by which the best known of the port's paths leaves its switch. */
static void find_bundle(const struct members *members, uint32_t port, struct bundle *bundle)
{
	const struct weir_lab *lab = members->blame.lab;
	const GPtrArray *paths = members->blame.paths->by_port[port];
	const struct weir_fabric_path *path = paths->pdata[0];

	for (unsigned int i = 1; i < paths->len; i++) {
		if (((struct weir_fabric_path *)paths->pdata[i])->links->len < path->links->len)
			path = paths->pdata[i];
	}
	*bundle = (struct bundle){0};
	WEIR_FOR_EACH_LINK(link, path->links) {
		if (lab->ports[link->port].node != lab->ports[port].node)
			continue;
		bundle->ports[bundle->count++] = link->port;
		bundle->fastest_bps = MAX(bundle->fastest_bps, lab->ports[link->port].speed_bps);
		members->is_done[link->port] = true;
	}
}

int weir_fabric_test_members(struct weir_case *c)
{
	g_autofree bool *is_done = WEIR_SCRATCH(bool, c->tester->lab->port_count);
	struct members members = {.is_done = is_done};
	unsigned int bundles = 0;
	struct bundle bundle;
	int rc = weir_blame_begin(&members.blame, c, NULL);

	for (uint32_t port = 0; rc == 0 && port < c->tester->lab->port_count; port++) {
		if (is_done[port] || members.blame.paths->by_port[port]->len == 0)
			continue;
		find_bundle(&members, port, &bundle);
		bundles += bundle.count > 1;
		rc = bundle.count > 1 ? test_bundle(&members, &bundle) : 0;
	}
	if (members.most_bps > 0) {
		weir_case_measured(c, "offered_bps", members.most_bps, NAN);
		weir_case_measured(c, "longest_wait_s", weir_seconds(members.wait_ps), NAN);
	} else if (rc == 0) {
		weir_case_skip(
			c, bundles == 0
				   ? "no LAG joins two switches, and traces show every other link"
				   : "the hosts cannot send enough to overload one link of any LAG "
				     "or group of uplinks");
	}
	return weir_blame_finish(&members.blame, rc);
}
