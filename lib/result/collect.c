/* SPDX-License-Identifier: BSD-3-Clause */
/* A result as a whole: its totals, events and warnings, and what weir says of itself. */
#include <inttypes.h>

#include "result/collector.h"
#include "result/peer_loss.h"
#include "result/series_json.h"
#include "result/switch_process.h"
#include "result/undercount.h"
#include "result/uplinks.h"
#include "result/value.h"
#include "spec/exact.h"

void weir_add_shortfall(struct weir_collector *c, enum weir_shortfall kind, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	json_array_append_new(c->shortfalls,
			      json_pack("{s:s, s:o}", "kind", weir_shortfall_names[kind], "text",
					json_vsprintf(format, args)));
	va_end(args);
}

/* Whether this process runs all of the lab's switches, and there is at least one. */
static bool runs_every_switch(const struct weir_observed *observed)
{
	const struct weir_lab *lab = &observed->spec->lab;
	uint32_t node = 0;

	for (; node < lab->node_count && lab->nodes[node].kind == WEIR_NODE_SWITCH; node++) {
		if (!observed->snapshot->switches[node].is_present)
			return false;
	}
	return node > 0;
}

/*
 * A frame that a switch of ours drops is also missed by its receiver, and one that another switch
 * drops is only missed. So a total is the greater of the two counts. The same goes for ECN marks.
 */
static void put_totals(struct weir_collector *c, json_t *result)
{
	static const char *const losses[] = {"drops", "lossless_drops", "unplanned_drops", NULL};
	json_t *totals = json_object_get(result, "totals");
	const bool hosts = c->observed->workload != NULL;
	const uint64_t counted =
		weir_counters_total(&weir_drop_list, c->drops) + c->observed->tester.device_drops;
	const uint64_t drops = RTE_MAX(counted, c->lost_frames);
	const uint64_t lossless_drops =
		RTE_MAX(c->ports.lossless_drops + c->lossless_link_drops, c->lossless_lost_frames);
	const bool may_hide_loss =
		c->may_hide_loss || weir_peers_may_have_timed_out(c->observed->peers);
	const bool sees_all = !may_hide_loss || runs_every_switch(c->observed);

	weir_put_count_if(totals, "drops", sees_all || drops > 0, drops);
	weir_put_count_if(totals, "lossless_drops", sees_all || lossless_drops > 0, lossless_drops);
	weir_put_count_if(totals, "unplanned_drops", hosts && (sees_all || lossless_drops > 0),
			  weir_collect_unplanned_drops(c));
	if (!sees_all && drops > 0)
		weir_undercount_add(result, "totals", losses,
				    "some frames went to a receiver whose losses weir cannot see");
	if (!hosts && c->hides_classes)
		weir_undercount_add(result, "totals", (const char *const[]){"lossless_drops", NULL},
				    "MACsec hid the class of frames that were lost on a link");
	weir_put_count_if(totals, "data_tx_frames", hosts, c->traffic.data_tx_frames);
	weir_put_count_if(totals, "data_rx_frames", hosts, c->traffic.data_rx_frames);
	weir_put_count_if(totals, "retransmitted_frames", hosts, c->traffic.retransmitted_frames);
	weir_put_count(totals, "icrc_checked_frames", c->ports.icrc_checked_frames);
	weir_put_count_if(totals, "icrc_errors", c->verifies_icrc, weir_icrc_errors(c->drops));
	weir_put_count(totals, "pfc_tx_frames", c->ports.pfc_tx_frames);
	weir_put_count(totals, "pfc_rx_frames", c->ports.pfc_rx_frames);
	weir_put_count(totals, "ecn_marked_frames",
		       RTE_MAX(c->ports.ecn_marked_frames, c->traffic.ecn_marked_frames));
	weir_put_count(totals, "trimmed_frames",
		       RTE_MAX(c->ports.trimmed_frames,
			       c->drops[WEIR_DROP_trimmed] + c->traffic.trimmed_rx_frames));
	weir_put_count_if(totals, "cnp_tx_frames", hosts, c->traffic.cnp_tx_frames);
	weir_put_count_if(totals, "watchdog_storms", c->has_switches, c->storms);
	weir_put_real(totals, "max_over_mean", c->worst_balance);
}

