/* SPDX-License-Identifier: BSD-3-Clause */
/* A profile's top level. */
#include <stdlib.h>

#include "reader/profile_reader.h"

const struct weir_key weir_profile_keys[] = {
	{.name = "format", .type = WEIR_KEY_INTEGER, .min = 1, .max = 1, .required = true},
	{.name = "transport"},
	{.name = "jobs"},
	{.name = "events"},
	{.name = "expect"},
	{0},
};

static int read_jobs(struct weir_profile *profile, const struct weir_lab *lab,
		     const struct weir_setting *root, struct weir_error *err)
{
	const struct weir_setting *jobs = weir_setting_find(root, "jobs");
	unsigned int count = weir_setting_count(jobs);
	int rc = weir_members_check(jobs, "job", WEIR_MAX_JOBS, err);

	if (rc < 0)
		return rc;
	if (count == 0)
		return WEIR_REFUSE(jobs ?: root, err, "a profile needs at least one job");

	struct weir_job_reader reader = {
		.lab = lab,
		.path = profile->path,
		.transport = weir_setting_find(root, "transport"),
		.host_qps = calloc(lab->node_count, sizeof(*reader.host_qps)),
		.err = err,
	};

	profile->jobs = calloc(count, sizeof(*profile->jobs));
	if (profile->jobs == NULL || reader.host_qps == NULL)
		rc = WEIR_NO_MEMORY(err);
	WEIR_FOR_EACH_SETTING(group, jobs) {
		if (rc < 0)
			break;
		reader.group = group;
		reader.job = &profile->jobs[profile->job_count++];
		rc = weir_read_job(&reader);
	}
	free(reader.host_qps);
	return rc;
}

int weir_read_profile(struct weir_profile *profile, const struct weir_lab *lab,
		      const struct weir_setting *root, struct weir_error *err)
{
	int rc = weir_keys_load(root, weir_profile_keys, profile, err);

	rc = rc ?: read_jobs(profile, lab, root, err);
	rc = rc ?: weir_read_events(profile, lab, weir_setting_find(root, "events"), err);
	return rc ?: weir_read_expectations(profile, weir_setting_find(root, "expect"), err);
}
