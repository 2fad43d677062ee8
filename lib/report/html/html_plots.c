/* SPDX-License-Identifier: BSD-3-Clause */
/* The plots of a run that need no script: its latencies, its bus bandwidths and the load of its
 * links. */
#include <glib.h>

#include "report/html/explorer.h"
#include "report/html/html_parts.h"
#include "report/html/plot.h"

#define MAX_BARS 12
#define MAX_SIZES 64

/* It shows the same jobs as the series, in the same order, so that each keeps its colour. */
static void put_latency(const struct weir_run_plots *plots, FILE *out)
{
	static const char *const names[] = {"min", "p50", "p95", "p99", "p99.9", "p99.99", "max"};
	static const char *const keys[] = {"min_s",  "p50_s",	"p95_s", "p99_s",
					   "p999_s", "p9999_s", "max_s"};
	struct weir_plot plot = {
		.title = "Latency",
		.note = json_object_size(plots->jobs) > WEIR_PLOT_COLOURS
				? "One way, of the eight jobs that delivered most"
				: "One way, from a frame's first bit out to its last bit in",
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

void weir_run_plots_write(const struct weir_run_plots *plots, FILE *out)
{
	const char *name;
	json_t *job;

	fputs("\n<div class=\"plots\">", out);
	put_latency(plots, out);
	json_object_foreach(plots->jobs, name, job)
		put_sizes(name, json_object_get(job, "sizes"), out);
	put_link_load(plots->ports, out);
	fputs("</div>", out);
}
