/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * While the workers run. News of the jobs goes through the leader at once. Everything else goes
 * by roll calls, one after another, which also show who is still alive.
 */
#include <stdlib.h>

#include "base/wall_clock.h"
#include "mpi/comm_state.h"

/* All of the wall clock. A start is set this far ahead, so that all hear of it in time. */
#define FIRST_NOTICE_S 2e-3
#define NOTICE_S 500e-6
#define CALL_INTERVAL_S 5e-3
/* While an answer is missing, the leader still shows the others that it lives. */
#define HEARTBEAT_S 0.05
#define SILENCE_S 10.0
/* A launcher that has seen a process die signals the rest, and soon kills them. */
#define SILENCE_AFTER_SIGNAL_S 0.9
/* More than this between two looks was our own stall, and is not held against anybody. */
#define LONGEST_LOOK_S 0.1

struct ruling {
	struct weir_job_news news;
	uint64_t soonest_ps;
};

struct roll_call {
	struct weir_team_status all;
	bool wants_answer;
};

static uint64_t soonest_ps(const struct weir_team *team, double notice_s)
{
	const uint64_t now_ps = team->lab_time.now_ps(team->lab_time.context);

	return now_ps + (uint64_t)((notice_s + 2 * team->trip_s) * (double)WEIR_S / team->slowdown);
}

static void count_ready(struct weir_team *team, struct weir_workload *workload)
{
	if (++team->ready < team->count)
		return;

	const uint64_t start_ps = soonest_ps(team, FIRST_NOTICE_S);

	weir_team_announce(team, WEIR_TEAM_BEGIN, &start_ps, sizeof(start_ps));
	weir_workload_begin(workload, start_ps);
}

static void count_news(struct weir_team *team, struct weir_workload *workload,
		       const struct weir_job_news *news)
{
	struct weir_team_tally *tally = &team->tallies[news->job];
	struct ruling ruling = {*news, soonest_ps(team, NOTICE_S)};

	if (news->failed_flow == WEIR_NO_FLOW) {
		tally->latest_ps = RTE_MAX(tally->latest_ps, news->at_ps);
		if (++tally->done < team->count)
			return;
		tally->done = 0;
		ruling.news.at_ps = tally->latest_ps;
	}
	weir_team_announce(team, WEIR_TEAM_NEWS, &ruling, sizeof(ruling));
	tally->barrier_ps += weir_workload_give_news(workload, &ruling.news, ruling.soonest_ps);
}

static void pass_on_news(struct weir_team *team, struct weir_workload *workload)
{
	struct ruling ruling = {0};

	if (!team->said_ready && weir_workload_is_ready(workload)) {
		team->said_ready = true;
		if (weir_team_leads(team))
			count_ready(team, workload);
		else
			weir_team_say(team, WEIR_LEADER, WEIR_TEAM_READY, NULL, 0);
	}
	for (uint32_t job = 0; job < team->spec->profile.job_count; job++) {
		while (weir_workload_take_news(workload, job, &ruling.news)) {
			if (weir_team_leads(team))
				count_news(team, workload, &ruling.news);
			else
				weir_team_say(team, WEIR_LEADER, WEIR_TEAM_NEWS, &ruling,
					      sizeof(ruling));
		}
	}
}

static void add_status(struct weir_team_status *sum, const struct weir_team_status *part)
{
	sum->port_rx_frames += part->port_rx_frames;
	sum->job_tx_frames += part->job_tx_frames;
	sum->job_rx_frames += part->job_rx_frames;
	sum->jobs_done += part->jobs_done;
	sum->biding |= part->biding;
	sum->sending |= part->sending;
	sum->switch_left |= part->switch_left;
	sum->told_to_stop |= part->told_to_stop;
	sum->stopping |= part->stopping;
	sum->stuck |= part->stuck;
}

static void hear_news(struct weir_team *team, struct weir_workload *workload,
		      struct weir_letter *letter)
{
	struct ruling ruling;

	if (weir_team_read(team, letter, &ruling, sizeof(ruling)) != 0)
		return;
	if (ruling.news.job >= team->spec->profile.job_count)
		weir_team_fail_with(team, -EPROTO, letter->from);
	else if (weir_team_leads(team))
		count_news(team, workload, &ruling.news);
	else
		weir_workload_give_news(workload, &ruling.news, ruling.soonest_ps);
}

