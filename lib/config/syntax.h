/* SPDX-License-Identifier: BSD-3-Clause */
/* Makes a tree of settings from a file's text, from an override, or from data. */
#pragma once

#include "config/setting.h"

/* What may follow the first letter of a key or a name. */
#define WEIR_NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_*"

/* The length of the key or name with which `text` begins; 0 if there is none. */
size_t weir_name_length(const char *text);

/* Reads a file of settings as text. Free *text even if this fails. */
int weir_syntax_read_text(const char *path, char **text, struct weir_error *err);

/*
 * Returns normalized `text` rewritten so that libconfig reads what the writer meant, on the same
 * lines. The caller frees it. If the text is refused, this returns NULL and sets *line.
 */
char *weir_scan(const char *text, unsigned int *line, struct weir_error *err);

/*
 * These two fill `root`, an empty group, whose origin the new settings share. In data, objects are
 * groups and arrays are lists.
 */
int weir_syntax_parse(struct weir_setting *root, const char *text, struct weir_error *err);
int weir_syntax_take_data(struct weir_setting *root, json_t *data, struct weir_error *err);

/* Applies "PATH=VALUE" to a tree, which then borrows that text. */
int weir_override_apply(struct weir_setting *root, const char *override, struct weir_error *err);
/*
 * An error about an override calls it "--set". If `err` is about one that begins with `start`,
 * this puts `option` in the place of "--set", and returns true.
 */
bool weir_override_blame(const char *start, const char *option, struct weir_error *err);
