/* SPDX-License-Identifier: BSD-3-Clause */
/* Reading a lab and a profile. */
#pragma once

#include "spec/spec.h"

struct weir_spec_source {
	const char *lab_path;
	const char *profile_path; /* or NULL */
	/* If not NULL, these are read in place of the files, and the paths only name them. */
	const char *lab_text;
	const char *profile_text;
	const char *const *overrides; /* each "PATH=VALUE", applied in order */
	unsigned int override_count;
	const char *const *faults; /* overrides of the switches alone: see reader/faults.h */
	unsigned int fault_count;
	bool hosts_stand_alone; /* leaves out the scale-up links, so that all traffic takes the
				   wires */
};

/* On failure the error names the file, line and key, and there is nothing to free. */
int weir_spec_load(struct weir_spec *spec, const struct weir_spec_source *source,
		   struct weir_error *err);
void weir_spec_free(struct weir_spec *spec);

bool weir_override_is_of_profile(const char *override);

/* What any text in the syntax of these files says. `path` only names it. */
int weir_spec_parse_settings(const char *path, const char *text, json_t **settings,
			     struct weir_error *err);

/* Finds "NODE.PORT", or a host's port by the host's name alone. Sets an index into lab->ports. */
int weir_lab_find_port(const struct weir_lab *lab, const char *name, uint32_t *port,
		       struct weir_error *err);
