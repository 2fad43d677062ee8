/* SPDX-License-Identifier: BSD-3-Clause */
#include "reader/loader.h"
#include "program/program.h"

#include <stdlib.h>

#include "config/secrets.h"
#include "config/syntax.h"
#include "reader/faults.h"
#include "reader/lab_reader.h"
#include "reader/profile_reader.h"
#include "routing/routes.h"
#include "routing/segments.h"
#include "spec/bgp.h"
#include "spec/replay_buffer.h"
#include "spec/stream_frames.h"
#include "text/escape.h"

/* Sets *root to the settings of `data`, or else of `text`, or else of the file. Free it either way.
 */
static int read_tree(const char *path, const char *text, json_t *data, struct weir_setting **root,
		     struct weir_error *err)
{
	g_autofree char *file_text = NULL;

	*root = weir_setting_add(NULL, NULL, WEIR_SETTING_GROUP, NULL,
				 (struct weir_origin){.name = path});
	if (data != NULL)
		return weir_syntax_take_data(*root, data, err);
	if (text != NULL)
		return weir_syntax_parse(*root, text, err);
	return weir_syntax_read_text(path, &file_text, err)
		       ?: weir_syntax_parse(*root, file_text, err);
}

static int read_profile_tree(const struct weir_spec_source *source, struct weir_setting **root,
			     struct weir_error *err)
{
	return read_tree(source->profile_path ?: "profile", source->profile_text,
			 source->profile_data, root, err);
}

/* The two files are easily given in the wrong order. */
static int check_is_lab(const struct weir_setting *lab, struct weir_error *err)
{
	if (weir_setting_find(lab, "jobs") != NULL && weir_setting_find(lab, "fabric") == NULL &&
	    weir_setting_find(lab, "hosts") == NULL)
		return WEIR_REFUSE(lab, err, "this file is a profile, but the lab must come first");
	return 0;
}

/* Applies an override to the tree that its first key belongs to. One of the two may be NULL. */
static int apply(struct weir_setting *lab, struct weir_setting *profile, const char *override,
		 struct weir_error *err)
{
	const struct weir_key *const *tables = WEIR_TABLES(weir_lab_keys, weir_profile_keys);
	const char *path = override + strspn(override, " \t");
	g_autofree char *key = g_strndup(path, weir_name_length(path));
	const struct weir_setting first = {.name = key,
					   .origin = {.name = override, .override = true}};
	struct weir_setting *root = weir_override_is_of_profile(override) ? profile : lab;

	/* What is not even PATH=VALUE is refused the same by either tree. */
	if (key[0] == '\0' || strchr(override, '=') == NULL)
		return weir_override_apply(lab ?: profile, override, err);
	if (weir_keys_find(tables, key) == NULL)
		return weir_keys_refuse(&first, tables, err);
	if (root == NULL)
		return WEIR_REFUSE(&first, err, "%s belongs to %s", key,
				   lab != NULL ? "a profile, and this command has none"
					       : "the lab, which is loaded already");
	return weir_override_apply(root, override, err);
}

/* Keeps, for the result, what a tree says. Call it before a topology adds its nodes. */
static int record(const struct weir_setting *root, json_t **settings, struct weir_error *err)
{
	*settings = weir_setting_to_json(root);
	return *settings != NULL ? 0 : WEIR_NO_MEMORY(err);
}

/* An error may quote a line of a file, which could hold anything. Returns `rc`. */
static int make_safe_to_show(int rc, struct weir_error *err)
{
	if (rc < 0) {
		weir_text_hide_secrets(err->text);
		weir_text_escape_in_place(err->text, sizeof(err->text));
	}
	return rc;
}

static void free_lab(struct weir_lab *lab)
{
	for (uint32_t i = 0; i < lab->port_count; i++) {
		free(lab->ports[i].device);
		free(lab->ports[i].macsec.key_file);
	}
	for (uint32_t i = 0; i < lab->node_count; i++) {
		weir_bgp_spec_free(lab->nodes[i].bgp);
		if (weir_node_is_peer(&lab->nodes[i])) {
			free(lab->nodes[i].host.peer->token_path);
			free(lab->nodes[i].host.peer);
		}
		if (lab->nodes[i].kind == WEIR_NODE_SWITCH) {
			free(lab->nodes[i].sw.vtep);
			weir_routes_free(&lab->nodes[i].sw.given_routes);
			weir_routes_free(&lab->nodes[i].sw.routes);
		}
	}
	weir_segments_free(&lab->segments);
	free(lab->lags);
	free(lab->tenants);
	free(lab->class_sets);
	free(lab->direct);
	free(lab->exact_rules);
	free(lab->nics);
	free(lab->ports);
	free(lab->nodes);
	json_decref(lab->nodes_by_name);
	free(lab->path);
}

static void free_stream(struct weir_stream_spec *stream)
{
	for (uint32_t i = 0; i < stream->field_count; i++)
		free(stream->fields[i].values);
	free(stream->fields);
	free(stream->headers);
	free(stream->sizes);
}

