/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Ports and jobs over time. Each worker reads its own counters at the end of every interval. When
 * the table is full, intervals merge in pairs, so it takes a run of any length. A run that is being
 * watched has a second table, of the recent past, whose intervals stay as they are.
 */
#pragma once

#include <stdio.h>

#include "workload/workload.h"

/* What one port or one job did in one interval. A job has only bytes and marks. */
struct weir_sample {
	uint64_t bytes; /* that a port sent, as on the wire; a job's payload that was delivered */
	uint64_t marked_frames;
	uint64_t drops;
	uint64_t paused_ps; /* of the priority that has been paused longest */
	uint64_t peak_queue_bytes;
};

/* What one worker has recorded. Its columns are its ports, and then its share of every job. */
struct weir_series_part {
	_Alignas(RTE_CACHE_LINE_SIZE) uint64_t interval_ps;
	uint32_t count; /* of closed intervals */
	uint32_t port_count;
	uint32_t column_count;
	bool has_left_ports; /* what they do from now on is not recorded */
	struct weir_port **ports; /* NULL in a part that was imported */
	uint32_t *places; /* the index of each of those ports in the lab */
	struct weir_sample *recorded; /* by column: the sums of the closed intervals */
	struct weir_sample *samples; /* by interval and column */
	uint64_t *peaks_bytes; /* by port: the open interval's, as far as it has been read */
};

struct weir_series {
	const struct weir_lab *lab;
	const struct weir_workload *workload; /* or NULL */
	uint32_t capacity; /* in intervals */
	unsigned int worker_count; /* of this process */
	unsigned int part_count; /* with those that were imported */
	struct weir_series_part *parts; /* by worker */
	/* By worker, or NULL. These are rings: interval N is at N modulo the capacity. */
	struct weir_series_part *recent;
	unsigned int recent_count;
	uint64_t start_ps; /* when its first interval begins */
	/* A ring of the series that read the same ports, or NULL. See weir_series_join(). */
	struct weir_series *sibling;
};

struct weir_series_options {
	struct weir_port *const *ports; /* by index in the lab; NULL for those of others */
	const struct weir_workload *workload; /* or NULL */
	unsigned int workers;
	bool live;
	bool is_unused; /* nobody will sample it, so it gets the least room */
	uint64_t recent_interval_ps; /* 0 keeps no recent past */
};

/* Returns 0 or -ENOMEM. Call weir_series_free() either way. */
int weir_series_init(struct weir_series *series, const struct weir_lab *lab,
		     const struct weir_profile *profile, const struct weir_series_options *options);
void weir_series_free(struct weir_series *series);

/*
 * While no worker runs: begins a new series at `start_ps`, on ports that the series `first` has
 * been reading. The other function takes it out again.
 */
void weir_series_join(struct weir_series *series, struct weir_series *first, uint64_t start_ps);
void weir_series_leave(struct weir_series *series);

/*
 * Closes the worker's intervals that have ended by `now_ps`, and returns when to call again. Call
 * it before the nodes do anything at `now_ps`. It changes nothing that they act on.
 */
uint64_t weir_series_sample(const struct weir_series *series, unsigned int worker, uint64_t now_ps);

/*
 * Once no worker runs: gives all parts the same intervals. The last of them lasts until `end_ps`
 * after the start, and takes in what came later.
 */
void weir_series_finish(const struct weir_series *series, uint64_t end_ps);

/* Writes a finished series for another process, whose own has the same jobs and the same end. */
void weir_series_export(const struct weir_series *series, FILE *out);
/* Adds another process's parts. Returns 0, -ENOMEM or -EPROTO. */
int weir_series_import(struct weir_series *series, FILE *in);
/* After the last import: gives all parts the same intervals again. */
void weir_series_align(const struct weir_series *series, uint64_t end_ps);

static inline struct weir_sample *weir_series_at(const struct weir_series_part *part,
						 uint32_t interval, uint32_t column)
{
	return &part->samples[(size_t)interval * part->column_count + column];
}

static inline void weir_sample_add(struct weir_sample *sum, const struct weir_sample *sample)
{
	sum->bytes += sample->bytes;
	sum->marked_frames += sample->marked_frames;
	sum->drops += sample->drops;
	sum->paused_ps += sample->paused_ps;
	sum->peak_queue_bytes = RTE_MAX(sum->peak_queue_bytes, sample->peak_queue_bytes);
}
