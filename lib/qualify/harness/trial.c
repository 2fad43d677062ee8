/* SPDX-License-Identifier: BSD-3-Clause */
/* Runs a trial until weir has not spoiled it, and reads what happened. */
#include <glib.h>
#include <inttypes.h>

#include "qualify/harness/parallel_cases.h"
#include "qualify/harness/trial_state.h"
#include "result/verdict.h"

#define ATTEMPTS 6
#define TOLERATED_SHORTFALL 0.01
/* On the wall clock: a frame that has not arrived after this long a silence is taken for lost. */
#define LIVE_QUIET_PS (100 * WEIR_MS)

struct weir_trial_stream *weir_trial_add_stream(struct weir_trial *trial,
						struct weir_trial_stream stream)
{
	assert(trial->stream_count < WEIR_TRIAL_STREAMS &&
	       (stream.frames != 0 || stream.duration_ps != 0));
	trial->streams[trial->stream_count] = stream;
	return &trial->streams[trial->stream_count++];
}

struct weir_trial_storm *weir_trial_add_storm(struct weir_trial *trial,
					      struct weir_trial_storm storm)
{
	assert(trial->storm_count < WEIR_TRIAL_STORMS);
	trial->storms[trial->storm_count] = storm;
	return &trial->storms[trial->storm_count++];
}

static void read_stream(struct weir_trial_stream *stream, const struct weir_job_report *report,
			struct weir_stream_trace *trace, uint64_t start_ps)
{
	const struct weir_traffic_counters *counters = &report->traffic.counters;

	stream->sent_frames = counters->data_tx_frames;
	stream->received_frames = counters->data_rx_frames;
	stream->marked_frames = counters->ecn_marked_frames;
	stream->reordered_frames = counters->reordered_frames;
	stream->paused_ps = report->paused_ps;
	stream->sent_bps = report->sent_bps;
	stream->fell_short =
		(double)report->shortfall_ps > TOLERATED_SHORTFALL * (double)report->busy_ps;
	stream->latency_ps = &report->traffic.latency_ps;
	stream->trace = trace;
	for (uint32_t i = 0; i < trace->sent_count; i++)
		trace->sent_ps[i] = weir_time_before(trace->sent_ps[i], start_ps);
	for (uint32_t i = 0; i < trace->arrival_count; i++)
		trace->arrivals[i].at_ps = weir_time_before(trace->arrivals[i].at_ps, start_ps);
}

/*
 * With hardware PFC, a job counts as paused whenever its NIC's queue is full. If no port received a
 * pause for its priority, the NIC itself was slow, so that time is moved to the job's shortfall.
 */
static void discount_pauses(const struct weir_tester_setup *tester,
			    const struct weir_testbed_outcome *outcome, unsigned int priority,
			    struct weir_job_report *report)
{
	bool hardware = false;

	for (unsigned int i = 0; i < tester->port_count; i++) {
		const struct weir_port *port = weir_host_port(outcome->hosts[tester->hosts[i]]);

		if (port->priorities[priority].xoff_rx_frames > 0)
			return;
		hardware |= port->attachment.nic_pauses;
	}
	if (!hardware)
		return;
	report->shortfall_ps += report->paused_ps;
	report->paused_ps = 0;
}

