/* SPDX-License-Identifier: BSD-3-Clause */
/* Text from outside, such as a label or a command, which may hold any bytes. */
#pragma once

#include <jansson.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#define WEIR_REPLACEMENT_CHARACTER "\xef\xbf\xbd"

/* The length of the UTF-8 character that starts `text`, or 0 if none does. */
size_t weir_utf8_decode(const char *text, uint32_t *character);

/* Closes a stream of open_memstream(), and returns its text, or NULL if memory ran out. */
char *weir_text_close(FILE *stream, char **text);

/* Like json_sprintf(), but each byte that is not UTF-8 becomes U+FFFD. NULL without memory. */
json_t *weir_json_text(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Like fputs(), but fit for an element or an attribute of XML or HTML. */
void weir_put_markup_text(const char *text, FILE *out);
