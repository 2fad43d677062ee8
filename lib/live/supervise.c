/* SPDX-License-Identifier: BSD-3-Clause */
/* The main thread of a live run: it watches the workers, and decides when the run is over. */
#include <unistd.h>

#include <rte_launch.h>

#include "base/wall_clock.h"
#include "live/live.h"
#include "mpi/comm.h"
#include "workload/distributed.h"

/* All of the wall clock. */
#define SLEEP_US 5000
/* While a job of a communicator waits for us to carry its news. */
#define SHORT_SLEEP_US 50
#define PROGRESS_INTERVAL_S 0.1
/* Frames that have not arrived after this much quiet, beyond any pause, are lost. */
#define DRAIN_QUIET_S 1.0
/* The same where a stream may be waiting in the other weir process, which can stall unseen. */
#define DRAIN_QUIET_APART_S 5.0
/* A switch that takes this long to answer has stalled, and may hold frames that are not lost. */
#define STALL_S 0.1
/* Jobs that neither send, receive nor bide their time for this long, beyond any hold, are stuck. */
#define STUCK_S 60.0
/* In lockstep no stall can hide a frame, and this covers only the age of the workers' reports. */
#define LOCKSTEP_QUIET_S 0.1
/* A frame may instead be held up at each of this many links. */
#define MOST_HOPS 8

/* The sum of what the workers say. */
struct status {
	uint64_t port_rx_frames;
	uint64_t job_tx_frames;
	uint64_t job_rx_frames;
	double jobs_done;
	bool idle_waiting;
	bool exited;
};

struct supervisor {
	struct weir_live *live;
	double start_s;
	double reported_s;
	struct status status;
	double looked_s;
	double secure_s; /* when MACsec next needs attending */
	double quiet_s; /* since a job's frame was last sent or received, less our own stalls */
	uint64_t moved_ps; /* the lab's time when that was */
	bool switch_left;
	bool switch_stalls;
	bool told_to_stop;
	/* Of a communicator, whose sums `status` then holds. */
	struct weir_comm_status comm;
	int comm_failure;
	struct weir_error *err;
};

static struct status read_status(const struct weir_live *live)
{
	struct status sum = {.exited = true};

	for (unsigned int w = 0; w < live->plan.workers; w++) {
		const struct weir_worker_status *status = &live->workers[w].status;

		sum.port_rx_frames += status->port_rx_frames;
		sum.job_tx_frames += status->job_tx_frames;
		sum.job_rx_frames += status->job_rx_frames;
		sum.jobs_done += status->jobs_done;
		sum.idle_waiting |= status->idle_waiting;
		sum.exited &= status->exited;
	}
	return sum;
}

/* What the workers say of a time after this call began. */
static struct status read_fresh_status(const struct weir_live *live)
{
	for (unsigned int w = 0; w < live->plan.workers; w++) {
		const struct weir_worker_status *status = &live->workers[w].status;
		const uint64_t fresh = status->serial + 2;

		while (status->serial < fresh && !status->exited)
			usleep(SLEEP_US / 10);
	}
	return read_status(live);
}

static void park(struct weir_live *live)
{
	live->worker_control.park = true;
	read_fresh_status(live);
	if (live->options->scope == WEIR_SCOPE_SWITCHES)
		weir_memif_forget_generator(live);
}

static void serve_session(struct supervisor *s)
{
	struct weir_live *live = s->live;
	const bool hosts = live->network.run.workload != NULL;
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
		if (hosts) {
			if (event == WEIR_SESSION_LOST)
				weir_live_notice(live, "%s", why.text);
			s->switch_left = true;
			weir_workload_stop(live->network.run.workload);
		} else {
			weir_live_notice(live, "the generator has %s",
					 event == WEIR_SESSION_DISCONNECTING ? "left" : "vanished");
		}
	}
}

/* A stall of the switch is weir's own, as much as one of our workers'. */
static void notice_stall(struct supervisor *s)
{
	struct weir_live *live = s->live;
	const double silence_s = weir_session_silence_s(live->session);

	s->switch_stalls = silence_s > STALL_S;
	if (!s->switch_stalls)
		return;
	live->switch_stall_s = RTE_MAX(live->switch_stall_s, silence_s);
	if (!s->told_to_stop)
		s->quiet_s = 0;
}