/* Copies the results into the trial, whose jobs are those of `state` from index `first` on. */
static void read_all(const struct weir_tester_setup *tester, struct weir_trial *trial,
		     struct weir_trial_state *state, uint32_t first,
		     const struct weir_testbed_outcome *outcome)
{
	const uint64_t start_ps = weir_workload_start_ps(outcome->workload);
	const struct weir_job_report *report = &state->reports[first];
	const uint32_t end =
		first + trial->stream_count + trial->storm_count + state->loaded.job_count;

	for (uint32_t i = first; i < end; i++) {
		weir_workload_report(outcome->workload, i, &state->reports[i]);
		discount_pauses(tester, outcome, state->spec.profile.jobs[i].priority,
				&state->reports[i]);
	}
	for (unsigned int i = 0; i < trial->stream_count; i++)
		read_stream(&trial->streams[i], report++, &state->stream_traces[first + i],
			    start_ps);
	for (unsigned int i = 0; i < trial->storm_count; i++, report++) {
		trial->storms[i].frames = report->storm_frames;
		trial->storms[i].first_ps = weir_time_before(report->storm_first_ps, start_ps);
		trial->storms[i].last_ps = weir_time_before(report->storm_last_ps, start_ps);
		trial->storms[i].longest_gap_ps = report->longest_gap_ps;
	}
	trial->jobs = report;
	trial->longest_gap_ps = outcome->longest_gap_ps;
	for (unsigned int i = 0; i < tester->port_count; i++) {
		struct weir_host_trace *trace = &state->host_traces[tester->hosts[i]];

		for (uint32_t n = 0; n < trace->pause_count; n++)
			trace->pauses[n].at_ps = weir_time_before(trace->pauses[n].at_ps, start_ps);
		for (uint32_t n = 0; n < trace->step_count; n++)
			trace->steps_ps[n] = weir_time_before(trace->steps_ps[n], start_ps);
		for (uint32_t n = 0; n < trace->trimmed_count; n++)
			trace->trimmed[n].at_ps =
				weir_time_before(trace->trimmed[n].at_ps, start_ps);
		trial->ports[i].steps_ps = trace->steps_ps;
		trial->ports[i].step_count = trace->step_count;
		trial->ports[i].counters = weir_host_port(outcome->hosts[tester->hosts[i]]);
		trial->ports[i].trace = trace;
		trial->ports[i].pauses = trace->pauses;
		trial->ports[i].pause_count = trace->pause_count;
	}
}

static int check_unspoiled(const struct weir_tester_setup *tester, const struct weir_trial *trial,
			   const struct weir_job_report *reports,
			   const struct weir_testbed_outcome *outcome, struct weir_error *err)
{
	if (outcome->losses.link_errors > 0)
		return WEIR_FAIL(err, EAGAIN, WEIR_LINK_ERRORS_FORMAT, outcome->losses.link_errors);
	if (outcome->losses.own_frames > 0 || outcome->ran_dry)
		return WEIR_FAIL(err, EAGAIN,
				 "the tester itself lost %" PRIu64 " frames, or ran out of mbufs",
				 outcome->losses.own_frames);
	for (unsigned int i = 0; i < trial->storm_count; i++) {
		if (reports[trial->stream_count + i].lapses > 0)
			return WEIR_FAIL(
				err, EAGAIN,
				"the tester was late, and its pause storm had a gap of %.3g ms",
				1e3 * weir_seconds(trial->storms[i].longest_gap_ps));
	}
	if (trial->max_gap_ps != 0 && outcome->longest_gap_ps > trial->max_gap_ps)
		return WEIR_FAIL(err, EAGAIN, "the tester lost its CPU for %.3g ms",
				 1e3 * weir_seconds(outcome->longest_gap_ps));

	const char *how = trial->check_spoiled != NULL ? trial->check_spoiled(tester, trial) : NULL;

	return how != NULL ? WEIR_FAIL(err, EAGAIN, "%s", how) : 0;
}

/* Until the last pause has run out, and a watchdog that a storm may have tripped has restored. */
static uint64_t recovery_ps(const struct weir_tester_setup *tester, const struct weir_trial *trial)
{
	const struct weir_watchdog_spec *watchdog = &tester->dut->sw.watchdog;
	uint64_t longest_ps = 0;

	for (unsigned int i = 0; i < trial->storm_count; i++) {
		const struct weir_trial_storm *storm = &trial->storms[i];
		uint64_t wait_ps = storm->release ? 0 : weir_tester_pause_ps(tester, storm->port);

		if (storm->duration_ps + wait_ps + trial->longest_gap_ps >
		    weir_dut_hold_limit_ps(tester))
			wait_ps += watchdog->restore_ps + 2 * watchdog->poll_ps;
		longest_ps = RTE_MAX(longest_ps, wait_ps);
	}
	return longest_ps;
}

/* The ports that the trial sends from or to. RC jobs may use any. */
static uint64_t ports_of(const struct weir_trial *trial)
{
	uint64_t ports = trial->describe_jobs != NULL ? UINT64_MAX : 0;

	for (unsigned int i = 0; i < trial->stream_count; i++)
		ports |= UINT64_C(1) << trial->streams[i].from | UINT64_C(1)
									 << trial->streams[i].to;
	for (unsigned int i = 0; i < trial->storm_count; i++)
		ports |= UINT64_C(1) << trial->storms[i].port;
	return ports;
}

