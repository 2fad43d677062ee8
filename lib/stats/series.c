/* SPDX-License-Identifier: BSD-3-Clause */
#include "stats/series.h"

#include <string.h>

#include "base/alloc.h"
#include "base/macros.h"
#include "port/shards.h"
#include "switch/switch.h"

#define MAX_INTERVALS 256
#define MIN_INTERVALS 8
/* A lab with more ports than this holds gets fewer intervals. */
#define MAX_TABLE_BYTES (UINT64_C(64) << 20)
/* In an interval shorter than this many frames, a plot would show single frames and not a rate. */
#define MIN_INTERVAL_FRAMES 8
/* The interval grows with the lab, so that reading every port stays a small part of the work. */
#define LIVE_PS_PER_PORT (200 * WEIR_NS)
#define VIRTUAL_PS_PER_PORT (WEIR_NS / 2)

static uint64_t first_interval_ps(const struct weir_lab *lab, bool live)
{
	const uint64_t ports_ps = lab->port_count * (live ? LIVE_PS_PER_PORT : VIRTUAL_PS_PER_PORT);
	uint64_t frame_ps = WEIR_S, interval_ps = WEIR_US;

	for (uint32_t i = 0; i < lab->port_count; i++)
		frame_ps = RTE_MIN(frame_ps, weir_bytes_to_ps(lab->ports[i].mtu_bytes,
							      lab->ports[i].speed_bps));
	while (interval_ps < RTE_MAX(ports_ps, MIN_INTERVAL_FRAMES * frame_ps))
		interval_ps *= 2;
	return interval_ps;
}

static int init_part(const struct weir_series *series, struct weir_series_part *part,
		     unsigned int worker, uint32_t job_count,
		     const struct weir_series_options *options)
{
	part->interval_ps = first_interval_ps(series->lab, options->live);
	part->ports = weir_alloc_lines(series->lab->port_count, sizeof(struct weir_port *));
	part->places = weir_alloc_lines(series->lab->port_count, sizeof(*part->places));
	part->peaks_bytes = weir_alloc_lines(series->lab->port_count, sizeof(*part->peaks_bytes));
	if (part->ports == NULL || part->places == NULL || part->peaks_bytes == NULL)
		return -ENOMEM;
	for (uint32_t i = 0; i < series->lab->port_count; i++) {
		if (options->ports[i] == NULL || options->ports[i]->attachment.worker != worker)
			continue;
		part->places[part->port_count] = i;
		part->ports[part->port_count++] = options->ports[i];
	}
	part->column_count = part->port_count + job_count;
	part->recorded = weir_alloc_lines(part->column_count, sizeof(*part->recorded));

	/* One more for the interval that is open at the end. */
	const size_t samples = (size_t)(series->capacity + 1) * part->column_count;

	/* A live worker must not wait for pages. A simulation pays only for those that it uses. */
	part->samples =
		(options->live ? weir_alloc_lines : calloc)(samples, sizeof(*part->samples));
	return part->recorded != NULL && part->samples != NULL ? 0 : -ENOMEM;
}

static int init_recent(struct weir_series *series, uint32_t job_count,
		       const struct weir_series_options *options)
{
	int rc = 0;

	series->recent = weir_alloc_lines(options->workers, sizeof(*series->recent));
	if (series->recent == NULL)
		return -ENOMEM;
	for (unsigned int w = 0; rc == 0 && w < options->workers; w++) {
		struct weir_series_part *part = &series->recent[series->recent_count++];

		rc = init_part(series, part, w, job_count, options);
		part->interval_ps = RTE_MAX(part->interval_ps, options->recent_interval_ps);
	}
	return rc;
}

