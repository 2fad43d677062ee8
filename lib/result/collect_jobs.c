/* SPDX-License-Identifier: BSD-3-Clause */
/* The `jobs` of a result. */
#include <inttypes.h>

#include "base/macros.h"
#include "result/collector.h"
#include "result/lateness.h"
#include "spec/frame_priority.h"
#include "spec/matrix.h"
#include "spec/stream_frames.h"

/* A storm whose frames a NIC keeps has paused nobody, unless that NIC sent pauses of its own. */
static void check_storm_left(struct weir_collector *c, const struct weir_job_spec *spec,
			     const struct weir_node_spec *host)
{
	const struct weir_port_stats *port = &c->observed->snapshot->ports[host->first_port];
	const bool hardware =
		c->observed->spec->lab.ports[host->first_port].pfc == WEIR_PFC_HARDWARE;
	uint64_t nic_pauses = 0;

	WEIR_FOR_EACH_BIT(p, hardware ? spec->storm.priorities : 0)
		nic_pauses += port->priorities[p].counters.xoff_tx_frames;
	if (port->drops_pauses && nic_pauses == 0)
		weir_add_shortfall(
			c, WEIR_SHORTFALL_PAUSE_LAPSE, "the NIC of %s sent no pause for job %s: %s",
			host->name, spec->name,
			hardware ? "the NIC pauses only when that priority's receive queue is "
				   "full, and an Intel NIC needs frames with a VLAN tag to fill it"
				 : "the NIC drops weir's pause frames; try pfc = \"hardware\"");
}

static void check_lapses(struct weir_collector *c, const struct weir_job_spec *spec,
			 uint64_t lapses)
{
	if (lapses > 0)
		weir_add_shortfall(
			c, WEIR_SHORTFALL_PAUSE_LAPSE,
			"weir was late to refresh the pause of job %s, which ran out %" PRIu64
			" times; %s",
			spec->name, lapses, weir_lateness_advice(c->observed->tester.links));
}

static void put_storm(struct weir_collector *c, json_t *job, const struct weir_job_spec *spec,
		      const struct weir_job_report *report)
{
	weir_put_count(job, "storm_frames", report->storm_frames);
	weir_put_real(job, "longest_gap_s", weir_seconds(report->longest_gap_ps));
	weir_put_count(job, "pause_lapses", report->lapses);
	c->pause_lapses += report->lapses;
	for (uint32_t i = 0; report->storm_frames > 0 && i < spec->from.count; i++) {
		const uint32_t node = spec->from.at[i].node;

		if (i == 0 || node != spec->from.at[i - 1].node)
			check_storm_left(c, spec, &c->observed->spec->lab.nodes[node]);
	}
	check_lapses(c, spec, report->lapses);
}

/* A raw stream of pause frames is a storm too. Its senders' ports count its lapses. */
static void check_raw_storm(struct weir_collector *c, const struct weir_job_spec *spec)
{
	uint64_t lapses = 0;

	for (uint32_t i = 0; i < spec->from.count; i++) {
		const struct weir_node_spec *host =
			&c->observed->spec->lab.nodes[spec->from.at[i].node];

		lapses += c->observed->snapshot->ports[host->first_port].counters.pause_lapses;
	}
	check_lapses(c, spec, lapses);
}

void weir_collect_rate(struct weir_collector *c, json_t *job, const struct weir_job_spec *spec,
		       const struct weir_job_report *report)
{
	double shortfall = (double)report->shortfall_ps / (double)report->elapsed_ps;

	weir_put_real(job, "offered_bps", report->offered_bps);
	weir_put_real(job, "sent_bps", report->sent_bps);
	c->achieved_load = fmin(c->achieved_load, report->sent_bps / report->offered_bps);
	if (shortfall > WEIR_TOLERATED_SHORTFALL)
		weir_add_shortfall(c, WEIR_SHORTFALL_LOAD,
				   "weir could not keep up with job %s, and lost %.1f%% of its "
				   "sending time; %s",
				   spec->name, 100 * shortfall,
				   weir_lateness_advice(c->observed->tester.links));
}

void weir_collect_goodput(json_t *job, const struct weir_job_spec *spec,
			  const struct weir_job_report *report, bool seen)
{
	const uint64_t bytes = report->traffic.counters.delivered_bytes;
	const uint64_t steady_bytes = spec->warmup_ps > 0 ? report->traffic.steady_bytes : bytes;
	const uint64_t steady_ps = weir_time_before(report->elapsed_ps, spec->warmup_ps);

	weir_put_real(job, "goodput_bps",
		      seen ? 8 * (double)bytes / weir_seconds(report->elapsed_ps) : NAN);
	/* A job that ended within its warm-up has no steady goodput. */
	weir_put_real(job, "steady_goodput_bps",
		      seen && steady_ps > 0 ? 8 * (double)steady_bytes / weir_seconds(steady_ps)
					    : NAN);
	if (spec->warmup_ps > 0)
		weir_put_real(job, "warmup_s", weir_seconds(spec->warmup_ps));
}

static uint64_t missing(uint64_t sent, uint64_t arrived)
{
	return sent > arrived ? sent - arrived : 0;
}

