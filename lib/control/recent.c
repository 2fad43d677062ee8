/* SPDX-License-Identifier: BSD-3-Clause */
/* The recent past of a live run, copied from the workers for the plots of the live page. */
#include <glib.h>

#include "control/state.h"
#include "report/data/page_data.h"
#include "result/fields_json.h"
#include "result/put.h"
#include "result/series_json.h"
#include "result/value.h"
#include "stats/port_name.h"

/* Only this much of each worker's ring is shown, since the rest may be overwritten as we copy. */
#define SHOWN_OF_32 25
/* A worker is away from its links for as long as it takes to copy this much, or one interval. */
#define BYTES_AT_ONCE 32768
/* The page fetches its history every second. */
#define HISTORY_BYTES 1000000

/* Where the workers record one job. */
struct job_column {
	const struct weir_series *series;
	uint32_t job;
};

struct window {
	struct weir_live *live;
	const struct weir_series *source; /* of the ports */
	GArray *columns; /* of job_column: the jobs of every run */
	GArray *specs; /* of weir_job_spec, in the same order */
	struct weir_series copy; /* as if the run had been no longer than the window */
	uint32_t first; /* the workers' number for its first interval */
	uint32_t count;
	/* What the workers are now asked to copy. */
	uint32_t from, to;
	struct job_column job;
	struct weir_histogram *latencies; /* by worker */
};

static void read_count(void *context, struct weir_worker *worker)
{
	struct window *window = context;

	window->copy.parts[worker->index].count = window->source->recent[worker->index].count;
}

/* The window ends with the last interval that every worker has closed. */
static void choose_intervals(struct window *window)
{
	uint32_t end = UINT32_MAX;

	weir_live_ask_each(window->live, read_count, window);
	for (unsigned int w = 0; w < window->copy.part_count; w++)
		end = RTE_MIN(end, window->copy.parts[w].count);
	window->count = RTE_MIN(end, window->source->capacity * SHOWN_OF_32 / 32);
	window->first = end - window->count;
}

static struct weir_series_part empty_copy(const struct weir_series_part *ring, uint32_t count,
					  uint32_t job_count)
{
	const uint32_t column_count = ring->port_count + job_count;

	return (struct weir_series_part){
		.interval_ps = ring->interval_ps,
		.count = count,
		.port_count = ring->port_count,
		.column_count = column_count,
		.places = g_memdup2(ring->places, ring->port_count * sizeof(*ring->places)),
		.recorded = g_new0(struct weir_sample, column_count),
		.samples = g_new0(struct weir_sample, (size_t)count * column_count + 1),
	};
}

/* A job did nothing in an interval before its run began, or after it ended. */
static struct weir_sample job_sample(struct job_column column, unsigned int worker,
				     uint32_t interval)
{
	const struct weir_series *series = column.series;
	const struct weir_series_part *ring = &series->recent[worker];

	if (interval >= ring->count || ring->count - interval > series->capacity)
		return (struct weir_sample){0};
	return *weir_series_at(ring, interval % series->capacity, ring->port_count + column.job);
}

static void read_intervals(void *context, struct weir_worker *worker)
{
	const struct window *window = context;
	const struct weir_series_part *ring = &window->source->recent[worker->index];

	for (uint32_t t = window->from; t < window->to; t++) {
		struct weir_sample *row = weir_series_at(&window->copy.parts[worker->index], t, 0);

		memcpy(row, weir_series_at(ring, (window->first + t) % window->source->capacity, 0),
		       ring->port_count * sizeof(*row));
		for (unsigned int i = 0; i < window->columns->len; i++)
			row[ring->port_count + i] =
				job_sample(g_array_index(window->columns, struct job_column, i),
					   worker->index, window->first + t);
	}
}

static void add_up(const struct weir_series_part *part)
{
	for (uint32_t t = 0; t < part->count; t++) {
		for (uint32_t i = 0; i < part->column_count; i++)
			weir_sample_add(&part->recorded[i], weir_series_at(part, t, i));
	}
}

