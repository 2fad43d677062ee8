/* SPDX-License-Identifier: BSD-3-Clause */
/* Private state of lib/mpi. Messages are raw structs, so all processes must be the same build. */
#pragma once

#include <limits.h>
#include <sched.h>

#include "mpi/clock_match.h"
#include "mpi/comm.h"
#include "mpi/module.h"
#include "workload/distributed.h"

#define WEIR_LEADER 0

enum weir_comm_tag {
	/* These three are the same in every version, so that mismatched builds can still exit. */
	WEIR_COMM_ENDING, /* the leader asks every follower for its farewell */
	WEIR_COMM_FAREWELL, /* a follower's last message: its exit status and error */
	WEIR_COMM_EXIT, /* the leader's last message: the exit status for all */
	WEIR_COMM_INPUT,
	WEIR_COMM_MEMBER,
	WEIR_COMM_BARRIER,
	WEIR_COMM_PING,
	WEIR_COMM_CLOCK,
	WEIR_COMM_READY,
	WEIR_COMM_BEGIN,
	WEIR_COMM_JOB_EVENT,
	WEIR_COMM_STATUS,
	WEIR_COMM_END,
	WEIR_COMM_FIGURES,
	WEIR_COMM_NODES,
	WEIR_COMM_TASK,
};

/* What each process tells all the others about itself. */
struct weir_member {
	char machine[HOST_NAME_MAX + 1];
	char boot[40]; /* the kernel's boot ID; empty if unknown */
	cpu_set_t cpus;
	uint64_t lcores_digest; /* 0 without --lcores */
	uint64_t nonce;
};

/* What the leader keeps about each of the other processes. */
struct weir_follower {
	bool has_left; /* its farewell has come */
	bool has_answered; /* the latest heartbeat */
	double silent_s; /* used only by comm_tasks.c, where followers also time the leader */
	struct weir_clock_reading readings[3]; /* as it joined, before the run, and after it */
	uint64_t uncertainty_ps; /* of its clock against the leader's */
};

/* The leader's barrier at the end of one job's iteration. */
struct weir_job_barrier {
	int done; /* processes that have reached it */
	uint64_t latest_ps;
	uint64_t barrier_ps; /* the delay that barriers have added to the job so far */
};

struct weir_comm {
	const struct weir_mpi *mpi;
	int process;
	int count;
	char machine[HOST_NAME_MAX + 1];
	double patience_s;
	struct weir_follower *followers; /* by process */
	/* How it ends. */
	int failure; /* a negative errno, or 0 */
	struct weir_error why;
	bool has_loss; /* a process is dead or cut off */
	bool leader_is_lost;
	/* From weir_comm_divide(). */
	const struct weir_spec *spec;
	struct weir_member *members; /* by process */
	uint32_t *owners; /* by node: the process that runs it, if it is a host */
	char *lcores;
	struct weir_capture_request *captures;
	struct weir_job_barrier *barriers; /* by job */
	/* From weir_comm_share_clock(). */
	double marked_s;
	struct weir_clock clock;
	double slowdown;
	struct weir_lab_time lab_time;
	double trip_s; /* the round trip to the farthest process */
	double offset_s; /* of our system clock from the leader's */
	bool has_run;
	/* While it runs. */
	struct weir_comm_status all;
	struct weir_comm_status sum; /* of the answers to the latest heartbeat */
	int ready; /* the leader's count of processes whose hosts have found their neighbours */
	bool said_ready;
	bool heartbeat_is_open; /* its answers are still awaited */
	double polled_s;
	double heartbeat_sent_s;
	double silent_s;
};

static inline bool weir_comm_shares_kernel(const struct weir_comm *comm, int a, int b)
{
	return a == b || (comm->members[a].boot[0] != '\0' &&
			  strcmp(comm->members[a].boot, comm->members[b].boot) == 0);
}

/* comm.c. The first failure is kept in `comm`, and weir_comm_check() returns it with its text. */

int weir_comm_check(const struct weir_comm *comm, struct weir_error *err);
/* Records a failure, unless there already is one. Returns the first. */
int weir_comm_fail(struct weir_comm *comm, int rc, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
/* Records the failure that a process has been silent for too long. */
int weir_comm_declare_lost(struct weir_comm *comm, int process, double silent_s);
int weir_comm_send_bytes(struct weir_comm *comm, int to, enum weir_comm_tag tag, const void *bytes,
			 size_t size);
/* From the leader to all others. */
int weir_comm_broadcast(struct weir_comm *comm, enum weir_comm_tag tag, const void *bytes,
			size_t size);
/* Receives without waiting. Returns -EAGAIN, which is not recorded, if no message has come. */
int weir_comm_poll(struct weir_comm *comm, int from, struct weir_mpi_message *message);
/* Waits until every process has called it, and sets *value to the greatest of theirs. */
int weir_comm_reduce_max(struct weir_comm *comm, enum weir_comm_tag tag, uint64_t *value);
/* Waits for a message with this tag, and discards those with any other. */
int weir_comm_await(struct weir_comm *comm, int from, enum weir_comm_tag tag,
		    struct weir_mpi_message *message);
/* Copies a message that must be of this size, and frees it. */
int weir_comm_read(struct weir_comm *comm, struct weir_mpi_message *message, void *bytes,
		   size_t size);
int weir_comm_expect(struct weir_comm *comm, int from, enum weir_comm_tag tag, void *bytes,
		     size_t size);
/* Takes over `json`. */
int weir_comm_send_json(struct weir_comm *comm, int to, enum weir_comm_tag tag, json_t *json);
int weir_comm_expect_json(struct weir_comm *comm, int from, enum weir_comm_tag tag, json_t **json);
/* Records -ENOMEM, or any other code as a malformed message from process `from`. */
int weir_comm_fail_with(struct weir_comm *comm, int rc, int from);

/* comm_clock.c */
/* Pings each other machine for the first of the two readings that give its TSC's rate. */
int weir_comm_mark_clocks(struct weir_comm *comm);
/* After the run: pings them again, to bound how far their clocks have drifted. */
int weir_comm_check_clocks(struct weir_comm *comm);
