/* SPDX-License-Identifier: BSD-3-Clause */
#include "config/syntax.h"

#include <glib.h>
#include <libconfig.h>
#include <stdlib.h>
#include <string.h>

#include "base/text_file.h"
#include "config/secrets.h"
#include "text/escape.h"

#define MAX_FILE_BYTES (16 << 20)
#define NUMBER_BYTES 32

static struct weir_setting *add_integer(struct weir_setting *parent, const char *name,
					long long value, struct weir_origin origin)
{
	char text[NUMBER_BYTES];

	snprintf(text, sizeof(text), "%lld", value);
	return weir_setting_add(parent, name, WEIR_SETTING_INTEGER, text, origin);
}

static struct weir_setting *add_real(struct weir_setting *parent, const char *name, double value,
				     struct weir_origin origin)
{
	char text[NUMBER_BYTES];

	/* Fifteen digits give back what was written, unless it had more. */
	snprintf(text, sizeof(text), "%.15g", value);
	if (strtod(text, NULL) != value)
		snprintf(text, sizeof(text), "%.17g", value);
	return weir_setting_add(parent, name, WEIR_SETTING_REAL, text, origin);
}

static int check_text(const struct weir_setting *setting, struct weir_error *err)
{
	if (setting->text == NULL || weir_text_is_plain(setting->text))
		return 0;
	return WEIR_REFUSE(setting, err, "text must be UTF-8, without control characters");
}

/* Adds one of libconfig's settings, without its children. */
static struct weir_setting *add_parsed(struct weir_setting *parent, const config_setting_t *from,
				       struct weir_origin origin)
{
	const char *name = config_setting_name(from);

	switch (config_setting_type(from)) {
	case CONFIG_TYPE_GROUP:
		return weir_setting_add(parent, name, WEIR_SETTING_GROUP, NULL, origin);
	case CONFIG_TYPE_STRING:
		return weir_setting_add(parent, name, WEIR_SETTING_STRING,
					config_setting_get_string(from), origin);
	case CONFIG_TYPE_BOOL:
		return weir_setting_add(parent, name, WEIR_SETTING_BOOL,
					config_setting_get_bool(from) ? "true" : "false", origin);
	case CONFIG_TYPE_INT:
	case CONFIG_TYPE_INT64:
		return add_integer(parent, name, config_setting_get_int64(from), origin);
	case CONFIG_TYPE_FLOAT:
		return add_real(parent, name, config_setting_get_float(from), origin);
	default:
		return weir_setting_add(parent, name, WEIR_SETTING_LIST, NULL, origin);
	}
}

static int add_parsed_children(struct weir_setting *parent, const config_setting_t *from,
			       struct weir_error *err);

/* Adds a list's items, or one part of a group. `names` has the group's keys so far, or is NULL. */
static int add_parsed_members(struct weir_setting *parent, const config_setting_t *from,
			      GHashTable *names, struct weir_error *err)
{
	int rc = 0;

	for (int i = 0; rc == 0 && i < config_setting_length(from); i++) {
		const config_setting_t *child = config_setting_get_elem(from, i);
		struct weir_origin origin = parent->origin;

		origin.line = config_setting_source_line(child);

		struct weir_setting *copy = add_parsed(parent, child, origin);

		if (names != NULL && !g_hash_table_add(names, copy->name))
			return WEIR_REFUSE(copy, err, "duplicate setting name");
		rc = check_text(copy, err) ?: add_parsed_children(copy, child, err);
	}
	return rc;
}

static int add_parsed_children(struct weir_setting *parent, const config_setting_t *from,
			       struct weir_error *err)
{
	if (!config_setting_is_group(from))
		return add_parsed_members(parent, from, NULL, err);

	/* weir_scan() has divided the group into parts. libconfig finds duplicates within each. */
	const int parts = config_setting_length(from);
	g_autoptr(GHashTable) names = parts > 1 ? g_hash_table_new(g_str_hash, g_str_equal) : NULL;
	int rc = 0;

	for (int i = 0; rc == 0 && i < parts; i++)
		rc = add_parsed_members(parent, config_setting_get_elem(from, i), names, err);
	return rc;
}

