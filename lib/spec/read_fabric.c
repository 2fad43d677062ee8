/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Topologies. Each writes the `switches` and `hosts` that a file could have spelt out, and what
 * the file does say of them is merged over that.
 */
#include "spec/lab_reader.h"

struct fabric {
	uint32_t topology;
	uint32_t hosts;
};

/* These two accept a NULL parent, so that running out of memory is noticed once, at the end. */
static struct weir_setting *add_group(struct weir_setting *parent, const char *name)
{
	if (parent == NULL)
		return NULL;
	return weir_setting_add(parent, name, WEIR_SETTING_GROUP, NULL, parent->origin);
}

static bool add_link(struct weir_setting *port, const char *peer)
{
	return port != NULL &&
	       weir_setting_add(port, "link", WEIR_SETTING_STRING, peer, port->origin) != NULL;
}

static bool make_star(const struct fabric *fabric, struct weir_setting *root)
{
	struct weir_setting *ports =
		add_group(add_group(add_group(root, "switches"), "s0"), "ports");
	struct weir_setting *hosts = add_group(root, "hosts");

	for (uint32_t i = 0; i < fabric->hosts; i++) {
		char host[WEIR_NAME_BYTES], port[WEIR_NAME_BYTES];

		snprintf(host, sizeof(host), "h%u", i);
		snprintf(port, sizeof(port), "s0.p%u", i);
		if (add_group(ports, port + strlen("s0.")) == NULL ||
		    !add_link(add_group(hosts, host), port))
			return false;
	}
	return true;
}

#define KEY(key, kind, field) WEIR_KEY(key, kind, struct fabric, field)
static const struct weir_key fabric_keys[] = {
	{KEY("topology", CHOICE, topology), .choices = WEIR_CHOICES("star"), .required = true},
	{0},
};

static const struct weir_key star_keys[] = {
	{KEY("hosts", INTEGER, hosts), .min = 1, .max = WEIR_MAX_SWITCH_PORTS, .required = true},
	{0},
};

/* In the order of the choices above. */
static const struct topology {
	const struct weir_key *keys;
	bool (*make)(const struct fabric *fabric, struct weir_setting *root);
} topologies[] = {
	{star_keys, make_star},
};

static int generate(const struct topology *topology, const struct fabric *fabric,
		    struct weir_origin origin, struct weir_setting *root, struct weir_error *err)
{
	struct weir_setting *made = weir_setting_add(NULL, NULL, WEIR_SETTING_GROUP, NULL, origin);
	bool complete = topology->make(fabric, made);

	/* Merging in this direction keeps the generated nodes first and in order. */
	if (complete) {
		weir_setting_merge(made, root);
		while (!TAILQ_EMPTY(&made->children))
			weir_setting_put(root, TAILQ_FIRST(&made->children));
	}
	weir_setting_free(made);
	return complete ? 0 : WEIR_NO_MEMORY(err);
}

int weir_read_fabric(struct weir_setting *root, struct weir_error *err)
{
	const struct weir_setting *group = weir_setting_find(root, "fabric");
	struct fabric fabric = {0};

	if (group == NULL)
		return 0;

	/* The topology says which keys are known. Without one, the fault may be its spelling. */
	int rc = weir_setting_find(group, "topology") != NULL
			 ? weir_keys_read(group, fabric_keys, &fabric, err)
			 : 0;
	const struct topology *topology = &topologies[fabric.topology];

	rc = rc ?: weir_keys_check(group, WEIR_TABLES(fabric_keys, topology->keys), err);
	rc = rc ?: weir_keys_read(group, fabric_keys, &fabric, err);
	rc = rc ?: weir_keys_read(group, topology->keys, &fabric, err);
	return rc ?: generate(topology, &fabric, group->origin, root, err);
}