static void put_tester(struct weir_collector *c, json_t *object)
{
	const struct weir_tester *tester = &c->observed->tester;
	const uint64_t io_drops =
		tester->device_drops + c->drops[WEIR_DROP_no_mbuf] + c->drops[WEIR_DROP_chained];
	const uint64_t drops =
		io_drops + c->drops[WEIR_DROP_macsec_no_number] + c->drops[WEIR_DROP_impair_limit];

	if (io_drops > 0)
		weir_add_shortfall(c, WEIR_SHORTFALL_DROPS,
				   "weir itself lost %" PRIu64
				   " frames, in its devices or for lack of packet buffers (mbufs)",
				   io_drops);
	if (c->drops[WEIR_DROP_impair_limit] > 0)
		weir_add_shortfall(c, WEIR_SHORTFALL_DROPS,
				   "an impairment dropped %" PRIu64
				   " frames because it had no room to hold them; raise "
				   "impair.limit, or remove it",
				   c->drops[WEIR_DROP_impair_limit]);
	if (c->drops[WEIR_DROP_macsec_no_number] > 0)
		weir_add_shortfall(c, WEIR_SHORTFALL_DROPS,
				   "MACsec ran out of packet numbers, and dropped %" PRIu64
				   " frames; add a key, or raise macsec.reserve",
				   c->drops[WEIR_DROP_macsec_no_number]);
	if (tester->link_errors > 0)
		weir_add_shortfall(c, WEIR_SHORTFALL_LINK_ERRORS, WEIR_LINK_ERRORS_FORMAT,
				   tester->link_errors);
	if (tester->ran_dry)
		weir_add_shortfall(
			c, WEIR_SHORTFALL_LOAD,
			"weir ran out of mbufs (packet buffers), which delayed its sending");
	if (tester->rx_nombuf)
		weir_add_shortfall(c, WEIR_SHORTFALL_PAUSE_LAPSE,
				   "weir had no mbufs (packet buffers) to receive into, so it may "
				   "have missed pauses");
	if (tester->interrupted)
		weir_add_shortfall(c, WEIR_SHORTFALL_INTERRUPTED, "the run was interrupted");
	if (tester->abandoned)
		weir_add_shortfall(c, WEIR_SHORTFALL_ABANDONED,
				   "the run ended with frames still on their way");
	weir_put_count(object, "workers", tester->workers);
	weir_put(object, "links", json_string(tester->links));
	weir_put_count(object, "drops", drops);
	weir_put_count(object, "link_errors", tester->link_errors);
	weir_put_count(object, "pause_lapses", c->pause_lapses);
	weir_collect_lateness(c, object);
	weir_put_real(object, "longest_poll_gap_s", weir_seconds(tester->longest_poll_gap_ps));
	weir_put_real(object, "achieved_load", c->achieved_load);
	weir_put_count(object, "slack_bytes", tester->slack_bytes);
	weir_put_count(object, "min_frame_cells", 1);
	weir_put(object, "shortfalls", c->shortfalls);
}

static void put_events(struct weir_collector *c, json_t *events)
{
	const struct weir_profile *profile = &c->observed->spec->profile;

	for (uint32_t i = 0; c->observed->workload != NULL && i < profile->event_count; i++) {
		const struct weir_event_report report =
			weir_workload_event_report(c->observed->workload, i);
		/* A stuck host holds traffic up without losing any, so a recovery of 0 would
		 * mislead. */
		const bool recovers =
			profile->events[i].kind != WEIR_EVENT_STUCK_PAUSE || report.recovery_ps > 0;
		json_t *event = weir_put_object(events, profile->events[i].name);

		if (!report.happened)
			json_array_append_new(c->warnings,
					      json_sprintf("the run ended before event %s; make "
							   "the event earlier, or the jobs longer",
							   profile->events[i].name));
		weir_put(event, "happened", json_boolean(report.happened));
		weir_put_real(event, "at_s", weir_seconds(profile->events[i].at_ps));
		weir_put_count(event, "lost_frames", report.lost_frames);
		weir_put_real(event, "recovery_s",
			      recovers && report.happened && !c->has_unfinished_jobs
				      ? weir_seconds(report.recovery_ps)
				      : NAN);
	}
}

