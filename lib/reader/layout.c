/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * NCCL first finds paths through the GPUs of each server, one for each NIC (src/graph/search.cc),
 * and then joins the servers' paths into rings and trees (src/graph/connect.cc). Each is a channel:
 *
 *   ring   NIC c -> GPU c -> the server's other GPUs -> NIC c, and on to the next server
 *   tree   GPU c heads a chain of the server's other GPUs, and the heads form a double binary tree
 *
 * An in-network all-reduce has the chains of a tree, and the switches join their heads. NCCL calls
 * that a CollNet chain.
 *
 * So a channel stays on one rail, and the order in which a job names the GPUs of a server does not
 * matter. Servers come in the order of their first ranks.
 */
#include <stdlib.h>
#include <sys/param.h>

#include "reader/profile_reader.h"
#include "spec/pairs.h"

/* A rank, with the keys by which it is sorted. */
struct gpu {
	uint32_t server; /* an index of `servers` */
	uint32_t rail_users; /* how many of the job's servers have a rank on its rail */
	struct weir_rank rank;
	uint32_t place; /* among the job's ranks */
};

/* A host that stands alone counts as a server with one NIC. */
struct server {
	const struct gpu *gpus;
	uint32_t gpu_count;
	uint32_t head; /* the GPU at whose NIC the present channel enters and leaves */
};

struct builder {
	struct weir_job_spec *job;
	struct gpu *gpus; /* server by server */
	struct server *servers;
	uint32_t server_count;
	uint32_t root_server;
	uint32_t nic_count; /* of the server that has the fewest in this job */
};

static int compare_numbers(uint32_t a, uint32_t b)
{
	return (a > b) - (a < b);
}

/* The rails that most servers share come first, so that partly used servers meet on those. */
static int compare_gpus(const void *left, const void *right)
{
	const struct gpu *a = left, *b = right;
	int order = compare_numbers(a->server, b->server);

	order = order ?: compare_numbers(b->rail_users, a->rail_users);
	order = order ?: compare_numbers(a->rank.node, b->rank.node);
	return order ?: compare_numbers(a->rank.endpoint, b->rank.endpoint);
}

static void sort_gpus(struct builder *b, const struct weir_lab *lab, const bool *has_rank)
{
	const struct weir_ranks *ranks = &b->job->from;
	uint32_t numbers[WEIR_MAX_NODES] = {0}; /* of each server, from 1, by its first host */
	uint32_t rail_users[WEIR_MAX_GPUS] = {0};

	for (uint32_t node = 0; has_rank != NULL && node < lab->node_count; node++) {
		if (has_rank[node] && lab->nodes[node].host.server_size > 1)
			rail_users[lab->nodes[node].host.rail]++;
	}
	for (uint32_t place = 0; place < ranks->count; place++) {
		const struct weir_rank rank = ranks->at[place];
		const uint32_t rail = has_rank != NULL ? lab->nodes[rank.node].host.rail : 0;
		uint32_t *number = &numbers[rank.node - rail];

		*number = *number ?: ++b->server_count;
		b->gpus[place] = (struct gpu){*number - 1, rail_users[rail], rank, place};
	}
	b->root_server = b->gpus[b->job->collective.root].server;
	qsort(b->gpus, ranks->count, sizeof(*b->gpus), compare_gpus);
}

/* The endpoints of one host share its NIC. */
static bool begins_nic(const struct server *server, uint32_t gpu)
{
	return gpu == 0 || server->gpus[gpu].rank.node != server->gpus[gpu - 1].rank.node;
}

static void list_servers(struct builder *b)
{
	for (const struct gpu *gpu = b->gpus; gpu < b->gpus + b->job->from.count; gpu++) {
		if (b->servers[gpu->server].gpu_count++ == 0)
			b->servers[gpu->server].gpus = gpu;
	}
	b->nic_count = UINT32_MAX;
	for (const struct server *server = b->servers; server < b->servers + b->server_count;
	     server++) {
		uint32_t nics = 1;

		for (uint32_t gpu = 1; gpu < server->gpu_count; gpu++)
			nics += begins_nic(server, gpu);
		b->nic_count = MIN(b->nic_count, nics);
	}
}

