/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Coordination while the workers run. Job events (an iteration is done, or a flow has failed) go
 * through the leader at once. For the rest, the leader polls: each heartbeat carries the combined
 * status and asks every follower for its own. A process that stops answering is declared lost.
 */
#include <stdlib.h>

#include "base/wall_clock.h"
#include "mpi/comm_state.h"

/* Wall-clock times. A start is scheduled this far ahead, so that all hear of it in time. */
#define FIRST_NOTICE_S 2e-3
#define NOTICE_S 500e-6
#define HEARTBEAT_INTERVAL_S 5e-3
/* While an answer is missing, the leader repeats its heartbeat this often. */
#define HEARTBEAT_REPEAT_S 0.05
#define SILENCE_S 10.0
/* A launcher that has seen a process die signals the rest, and soon kills them. */
#define SILENCE_AFTER_SIGNAL_S 0.9
/* A longer gap between two polls is our own stall, and does not count as another's silence. */
#define LONGEST_POLL_GAP_S 0.1

struct relayed_event {
	struct weir_job_event event;
	uint64_t soonest_ps; /* from the leader: the earliest start of the next iteration */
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

	weir_comm_broadcast(comm, WEIR_COMM_BEGIN, &start_ps, sizeof(start_ps));
	weir_workload_begin(workload, start_ps);
}

static void lead_job_event(struct weir_comm *comm, struct weir_workload *workload,
			   const struct weir_job_event *event)
{
	struct weir_job_barrier *barrier = &comm->barriers[event->job];
	struct relayed_event relayed = {*event, soonest_ps(comm, NOTICE_S)};

	if (event->failed_flow == WEIR_NO_FLOW) {
		barrier->latest_ps = RTE_MAX(barrier->latest_ps, event->at_ps);
		if (++barrier->done < comm->count)
			return;
		barrier->done = 0;
		relayed.event.at_ps = barrier->latest_ps;
	}
	weir_comm_broadcast(comm, WEIR_COMM_JOB_EVENT, &relayed, sizeof(relayed));
	barrier->barrier_ps +=
		weir_workload_apply_job_event(workload, &relayed.event, relayed.soonest_ps);
}

static void relay_job_events(struct weir_comm *comm, struct weir_workload *workload)
{
	struct relayed_event relayed = {0};

	if (!comm->said_ready && weir_workload_is_ready(workload)) {
		comm->said_ready = true;
		if (weir_comm_leads(comm))
			count_ready(comm, workload);
		else
			weir_comm_send_bytes(comm, WEIR_LEADER, WEIR_COMM_READY, NULL, 0);
	}
	for (uint32_t job = 0; job < comm->spec->profile.job_count; job++) {
		while (weir_workload_take_job_event(workload, job, &relayed.event)) {
			if (weir_comm_leads(comm))
				lead_job_event(comm, workload, &relayed.event);
			else
				weir_comm_send_bytes(comm, WEIR_LEADER, WEIR_COMM_JOB_EVENT,
						     &relayed, sizeof(relayed));
		}
	}
}

static void add_status(struct weir_comm_status *sum, const struct weir_comm_status *other)
{
	sum->port_rx_frames += other->port_rx_frames;
	sum->job_tx_frames += other->job_tx_frames;
	sum->job_rx_frames += other->job_rx_frames;
	sum->jobs_done += other->jobs_done;
	sum->idle_waiting |= other->idle_waiting;
	sum->sending |= other->sending;
	sum->switch_left |= other->switch_left;
	sum->told_to_stop |= other->told_to_stop;
	sum->stopping |= other->stopping;
	sum->stuck |= other->stuck;
}

static void handle_job_event(struct weir_comm *comm, struct weir_workload *workload,
			     struct weir_mpi_message *message)
{
	struct relayed_event relayed;

	if (weir_comm_read(comm, message, &relayed, sizeof(relayed)) != 0)
		return;
	if (relayed.event.job >= comm->spec->profile.job_count)
		weir_comm_fail_with(comm, -EPROTO, message->from);
	else if (weir_comm_leads(comm))
		lead_job_event(comm, workload, &relayed.event);
	else
		weir_workload_apply_job_event(workload, &relayed.event, relayed.soonest_ps);
}