static int run_on_testbed(struct weir_tester_setup *parent,
			  struct weir_trial_request *const *requests, unsigned int count,
			  struct weir_testbed_outcome *outcome, struct weir_error *err)
{
	const uint64_t limit_ps = requests[0]->trial->limit_ps;
	struct weir_trial_state *state, *previous = parent->latest;
	int rc = weir_trial_prepare(&state, requests, count, err);

	if (rc != 0) {
		weir_trial_state_free(state);
		return rc;
	}
	parent->latest = state;
	rc = weir_testbed_run_trial(
		parent->testbed,
		&(struct weir_testbed_trial){
			.spec = &state->spec,
			.traces = &state->traces,
			.seed = weir_mix64(parent->seed) + parent->trials++,
			.duration_ps = limit_ps != 0 ? limit_ps : WEIR_NEVER,
			.quiet_ps = (uint64_t)((double)LIVE_QUIET_PS / parent->slowdown),
		},
		outcome, err);
	weir_trial_state_free(previous);
	return rc;
}

void weir_trial_run_together(struct weir_trial_request *const *requests, unsigned int count)
{
	struct weir_tester_setup *parent = requests[0]->tester->parent ?: requests[0]->tester;
	struct weir_testbed_outcome outcome;
	struct weir_error err;
	const int rc = run_on_testbed(parent, requests, count, &outcome, &err);
	uint64_t longest_recovery_ps = 0;
	uint32_t first = 0;

	for (unsigned int i = 0; i < count; i++) {
		struct weir_trial_request *request = requests[i];

		request->tester->used_ports |= ports_of(request->trial);
		request->rc = rc;
		if (rc != 0) {
			*request->err = err;
			continue;
		}
		read_all(request->tester, request->trial, parent->latest, first, &outcome);
		request->rc =
			check_unspoiled(request->tester, request->trial,
					&parent->latest->reports[first], &outcome, request->err);
		longest_recovery_ps =
			RTE_MAX(longest_recovery_ps, recovery_ps(request->tester, request->trial));
		first += request->trial->stream_count + request->trial->storm_count;
	}
	weir_testbed_idle(parent->testbed, longest_recovery_ps);
}

int weir_trial_try(struct weir_tester_setup *tester, struct weir_trial *trial,
		   struct weir_error *err)
{
	struct weir_trial_request request = {.tester = tester, .trial = trial, .err = err};

	if (tester->thread != NULL)
		weir_parallel_case_run(tester->thread, &request);
	else
		weir_trial_run_together(&(struct weir_trial_request *){&request}, 1);
	return request.rc;
}

int weir_trial_run(struct weir_tester_setup *tester, struct weir_trial *trial,
		   struct weir_error *err)
{
	int rc = -EAGAIN;

	for (int i = 0; i < ATTEMPTS && rc == -EAGAIN; i++)
		rc = weir_trial_try(tester, trial, err);
	return rc;
}

static int by_time(const void *left, const void *right)
{
	const struct weir_frame_record *a = *(const struct weir_frame_record *const *)left;
	const struct weir_frame_record *b = *(const struct weir_frame_record *const *)right;

	if (a->at_ps != b->at_ps)
		return a->at_ps < b->at_ps ? -1 : 1;
	return a < b ? -1 : a > b;
}

int weir_trial_save_capture(const struct weir_tester_setup *tester, const char *path,
			    struct weir_error *err)
{
	const struct weir_trial_state *state = (tester->parent ?: tester)->latest;
	struct weir_capture *capture;
	size_t count = 0;
	const int rc = weir_capture_open(&capture, path, NULL, err);

	if (rc != 0)
		return rc;

	const struct weir_frame_record **records = g_new(
		const struct weir_frame_record *, (size_t)tester->port_count *WEIR_RECENT_FRAMES);

	for (unsigned int i = 0; i < tester->port_count; i++) {
		const struct weir_host_trace *trace = &state->host_traces[tester->hosts[i]];

		for (uint64_t n = 0; n < RTE_MIN(trace->frame_count, (uint64_t)WEIR_RECENT_FRAMES);
		     n++)
			records[count++] = &trace->recent[n];
	}
	qsort(records, count, sizeof(void *), by_time);
	for (size_t i = 0; i < count; i++)
		weir_capture_write_head(capture, records[i]->head, records[i]->kept_bytes,
					records[i]->bytes, records[i]->at_ps / WEIR_NS);
	g_free(records);
	return weir_capture_close(capture, err);
}