void weir_profile_free(struct weir_profile *profile)
{
	for (uint32_t i = 0; i < profile->job_count; i++) {
		free(profile->jobs[i].from.at);
		free(profile->jobs[i].to.at);
		free(profile->jobs[i].after);
		weir_program_free(profile->jobs[i].program);
		free(profile->jobs[i].collective.layout.has_rank);
		free(profile->jobs[i].collective.layout.edges);
		free(profile->jobs[i].collective.layout.trees);
		free(profile->jobs[i].training.straggles);
		free(profile->jobs[i].background.points);
		free(profile->jobs[i].matrix.flows);
		free(profile->jobs[i].matrix.first_flows);
		free_stream(&profile->jobs[i].stream);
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
	*profile = (struct weir_profile){0};
}

void weir_spec_free(struct weir_spec *spec)
{
	free_lab(&spec->lab);
	weir_profile_free(&spec->profile);
	json_decref(spec->lab_settings);
	json_decref(spec->profile_settings);
	*spec = (struct weir_spec){0};
}

/* `root` is an unread copy of the tree that `lab` was read from. */
static int apply_faults(struct weir_lab *lab, struct weir_setting *root,
			const struct weir_spec_source *source, struct weir_error *err)
{
	struct weir_lab faulty = {0};
	int rc = 0;

	for (unsigned int i = 0; i < source->fault_count; i++) {
		if (weir_fault_check(lab, source->faults[i], err) != 0)
			return -EINVAL;
		rc = rc ?: apply(root, NULL, source->faults[i], err);
	}
	rc = rc ?: weir_read_lab(&faulty, root, err);
	/* The lab has already loaded without the faults, so they are the cause. */
	if (rc < 0 && !weir_override_blame("", "--fault", err))
		weir_error_prefix(err, "--fault");
	rc = rc ?: weir_faults_adopt(lab, &faulty, err);
	free_lab(&faulty);
	return rc;
}

static void separate_hosts(struct weir_lab *lab)
{
	lab->scale_up = (struct weir_scale_up_spec){0};
	for (uint32_t i = 0; i < lab->node_count; i++) {
		if (lab->nodes[i].kind != WEIR_NODE_HOST)
			continue;
		lab->nodes[i].host.second_plane_node = 0;
		lab->nodes[i].host.is_second_plane = false;
	}
}

int weir_spec_load(struct weir_spec *spec, const struct weir_spec_source *source,
		   struct weir_error *err)
{
	struct weir_setting *lab, *profile = NULL;
	int rc = read_tree(source->lab_path ?: "lab", source->lab_text, source->lab_data, &lab, err)
			 ?: check_is_lab(lab, err);

	if (source->profile_path != NULL || source->profile_text != NULL ||
	    source->profile_data != NULL)
		rc = rc ?: read_profile_tree(source, &profile, err);
	for (unsigned int i = 0; rc == 0 && i < source->override_count; i++)
		rc = apply(lab, profile, source->overrides[i], err);

	/* Reading a lab changes its tree, and its file may be a pipe that cannot be read twice. */
	struct weir_setting *for_faults =
		source->fault_count > 0 ? weir_setting_copy(NULL, lab) : NULL;

	*spec = (struct weir_spec){0};
	rc = rc ?: record(lab, &spec->lab_settings, err) ?: weir_read_lab(&spec->lab, lab, err);
	if (source->hosts_stand_alone)
		separate_hosts(&spec->lab);
	if (profile != NULL) {
		rc = rc ?: record(profile, &spec->profile_settings, err);
		rc = rc ?: weir_read_profile(&spec->profile, &spec->lab, profile, err);
	}
	if (for_faults != NULL)
		rc = rc ?: apply_faults(&spec->lab, for_faults, source, err);
	weir_setting_free(lab);
	weir_setting_free(profile);
	weir_setting_free(for_faults);
	if (rc < 0)
		weir_spec_free(spec);
	return make_safe_to_show(rc, err);
}

int weir_profile_load(struct weir_profile *profile, json_t **settings, const struct weir_lab *lab,
		      const struct weir_spec_source *source, struct weir_error *err)
{
	struct weir_setting *root;
	int rc = read_profile_tree(source, &root, err);

	*profile = (struct weir_profile){0};
	for (unsigned int i = 0; rc == 0 && i < source->override_count; i++)
		rc = apply(NULL, root, source->overrides[i], err);
	rc = rc ?: weir_read_profile(profile, lab, root, err);
	if (settings != NULL)
		rc = rc ?: record(root, settings, err);
	weir_setting_free(root);
	if (rc < 0)
		weir_profile_free(profile);
	return make_safe_to_show(rc, err);
}

int weir_overrides_merge(json_t *overrides, const json_t *more, struct weir_error *err)
{
	const size_t most = 1024;

	for (size_t m = 0; m < json_array_size(more); m++) {
		const char *text = json_string_value(json_array_get(more, m));
		const size_t length = strcspn(text, "=") + 1;

		for (size_t i = json_array_size(overrides); i-- > 0;) {
			if (strncmp(json_string_value(json_array_get(overrides, i)), text,
				    length) == 0)
				json_array_remove(overrides, i);
		}
		if (json_array_size(overrides) >= most)
			return WEIR_FAIL(err, E2BIG,
					 "at most %zu keys can be set; put them into the file, and "
					 "load it again",
					 most);
		json_array_append(overrides, json_array_get(more, m));
	}
	return 0;
}

int weir_spec_parse_settings(const char *path, const char *text, json_t **settings,
			     struct weir_error *err)
{
	struct weir_setting *root;

	*settings = NULL;

	const int rc = read_tree(path, text, NULL, &root, err) ?: record(root, settings, err);

	weir_setting_free(root);
	return make_safe_to_show(rc, err);
}