static void handle_heartbeat(struct weir_comm *comm, struct weir_mpi_message *message)
{
	struct heartbeat heartbeat;

	if (weir_comm_read(comm, message, &heartbeat, sizeof(heartbeat)) != 0)
		return;
	if (weir_comm_leads(comm)) {
		comm->followers[message->from].has_answered = true;
		add_status(&comm->sum, &heartbeat.all);
		return;
	}
	comm->all = heartbeat.all;
	comm->heartbeat_is_open |= heartbeat.wants_answer;
	comm->silent_s = 0;
}

static void handle_message(struct weir_comm *comm, struct weir_workload *workload,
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
	case WEIR_COMM_JOB_EVENT:
		handle_job_event(comm, workload, message);
		break;
	case WEIR_COMM_STATUS:
		handle_heartbeat(comm, message);
		break;
	default:
		free(message->bytes);
		weir_comm_fail_with(comm, -EPROTO, message->from);
	}
}

/* The first process that owes an answer, or the leader if none does. */
static int first_silent(const struct weir_comm *comm)
{
	for (int i = 1; weir_comm_leads(comm) && comm->heartbeat_is_open && i < comm->count; i++) {
		if (!comm->followers[i].has_answered)
			return i;
	}
	return WEIR_LEADER;
}

/* Combines the answers. An ACK may be sent between two counts, so draining takes two rounds. */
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
	comm->heartbeat_is_open = false;
	comm->silent_s = 0;
}

static void send_heartbeat(struct weir_comm *comm, const struct weir_comm_status *own, double now_s)
{
	if (comm->heartbeat_is_open && first_silent(comm) == WEIR_LEADER)
		close_heartbeat(comm, own);
	if (now_s < comm->heartbeat_sent_s +
			    (comm->heartbeat_is_open ? HEARTBEAT_REPEAT_S : HEARTBEAT_INTERVAL_S))
		return;
	weir_comm_broadcast(comm, WEIR_COMM_STATUS,
			    &(struct heartbeat){comm->all, !comm->heartbeat_is_open},
			    sizeof(struct heartbeat));
	comm->heartbeat_is_open = true;
	comm->heartbeat_sent_s = now_s;
}

int weir_comm_exchange(struct weir_comm *comm, struct weir_workload *workload,
		       struct weir_comm_status *status, struct weir_error *err)
{
	const int from = weir_comm_leads(comm) ? WEIR_ANY_PROCESS : WEIR_LEADER;
	const double now_s = weir_wall_s();
	struct weir_mpi_message message = {0};

	comm->silent_s += RTE_MIN(now_s - comm->polled_s, LONGEST_POLL_GAP_S);
	comm->polled_s = now_s;
	status->stopping = weir_workload_is_stopping(workload);
	status->stuck = weir_workload_has_given_up(workload);
	relay_job_events(comm, workload);
	/* A heartbeat is answered one call later, so that `status` is newer than it. */
	if (!weir_comm_leads(comm) && comm->heartbeat_is_open) {
		weir_comm_send_bytes(comm, WEIR_LEADER, WEIR_COMM_STATUS,
				     &(struct heartbeat){.all = *status}, sizeof(struct heartbeat));
		comm->heartbeat_is_open = false;
	}
	while (!comm->all.over && weir_comm_poll(comm, from, &message) == 0)
		handle_message(comm, workload, &message);
	if (weir_comm_leads(comm))
		send_heartbeat(comm, status, now_s);
	if (comm->silent_s > (status->told_to_stop ? SILENCE_AFTER_SIGNAL_S : SILENCE_S))
		weir_comm_declare_lost(comm, first_silent(comm), comm->silent_s);
	if (comm->all.stuck)
		weir_workload_give_up(workload);
	else if (comm->all.stopping)
		weir_workload_stop(workload);
	*status = comm->all;
	return weir_comm_check(comm, err);
}

void weir_comm_end_run(struct weir_comm *comm)
{
	comm->all.over = true;
	weir_comm_broadcast(comm, WEIR_COMM_STATUS, &(struct heartbeat){.all = comm->all},
			    sizeof(struct heartbeat));
}
