/* SPDX-License-Identifier: BSD-3-Clause */
/* The plots of a run: its series, its latencies and the load of its links. */
#include <glib.h>

#include "report/html/html_parts.h"
#include "report/html/plot.h"
#include "report/html/run_plots.h"
#include "result/flat.h"

#define MAX_BARS 12
#define MAX_SIZES 64

struct time_plot {
	const char *title;
	const char *note;
	const char *key; /* in the series */
	const char *if_zero;
	const char *lab_name; /* of the lab's own line, or NULL to leave it out */
	const char *list; /* "ports" or "jobs", for a line each; or NULL */
	const char *share_key; /* the unit of a time that is divided by its interval; or NULL */
};

static const struct time_plot time_plots[] = {
	{"Queue depth", "The peak within each interval", "peak_queue_bytes", .list = "ports",
	 .lab_name = "deepest port", .if_zero = "Nothing was queued."},
	{"ECN marks", "Frames marked in each interval", "ecn_marked_frames", .list = "ports",
	 .lab_name = "whole lab", .if_zero = "No frame was marked."},
	{"Ports paused", "How many ports PFC held at once, on average", "paused_s",
	 .share_key = "ports", .lab_name = "whole lab", .if_zero = "No port was paused."},
	{"Time paused", "The share of each interval, at the busiest ports", "paused_s",
	 .share_key = "share", .list = "ports"},
	{"Throughput", "Sent on the wire, summed over the ports at the lab's edge", "tx_bps",
	 .lab_name = "whole lab", .if_zero = "Nothing was sent."},
	{"Throughput by port", "Sent on the wire by the busiest ports", "tx_bps", .list = "ports"},
	{"Goodput by job", "Payload delivered", "goodput_bps", .list = "jobs"},
};

static void add_values(struct weir_plot *plot, const struct weir_run_plots *plots,
		       const json_t *values, bool as_share)
{
	const size_t count = json_array_size(values);
	const double interval_s = weir_html_real(json_object_get(plots->series, "interval_s"));

	for (size_t i = 0; i < count; i++) {
		const double start_s = plots->start_s + (double)i * interval_s;
		const double length_s = i + 1 < count ? interval_s : plots->end_s - start_s;
		const double value =
			weir_html_real(json_array_get(values, i)) / (as_share ? length_s : 1);

		weir_plot_point(plot, start_s, value);
		if (i + 1 == count)
			weir_plot_point(plot, plots->end_s, value);
	}
}

static bool is_all_zeros(const json_t *values)
{
	for (size_t i = 0; i < json_array_size(values); i++) {
		if (json_number_value(json_array_get(values, i)) != 0)
			return false;
	}
	return true;
}

static void put_time_plot(const struct time_plot *kind, const struct weir_run_plots *plots,
			  FILE *out)
{
	const json_t *lab = json_object_get(json_object_get(plots->series, "lab"), kind->key);
	const json_t *list = json_object_get(plots->series, kind->list ?: "");
	const bool as_share = kind->share_key != NULL;
	struct weir_plot plot = {
		.title = kind->title,
		.note = kind->note,
		.if_zero = kind->if_zero,
		.x_key = "time_s",
		.y_key = kind->share_key ?: kind->key,
	};
	const json_t *entry;
	size_t index;

	if (kind->lab_name != NULL) {
		weir_plot_line(&plot, kind->lab_name, WEIR_STROKE_AREA, 0);
		add_values(&plot, plots, lab, as_share);
	}
	json_array_foreach(list, index, entry) {
		const json_t *values = json_object_get(entry, kind->key);
		const char *name = json_string_value(json_object_get(entry, "port"))
					   ?: weir_result_text(entry, "job");

		if (!is_all_zeros(values) &&
		    weir_plot_line(&plot, name, WEIR_STROKE_STEPS, (unsigned int)index + 1))
			add_values(&plot, plots, values, as_share);
	}
	if (plot.line_count > 0)
		weir_plot_write(&plot, out);
}

/* It shows the same jobs as the series, in the same order, so that each keeps its colour. */
static void put_latency(const struct weir_run_plots *plots, FILE *out)
{
	static const char *const names[] = {"min", "p50", "p95", "p99", "p99.9", "p99.99", "max"};
	static const char *const keys[] = {"min_s",  "p50_s",	"p95_s", "p99_s",
					   "p999_s", "p9999_s", "max_s"};
	struct weir_plot plot = {
		.title = "Latency",
		.note = "One way, from a frame's first bit out to its last bit in",
		.y_key = "latency_s",
		.x_names = names,
		.x_name_count = WEIR_DIM(names),
		.may_be_logarithmic = true,
	};
	const json_t *entry;
	size_t index;

	json_array_foreach(json_object_get(plots->series, "jobs"), index, entry) {
		const char *name = weir_result_text(entry, "job");
		const json_t *job = json_object_get(plots->jobs, name);
		const json_t *latency = json_object_get(job, "latency");

		if (!weir_plot_line(&plot, name, WEIR_STROKE_JOINED_DOTS, (unsigned int)index + 1))
			break;
		for (unsigned int i = 0; i < WEIR_DIM(keys); i++)
			weir_plot_point(&plot, i,
					weir_html_real(json_object_get(latency, keys[i])));
	}
	if (plot.line_count > 0)
		weir_plot_write(&plot, out);
}