int weir_series_init(struct weir_series *series, const struct weir_lab *lab,
		     const struct weir_profile *profile, const struct weir_series_options *options)
{
	const uint32_t job_count = options->workload != NULL ? profile->job_count : 0;
	const uint64_t row_bytes = sizeof(struct weir_sample) *
				   (lab->port_count + (uint64_t)options->workers * job_count);
	int rc = 0;

	*series = (struct weir_series){
		.lab = lab,
		.workload = options->workload,
		.capacity = options->is_unused ? MIN_INTERVALS : MAX_INTERVALS,
		.worker_count = options->workers,
		.parts = weir_alloc_lines(options->workers, sizeof(*series->parts)),
	};
	if (series->parts == NULL)
		return -ENOMEM;
	while (series->capacity > MIN_INTERVALS && series->capacity * row_bytes > MAX_TABLE_BYTES)
		series->capacity /= 2;
	for (unsigned int w = 0; rc == 0 && w < options->workers; w++)
		rc = init_part(series, &series->parts[series->part_count++], w, job_count, options);
	return rc == 0 && options->recent_interval_ps != 0 ? init_recent(series, job_count, options)
							   : rc;
}

static void free_parts(struct weir_series_part *parts, unsigned int count)
{
	for (unsigned int w = 0; w < count; w++) {
		free(parts[w].ports);
		free(parts[w].places);
		free(parts[w].recorded);
		free(parts[w].samples);
		free(parts[w].peaks_bytes);
	}
	free(parts);
}

void weir_series_free(struct weir_series *series)
{
	free_parts(series->parts, series->part_count);
	free_parts(series->recent, series->recent_count);
}

static void raise_peak(struct weir_series_part *part, uint32_t column, uint64_t bytes)
{
	part->peaks_bytes[column] = RTE_MAX(part->peaks_bytes[column], bytes);
}

/* Reading a port's peak resets it, so every table that has the port is told of it. */
static __rte_always_inline uint64_t take_peak_bytes(const struct weir_series *reader,
						    struct weir_series_part *part, uint32_t column)
{
	const unsigned int worker = part->ports[column]->attachment.worker;
	uint64_t bytes = weir_switch_take_peak_bytes(part->ports[column]);
	const struct weir_series *series = reader;

	if (reader->sibling != NULL || reader->recent != NULL) {
		do {
			raise_peak(&series->parts[worker], column, bytes);
			if (series->recent != NULL)
				raise_peak(&series->recent[worker], column, bytes);
			series = series->sibling ?: reader;
		} while (series != reader);
	}
	bytes = RTE_MAX(bytes, part->peaks_bytes[column]);
	part->peaks_bytes[column] = 0;
	return bytes;
}

/* Every port is read in every interval, and the loop's own work would be most of that. */
static __rte_always_inline uint64_t drops_of(const struct weir_port *port)
{
	uint64_t drops = 0;

#pragma GCC unroll 64
	for (enum weir_drop reason = 0; reason < WEIR_DROPS; reason++)
		drops += port->drops[reason];
	return drops;
}

/* The sums are since the start of the run, and the peak is since this part's last reading. */
static __rte_always_inline struct weir_sample read_port(const struct weir_series *series,
							struct weir_series_part *part,
							uint32_t column, uint64_t now_ps)
{
	struct weir_port *port = part->ports[column];
	struct weir_sample sums = {
		.bytes = port->totals == NULL ? weir_shard_tx_wire_bytes(port)
					      : weir_port_tx_wire_bytes(port),
		.marked_frames = port->counters.ecn_marked_frames,
		.drops = drops_of(port),
	};

	WEIR_FOR_EACH_BIT(priority,
			  port->counters.pfc_rx_frames > 0 ? port->lossless : port->credited)
		sums.paused_ps = RTE_MAX(sums.paused_ps,
					 weir_pause_total_ps(&port->pause, priority, now_ps));
	if (series->lab->nodes[port->spec->node].kind == WEIR_NODE_SWITCH)
		sums.peak_queue_bytes = take_peak_bytes(series, part, column);
	return sums;
}

