/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * While the workers run. News of the jobs goes through the leader at once. Everything else goes
 * by heartbeats, one after another, which also show who is still alive.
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

struct heartbeat {
	struct weir_comm_status all;
	bool wants_answer;
};

static uint64_t soonest_ps(const struct weir_comm *comm, double notice_s)
{
	const uint64_t now_ps = comm->lab_time.now_ps(comm->lab_time.context);

	return now_ps + (uint64_t)((notice_s + 2 * comm->trip_s) * (double)WEIR_S / comm->slowdown);
}

static void count_ready(struct weir_comm *comm, struct weir_workload *workload)
{
	if (++comm->ready < comm->count)
		return;

	const uint64_t start_ps = soonest_ps(comm, FIRST_NOTICE_S);

	weir_comm_announce(comm, WEIR_COMM_BEGIN, &start_ps, sizeof(start_ps));
	weir_workload_begin(workload, start_ps);
}

static void count_news(struct weir_comm *comm, struct weir_workload *workload,
		       const struct weir_job_news *news)
{
	struct weir_comm_tally *tally = &comm->tallies[news->job];
	struct ruling ruling = {*news, soonest_ps(comm, NOTICE_S)};

	if (news->failed_flow == WEIR_NO_FLOW) {
		tally->latest_ps = RTE_MAX(tally->latest_ps, news->at_ps);
		if (++tally->done < comm->count)
			return;
		tally->done = 0;
		ruling.news.at_ps = tally->latest_ps;
	}
	weir_comm_announce(comm, WEIR_COMM_NEWS, &ruling, sizeof(ruling));
	tally->barrier_ps += weir_workload_give_news(workload, &ruling.news, ruling.soonest_ps);
}

static void pass_on_news(struct weir_comm *comm, struct weir_workload *workload)
{
	struct ruling ruling = {0};

	if (!comm->said_ready && weir_workload_is_ready(workload)) {
		comm->said_ready = true;
		if (weir_comm_leads(comm))
			count_ready(comm, workload);
		else
			weir_comm_say(comm, WEIR_LEADER, WEIR_COMM_READY, NULL, 0);
	}
	for (uint32_t job = 0; job < comm->spec->profile.job_count; job++) {
		while (weir_workload_take_news(workload, job, &ruling.news)) {
			if (weir_comm_leads(comm))
				count_news(comm, workload, &ruling.news);
			else
				weir_comm_say(comm, WEIR_LEADER, WEIR_COMM_NEWS, &ruling,
					      sizeof(ruling));
		}
	}
}

static void add_status(struct weir_comm_status *sum, const struct weir_comm_status *part)
{
	sum->port_rx_frames += part->port_rx_frames;
	sum->job_tx_frames += part->job_tx_frames;
	sum->job_rx_frames += part->job_rx_frames;
	sum->jobs_done += part->jobs_done;
	sum->idle_waiting |= part->idle_waiting;
	sum->sending |= part->sending;
	sum->switch_left |= part->switch_left;
	sum->told_to_stop |= part->told_to_stop;
	sum->stopping |= part->stopping;
	sum->stuck |= part->stuck;
}

static void hear_news(struct weir_comm *comm, struct weir_workload *workload,
		      struct weir_mpi_message *message)
{
	struct ruling ruling;

	if (weir_comm_read(comm, message, &ruling, sizeof(ruling)) != 0)
		return;
	if (ruling.news.job >= comm->spec->profile.job_count)
		weir_comm_fail_with(comm, -EPROTO, message->from);
	else if (weir_comm_leads(comm))
		count_news(comm, workload, &ruling.news);
	else
		weir_workload_give_news(workload, &ruling.news, ruling.soonest_ps);
}

static void hear_status(struct weir_comm *comm, struct weir_mpi_message *message)
{
	struct heartbeat call;

	if (weir_comm_read(comm, message, &call, sizeof(call)) != 0)
		return;
	if (weir_comm_leads(comm)) {
		comm->followers[message->from].has_answered = true;
		add_status(&comm->sum, &call.all);
		return;
	}
	comm->all = call.all;
	comm->is_called |= call.wants_answer;
	comm->silent_s = 0;
}

static void hear(struct weir_comm *comm, struct weir_workload *workload,
		 struct weir_mpi_message *message)
{
	uint64_t start_ps;

