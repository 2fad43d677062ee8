/* SPDX-License-Identifier: BSD-3-Clause */
/* Loads a lab and a profile: from files, from text or from data, all through the same checks. */
#pragma once

#include "reader/names.h"
#include "spec/spec.h"

/*
 * Each of the two comes from its data if that is set, else from its text, else from its file. With
 * data or text, the path only names it in errors and anchors the relative paths in it.
 */
struct weir_spec_source {
	const char *lab_path;
	const char *profile_path; /* without any of its three, there is no profile */
	const char *lab_text;
	const char *profile_text;
	json_t *lab_data; /* an object with the file's keys; borrowed, and left as it is */
	json_t *profile_data;
	const char *const *overrides; /* each "PATH=VALUE", applied in order */
	unsigned int override_count;
	const char *const *faults; /* overrides of the switches alone: see reader/faults.h */
	unsigned int fault_count;
	bool hosts_stand_alone; /* no scale-up links and no twins: each port is a host by itself */
};

/* On failure the error names the file, line and key, and there is nothing to free. */
int weir_spec_load(struct weir_spec *spec, const struct weir_spec_source *source,
		   struct weir_error *err);
void weir_spec_free(struct weir_spec *spec);

/*
 * Loads only the source's profile and overrides, for a lab that is loaded already and is only read.
 * On success, *settings is a new reference to what the profile said, unless `settings` is NULL.
 * On failure there is nothing to free.
 */
int weir_profile_load(struct weir_profile *profile, json_t **settings, const struct weir_lab *lab,
		      const struct weir_spec_source *source, struct weir_error *err);
void weir_profile_free(struct weir_profile *profile);

/* Whether the first key of "PATH=VALUE" is a profile's, and not a lab's. */
bool weir_override_is_of_profile(const char *override);

/*
 * Appends one array of "PATH=VALUE" to another. A path that is set again moves to the end, so the
 * array grows only with new paths. Fails if it would have too many.
 */
int weir_overrides_merge(json_t *overrides, const json_t *more, struct weir_error *err);

/* What any text in the syntax of these files says. `path` only names it. */
int weir_spec_parse_settings(const char *path, const char *text, json_t **settings,
			     struct weir_error *err);
