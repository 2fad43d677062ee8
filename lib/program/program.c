/* SPDX-License-Identifier: BSD-3-Clause */
#include "program/program.h"

#include <stdlib.h>

#include "base/array.h"

uint32_t weir_program_add_communicator(struct weir_program *program,
				       const struct weir_communicator *communicator)
{
	struct weir_communicator copy = *communicator;

	copy.members = copy.own_members =
		g_memdup2(copy.members, copy.member_count * sizeof(*copy.members));
	copy.group = copy.own_group = g_strdup(copy.group);
	copy.job = NULL;
	WEIR_APPEND(program->communicators, program->communicator_count, copy);
	return program->communicator_count - 1;
}

const char *weir_program_tag_name(const struct weir_job_spec *job)
{
	return job->pattern == WEIR_PATTERN_TRAINING ? "micro_batch" : "id";
}

static void free_communicator(struct weir_communicator *communicator)
{
	struct weir_job_spec *job = communicator->job;

	g_free(communicator->own_members);
	g_free(communicator->own_group);
	if (job == NULL)
		return;
	/* A pair borrows that of the whole job. */
	if (job->pattern != WEIR_PATTERN_SEND_RECEIVE)
		free(job->collective.layout.has_rank);
	free(job->collective.layout.edges);
	free(job->collective.layout.trees);
	free(job->from.at);
	free(job->to.at);
	free(job);
}

void weir_program_free(struct weir_program *program)
{
	if (program == NULL)
		return;
	for (uint32_t i = 0; i < program->communicator_count; i++)
		free_communicator(&program->communicators[i]);
	g_free(program->communicators);
	program->source->free(program);
}
