/* SPDX-License-Identifier: BSD-3-Clause */
/* A list of names, such as a test's ports, as a person would write it. */
#pragma once

#include <jansson.h>
#include <stdio.h>

/*
 * Joins an array of strings with commas. Three or more that count up, such as p0, p1 and p2, become
 * "p0-p2". Each name is written by `put`, which may escape it.
 */
void weir_names_write(const json_t *names, void (*put)(const char *text, FILE *out), FILE *out);
/* The same as a string, which the caller frees. NULL without memory. */
char *weir_names_text(const json_t *names);
