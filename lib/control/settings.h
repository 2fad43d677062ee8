/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The sources of a running lab: its file's text as last loaded, the command line's overrides, and
 * those set since. A change loads all of them into a new spec, which is validated as at the start.
 */
#pragma once

#include "control/control.h"
#include "reader/loader.h"

struct weir_settings {
	struct weir_spec_source source;
	char *lab_text; /* NULL for a file that cannot be read twice, such as a pipe */
	json_t *changed; /* each "PATH=VALUE" that was set since the last reload */
	uint64_t changes;
	uint64_t refusals;
};

/* Call weir_settings_free() even if it fails. */
int weir_settings_init(struct weir_settings *settings, const struct weir_spec_source *source,
		       struct weir_error *err);
void weir_settings_free(struct weir_settings *settings);

/* All or nothing. `overrides` is an array of strings. weir_control_reload() forgets them. */
int weir_settings_set(struct weir_control *control, json_t *overrides, struct weir_error *err);
