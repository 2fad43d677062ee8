/* SPDX-License-Identifier: BSD-3-Clause */
/* Everything that a command writes of its result. */
#pragma once

#include <jansson.h>

#include "options.h"
#include "text/json_text.h"
#include "text/lazy_rows.h"

/* Fails unless each output can be written, and spoils no operand and no other output. */
int weir_outputs_check(const struct weir_options *options, struct weir_error *err);

/*
 * Adds the labels to a judged result, and writes every output that was asked for, even after one
 * has failed. `status` is that of the work so far: if it is negative, `err` holds its cause.
 * Any error, of the work or of an output, becomes a reason in the result, and turns a pass into
 * "invalid" in every output that can still be changed.
 * Returns what a command does: the first error, or else the exit status of the result's verdict.
 */
int weir_outputs_write(const struct weir_options *options, json_t *result, weir_text_writer *text,
		       int status, struct weir_error *err);
/* The same for a result in which one member has lazy rows. */
int weir_outputs_write_rows(const struct weir_options *options, json_t *result,
			    const struct weir_lazy_rows *rows, weir_text_writer *text, int status,
			    struct weir_error *err);

/* Whether standard output is to carry the readable text. */
bool weir_options_want_summary(const struct weir_options *options);
