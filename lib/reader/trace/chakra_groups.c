/* SPDX-License-Identifier: BSD-3-Clause */
#include "reader/trace/chakra_groups.h"

#include <jansson.h>

#include "base/text_file.h"

#define MAX_FILE_BYTES (64 << 20)

static GHashTable *new_table(void)
{
	return g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
				     (GDestroyNotify)g_array_unref);
}

/* An empty list means all ranks. */
static int add_group(const struct weir_chakra_groups *groups, GHashTable *table, const char *name,
		     const json_t *list)
{
	struct weir_error *err = groups->builder->err;
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	GArray *ranks = json_array_size(list) > 0 ? g_array_new(false, false, sizeof(uint32_t))
						  : g_array_ref(groups->all);

	g_hash_table_insert(table, g_strdup(name), ranks);
	if (!json_is_array(list))
		return WEIR_FAIL(err, EINVAL, "group \"%.40s\" needs a list of ranks", name);
	for (size_t i = 0; i < json_array_size(list); i++) {
		const json_t *item = json_array_get(list, i);
		const json_int_t number = json_is_integer(item) ? json_integer_value(item) : -1;
		const uint32_t rank = (uint32_t)number;

		if (number < 0 || number >= groups->all->len ||
		    !g_hash_table_add(seen, GUINT_TO_POINTER(rank)))
			return WEIR_FAIL(
				err, EINVAL,
				"group \"%.40s\" needs different ranks from 0 to %u, which "
				"are the trace's; its item %zu is not one",
				name, groups->all->len - 1, i + 1);
		g_array_append_val(ranks, rank);
	}
	return 0;
}

static int read_given(struct weir_chakra_groups *groups, const char *text)
{
	json_error_t error;
	json_auto_t *root = json_loads(text, JSON_REJECT_DUPLICATES, &error);
	const char *name;
	json_t *list;

	if (root == NULL)
		return WEIR_FAIL(groups->builder->err, EINVAL, "line %d: %s", error.line,
				 error.text);
	if (!json_is_object(root))
		return WEIR_FAIL(groups->builder->err, EINVAL,
				 "it must look like {\"1\": [0, 1], \"2\": [2, 3]}");
	json_object_foreach(root, name, list) {
		if (add_group(groups, groups->given, name, list) < 0)
			return -EINVAL;
	}
	return 0;
}

int weir_chakra_groups_init(struct weir_chakra_groups *groups, struct weir_trace_builder *builder)
{
	const struct weir_setting *given = weir_job_given(builder->reader, "groups");
	g_autofree char *path = NULL;
	g_autofree char *text = NULL;

	*groups = (struct weir_chakra_groups){.builder = builder,
					      .given = new_table(),
					      .declared = new_table(),
					      .all = g_array_new(false, false, sizeof(uint32_t))};
	for (uint32_t rank = 0; rank < builder->trace->rank_count; rank++)
		g_array_append_val(groups->all, rank);
	if (given == NULL)
		return 0;
	if (weir_value_path(given, builder->reader->path, &path, builder->err) < 0)
		return -EINVAL;
	if (weir_text_read_digested(path, MAX_FILE_BYTES, &text, &groups->digest, builder->err) ==
		    0 &&
	    read_given(groups, text) == 0)
		return 0;
	weir_error_prefix(builder->err, "%.300s", path);
	return weir_setting_locate(given, builder->err);
}

void weir_chakra_groups_free(struct weir_chakra_groups *groups)
{
	g_hash_table_unref(groups->given);
	g_hash_table_unref(groups->declared);
	g_array_unref(groups->all);
}

/* The JSON is a string in a list, which Python has printed: ['[{"pg_name": "0", ...}]']. */
static json_t *unwrap(const char *inputs)
{
	json_auto_t *outer = json_loads(inputs, 0, NULL);
	const char *inner = json_string_value(json_array_get(outer, 0));

	if (outer != NULL && inner == NULL)
		return json_incref(outer);
	inner = inner ?: strstr(inputs, "'[");
	return inner != NULL ? json_loads(inner + (*inner == '\''), JSON_DISABLE_EOF_CHECK, NULL)
			     : NULL;
}

int weir_chakra_groups_declare(struct weir_chakra_groups *groups, const char *inputs)
{
	json_auto_t *list = unwrap(inputs);
	int rc = 0;

	if (!json_is_array(list) && inputs[0] != '\0' && g_hash_table_size(groups->given) == 0)
		return WEIR_FAIL(groups->builder->err, EINVAL,
				 "its inputs are not a list of process groups; list the groups in "
				 "a file, and name that file in the job's \"groups\"");
	for (size_t i = 0; rc == 0 && i < json_array_size(list); i++) {
		const json_t *group = json_array_get(list, i);
		const char *name = json_string_value(json_object_get(group, "pg_name"));

		if (name != NULL && !g_hash_table_contains(groups->given, name))
			rc = add_group(groups, groups->declared, name,
				       json_object_get(group, "ranks"));
	}
	return rc;
}

const GArray *weir_chakra_groups_find(const struct weir_chakra_groups *groups, const char *name)
{
	const GArray *ranks = g_hash_table_lookup(groups->given, name)
				      ?: g_hash_table_lookup(groups->declared, name);

	return ranks == NULL && (name[0] == '\0' || strcmp(name, "0") == 0) ? groups->all : ranks;
}
