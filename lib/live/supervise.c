/* SPDX-License-Identifier: BSD-3-Clause */
/* The main thread of a live run: it watches the workers, and decides when each run is over. */
#include <unistd.h>

#include "base/wall_clock.h"
#include "live/live.h"
#include "spec/rank_path.h"
#include "workload/distributed.h"

/* All these times are on the wall clock. */
#define SLEEP_US 5000
/* While a job that spans processes waits for the main thread to pass on a barrier. */
#define SHORT_SLEEP_US 50
#define PROGRESS_INTERVAL_S 0.1
/* Frames that have not arrived after this much quiet, beyond any pause, are lost. */
#define DRAIN_QUIET_S 1.0
/* The same for streams over memif, which may be waiting in a switch process that has stalled. */
#define DRAIN_QUIET_APART_S 5.0
/* A switch that takes this long to answer has stalled, and may hold frames that are not lost. */
#define STALL_S 0.1
/* Jobs are stuck if they neither send, receive nor wait for a timer this long, beyond any pause. */
#define STUCK_S 60.0
/* In lockstep a stall cannot delay a frame, so this need only cover the age of the statuses. */
#define LOCKSTEP_QUIET_S 0.1
/* In lockstep, the drain allows instead for a frame to be paused at this many links. */
#define MOST_HOPS 8

/* Sums the statuses that the workers have published for a run. */
static struct weir_comm_status read_status(const struct weir_live *live, const struct weir_run *run)
{
	struct weir_comm_status sum = {0};

	for (unsigned int w = 0; w < live->plan.workers; w++) {
		const struct weir_run_status *status = &run->statuses[w];

		sum.port_rx_frames += live->workers[w].status.port_rx_frames;
		sum.job_tx_frames += status->tx_frames;
		sum.job_rx_frames += status->rx_frames;
		sum.jobs_done += status->jobs_done;
		sum.idle_waiting |= status->idle_waiting;
	}
	return sum;
}

/* Waits until every worker has given a status of a time after this call began. */
static void await_fresh_status(const struct weir_live *live)
{
	for (unsigned int w = 0; w < live->plan.workers; w++) {
		const struct weir_worker_status *status = &live->workers[w].status;
		const uint64_t fresh = status->serial + 2;

		while (status->serial < fresh && !status->exited)
			usleep(SLEEP_US / 10);
	}
}

static struct weir_comm_status read_fresh_status(const struct weir_live *live,
						 const struct weir_run *run)
{
	await_fresh_status(live);
	return read_status(live, run);
}

static bool workers_have_exited(const struct weir_live *live)
{
	for (unsigned int w = 0; w < live->plan.workers; w++) {
		if (!live->workers[w].status.exited)
			return false;
	}
	return true;
}

/* Has the workers leave the memif links alone, because the other process is going. */
static void park(struct weir_live *live)
{
	live->worker_control.park = true;
	await_fresh_status(live);
	if (live->options->scope == WEIR_SCOPE_SWITCHES)
		weir_memif_forget_generator(live);
}

static void serve_session(struct weir_live *live)
{
	struct weir_error why;
	enum weir_session_event event = weir_session_poll(live->session, &why);

	if (event == WEIR_SESSION_JOINED) {
		weir_memif_admit_generator(live);
		weir_live_notice(live, "a generator has joined");
	} else if (event == WEIR_SESSION_REFUSED) {
		weir_live_notice(live, "a generator was refused: %s", why.text);
	} else if (event != WEIR_SESSION_QUIET) {
		park(live);
		if (event == WEIR_SESSION_DISCONNECTING)
			weir_session_release(live->session);
		if (weir_live_has_hosts(live)) {
			if (event == WEIR_SESSION_LOST)
				weir_live_notice(live, "%s", why.text);
			live->supervisor.switch_left = true;
			if (live->network.run.workload != NULL)
				weir_workload_stop(live->network.run.workload);
		} else {
			weir_live_notice(live, "the generator has %s",
					 event == WEIR_SESSION_DISCONNECTING ? "left" : "vanished");
		}
	}
}

/* Records a stall of the switch's process as weir's own fault. It does not count as quiet. */
static void note_switch_stall(struct weir_live *live)
{
	const double silence_s = weir_session_silence_s(live->session);

	live->supervisor.switch_stalls = silence_s > STALL_S;
	if (!live->supervisor.switch_stalls)
		return;
	for (struct weir_run *run = &live->network.run; run != NULL; run = run->next) {
		run->switch_stall_s = RTE_MAX(run->switch_stall_s, silence_s);
		if (!live->supervisor.told_to_stop)
			run->quiet_s = 0;
	}
}

