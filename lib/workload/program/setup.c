/* SPDX-License-Identifier: BSD-3-Clause */
/* Makes and frees a program's graph, ranks and members. */
#include "base/alloc.h"
#include "base/array.h"
#include "workload/patterns.h"
#include "workload/program/engine.h"

static void add_member(struct weir_program_run *run, const struct weir_communicator *communicator,
		       uint32_t index, uint32_t place, uint32_t first_edge)
{
	struct weir_member *member = &run->members[run->member_count];

	*member = (struct weir_member){
		.rank = &run->ranks[communicator->members[place]],
		.communicator = index,
		.first_edge = first_edge,
		.graph = run->graphs[index],
	};
	WEIR_APPEND(member->rank->members, member->rank->member_count, run->member_count);
	run->report.members[run->member_count++] = &member->figures;
}

/* Adds a communicator's members, and its edges from `first_edge` on. */
static void add_communicator(struct weir_job *job, uint32_t index, uint32_t first_edge)
{
	const struct weir_communicator *communicator = &job->spec->program->communicators[index];
	struct weir_program_run *run = job->program;
	const struct weir_graph *own = &run->graphs[index];
	struct weir_member *members = &run->members[run->member_count];

	for (uint32_t place = 0; place < communicator->member_count; place++)
		add_member(run, communicator, index, place, first_edge);
	for (uint32_t i = 0, edge = first_edge; i < own->edge_count; i++, edge++) {
		struct weir_member *sender = &members[own->edges[i].sender];
		/* A pair's receiver is counted in the `to` of its job. */
		struct weir_member *receiver =
			&members[own->edges[i].receiver + own->job->to.count];

		job->graph.edges[edge] = own->edges[i];
		job->graph.edges[edge].sender = sender->rank->view.index;
		job->graph.edges[edge].receiver = receiver->rank->view.index;
		run->edges[edge] = (struct weir_edge_members){sender, receiver};
		WEIR_APPEND(sender->sends, sender->send_count, edge);
		WEIR_APPEND(receiver->receives, receiver->receive_count, edge);
	}
}

static int make_ranks(struct weir_job *job, uint64_t seed)
{
	const struct weir_program *program = job->spec->program;
	const struct weir_ranks *ranks = &job->spec->from;
	struct weir_program_run *run = job->program;
	const size_t figures_bytes = RTE_CACHE_LINE_ROUNDUP(program->figures_bytes);

	run->ranks = weir_new_lines(ranks->count, sizeof(*run->ranks));
	run->figures = weir_job_alloc_lines(job, ranks->count, figures_bytes);
	if (run->figures == NULL)
		return -ENOMEM;
	run->report = (struct weir_program_report){
		.program = program,
		.seed = seed,
		.ranks = g_new(struct weir_rank_figures *, ranks->count),
		.figures = g_new(void *, ranks->count),
	};
	for (uint32_t i = 0; i < ranks->count; i++) {
		struct weir_rank_run *rank = &run->ranks[i];

		rank->view = (struct weir_program_rank){
			.program = program,
			.index = i,
			.seed = seed,
			.figures = run->figures + i * figures_bytes,
		};
		rank->job = job;
		rank->worker = job->workload->options.workers[ranks->at[i].node];
		rank->starter.rank = rank;
		run->report.ranks[i] = &rank->figures;
		run->report.figures[i] = rank->view.figures;
	}
	return 0;
}

int weir_program_build_graph(struct weir_job *job, uint64_t seed)
{
	const struct weir_program *program = job->spec->program;
	struct weir_program_run *run = job->program = g_new0(struct weir_program_run, 1);
	uint32_t edges = 0;
	size_t members = 0;

	job->graph = (struct weir_graph){.job = job->spec,
					 .seed = seed,
					 .phases = 1,
					 .iterations = job->spec->messages.iterations};
	weir_calls_install(&job->graph);
	run->graphs = g_new0(struct weir_graph, program->communicator_count);
	if (make_ranks(job, seed) != 0)
		return -ENOMEM;
	for (uint32_t i = 0; i < program->communicator_count; i++) {
		if (weir_graph_build(&run->graphs[i], job->workload->lab,
				     program->communicators[i].job, seed) != 0)
			return -ENOMEM;
		if (program->communicators[i].is_return)
			weir_all_to_all_reverse(&run->graphs[i]);
		edges += run->graphs[i].edge_count;
		members += program->communicators[i].member_count;
	}
	job->graph.data = run->edges = calloc((size_t)edges + 1, sizeof(*run->edges));
	run->members = calloc(members + 1, sizeof(*run->members));
	run->report.members = g_new(struct weir_member_figures *, members);
	if (run->edges == NULL || run->members == NULL || weir_graph_grow(&job->graph, edges) != 0)
		return -ENOMEM;
	for (uint32_t i = 0, first_edge = 0; i < program->communicator_count; i++) {
		add_communicator(job, i, first_edge);
		first_edge += run->graphs[i].edge_count;
	}
	return 0;
}

static int open_rank(struct weir_rank_run *rank, struct weir_error *err)
{
	const struct weir_program *program = rank->view.program;
	struct weir_timers *timers = &rank->job->workload->workers[rank->worker].op_timers;

	WEIR_ASSERT(program->batch > 0 && program->batch <= program->window);
	rank->view.state = weir_alloc_lines(1, program->state_bytes);
	rank->slots = weir_job_alloc_lines(rank->job, program->window, sizeof(*rank->slots));
	if (rank->view.state == NULL || rank->slots == NULL ||
	    weir_timers_reserve(timers, program->window) != 0)
		return WEIR_NO_MEMORY(err);
	rank->is_open = true;
	return program->source->open != NULL ? program->source->open(&rank->view, err) : 0;
}

int weir_program_open_ranks(struct weir_job *job, struct weir_error *err)
{
	int rc = 0;

	for (uint32_t i = job->spec->from.count; i-- > 0;) {
		struct weir_rank_run *rank = &job->program->ranks[i];
		struct weir_job_shard *shard = &job->shards[rank->worker];

		rank->next_of_worker = shard->ranks;
		shard->ranks = rank;
		shard->task_count++;
	}
	for (uint32_t i = 0; rc == 0 && i < job->spec->from.count; i++) {
		if (job->program->ranks[i].worker < job->workload->options.worker_count)
			rc = open_rank(&job->program->ranks[i], err);
	}
	return rc;
}

static void free_rank(struct weir_rank_run *rank)
{
	if (rank->is_open && rank->view.program->source->close != NULL)
		rank->view.program->source->close(&rank->view);
	free(rank->view.state);
	free(rank->slots);
	g_free(rank->members);
}

void weir_program_close(struct weir_job *job)
{
	struct weir_program_run *run = job->program;

	if (run == NULL)
		return;
	for (uint32_t i = 0; i < job->spec->from.count; i++)
		free_rank(&run->ranks[i]);
	for (uint32_t i = 0; i < run->member_count; i++) {
		g_free(run->members[i].sends);
		g_free(run->members[i].receives);
	}
	for (uint32_t i = 0; i < job->spec->program->communicator_count; i++)
		weir_graph_free(&run->graphs[i]);
	g_free(run->graphs);
	free(run->ranks);
	free(run->figures);
	free(run->members);
	g_free(run->report.ranks);
	g_free(run->report.figures);
	g_free(run->report.members);
	g_clear_pointer(&job->program, g_free);
}
