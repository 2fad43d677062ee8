/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Text from outside, such as a label or a line of a file, may hold any bytes. Escaping makes it
 * safe to show: a control character becomes \x1b or the like, so that it cannot drive a terminal,
 * and a byte that is not UTF-8 becomes U+FFFD. Escaping text a second time does not change it.
 */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* Returns an escaped copy, which the caller frees. */
char *weir_text_escape(const char *text);
/* Escapes the text in a buffer of `size` bytes, and drops the characters that no longer fit. */
void weir_text_escape_in_place(char *text, size_t size);

/* Like fputs(), but escaped. */
void weir_put_text(const char *text, FILE *out);
/* The same for an element or an attribute of XML or HTML. Tabs and line ends keep their meaning. */
void weir_put_markup_text(const char *text, FILE *out);

/* Whether the text is UTF-8 with none of ASCII's control characters but tabs. */
bool weir_text_is_plain(const char *text);
