/* SPDX-License-Identifier: BSD-3-Clause */
/* DCQCN through the device: some flows fill port 0, and as many again join them. */

#include "qualify/harness/rc_load.h"
#include "qualify/switch/roce.h"

/* The trial's length, in the wire's bytes: 50 ms at 100G. */
#define TRIAL_BYTES UINT64_C(625000000)
#define LIVE_MOST_PS (2 * WEIR_S)
#define WINDOWS 40
#define JOIN_WINDOW 4
#define STEPS_PER_WINDOW 64
#define FAIR_BAND 0.1
#define LEAST_FAIRNESS 0.9
#define LEAST_UTILIZATION 0.75
#define MOST_PAUSED 0.25
/* The speed that the paper's parameters are for. */
#define PAPER_BPS 40e9

struct run {
	struct weir_rc_load load; /* first, so that a check can find the rest from its trial */
	unsigned int senders;
	uint64_t window_ps;
};

struct figures {
	double convergence_s;
	double fairness;
	double utilization;
	double paused;
	uint64_t cnp_frames;
};

/* How many frames a port had sent by `at_ps`, interpolated between its recorded steps. */
static double sent_by(const struct weir_trial_port *port, uint64_t at_ps)
{
	uint32_t next = 0;

	while (next < port->step_count && port->steps_ps[next] <= at_ps)
		next++;
	if (next == 0 || next == port->step_count)
		return (double)next * port->step_frames;
	return port->step_frames *
	       (next + (double)(at_ps - port->steps_ps[next - 1]) /
			       (double)(port->steps_ps[next] - port->steps_ps[next - 1]));
}

/* Each sender's share of port 0 from one window until another. Returns their sum. */
static double shares_in(const struct weir_tester_setup *tester, const struct run *run,
			unsigned int from, unsigned int until,
			double shares[WEIR_ROCE_DCQCN_SENDERS])
{
	const double frame_bytes = weir_rc_pmtu_bytes(tester) / weir_rc_efficiency(tester);
	const double room_bytes = (double)weir_ps_to_bytes((until - from) * run->window_ps,
							   weir_tester_speed_bps(tester, 0));
	double sum = 0;

	for (unsigned int i = 0; i < run->senders; i++) {
		const struct weir_trial_port *port = &run->load.trial.ports[1 + i];

		shares[i] = (sent_by(port, until * run->window_ps) -
			     sent_by(port, from * run->window_ps)) *
			    frame_bytes / room_bytes;
		sum += shares[i];
	}
	return sum;
}

static bool is_fair(const struct weir_tester_setup *tester, const struct run *run,
		    unsigned int window)
{
	double shares[WEIR_ROCE_DCQCN_SENDERS];
	const double fair = shares_in(tester, run, window, window + 1, shares) / run->senders;

	for (unsigned int i = 0; i < run->senders; i++) {
		if (fabs(shares[i] - fair) >= FAIR_BAND * fair)
			return false;
	}
	return true;
}

static struct figures figures_of(const struct weir_tester_setup *tester, const struct run *run)
{
	struct figures found = {.convergence_s = NAN};
	double shares[WEIR_ROCE_DCQCN_SENDERS], squares = 0;

	for (unsigned int i = WINDOWS; i-- > JOIN_WINDOW;) {
		if (is_fair(tester, run, i))
			found.convergence_s = weir_seconds((i + 1 - JOIN_WINDOW) * run->window_ps);
	}
	found.utilization = shares_in(tester, run, WINDOWS / 2, WINDOWS, shares);
	for (unsigned int i = 0; i < run->senders; i++)
		squares += shares[i] * shares[i];
	found.fairness = found.utilization * found.utilization / (run->senders * squares);
	for (unsigned int i = 0; i < run->load.job_count; i++) {
		const struct weir_job_report *job = &run->load.trial.jobs[i];

		found.cnp_frames += job->traffic.counters.cnp_rx_frames;
		found.paused = fmax(found.paused,
				    (double)job->paused_ps / (double)(WINDOWS * run->window_ps));
	}
	return found;
}

static bool converged(const struct weir_tester_setup *tester, const struct weir_trial *trial)
{
	const struct figures found = figures_of(tester, (const struct run *)trial);

	/* No stall accounts for a device that never marks. */
	return found.cnp_frames == 0 ||
	       (found.fairness >= LEAST_FAIRNESS && found.paused <= MOST_PAUSED &&
		(found.utilization >= LEAST_UTILIZATION || weir_rc_tester_was_late(tester, trial)));
}