static void put_exact(const struct weir_snapshot *snapshot, json_t *exact)
{
	const struct weir_lab *lab = snapshot->source.lab;
	json_t *fired = weir_put_object(exact, "fired_frames");
	json_t *never_fired = weir_put(exact, "never_fired", json_array());

	for (uint32_t i = 0; i < lab->exact_count; i++) {
		const struct weir_exact_rule *rule = &lab->exact_rules[i];
		const bool is_ours = snapshot->ports[rule->port].is_present;

		weir_put_count_if(fired, rule->name, is_ours, snapshot->fired_frames[i]);
		if (is_ours && snapshot->fired_frames[i] == 0)
			json_array_append_new(never_fired, json_string(rule->name));
	}
}

static void put_log(struct weir_collector *c, json_t *result)
{
	const json_int_t lost = weir_result_count(c->observed->log, "lost");

	weir_put(result, "log", json_incref(c->observed->log));
	if (lost > 0)
		weir_undercount_add(result, "log.counts", NULL, "the event log lost %lld entries",
				    lost);
}

static void put_data_files(struct weir_collector *c, json_t *files)
{
	const struct weir_profile *profile = &c->observed->spec->profile;

	for (uint32_t i = 0; i < profile->job_count; i++) {
		const struct weir_job_spec *job = &profile->jobs[i];

		if (job->data_digest.hex[0] != '\0')
			weir_put(files, job->name,
				 json_pack("{s:s}", "sha256", job->data_digest.hex));
	}
}

const char *weir_clock_name(bool live, double slowdown)
{
	if (!live)
		return "virtual";
	return slowdown == 1 ? "wall" : "slowed";
}

json_t *weir_result_collect(const struct weir_observed *observed)
{
	struct weir_collector c = {.observed = observed,
				   .shortfalls = json_array(),
				   .warnings = json_array(),
				   .achieved_load = NAN,
				   .worst_balance = NAN};
	const struct weir_audit *audit = observed->audit;
	json_t *result =
		json_pack("{s:i, s:s, s:I, s:s, s:f, s:n, s:f, s:f}", "format", WEIR_RESULT_FORMAT,
			  "version", WEIR_VERSION, "seed", (json_int_t)observed->seed, "clock",
			  weir_clock_name(observed->tester.live, observed->tester.slowdown),
			  "slowdown", observed->tester.slowdown, "verdict", "elapsed_s",
			  weir_seconds(observed->elapsed_ps), "wall_s", observed->wall_s);

	if (observed->baseline != NULL)
		weir_snapshot_since(observed->snapshot, observed->baseline);
	weir_put_object(result, "totals");
	weir_put(result, "undercounts", json_array());
	weir_collect_jobs(&c, weir_put_object(result, "jobs"));
	put_events(&c, weir_put_object(result, "events"));
	weir_put(result, "warnings", c.warnings);
	if (observed->spec->lab.exact_count > 0)
		put_exact(observed->snapshot, weir_put_object(result, "exact"));
	weir_collect_nodes(&c, weir_put_object(result, "nodes"));
	if (observed->peers != NULL)
		weir_put(result, "peers", json_incref(observed->peers));
	put_totals(&c, result);
	weir_collect_late_pauses(&c);
	weir_collect_bottleneck(&c, weir_put_object(result, "bottleneck"));
	weir_collect_causes(&c, result);
	put_tester(&c, weir_put_object(result, "tester"));
	if (audit != NULL)
		weir_put(result, "audit",
			 json_pack("{s:b, s:b, s:b}", "frames", audit->frames, "cells",
				   audit->cells, "mbufs", audit->mbufs));
	put_log(&c, result);
	weir_put(
		result, "series",
		weir_series_json(observed->series, &observed->spec->profile, observed->elapsed_ps));
	weir_uplinks_add(result, &observed->spec->lab);
	weir_put(result, "lab", json_incref(observed->spec->lab_settings));
	if (observed->switch_process != NULL)
		weir_switch_process_describe(result, observed->switch_process);
	if (observed->spec->profile_settings != NULL)
		weir_put(result, "profile", json_incref(observed->spec->profile_settings));
	put_data_files(&c, weir_put_object(result, "data_files"));
	return result;
}

json_t *weir_result_collect_nodes(const struct weir_observed *observed)
{
	struct weir_collector c = {.observed = observed, .shortfalls = json_array()};
	json_t *result = json_object();

	weir_collect_nodes(&c, weir_put_object(result, "nodes"));
	json_decref(c.shortfalls);
	return result;
}
