/* SPDX-License-Identifier: BSD-3-Clause */
/* A profile's top level. */
#include "config/syntax.h"
#include "reader/key_tables.h"
#include "reader/loader.h"
#include "reader/profile_reader.h"

const struct weir_key weir_profile_keys[] = {
	{.name = "format", .type = WEIR_KEY_INTEGER, .min = 1, .max = 1, .required = true},
	{.name = "transport", .tables = weir_transport_tables},
	{.name = "jobs", .has_members = true},
	{.name = "events", .has_members = true},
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
		.host_qps = g_new0(uint64_t, lab->node_count),
		.err = err,
	};

	profile->jobs = g_new0(struct weir_job_spec, count);
	WEIR_FOR_EACH_SETTING(group, jobs) {
		reader.group = group;
		reader.job = &profile->jobs[profile->job_count++];
		rc = rc ?: weir_read_job(&reader);
	}
	g_free(reader.host_qps);
	rc = rc ?: weir_plan_trees(&reader, profile, jobs);
	return rc ?: weir_read_after(profile, jobs, err);
}

int weir_read_profile(struct weir_profile *profile, const struct weir_lab *lab,
		      const struct weir_setting *root, struct weir_error *err)
{
	int rc = weir_keys_load(root, weir_profile_keys, profile, err);

	profile->path = g_strdup(root->origin.name);
	rc = rc ?: read_jobs(profile, lab, root, err);
	rc = rc ?: weir_read_events(profile, lab, weir_setting_find(root, "events"), err);
	return rc ?: weir_read_expectations(profile, weir_setting_find(root, "expect"), err);
}

bool weir_override_is_of_profile(const char *override)
{
	const char *path = override + strspn(override, " \t");
	g_autofree char *key = g_strndup(path, weir_name_length(path));

	/* The one key that both files have is taken for the lab's. */
	return strcmp(key, "format") != 0 &&
	       weir_keys_find(WEIR_TABLES(weir_profile_keys), key) != NULL;
}
