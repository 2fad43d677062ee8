/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A program is a job in which each rank runs a graph of its own: of computing, sending, receiving
 * and collectives. A source, such as a model's shape or a trace, unfolds each rank's graph a few
 * operations at a time as the job runs, so only the operations in flight take memory.
 *
 * Ranks share nothing but their messages. Each may be on another thread or in another process, and
 * in virtual time at another instant. So a source keeps the program constant while it runs, and
 * draws what two ranks must agree on from the job's seed.
 *
 * A pattern's reader makes the program, declares its communicators, puts it in the job's `program`
 * and calls weir_finish_program(). The profile frees it, also if reading fails.
 */
#pragma once

#include "base/error.h"
#include "spec/profile.h"

#define WEIR_OP_MAX_NEEDS 4
#define WEIR_MAX_COMMUNICATORS (1 << 17)

/*
 * One kind of exchange among some ranks, with queue pairs of its own. Each member makes its calls
 * one at a time, in the order in which they were added, and the nth call of one member meets the
 * nth of every other. Calls on different communicators overlap.
 *
 * A member sends as soon as it has entered a call, whether or not its peers have. Its call finishes
 * when all that it sends is acknowledged, and all that it receives has arrived.
 */
struct weir_communicator {
	/* A collective; or WEIR_PATTERN_SEND_RECEIVE, from the first member to the second. */
	enum weir_pattern pattern;
	enum weir_algorithm algorithm; /* one that the pattern has as a job; 0 is its default */
	const uint32_t *members; /* at least two different indexes into the job's `from` */
	uint32_t member_count;
	uint32_t root; /* an index into `members` */
	double skew; /* of an all-to-all, as the job's key */
	bool is_return; /* of a skewed all-to-all: the popular members send more, not receive more
			 */
	/* No call is larger, and no item of `splits` is over an equal share of it. It sizes queues.
	 */
	uint64_t most_bytes;
	/* An iteration's bytes in units of `most_bytes`, roughly, to show progress; or 0. */
	double expected_calls;
	/* The result adds up the communicators of one name in `groups.NAME`. It may be NULL. */
	const char *group;
	/* The program's own copies of `members` and `group`. */
	uint32_t *own_members;
	char *own_group;
	/* Set by weir_finish_program(): one call of `most_bytes`, laid out as a job. */
	struct weir_job_spec *job;
};

enum weir_op_kind {
	/* Takes `time_ps` of the rank's GPU, which runs one at a time, as they become ready. */
	WEIR_OP_COMPUTE,
	/* Takes `time_ps`, and occupies nothing. With no time, it only joins its needs. */
	WEIR_OP_DELAY,
	/* Lasts until `time_ps` after the start of the iteration. */
	WEIR_OP_WAIT_UNTIL,
	/* The rank's part in a communicator's next exchange: a send, a receive or a collective. */
	WEIR_OP_CALL,
};

/* Names an operation of one rank, also after it has finished. 0 names none. */
typedef uint64_t weir_op_id;

struct weir_op {
	enum weir_op_kind kind;
	uint32_t communicator; /* of a call; the rank must be a member */
	uint64_t time_ps; /* a call leaves this to the source */
	/*
	 * A call's size, as a job's `size`; it may be 0. All members must give the same, but for
	 * two cases. A receive takes whatever is sent. In an all-to-all, each gives its own.
	 */
	uint64_t bytes;
	/* Or of an all-to-all, the bytes for each member. It must last until the call finishes. */
	const uint64_t *splits;
	/* It starts once these have finished. Zeros, and those that have finished, are ignored. */
	weir_op_id needs[WEIR_OP_MAX_NEEDS];
	/* For the timeline and for errors, or NULL. It must last as long as the program. */
	const char *name;
	uint64_t tag; /* the source's own number for it, which the timeline and errors show */
};

/* What a source sees of one rank in one run. The engine sets every field. */
struct weir_program_rank {
	const struct weir_program *program;
	uint32_t index; /* into the job's `from` */
	uint32_t iteration;
	uint64_t seed; /* the job's: the same on every rank */
	uint64_t start_ps; /* of the iteration */
	void *state; /* `state_bytes` for the source, zeros at first */
	/* `figures_bytes` likewise, without pointers: they are copied between processes. */
	void *figures;
};