static void report_progress(struct supervisor *s, double now_s)
{
	const struct weir_live *live = s->live;
	const struct weir_run_observer *observer = &live->options->observer;

	if (observer->progress == NULL || now_s < s->reported_s + PROGRESS_INTERVAL_S)
		return;
	s->reported_s = now_s;
	observer->progress(
		observer->context,
		&(struct weir_progress){
			.elapsed_ps = weir_live_now_ps(live),
			.wall_s = now_s - s->start_s,
			.rx_frames = s->status.port_rx_frames,
			.done = live->network.run.workload != NULL
					? s->status.jobs_done / live->spec->profile.job_count
					: -1,
		});
}

/* A frame may be answered just as one worker's count is read, so the sums must also stand still. */
static bool has_drained(const struct weir_live *live)
{
	struct status first = read_fresh_status(live);

	if (first.job_rx_frames < first.job_tx_frames)
		return false;

	struct status second = read_fresh_status(live);

	return second.job_tx_frames == first.job_tx_frames &&
	       second.job_rx_frames == first.job_rx_frames;
}

/*
 * Whether no job's frame has moved for `stall_s` of the wall clock, which covers a stall of weir's,
 * and for `lab_ps` of the lab's clock, which covers what may rightly hold a frame up.
 */
static bool has_been_quiet(const struct supervisor *s, double stall_s, uint64_t lab_ps)
{
	const struct weir_live *live = s->live;

	if (live->plan.lockstep.on)
		return s->quiet_s > RTE_MIN(stall_s, LOCKSTEP_QUIET_S) &&
		       weir_live_now_ps(live) - s->moved_ps > lab_ps;
	return s->quiet_s > stall_s + weir_seconds(lab_ps) * live->options->slowdown;
}

static bool has_lost_the_rest(const struct supervisor *s)
{
	const struct weir_live *live = s->live;
	const struct weir_profile *profile = &live->spec->profile;
	const uint64_t pause_ps = weir_longest_pause_ps(live->spec);
	double quiet_s = DRAIN_QUIET_S;

	for (uint32_t i = 0; live->plan.parameters.link_count > 0 && i < profile->job_count; i++) {
		if (profile->jobs[i].pattern == WEIR_PATTERN_STREAM ||
		    (profile->jobs[i].pattern == WEIR_PATTERN_REPLAY &&
		     profile->jobs[i].to.count > 0))
			quiet_s = DRAIN_QUIET_APART_S;
	}
	if (live->quiet_ps != 0)
		quiet_s = weir_seconds(live->quiet_ps) * live->options->slowdown;
	return has_been_quiet(s, quiet_s, live->plan.lockstep.on ? MOST_HOPS * pause_ps : pause_ps);
}

static bool drain_is_over(const struct supervisor *s)
{
	struct weir_live *live = s->live;

	if (!weir_comm_leads(live->options->comm) || s->comm.sending)
		return false;
	if ((live->options->comm != NULL ? s->comm.drained : has_drained(live)) ||
	    (has_lost_the_rest(s) && !s->switch_stalls))
		return true;
	live->abandoned = s->switch_left || (s->told_to_stop && s->quiet_s > 2 * DRAIN_QUIET_S);
	return live->abandoned;
}

/* A sender that has lost its last frames is quiet until its timeout, and is not stuck. */
static bool is_stuck(const struct supervisor *s)
{
	const struct weir_spec *spec = s->live->spec;
	uint64_t timeout_ps = 0;

	if (s->quiet_s < LOCKSTEP_QUIET_S)
		return false;
	for (uint32_t i = 0; i < spec->profile.job_count; i++)
		timeout_ps = RTE_MAX(timeout_ps, spec->profile.jobs[i].transport.timeout_ps);
	timeout_ps = RTE_MIN(timeout_ps, (uint64_t)(STUCK_S * WEIR_S / s->live->options->slowdown));
	return has_been_quiet(s, STUCK_S, weir_longest_hold_ps(spec) + timeout_ps);
}

static bool jobs_are_over(struct supervisor *s)
{
	struct weir_live *live = s->live;
	struct weir_workload *workload = live->network.run.workload;

	if (weir_workload_has_stopped(workload))
		return drain_is_over(s);
	if (s->told_to_stop) {
		live->interrupted = true;
		weir_workload_stop(workload);
	} else if (is_stuck(s)) {
		weir_live_notice(live, "no frame has moved for %.0f s: ending the run", s->quiet_s);
		weir_workload_give_up(workload);
	}
	return false;
}

