/* SPDX-License-Identifier: BSD-3-Clause */
/* Reading other people's text, and writing it so that it stays text. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "import/import.h"

/* A note that is given twice is kept once. */
void weir_import_note(struct weir_import *import, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
#define WEIR_ASSUMED "assumed: "
#define WEIR_LEFT_OUT "not carried over: "
#define WEIR_WARNING "warning: "

/* Writes "# ", the text escaped, and a newline. */
void weir_import_put_comment(FILE *out, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
/* Writes any JSON in the syntax of a lab. The keys must be names. */
void weir_import_put_value(FILE *out, json_t *value);

/* Whether `word` is a finite number and nothing else. It may be NULL. */
bool weir_import_number(const char *word, double *value);
/* Cuts `line` at any of `separators`, and returns how many words it kept: at most `room`. */
unsigned int weir_import_split(char *line, const char *separators, char **words, unsigned int room);
