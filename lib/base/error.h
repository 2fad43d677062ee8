/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Errors for people. A set-up function that fails returns a negative errno and leaves one sentence
 * here that names the cause. Only main() prints it.
 */
#pragma once

#include <errno.h>

struct weir_error {
	char text[1024];
};

/* Replaces the text. */
void weir_error_set(struct weir_error *err, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* Puts the formatted text and ": " before the present text. */
void weir_error_prefix(struct weir_error *err, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* Sets the text and yields -code: `return WEIR_FAIL(err, EINVAL, "...")`. */
#define WEIR_FAIL(err, code, ...) (weir_error_set((err), __VA_ARGS__), -(code))

#define WEIR_NO_MEMORY(err) WEIR_FAIL((err), ENOMEM, "out of memory")
