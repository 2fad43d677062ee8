/* SPDX-License-Identifier: BSD-3-Clause */
/* Writing a result to a file, or to standard output for the path "-". */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "base/error.h"
#include "text/lazy_rows.h"

/* True of "-" and of other names for standard output, such as /dev/stdout. False of NULL. */
bool weir_output_is_stdout(const char *path);

/* Whether the path is a device or a FIFO, so that what is written to it cannot be taken back. */
bool weir_output_is_stream(const char *path);

/* Whether writing to one path would destroy the other's contents. Neither need exist yet. */
bool weir_output_collides(const char *path, const char *other);

/*
 * Fails unless `path` can be written and is none of `inputs`, which may hold NULLs. Call it before
 * the work, so that a mistyped path does not cost a run. It changes no file, and takes NULL.
 */
int weir_output_check(const char *path, const char *const *inputs, unsigned int input_count,
		      struct weir_error *err);

/*
 * Replaces a regular file atomically, also behind a symbolic link. A device or a FIFO is written
 * directly. The caller must ignore SIGPIPE to get an error from a closed pipe.
 */
int weir_output_json(const char *path, const json_t *json, struct weir_error *err);
/* The same for an object, one of whose members is `rows->array`. `rows` may be NULL. */
int weir_output_json_rows(const char *path, json_t *json, const struct weir_lazy_rows *rows,
			  struct weir_error *err);
/* The same for text, to which a newline is added. */
int weir_output_text(const char *path, const char *text, struct weir_error *err);