static void copy(struct window *window)
{
	const struct weir_series *source = window->source;
	struct weir_series_part *parts =
		g_aligned_alloc0(source->recent_count, sizeof(*parts), RTE_CACHE_LINE_SIZE);
	uint32_t columns = 1;

	window->copy = (struct weir_series){source->lab, .capacity = source->capacity,
					    .part_count = source->recent_count, .parts = parts};
	if (window->columns->len > 0)
		window->copy.workload =
			g_array_index(window->columns, struct job_column, 0).series->workload;
	choose_intervals(window);
	for (unsigned int w = 0; w < source->recent_count; w++) {
		parts[w] = empty_copy(&source->recent[w], window->count, window->columns->len);
		columns = RTE_MAX(columns, parts[w].column_count);
	}

	const uint32_t step = BYTES_AT_ONCE / sizeof(struct weir_sample) / columns ?: 1;

	for (; window->to < window->count; window->from = window->to) {
		window->to = RTE_MIN(window->from + step, window->count);
		weir_live_ask_each(window->live, read_intervals, window);
	}
	for (unsigned int w = 0; w < source->recent_count; w++)
		add_up(&parts[w]);
}

/* Adds the share of the time that each port of a part was sending, by "NODE.PORT". */
static void put_loads(json_t *ports, const struct weir_lab *lab,
		      const struct weir_series_part *part)
{
	for (uint32_t i = 0; i < part->port_count; i++) {
		json_auto_t *name = weir_port_name(lab, part->places[i]);
		const double speed_bps = (double)lab->ports[part->places[i]].speed_bps;

		weir_put_real(weir_put_object(ports, json_string_value(name)), "utilization",
			      8 * (double)part->recorded[i].bytes / speed_bps /
				      weir_seconds(part->count * part->interval_ps));
	}
}

static void read_latencies(void *context, struct weir_worker *worker)
{
	const struct window *window = context;

	window->latencies[worker->index] = *weir_workload_latencies(window->job.series->workload,
								    window->job.job, worker->index);
}

/* Adds each job that the series shows, with its latency. That is since the start of the run. */
static void put_jobs(json_t *jobs, const json_t *series, struct window *window)
{
	const json_t *entry;
	size_t index;

	window->latencies = g_new(struct weir_histogram, window->copy.part_count);
	json_array_foreach(json_object_get(series, "jobs"), index, entry) {
		const char *name = weir_result_text(entry, "job");
		unsigned int at = 0;

		while (strcmp(g_array_index(window->specs, struct weir_job_spec, at).name, name) !=
		       0)
			at++;
		window->job = g_array_index(window->columns, struct job_column, at);
		weir_live_ask_each(window->live, read_latencies, window);
		for (unsigned int w = 1; w < window->copy.part_count; w++)
			weir_histogram_merge(&window->latencies[0], &window->latencies[w]);
		weir_put_times(weir_put_object(jobs, name), "latency", &window->latencies[0]);
	}
	g_free(window->latencies);
}

static void add_columns(struct window *window, const struct weir_run *run)
{
	for (uint32_t i = 0; run->workload != NULL && i < run->profile->job_count; i++) {
		g_array_append_vals(window->columns, &(struct job_column){&run->series, i}, 1);
		g_array_append_vals(window->specs, &run->profile->jobs[i], 1);
	}
}

struct weir_run_plots weir_recent_plots(struct weir_control *control)
{
	struct weir_live *live = control->live;
	const GPtrArray *profiles = control->runtime->jobs.profiles;
	g_autoptr(GArray) columns = g_array_new(false, false, sizeof(struct job_column));
	g_autoptr(GArray) specs = g_array_new(false, false, sizeof(struct weir_job_spec));
	struct window window = {live, &live->network.run.series, .columns = columns,
				.specs = specs};

	add_columns(&window, &live->network.run);
	for (unsigned int i = 0; i < profiles->len; i++) {
		const struct weir_loaded_profile *loaded = profiles->pdata[i];

		if (loaded->run != NULL)
			add_columns(&window, &loaded->run->run);
	}
	copy(&window);

	const struct weir_profile all_jobs = {.jobs = (void *)specs->data, .job_count = specs->len};
	const uint64_t length_ps = window.count * window.copy.parts[0].interval_ps;
	const struct weir_run_plots plots = {
		.start_s = -weir_seconds(length_ps),
		.series = weir_series_json(&window.copy, &all_jobs, length_ps),
		.page = json_pack(
			"{s:o, s:o}", "wiring", weir_wiring_json(&live->spec->lab), "history",
			weir_history_json(&window.copy, &all_jobs, length_ps, HISTORY_BYTES)),
		.jobs = json_object(),
		.ports = json_object(),
	};

	put_jobs(plots.jobs, plots.series, &window);
	for (unsigned int w = 0; w < window.copy.part_count; w++)
		put_loads(plots.ports, &live->spec->lab, &window.copy.parts[w]);
	weir_series_free(&window.copy);
	return plots;
}
