/* SPDX-License-Identifier: BSD-3-Clause */
/* What the parts of a team share. Its processes are one version of weir on one kind of CPU. */
#pragma once

#include <limits.h>
#include <sched.h>

#include "mpi/clock_match.h"
#include "mpi/comm.h"
#include "mpi/module.h"
#include "workload/distributed.h"

#define WEIR_LEADER 0

enum weir_team_word {
	/* These three keep their numbers and their letters in every version. */
	WEIR_TEAM_ENDING, /* the leader wants every farewell */
	WEIR_TEAM_FAREWELL, /* a process's last letter */
	WEIR_TEAM_EXIT, /* the leader's last */
	WEIR_TEAM_INPUT,
	WEIR_TEAM_MEMBER,
	WEIR_TEAM_BARRIER,
	WEIR_TEAM_PING,
	WEIR_TEAM_CLOCK,
	WEIR_TEAM_READY,
	WEIR_TEAM_BEGIN,
	WEIR_TEAM_NEWS,
	WEIR_TEAM_STATUS,
	WEIR_TEAM_END,
	WEIR_TEAM_FIGURES,
	WEIR_TEAM_NODES,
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
	bool has_answered; /* the latest roll call */
	struct weir_clock_reading readings[2]; /* as it joined, and before the run */
	uint64_t uncertainty_ps; /* of its clock against the leader's */
};

/* The leader's count of the processes that have done their part of a job's iteration. */
struct weir_team_tally {
	int done;
	uint64_t latest_ps;
	uint64_t barrier_ps; /* that the job has lost between its iterations */
};

struct weir_team {
	const struct weir_post *post;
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
	/* From weir_team_divide(). */
	const struct weir_spec *spec;
	struct weir_member *members; /* by process */
	uint32_t *owners; /* by node: the process that runs it, if it is a host */
	char *lcores;
	struct weir_capture_request *captures;
	struct weir_team_tally *tallies; /* by job */
	/* From weir_team_share_clock(). */
	double marked_s;
	struct weir_clock clock;
	double slowdown;
	struct weir_lab_time lab_time;
	double trip_s; /* the longest of the quickest round trips to each process */
	double offset_s; /* of our system clock from the leader's */
	bool has_run;
	/* While it runs. */
	struct weir_team_status all;
	struct weir_team_status sum; /* of the answers to the latest roll call */
	int ready; /* processes that have said so; a follower counts itself */
	bool said_ready;
	bool is_called; /* a roll call is open */
	double looked_s;
	double called_s;
	double silent_s;
};

static inline bool weir_team_shares_kernel(const struct weir_team *team, int a, int b)
{
	return a == b || (team->members[a].boot[0] != '\0' &&
			  strcmp(team->members[a].boot, team->members[b].boot) == 0);
}

/* team.c. What fails leaves its cause in the team, for weir_team_check(). */

int weir_team_check(const struct weir_team *team, struct weir_error *err);
/* Ends the team's work, unless something already has. Returns the team's failure. */
int weir_team_fail(struct weir_team *team, int rc, const struct weir_error *why);
/* The same, because a process has been silent for too long. */
int weir_team_lose(struct weir_team *team, int process, double silent_s);
int weir_team_say(struct weir_team *team, int to, enum weir_team_word word, const void *bytes,
		  size_t size);
/* From the leader to all others. */
int weir_team_announce(struct weir_team *team, enum weir_team_word word, const void *bytes,
		       size_t size);
/* Fails with -EAGAIN, which does not end the team's work, if nothing has come. */
int weir_team_poll(struct weir_team *team, int from, struct weir_letter *letter);
/* Passes over any other words. */
int weir_team_await(struct weir_team *team, int from, enum weir_team_word word,
		    struct weir_letter *letter);
/* Copies a letter that must be of this size, and frees it. */
int weir_team_read(struct weir_team *team, struct weir_letter *letter, void *bytes, size_t size);
int weir_team_expect(struct weir_team *team, int from, enum weir_team_word word, void *bytes,
		     size_t size);
/* Takes over `json`, which is NULL if there was no memory for it. */
int weir_team_say_json(struct weir_team *team, enum weir_team_word word, json_t *json);
int weir_team_expect_json(struct weir_team *team, int from, enum weir_team_word word,
			  json_t **json);
/* Fails the team for want of memory, or for a letter that makes no sense. */
int weir_team_fail_with(struct weir_team *team, int rc, int from);

/* team_clock.c */
/* Takes the first of the readings from which the clocks' rates are known. */
int weir_team_mark_clocks(struct weir_team *team);
/* After the run: sees how far they have drifted apart. */
int weir_team_check_clocks(struct weir_team *team);
