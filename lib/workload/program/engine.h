/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A program as it runs: see program/program.h. The job's graph has the edges of all communicators,
 * so the usual flows carry them, and each flow counts a communicator's calls as its iterations.
 * Everything of a rank, and of its members, belongs to the worker of that rank's host.
 */
#pragma once

#include "program/program.h"
#include "workload/state.h"

/* An operation, from when it is added until it has finished. */
struct weir_op_slot {
	struct weir_op op;
	weir_op_id id; /* 0 while the slot is free */
	uint64_t start_ps;
	uint64_t due_ps; /* of its timer */
	struct weir_timer timer;
	bool is_ready; /* all that it needs has finished */
	struct weir_rank_run *rank;
	struct weir_member *member; /* of a call */
	struct weir_op_slot *next; /* in the one list that it is on */
	struct weir_op_slot *next_call; /* of its member */
	struct weir_op_list {
		struct weir_op_slot *first;
		struct weir_op_slot *last;
	} waiters; /* each waits for one of its needs at a time */
};

/* One rank's part in one communicator. */
struct weir_member {
	struct weir_rank_run *rank;
	uint32_t communicator;
	uint32_t first_edge; /* the communicator's, in the job's graph */
	/* The job's edges that begin and that end at it. */
	uint32_t *sends;
	uint32_t *receives;
	uint32_t send_count;
	uint32_t receive_count;
	struct weir_op_slot *first_call; /* the oldest unfinished one, which alone may be open */
	struct weir_op_slot *last_call;
	uint32_t entered; /* how many calls it has entered */
	uint32_t called; /* `entered` + 1, if data has come for the next; otherwise less */
	uint32_t open_flows; /* those that the open call still waits for; 0 if there is none */
	struct weir_member_figures figures;
	/* A shallow copy of the communicator's graph, which has the size of the open call. */
	uint64_t call_bytes;
	struct weir_graph graph;
};

struct weir_rank_run {
	_Alignas(RTE_CACHE_LINE_SIZE) struct weir_program_rank view;
	struct weir_job *job;
	unsigned int worker;
	struct weir_rank_run *next_of_worker;
	uint32_t *members; /* indexes into the run's, in the order of their communicators */
	uint32_t member_count;
	bool is_open; /* its source has been asked to open it */
	bool is_running; /* it is within an iteration */
	bool is_advancing; /* weir_rank_advance() is on the stack */
	enum weir_unfolded unfolded;
	/*
	 * When the latest thing happened to it. A live worker serves a timer a little late, and a
	 * long chain of computing would add that up if it went by the worker's clock.
	 */
	uint64_t now_ps;
	struct weir_op_slot *slots; /* the program's `window` of them */
	struct weir_op_slot *free_slots; /* of those that have been used */
	uint32_t open_ops;
	uint64_t added_ops;
	struct weir_op_list to_check; /* new, or what they waited for has finished */
	struct weir_op_list to_finish;
	struct weir_op_list to_compute; /* ready, and waiting for the GPU */
	bool is_computing;
	uint32_t open_calls;
	struct weir_op_slot starter; /* only its timer is used, for the start of an iteration */
	struct weir_rank_figures figures;
};

struct weir_program_run {
	struct weir_graph *graphs; /* by communicator */
	struct weir_rank_run *ranks;
	char *figures; /* the `figures` of all their views */
	struct weir_member *members; /* communicator by communicator */
	uint32_t member_count;
	struct weir_edge_members {
		struct weir_member *sender;
		struct weir_member *receiver;
	} * edges;
	struct weir_program_report report;
};

static inline struct weir_member *weir_rank_member(const struct weir_rank_run *rank, uint32_t index)
{
	return &rank->job->program->members[rank->members[index]];
}

/* ranks.c */
/* A call has finished. The rank goes on at once, unless it is the caller. */
void weir_rank_finish_call(struct weir_op_slot *call, uint64_t now_ps);
/* Asks a source that had nothing to add for now once more. */
void weir_rank_ask_again(struct weir_rank_run *rank, uint64_t now_ps);

/* calls.c */
/* As weir_program_take_arrived(). */
void weir_member_take_arrived(const struct weir_member *member, uint64_t *bytes);
/* Makes the job's graph dispatch to the members' own. */
void weir_calls_install(struct weir_graph *graph);
/* Enters the member's first call, which may finish before this returns. */
void weir_member_enter(struct weir_member *member, uint64_t now_ps);
