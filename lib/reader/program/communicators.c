/* SPDX-License-Identifier: BSD-3-Clause */
/* Turns each of a program's communicators into a job, to lay it out and check it as one. */
#include "program/program.h"
#include "reader/profile_reader.h"

static struct weir_job_spec *make_job(const struct weir_job_spec *whole,
				      const struct weir_communicator *communicator)
{
	const bool is_pair = communicator->pattern == WEIR_PATTERN_SEND_RECEIVE;
	struct weir_job_spec *job = g_new0(struct weir_job_spec, 1);

	*job = (struct weir_job_spec){
		.pattern = communicator->pattern,
		.fanout = 1,
		.priority = whole->priority,
		.dscp = whole->dscp,
		.transport = whole->transport,
		.messages = whole->messages,
		.collective = {.algorithm = communicator->algorithm,
			       .root = communicator->root,
			       .skew = communicator->skew,
			       .size_count = 1,
			       .sizes_bytes = {MAX(communicator->most_bytes, 1)}},
	};
	job->messages.size_bytes = job->collective.sizes_bytes[0];
	job->messages.iterations = 1;
	job->from.count = is_pair ? 1 : communicator->member_count;
	job->from.at = g_new(struct weir_rank, job->from.count);
	for (uint32_t i = 0; i < job->from.count; i++)
		job->from.at[i] = whole->from.at[communicator->members[i]];
	if (is_pair)
		job->to = (struct weir_ranks){g_memdup2(&whole->from.at[communicator->members[1]],
							sizeof(struct weir_rank)),
					      1};
	return job;
}

/* The layout of halving-doubling renumbers the ranks. The members must follow. */
static void follow_layout(const struct weir_job_spec *whole, struct weir_communicator *communicator)
{
	g_autoptr(GHashTable) members = g_hash_table_new(g_int64_hash, g_int64_equal);

	G_STATIC_ASSERT(sizeof(struct weir_rank) == sizeof(int64_t));
	for (uint32_t i = 0; i < communicator->member_count; i++)
		g_hash_table_add(members, &whole->from.at[communicator->members[i]]);
	for (uint32_t i = 0; i < communicator->member_count; i++) {
		const struct weir_rank *rank =
			g_hash_table_lookup(members, &communicator->job->from.at[i]);

		communicator->own_members[i] = (uint32_t)(rank - whole->from.at);
	}
}

static int finish_communicator(const struct weir_job_reader *whole,
			       struct weir_communicator *communicator)
{
	struct weir_job_reader reader = *whole;
	struct weir_job_spec *job = reader.job = communicator->job =
		make_job(whole->job, communicator);
	int rc = weir_settle_chunk(&reader);

	/* PXN may relay a pair's data through any GPU of the whole job. */
	if (communicator->pattern == WEIR_PATTERN_SEND_RECEIVE)
		job->collective.layout.has_rank = whole->job->collective.layout.has_rank;
	else
		rc = rc ?: weir_lay_out_collective(&reader);
	/* Among servers, `channels` counts the rings and trees of a layout, and makes no copies. */
	if (whole->job->collective.layout.has_rank != NULL)
		job->messages.channels = 1;
	if (rc == 0 && communicator->algorithm == WEIR_ALGORITHM_HALVING_DOUBLING)
		follow_layout(whole->job, communicator);
	rc = rc ?: weir_count_qps(&reader) ?: weir_check_paths(&reader);
	whole->job->qp_count += job->qp_count;
	if (rc == 0 && whole->job->qp_count > WEIR_MAX_JOB_QPS)
		return WEIR_REFUSE(weir_job_blame(whole, "qps", "ranks"), whole->err,
				   "the job would have more than %d QPs", WEIR_MAX_JOB_QPS);
	return rc;
}

/* An agent is told of all its messages beforehand, and a program has not unfolded them yet. */
static int check_own_hosts(const struct weir_job_reader *reader)
{
	const struct weir_ranks *ranks = &reader->job->from;

	for (uint32_t i = 0; i < ranks->count; i++) {
		const struct weir_node_spec *node = &reader->lab->nodes[ranks->at[i].node];

		if (weir_node_is_peer(node))
			return WEIR_REFUSE(weir_job_blame(reader, "ranks", "pattern"), reader->err,
					   "%s is a real NIC, which cannot take part in a %s job",
					   node->name, weir_pattern_name(reader->job->pattern));
	}
	return 0;
}

int weir_finish_program(const struct weir_job_reader *reader)
{
	struct weir_job_spec *job = reader->job;
	struct weir_program *program = job->program;
	int rc = check_own_hosts(reader) ?: weir_check_limits(reader, 0);

	if (rc == 0 && program->communicator_count > WEIR_MAX_COMMUNICATORS)
		return WEIR_REFUSE(reader->group, reader->err,
				   "the job has %u groups and pairs of ranks, and the limit is %d",
				   program->communicator_count, WEIR_MAX_COMMUNICATORS);
	weir_mark_server_ranks(reader);
	for (uint32_t i = 0; rc == 0 && i < program->communicator_count; i++)
		rc = finish_communicator(reader, &program->communicators[i]);
	if (job->collective.layout.has_rank != NULL)
		job->messages.channels = 1;
	return rc ?: weir_check_transport(reader);
}
