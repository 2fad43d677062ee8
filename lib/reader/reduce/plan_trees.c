/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What SHARP's aggregation manager does: gives each in-network all-reduce of a profile its trees,
 * and each tree its part of the switches' slots.
 */
#include <sys/param.h>

#include "program/program.h"
#include "reader/profile_reader.h"
#include "reader/reduce/tree_search.h"
#include "spec/round_trip.h"

#define MAX_JOB_TREES (1 << WEIR_REDUCTION_TREE_BITS)
/* A window is two round trips, but no less than this, since a live run's are longer. */
#define LEAST_WINDOW 256

struct planner {
	struct weir_tree_search search;
	struct weir_job_reader reader; /* of the job that is being planned */
	uint32_t job_trees; /* that it has so far */
	uint32_t *jobs_at_switch;
	uint32_t **trees_of_jobs; /* by job and switch; NULL for a job that has none */
};

/* A job's parts are its program's communicators, or else the job itself. */
static uint32_t part_count(const struct weir_job_spec *job)
{
	return job->program != NULL ? job->program->communicator_count : 1;
}

/* NULL unless that part is an in-network all-reduce. */
static struct weir_job_spec *part_at(struct weir_job_spec *job, uint32_t index)
{
	struct weir_job_spec *part =
		job->program != NULL ? job->program->communicators[index].job : job;

	return weir_job_is_in_network(part) ? part : NULL;
}

static const struct weir_setting *blamed(const struct weir_job_reader *reader)
{
	return weir_job_blame(reader, "algorithm", "ranks");
}

static int check_transport(const struct weir_job_reader *reader)
{
	const struct weir_job_spec *job = reader->job;
	const struct weir_setting *congestion = weir_job_given(reader, "transport.congestion");
	const struct weir_setting *connect = weir_job_given(reader, "transport.connect");

	if (job->transport.protocol != WEIR_PROTOCOL_RC)
		return WEIR_REFUSE(weir_transport_given(reader, "protocol"), reader->err,
				   "an in-network all-reduce does not run over UET; give job %s "
				   "transport.protocol = \"rc\"",
				   job->name);
	/* A program's other messages use these, as do a profile's other jobs. */
	if (job->program != NULL)
		return 0;
	if (congestion != NULL && job->transport.cc.algorithm != NULL)
		return WEIR_REFUSE(congestion, reader->err,
				   "an in-network all-reduce has no congestion control; its "
				   "switches' slots limit what it sends");
	if (connect != NULL && job->transport.connect == WEIR_CONNECT_CM)
		return WEIR_REFUSE(
			connect, reader->err,
			"an in-network all-reduce has no connections for RDMA CM to make");
	return 0;
}

static int check_host(const struct weir_job_reader *reader, uint32_t node)
{
	const struct weir_node_spec *host = &reader->lab->nodes[node];
	const struct weir_node_spec *sw = weir_far_switch(reader->lab, host->first_port);
	const uint32_t peer = reader->lab->ports[host->first_port].peer;

	if (weir_node_is_peer(host))
		return WEIR_REFUSE(blamed(reader), reader->err,
				   "%s is a real NIC, and only weir understands the frames of an "
				   "in-network all-reduce",
				   host->name);
	if (sw == NULL || sw->sw.external)
		return WEIR_REFUSE(blamed(reader), reader->err,
				   "only weir's own switches reduce, and %s is linked to %s%s",
				   host->name, sw != NULL ? "the external switch " : "none",
				   sw != NULL ? sw->name : "");
	if (!sw->sw.reduction.enabled)
		return WEIR_REFUSE(blamed(reader), reader->err,
				   "%s, the switch of %s, does not reduce; set "
				   "defaults.reduction.enabled = true in the lab",
				   sw->name, host->name);
	if (reader->lab->ports[peer].tenant != 0)
		return WEIR_REFUSE(blamed(reader), reader->err,
				   "%s is in a tenant, and a switch does not reduce within tunnels",
				   host->name);
	return 0;
}

static int check_room(const struct planner *p, const struct weir_tree_end *end)
{
	for (uint32_t i = 0; i < end->depth; i++) {
		const struct weir_node_spec *node = &p->reader.lab->nodes[end->switches[i]];

		if (p->search.trees_at_switch[end->switches[i]] > node->sw.reduction.trees)
			return WEIR_REFUSE(blamed(&p->reader), p->reader.err,
					   "%s would be in more than the %u trees that its "
					   "reduction.trees allows",
					   node->name, node->sw.reduction.trees);
	}
	return 0;
}

