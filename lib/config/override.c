/* SPDX-License-Identifier: BSD-3-Clause */
/* --set PATH=VALUE. A shell takes quotes away, so a value needs none. */
#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text_file.h"
#include "config/secrets.h"
#include "config/syntax.h"
#include "text/escape.h"

static char *trim(char *text)
{
	char *end = text + strlen(text);

	while (end > text && isspace((unsigned char)end[-1]))
		*--end = '\0';
	return text + strspn(text, " \t");
}

/* The type matters only to the copy of the settings in the result. */
static enum weir_setting_type type_of(const char *text)
{
	char *end;

	if (strcasecmp(text, "true") == 0 || strcasecmp(text, "false") == 0)
		return WEIR_SETTING_BOOL;
	if (text[strspn(text, "0123456789+-.eE")] != '\0')
		return WEIR_SETTING_STRING;
	errno = 0;
	(void)strtoll(text, &end, 10);
	if (*end == '\0')
		return errno == 0 && end > text ? WEIR_SETTING_INTEGER : WEIR_SETTING_STRING;
	return isfinite(strtod(text, &end)) && *end == '\0' ? WEIR_SETTING_REAL
							    : WEIR_SETTING_STRING;
}

static bool is_bare_list(const char *value)
{
	return value[0] == '[' && value[strlen(value) - 1] == ']' &&
	       strpbrk(value + 1, "\"[{") == NULL;
}

/* Adds a single value, or a list of them, that has no quotes. */
static int add_bare(struct weir_setting *holder, const char *name, char *value,
		    struct weir_error *err)
{
	bool is_list = is_bare_list(value);
	struct weir_setting *setting =
		weir_setting_add(holder, name, is_list ? WEIR_SETTING_LIST : type_of(value),
				 is_list ? NULL : value, holder->origin);

	if (setting == NULL)
		return WEIR_NO_MEMORY(err);
	if (!is_list)
		return 0;
	value[strlen(value) - 1] = '\0';
	for (char *rest = value + 1; rest != NULL;) {
		char *item = trim(strsep(&rest, ","));

		if (*item != '\0' &&
		    weir_setting_add(setting, NULL, type_of(item), item, holder->origin) == NULL)
			return WEIR_NO_MEMORY(err);
	}
	return 0;
}

/* Makes a tree that holds `name` = `value`. */
static int parse_value(const char *name, char *value, struct weir_origin origin,
		       struct weir_setting **holder, struct weir_error *err)
{
	char *text;

	if (strchr("\"[({", value[0]) == NULL || is_bare_list(value)) {
		*holder = weir_setting_add(NULL, NULL, WEIR_SETTING_GROUP, NULL, origin);
		return *holder != NULL ? add_bare(*holder, name, value, err) : WEIR_NO_MEMORY(err);
	}
	if (asprintf(&text, "%s = %s", name, value) < 0)
		return WEIR_NO_MEMORY(err);

	int rc = weir_syntax_parse(text, origin, holder, err);

	free(text);
	if (rc == 0 && weir_setting_count(*holder) != 1)
		return WEIR_REFUSE(*holder, err, "one --set takes one value");
	return rc;
}

static bool is_path(const char *path)
{
	for (unsigned int depth = 0; depth < WEIR_MAX_SETTING_DEPTH; depth++) {
		if (!isalpha((unsigned char)*path) && *path != '*')
			return false;
		path += strspn(path, WEIR_NAME_CHARACTERS);
		if (*path != '.')
			return *path == '\0';
		path++;
	}
	return false;
}

static int set(struct weir_setting *group, char *path, char *value, struct weir_origin origin,
	       struct weir_error *err)
{
	const char *name = strsep(&path, ".");

	for (; path != NULL; name = strsep(&path, ".")) {
		struct weir_setting *inner = weir_setting_find(group, name);

		if (inner == NULL) {
			inner = weir_setting_add(group, name, WEIR_SETTING_GROUP, NULL, origin);
			if (inner == NULL)
				return WEIR_NO_MEMORY(err);
			inner->implied = true;
		}
		if (inner->type != WEIR_SETTING_GROUP)
			return WEIR_FAIL(err, EINVAL,
					 "--set %.200s: %s is a value, and has no keys",
					 origin.name, name);
		group = inner;
	}

	struct weir_setting *holder = NULL;
	int rc = parse_value(name, value, origin, &holder, err);

	if (rc == 0)
		weir_setting_put(group, TAILQ_FIRST(&holder->children));
	weir_setting_free(holder);
	return rc;
}

int weir_override_apply(struct weir_setting *root, const char *override, struct weir_error *err)
{
	if (!weir_text_is_plain(override))
		return WEIR_FAIL(err, EINVAL,
				 "--set: text must be UTF-8, without control characters");
	if (weir_text_has_secret_key(override))
		return WEIR_FAIL(err, EINVAL,
				 "--set: this seems to hold a key; " WEIR_SECRET_KEY_ADVICE);

	char *copy = strdup(override), *value = copy;

	if (copy == NULL)
		return WEIR_NO_MEMORY(err);
	weir_text_normalize(copy);

	char *path = trim(strsep(&value, "="));
	int rc;

	if (value == NULL || !is_path(path) || *trim(value) == '\0')
		rc = WEIR_FAIL(err, EINVAL,
			       "--set %.200s: write PATH=VALUE, as in classes.roce.ecn.kmin=50KB",
			       override);
	else
		rc = set(root, path, trim(value),
			 (struct weir_origin){.name = override, .override = true}, err);
	free(copy);
	return rc;
}

bool weir_override_blame(const char *start, const char *option, struct weir_error *err)
{
	const struct weir_error cause = *err;
	const char *rest = cause.text + strlen("--set");

	if (strncmp(cause.text, "--set", strlen("--set")) != 0 ||
	    strncmp(rest + strspn(rest, ": "), start, strlen(start)) != 0)
		return false;
	weir_error_set(err, "%s%s", option, rest);
	return true;
}