static void report_progress(struct weir_live *live, const struct weir_comm_status *status,
			    double now_s)
{
	const struct weir_run_observer *observer = &live->options->observer;
	struct weir_supervisor *supervisor = &live->supervisor;

	if (observer->progress == NULL || now_s < supervisor->reported_s + PROGRESS_INTERVAL_S)
		return;
	supervisor->reported_s = now_s;
	observer->progress(
		observer->context,
		&(struct weir_progress){
			.elapsed_ps = weir_live_now_ps(live),
			.wall_s = now_s - supervisor->start_s,
			.rx_frames = status->port_rx_frames,
			.done = live->network.run.workload != NULL
					? status->jobs_done / live->spec->profile.job_count
					: -1,
		});
}

/* Whether all that was sent has arrived. It reads twice, as an ACK may be sent meanwhile. */
static bool has_drained(const struct weir_live *live, const struct weir_run *run)
{
	const struct weir_comm_status first = read_fresh_status(live, run);

	if (first.job_rx_frames < first.job_tx_frames)
		return false;

	const struct weir_comm_status second = read_fresh_status(live, run);

	return second.job_tx_frames == first.job_tx_frames &&
	       second.job_rx_frames == first.job_rx_frames;
}

/*
 * Whether no frame of the run has moved for `stall_s` of the wall clock, which covers a stall of
 * weir's, and for `lab_ps` of the lab's clock, which covers what may rightly hold a frame up.
 */
static bool has_been_quiet(const struct weir_live *live, const struct weir_run *run, double stall_s,
			   uint64_t lab_ps)
{
	if (live->plan.lockstep.on)
		return run->quiet_s > RTE_MIN(stall_s, LOCKSTEP_QUIET_S) &&
		       weir_live_now_ps(live) - run->moved_ps > lab_ps;
	return run->quiet_s > stall_s + weir_seconds(lab_ps) * live->options->slowdown;
}

/* Whether the run has been quiet for so long that its missing frames must be lost. */
static bool drain_has_timed_out(const struct weir_live *live, const struct weir_run *run)
{
	const struct weir_spec spec = weir_run_spec(&live->network, run);
	const struct weir_profile *profile = run->profile;
	const uint64_t pause_ps = weir_longest_pause_ps(&spec);
	double quiet_s = DRAIN_QUIET_S;

	for (uint32_t i = 0; live->plan.parameters.link_count > 0 && i < profile->job_count; i++) {
		if (weir_job_sends_frames(&profile->jobs[i]) && profile->jobs[i].to.count > 0)
			quiet_s = DRAIN_QUIET_APART_S;
	}
	if (live->options->quiet_ps != 0)
		quiet_s = weir_seconds(live->options->quiet_ps) * live->options->slowdown;
	return has_been_quiet(live, run, quiet_s,
			      live->plan.lockstep.on ? MOST_HOPS * pause_ps : pause_ps);
}

static bool drain_is_over(struct weir_live *live, const struct weir_run *run)
{
	const struct weir_supervisor *supervisor = &live->supervisor;
	const struct weir_comm *comm = live->options->comm;

	if (!weir_comm_leads(comm) || supervisor->comm.sending)
		return false;
	if ((comm != NULL ? supervisor->comm.drained : has_drained(live, run)) ||
	    (drain_has_timed_out(live, run) && !supervisor->switch_stalls))
		return true;
	live->abandoned = supervisor->switch_left ||
			  (supervisor->told_to_stop && run->quiet_s > 2 * DRAIN_QUIET_S);
	return live->abandoned;
}

static bool has_running_job(const struct weir_run *run)
{
	for (uint32_t i = 0; i < run->profile->job_count; i++) {
		const enum weir_job_state state = weir_workload_job_state(run->workload, i);

		if (state == WEIR_JOB_RESOLVING || state == WEIR_JOB_RUNNING)
			return true;
	}
	return false;
}

/* Whether a running job has made no progress for longer than any pause and retransmit timeout. */
static bool is_stuck(const struct weir_live *live, const struct weir_run *run)
{
	uint64_t timeout_ps = 0;

	if (run->quiet_s < LOCKSTEP_QUIET_S || !has_running_job(run))
		return false;
	for (uint32_t i = 0; i < run->profile->job_count; i++)
		timeout_ps = RTE_MAX(timeout_ps, run->profile->jobs[i].transport.timeout_ps);
	timeout_ps = RTE_MIN(timeout_ps, (uint64_t)(STUCK_S * WEIR_S / live->options->slowdown));

	const struct weir_spec spec = weir_run_spec(&live->network, run);

	return has_been_quiet(live, run, STUCK_S, weir_longest_hold_ps(&spec) + timeout_ps);
}