static void hear_status(struct weir_team *team, struct weir_letter *letter)
{
	struct roll_call call;

	if (weir_team_read(team, letter, &call, sizeof(call)) != 0)
		return;
	if (weir_team_leads(team)) {
		team->followers[letter->from].has_answered = true;
		add_status(&team->sum, &call.all);
		return;
	}
	team->all = call.all;
	team->is_called |= call.wants_answer;
	team->silent_s = 0;
}

static void hear(struct weir_team *team, struct weir_workload *workload, struct weir_letter *letter)
{
	uint64_t start_ps;

	switch (letter->word) {
	case WEIR_TEAM_READY:
		if (weir_team_read(team, letter, NULL, 0) == 0)
			count_ready(team, workload);
		break;
	case WEIR_TEAM_BEGIN:
		if (weir_team_read(team, letter, &start_ps, sizeof(start_ps)) == 0)
			weir_workload_begin(workload, start_ps);
		break;
	case WEIR_TEAM_NEWS:
		hear_news(team, workload, letter);
		break;
	case WEIR_TEAM_STATUS:
		hear_status(team, letter);
		break;
	default:
		free(letter->bytes);
		weir_team_fail_with(team, -EPROTO, letter->from);
	}
}

/* The first process that owes an answer, or the leader if none does. */
static int first_silent(const struct weir_team *team)
{
	for (int i = 1; weir_team_leads(team) && team->is_called && i < team->count; i++) {
		if (!team->followers[i].has_answered)
			return i;
	}
	return WEIR_LEADER;
}

/* A frame may be answered between two processes' counts, so the sums must also stand still. */
static void close_roll_call(struct weir_team *team, const struct weir_team_status *own)
{
	struct weir_team_status *sum = &team->sum;

	add_status(sum, own);
	sum->drained = !sum->sending && !team->all.sending && team->all.stopping &&
		       sum->job_rx_frames >= sum->job_tx_frames &&
		       sum->job_tx_frames == team->all.job_tx_frames &&
		       sum->job_rx_frames == team->all.job_rx_frames;
	team->all = *sum;
	*sum = (struct weir_team_status){0};
	for (int i = 1; i < team->count; i++)
		team->followers[i].has_answered = false;
	team->is_called = false;
	team->silent_s = 0;
}

static void call_roll(struct weir_team *team, const struct weir_team_status *own, double now_s)
{
	if (team->is_called && first_silent(team) == WEIR_LEADER)
		close_roll_call(team, own);
	if (now_s < team->called_s + (team->is_called ? HEARTBEAT_S : CALL_INTERVAL_S))
		return;
	weir_team_announce(team, WEIR_TEAM_STATUS, &(struct roll_call){team->all, !team->is_called},
			   sizeof(struct roll_call));
	team->is_called = true;
	team->called_s = now_s;
}

int weir_team_look(struct weir_team *team, struct weir_workload *workload,
		   struct weir_team_status *status, struct weir_error *err)
{
	const int from = weir_team_leads(team) ? WEIR_ANY_PROCESS : WEIR_LEADER;
	const double now_s = weir_wall_s();
	struct weir_letter letter = {0};

	team->silent_s += RTE_MIN(now_s - team->looked_s, LONGEST_LOOK_S);
	team->looked_s = now_s;
	status->stopping = weir_workload_is_stopping(workload);
	status->stuck = weir_workload_has_given_up(workload);
	pass_on_news(team, workload);
	/* Only now is `status` of a time after the call. */
	if (!weir_team_leads(team) && team->is_called) {
		weir_team_say(team, WEIR_LEADER, WEIR_TEAM_STATUS,
			      &(struct roll_call){.all = *status}, sizeof(struct roll_call));
		team->is_called = false;
	}
	while (!team->all.over && weir_team_poll(team, from, &letter) == 0)
		hear(team, workload, &letter);
	if (weir_team_leads(team))
		call_roll(team, status, now_s);
	if (team->silent_s > (status->told_to_stop ? SILENCE_AFTER_SIGNAL_S : SILENCE_S))
		weir_team_lose(team, first_silent(team), team->silent_s);
	if (team->all.stuck)
		weir_workload_give_up(workload);
	else if (team->all.stopping)
		weir_workload_stop(workload);
	*status = team->all;
	return weir_team_check(team, err);
}

void weir_team_dismiss(struct weir_team *team)
{
	team->all.over = true;
	weir_team_announce(team, WEIR_TEAM_STATUS, &(struct roll_call){.all = team->all},
			   sizeof(struct roll_call));
}