/* Moves each server's head on to its next NIC, or back to its first. */
static void begin_channel(struct builder *b, uint32_t channel)
{
	for (struct server *server = b->servers; server < b->servers + b->server_count; server++) {
		server->head = channel % b->nic_count == 0 ? 0 : server->head + 1;
		while (!begins_nic(server, server->head))
			server->head++;
	}
}

/* The GPU that is `hops` after the head in the present channel. */
static const struct gpu *after_head(const struct server *server, uint32_t hops)
{
	return &server->gpus[(server->head + hops) % server->gpu_count];
}

static void add_edge(struct builder *b, const struct gpu *from, const struct gpu *to)
{
	struct weir_layout *layout = &b->job->collective.layout;

	layout->edges[layout->edge_count++] = (struct weir_layout_edge){
		.sender = from->place,
		.receiver = to->place,
		.nic_node = after_head(&b->servers[from->server], 0)->rank.node,
	};
}

/*
 * Follows the ring for `count` edges from the root, which is rank 0 unless the job has one. A
 * reduce ends at its root, so it begins one edge later.
 */
static void add_ring(struct builder *b, uint32_t count)
{
	const uint32_t first = b->job->pattern == WEIR_PATTERN_REDUCE;
	const struct server *server = &b->servers[b->root_server];
	uint32_t hops = 0;

	while (after_head(server, hops)->place != b->job->collective.root)
		hops++;
	for (uint32_t i = 0; i < first + count; i++) {
		const struct gpu *from = after_head(server, hops);

		if (++hops == server->gpu_count) {
			server = &b->servers[(from->server + 1) % b->server_count];
			hops = 0;
		}
		if (i >= first)
			add_edge(b, from, after_head(server, hops));
	}
}

/* Chains a server's GPUs from `first` on, with edges that lead away from it or towards it. */
static void add_chain(struct builder *b, const struct server *server, const struct gpu *first,
		      bool towards_first)
{
	const struct gpu *last = first;

	for (uint32_t hops = 0; hops < server->gpu_count; hops++) {
		const struct gpu *next = after_head(server, hops);

		if (next == first)
			continue;
		add_edge(b, towards_first ? next : last, towards_first ? last : next);
		last = next;
	}
}

/* A broadcast begins at its root, which hands the data to the head of its server. */
static const struct gpu *chain_start(const struct builder *b, const struct server *server)
{
	for (uint32_t gpu = 0; b->job->pattern == WEIR_PATTERN_BROADCAST && gpu < server->gpu_count;
	     gpu++) {
		if (server->gpus[gpu].place == b->job->collective.root)
			return &server->gpus[gpu];
	}
	return after_head(server, 0);
}

/* Each tree of an all-reduce has a pass up and a pass down, and each of a broadcast one down. */
static void add_trees(struct builder *b)
{
	const bool reduces = b->job->pattern == WEIR_PATTERN_ALLREDUCE;
	const uint32_t links = b->server_count - 1;

	for (uint32_t pass = 0; pass < (reduces ? 4U : 2U); pass++) {
		for (uint32_t i = pass * links; i < (pass + 1) * links; i++) {
			const struct weir_tree_edge edge =
				reduces ? weir_allreduce_tree_edge(b->server_count, i)
					: weir_broadcast_tree_edge(b->server_count, b->root_server,
								   i);

			add_edge(b, after_head(&b->servers[edge.sender], 0),
				 after_head(&b->servers[edge.receiver], 0));
		}
		for (const struct server *server = b->servers;
		     server < b->servers + b->server_count; server++)
			add_chain(b, server, chain_start(b, server), reduces && pass % 2 == 0);
	}
}

/* In each server: a chain to its head, the head's edge into the network, and the chain back. */
static void add_in_network(struct builder *b, uint32_t channel)
{
	struct weir_layout *layout = &b->job->collective.layout;

	for (uint32_t i = 0; i < b->server_count; i++) {
		const struct server *server = &b->servers[i];

		for (uint32_t hops = server->gpu_count - 1; hops > 0; hops--)
			add_edge(b, after_head(server, hops), after_head(server, hops - 1));
		add_edge(b, after_head(server, 0), after_head(server, 0));
		layout->edges[layout->edge_count - 1].tree_end = channel * b->server_count + i;
		add_chain(b, server, after_head(server, 0), false);
	}
}

