/* SPDX-License-Identifier: BSD-3-Clause */
#include "result/findings.h"

#include <glib.h>
#include <math.h>
#include <stdarg.h>
#include <string.h>

#include "result/flat.h"
#include "result/put.h"
#include "result/value.h"
#include "stats/log.h"

#define MAX_PORTS 3
#define MAX_JOBS 24
/* A link that was idle for most of the run did not set its pace. */
#define HOT_UTILIZATION 0.5
/* A flow is slow below this share of its job's fastest. */
#define SLOW_SHARE 0.9
/* A tuning's winner that does this much worse on fresh seeds has had luck. */
#define NOTABLE_LOSS 0.005
#define SHELL_SAFE "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.,=%/:+"

/* Adds to the text of the last finding. If `topic` is not NULL, it begins a new one first. */
__attribute__((format(printf, 3, 4))) static void say(json_t *findings, const char *topic,
						      const char *format, ...)
{
	va_list args;

	if (topic != NULL)
		json_array_append_new(findings, json_pack("{s:s}", "topic", topic));
	va_start(args, format);

	g_autofree char *more = g_strdup_vprintf(format, args);
	json_t *last = json_array_get(findings, json_array_size(findings) - 1);

	va_end(args);
	weir_put(last, "text", json_sprintf("%s%s", weir_result_text(last, "text"), more));
}

static void find_causes(json_t *findings, const json_t *causes)
{
	for (size_t i = 0; i < json_array_size(causes); i++)
		say(findings, "Cause", "%s", weir_result_text(json_array_get(causes, i), "text"));
}

static void find_mismatches(json_t *findings, json_t *ports)
{
	const char *name, *feature_name;
	json_t *port, *feature;
	size_t count = 0;

	json_object_foreach(ports, name, port) {
		json_t *features = json_object_get(json_object_get(port, "lldp"), "dcbx");

		json_object_foreach(features, feature_name, feature) {
			if (strcmp(weir_result_text(feature, "state"), "mismatch") == 0 &&
			    count++ < MAX_PORTS)
				say(findings, "DCBX", "%s has a mismatch in %s: %s", name,
				    feature_name, weir_result_text(feature, "reason"));
		}
	}
	if (count > MAX_PORTS)
		say(findings, NULL, "; other mismatches: %zu", count - MAX_PORTS);
}

/* The first port at which BFD or LACP is not up, and how many more there are. */
static void find_ports_down(json_t *findings, json_t *ports, const char *topic, const char *key)
{
	size_t count = 0;
	const char *name;
	json_t *port;

	json_object_foreach(ports, name, port) {
		const json_t *status = json_object_get(port, key);

		if (status != NULL && strcmp(weir_result_text(status, "state"), "up") != 0 &&
		    count++ == 0)
			say(findings, topic, "not up at %s", name);
	}
	if (count > 1)
		say(findings, NULL, ", nor at %zu more port%s", count - 1, count > 2 ? "s" : "");
}

static void find_links(json_t *findings, const json_t *links)
{
	for (size_t i = 0; i < MAX_PORTS; i++) {
		const json_t *link = json_array_get(links, i);

		if (weir_result_real(link, "utilization") < HOT_UTILIZATION)
			return;
		say(findings, "Hottest", "%s", weir_result_text(link, "port"));
		if (json_is_string(json_object_get(link, "to")))
			say(findings, NULL, " to %s", weir_result_text(link, "to"));
		say(findings, NULL, ": %.1f%% busy", 100 * weir_result_real(link, "utilization"));
		if (weir_result_real(link, "peak_queue_bytes") > 0)
			say(findings, NULL, ", peak queue %s", WEIR_SHOW(link, "peak_queue_bytes"));
	}
}

