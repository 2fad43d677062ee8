/* SPDX-License-Identifier: BSD-3-Clause */
/* Other tools' files, turned into weir's. The importers are pure functions of text. */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "base/error.h"

struct weir_import_file {
	const char *path; /* borrowed */
	char *text; /* UTF-8 for the most part, with no byte order mark, and lines that end in \n */
};

struct weir_import {
	char *text; /* a lab or a profile */
	json_t *baseline; /* or NULL */
	json_t *notes; /* its keys, in order, say what was assumed or not carried over */
};

struct weir_nccl_options {
	const char *collective; /* or NULL, to go by the log */
	unsigned int ranks; /* or 0, likewise */
	uint64_t max_size_bytes; /* or 0 for every size */
};

/* The path "-" is standard input. Free the text even if this fails. */
int weir_import_read(struct weir_import_file *file, const char *path, struct weir_error *err);

/* Each file is JSON or a pg_profile_lookup.ini. `wiring` may be NULL. */
int weir_import_sonic(struct weir_import *import, const struct weir_import_file *files,
		      unsigned int count, const struct weir_import_file *wiring,
		      struct weir_error *err);
int weir_import_nccl(struct weir_import *import, const struct weir_import_file *file,
		     const struct weir_nccl_options *options, struct weir_error *err);
/* Call it after a failure too. */
void weir_import_free(struct weir_import *import);
