/* SPDX-License-Identifier: BSD-3-Clause */
#include "config/setting.h"

#include <glib.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define PATH_BYTES 256

static void detach(struct weir_setting *setting)
{
	if (setting->parent != NULL)
		TAILQ_REMOVE(&setting->parent->children, setting, siblings);
	setting->parent = NULL;
}

struct weir_setting *weir_setting_add(struct weir_setting *parent, const char *name,
				      enum weir_setting_type type, const char *text,
				      struct weir_origin origin)
{
	struct weir_setting *setting = g_new(struct weir_setting, 1);

	*setting = (struct weir_setting){
		.type = type,
		.name = g_strdup(name),
		.text = g_strdup(text),
		.origin = origin,
		.parent = parent,
	};
	TAILQ_INIT(&setting->children);
	if (parent != NULL)
		TAILQ_INSERT_TAIL(&parent->children, setting, siblings);
	return setting;
}

struct weir_setting *weir_setting_copy(struct weir_setting *parent, const struct weir_setting *from)
{
	struct weir_setting *copy =
		weir_setting_add(parent, from->name, from->type, from->text, from->origin);
	const struct weir_setting *child;

	copy->implied = from->implied;
	TAILQ_FOREACH(child, &from->children, siblings)
		weir_setting_copy(copy, child);
	return copy;
}

void weir_setting_free(struct weir_setting *setting)
{
	if (setting == NULL)
		return;
	detach(setting);
	for (struct weir_setting *child = TAILQ_FIRST(&setting->children), *next; child != NULL;
	     child = next) {
		next = TAILQ_NEXT(child, siblings);
		weir_setting_free(child);
	}
	g_free(setting->name);
	g_free(setting->text);
	g_free(setting);
}

void weir_setting_put(struct weir_setting *group, struct weir_setting *setting)
{
	detach(setting);

	struct weir_setting *old = weir_setting_find(group, setting->name);

	setting->parent = group;
	if (old != NULL)
		TAILQ_INSERT_BEFORE(old, setting, siblings);
	else
		TAILQ_INSERT_TAIL(&group->children, setting, siblings);
	weir_setting_free(old);
}

void weir_setting_merge(struct weir_setting *group, struct weir_setting *over)
{
	if (!over->implied)
		group->origin = over->origin;
	for (struct weir_setting *child = TAILQ_FIRST(&over->children), *next; child != NULL;
	     child = next) {
		struct weir_setting *old = weir_setting_find(group, child->name);

		next = TAILQ_NEXT(child, siblings);
		if (old != NULL && old->type == WEIR_SETTING_GROUP && child->type == old->type)
			weir_setting_merge(old, child);
		else
			weir_setting_put(group, child);
	}
}

struct weir_setting *weir_setting_find(const struct weir_setting *group, const char *path)
{
	size_t length = strcspn(path, ".");
	struct weir_setting *child;

	if (group == NULL || group->type != WEIR_SETTING_GROUP)
		return NULL;
	TAILQ_FOREACH(child, &group->children, siblings) {
		if (strncmp(child->name, path, length) == 0 && child->name[length] == '\0')
			return path[length] == '\0' ? child
						    : weir_setting_find(child, path + length + 1);
	}
	return NULL;
}

unsigned int weir_setting_count(const struct weir_setting *setting)
{
	unsigned int count = 0;

	WEIR_FOR_EACH_SETTING(item, setting)
		count++;
	return count;
}

json_t *weir_setting_to_json(const struct weir_setting *setting)
{
	switch (setting->type) {
	case WEIR_SETTING_STRING:
		return json_string(setting->text);
	case WEIR_SETTING_INTEGER:
		return json_integer(strtoll(setting->text, NULL, 10));
	case WEIR_SETTING_REAL:
		return json_real(strtod(setting->text, NULL));
	case WEIR_SETTING_BOOL:
		return json_boolean(strcasecmp(setting->text, "true") == 0);
	default:
		break;
	}

	json_t *json = setting->type == WEIR_SETTING_GROUP ? json_object() : json_array();

	WEIR_FOR_EACH_SETTING(child, setting) {
		json_t *value = weir_setting_to_json(child);

		if ((child->name != NULL ? json_object_set_new(json, child->name, value)
					 : json_array_append_new(json, value)) != 0) {
			json_decref(json);
			return NULL;
		}
	}
	return json;
}

const struct weir_setting *weir_setting_blame(const struct weir_setting *first,
					      const struct weir_setting *second)
{
	if (first == NULL || second == NULL)
		return first != NULL ? first : second;
	return second->origin.override && !first->origin.override ? second : first;
}

static void append_path(const struct weir_setting *setting, char path[PATH_BYTES])
{
	if (setting->parent != NULL)
		append_path(setting->parent, path);

	size_t used = strlen(path);

	if (setting->name != NULL)
		snprintf(path + used, PATH_BYTES - used, "%s%s", used > 0 ? "." : "",
			 setting->name);
}

int weir_setting_locate(const struct weir_setting *setting, struct weir_error *err)
{
	const struct weir_origin *origin = &setting->origin;
	char path[PATH_BYTES] = "";

	append_path(setting, path);
	/* An override shows the path already, unless the fault is within its value. */
	if (path[0] != '\0' &&
	    !(origin->override && strncmp(origin->name, path, strlen(path)) == 0))
		weir_error_prefix(err, "%s", path);
	if (origin->override)
		weir_error_prefix(err, "--set %.200s", origin->name);
	else if (origin->line > 0)
		weir_error_prefix(err, "%s:%u", origin->name, origin->line);
	else
		weir_error_prefix(err, "%s", origin->name);
	return -EINVAL;
}

int weir_setting_reject(const struct weir_setting *setting, struct weir_error *err,
			const char *accepted, ...)
{
	const char *quote = setting->type == WEIR_SETTING_STRING ? "\"" : "";
	const char *shape = setting->type == WEIR_SETTING_GROUP ? "a group" : "a list";
	char text[sizeof(err->text) / 2];
	va_list args;

	va_start(args, accepted);
	vsnprintf(text, sizeof(text), accepted, args);
	va_end(args);
	return WEIR_REFUSE(setting, err, "found %s%.80s%s, but weir accepts %s", quote,
			   setting->text != NULL ? setting->text : shape, quote, text);
}

int weir_setting_need_group(const struct weir_setting *setting, struct weir_error *err)
{
	if (setting == NULL || setting->type == WEIR_SETTING_GROUP)
		return 0;
	return weir_setting_reject(setting, err, "a group, as in { key = value; }");
}

int weir_setting_need_values(const struct weir_setting *setting, struct weir_error *err)
{
	if (setting != NULL && setting->type == WEIR_SETTING_GROUP)
		return weir_setting_reject(setting, err, "a value, or a list of them in [ ]");
	WEIR_FOR_EACH_SETTING(item, setting) {
		if (item->text == NULL)
			return weir_setting_reject(item, err, "only single values in this list");
	}
	return 0;
}

int weir_setting_either(const struct weir_setting *group, const char *first, const char *second,
			const struct weir_setting **chosen, struct weir_error *err)
{
	const struct weir_setting *a = weir_setting_find(group, first);
	const struct weir_setting *b = weir_setting_find(group, second);

	*chosen = weir_setting_blame(a, b);
	if (a != NULL && b != NULL && a->origin.override == b->origin.override)
		return WEIR_REFUSE(b, err, "give %s or %s, not both", first, second);
	return 0;
}