static void find_origins(json_t *findings, const json_t *origins)
{
	const size_t count = json_array_size(origins);

	for (size_t i = 0; i < count && i < MAX_PORTS; i++) {
		const json_t *origin = json_array_get(origins, i);
		const bool host = strcmp(weir_result_text(origin, "kind"), "host") == 0;

		say(findings, "Pauses", "%s %s %s", WEIR_SHOW(origin, "pauses"),
		    host ? "sent by host" : "from congestion at", weir_result_text(origin, "port"));
		if (json_is_number(json_object_get(origin, "priority")))
			say(findings, NULL, ", priority %s", WEIR_SHOW(origin, "priority"));
		if (weir_result_real(origin, "relaying_ports") > 0)
			say(findings, NULL, ", relayed by %s port%s",
			    WEIR_SHOW(origin, "relaying_ports"),
			    weir_result_real(origin, "relaying_ports") > 1 ? "s" : "");
	}
	if (count > MAX_PORTS)
		say(findings, NULL, "; other sources of pauses: %zu", count - MAX_PORTS);
}

static void find_credit_waits(json_t *findings, const json_t *waits)
{
	for (size_t i = 0; i < json_array_size(waits) && i < MAX_PORTS; i++) {
		const json_t *wait = json_array_get(waits, i);

		say(findings, "Credit", "%s waited %s for credit from %s, priority %s",
		    weir_result_text(wait, "port"), WEIR_SHOW(wait, "credit_wait_s"),
		    weir_result_text(wait, "to"), WEIR_SHOW(wait, "priority"));
		if (json_is_number(json_object_get(wait, "allowed_bps")))
			say(findings, NULL, "; that amount of credit allows only %s",
			    WEIR_SHOW(wait, "allowed_bps"));
	}
}

static void find_trimming(json_t *findings, const json_t *result)
{
	const json_t *totals = json_object_get(result, "totals");

	if (weir_result_count(totals, "trimmed_frames") == 0)
		return;

	json_auto_t *ports = weir_flat_ports(result);
	const char *name, *most_name = NULL;
	json_int_t most = 0, drops = 0;
	json_t *port;

	json_object_foreach(ports, name, port) {
		drops += weir_result_count(port, "trimmed_drops");
		if (weir_result_count(port, "trimmed_frames") > most) {
			most = weir_result_count(port, "trimmed_frames");
			most_name = name;
		}
	}
	say(findings, "Trimmed", "%s frames", WEIR_SHOW(totals, "trimmed_frames"));
	if (most_name != NULL)
		say(findings, NULL, ", %lld of them at %s", most, most_name);
	if (drops > 0)
		say(findings, NULL, "; %lld were then dropped at the port that trimmed them",
		    drops);
}

static void find_slowest(json_t *findings, json_t *jobs)
{
	size_t lines = 0;
	const char *name;
	json_t *job;

	json_object_foreach(jobs, name, job) {
		const json_t *flow = json_array_get(json_object_get(job, "slowest_flows"), 0);
		const json_t *rank = json_array_get(json_object_get(job, "slowest_ranks"), 0);

		/* Requests and responses are not meant to be alike, nor are different groups. */
		if (flow == NULL || json_object_get(job, "groups") != NULL ||
		    strcmp(weir_result_text(job, "pattern"), "rpc") == 0 ||
		    weir_result_real(flow, "goodput_bps") >=
			    SLOW_SHARE * weir_result_real(job, "fastest_flow_bps") ||
		    lines++ >= MAX_JOBS)
			continue;
		say(findings, "Slowest", "job %s: flow %s to %s at %s (fastest flow %s)", name,
		    weir_result_text(flow, "from"), weir_result_text(flow, "to"),
		    WEIR_SHOW(flow, "goodput_bps"), WEIR_SHOW(job, "fastest_flow_bps"));
		if (weir_result_real(flow, "paused_s") > 0)
			say(findings, NULL, ", paused for %s", WEIR_SHOW(flow, "paused_s"));
		if (rank != NULL)
			say(findings, NULL, "; rank %s took %s", weir_result_text(rank, "rank"),
			    WEIR_SHOW(rank, "time_s"));
	}
	if (lines > MAX_JOBS)
		say(findings, "Slowest", "other jobs with a slow flow: %zu", lines - MAX_JOBS);
}

