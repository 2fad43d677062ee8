/* SPDX-License-Identifier: BSD-3-Clause */
/* The `after` of each job: the jobs that must finish before it begins. */
#include "base/array.h"
#include "base/nearest.h"
#include "reader/profile_reader.h"

static int add_job(const struct weir_profile *profile, struct weir_job_spec *job,
		   const struct weir_setting *name, struct weir_error *err)
{
	struct weir_nearest nearest = {.word = name->text};

	for (uint32_t i = 0; i < job->after_count; i++) {
		if (strcmp(profile->jobs[job->after[i]].name, name->text) == 0)
			return WEIR_REFUSE(name, err, "job %s is named twice", name->text);
	}
	for (uint32_t i = 0; i < profile->job_count; i++) {
		if (strcmp(profile->jobs[i].name, name->text) == 0) {
			WEIR_APPEND(job->after, job->after_count, i);
			return 0;
		}
	}
	for (uint32_t i = 0; i < profile->job_count; i++)
		weir_nearest_offer(&nearest, profile->jobs[i].name);
	return WEIR_REFUSE(name, err, "the profile has no job \"%.64s\"; the nearest is \"%s\"",
			   name->text, nearest.best ?: job->name);
}

enum mark {
	UNSEEN,
	ON_PATH,
	CLEAR,
};

/* Searches depth first. Returns a job that waits for itself by way of others, or NULL. */
static const struct weir_job_spec *find_cycle(const struct weir_profile *profile, uint32_t index,
					      enum mark *marks)
{
	const struct weir_job_spec *job = &profile->jobs[index], *found = NULL;

	if (marks[index] != UNSEEN)
		return marks[index] == ON_PATH ? job : NULL;
	marks[index] = ON_PATH;
	for (uint32_t i = 0; found == NULL && i < job->after_count; i++)
		found = find_cycle(profile, job->after[i], marks);
	marks[index] = CLEAR;
	return found;
}

static const struct weir_setting *after_of(const struct weir_setting *jobs,
					   const struct weir_job_spec *job)
{
	return weir_setting_find(weir_setting_find(jobs, job->name), "after");
}

int weir_read_after(struct weir_profile *profile, const struct weir_setting *jobs,
		    struct weir_error *err)
{
	enum mark marks[WEIR_MAX_JOBS] = {UNSEEN};
	int rc = 0;

	for (uint32_t i = 0; rc == 0 && i < profile->job_count; i++) {
		const struct weir_setting *after = after_of(jobs, &profile->jobs[i]);

		rc = weir_setting_need_values(after, err);
		WEIR_FOR_EACH_SETTING(name, after)
			rc = rc ?: add_job(profile, &profile->jobs[i], name, err);
	}
	for (uint32_t i = 0; rc == 0 && i < profile->job_count; i++) {
		const struct weir_job_spec *job = find_cycle(profile, i, marks);

		if (job != NULL)
			return WEIR_REFUSE(after_of(jobs, job), err,
					   "the jobs wait for each other in a loop, so job %s "
					   "could never begin",
					   job->name);
	}
	return rc;
}
