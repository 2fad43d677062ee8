/* SPDX-License-Identifier: BSD-3-Clause */
/* What a program's ranks have done, in this process and in others. */
#include <inttypes.h>
#include <math.h>

#include "workload/program/engine.h"

double weir_program_fraction_done(const struct weir_job *job, unsigned int worker)
{
	const double expected = (double)job->spec->program->expected_ops * job->graph.iterations;
	const double share = (double)job->shards[worker].task_count / job->spec->from.count;
	const struct weir_program_source *source = job->spec->program->source;
	double done = 0;

	if (atomic_load(&job->ended))
		return share;
	for (const struct weir_rank_run *rank = job->shards[worker].ranks; rank != NULL;
	     rank = rank->next_of_worker) {
		if (source->fraction_done != NULL && rank->is_open)
			done += source->fraction_done(&rank->view) / job->spec->from.count;
		else if (expected > 0)
			done += (double)rank->figures.ops / expected;
	}
	return fmin(done, share);
}

uint32_t weir_program_sampled_ranks(const struct weir_job *job, unsigned int worker)
{
	uint32_t count = 0;

	for (const struct weir_rank_run *rank = job->shards[worker].ranks; rank != NULL;
	     rank = rank->next_of_worker)
		count += rank->view.index % weir_sample_stride(job->spec) == 0;
	return count;
}

void weir_program_report(const struct weir_job *job, struct weir_job_report *report)
{
	const struct weir_program_run *run = job->program;

	report->program = &run->report;
	report->offered_bytes = report->local_bytes = 0;
	for (uint32_t i = 0; i < run->member_count; i++) {
		report->offered_bytes += run->members[i].figures.offered_bytes;
		report->local_bytes += run->members[i].figures.local_bytes;
	}
}

/* A member whose call is open, and lacks data that the sender has not begun to send; or NULL. */
static const struct weir_member *find_waiting(const struct weir_job *job,
					      const struct weir_member **absent)
{
	for (uint32_t edge = 0; edge < job->graph.edge_count; edge++) {
		const struct weir_edge_members *ends = &job->program->edges[edge];

		*absent = ends->sender;
		if (ends->receiver->open_flows > 0 && ends->sender->rank->is_open &&
		    ends->sender->entered < ends->receiver->entered)
			return ends->receiver;
	}
	return NULL;
}

void weir_program_explain(const struct weir_job *job, struct weir_error *failure)
{
	const struct weir_member *absent, *member = find_waiting(job, &absent);
	const struct weir_error cause = *failure;

	if (member == NULL)
		return;

	const struct weir_op *op = &member->first_call->op;

	weir_error_set(failure, "%s; rank %u was waiting for rank %u, in \"%s\" (%s %" PRIu64 ")",
		       cause.text, member->rank->view.index, absent->rank->view.index,
		       op->name ?: weir_pattern_name(member->graph.job->pattern),
		       weir_program_tag_name(job->spec), op->tag);
}

void weir_program_export(const struct weir_job *job, FILE *out)
{
	for (uint32_t i = 0; i < job->spec->from.count; i++) {
		const struct weir_rank_run *rank = &job->program->ranks[i];

		fputc(rank->is_open, out);
		if (!rank->is_open)
			continue;
		fwrite(&rank->figures, sizeof(rank->figures), 1, out);
		fwrite(rank->view.figures, 1, rank->view.program->figures_bytes, out);
		for (uint32_t m = 0; m < rank->member_count; m++)
			fwrite(&weir_rank_member(rank, m)->figures,
			       sizeof(weir_rank_member(rank, m)->figures), 1, out);
	}
}

static bool import_rank(struct weir_rank_run *rank, FILE *in)
{
	const size_t bytes = rank->view.program->figures_bytes;
	bool is_whole = fread(&rank->figures, sizeof(rank->figures), 1, in) == 1 &&
			fread(rank->view.figures, 1, bytes, in) == bytes;

	for (uint32_t m = 0; is_whole && m < rank->member_count; m++)
		is_whole = fread(&weir_rank_member(rank, m)->figures,
				 sizeof(weir_rank_member(rank, m)->figures), 1, in) == 1;
	return is_whole;
}

int weir_program_import(struct weir_job *job, FILE *in)
{
	for (uint32_t i = 0; i < job->spec->from.count; i++) {
		const int is_there = fgetc(in);

		if (is_there == EOF || (is_there != 0 && !import_rank(&job->program->ranks[i], in)))
			return -EPROTO;
	}
	return 0;
}