/* What a replay did not send as it was captured. */
static void find_replays(json_t *findings, json_t *jobs)
{
	const char *name;
	json_t *job;

	json_object_foreach(jobs, name, job) {
		const json_t *capture = json_object_get(job, "capture");

		if (capture == NULL)
			continue;
		say(findings, "Replay", "job %s loaded %s of the capture's %s frames", name,
		    WEIR_SHOW(capture, "loaded_frames"), WEIR_SHOW(capture, "frames"));
		if (weir_result_real(capture, "skipped_frames") > 0)
			say(findings, NULL, ", %s skipped", WEIR_SHOW(capture, "skipped_frames"));
		if (weir_result_real(capture, "duplicate_frames") > 0)
			say(findings, NULL, ", %s duplicates left out",
			    WEIR_SHOW(capture, "duplicate_frames"));
		if (weir_result_real(capture, "padded_frames") > 0)
			say(findings, NULL, ", %s padded with zeros",
			    WEIR_SHOW(capture, "padded_frames"));
		if (json_is_true(json_object_get(capture, "cut_off")))
			say(findings, NULL, "; the file is cut off after them");
	}
}

static void find_balance(json_t *findings, json_t *nodes)
{
	const json_t *worst = NULL;
	const char *name, *worst_name = NULL;
	json_t *node;

	json_object_foreach(nodes, name, node) {
		const json_t *balance = json_object_get(node, "balance");

		if (weir_result_real(balance, "ports") > 1 &&
		    weir_result_real(balance, "max_over_mean") >
			    weir_result_real(worst, "max_over_mean")) {
			worst = balance;
			worst_name = name;
		}
	}
	if (worst == NULL)
		return;
	say(findings, "Balance",
	    "least even at %s: the busiest port carried %s times its share, fairness %s",
	    worst_name, WEIR_SHOW(worst, "max_over_mean"), WEIR_SHOW(worst, "fairness"));
	if (weir_result_real(worst, "flowlets") > 0)
		say(findings, NULL, ", flowlets %s", WEIR_SHOW(worst, "flowlets"));
}

static void find_exact(json_t *findings, const json_t *exact)
{
	const json_t *never = json_object_get(exact, "never_fired");

	if (exact == NULL)
		return;
	say(findings, "Exact",
	    json_array_size(never) == 0 ? "every exact rule at these ports fired" : "never fired:");
	for (size_t i = 0; i < json_array_size(never); i++)
		say(findings, NULL, "%s %s", i > 0 ? "," : "",
		    json_string_value(json_array_get(never, i)) ?: "");
}

static void find_warnings(json_t *findings, const json_t *warnings)
{
	for (size_t i = 0; i < json_array_size(warnings); i++) {
		say(findings, "Warning", "%s",
		    json_string_value(json_array_get(warnings, i)) ?: "");
	}
}

/* What the watchers could not keep. */
static void find_unwatched(json_t *findings, const json_t *result, json_t *ports)
{
	const json_t *counts = json_object_get(json_object_get(result, "log"), "counts");
	json_int_t aged_flows = 0, untracked_frames = 0;
	const char *name;
	json_t *port;

	json_object_foreach(ports, name, port) {
		aged_flows += weir_result_count(json_object_get(port, "qps"), "aged_flows");
		untracked_frames +=
			weir_result_count(json_object_get(port, "qps"), "untracked_frames");
	}
	if (weir_result_count(counts, "microburst") > WEIR_LOG_KEPT)
		say(findings, "Bursts",
		    "the log counts %s microbursts, and keeps only the first %d",
		    WEIR_SHOW(counts, "microburst"), WEIR_LOG_KEPT);
	if (aged_flows > 0)
		say(findings, "Flows", "%lld flows aged out, and count only in their ports' totals",
		    aged_flows);
	if (untracked_frames > 0)
		say(findings, "Flows", "the PSNs of %lld frames could not be checked",
		    untracked_frames);
}