/* Of a collective that was run at several sizes. */
static void put_sizes(const char *name, const json_t *sizes, FILE *out)
{
	char texts[MAX_SIZES][WEIR_QUANTITY_BYTES];
	const char *names[MAX_SIZES];
	struct weir_plot plot = {
		.title = name,
		.note = "Bus bandwidth, against the collective's size",
		.y_key = "busbw_bps",
		.x_names = names,
		.x_name_count = MIN(json_array_size(sizes), WEIR_DIM(names)),
	};

	weir_plot_line(&plot, "", WEIR_STROKE_JOINED_DOTS, 1);
	for (unsigned int i = 0; i < plot.x_name_count; i++) {
		const json_t *row = json_array_get(sizes, i);

		names[i] = weir_result_format("size_bytes", json_object_get(row, "size_bytes"),
					      texts[i]);
		weir_plot_point(&plot, i, weir_html_real(json_object_get(row, "busbw_bps")));
	}
	if (plot.x_name_count > 1)
		weir_plot_write(&plot, out);
}

struct bar {
	const char *port;
	double load;
};

/* Keeps `bars` in falling order. */
static void offer_bar(struct bar bars[MAX_BARS], struct bar bar)
{
	for (unsigned int i = 0; i < MAX_BARS; i++) {
		if (bar.load > bars[i].load) {
			memmove(&bars[i + 1], &bars[i], (MAX_BARS - i - 1) * sizeof(*bars));
			bars[i] = bar;
			return;
		}
	}
}

static void put_link_load(json_t *ports, FILE *out)
{
	struct bar bars[MAX_BARS] = {0};
	const char *name;
	json_t *port;

	json_object_foreach(ports, name, port)
		offer_bar(bars, (struct bar){name, weir_result_real(port, "utilization")});
	if (bars[0].port == NULL)
		return;
	weir_plot_begin_figure("Link load",
			       "The share of the time that the busiest ports spent sending", out);
	fputs("<div class=\"bars\">", out);
	for (unsigned int i = 0; i < MAX_BARS && bars[i].port != NULL; i++) {
		weir_html_element("span", bars[i].port, out);
		fprintf(out, "<svg><rect height=\"100%%\" width=\"%.1f%%\"/></svg><b>%.1f%%</b>",
			100 * fmin(bars[i].load, 1), 100 * bars[i].load);
	}
	fputs("</div></figure>", out);
}

/* A stall of weir's own looks like one of the network's. */
static void warn_of_stalls(const json_t *result, double interval_s, FILE *out)
{
	const char *const key = "tester.longest_poll_gap_s";
	const double slowdown = weir_html_real(json_object_get(result, "slowdown"));

	if (weir_html_real(weir_column_value(result, key)) / slowdown > interval_s &&
	    !json_is_true(weir_column_value(result, "tester.lockstep"))) {
		fputs("<p class=\"note\">weir went up to ", out);
		weir_html_member(result, key, out);
		fputs(" of the wall clock between two polls, so a gap in these plots may be its "
		      "own.</p>",
		      out);
	}
}

void weir_run_plots_write(const struct weir_run_plots *plots, FILE *out)
{
	const char *name;
	json_t *job;

	fputs("<div class=\"plots\">", out);
	for (size_t i = 0; i < WEIR_DIM(time_plots); i++)
		put_time_plot(&time_plots[i], plots, out);
	put_latency(plots, out);
	json_object_foreach(plots->jobs, name, job)
		put_sizes(name, json_object_get(job, "sizes"), out);
	put_link_load(plots->ports, out);
	fputs("</div>", out);
}

void weir_html_run_plots(const json_t *result, FILE *out)
{
	json_t *series = json_object_get(result, "series");
	json_auto_t *ports = weir_flat_ports(result);

	if (series == NULL)
		return;
	fputs("\n<section><h2>The run <small>in intervals of ", out);
	weir_html_member(series, "interval_s", out);
	fputs("</small></h2>", out);
	warn_of_stalls(result, weir_html_real(json_object_get(series, "interval_s")), out);
	weir_run_plots_write(
		&(struct weir_run_plots){0, weir_html_real(json_object_get(result, "elapsed_s")),
					 series, json_object_get(result, "jobs"), ports},
		out);
	fputs("</section>", out);
}