/* Names the fault that libconfig found, and quotes its line. */
static int refuse_line(const config_t *config, const char *text, struct weir_setting *root,
		       struct weir_error *err)
{
	root->origin.line = config_error_line(config);
	if (root->origin.override)
		return WEIR_REFUSE(root, err, "%s", config_error_text(config));
	for (unsigned int line = 1; line < root->origin.line && *text != '\0'; text++)
		line += *text == '\n';
	text += strspn(text, " \t");

	int length = (int)strcspn(text, "\n");

	return WEIR_REFUSE(root, err, "%s %s%.*s", config_error_text(config),
			   length > 0 ? "in: " : "at the end of the file",
			   length < 160 ? length : 160, text);
}

int weir_syntax_parse(struct weir_setting *root, const char *text, struct weir_error *err)
{
	g_autofree char *normalized = g_strdup(text);
	config_t config;

	weir_text_normalize(normalized);

	g_autofree char *rewritten = weir_scan(normalized, &root->origin.line, err);

	if (rewritten == NULL)
		return weir_setting_locate(root, err);
	config_init(&config);

	const int rc = config_read_string(&config, rewritten)
			       ? add_parsed_children(root, config_root_setting(&config), err)
			       : refuse_line(&config, normalized, root, err);

	config_destroy(&config);
	return rc;
}

int weir_syntax_read_text(const char *path, char **text, struct weir_error *err)
{
	int rc = weir_text_read_file(path, MAX_FILE_BYTES, text, err);

	if (rc == 0 && weir_text_has_secret_key(*text))
		rc = WEIR_FAIL(err, EINVAL,
			       "this file seems to hold a key; " WEIR_SECRET_KEY_ADVICE);
	if (rc != 0)
		weir_error_prefix(err, "%s", path);
	return rc;
}

static int add_data_children(struct weir_setting *parent, json_t *data, unsigned int depth,
			     struct weir_error *err);

static int add_data(struct weir_setting *parent, const char *name, json_t *data, unsigned int depth,
		    struct weir_error *err)
{
	const struct weir_origin origin = parent->origin;
	const char *text = json_string_value(data);

	if (name != NULL && (name[0] == '\0' || name[weir_name_length(name)] != '\0'))
		return WEIR_REFUSE(parent, err, "\"%.64s\" cannot be a key or a name", name);
	if (json_is_null(data) || (text != NULL && strlen(text) != json_string_length(data)))
		return WEIR_REFUSE(parent, err, "%s is null, or holds a NUL", name ?: "an item");
	if (text != NULL && weir_text_has_secret_key(text))
		return WEIR_REFUSE(parent, err,
				   "this seems to hold a key; " WEIR_SECRET_KEY_ADVICE);
	if (text != NULL)
		return check_text(weir_setting_add(parent, name, WEIR_SETTING_STRING, text, origin),
				  err);
	if (json_is_integer(data))
		add_integer(parent, name, json_integer_value(data), origin);
	else if (json_is_real(data))
		add_real(parent, name, json_real_value(data), origin);
	else if (json_is_boolean(data))
		weir_setting_add(parent, name, WEIR_SETTING_BOOL,
				 json_is_true(data) ? "true" : "false", origin);
	else
		return add_data_children(weir_setting_add(parent, name,
							  json_is_object(data) ? WEIR_SETTING_GROUP
									       : WEIR_SETTING_LIST,
							  NULL, origin),
					 data, depth + 1, err);
	return 0;
}

static int add_data_children(struct weir_setting *parent, json_t *data, unsigned int depth,
			     struct weir_error *err)
{
	const char *name;
	json_t *child;
	size_t index;
	int rc = 0;

	if (depth > WEIR_MAX_SETTING_DEPTH)
		return WEIR_REFUSE(parent, err, "this is nested too deeply: the limit is %d",
				   WEIR_MAX_SETTING_DEPTH);
	json_object_foreach(data, name, child)
		rc = rc ?: add_data(parent, name, child, depth, err);
	json_array_foreach(data, index, child)
		rc = rc ?: add_data(parent, NULL, child, depth, err);
	return rc;
}

int weir_syntax_take_data(struct weir_setting *root, json_t *data, struct weir_error *err)
{
	if (!json_is_object(data))
		return WEIR_REFUSE(root, err, "this must be an object of keys and values");
	return add_data_children(root, data, 0, err);
}

size_t weir_name_length(const char *text)
{
	return g_ascii_isalpha(*text) || *text == '*' ? strspn(text, WEIR_NAME_CHARACTERS) : 0;
}