enum weir_unfolded {
	WEIR_UNFOLDED_SOME, /* it has added at least one operation, or moved on: ask again */
	WEIR_UNFOLDED_FOR_NOW, /* ask again once another of the rank's operations has finished */
	WEIR_UNFOLDED_ALL, /* the iteration has no more */
};

/* All but `unfold` and `free` may be NULL. */
struct weir_program_source {
	/* On the main thread, for this process's ranks. `close` is called even if `open` fails. */
	int (*open)(struct weir_program_rank *rank, struct weir_error *err);
	void (*close)(struct weir_program_rank *rank);

	/* These three are called on the rank's worker, which forwards no frame meanwhile. */

	/* An iteration begins. All ranks have finished the one before. */
	void (*begin)(struct weir_program_rank *rank);
	/* Adds up to `batch` operations with weir_program_add(). Only this function may add any. */
	enum weir_unfolded (*unfold)(struct weir_program_rank *rank, uint64_t now_ps);
	/* An operation has finished. Those that need it start after this returns. */
	void (*finished)(struct weir_program_rank *rank, const struct weir_op *op,
			 uint64_t start_ps, uint64_t now_ps);

	/* How far the rank has come, from 0 to 1, in place of `expected_ops`. */
	double (*fraction_done)(const struct weir_program_rank *rank);

	/* Frees the source's struct, and what that owns. */
	void (*free)(struct weir_program *program);
};

/* A source embeds this in a struct of its own, zeroed, and fills in the first part. */
struct weir_program {
	const struct weir_program_source *source;
	size_t state_bytes;
	size_t figures_bytes;
	uint32_t window; /* the most unfinished operations that a rank holds */
	uint32_t batch; /* `unfold` is called whenever there is room for this many; 1 to `window` */
	/* Of all ranks in an iteration, roughly; or 0. It shows progress without `expected_calls`.
	 */
	uint64_t expected_ops;

	struct weir_communicator *communicators;
	uint32_t communicator_count;
};

/* Copies a communicator, with its members and its group's name. Returns its number, from 0. */
uint32_t weir_program_add_communicator(struct weir_program *program,
				       const struct weir_communicator *communicator);
/* What an operation's `tag` is called in the timeline and in errors. */
const char *weir_program_tag_name(const struct weir_job_spec *job);
/* Takes NULL. */
void weir_program_free(struct weir_program *program);

/* Copies an operation into the rank's graph. It starts no sooner than `unfold` returns. */
weir_op_id weir_program_add(struct weir_program_rank *rank, const struct weir_op *op);
bool weir_program_has_finished(const struct weir_program_rank *rank, weir_op_id id);
/*
 * Whether data has come for a call that the rank has not entered. When it first does, a source that
 * has answered WEIR_UNFOLDED_FOR_NOW is asked again.
 */
bool weir_program_is_called(const struct weir_program_rank *rank, uint32_t communicator);
/*
 * Of an all-to-all: sets bytes[i] to what has come from member i since this was last asked. It
 * leaves the rank's own item alone.
 */
void weir_program_take_arrived(struct weir_program_rank *rank, uint32_t communicator,
			       uint64_t *bytes);
/* From a worker's callback: fails the job, and stops the rank. `why` must outlast the rank. */
void weir_program_fail(struct weir_program_rank *rank, const char *why);

/* What the engine has measured of one rank, in all iterations. */
struct weir_rank_figures {
	uint64_t ops; /* that have finished */
	uint64_t compute_ops;
	uint64_t compute_ps;
	uint64_t waiting_ps; /* in a call, while its GPU had nothing to do */
	uint64_t time_ps; /* in complete iterations, from their start until it had finished */
};

/* Likewise of one member of a communicator. */
struct weir_member_figures {
	uint64_t calls; /* that have finished */
	uint64_t bytes; /* the sum of their sizes */
	uint64_t time_ps; /* and of their times, with any wait for other members */
	/* What it has begun to send: over a wire, and within its host or server. */
	uint64_t offered_bytes;
	uint64_t local_bytes;
};

/* After a run, with the ranks of all processes. lib/result/collect_program.c is given this. */
struct weir_program_report {
	const struct weir_program *program;
	uint64_t seed;
	struct weir_rank_figures **ranks; /* by rank */
	void **figures; /* by rank: the source's */
	struct weir_member_figures **members; /* communicator by communicator, member by member */
};
