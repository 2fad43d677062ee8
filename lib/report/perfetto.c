/* SPDX-License-Identifier: BSD-3-Clause */
/* Each rank of each job is a process, and its GPU and each of its communicators is a thread. */
#include "report/perfetto.h"

#include <glib.h>
#include <inttypes.h>
#include <stdlib.h>

#include "os/output.h"
#include "program/program.h"
#include "text/json_text.h"
#include "workload/spans.h"

struct writer {
	GString *text;
	const struct weir_lab *lab;
	const struct weir_job_spec *job;
	uint64_t zero_ps;
	uint32_t process; /* the present rank's, from 1 */
};

/* Takes over the name. */
static void begin_event(struct writer *w, json_t *name, char phase, uint32_t track)
{
	char *quoted = json_dumps(name, JSON_ENCODE_ANY);

	g_string_append_printf(w->text, "%s\n{\"name\":%s,\"ph\":\"%c\",\"pid\":%u,\"tid\":%u,",
			       w->text->str[w->text->len - 1] == '[' ? "" : ",", quoted, phase,
			       w->process, track + 1);
	free(quoted);
	json_decref(name);
}

/* Takes over the name. */
static void put_name(struct writer *w, const char *kind, uint32_t track, json_t *name)
{
	json_auto_t *arguments = json_pack("{s:o}", "name", name);
	char *quoted = json_dumps(arguments, JSON_COMPACT);

	begin_event(w, json_string(kind), 'M', track);
	g_string_append_printf(w->text, "\"args\":%s}", quoted);
	free(quoted);
}

static void name_process(struct writer *w, uint32_t index)
{
	const struct weir_rank rank = w->job->from.at[index];

	w->process++;
	put_name(w, "process_name", 0,
		 weir_json_text("%s rank %u (%s:%u)", w->job->name, index,
				w->lab->nodes[rank.node].name, rank.endpoint));
}

static json_t *track_name(const struct writer *w, const struct weir_span *span)
{
	const struct weir_communicator *communicator = weir_track_communicator(w->job, span->track);

	if (communicator == NULL || communicator->group == NULL)
		return json_string(weir_track_activity(w->job, span->track));
	if (communicator->pattern != WEIR_PATTERN_SEND_RECEIVE)
		return weir_json_text("%s %s", communicator->group,
				      weir_track_activity(w->job, span->track));

	const bool sends = communicator->members[0] == span->rank;

	return weir_json_text("%s %s rank %u", communicator->group, sends ? "to" : "from",
			      communicator->members[sends]);
}

/*
 * Times are microseconds, and Perfetto keeps whole nanoseconds. Both ends are rounded here, so that
 * a span does not overlap the next.
 */
static void put_span(struct writer *w, const struct weir_span *span)
{
	const uint64_t start_ns = weir_time_before(span->start_ps, w->zero_ps) / WEIR_NS;
	const uint64_t length_ns = weir_time_before(span->end_ps, w->zero_ps) / WEIR_NS - start_ns;

	begin_event(w, weir_json_text("%s", span->name ?: weir_track_activity(w->job, span->track)),
		    'X', span->track);
	g_string_append_printf(
		w->text,
		"\"ts\":%" PRIu64 ".%03" PRIu64 ",\"dur\":%" PRIu64 ".%03" PRIu64
		",\"args\":{\"%s\":%" PRIu64,
		start_ns / 1000, start_ns % 1000, length_ns / 1000, length_ns % 1000,
		w->job->program != NULL ? weir_program_tag_name(w->job) : "iteration", span->tag);
	if (span->bytes > 0)
		g_string_append_printf(w->text, ",\"bytes\":%" PRIu64, span->bytes);
	g_string_append(w->text, "}}");
}

static void put_job(struct writer *w, const struct weir_spans *spans)
{
	for (uint32_t i = 0; i < spans->count; i++) {
		const struct weir_span *span = &spans->at[i];
		const bool is_new_rank = i == 0 || span->rank != span[-1].rank;

		if (is_new_rank)
			name_process(w, span->rank);
		if (is_new_rank || span->track != span[-1].track)
			put_name(w, "thread_name", span->track, track_name(w, span));
		put_span(w, span);
	}
}

int weir_perfetto_write(const char *path, const struct weir_spec *spec,
			const struct weir_workload *workload, json_t *result,
			struct weir_error *err)
{
	g_autoptr(GString) text = g_string_new("{\"displayTimeUnit\":\"ns\",\"traceEvents\":[");
	struct writer w = {text, &spec->lab, .zero_ps = weir_workload_start_ps(workload)};

	for (uint32_t i = 0; i < spec->profile.job_count; i++) {
		const struct weir_spans spans = weir_workload_spans(workload, i);

		w.job = &spec->profile.jobs[i];
		put_job(&w, &spans);
		g_free(spans.at);
		if (spans.lost > 0)
			json_array_append_new(
				json_object_get(result, "warnings"),
				json_sprintf("the timeline lacks the last %" PRIu64
					     " operations of job %s, since it keeps only %d",
					     spans.lost, w.job->name, WEIR_MAX_SPANS));
	}
	g_string_append(text, "\n]}");
	return weir_output_text(path, text->str, err);
}