/* Returns whether the communicator has ended the run. */
static bool serve_comm(struct supervisor *s)
{
	struct weir_live *live = s->live;
	struct weir_workload *workload = live->network.run.workload;
	const bool sending = !weir_workload_has_stopped(workload);

	if (!sending)
		s->status = read_fresh_status(live);
	s->comm = (struct weir_comm_status){
		.port_rx_frames = s->status.port_rx_frames,
		.job_tx_frames = s->status.job_tx_frames,
		.job_rx_frames = s->status.job_rx_frames,
		.jobs_done = s->status.jobs_done,
		.idle_waiting = s->status.idle_waiting,
		.sending = sending,
		.switch_left = s->switch_left,
		.told_to_stop = s->told_to_stop,
	};
	s->comm_failure = weir_comm_look(live->options->comm, workload, &s->comm, s->err);
	s->status = (struct status){
		.port_rx_frames = s->comm.port_rx_frames,
		.job_tx_frames = s->comm.job_tx_frames,
		.job_rx_frames = s->comm.job_rx_frames,
		.jobs_done = s->comm.jobs_done,
		.idle_waiting = s->comm.idle_waiting,
	};
	s->switch_left |= s->comm.switch_left;
	s->told_to_stop |= s->comm.told_to_stop;
	return s->comm_failure != 0 || s->comm.over;
}

static unsigned int sleep_us(const struct weir_live *live)
{
	return live->options->comm != NULL && weir_workload_is_pressed(live->network.run.workload)
		       ? SHORT_SLEEP_US
		       : SLEEP_US;
}

static bool is_over(struct supervisor *s)
{
	struct weir_live *live = s->live;
	const struct status before = s->status;

	s->status = read_status(live);
	s->told_to_stop = weir_live_is_told_to_stop(live);
	if (live->options->comm != NULL && serve_comm(s))
		return true;

	const double now_s = weir_wall_s();

	s->quiet_s += RTE_MIN(now_s - s->looked_s, 4e-6 * SLEEP_US);
	s->looked_s = now_s;
	if (s->status.idle_waiting || s->status.job_tx_frames != before.job_tx_frames ||
	    s->status.job_rx_frames != before.job_rx_frames) {
		s->quiet_s = 0;
		s->moved_ps = weir_live_now_ps(live);
	}
	if (live->network.run.workload == NULL ||
	    !weir_workload_has_stopped(live->network.run.workload))
		weir_live_tell_time(live);
	weir_links_watch(live);
	if (now_s >= s->secure_s)
		s->secure_s = weir_live_serve_keyrings(live, now_s);
	weir_mq_ports_watch(live, now_s);
	weir_pools_watch(live);
	weir_network_read_logs(&live->network);
	if (live->session != NULL) {
		serve_session(s);
		notice_stall(s);
	}
	report_progress(s, now_s);
	if (live->network.run.workload != NULL)
		return jobs_are_over(s);
	/* A signal is how a switch is meant to end. */
	return s->status.exited || s->told_to_stop;
}

void weir_live_look(struct weir_live *live)
{
	is_over(live->supervisor);
}

int weir_live_supervise(struct weir_live *live, struct weir_error *err)
{
	const struct weir_run_observer *observer = &live->options->observer;
	struct supervisor s = {.live = live, .start_s = weir_wall_s(), .err = err};

	s.looked_s = s.start_s;
	s.moved_ps = weir_live_now_ps(live);
	live->supervisor = &s;
	live->worker_control.quit = false;
	for (unsigned int w = 0; w < live->plan.workers; w++)
		rte_eal_remote_launch(weir_worker_main, &live->workers[w], w + 1);
	if (live->network.run.workload == NULL) {
		read_fresh_status(live);
		/* Whoever waits for this word has then been told of links that are still down. */
		weir_links_watch(live);
		weir_live_notice(live, "forwarding");
	}
	if (observer->started != NULL)
		observer->started(observer->context);
	while (!is_over(&s)) {
		if (observer->serve != NULL)
			observer->serve(observer->context, live, sleep_us(live));
		else
			usleep(sleep_us(live));
	}
	live->supervisor = NULL;
	live->worker_control.quit = true;
	if (live->options->comm != NULL && weir_comm_leads(live->options->comm))
		weir_comm_dismiss(live->options->comm);
	rte_eal_mp_wait_lcore();
	weir_mq_ports_settle(live);
	weir_pools_settle(live);
	if (s.comm_failure != 0)
		return s.comm_failure;
	return s.switch_left ? WEIR_FAIL(err, ECONNRESET, "the switch went away during the run")
			     : 0;
}