static json_t *rank_name(const struct weir_collector *c, struct weir_rank rank)
{
	const struct weir_node_spec *node = &c->observed->spec->lab.nodes[rank.node];

	return node->host.endpoints > 1 ? json_sprintf("%s:%u", node->name, rank.endpoint)
					: json_string(node->name);
}

static void put_slowest(struct weir_collector *c, json_t *job, const struct weir_job_report *report)
{
	json_t *flows = json_array(), *ranks = json_array();

	for (uint32_t i = 0; i < report->slowest_flow_count; i++) {
		const struct weir_flow_report *flow = &report->slowest_flows[i];

		json_array_append_new(flows, json_pack("{s:o, s:o, s:f, s:f}", "from",
						       rank_name(c, flow->from), "to",
						       rank_name(c, flow->to), "goodput_bps",
						       flow->goodput_bps, "paused_s",
						       weir_seconds(flow->paused_ps)));
	}
	for (uint32_t i = 0; i < report->slowest_rank_count; i++) {
		const struct weir_rank_report *rank = &report->slowest_ranks[i];

		json_array_append_new(ranks,
				      json_pack("{s:o, s:f, s:f}", "rank", rank_name(c, rank->rank),
						"compute_s", weir_seconds(rank->compute_ps),
						"time_s", weir_seconds(rank->time_ps)));
	}
	weir_put(job, "slowest_flows", flows);
	weir_put(job, "slowest_ranks", ranks);
}

/* Frames that wait in weir while it is off its CPU time out as if they were lost. */
static void check_timeouts(struct weir_collector *c, const struct weir_job_spec *spec,
			   uint64_t timeouts)
{
	const struct weir_tester *tester = &c->observed->tester;
	const double gap_s = weir_seconds(tester->longest_poll_gap_ps);

	if (timeouts > 0 && !tester->lockstep &&
	    gap_s / tester->slowdown > weir_seconds(spec->transport.timeout_ps) / 2)
		weir_add_shortfall(
			c, WEIR_SHORTFALL_LOAD,
			"weir lost its CPU for %.3f s, which may be why job %s timed out", gap_s,
			spec->name);
}

static void put_peer_traffic(struct weir_collector *c, json_t *job,
			     const struct weir_job_report *report)
{
	weir_put(job, "lost_frames", json_null());
	weir_put_count(job, "checked_bytes", report->traffic.remote.checked_bytes);
	weir_put_count_if(job, "data_errors", report->unchecked_flows < report->peer_flows,
			  report->traffic.remote.data_errors);
	c->may_hide_loss |= report->unseen_flows > 0 || report->traffic.counters.timeouts > 0;
}

static void put_cm(json_t *cm, const struct weir_cm_counters *counters)
{
	char key[32];

	weir_put_count(cm, "connections", counters->connections);
	weir_put_real(cm, "longest_connect_s",
		      counters->connections > 0 ? weir_seconds(counters->longest_connect_ps) : NAN);
	weir_put_count(cm, "timeouts", counters->timeouts);
	for (unsigned int kind = 0; kind < WEIR_CM_KINDS; kind++) {
		snprintf(key, sizeof(key), "%s_tx_frames", weir_cm_kind_names[kind]);
		weir_put_count(cm, key, counters->tx_frames[kind]);
		snprintf(key, sizeof(key), "%s_rx_frames", weir_cm_kind_names[kind]);
		weir_put_count(cm, key, counters->rx_frames[kind]);
	}
}

static void put_traffic(struct weir_collector *c, json_t *job, const struct weir_job_spec *spec,
			const struct weir_job_report *report)
{
	const struct weir_lab *lab = &c->observed->spec->lab;
	const struct weir_traffic_counters *counters = &report->traffic.counters;
	const struct weir_remote_traffic *remote = &report->traffic.remote;
	const struct weir_reduction_traffic *reduction = &report->traffic.reduction;
	/* Frames to and from a real NIC cannot be matched up, but each gap is at least one lost. */
	const uint64_t lost_frames =
		missing(counters->tx_frames - remote->tx_frames - reduction->tx_frames,
			counters->rx_frames + counters->trimmed_rx_frames - remote->rx_frames -
				reduction->rx_frames) +
		remote->gaps;
	const uint64_t lost_cnps =
		report->peer_flows == 0 ? missing(counters->cnp_tx_frames, counters->cnp_rx_frames)
					: 0;

	weir_put_count(job, "flows", report->flows);
	weir_collect_goodput(job, spec, report, true);
	weir_put_real(job, "slowest_flow_bps", report->slowest_bps);
	weir_put_real(job, "fastest_flow_bps", report->fastest_bps);
	weir_put_real(job, "fairness", report->fairness);
	weir_put_times(job, "latency", &report->traffic.latency_ps);
	weir_json_with_fields(job, WEIR_OF_JOB, counters, WEIR_IN_RESULT, false);
	put_slowest(c, job, report);
	weir_put_count(job, "lost_frames", lost_frames);
	if (report->peer_flows > 0)
		put_peer_traffic(c, job, report);
	/* A rank cannot tell how many frames a tree has lost. Only the switches' ports can. */
	if (reduction->repairs > 0 || (reduction->tx_frames > 0 && !report->finished)) {
		weir_put(job, "lost_frames", json_null());
		c->may_hide_loss = true;
	}
	weir_put_real(job, "paused_s", weir_seconds(report->paused_ps));

	/* A profile that itself says congestion = "none" means its marks to be ignored. */
	if (counters->ecn_marked_frames > 0 && spec->pattern != WEIR_PATTERN_STREAM &&
	    !spec->transport.congestion_is_given) {
		c->ignored_marks.first_job = c->ignored_marks.first_job ?: spec->name;
		c->ignored_marks.jobs++;
		c->ignored_marks.frames += counters->ecn_marked_frames;
	}
	check_timeouts(c, spec, counters->timeouts);
	weir_collect_job_lateness(c, spec, report);
	weir_counters_add(&weir_traffic_counter_list, &c->traffic, counters);
	c->lost_frames += lost_frames;
	/* If lossy frames were sent too, only the ports can tell which kind was lost. */
	if (lost_frames > 0 &&
	    (weir_job_frame_priorities(lab, spec) & ~weir_lab_lossless(lab)) == 0)
		c->lossless_lost_frames += missing(lost_frames, lost_cnps);
	if (lab->classes[spec->transport.cnp_priority].lossless)
		c->lossless_lost_frames += lost_cnps;
}

