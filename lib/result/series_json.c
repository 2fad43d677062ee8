/* SPDX-License-Identifier: BSD-3-Clause */
#include "result/series_json.h"

#include <glib.h>

#include "result/put.h"
#include "stats/port_name.h"

#define MAX_PORTS 6
#define MAX_JOBS 8

/* Which member of a sample a line shows, by its offset. */
enum measure {
	PEAK_QUEUE = offsetof(struct weir_sample, peak_queue_bytes),
	PAUSED = offsetof(struct weir_sample, paused_ps),
	BYTES = offsetof(struct weir_sample, bytes),
	MARKS = offsetof(struct weir_sample, marked_frames),
	DROPS = offsetof(struct weir_sample, drops),
};

/* One port, or one worker's part of a job. */
struct column {
	const struct weir_series_part *part;
	uint32_t index;
};

/* Adds up columns of the series, to make one line of a plot. */
struct gatherer {
	const struct weir_series *series;
	uint64_t end_ps;
	uint32_t count; /* of intervals */
	uint64_t interval_ps;
	struct weir_sample *sums; /* by interval: the line that is being gathered */
};

static uint64_t measure_of(const struct weir_sample *sample, enum measure measure)
{
	return weir_counter_get(sample, measure / sizeof(uint64_t));
}

static void clear(const struct gatherer *g)
{
	memset(g->sums, 0, g->count * sizeof(*g->sums));
}

static void gather(const struct gatherer *g, struct column column)
{
	for (uint32_t t = 0; t < g->count; t++)
		weir_sample_add(&g->sums[t], weir_series_at(column.part, t, column.index));
}

static json_t *value_at(const struct gatherer *g, uint32_t t, enum measure measure)
{
	const uint64_t value = measure_of(&g->sums[t], measure);
	const uint64_t length_ps =
		t + 1 < g->count ? g->interval_ps : g->end_ps - t * g->interval_ps;

	if (measure == PAUSED)
		return json_real(weir_seconds(value));
	if (measure == BYTES)
		return json_integer((json_int_t)weir_muldiv(value, 8 * WEIR_S, length_ps ?: 1));
	return json_integer((json_int_t)value);
}

static void put_line(const struct gatherer *g, json_t *object, const char *key,
		     enum measure measure, bool observed)
{
	json_t *line = observed ? json_array() : json_null();

	for (uint32_t t = 0; observed && t < g->count; t++)
		json_array_append_new(line, value_at(g, t, measure));
	weir_put(object, key, line);
}

static bool is_on_switch(const struct weir_lab *lab, uint32_t port)
{
	return port != WEIR_NO_PORT && lab->nodes[lab->ports[port].node].kind == WEIR_NODE_SWITCH;
}

static uint32_t port_of(struct column column)
{
	return column.part->places[column.index];
}

/* Summing over these ports counts each frame once, however many hops it takes. */
static bool is_at_edge(const struct gatherer *g, uint32_t port)
{
	const struct weir_lab *lab = g->series->lab;

	return !is_on_switch(lab, g->series->workload != NULL ? port : lab->ports[port].peer);
}

/* Returns whether the series has any port of a switch. */
static bool gather_ports(const struct gatherer *g, bool only_edge)
{
	bool has_switches = false;

	clear(g);
	for (unsigned int w = 0; w < g->series->part_count; w++) {
		for (struct column column = {&g->series->parts[w], 0};
		     column.index < column.part->port_count; column.index++) {
			if (!only_edge || is_at_edge(g, port_of(column)))
				gather(g, column);
			has_switches |= is_on_switch(g->series->lab, port_of(column));
		}
	}
	return has_switches;
}

static void gather_jobs(const struct gatherer *g, uint32_t first, uint32_t count)
{
	clear(g);
	for (unsigned int w = 0; w < g->series->part_count; w++) {
		const struct weir_series_part *part = &g->series->parts[w];

		for (uint32_t job = first; job < first + count; job++)
			gather(g, (struct column){part, part->port_count + job});
	}
}

static uint32_t job_count(const struct gatherer *g)
{
	return g->series->parts[0].column_count - g->series->parts[0].port_count;
}

