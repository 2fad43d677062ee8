/* SPDX-License-Identifier: BSD-3-Clause */
/* The labs and profiles that come with weir, and finding them by name. */
#pragma once

#include <limits.h>

#include "command.h"

enum weir_shipped_kind {
	WEIR_SHIPPED_LAB,
	WEIR_SHIPPED_PROFILE,
	WEIR_SHIPPED_KINDS,
};

struct weir_found_paths {
	char of[WEIR_SHIPPED_KINDS][PATH_MAX];
};

/*
 * Replaces the command's LAB and PROFILE, where they are names and not files, by paths. Those are
 * kept in `found`, which must outlive the options.
 */
int weir_shipped_resolve(struct weir_options *options, const struct weir_command *command,
			 struct weir_found_paths *found, struct weir_error *err);
/* The same for one operand, whose path is kept in `path`. */
int weir_shipped_resolve_one(enum weir_shipped_kind kind, const char **operand, char path[PATH_MAX],
			     bool quiet, struct weir_error *err);

/* Writes the folder, and then a name on each line. */
int weir_shipped_list(enum weir_shipped_kind kind, FILE *out, struct weir_error *err);
