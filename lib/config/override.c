/* SPDX-License-Identifier: BSD-3-Clause */
/* --set PATH=VALUE. A shell takes quotes away, so a value needs none. */
#include <fnmatch.h>
#include <glib.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text_file.h"
#include "config/secrets.h"
#include "config/syntax.h"
#include "text/escape.h"

/* Keys parse the text whatever its type, so this decides only how the result records it. */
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
static void add_bare(struct weir_setting *holder, const char *name, char *value)
{
	if (!is_bare_list(value)) {
		weir_setting_add(holder, name, type_of(value), value, holder->origin);
		return;
	}

	struct weir_setting *list =
		weir_setting_add(holder, name, WEIR_SETTING_LIST, NULL, holder->origin);

	value[strlen(value) - 1] = '\0';
	for (char *rest = value + 1; rest != NULL;) {
		const char *item = g_strstrip(strsep(&rest, ","));

		if (*item != '\0')
			weir_setting_add(list, NULL, type_of(item), item, holder->origin);
	}
}

/* Adds `name` = `value` to an empty group. */
static int add_value(struct weir_setting *holder, const char *name, char *value,
		     struct weir_error *err)
{
	if (strchr("\"[({", value[0]) == NULL || is_bare_list(value)) {
		add_bare(holder, name, value);
		return 0;
	}

	g_autofree char *text = g_strdup_printf("%s = %s", name, value);
	const int rc = weir_syntax_parse(holder, text, err);

	if (rc == 0 && weir_setting_count(holder) != 1)
		return WEIR_REFUSE(holder, err, "one --set takes one value");
	return rc;
}

static bool is_path(const char *path)
{
	for (unsigned int depth = 0; depth < WEIR_MAX_SETTING_DEPTH && weir_name_length(path) > 0;
	     depth++) {
		path += weir_name_length(path);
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
			inner->implied = true;
		}
		if (inner->type != WEIR_SETTING_GROUP)
			return WEIR_FAIL(err, EINVAL,
					 "--set %.200s: %s is a value, and has no keys",
					 origin.name, name);
		group = inner;
	}

	struct weir_setting *holder =
		weir_setting_add(NULL, NULL, WEIR_SETTING_GROUP, NULL, origin);
	const int rc = add_value(holder, name, value, err);

	if (rc == 0)
		weir_setting_put(group, TAILQ_FIRST(&holder->children));
	weir_setting_free(holder);
	return rc;
}

/* `path` begins with a pattern for the names of jobs. Each job that matches gets the value. */
static int set_in_jobs(struct weir_setting *jobs, char *path, const char *value,
		       struct weir_origin origin, struct weir_error *err)
{
	const char *pattern = strsep(&path, ".");
	struct weir_setting *job;
	bool has_match = false;
	int rc = 0;

	if (path == NULL)
		return WEIR_FAIL(err, EINVAL, "--set %.200s: name a key, as in jobs.*.size=1MB",
				 origin.name);
	TAILQ_FOREACH(job, &jobs->children, siblings) {
		if (job->type != WEIR_SETTING_GROUP || fnmatch(pattern, job->name, 0) != 0)
			continue;

		g_autofree char *own_path = g_strdup(path);
		g_autofree char *own_value = g_strdup(value);

		has_match = true;
		rc = rc ?: set(job, own_path, own_value, origin, err);
	}
	if (!has_match)
		return WEIR_FAIL(err, EINVAL,
				 "--set %.200s: no job has a name that matches \"%.64s\"",
				 origin.name, pattern);
	return rc;
}

/* What follows "jobs." in a path that has a wildcard for the job; or NULL. */
static char *job_pattern_in(char *path)
{
	if (strncmp(path, "jobs.", strlen("jobs.")) != 0)
		return NULL;

	char *rest = path + strlen("jobs.");

	return rest[strcspn(rest, "*.")] == '*' ? rest : NULL;
}

int weir_override_apply(struct weir_setting *root, const char *override, struct weir_error *err)
{
	if (!weir_text_is_plain(override))
		return WEIR_FAIL(err, EINVAL,
				 "--set: text must be UTF-8, without control characters");
	if (weir_text_has_secret_key(override))
		return WEIR_FAIL(err, EINVAL,
				 "--set: this seems to hold a key; " WEIR_SECRET_KEY_ADVICE);

	g_autofree char *copy = g_strdup(override);
	char *value = copy;

	weir_text_normalize(copy);

	char *path = g_strstrip(strsep(&value, "="));

	if (value == NULL || !is_path(path) || *g_strstrip(value) == '\0')
		return WEIR_FAIL(err, EINVAL,
				 "--set %.200s: write PATH=VALUE, as in classes.roce.ecn.kmin=50KB",
				 override);

	const struct weir_origin origin = {.name = override, .override = true};
	struct weir_setting *jobs = weir_setting_find(root, "jobs");

	if (job_pattern_in(path) != NULL && jobs != NULL && jobs->type == WEIR_SETTING_GROUP)
		return set_in_jobs(jobs, job_pattern_in(path), value, origin, err);
	return set(root, path, value, origin, err);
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
