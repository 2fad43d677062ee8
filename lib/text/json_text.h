/* SPDX-License-Identifier: BSD-3-Clause */
/* Making strings from text that may hold any bytes, such as a label or a command. */
#pragma once

#include <jansson.h>
#include <stdio.h>

/* Closes a stream of open_memstream(), and returns its text, or NULL if memory ran out. */
char *weir_text_close(FILE *stream, char **text);

/* Writes a result, or a part of one, as text. weir_summary_write() is one. */
typedef void weir_text_writer(json_t *json, FILE *out);

/* Returns what `write` writes, as text to free(), or NULL if memory ran out. */
char *weir_text_render(weir_text_writer *write, json_t *json);

/* Like json_sprintf(), but each byte that is not UTF-8 becomes U+FFFD. */
json_t *weir_json_text(const char *format, ...) __attribute__((format(printf, 1, 2)));