static int lay_tree(struct planner *p, struct weir_tree_end *ends, uint32_t count)
{
	const struct weir_job_reader *reader = &p->reader;
	int rc = 0;

	for (uint32_t i = 0; rc == 0 && i < count; i++) {
		ends[i].tree = p->job_trees;
		rc = check_host(reader, ends[i].rank.node);
	}
	p->job_trees++;
	if (rc == 0 && !weir_tree_search_lay(&p->search, ends, count))
		return WEIR_REFUSE(
			blamed(reader), reader->err,
			"no tree of at most %d levels joins the ranks from %s to %s; each "
			"of its switches must be weir's own, with reduction.enabled",
			WEIR_REDUCTION_LEVELS, reader->lab->nodes[ends[0].rank.node].name,
			reader->lab->nodes[ends[count - 1].rank.node].name);
	for (uint32_t i = 0; rc == 0 && i < count; i++)
		rc = check_room(p, &ends[i]);
	return rc;
}

static uint32_t twin_of(const struct weir_lab *lab, struct weir_rank rank)
{
	return lab->nodes[rank.node].host.second_plane_node;
}

/* As the workload has it: where any rank has two planes, each channel is doubled. */
static uint32_t count_planes(const struct weir_lab *lab, const struct weir_job_spec *job)
{
	for (uint32_t i = 0; i < job->from.count; i++) {
		if (twin_of(lab, job->from.at[i]) != 0)
			return 2;
	}
	return 1;
}

/* Moves a tree to the second plane, if all its ranks are on that. */
static void change_plane(const struct weir_lab *lab, struct weir_tree_end *ends, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++) {
		if (twin_of(lab, ends[i].rank) == 0)
			return;
	}
	for (uint32_t i = 0; i < count; i++)
		ends[i].rank.node = twin_of(lab, ends[i].rank);
}

/* Gives each copy the ranks of the layout's edges that go into the network. */
static void place_ends(const struct weir_job_spec *part, uint32_t copies)
{
	const struct weir_layout *layout = &part->collective.layout;
	const size_t per_copy = (size_t)layout->channels * layout->trees->ends_per_tree;

	for (uint32_t i = 0; i < layout->edge_count; i++) {
		const struct weir_layout_edge *edge = &layout->edges[i];

		for (uint32_t copy = 0; edge->sender == edge->receiver && copy < copies; copy++)
			layout->trees->ends[copy * per_copy + edge->tree_end].rank =
				part->from.at[edge->sender];
	}
}

static int plan_part(struct planner *p, struct weir_job_spec *part)
{
	const struct weir_job_reader *reader = &p->reader;
	const struct weir_messages_spec *messages = &reader->job->messages;
	struct weir_layout *layout = &part->collective.layout;
	const uint64_t copies = (uint64_t)messages->channels *
				count_planes(reader->lab, reader->job) * messages->qps;
	const uint64_t count = copies * layout->channels;
	const uint32_t servers = layout->server_count;
	int rc = 0;

	if (p->job_trees + count > MAX_JOB_TREES)
		return WEIR_REFUSE(weir_job_blame(reader, "qps", "channels"), reader->err,
				   "the job would have more than %d trees", MAX_JOB_TREES);
	layout->trees =
		calloc(1, sizeof(*layout->trees) + count * servers * sizeof(struct weir_tree_end));
	if (layout->trees == NULL)
		return WEIR_NO_MEMORY(reader->err);
	layout->trees->count = (uint32_t)count;
	layout->trees->ends_per_tree = servers;
	place_ends(part, (uint32_t)copies);
	for (uint32_t tree = 0; rc == 0 && tree < count; tree++) {
		struct weir_tree_end *ends = &layout->trees->ends[(size_t)tree * servers];

		if (tree / layout->channels / messages->qps % 2 != 0)
			change_plane(reader->lab, ends, servers);
		rc = lay_tree(p, ends, servers);
	}
	return rc;
}

