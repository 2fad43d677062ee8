/* SPDX-License-Identifier: BSD-3-Clause */
/* Hands a run's data to the scripts, which draw its map, its history and its timelines. */
#include "report/html/explorer.h"

#include <glib.h>

#include "report/html/html_parts.h"
#include "result/flat.h"
#include "result/put.h"

/* These characters occur only within JSON's strings, where they could end the element. */
static int put_escaped(const char *text, size_t length, void *out)
{
	for (size_t i = 0; i < length; i++) {
		if (text[i] == '<' || text[i] == '>' || text[i] == '&')
			fprintf(out, "\\u%04x", text[i]);
		else
			putc_unlocked(text[i], out);
	}
	return 0;
}

void weir_explorer_write_place(FILE *out)
{
	fputs("\n<div id=\"explorer\" data-scripted=\"\"><noscript><p class=\"note\">The map and "
	      "the "
	      "plots over time need JavaScript. All else is here.</p></noscript></div>",
	      out);
}

/* A job's step is where its timeline opens. */
static json_t *steps_of(json_t *jobs)
{
	json_t *steps = json_object(), *job;
	const char *name;

	json_object_foreach(jobs, name, job)
		json_object_set(steps, name, json_object_get(job, "step_s"));
	return steps;
}

void weir_explorer_write(const struct weir_run_plots *plots, FILE *out)
{
	static const char *const keys[] = {"wiring", "history", "timelines"};
	json_auto_t *data = json_pack("{s:O*, s:O*, s:o}", "series", plots->series, "focus",
				      plots->focus, "steps_s", steps_of(plots->jobs));

	weir_put_real(data, "start_s", plots->start_s);
	weir_put_real(data, "end_s", plots->end_s);
	for (size_t i = 0; i < WEIR_DIM(keys); i++)
		json_object_set(data, keys[i], json_object_get(plots->page, keys[i]));
	weir_explorer_write_place(out);
	fputs("\n<script id=\"data\" type=\"application/json\">", out);
	json_dump_callback(data, put_escaped, out,
			   JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(9));
	fputs("</script>", out);
}

/* The ports that the causes name, and then the hottest. */
static json_t *focus_of(const json_t *result)
{
	json_t *focus = json_array(), *entry;
	size_t index;

	json_array_foreach(json_object_get(result, "causes"), index, entry)
		json_array_extend(focus, json_object_get(entry, "ports"));
	json_array_append(
		focus,
		json_object_get(
			json_array_get(weir_column_value(result, "bottleneck.hottest_links"), 0),
			"port"));
	return focus;
}

/* A stall of weir's own looks like one of the network's. */
static void warn_of_stalls(const json_t *result, FILE *out)
{
	const char *const key = "tester.longest_poll_gap_s";
	const double slowdown = weir_html_real(json_object_get(result, "slowdown"));
	const double interval_s = weir_html_real(weir_column_value(result, "series.interval_s"));

	if (weir_html_real(weir_column_value(result, key)) / slowdown > interval_s &&
	    !json_is_true(weir_column_value(result, "tester.lockstep"))) {
		fputs("<p class=\"note\">weir went up to ", out);
		weir_html_member(result, key, out);
		fputs(" of the wall clock between two polls, so a gap in these plots may be its "
		      "own.</p>",
		      out);
	}
}

void weir_html_run_plots(const json_t *result, FILE *out)
{
	if (!weir_html_has_series(result))
		return;

	const struct weir_run_plots plots = {
		.end_s = weir_result_real(result, "elapsed_s"),
		.series = json_incref(json_object_get(result, "series")),
		.page = json_incref(json_object_get(result, "page")),
		.focus = focus_of(result),
		.jobs = json_incref(json_object_get(result, "jobs")),
		.ports = weir_flat_ports(result),
	};

	warn_of_stalls(result, out);
	weir_explorer_write(&plots, out);
	weir_run_plots_write(&plots, out);
	weir_run_plots_free(&plots);
}
