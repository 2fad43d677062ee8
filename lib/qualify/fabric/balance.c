/* SPDX-License-Identifier: BSD-3-Clause */
/* What the traces show: that flows take the lab's routes, and how evenly routers spread them. */
#include <inttypes.h>

#include "qualify/fabric/blame.h"
#include "qualify/fabric/tests.h"
#include "spec/lag.h"

#define PATH_FRAMES 64
#define PATH_LOAD_DIVISOR 20
/* A fair hash fails less than once in e to this power, which is a thousand million. */
#define SURPRISE 21.0
/* With fewer flows than this for each next hop, the counts say too little. */
#define LEAST_FLOWS_PER_HOP 8

struct carried {
	uint64_t sent_frames;
	uint64_t lost_frames;
};

static int carry(struct weir_case *c, const struct weir_fabric_path *path,
		 struct weir_observation *seen, void *context)
{
	struct carried *carried = context;
	struct weir_fabric_trial t;

	weir_fabric_trial_init(&t, c);

	struct weir_trial_stream *stream = weir_fabric_trial_add_path(
		&t, path, (struct weir_trial_stream){.priority = weir_fabric_lossy_priority(c)});
	const uint64_t rate_bps = weir_path_slowest_bps(c->tester->lab, path) / PATH_LOAD_DIVISOR;
	const uint64_t wire_bytes =
		weir_wire_bytes(weir_fabric_frame_bytes(c->tester, path->from, path->to));

	weir_fabric_make_load(
		&t, stream, rate_bps,
		weir_bytes_to_ps((MAX(stream->flows, PATH_FRAMES) - 1) * wire_bytes + 1, rate_bps));

	const int rc = weir_case_run(&t.c, &t.trial);
	const uint64_t lost_frames = weir_trial_lost_frames(stream);

	seen->is_tested = true;
	carried->sent_frames += stream->sent_frames;
	carried->lost_frames += lost_frames;
	if (lost_frames > 0)
		weir_error_set(&seen->failure,
			       "%" PRIu64 " of %" PRIu64
			       " frames of %u bytes from %s did not reach %s",
			       lost_frames, stream->sent_frames, stream->frame_bytes,
			       weir_node_name(c, path->from), weir_node_name(c, path->to));
	return rc;
}

/* The switch that sent a stray flow astray, if the trace shows it. */
static const char *last_known(const struct weir_case *c, const struct weir_fabric_path *path)
{
	const char *name = NULL;

	WEIR_FOR_EACH_LINK(link, path->links) {
		const char *own = weir_node_name(c, c->tester->lab->ports[link->port].node);

		if (link->hop == path->stray_hop)
			name = name == NULL || name == own ? own : "some router";
	}
	return name ?: "some router";
}

static void judge_routes(struct weir_case *c, const struct weir_paths *paths)
{
	uint64_t strays = 0;

	for (unsigned int i = 0; i < paths->all->len; i++) {
		const struct weir_fabric_path *path = paths->all->pdata[i];

		if (path->stray_hop != 0 && strays == 0)
			weir_case_fail(c,
				       "%s: it sends flows from %s to %s by way of %s, and the "
				       "lab's routes do not",
				       last_known(c, path), weir_node_name(c, path->from),
				       weir_node_name(c, path->to),
				       weir_node_name(c, path->stray_node));
		strays += path->stray_hop != 0 ? path->source_ports->len : 0;
	}
	if (paths->probes == 0)
		return;
	weir_case_expect_none(c, "stray_flows", strays);
	weir_case_measured(c, "answered_share", (double)paths->answers / (double)paths->probes,
			   NAN);
	if (paths->answers < paths->probes)
		weir_case_note(c,
			       "routers sent no Time Exceeded for %" PRIu64 " of %" PRIu64
			       " probes, so weir locates faults less exactly",
			       paths->probes - paths->answers, paths->probes);
}

int weir_fabric_test_paths(struct weir_case *c)
{
	struct carried carried = {0};
	const int rc = weir_blame_by_paths(c, "no flow between hosts was seen to use those ports",
					   carry, &carried);

	if (rc != 0 || carried.sent_frames == 0)
		return rc;
	weir_case_measured(c, "sent_frames", (double)carried.sent_frames, NAN);
	weir_case_expect_none(c, "lost_frames", carried.lost_frames);
	judge_routes(c, c->tester->fabric->paths);
	return 0;
}

/* How many traced flows a router sent to each next hop of one group. */
struct tally {
	uint32_t node;
	bool has_unseen; /* some flows' next hop is not known, which would bias the counts */
	double flows[WEIR_MAX_SWITCH_PORTS]; /* by the router's own number of the interface */
	double total;
};

static void count_path(GHashTable *tallies, const struct weir_lab *lab,
		       const struct weir_fabric_path *path)
{
	uint32_t interfaces[WEIR_MOST_HOPS];
	bool differ[WEIR_MOST_HOPS] = {false};

	memset(interfaces, 0xff, sizeof(interfaces));
	WEIR_FOR_EACH_LINK(link, path->links) {
		const uint32_t interface = weir_port_interface(lab, link->port);

		differ[link->hop] |=
			interfaces[link->hop] != WEIR_NO_PORT && interfaces[link->hop] != interface;
		interfaces[link->hop] = interface;
	}
	WEIR_FOR_EACH_LINK(link, path->links) {
		const uint32_t node = lab->ports[link->port].node;
		const struct weir_hop_group *group =
			weir_port_is_inner(lab, link->port)
				? weir_route_next_hops(lab, node, path->to)
				: NULL;
		struct tally *tally = g_hash_table_lookup(tallies, group);

		if (group == NULL || link->port != weir_port_interface(lab, link->port))
			continue;
		if (tally == NULL)
			g_hash_table_insert(tallies, weir_as_key(group),
					    tally = g_new0(struct tally, 1));
		tally->node = node;
		tally->has_unseen |= differ[link->hop] || path->stray_hop != 0;
		tally->flows[link->port - lab->nodes[node].first_port] += path->source_ports->len;
		tally->total += path->source_ports->len;
	}
}

