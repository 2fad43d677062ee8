/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A lab or a profile as a tree of settings, each of which knows its file and line, for errors.
 * Overrides, topologies and wildcards edit the tree before its keys are read.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <sys/queue.h>

#include "base/error.h"

#define WEIR_MAX_SETTING_DEPTH 16

enum weir_setting_type {
	WEIR_SETTING_GROUP,
	WEIR_SETTING_LIST,
	WEIR_SETTING_STRING,
	WEIR_SETTING_INTEGER,
	WEIR_SETTING_REAL,
	WEIR_SETTING_BOOL,
};

struct weir_origin {
	const char *name; /* a file's path, or an override's "PATH=VALUE"; borrowed */
	unsigned int line; /* 0 for a whole file */
	bool override;
};

struct weir_setting {
	enum weir_setting_type type;
	char *name; /* NULL for the root and for the items of a list */
	char *text; /* NULL for a group or a list. Keys parse this, so 1, 1.0 and "1" agree */
	struct weir_origin origin;
	bool implied; /* a group that is there only because an override's path leads through it */
	struct weir_setting *parent;
	TAILQ_HEAD(weir_settings_list, weir_setting) children;
	TAILQ_ENTRY(weir_setting) siblings;
};

/* Appends a setting to `parent`, or makes a root if that is NULL. The strings are copied. */
struct weir_setting *weir_setting_add(struct weir_setting *parent, const char *name,
				      enum weir_setting_type type, const char *text,
				      struct weir_origin origin);
/* The same for a copy of `from` and of all that it holds. */
struct weir_setting *weir_setting_copy(struct weir_setting *parent,
				       const struct weir_setting *from);
/* Takes a setting out of its tree and frees it. Accepts NULL. */
void weir_setting_free(struct weir_setting *setting);
/* Moves `setting` into `group`, in the place of any that has its name. */
void weir_setting_put(struct weir_setting *group, struct weir_setting *setting);
/* Moves everything in `over` into `group`. Groups that are in both are merged in turn. */
void weir_setting_merge(struct weir_setting *group, struct weir_setting *over);

/* Finds a path such as "ecn.kmin". Returns NULL if there is none, or if `group` is NULL. */
struct weir_setting *weir_setting_find(const struct weir_setting *group, const char *path);

/* Visits the children of a group or a list. A single value is a list of one, and NULL is empty. */
#define WEIR_FOR_EACH_SETTING(item, setting) \
	for (const struct weir_setting *(item) = weir_setting_first(setting); (item) != NULL; \
	     (item) = (item) == (setting) ? NULL : TAILQ_NEXT((item), siblings))

static inline const struct weir_setting *weir_setting_first(const struct weir_setting *setting)
{
	return setting == NULL || setting->text != NULL ? setting : TAILQ_FIRST(&setting->children);
}

/* As WEIR_FOR_EACH_SETTING(), but a group is one item. */
#define WEIR_FOR_EACH_ITEM(item, setting) \
	for (const struct weir_setting *(item) = weir_setting_first_item(setting); (item) != NULL; \
	     (item) = (item) == (setting) ? NULL : TAILQ_NEXT((item), siblings))

static inline const struct weir_setting *weir_setting_first_item(const struct weir_setting *setting)
{
	return setting != NULL && setting->type == WEIR_SETTING_LIST ? weir_setting_first(setting)
								     : setting;
}

unsigned int weir_setting_count(const struct weir_setting *setting);

/* Returns NULL without memory. */
json_t *weir_setting_to_json(const struct weir_setting *setting);

/* Which of two conflicting settings an error is to name: an override, or else the first. */
const struct weir_setting *weir_setting_blame(const struct weir_setting *first,
					      const struct weir_setting *second);

/* Sets *chosen to the one of two keys that a group has, or NULL. An override may displace one. */
int weir_setting_either(const struct weir_setting *group, const char *first, const char *second,
			const struct weir_setting **chosen, struct weir_error *err);

/* Puts the setting's file, line and path before the error's text. Returns -EINVAL. */
int weir_setting_locate(const struct weir_setting *setting, struct weir_error *err);

/* As WEIR_FAIL(), with the setting's file, line and path before the text. */
#define WEIR_REFUSE(setting, err, ...) \
	(weir_error_set((err), __VA_ARGS__), weir_setting_locate((setting), (err)), -EINVAL)

/* Refuses a setting with "found VALUE, but weir accepts ...". `accepted` is a printf format. */
int weir_setting_reject(const struct weir_setting *setting, struct weir_error *err,
			const char *accepted, ...) __attribute__((format(printf, 3, 4)));

/* These refuse all but a group, and all but a value or a flat list. Both accept NULL. */
int weir_setting_need_group(const struct weir_setting *setting, struct weir_error *err);
int weir_setting_need_values(const struct weir_setting *setting, struct weir_error *err);
