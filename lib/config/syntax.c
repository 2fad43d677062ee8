/* SPDX-License-Identifier: BSD-3-Clause */
#include "config/syntax.h"

#include <ctype.h>
#include <libconfig.h>
#include <stdlib.h>
#include <string.h>

#include "base/text_file.h"
#include "config/secrets.h"
#include "text/escape.h"

#define MAX_FILE_BYTES (16 << 20)

static struct weir_setting *add_copy(struct weir_setting *parent, const config_setting_t *from,
				     struct weir_origin origin)
{
	const char *name = config_setting_name(from);
	char text[32];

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
		snprintf(text, sizeof(text), "%lld", config_setting_get_int64(from));
		return weir_setting_add(parent, name, WEIR_SETTING_INTEGER, text, origin);
	case CONFIG_TYPE_FLOAT:
		/* Fifteen digits give back what was written, unless it had more. */
		snprintf(text, sizeof(text), "%.15g", config_setting_get_float(from));
		if (strtod(text, NULL) != config_setting_get_float(from))
			snprintf(text, sizeof(text), "%.17g", config_setting_get_float(from));
		return weir_setting_add(parent, name, WEIR_SETTING_REAL, text, origin);
	default:
		return weir_setting_add(parent, name, WEIR_SETTING_LIST, NULL, origin);
	}
}

static int copy_children(struct weir_setting *parent, const config_setting_t *from,
			 struct weir_error *err)
{
	for (int i = 0; i < config_setting_length(from); i++) {
		const config_setting_t *child = config_setting_get_elem(from, i);
		struct weir_origin origin = parent->origin;

		origin.line = config_setting_source_line(child);

		struct weir_setting *copy = add_copy(parent, child, origin);

		if (copy == NULL)
			return WEIR_NO_MEMORY(err);
		if (copy->text != NULL && !weir_text_is_plain(copy->text))
			return WEIR_REFUSE(copy, err,
					   "text must be UTF-8, without control characters");

		int rc = copy_children(copy, child, err);

		if (rc < 0)
			return rc;
	}
	return 0;
}

/* Names the fault that libconfig found, and quotes its line. */
static int refuse_line(const config_t *config, const char *text, struct weir_setting *root,
		       struct weir_error *err)
{
	root->origin.line = config_error_line(config);
	if (root->origin.override)
		return WEIR_REFUSE(root, err, "%s", config_error_text(config));
	for (unsigned int line = 1; line < root->origin.line && *text != '\0'; text++)
		line += *text == '\n' || (*text == '\r' && text[1] != '\n');
	text += strspn(text, " \t");

	int length = (int)strcspn(text, "\r\n");

	return WEIR_REFUSE(root, err, "%s %s%.*s", config_error_text(config),
			   length > 0 ? "in: " : "at the end of the file",
			   length < 160 ? length : 160, text);
}

static int fill(struct weir_setting *root, const char *text, struct weir_error *err)
{
	config_t config;
	char *clean;
	int rc = weir_scan(text, &clean, &root->origin.line, err);

	if (rc < 0) {
		weir_setting_locate(root, err);
		return rc;
	}
	config_init(&config);
	if (config_read_string(&config, clean))
		rc = copy_children(root, config_root_setting(&config), err);
	else
		rc = refuse_line(&config, text, root, err);
	config_destroy(&config);
	free(clean);
	return rc;
}

int weir_syntax_parse(const char *text, struct weir_origin origin, struct weir_setting **root,
		      struct weir_error *err)
{
	*root = weir_setting_add(NULL, NULL, WEIR_SETTING_GROUP, NULL, origin);
	if (*root == NULL)
		return WEIR_NO_MEMORY(err);

	int rc = fill(*root, text, err);

	if (rc < 0) {
		weir_setting_free(*root);
		*root = NULL;
	}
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

int weir_syntax_read(const char *path, struct weir_setting **root, struct weir_error *err)
{
	char *text;
	int rc = weir_syntax_read_text(path, &text, err);

	if (rc == 0)
		rc = weir_syntax_parse(text, (struct weir_origin){.name = path}, root, err);
	free(text);
	return rc;
}
