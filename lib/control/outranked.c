/* SPDX-License-Identifier: BSD-3-Clause */
#include "control/outranked.h"

#include <stdio.h>
#include <string.h>

#include "text/json_text.h"

#define PATH_BYTES 256

struct search {
	const char *key; /* the path from its node, such as "impair.loss" */
	unsigned int found;
	char first[PATH_BYTES];
};

/* What follows `word` and a dot at the start of `path`, or NULL. */
static const char *after(const char *path, const char *word)
{
	const size_t length = strlen(word);

	return strncmp(path, word, length) == 0 && path[length] == '.' ? path + length + 1 : NULL;
}

static void look_in(struct search *search, const json_t *group, const char *node, const char *port)
{
	const char *key = search->key;

	for (const char *dot; (dot = strchr(key, '.')) != NULL; key = dot + 1)
		group = json_object_getn(group, key, dot - key);
	if (json_object_get(group, key) != NULL && search->found++ == 0)
		snprintf(search->first, sizeof(search->first), "%s%s%s", node,
			 port != NULL ? "." : "", port ?: "");
}

static void look_in_ports(struct search *search, const json_t *node, const char *node_name)
{
	json_t *ports = json_object_get(node, "ports"), *port;
	const char *name;

	json_object_foreach(ports, name, port)
		look_in(search, port, node_name, name);
}

static void look_in_nodes(struct search *search, json_t *nodes)
{
	const char *name;
	json_t *node;

	json_object_foreach(nodes, name, node) {
		look_in(search, node, name, NULL);
		look_in_ports(search, node, name);
	}
}

void weir_warn_if_outranked(json_t *warnings, json_t *settings, const char *override)
{
	json_t *switches = json_object_get(settings, "switches"), *node;
	char path[PATH_BYTES], others[32] = "";
	const char *name;

	snprintf(path, sizeof(path), "%.*s", (int)strcspn(override, "= "), override);

	struct search search = {.key = after(path, "defaults")};

	if (search.key != NULL) {
		look_in_nodes(&search, switches);
		look_in_nodes(&search, json_object_get(settings, "hosts"));
	}
	json_object_foreach(switches, name, node) {
		search.key = after(after(path, "switches") ?: "", name);
		if (search.key != NULL)
			look_in_ports(&search, node, name);
	}
	if (search.found > 1)
		snprintf(others, sizeof(others), " and %u more", search.found - 1);
	if (search.found > 0)
		json_array_append_new(warnings,
				      weir_json_text("%s is overridden by the same key of %s%s",
						     path, search.first, others));
}