static int plan_job(struct planner *p, uint32_t index)
{
	const struct weir_tree_search *search = &p->search;
	uint32_t *trees = g_memdup2(search->trees_at_switch, search->switch_count * sizeof(*trees));
	int rc = check_transport(&p->reader);

	p->trees_of_jobs[index] = trees;
	p->job_trees = 0;
	/* A reduction's frames have no room for a trace, though a program's others do. */
	p->reader.job->transport.has_telemetry &= p->reader.job->program != NULL;
	for (uint32_t i = 0; rc == 0 && i < part_count(p->reader.job); i++) {
		struct weir_job_spec *part = part_at(p->reader.job, i);

		rc = part != NULL ? plan_part(p, part) : 0;
	}
	for (uint32_t node = 0; node < search->switch_count; node++) {
		trees[node] = search->trees_at_switch[node] - trees[node];
		p->jobs_at_switch[node] += trees[node] > 0;
	}
	return rc;
}

/* The window that a part's trees would have if slots were plenty. */
static uint32_t wanted_window(const struct weir_lab *lab, const struct weir_job_spec *part)
{
	const struct weir_rank first = part->from.at[0];
	const uint32_t pmtu_bytes = part->transport.pmtu_bytes;

	if (part->transport.window_frames != 0)
		return part->transport.window_frames;

	const uint64_t bytes = weir_ps_to_bytes(weir_lab_round_trip_ps(lab, first.node, pmtu_bytes),
						weir_rank_port(lab, first)->speed_bps);

	return (uint32_t)CLAMP(2 * bytes / pmtu_bytes, LEAST_WINDOW, UINT16_MAX);
}

/* Narrows each tree's window to its share in the switch where that is least. */
static void set_windows(const struct planner *p, const uint32_t *trees_of_job,
			struct weir_trees *trees, uint32_t wanted)
{
	for (size_t tree = 0; tree < trees->count; tree++) {
		struct weir_tree_end *ends = &trees->ends[tree * trees->ends_per_tree];
		uint32_t window = wanted;

		for (uint32_t i = 0; i < trees->ends_per_tree; i++) {
			for (uint32_t level = 0; level < ends[i].depth; level++) {
				const uint32_t node = ends[i].switches[level];

				window = MIN(window,
					     weir_reduction_share(
						     &p->reader.lab->nodes[node].sw.reduction,
						     p->jobs_at_switch[node], trees_of_job[node]));
			}
		}
		for (uint32_t i = 0; i < trees->ends_per_tree; i++)
			ends[i].window = window;
	}
}

static void share_slots(const struct planner *p, struct weir_job_spec *job,
			const uint32_t *trees_of_job)
{
	uint32_t wanted = 0;

	for (uint32_t i = 0; i < part_count(job); i++) {
		struct weir_job_spec *part = part_at(job, i);

		if (part == NULL)
			continue;
		wanted = wanted ?: wanted_window(p->reader.lab, part);
		set_windows(p, trees_of_job, part->collective.layout.trees, wanted);
	}
}

static bool reduces_in_network(struct weir_job_spec *job)
{
	for (uint32_t i = 0; i < part_count(job); i++) {
		if (part_at(job, i) != NULL)
			return true;
	}
	return false;
}

int weir_plan_trees(const struct weir_job_reader *reader, struct weir_profile *profile,
		    const struct weir_setting *jobs)
{
	struct planner p = {.reader = *reader,
			    .trees_of_jobs = g_new0(uint32_t *, profile->job_count)};
	uint32_t index = 0;
	int rc = 0;

	weir_tree_search_init(&p.search, reader->lab);
	p.jobs_at_switch = g_new0(uint32_t, p.search.switch_count);
	WEIR_FOR_EACH_SETTING(group, jobs) {
		p.reader.group = group;
		p.reader.job = &profile->jobs[index];
		if (rc == 0 && reduces_in_network(p.reader.job))
			rc = plan_job(&p, index);
		index++;
	}
	for (uint32_t i = 0; i < profile->job_count; i++) {
		if (rc == 0)
			share_slots(&p, &profile->jobs[i], p.trees_of_jobs[i]);
		g_free(p.trees_of_jobs[i]);
	}
	g_free(p.trees_of_jobs);
	g_free(p.jobs_at_switch);
	weir_tree_search_free(&p.search);
	return rc;
}