/* In virtual time, a series has one part and its workload may have many workers. */
static struct weir_sample read_job(const struct weir_series *series, uint32_t job,
				   unsigned int part)
{
	struct weir_sample sums = {0};

	for (unsigned int w = part; w < weir_workload_worker_count(series->workload);
	     w += series->worker_count) {
		const struct weir_traffic_counters *counters =
			weir_workload_counters(series->workload, job, w);

		sums.bytes += counters->delivered_bytes;
		sums.marked_frames += counters->ecn_marked_frames;
	}
	return sums;
}

/* Turns sums since the start into one interval's sample, and adds that to `recorded`. */
static __rte_always_inline void record(struct weir_sample *sample, struct weir_sample *recorded,
				       struct weir_sample sums, uint64_t interval_ps)
{
	/* A late worker may have counted a pause beyond the interval. That is carried over. */
	const uint64_t paused_ps =
		RTE_MIN(weir_time_before(sums.paused_ps, recorded->paused_ps), interval_ps);

	*sample = (struct weir_sample){
		.bytes = sums.bytes - recorded->bytes,
		.marked_frames = sums.marked_frames - recorded->marked_frames,
		.drops = sums.drops - recorded->drops,
		.paused_ps = paused_ps,
		.peak_queue_bytes = sums.peak_queue_bytes,
	};
	sums.paused_ps = recorded->paused_ps + paused_ps;
	sums.peak_queue_bytes = RTE_MAX(sums.peak_queue_bytes, recorded->peak_queue_bytes);
	*recorded = sums;
}

static void close_interval(const struct weir_series *series, unsigned int worker,
			   struct weir_series_part *part, uint32_t row, uint64_t end_ps)
{
	const uint32_t ports = part->port_count;
	const uint64_t now_ps = series->start_ps + end_ps, interval_ps = part->interval_ps;
	struct weir_sample *samples = weir_series_at(part, row, 0), *recorded = part->recorded;

	if (part->has_left_ports) {
		memset(samples, 0, ports * sizeof(*samples));
	} else {
		for (uint32_t i = 0; i < ports; i++)
			record(&samples[i], &recorded[i], read_port(series, part, i, now_ps),
			       interval_ps);
	}
	for (uint32_t i = ports; i < part->column_count; i++)
		record(&samples[i], &recorded[i], read_job(series, i - ports, worker), interval_ps);
	part->count++;
}

void weir_series_join(struct weir_series *series, struct weir_series *first, uint64_t start_ps)
{
	series->start_ps = start_ps;
	series->sibling = first->sibling ?: first;
	first->sibling = series;
	for (unsigned int w = 0; w < series->part_count; w++) {
		struct weir_series_part *part = &series->parts[w];

		for (uint32_t i = 0; i < part->port_count; i++) {
			part->recorded[i] = read_port(series, part, i, start_ps);
			part->recorded[i].peak_queue_bytes = 0;
		}
	}
	/* The recent past is by the lab's clock, so that the intervals of all series line up. */
	for (unsigned int w = 0; w < series->recent_count; w++)
		series->recent[w].count = (uint32_t)(start_ps / series->recent[w].interval_ps);
}

void weir_series_leave(struct weir_series *series)
{
	struct weir_series *before = series->sibling;

	while (before->sibling != series)
		before = before->sibling;
	before->sibling = series->sibling;
	series->sibling = NULL;
}

static void merge_pairs(struct weir_series_part *part)
{
	const uint32_t columns = part->column_count;

	for (uint32_t t = 0; t < part->count; t++) {
		struct weir_sample *to = weir_series_at(part, t / 2, 0);
		const struct weir_sample *from = weir_series_at(part, t, 0);

		if (t % 2 == 0) {
			memmove(to, from, columns * sizeof(*to));
			continue;
		}
		for (uint32_t i = 0; i < columns; i++)
			weir_sample_add(&to[i], &from[i]);
	}
	part->count = WEIR_DIV_CEIL(part->count, 2);
	part->interval_ps *= 2;
}