/* Returns whether the run has ended. It also stops the jobs on a signal, or if they are stuck. */
static bool is_over(struct weir_live *live, const struct weir_run *run)
{
	const struct weir_supervisor *supervisor = &live->supervisor;

	/* A signal is how a run without jobs is meant to end. */
	if (run->workload == NULL)
		return supervisor->told_to_stop || supervisor->switch_left ||
		       workers_have_exited(live);
	if (weir_workload_has_stopped(run->workload))
		return drain_is_over(live, run);
	if (supervisor->told_to_stop) {
		live->interrupted |= run == &live->network.run;
		weir_workload_stop(run->workload);
	} else if (is_stuck(live, run)) {
		weir_live_notice(live, "no frame has moved for %.0f s: ending the run",
				 run->quiet_s);
		weir_workload_give_up(run->workload);
	}
	return false;
}

/* Exchanges statuses with the other processes. Returns whether they have ended the run. */
static bool serve_comm(struct weir_live *live)
{
	struct weir_supervisor *supervisor = &live->supervisor;
	struct weir_comm_status *status = &supervisor->comm;
	const struct weir_run *run = &live->network.run;
	const bool sending = !weir_workload_has_stopped(run->workload);

	*status = sending ? read_status(live, run) : read_fresh_status(live, run);
	status->sending = sending;
	status->switch_left = supervisor->switch_left;
	status->told_to_stop = supervisor->told_to_stop;
	supervisor->comm_failure = weir_comm_exchange(live->options->comm, run->workload, status,
						      &supervisor->comm_error);
	supervisor->switch_left |= status->switch_left;
	supervisor->told_to_stop |= status->told_to_stop;
	return supervisor->comm_failure != 0 || status->over;
}

/* Adds `passed_s` to the time for which the run has been quiet, unless its frames have moved. */
static void track_quiet(const struct weir_live *live, struct weir_run *run,
			const struct weir_comm_status *status, double passed_s)
{
	const uint64_t frames = status->job_tx_frames + status->job_rx_frames;

	run->quiet_s += passed_s;
	if (status->idle_waiting || frames != run->seen_frames) {
		run->quiet_s = 0;
		run->moved_ps = weir_live_now_ps(live);
	}
	run->seen_frames = frames;
}

unsigned int weir_live_supervise(struct weir_live *live)
{
	struct weir_supervisor *supervisor = &live->supervisor;
	struct weir_run *own = &live->network.run;
	const bool has_comm = live->options->comm != NULL;

	supervisor->told_to_stop = weir_live_is_told_to_stop(live);
	own->is_over = has_comm && serve_comm(live);
	if (own->is_over)
		return 0;

	const double now_s = weir_wall_s();
	/* A stall of the main thread's own does not count as quiet. */
	const double passed_s = RTE_MIN(now_s - supervisor->supervised_s, 4e-6 * SLEEP_US);

	supervisor->supervised_s = now_s;
	for (struct weir_run *run = own; run != NULL; run = run->next) {
		const struct weir_comm_status status =
			has_comm ? supervisor->comm : read_status(live, run);

		track_quiet(live, run, &status, passed_s);
		if (run == own)
			report_progress(live, &status, now_s);
	}
	if (own->workload == NULL || !weir_workload_has_stopped(own->workload))
		weir_live_publish_time(live);
	weir_live_serve_bgp(live);
	weir_links_watch(live);
	if (now_s >= supervisor->keyrings_due_s)
		supervisor->keyrings_due_s = weir_live_serve_keyrings(live, now_s);
	weir_mq_ports_watch(live, now_s);
	weir_pools_watch(live);
	weir_network_read_logs(&live->network);
	if (live->session != NULL) {
		serve_session(live);
		note_switch_stall(live);
	}
	for (struct weir_run *run = own; run != NULL; run = run->next)
		run->is_over = run->is_over || is_over(live, run);
	return has_comm && weir_workload_awaits_barrier(own->workload) ? SHORT_SLEEP_US : SLEEP_US;
}

void weir_live_begin_supervising(struct weir_live *live)
{
	struct weir_run *run = &live->network.run;
	const double now_s = weir_wall_s();

	live->supervisor = (struct weir_supervisor){.start_s = now_s, .supervised_s = now_s};
	run->is_over = false;
	run->quiet_s = 0;
	run->moved_ps = weir_live_now_ps(live);
	if (run->workload != NULL)
		return;
	await_fresh_status(live);
	/* Reports the links that are down first, since scripts wait for the next line. */
	weir_links_watch(live);
	weir_live_notice(live, live->options->awaits_profiles ? "ready" : "forwarding");
}
