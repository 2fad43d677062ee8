/* SPDX-License-Identifier: BSD-3-Clause */
/* The recent past of a live run, copied from the workers and put in the form of a result. */
#include "base/alloc.h"
#include "control/state.h"
#include "result/collector.h"

/* Of every 32 intervals in the workers' rings. The rest may be overwritten while we copy. */
#define SHOWN_OF_32 25
/* A worker is away from its links for as long as it takes to copy this much, or one interval. */
#define BYTES_AT_ONCE 32768

struct window {
	struct weir_live *live;
	const struct weir_series *source;
	struct weir_series copy; /* as if the run had been no longer than the window */
	uint32_t first; /* the workers' number for its first interval */
	uint32_t count;
	/* What the request in hand is about. */
	uint32_t from, to;
	uint32_t job;
	struct weir_histogram *latencies; /* by worker */
};

static void read_count(void *context, struct weir_worker *worker)
{
	struct window *window = context;

	window->copy.parts[worker->index].count = window->source->recent[worker->index].count;
}

/* It ends with the last interval that every worker has closed. */
static void place(struct window *window)
{
	uint32_t end = UINT32_MAX;

	weir_live_ask_each(window->live, read_count, window);
	for (unsigned int w = 0; w < window->copy.part_count; w++)
		end = RTE_MIN(end, window->copy.parts[w].count);
	window->count = RTE_MIN(end, window->source->capacity * SHOWN_OF_32 / 32);
	window->first = end - window->count;
}

static int allocate_part(struct weir_series_part *part, const struct weir_series_part *ring,
			 uint32_t count)
{
	*part = (struct weir_series_part){
		.interval_ps = ring->interval_ps,
		.count = count,
		.port_count = ring->port_count,
		.column_count = ring->column_count,
		.places = weir_alloc_lines(ring->port_count, sizeof(*part->places)),
		.recorded = weir_alloc_lines(ring->column_count, sizeof(*part->recorded)),
		.samples = weir_alloc_lines((size_t)count * ring->column_count,
					    sizeof(*part->samples)),
	};
	if (part->places == NULL || part->recorded == NULL || part->samples == NULL)
		return -ENOMEM;
	memcpy(part->places, ring->places, ring->port_count * sizeof(*part->places));
	return 0;
}

static void read_intervals(void *context, struct weir_worker *worker)
{
	const struct window *window = context;
	const struct weir_series_part *ring = &window->source->recent[worker->index];

	for (uint32_t t = window->from; t < window->to; t++)
		memcpy(weir_series_at(&window->copy.parts[worker->index], t, 0),
		       weir_series_at(ring, (window->first + t) % window->source->capacity, 0),
		       ring->column_count * sizeof(struct weir_sample));
}

static void add_up(const struct weir_series_part *part)
{
	for (uint32_t t = 0; t < part->count; t++) {
		for (uint32_t i = 0; i < part->column_count; i++)
			weir_sample_add(&part->recorded[i], weir_series_at(part, t, i));
	}
}

static int copy(struct window *window)
{
	const struct weir_series *source = window->source;
	struct weir_series_part *parts = weir_alloc_lines(source->recent_count, sizeof(*parts));
	uint32_t columns = 1;

	if (parts == NULL)
		return -ENOMEM;
	window->copy = (struct weir_series){source->lab, source->workload, source->capacity,
					    .part_count = source->recent_count, .parts = parts};
	place(window);
	for (unsigned int w = 0; w < source->recent_count; w++) {
		if (allocate_part(&parts[w], &source->recent[w], window->count) != 0)
			return -ENOMEM;
		columns = RTE_MAX(columns, parts[w].column_count);
	}

	const uint32_t step = BYTES_AT_ONCE / sizeof(struct weir_sample) / columns ?: 1;

	for (; window->to < window->count; window->from = window->to) {
		window->to = RTE_MIN(window->from + step, window->count);
		weir_live_ask_each(window->live, read_intervals, window);
	}
	for (unsigned int w = 0; w < source->recent_count; w++)
		add_up(&parts[w]);
	return 0;
}

static json_t *member(struct weir_collector *c, json_t *object, const char *key)
{
	return json_object_get(object, key) ?: weir_put_object(c, object, key);
}

static void put_loads(struct weir_collector *c, json_t *nodes, const struct weir_series_part *part)
{
	const struct weir_lab *lab = &c->observed->spec->lab;

	for (uint32_t i = 0; i < part->port_count; i++) {
		const struct weir_port_spec *port = &lab->ports[part->places[i]];
		json_t *ports = member(c, member(c, nodes, lab->nodes[port->node].name), "ports");

		weir_put_real(c, weir_put_object(c, ports, port->name), "utilization",
			      8 * (double)part->recorded[i].bytes / (double)port->speed_bps /
				      weir_seconds(c->observed->elapsed_ps));
		c->has_switches |= lab->nodes[port->node].kind == WEIR_NODE_SWITCH;
	}
}

static void read_latencies(void *context, struct weir_worker *worker)
{
	const struct window *window = context;

	window->latencies[worker->index] =
		*weir_workload_latencies(window->source->workload, window->job, worker->index);
}

/* Since the start, as workers keep nothing else. */
static void put_latency(struct weir_collector *c, json_t *job, struct window *window)
{
	window->latencies = weir_alloc_lines(window->copy.part_count, sizeof(*window->latencies));
	if (window->latencies == NULL) {
		c->failed = true;
		return;
	}
	weir_live_ask_each(window->live, read_latencies, window);
	for (unsigned int w = 1; w < window->copy.part_count; w++)
		weir_histogram_merge(&window->latencies[0], &window->latencies[w]);
	weir_put_times(c, job, "latency", &window->latencies[0]);
	free(window->latencies);
}

/* Those that the series names. */
static void put_jobs(struct weir_collector *c, json_t *jobs, const json_t *series,
		     struct window *window)
{
	const struct weir_profile *profile = &c->observed->spec->profile;
	const json_t *entry;
	size_t index;

	json_array_foreach(json_object_get(series, "jobs"), index, entry) {
		const char *name = json_string_value(json_object_get(entry, "job")) ?: "";

		for (window->job = 0; window->job < profile->job_count; window->job++) {
			if (strcmp(profile->jobs[window->job].name, name) == 0)
				put_latency(c, weir_put_object(c, jobs, name), window);
		}
	}
}

static json_t *collect(struct window *window)
{
	const struct weir_observed observed = {
		.spec = window->live->spec,
		.series = &window->copy,
		.elapsed_ps = window->count * window->copy.parts[0].interval_ps,
	};
	struct weir_collector c = {.observed = &observed};
	json_t *result = json_pack("{s:f}", "elapsed_s", weir_seconds(observed.elapsed_ps));
	json_t *nodes = weir_put_object(&c, result, "nodes");
	json_t *series = weir_put_object(&c, result, "series");

	for (unsigned int w = 0; w < window->copy.part_count; w++)
		put_loads(&c, nodes, &window->copy.parts[w]);
	weir_collect_series(&c, series);
	put_jobs(&c, weir_put_object(&c, result, "jobs"), series, window);
	if (!c.failed)
		return result;
	json_decref(result);
	return NULL;
}

json_t *weir_recent_collect(struct weir_live *live)
{
	struct window window = {.live = live, .source = &live->network.run.series};
	json_t *result = copy(&window) == 0 ? collect(&window) : NULL;

	weir_series_free(&window.copy);
	return result;
}