/* The paper's DCQCN, with its times and rates scaled so that it acts alike at any speed. */
static json_t *describe_transport(const struct weir_tester_setup *tester)
{
	const double speed = (double)weir_tester_speed_bps(tester, 0) / PAPER_BPS;

	return json_pack("{s:s, s:{s:s, s:o, s:o, s:o, s:o, s:o, s:o}}", "congestion", "dcqcn",
			 "dcqcn", "preset", "paper", "cnp_interval",
			 json_sprintf("%.0fns", 50e3 / speed), "alpha_period",
			 json_sprintf("%.0fns", 55e3 / speed), "increase_period",
			 json_sprintf("%.0fns", 55e3 / speed), "additive",
			 json_sprintf("%.0fbps", 40e6 * speed), "hyper",
			 json_sprintf("%.0fbps", 200e6 * speed), "min_rate",
			 json_sprintf("%.0fbps", fmax(1e6 * speed, 1e3)));
}

static void plan(struct weir_case *c, struct run *run)
{
	const struct weir_tester_setup *tester = c->tester;
	const uint64_t speed_bps = weir_tester_speed_bps(tester, 0);
	uint64_t length_ps = weir_bytes_to_ps(TRIAL_BYTES, speed_bps);

	if (tester->live)
		length_ps = RTE_MIN(length_ps, (uint64_t)((double)LIVE_MOST_PS / tester->slowdown));
	run->window_ps = length_ps / WINDOWS;

	struct weir_rc_job job = {.first = 1,
				  .count = run->senders / 2,
				  .size_bytes = 2 * weir_ps_to_bytes(length_ps, speed_bps),
				  .describe_transport = describe_transport};

	weir_rc_add(&run->load, c, job);
	job.first += job.count;
	job.count = run->senders - job.count;
	job.start_ps = JOIN_WINDOW * run->window_ps;
	weir_rc_add(&run->load, c, job);
	weir_rc_watch(&run->load, tester, length_ps);
	/* The limit includes the time for ARP or neighbour discovery. */
	run->load.trial.limit_ps = length_ps + weir_load_span_ps(tester);
	for (unsigned int i = 1; i <= run->senders; i++)
		run->load.trial.ports[i].step_frames =
			(uint32_t)(weir_ps_to_bytes(run->window_ps, speed_bps) /
				   weir_rc_pmtu_bytes(tester) / STEPS_PER_WINDOW) +
			1;
}

int weir_roce_dcqcn(struct weir_case *c)
{
	struct run run = {0};

	while (run.senders + 1 < c->tester->port_count &&
	       weir_tester_speed_bps(c->tester, run.senders + 1) >=
		       weir_tester_speed_bps(c->tester, 0))
		run.senders++;
	if (run.senders < 2) {
		weir_case_skip(c, "it needs two senders that are as fast as %s",
			       weir_tester_name(c->tester, 0));
		return 0;
	}
	plan(c, &run);

	int rc = weir_load_run(c, &run.load.trial, converged);

	if (rc != 0)
		return rc;

	const struct figures found = figures_of(c->tester, &run);
	const bool late = weir_rc_tester_was_late(c->tester, &run.load.trial);

	weir_case_measured(c, "convergence_s", found.cnp_frames > 0 ? found.convergence_s : NAN,
			   weir_seconds(run.window_ps));
	weir_case_measured(c, "fairness", found.fairness, NAN);
	weir_case_measured(c, "utilization", found.utilization, NAN);
	weir_case_measured(c, "paused_share", found.paused, NAN);
	weir_case_measured(c, "cnp_frames", (double)found.cnp_frames, NAN);
	weir_rc_judge_loss(c, &run.load);
	if (found.cnp_frames == 0 && found.paused == 0 && found.utilization < 1 && late)
		return WEIR_FAIL(c->err, EAGAIN, "the tester is too slow to congest the port");
	if (found.cnp_frames == 0) {
		weir_case_fail(c, "%u ports wrote to %s at once, and no CNP came back", run.senders,
			       weir_tester_name(c->tester, 0));
		return 0;
	}
	if (found.paused > MOST_PAUSED)
		weir_case_fail(c, "a sender was paused %.0f%% of the time: PFC acts, and not ECN",
			       100 * found.paused);
	if (!(found.fairness >= LEAST_FAIRNESS))
		weir_case_fail(c, "the flows' fairness is %.2f, and should be at least %.2f",
			       found.fairness, LEAST_FAIRNESS);
	if (found.utilization < LEAST_UTILIZATION && late)
		weir_case_skip(c,
			       "the flows fill at least %.0f%% of the port, limited by the tester",
			       100 * found.utilization);
	else if (found.utilization < LEAST_UTILIZATION)
		weir_case_fail(c, "the flows fill %.0f%% of the port, and should fill %.0f%%",
			       100 * found.utilization, 100 * LEAST_UTILIZATION);
	if (isnan(found.convergence_s))
		weir_case_note(c, "the flows were never all within %.0f%% of an equal share",
			       100 * FAIR_BAND);
	return 0;
}