/* A raw stream without a receiver. What has become of its frames is unknown. */
static void put_unreceived(struct weir_collector *c, json_t *job, const struct weir_job_spec *spec,
			   const struct weir_job_report *report)
{
	static const char *const unknown[] = {"rx_frames", "lost_frames", "delivered_bytes"};

	weir_put_count(job, "tx_frames", report->traffic.counters.tx_frames);
	for (size_t i = 0; i < G_N_ELEMENTS(unknown); i++)
		weir_put(job, unknown[i], json_null());
	weir_collect_goodput(job, spec, report, false);
	weir_put_times(job, "latency", &report->traffic.latency_ps);
	weir_put_real(job, "paused_s", weir_seconds(report->paused_ps));
	weir_counters_add(&weir_traffic_counter_list, &c->traffic, &report->traffic.counters);
	c->may_hide_loss = true;
	if (weir_raw_is_mac_control(spec->stream.headers))
		check_raw_storm(c, spec);
}

static void put_job(struct weir_collector *c, json_t *job, const struct weir_job_spec *spec,
		    const struct weir_job_report *report)
{
	c->has_unfinished_jobs |= !report->finished;
	weir_put(job, "pattern", json_string(weir_pattern_name(spec->pattern)));
	weir_put(job, "finished", json_boolean(report->finished));
	weir_put(job, "error", report->finished ? json_null() : json_string(report->failure.text));
	weir_put_real(job, "completion_s",
		      report->finished ? weir_seconds(report->elapsed_ps) : NAN);
	if (spec->after_count > 0)
		weir_put_real(job, "start_s",
			      report->start_ps != WEIR_NEVER ? weir_seconds(report->start_ps)
							     : NAN);
	if (spec->matrix.assumes_microseconds)
		json_array_append_new(c->warnings,
				      json_sprintf(WEIR_MATRIX_UNIT_WARNING, spec->name));
	if (spec->pattern == WEIR_PATTERN_PAUSE_STORM) {
		put_storm(c, job, spec, report);
		return;
	}
	if (spec->pattern == WEIR_PATTERN_REPLAY) {
		weir_collect_replay(c, job, spec, report);
		return;
	}
	if (spec->stream.headers != NULL && spec->to.count == 0)
		put_unreceived(c, job, spec, report);
	else
		put_traffic(c, job, spec, report);
	if (spec->pattern == WEIR_PATTERN_STREAM) {
		weir_collect_rate(c, job, spec, report);
		return;
	}
	weir_collect_messages(&c->observed->spec->lab, job, report);
	weir_collect_telemetry(c, job, spec, &report->traffic.traces);
	if (spec->transport.connect == WEIR_CONNECT_CM)
		put_cm(weir_put_object(job, "cm"), &report->traffic.cm);
}

void weir_collect_jobs(struct weir_collector *c, json_t *jobs)
{
	const struct weir_profile *profile = &c->observed->spec->profile;

	for (uint32_t i = 0; c->observed->workload != NULL && i < profile->job_count; i++) {
		struct weir_job_report report;

		weir_workload_report(c->observed->workload, i, &report);
		if (report.was_started)
			put_job(c, weir_put_object(jobs, profile->jobs[i].name), &profile->jobs[i],
				&report);
	}
	if (c->ignored_marks.jobs > 0)
		json_array_append_new(
			c->warnings,
			json_sprintf("no sender slowed down for the %" PRIu64
				     " ECN marks of job %s%s; set transport.congestion to "
				     "\"dcqcn\", or to \"none\" if you want no congestion control",
				     c->ignored_marks.frames, c->ignored_marks.first_job,
				     c->ignored_marks.jobs > 1 ? " and others" : ""));
}
