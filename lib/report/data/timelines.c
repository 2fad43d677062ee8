/* SPDX-License-Identifier: BSD-3-Clause */
/* What a sample of each job's ranks did and when, within a bound on its size. */
#include <glib.h>

#include "base/macros.h"
#include "program/program.h"
#include "report/data/page_data.h"
#include "result/put.h"
#include "result/value.h"
#include "text/json_text.h"
#include "workload/spans.h"

#define MAX_JOBS 4
/* The first job may have this many spans, and each later one half as many as the one before. */
#define MAX_SPANS 32000
/* To have room for a whole step, a timeline gives up rows until it has this many. */
#define FEWEST_ROWS 6
/* A trace may give each of its operations a long name of its own. */
#define MAX_NAMES 1000
#define MAX_NAME_BYTES 80

/* Texts, numbered in the order in which they came. */
struct numbering {
	json_t *list;
	GHashTable *numbers; /* each is one more than the text's index */
};

struct builder {
	const struct weir_lab *lab;
	const struct weir_job_spec *job;
	uint64_t zero_ps;
	uint64_t step_ps; /* 0 if the job has no steps */
	uint32_t room; /* in spans */
	struct numbering lanes;
	struct numbering names;
};

static size_t number_of(struct numbering *numbering, const char *text)
{
	if (!g_hash_table_contains(numbering->numbers, text)) {
		json_array_append_new(numbering->list,
				      weir_json_text("%.*s", MAX_NAME_BYTES, text));
		g_hash_table_insert(numbering->numbers, g_strdup(text),
				    GSIZE_TO_POINTER(json_array_size(numbering->list)));
	}
	return GPOINTER_TO_SIZE(g_hash_table_lookup(numbering->numbers, text)) - 1;
}

static struct numbering new_numbering(json_t *timeline, const char *key)
{
	return (struct numbering){weir_put(timeline, key, json_array()),
				  g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
}

static void add_span(struct builder *b, json_t *spans, const struct weir_span *span)
{
	const struct weir_communicator *communicator = weir_track_communicator(b->job, span->track);
	const char *activity = weir_track_activity(b->job, span->track);
	const char *lane = communicator != NULL ? communicator->group ?: activity : activity;
	const bool is_named = span->name != NULL && json_array_size(b->names.list) < MAX_NAMES;
	const uint64_t numbers[] = {
		number_of(&b->lanes, lane),
		number_of(&b->names, is_named ? span->name : activity),
		weir_time_before(span->start_ps, b->zero_ps) / WEIR_NS,
		(span->end_ps - span->start_ps) / WEIR_NS,
		span->bytes,
	};

	for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
		json_array_append_new(spans, json_integer((json_int_t)numbers[i]));
}

static int compare_times(const void *left, const void *right)
{
	const uint64_t *a = left, *b = right;

	return (*a > *b) - (*a < *b);
}

/* The least step from one row's rank to the next with which the job's first step fits. */
static uint32_t choose_stride(const struct builder *b, const struct weir_spans *spans)
{
	const uint32_t sampled = weir_sample_stride(b->job);
	const uint32_t rows = WEIR_DIV_CEIL(b->job->from.count, sampled);
	uint64_t first_ps = WEIR_NEVER;
	uint32_t in_step = 0;

	for (uint32_t i = 0; i < spans->count; i++)
		first_ps = MIN(first_ps, spans->at[i].start_ps);
	for (uint32_t i = 0; i < spans->count; i++)
		in_step += spans->at[i].rank % sampled == 0 &&
			   spans->at[i].start_ps - first_ps <= b->step_ps;

	uint32_t every = 1;

	while ((uint64_t)in_step * WEIR_DIV_CEIL(rows, every) / rows > b->room &&
	       WEIR_DIV_CEIL(rows, every + 1) >= FEWEST_ROWS)
		every++;
	return sampled * every;
}

/* The start from which spans are left out, or WEIR_NEVER if the sample has room for all. */
static uint64_t choose_cut_ps(const struct weir_spans *spans, uint32_t stride, uint32_t room)
{
	g_autoptr(GArray) starts = g_array_new(false, false, sizeof(uint64_t));

	for (uint32_t i = 0; i < spans->count; i++) {
		if (spans->at[i].rank % stride == 0)
			g_array_append_val(starts, spans->at[i].start_ps);
	}
	if (starts->len <= room)
		return WEIR_NEVER;
	g_array_sort(starts, compare_times);
	return g_array_index(starts, uint64_t, room);
}

static json_t *timeline_json(struct builder *b, const struct weir_spans *spans)
{
	const uint32_t stride = choose_stride(b, spans);
	const uint64_t cut_ps = choose_cut_ps(spans, stride, b->room);
	json_t *timeline =
		json_pack("{s:s, s:I, s:I}", "job", b->job->name, "ranks",
			  (json_int_t)b->job->from.count, "lost", (json_int_t)spans->lost);
	json_t *rows = weir_put(timeline, "rows", json_array()), *own = NULL;

	b->lanes = new_numbering(timeline, "lanes");
	b->names = new_numbering(timeline, "names");
	number_of(&b->lanes, weir_track_activity(b->job, WEIR_COMPUTE_TRACK));
	for (const struct weir_span *span = spans->at; span < spans->at + spans->count; span++) {
		if (span->rank % stride != 0)
			continue;
		if (own == NULL || span->rank != span[-1].rank) {
			const uint32_t host = b->job->from.at[span->rank].node;

			own = json_array();
			json_array_append_new(
				rows, json_pack("{s:i, s:s, s:o}", "rank", (int)span->rank, "host",
						b->lab->nodes[host].name, "spans", own));
		}
		if (span->start_ps < cut_ps)
			add_span(b, own, span);
	}
	if (cut_ps != WEIR_NEVER)
		weir_put_real(timeline, "cut_s",
			      weir_seconds(weir_time_before(cut_ps, b->zero_ps)));
	g_hash_table_destroy(b->lanes.numbers);
	g_hash_table_destroy(b->names.numbers);
	return timeline;
}

json_t *weir_timelines_json(const struct weir_spec *spec, const struct weir_workload *workload,
			    const json_t *jobs)
{
	struct builder b = {&spec->lab, .zero_ps = weir_workload_start_ps(workload)};
	json_t *timelines = json_array();

	for (uint32_t i = 0; i < spec->profile.job_count; i++) {
		const struct weir_spans spans = weir_workload_spans(workload, i);

		b.job = &spec->profile.jobs[i];
		b.step_ps =
			(uint64_t)(weir_result_real(json_object_get(jobs, b.job->name), "step_s") *
				   (double)WEIR_S);
		b.room = MAX_SPANS >> MIN(json_array_size(timelines), MAX_JOBS);
		/* A job for which there is no room has only its name. */
		if (spans.count > 0)
			json_array_append_new(timelines,
					      json_array_size(timelines) < MAX_JOBS
						      ? timeline_json(&b, &spans)
						      : json_pack("{s:s}", "job", b.job->name));
		g_free(spans.at);
	}
	return timelines;
}
