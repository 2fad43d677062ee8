/* SPDX-License-Identifier: BSD-3-Clause */
/* A result's `warnings`: signs that a run did not test what its profile seems meant to. */
#include "result/collector.h"
#include "result/value.h"

/* Takes over the sentence. */
static void warn(struct weir_collector *c, json_t *warnings, json_t *sentence)
{
	c->failed |= json_array_append_new(warnings, sentence) != 0;
}

/* A profile that itself says congestion = "none" means its marks to be ignored. */
static void warn_of_ignored_marks(struct weir_collector *c, const json_t *jobs, json_t *warnings)
{
	const struct weir_profile *profile = &c->observed->spec->profile;
	const char *first = NULL;
	unsigned int job_count = 0;
	json_int_t marked_frames = 0;

	for (uint32_t i = 0; i < profile->job_count; i++) {
		const struct weir_job_spec *job = &profile->jobs[i];
		const json_int_t marked =
			weir_result_count(json_object_get(jobs, job->name), "ecn_marked_frames");

		if (marked == 0 || job->pattern >= WEIR_PATTERN_STREAM ||
		    job->transport.congestion_is_given)
			continue;
		first = first ?: job->name;
		job_count++;
		marked_frames += marked;
	}
	if (first != NULL)
		warn(c, warnings,
		     json_sprintf("no sender slowed down for the %" JSON_INTEGER_FORMAT
				  " ECN marks of job %s%s; "
				  "set transport.congestion to \"dcqcn\", or to \"none\" if that "
				  "is meant",
				  marked_frames, first, job_count > 1 ? " and others" : ""));
}

static void warn_of_missed_events(struct weir_collector *c, json_t *events, json_t *warnings)
{
	const char *name;
	json_t *event;

	json_object_foreach(events, name, event) {
		if (json_is_false(json_object_get(event, "happened")))
			warn(c, warnings,
			     json_sprintf("the run ended before event %s; make it earlier, or the "
					  "jobs longer",
					  name));
	}
}

void weir_collect_warnings(struct weir_collector *c, json_t *result)
{
	json_t *warnings = json_array();

	warn_of_ignored_marks(c, json_object_get(result, "jobs"), warnings);
	warn_of_missed_events(c, json_object_get(result, "events"), warnings);
	weir_put(c, result, "warnings", warnings);
}
