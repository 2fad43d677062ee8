/* SPDX-License-Identifier: BSD-3-Clause */
/* Reading a lab and a profile. */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "spec/lab.h"
#include "spec/profile.h"

struct weir_spec {
	struct weir_lab lab;
	struct weir_profile profile; /* all zeros without one */
	/* What the files said, with the overrides applied, for the result. The second may be NULL.
	 */
	json_t *lab_settings;
	json_t *profile_settings;
};

struct weir_spec_source {
	const char *lab_path;
	const char *profile_path; /* or NULL */
	/* If not NULL, these are read in place of the files, and the paths only name them. */
	const char *lab_text;
	const char *profile_text;
	const char *const *overrides; /* each "PATH=VALUE", applied in order */
	unsigned int override_count;
	const char *const *faults; /* overrides of the switches alone: see spec/faults.h */
	unsigned int fault_count;
	bool hosts_stand_alone; /* leaves out the scale-up links, so that all traffic takes the
				   wires */
};

/* On failure the error names the file, line and key, and there is nothing to free. */
int weir_spec_load(struct weir_spec *spec, const struct weir_spec_source *source,
		   struct weir_error *err);
void weir_spec_free(struct weir_spec *spec);

bool weir_override_is_of_profile(const char *override);
/*
 * Errors call every override a --set. If `err` is about one that starts with `start`, this names
 * `option` instead, and returns true.
 */
bool weir_override_blame(const char *start, const char *option, struct weir_error *err);

/* Reads a file for `lab_text` or `profile_text`. Free *text even if this fails. */
int weir_spec_read_text(const char *path, char **text, struct weir_error *err);

/* What any text in the syntax of these files says. `path` only names it. */
int weir_spec_parse_settings(const char *path, const char *text, json_t **settings,
			     struct weir_error *err);

/* Finds "NODE.PORT", or a host's port by the host's name alone. Sets an index into lab->ports. */
int weir_lab_find_port(const struct weir_lab *lab, const char *name, uint32_t *port,
		       struct weir_error *err);