/* How the `weir switch` that a `weir gen` ran against differed from the generator's own lab. */
static void find_other_switch(json_t *findings, const json_t *description)
{
	const json_int_t changes = weir_result_count(description, "changes");
	const char *path;
	json_t *value;
	size_t index;

	json_object_foreach(json_object_get(description, "settings"), path, value) {
		g_autofree char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(9));

		if (json_is_null(value))
			say(findings, "Switch", "%s is not set", path);
		else
			say(findings, "Switch", "%s = %s", path, text);
	}
	json_array_foreach(json_object_get(description, "faults"), index, value)
		say(findings, "Switch", "runs with --fault %s", json_string_value(value) ?: "");
	json_array_foreach(json_object_get(description, "shut_ports"), index, value)
		say(findings, "Switch", "%s is shut down", json_string_value(value) ?: "");
	if (changes > 0)
		say(findings, "Switch", "was changed during the run, %lld time%s", changes,
		    changes == 1 ? "" : "s");
}

static void find_tuning_goal(json_t *findings, const json_t *tuning)
{
	const json_t *objective = json_object_get(tuning, "objective"), *trial;
	const json_t *trials = json_object_get(tuning, "trials");
	const size_t profiles = json_array_size(json_object_get(tuning, "profiles"));
	size_t index, feasible = 0;

	json_array_foreach(trials, index, trial)
		feasible += json_is_true(json_object_get(trial, "feasible"));
	say(findings, "Goal", "%s %s", weir_result_text(objective, "goal"),
	    weir_result_text(objective, "path"));
	if (profiles > 1)
		say(findings, NULL, ", the %s of %zu profiles",
		    weir_result_text(objective, "combine"), profiles);
	say(findings, NULL, "; %zu of %zu trials passed", feasible, json_array_size(trials));
}

static const char *objective_path(const json_t *tuning)
{
	return weir_result_text(json_object_get(tuning, "objective"), "path");
}

static void find_tuned_figures(json_t *findings, const json_t *tuning, const json_t *best)
{
	const char *path = objective_path(tuning);
	const json_t *baseline = json_object_get(tuning, "baseline");
	char text[WEIR_QUANTITY_BYTES];

	say(findings, "Found", "%s in trial %lld%s",
	    weir_result_format(path, json_object_get(best, "objective"), text),
	    weir_result_count(best, "trial"),
	    json_is_true(json_object_get(best, "feasible")) ? "" : " (fail)");
	if (json_is_object(baseline))
		say(findings, NULL, "; the original settings gave %s (%s)",
		    weir_result_format(path, json_object_get(baseline, "objective"), text),
		    weir_result_text(baseline, "verdict"));
}

/* Says so if the figure that won was better than those of the fresh seeds. */
static void find_tuned_luck(json_t *findings, const json_t *tuning, const json_t *best)
{
	const double found = weir_result_real(best, "objective");
	const double rise = (weir_result_real(best, "confirmed_objective") - found) / fabs(found);
	const char *goal = weir_result_text(json_object_get(tuning, "objective"), "goal");
	const double loss = strcmp(goal, "maximize") == 0 ? -rise : rise;

	if (isfinite(loss) && loss >= NOTABLE_LOSS)
		say(findings, NULL,
		    ", which is %.1f%% worse than in the search, so expect this figure",
		    100 * loss);
}

/* The first finalist is the best trial, and stays so unless another passes. */
static bool failed_on_fresh_seeds(const json_t *tuning, const json_t *best)
{
	const json_t *first = json_array_get(json_object_get(tuning, "confirmations"), 0);

	return !json_is_true(json_object_get(best, "confirmed")) &&
	       strcmp(weir_result_text(first, "verdict"), "fail") == 0;
}