static int add_channels(struct builder *b, const struct weir_job_reader *reader)
{
	struct weir_job_spec *job = b->job;
	struct weir_layout *layout = &job->collective.layout;
	const uint64_t channel_edges = weir_job_is_in_network(job)
					       ? UINT64_C(2) * job->from.count - b->server_count
					       : weir_pair_count(job);

	if (weir_job_given(reader, "channels") == NULL)
		job->messages.channels = b->nic_count;
	if (weir_check_pair_count(reader, channel_edges) < 0)
		return -EINVAL;
	layout->edges = calloc(channel_edges * job->messages.channels, sizeof(*layout->edges));
	if (layout->edges == NULL)
		return WEIR_NO_MEMORY(reader->err);
	/* Among servers the channels differ, so they are parts of one graph and not copies. */
	layout->channels = layout->has_rank != NULL ? job->messages.channels : 1;
	job->messages.channels /= layout->channels;
	layout->server_count = b->server_count;
	for (uint32_t channel = 0; channel < layout->channels; channel++) {
		begin_channel(b, channel);
		if (job->collective.algorithm == WEIR_ALGORITHM_TREE)
			add_trees(b);
		else if (weir_job_is_in_network(job))
			add_in_network(b, channel);
		else
			add_ring(b, (uint32_t)channel_edges);
	}
	return 0;
}

static int lay_out_by_server(const struct weir_job_reader *reader)
{
	struct weir_job_spec *job = reader->job;
	struct builder b = {
		.job = job,
		.gpus = g_new0(struct gpu, job->from.count),
		.servers = g_new0(struct server, job->from.count),
	};
	int rc = 0;

	sort_gpus(&b, reader->lab, job->collective.layout.has_rank);
	list_servers(&b);
	/* Within one server there is nothing for a switch to add up. */
	if (weir_job_is_in_network(job) && b.server_count == 1)
		job->collective.algorithm = WEIR_ALGORITHM_RING;
	if (job->collective.algorithm == WEIR_ALGORITHM_HALVING_DOUBLING) {
		/* In this order the largest exchanges stay in a server, and the others on a rail.
		 */
		for (uint32_t i = 0; i < job->from.count; i++)
			job->from.at[i] = b.gpus[i].rank;
	} else if (weir_job_is_in_network(job) || job->collective.layout.has_rank != NULL) {
		rc = add_channels(&b, reader);
	}
	g_free(b.gpus);
	g_free(b.servers);
	return rc;
}

static bool has_servers(const struct weir_lab *lab, const struct weir_ranks *ranks)
{
	for (uint32_t i = 0; lab->scale_up.speed_bps != 0 && i < ranks->count; i++) {
		if (lab->nodes[ranks->at[i].node].host.server_size > 1)
			return true;
	}
	return false;
}

void weir_mark_server_ranks(const struct weir_job_reader *reader)
{
	struct weir_job_spec *job = reader->job;
	struct weir_layout *layout = &job->collective.layout;

	if (!has_servers(reader->lab, &job->from))
		return;
	layout->has_rank = g_new0(bool, reader->lab->node_count);
	for (uint32_t i = 0; i < job->from.count; i++)
		layout->has_rank[job->from.at[i].node] = true;
	for (uint32_t i = 0; i < job->to.count; i++)
		layout->has_rank[job->to.at[i].node] = true;
}

int weir_lay_out_collective(const struct weir_job_reader *reader)
{
	const struct weir_job_spec *job = reader->job;

	weir_mark_server_ranks(reader);
	if (weir_job_is_in_network(job))
		return lay_out_by_server(reader) ?: weir_settle_chunk(reader);
	if (job->collective.layout.has_rank == NULL)
		return 0;
	/* PXN chooses the NICs of point-to-point transfers: see spec/rank_path.h. */
	return weir_job_is_point_to_point(job) ? 0 : lay_out_by_server(reader);
}