static uint64_t next_end_ps(const struct weir_series_part *part)
{
	return (part->count + 1) * part->interval_ps;
}

/* A runner may idle for far longer than the traffic took. That must not coarsen the intervals. */
static bool traffic_is_over(const struct weir_series *series, const struct weir_series_part *part)
{
	if (series->workload == NULL || !weir_workload_has_stopped(series->workload))
		return false;
	for (uint32_t i = 0; i < part->column_count; i++) {
		const struct weir_sample *last = weir_series_at(part, part->count - 1, i);

		if (last->bytes > 0 || last->peak_queue_bytes > 0)
			return false;
	}
	return true;
}

/* Closes the intervals up to `now_ps`. Returns false if it stopped because the traffic is over. */
static bool advance(const struct weir_series *series, unsigned int worker, uint64_t now_ps,
		    bool may_stop)
{
	struct weir_series_part *part = &series->parts[worker];

	while (next_end_ps(part) <= now_ps) {
		if (part->count < series->capacity)
			close_interval(series, worker, part, part->count, next_end_ps(part));
		else if (may_stop && traffic_is_over(series, part))
			return false;
		else
			merge_pairs(part);
	}
	return true;
}

/* Returns when to call again. */
static uint64_t advance_recent(const struct weir_series *series, unsigned int worker,
			       uint64_t now_ps)
{
	struct weir_series_part *part = &series->recent[worker];

	while (next_end_ps(part) <= now_ps)
		close_interval(series, worker, part, part->count % series->capacity,
			       weir_time_before(next_end_ps(part), series->start_ps));
	return next_end_ps(part);
}

uint64_t weir_series_sample(const struct weir_series *series, unsigned int worker, uint64_t now_ps)
{
	const uint64_t recent_ps =
		series->recent != NULL ? advance_recent(series, worker, now_ps) : WEIR_NEVER;

	return advance(series, worker, weir_time_before(now_ps, series->start_ps), true)
		       ? RTE_MIN(series->start_ps + next_end_ps(&series->parts[worker]), recent_ps)
		       : recent_ps;
}

/* Ends a part at `end_ps`. A last interval of under half the usual length joins the one before. */
static void cut(struct weir_series_part *part, uint64_t end_ps)
{
	const uint32_t count = RTE_MAX((end_ps + part->interval_ps / 2) / part->interval_ps, 1U);
	const uint64_t last_ps = end_ps - (count - 1) * part->interval_ps;

	for (uint32_t i = 0; i < part->column_count; i++) {
		struct weir_sample *last = weir_series_at(part, count - 1, i);

		for (uint32_t t = count; t < part->count; t++)
			weir_sample_add(last, weir_series_at(part, t, i));
		last->paused_ps = RTE_MIN(last->paused_ps, last_ps);
	}
	part->count = count;
}

void weir_series_finish(const struct weir_series *series, uint64_t end_ps)
{
	for (unsigned int w = 0; w < series->part_count; w++) {
		struct weir_series_part *part = &series->parts[w];

		advance(series, w, end_ps, false);
		close_interval(series, w, part, part->count, end_ps);
		if (part->count > series->capacity && end_ps > series->capacity * part->interval_ps)
			merge_pairs(part);
	}
	/* The live page goes on showing a run that has left. */
	for (unsigned int w = 0; w < series->recent_count; w++)
		close_interval(series, w, &series->recent[w],
			       series->recent[w].count % series->capacity, end_ps);
	weir_series_align(series, end_ps);
}

void weir_series_align(const struct weir_series *series, uint64_t end_ps)
{
	uint64_t interval_ps = 0;

	for (unsigned int w = 0; w < series->part_count; w++)
		interval_ps = RTE_MAX(interval_ps, series->parts[w].interval_ps);
	for (unsigned int w = 0; w < series->part_count; w++) {
		while (series->parts[w].interval_ps < interval_ps)
			merge_pairs(&series->parts[w]);
		cut(&series->parts[w], end_ps);
	}
}