static void find_confirmation(json_t *findings, const json_t *tuning, const json_t *best)
{
	const json_t *confirmations = json_object_get(tuning, "confirmations");
	const size_t finalists = json_array_size(confirmations);
	const size_t seeds = json_array_size(
		json_object_get(json_array_get(confirmations, finalists - 1), "repeats"));
	char text[WEIR_QUANTITY_BYTES];

	if (!json_is_true(json_object_get(best, "confirmed"))) {
		say(findings, "Confirm", "%s",
		    failed_on_fresh_seeds(tuning, best) ? "the best trial failed on a fresh seed, "
							  "so do not rely on these settings"
							: "the best trial was not confirmed on "
							  "fresh seeds, so its figure may be luck");
		return;
	}
	say(findings, "Confirm", "the best trial passed on %zu fresh seed%s, with %s on average",
	    seeds, seeds == 1 ? "" : "s",
	    weir_result_format(objective_path(tuning), json_object_get(best, "confirmed_objective"),
			       text));
	find_tuned_luck(findings, tuning, best);
	if (finalists > 1)
		say(findings, NULL, "; %zu earlier finalist%s failed this check", finalists - 1,
		    finalists == 2 ? "" : "s");
}

/* As a shell would take them. */
static void find_tuned_overrides(json_t *findings, const json_t *best, const char *topic)
{
	const json_t *set = json_object_get(best, "set");

	for (size_t i = 0; i < json_array_size(set); i++) {
		const char *override = json_string_value(json_array_get(set, i)) ?: "";
		g_autofree char *quoted = g_shell_quote(override);

		say(findings, i == 0 ? topic : NULL, "%s--set %s", i == 0 ? "" : " ",
		    override[strspn(override, SHELL_SAFE)] == '\0' ? override : quoted);
	}
}

static void find_tuning(json_t *findings, const json_t *tuning)
{
	const json_t *best = json_object_get(tuning, "best");
	const json_t *notes = json_object_get(tuning, "notes");

	if (!json_is_object(tuning))
		return;
	find_tuning_goal(findings, tuning);
	if (json_is_object(best)) {
		const bool is_feasible = json_is_true(json_object_get(best, "feasible"));

		find_tuned_figures(findings, tuning, best);
		if (is_feasible)
			find_confirmation(findings, tuning, best);
		find_tuned_overrides(
			findings, best,
			is_feasible && !failed_on_fresh_seeds(tuning, best) ? "Best" : "Closest");
	}
	for (size_t i = 0; i < json_array_size(notes); i++)
		say(findings, "Note", "%s", json_string_value(json_array_get(notes, i)) ?: "");
}

json_t *weir_findings(json_t *result)
{
	const json_t *bottleneck = json_object_get(result, "bottleneck");
	json_auto_t *ports = weir_flat_ports(result);
	json_t *findings = json_array();

	find_causes(findings, json_object_get(result, "causes"));
	find_tuning(findings, json_object_get(result, "tuning"));
	find_mismatches(findings, ports);
	find_ports_down(findings, ports, "BFD", "bfd");
	find_ports_down(findings, ports, "LACP", "lacp");
	find_exact(findings, json_object_get(result, "exact"));
	find_links(findings, json_object_get(bottleneck, "hottest_links"));
	find_origins(findings, json_object_get(bottleneck, "pause_origins"));
	find_credit_waits(findings, json_object_get(bottleneck, "credit_waits"));
	find_trimming(findings, result);
	find_slowest(findings, json_object_get(result, "jobs"));
	find_replays(findings, json_object_get(result, "jobs"));
	find_balance(findings, json_object_get(result, "nodes"));
	find_unwatched(findings, result, ports);
	find_other_switch(findings, json_object_get(result, "switch"));
	find_warnings(findings, json_object_get(result, "warnings"));
	return findings;
}
