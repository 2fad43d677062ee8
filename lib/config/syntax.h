/* SPDX-License-Identifier: BSD-3-Clause */
/* From text to settings. */
#pragma once

#include "config/setting.h"

/* What may follow the first letter of a key or a name. */
#define WEIR_NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_*"

/*
 * Rewrites `text` so that libconfig reads what the writer meant, or refuses it. Lines keep their
 * numbers. The caller frees *clean. On failure *line is where the fault is.
 */
int weir_scan(const char *text, char **clean, unsigned int *line, struct weir_error *err);

/* These two make a tree whose root is a group. It borrows the origin's name, or the path. */
int weir_syntax_parse(const char *text, struct weir_origin origin, struct weir_setting **root,
		      struct weir_error *err);
int weir_syntax_read(const char *path, struct weir_setting **root, struct weir_error *err);

/* Applies "PATH=VALUE" to a tree, which then borrows that text. */
int weir_override_apply(struct weir_setting *root, const char *override, struct weir_error *err);
/*
 * Errors call every override a --set. If `err` is about one that starts with `start`, this names
 * `option` instead, and returns true.
 */
bool weir_override_blame(const char *start, const char *option, struct weir_error *err);

/* Reads a file of settings as text. Free *text even if this fails. */
int weir_syntax_read_text(const char *path, char **text, struct weir_error *err);
