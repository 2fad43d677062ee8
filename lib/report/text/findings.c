/* SPDX-License-Identifier: BSD-3-Clause */
#include "report/text/findings.h"

#include <stdarg.h>
#include <string.h>

#include "base/macros.h"
#include "report/text/columns.h"
#include "result/value.h"
#include "text/escape.h"

#define MAX_LINES 3
/* A link that was idle for most of the run did not set its pace. */
#define HOT_UTILIZATION 0.5
/* A flow is slow below this share of its job's fastest. */
#define SLOW_SHARE 0.9

/* A value in its key's unit. The text lasts until the end of the block. */
#define SHOW(object, key) \
	weir_result_format((key), json_object_get((object), (key)), (char[WEIR_QUANTITY_BYTES]){0})

struct page {
	FILE *out;
	const char *heading; /* of the last line, or NULL */
};

__attribute__((format(printf, 2, 3))) static void say(struct page *page, const char *format, ...)
{
	char text[512];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	weir_put_text(text, page->out);
}

static void begin_line(struct page *page, const char *heading)
{
	const bool repeats = page->heading != NULL && strcmp(page->heading, heading) == 0;

	fprintf(page->out, "%s%-9s", page->heading != NULL ? "\n" : "", repeats ? "" : heading);
	page->heading = heading;
}

static void write_links(struct page *page, const json_t *links)
{
	for (size_t i = 0; i < MAX_LINES; i++) {
		const json_t *link = json_array_get(links, i);

		if (weir_result_real(link, "utilization") < HOT_UTILIZATION)
			return;
		begin_line(page, "Hottest");
		say(page, "%s", weir_result_text(link, "port"));
		if (json_is_string(json_object_get(link, "to")))
			say(page, " to %s", weir_result_text(link, "to"));
		say(page, ": %.1f%% busy", 100 * weir_result_real(link, "utilization"));
		if (weir_result_real(link, "peak_queue_bytes") > 0)
			say(page, ", peak queue %s", SHOW(link, "peak_queue_bytes"));
	}
}

static void write_origins(struct page *page, const json_t *origins)
{
	const size_t count = json_array_size(origins);

	for (size_t i = 0; i < count && i < MAX_LINES; i++) {
		const json_t *origin = json_array_get(origins, i);
		const bool host = strcmp(weir_result_text(origin, "kind"), "host") == 0;

		begin_line(page, "Pauses");
		say(page, "%s %s %s", SHOW(origin, "pauses"),
		    host ? "sent by host" : "from congestion at", weir_result_text(origin, "port"));
		if (json_is_number(json_object_get(origin, "priority")))
			say(page, ", priority %s", SHOW(origin, "priority"));
		if (weir_result_real(origin, "relaying_ports") > 0)
			say(page, ", relayed by %s port%s", SHOW(origin, "relaying_ports"),
			    weir_result_real(origin, "relaying_ports") > 1 ? "s" : "");
	}
	if (count > MAX_LINES)
		say(page, "; other origins: %zu", count - MAX_LINES);
}

static void write_slowest(struct page *page, json_t *jobs)
{
	size_t lines = 0;
	const char *name;
	json_t *job;

	json_object_foreach(jobs, name, job) {
		const json_t *flow = json_array_get(json_object_get(job, "slowest_flows"), 0);
		const json_t *rank = json_array_get(json_object_get(job, "slowest_ranks"), 0);

		/* Requests and responses are not meant to be alike. */
		if (flow == NULL || strcmp(weir_result_text(job, "pattern"), "rpc") == 0 ||
		    weir_result_real(flow, "goodput_bps") >=
			    SLOW_SHARE * weir_result_real(job, "fastest_flow_bps") ||
		    lines++ >= WEIR_MAX_ROWS)
			continue;
		begin_line(page, "Slowest");
		say(page, "%s: %s to %s at %s (fastest %s)", name, weir_result_text(flow, "from"),
		    weir_result_text(flow, "to"), SHOW(flow, "goodput_bps"),
		    SHOW(job, "fastest_flow_bps"));
		if (weir_result_real(flow, "paused_s") > 0)
			say(page, ", paused %s", SHOW(flow, "paused_s"));
		if (rank != NULL)
			say(page, "; rank %s took %s", weir_result_text(rank, "rank"),
			    SHOW(rank, "time_s"));
	}
}

/* What a replay did not send as it was captured. */
static void write_replays(struct page *page, json_t *jobs)
{
	const char *name;
	json_t *job;

	json_object_foreach(jobs, name, job) {
		const json_t *capture = json_object_get(job, "capture");

		if (capture == NULL)
			continue;
		begin_line(page, "Replay");
		say(page, "%s: %s of the capture's %s frames", name, SHOW(capture, "loaded_frames"),
		    SHOW(capture, "frames"));
		if (weir_result_real(capture, "skipped_frames") > 0)
			say(page, ", %s skipped", SHOW(capture, "skipped_frames"));
		if (weir_result_real(capture, "padded_frames") > 0)
			say(page, ", %s padded with zeros", SHOW(capture, "padded_frames"));
		if (json_is_true(json_object_get(capture, "cut_off")))
			say(page, "; the file is cut off after them");
	}
}

static void write_balance(struct page *page, json_t *nodes)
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
	begin_line(page, "Balance");
	say(page, "least even at %s: max over mean %s, fairness %s", worst_name,
	    SHOW(worst, "max_over_mean"), SHOW(worst, "fairness"));
	if (weir_result_real(worst, "flowlets") > 0)
		say(page, ", flowlets %s", SHOW(worst, "flowlets"));
}

static void write_exact(struct page *page, const json_t *exact)
{
	const json_t *never = json_object_get(exact, "never_fired");

	if (exact == NULL)
		return;
	begin_line(page, "Exact");
	say(page, json_array_size(never) == 0 ? "every rule at these ports fired" : "never fired:");
	for (size_t i = 0; i < json_array_size(never); i++)
		say(page, "%s %s", i > 0 ? "," : "", json_string_value(json_array_get(never, i)));
}

static void write_warnings(struct page *page, const json_t *warnings)
{
	for (size_t i = 0; i < json_array_size(warnings); i++) {
		begin_line(page, "Warning");
		say(page, "%s", json_string_value(json_array_get(warnings, i)) ?: "");
	}
}

int weir_findings_write(json_t *result, FILE *out, struct weir_error *err)
{
	static const struct weir_column event_columns[] = {
		{">at", "at_s"},
		{"happened", "happened"},
		{">lost", "lost_frames"},
		{">recovery", "recovery_s"},
	};
	const json_t *bottleneck = json_object_get(result, "bottleneck");
	struct page page = {.out = out};
	int status = weir_columns_write(json_object_get(result, "events"), "event", event_columns,
					WEIR_DIM(event_columns), out, err);

	write_exact(&page, json_object_get(result, "exact"));
	write_links(&page, json_object_get(bottleneck, "hottest_links"));
	write_origins(&page, json_object_get(bottleneck, "pause_origins"));
	write_slowest(&page, json_object_get(result, "jobs"));
	write_replays(&page, json_object_get(result, "jobs"));
	write_balance(&page, json_object_get(result, "nodes"));
	write_warnings(&page, json_object_get(result, "warnings"));
	if (page.heading != NULL)
		fputs("\n\n", out);
	return status;
}
