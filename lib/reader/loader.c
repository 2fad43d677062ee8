/* SPDX-License-Identifier: BSD-3-Clause */
#include "reader/loader.h"

#include <stdlib.h>
#include <sys/param.h>

#include "config/secrets.h"
#include "config/syntax.h"
#include "reader/faults.h"
#include "reader/lab_reader.h"
#include "reader/profile_reader.h"
#include "routing/routes.h"
#include "routing/segments.h"
#include "spec/replay_buffer.h"
#include "text/escape.h"

struct trees {
	struct weir_setting *lab;
	struct weir_setting *profile; /* or NULL */
};

static int read_tree(const char *path, const char *text, struct weir_setting **root,
		     struct weir_error *err)
{
	if (text != NULL)
		return weir_syntax_parse(text, (struct weir_origin){.name = path}, root, err);
	return weir_syntax_read(path, root, err);
}

/* The two files are easily given in the wrong order. */
static int check_order(const struct trees *trees, struct weir_error *err)
{
	if (weir_setting_find(trees->lab, "jobs") != NULL &&
	    weir_setting_find(trees->lab, "fabric") == NULL &&
	    weir_setting_find(trees->lab, "hosts") == NULL)
		return WEIR_REFUSE(trees->lab, err, "this is a profile, but the lab comes first");
	return 0;
}

static void copy_first_key(const char *override, char key[WEIR_NAME_BYTES])
{
	const char *path = override + strspn(override, " \t");
	const size_t length = MIN(strspn(path, WEIR_NAME_CHARACTERS), WEIR_NAME_BYTES - 1U);

	memcpy(key, path, length);
	key[length] = '\0';
}

bool weir_override_is_of_profile(const char *override)
{
	char key[WEIR_NAME_BYTES];

	copy_first_key(override, key);
	return weir_keys_find(WEIR_TABLES(weir_lab_keys), key) == NULL &&
	       weir_keys_find(WEIR_TABLES(weir_profile_keys), key) != NULL;
}

/* Applies an override to the file that has its first key. */
static int apply(const struct trees *trees, const char *override, struct weir_error *err)
{
	char key[WEIR_NAME_BYTES];
	struct weir_setting first = {.name = key, .origin = {.name = override, .override = true}};

	copy_first_key(override, key);
	/* What is not even PATH=VALUE is refused the same by either tree. */
	if (key[0] == '\0' || strchr(override, '=') == NULL ||
	    weir_keys_find(WEIR_TABLES(weir_lab_keys), key) != NULL)
		return weir_override_apply(trees->lab, override, err);
	if (weir_keys_find(WEIR_TABLES(weir_profile_keys), key) == NULL)
		return weir_keys_refuse(&first, WEIR_TABLES(weir_lab_keys, weir_profile_keys), err);
	if (trees->profile == NULL)
		return WEIR_REFUSE(&first, err, "%s belongs to a profile, and there is none here",
				   key);
	return weir_override_apply(trees->profile, override, err);
}

static int read_trees(struct trees *trees, const struct weir_spec_source *source,
		      struct weir_error *err)
{
	int rc = read_tree(source->lab_path ?: "lab", source->lab_text, &trees->lab, err);

	rc = rc ?: check_order(trees, err);
	if (rc == 0 && (source->profile_path != NULL || source->profile_text != NULL))
		rc = read_tree(source->profile_path ?: "profile", source->profile_text,
			       &trees->profile, err);
	for (unsigned int i = 0; rc == 0 && i < source->override_count; i++)
		rc = apply(trees, source->overrides[i], err);
	return rc;
}

/* Keeps what outlives a tree. */
static int record(const struct weir_setting *root, char **path, json_t **settings,
		  struct weir_error *err)
{
	*path = strdup(root->origin.name);
	*settings = weir_setting_to_json(root);
	return *path != NULL && *settings != NULL ? 0 : WEIR_NO_MEMORY(err);
}

/* An error may quote a line of a file that could be anything. */
static void make_safe_to_show(struct weir_error *err)
{
	weir_text_hide_secrets(err->text);
	weir_text_escape_in_place(err->text, sizeof(err->text));
}

int weir_spec_load(struct weir_spec *spec, const struct weir_spec_source *source,
		   struct weir_error *err)
{
	struct trees trees = {0};
	int rc = read_trees(&trees, source, err);

	*spec = (struct weir_spec){0};
	rc = rc ?: record(trees.lab, &spec->lab.path, &spec->lab_settings, err);
	rc = rc ?: weir_read_lab(&spec->lab, trees.lab, err);
	if (source->hosts_stand_alone)
		spec->lab.scale_up = (struct weir_scale_up_spec){0};
	if (trees.profile != NULL) {
		rc = rc ?: record(trees.profile, &spec->profile.path, &spec->profile_settings, err);
		rc = rc ?: weir_read_profile(&spec->profile, &spec->lab, trees.profile, err);
	}
	if (rc == 0 && source->fault_count > 0)
		rc = weir_faults_apply(spec, source, err);
	weir_setting_free(trees.lab);
	weir_setting_free(trees.profile);
	if (rc < 0) {
		weir_spec_free(spec);
		make_safe_to_show(err);
	}
	return rc;
}

int weir_spec_parse_settings(const char *path, const char *text, json_t **settings,
			     struct weir_error *err)
{
	struct weir_setting *root = NULL;
	int rc = read_tree(path, text, &root, err);

	*settings = rc == 0 ? weir_setting_to_json(root) : NULL;
	weir_setting_free(root);
	if (rc < 0)
		make_safe_to_show(err);
	return rc ?: *settings != NULL ? 0 : WEIR_NO_MEMORY(err);
}

static void free_lab(struct weir_lab *lab)
{
	for (uint32_t i = 0; i < lab->port_count; i++) {
		free(lab->ports[i].device);
		free(lab->ports[i].macsec.key_file);
	}
	for (uint32_t i = 0; i < lab->node_count; i++) {
		if (weir_node_is_peer(&lab->nodes[i])) {
			free(lab->nodes[i].host.peer->token_path);
			free(lab->nodes[i].host.peer);
		}
		if (weir_node_is_router(&lab->nodes[i])) {
			weir_routes_free(&lab->nodes[i].sw.given_routes);
			weir_routes_free(&lab->nodes[i].sw.routes);
		}
	}
	weir_segments_free(&lab->segments);
	free(lab->class_sets);
	free(lab->exact_rules);
	free(lab->nics);
	free(lab->ports);
	free(lab->nodes);
	free(lab->nodes_by_name);
	free(lab->path);
}

static void free_profile(struct weir_profile *profile)
{
	for (uint32_t i = 0; i < profile->job_count; i++) {
		free(profile->jobs[i].from.at);
		free(profile->jobs[i].to.at);
		free(profile->jobs[i].collective.layout.has_rank);
		free(profile->jobs[i].collective.layout.edges);
		free(profile->jobs[i].training.straggles);
		free(profile->jobs[i].background.points);
		free(profile->jobs[i].matrix.flows);
		weir_replay_buffer_destroy(profile->jobs[i].replay.buffer);
	}
	for (uint32_t i = 0; i < profile->expectation_count; i++) {
		free(profile->expectations[i].text);
		free(profile->expectations[i].path);
		free(profile->expectations[i].other_path);
	}
	free(profile->jobs);
	free(profile->events);
	free(profile->expectations);
	free(profile->path);
}

void weir_spec_free(struct weir_spec *spec)
{
	free_lab(&spec->lab);
	free_profile(&spec->profile);
	json_decref(spec->lab_settings);
	json_decref(spec->profile_settings);
	*spec = (struct weir_spec){0};
}