static void put_lab(const struct gatherer *g, json_t *lab)
{
	gather_ports(g, true);
	put_line(g, lab, "tx_bps", BYTES, true);

	const bool has_switches = gather_ports(g, false);

	put_line(g, lab, "peak_queue_bytes", PEAK_QUEUE, has_switches);
	put_line(g, lab, "paused_s", PAUSED, true);
	put_line(g, lab, "drops", DROPS, true);
	/* The marks of somebody else's switch show where they arrive. */
	if (!has_switches)
		gather_jobs(g, 0, job_count(g));
	put_line(g, lab, "ecn_marked_frames", MARKS, true);
}

/* The port outside `chosen` with the most of a measure. Its part is NULL if all have none. */
static struct column busiest_port(const struct gatherer *g, enum measure measure,
				  const struct column *chosen, unsigned int chosen_count)
{
	struct column best = {0};
	uint64_t most = 0;

	for (unsigned int w = 0; w < g->series->part_count; w++) {
		const struct weir_series_part *part = &g->series->parts[w];

		for (uint32_t i = 0; i < part->port_count; i++) {
			uint64_t value = measure_of(&part->recorded[i], measure);

			for (unsigned int n = 0; n < chosen_count; n++)
				value = chosen[n].part == part && chosen[n].index == i ? 0 : value;
			if (value > most) {
				most = value;
				best = (struct column){part, i};
			}
		}
	}
	return best;
}

static void put_port(const struct gatherer *g, json_t *ports, struct column column)
{
	const uint32_t port = port_of(column);
	const bool on_switch = is_on_switch(g->series->lab, port);
	json_t *object = json_pack("{s:o}", "port", weir_port_name(g->series->lab, port));

	clear(g);
	gather(g, column);
	put_line(g, object, "tx_bps", BYTES, true);
	put_line(g, object, "peak_queue_bytes", PEAK_QUEUE, on_switch);
	put_line(g, object, "paused_s", PAUSED, true);
	put_line(g, object, "ecn_marked_frames", MARKS, on_switch);
	put_line(g, object, "drops", DROPS, true);
	json_array_append_new(ports, object);
}

/* The measures take turns, since the ports that queue are seldom those that are paused. */
static json_t *busiest_ports(const struct gatherer *g)
{
	static const enum measure turns[MAX_PORTS] = {PEAK_QUEUE, PAUSED, BYTES,
						      PEAK_QUEUE, PAUSED, BYTES};
	json_t *ports = json_array();
	struct column chosen[MAX_PORTS];
	unsigned int count = 0;

	for (unsigned int turn = 0; turn < MAX_PORTS; turn++) {
		chosen[count] = busiest_port(g, turns[turn], chosen, count);
		if (chosen[count].part != NULL)
			put_port(g, ports, chosen[count++]);
	}
	return ports;
}

static uint64_t delivered_bytes(const struct gatherer *g, uint32_t job)
{
	uint64_t bytes = 0;

	for (unsigned int w = 0; w < g->series->part_count; w++)
		bytes += g->series->parts[w].recorded[g->series->parts[w].port_count + job].bytes;
	return bytes;
}

static bool is_among_busiest(const struct gatherer *g, uint32_t job)
{
	const uint64_t bytes = delivered_bytes(g, job);
	uint32_t ahead = 0;

	for (uint32_t other = 0; other < job_count(g); other++)
		ahead += delivered_bytes(g, other) + (other < job) > bytes;
	return ahead < MAX_JOBS;
}

static json_t *busiest_jobs(const struct gatherer *g, const struct weir_job_spec *specs)
{
	json_t *jobs = json_array();

	for (uint32_t job = 0; job < job_count(g); job++) {
		if (!is_among_busiest(g, job))
			continue;

		json_t *object = json_pack("{s:s}", "job", specs[job].name);

		gather_jobs(g, job, 1);
		put_line(g, object, "goodput_bps", BYTES, true);
		json_array_append_new(jobs, object);
	}
	return jobs;
}

json_t *weir_series_json(const struct weir_series *series, const struct weir_profile *profile,
			 uint64_t end_ps)
{
	g_autofree struct weir_sample *sums = g_new(struct weir_sample, series->capacity);
	const struct gatherer g = {series, end_ps, series->parts[0].count,
				   series->parts[0].interval_ps, sums};
	json_t *object = json_object();

	weir_put_real(object, "interval_s", weir_seconds(g.interval_ps));
	put_lab(&g, weir_put_object(object, "lab"));
	weir_put(object, "ports", busiest_ports(&g));
	weir_put(object, "jobs", busiest_jobs(&g, profile->jobs));
	return object;
}