	switch (message->tag) {
	case WEIR_COMM_READY:
		if (weir_comm_read(comm, message, NULL, 0) == 0)
			count_ready(comm, workload);
		break;
	case WEIR_COMM_BEGIN:
		if (weir_comm_read(comm, message, &start_ps, sizeof(start_ps)) == 0)
			weir_workload_begin(workload, start_ps);
		break;
	case WEIR_COMM_NEWS:
		hear_news(comm, workload, message);
		break;
	case WEIR_COMM_STATUS:
		hear_status(comm, message);
		break;
	default:
		free(message->bytes);
		weir_comm_fail_with(comm, -EPROTO, message->from);
	}
}

/* The first process that owes an answer, or the leader if none does. */
static int first_silent(const struct weir_comm *comm)
{
	for (int i = 1; weir_comm_leads(comm) && comm->is_called && i < comm->count; i++) {
		if (!comm->followers[i].has_answered)
			return i;
	}
	return WEIR_LEADER;
}

/* A frame may be answered between two processes' counts, so the sums must also stand still. */
static void close_heartbeat(struct weir_comm *comm, const struct weir_comm_status *own)
{
	struct weir_comm_status *sum = &comm->sum;

	add_status(sum, own);
	sum->drained = !sum->sending && !comm->all.sending && comm->all.stopping &&
		       sum->job_rx_frames >= sum->job_tx_frames &&
		       sum->job_tx_frames == comm->all.job_tx_frames &&
		       sum->job_rx_frames == comm->all.job_rx_frames;
	comm->all = *sum;
	*sum = (struct weir_comm_status){0};
	for (int i = 1; i < comm->count; i++)
		comm->followers[i].has_answered = false;
	comm->is_called = false;
	comm->silent_s = 0;
}

static void send_heartbeat(struct weir_comm *comm, const struct weir_comm_status *own, double now_s)
{
	if (comm->is_called && first_silent(comm) == WEIR_LEADER)
		close_heartbeat(comm, own);
	if (now_s < comm->called_s + (comm->is_called ? HEARTBEAT_S : CALL_INTERVAL_S))
		return;
	weir_comm_announce(comm, WEIR_COMM_STATUS, &(struct heartbeat){comm->all, !comm->is_called},
			   sizeof(struct heartbeat));
	comm->is_called = true;
	comm->called_s = now_s;
}

int weir_comm_look(struct weir_comm *comm, struct weir_workload *workload,
		   struct weir_comm_status *status, struct weir_error *err)
{
	const int from = weir_comm_leads(comm) ? WEIR_ANY_PROCESS : WEIR_LEADER;
	const double now_s = weir_wall_s();
	struct weir_mpi_message message = {0};

	comm->silent_s += RTE_MIN(now_s - comm->looked_s, LONGEST_LOOK_S);
	comm->looked_s = now_s;
	status->stopping = weir_workload_is_stopping(workload);
	status->stuck = weir_workload_has_given_up(workload);
	pass_on_news(comm, workload);
	/* Only now is `status` of a time after the call. */
	if (!weir_comm_leads(comm) && comm->is_called) {
		weir_comm_say(comm, WEIR_LEADER, WEIR_COMM_STATUS,
			      &(struct heartbeat){.all = *status}, sizeof(struct heartbeat));
		comm->is_called = false;
	}
	while (!comm->all.over && weir_comm_poll(comm, from, &message) == 0)
		hear(comm, workload, &message);
	if (weir_comm_leads(comm))
		send_heartbeat(comm, status, now_s);
	if (comm->silent_s > (status->told_to_stop ? SILENCE_AFTER_SIGNAL_S : SILENCE_S))
		weir_comm_lose(comm, first_silent(comm), comm->silent_s);
	if (comm->all.stuck)
		weir_workload_give_up(workload);
	else if (comm->all.stopping)
		weir_workload_stop(workload);
	*status = comm->all;
	return weir_comm_check(comm, err);
}

void weir_comm_dismiss(struct weir_comm *comm)
{
	comm->all.over = true;
	weir_comm_announce(comm, WEIR_COMM_STATUS, &(struct heartbeat){.all = comm->all},
			   sizeof(struct heartbeat));
}
