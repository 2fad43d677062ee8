/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What the parts of a communicator share. Its processes are one version of weir on one kind of CPU.
 */
#pragma once

#include <limits.h>
#include <sched.h>

#include "mpi/clock_match.h"
#include "mpi/comm.h"
#include "mpi/module.h"
#include "workload/distributed.h"

#define WEIR_LEADER 0

enum weir_comm_tag {
	/* These three keep their numbers and their messages in every version. */
	WEIR_COMM_ENDING, /* the leader wants every farewell */
	WEIR_COMM_FAREWELL, /* a process's last message */
	WEIR_COMM_EXIT, /* the leader's last */
	WEIR_COMM_INPUT,
	WEIR_COMM_MEMBER,
	WEIR_COMM_BARRIER,
	WEIR_COMM_PING,
	WEIR_COMM_CLOCK,
	WEIR_COMM_READY,
	WEIR_COMM_BEGIN,
	WEIR_COMM_NEWS,
	WEIR_COMM_STATUS,
	WEIR_COMM_END,
	WEIR_COMM_FIGURES,
	WEIR_COMM_NODES,
	WEIR_COMM_TASK,
};

/* What all know of each process. */
struct weir_member {
	char machine[HOST_NAME_MAX + 1];
	char boot[40]; /* names the running kernel; empty if unknown */
	cpu_set_t cpus;
	uint64_t lcores_digest; /* 0 without --lcores */
	uint64_t nonce;
};

/* What the leader keeps of each. */
struct weir_follower {
	bool has_left; /* its farewell has come */
	bool has_answered; /* the latest heartbeat */
	double silent_s; /* during tasks; the other processes keep it of the leader */
	struct weir_clock_reading readings[2]; /* as it joined, and before the run */
	uint64_t uncertainty_ps; /* of its clock against the leader's */
};

/* The leader's count of the processes that have done their part of a job's iteration. */
struct weir_comm_tally {
	int done;
	uint64_t latest_ps;
	uint64_t barrier_ps; /* that the job has lost between its iterations */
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
	struct weir_comm_tally *tallies; /* by job */
	/* From weir_comm_share_clock(). */
	double marked_s;
	struct weir_clock clock;
	double slowdown;
	struct weir_lab_time lab_time;
	double trip_s; /* the longest of the quickest round trips to each process */
	double offset_s; /* of our system clock from the leader's */
	bool has_run;
	/* While it runs. */
	struct weir_comm_status all;
	struct weir_comm_status sum; /* of the answers to the latest heartbeat */
	int ready; /* processes that have said so; a follower counts itself */
	bool said_ready;
	bool is_called; /* a heartbeat is open */
	double looked_s;
	double called_s;
	double silent_s;
};

static inline bool weir_comm_shares_kernel(const struct weir_comm *comm, int a, int b)
{
	return a == b || (comm->members[a].boot[0] != '\0' &&
			  strcmp(comm->members[a].boot, comm->members[b].boot) == 0);
}

/* comm.c. What fails leaves its cause in the communicator, for weir_comm_check(). */

int weir_comm_check(const struct weir_comm *comm, struct weir_error *err);
/*
 * Ends the communicator's work, unless something already has. Returns the communicator's failure.
 */
int weir_comm_fail(struct weir_comm *comm, int rc, const struct weir_error *why);
/* The same, because a process has been silent for too long. */
int weir_comm_lose(struct weir_comm *comm, int process, double silent_s);
int weir_comm_say(struct weir_comm *comm, int to, enum weir_comm_tag tag, const void *bytes,
		  size_t size);
/* From the leader to all others. */
int weir_comm_announce(struct weir_comm *comm, enum weir_comm_tag tag, const void *bytes,
		       size_t size);
/* Fails with -EAGAIN, which does not end the communicator's work, if nothing has come. */
int weir_comm_poll(struct weir_comm *comm, int from, struct weir_mpi_message *message);
/* Passes over any other words. */
int weir_comm_await(struct weir_comm *comm, int from, enum weir_comm_tag tag,
		    struct weir_mpi_message *message);
/* Copies a message that must be of this size, and frees it. */
int weir_comm_read(struct weir_comm *comm, struct weir_mpi_message *message, void *bytes,
		   size_t size);
int weir_comm_expect(struct weir_comm *comm, int from, enum weir_comm_tag tag, void *bytes,
		     size_t size);
/* Takes over `json`, which is NULL if there was no memory for it. */
int weir_comm_say_json(struct weir_comm *comm, int to, enum weir_comm_tag tag, json_t *json);
int weir_comm_expect_json(struct weir_comm *comm, int from, enum weir_comm_tag tag, json_t **json);
/* Fails the communicator for want of memory, or for a message that makes no sense. */
int weir_comm_fail_with(struct weir_comm *comm, int rc, int from);

/* team_clock.c */
/* Takes the first of the readings from which the clocks' rates are known. */
int weir_comm_mark_clocks(struct weir_comm *comm);
/* After the run: sees how far they have drifted apart. */
int weir_comm_check_clocks(struct weir_comm *comm);