struct evenness {
	unsigned int hops;
	unsigned int used_hops;
	double surprise; /* the log of how much likelier the counts are than with the lab's weights
			  */
	double max_over_mean;
	uint32_t busiest; /* a port of the lab, as are `ports` */
	uint32_t ports[WEIR_MAX_SWITCH_PORTS];
	double ratios[WEIR_MAX_SWITCH_PORTS]; /* of what each got to its due */
};

static void weigh(const struct weir_lab *lab, const struct weir_hop_group *group,
		  const struct tally *tally, struct evenness *found)
{
	const struct weir_node_spec *node = &lab->nodes[tally->node];
	double weights[WEIR_MAX_SWITCH_PORTS] = {0}, total = 0;

	*found = (struct evenness){0};
	for (uint32_t i = 0; i < group->hop_count; i++) {
		const struct weir_next_hop *hop = &node->sw.routes.hops[group->first_hop + i];

		weights[weir_port_interface(lab, node->first_port + hop->port) -
			node->first_port] += hop->weight;
		total += hop->weight;
	}
	for (uint32_t i = 0; i < node->port_count; i++) {
		if (weights[i] == 0)
			continue;

		const double ratio = tally->flows[i] / (tally->total * weights[i] / total);

		found->ports[found->hops] = node->first_port + i;
		found->ratios[found->hops++] = ratio;
		found->used_hops += ratio > 0;
		found->surprise += ratio > 0 ? tally->flows[i] * log(ratio) : 0;
		if (ratio > found->max_over_mean) {
			found->max_over_mean = ratio;
			found->busiest = node->first_port + i;
		}
	}
}

/* Twice the surprise is chi-squared. The bound on its tail is Laurent and Massart's. */
static bool is_even(const struct evenness *found)
{
	const double freedom = found->hops - 1;

	return found->surprise <= freedom / 2 + sqrt(freedom * SURPRISE) + SURPRISE;
}

/* The ports that got under half their due are named, or else the one that got most. */
static void judge_group(struct weir_blame *blame, const struct tally *tally,
			const struct evenness *found)
{
	const bool even = is_even(found);
	bool is_named = false;
	struct weir_error what;

	weir_error_set(
		&what,
		"of %.0f flows, %s got %.2f times its share, and %u of %u next hops got any%s",
		tally->total, weir_port_name(blame->c, found->busiest), found->max_over_mean,
		found->used_hops, found->hops,
		found->used_hops < found->hops ? "; the hash may be polarized, by the seed of an "
						 "earlier tier, or may leave out the ports"
					       : "");
	for (unsigned int i = 0; i < found->hops; i++) {
		if (even || found->ratios[i] >= 0.5) {
			if (blame->standings[found->ports[i]] == WEIR_LINK_UNTESTED)
				weir_blame_clear(blame, found->ports[i]);
			continue;
		}
		weir_blame_suspect(blame, &found->ports[i], 1, what.text);
		is_named = true;
	}
	if (!even && !is_named)
		weir_blame_suspect(blame, &found->busiest, 1, what.text);
}

static void judge_routers(struct weir_blame *blame, GHashTable *tallies)
{
	const struct weir_lab *lab = blame->lab;
	double worst = 0, flows = 0;
	struct evenness found;

	for (const struct weir_node_spec *node = lab->nodes; node->kind == WEIR_NODE_SWITCH;
	     node++) {
		for (uint32_t i = 0; i < node->sw.routes.group_count; i++) {
			const struct tally *tally =
				g_hash_table_lookup(tallies, &node->sw.routes.groups[i]);

			if (tally == NULL || tally->has_unseen ||
			    (node->sw.balance.fields & WEIR_HASH_SRC_PORT) == 0)
				continue;
			weigh(lab, &node->sw.routes.groups[i], tally, &found);
			if (found.hops < 2 || tally->total < LEAST_FLOWS_PER_HOP * found.hops)
				continue;
			judge_group(blame, tally, &found);
			worst = fmax(worst, found.max_over_mean);
			flows += tally->total;
		}
	}
	if (flows == 0) {
		weir_case_skip(blame->c, "no trace shows a router that chooses among next hops by "
					 "a hash of the source port");
		return;
	}
	weir_case_measured(blame->c, "flows", flows, NAN);
	weir_case_measured(blame->c, "max_over_mean", worst, NAN);
}

int weir_fabric_test_balance(struct weir_case *c)
{
	g_autoptr(GHashTable) tallies = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	struct weir_blame blame;
	const int rc = weir_blame_begin(&blame, c, NULL);

	for (unsigned int i = 0; rc == 0 && i < blame.paths->all->len; i++)
		count_path(tallies, blame.lab, blame.paths->all->pdata[i]);
	if (rc == 0)
		judge_routers(&blame, tallies);
	return weir_blame_finish(&blame, rc);
}
