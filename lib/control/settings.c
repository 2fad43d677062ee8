/* SPDX-License-Identifier: BSD-3-Clause */
#include <glib.h>

#include "config/syntax.h"
#include "control/state.h"
#include "live/change.h"
#include "os/output.h"
#include "reader/loader.h"
#include "result/flat.h"
#include "text/json_text.h"

static int refuse_stream(const char *path, struct weir_error *err)
{
	return WEIR_FAIL(err, ESPIPE,
			 "%s is not a regular file, so it cannot be read again for a change", path);
}

int weir_settings_init(struct weir_settings *settings, const struct weir_spec_source *source,
		       struct weir_error *err)
{
	*settings = (struct weir_settings){.source = *source, .changed = json_array()};
	/* Reading a FIFO could wait for ever. */
	return weir_output_is_stream(source->lab_path)
		       ? 0
		       : weir_syntax_read_text(source->lab_path, &settings->lab_text, err);
}

void weir_settings_free(struct weir_settings *settings)
{
	free(settings->lab_text);
	json_decref(settings->changed);
}

/* Loads only the lab: the profile cannot change, and its data files may be large, or gone. */
static int load(struct weir_spec *spec, const struct weir_settings *settings, const char *lab_text,
		const json_t *changed, struct weir_error *err)
{
	const struct weir_spec_source *given = &settings->source;

	if (lab_text == NULL)
		return refuse_stream(given->lab_path, err);

	g_autofree const char **overrides =
		g_new0(const char *, given->override_count + json_array_size(changed));
	struct weir_spec_source source = {
		.lab_path = given->lab_path,
		.lab_text = lab_text,
		.overrides = overrides,
		.faults = given->faults,
		.fault_count = given->fault_count,
	};

	for (unsigned int i = 0; i < given->override_count; i++) {
		if (!weir_override_is_of_profile(given->overrides[i]))
			overrides[source.override_count++] = given->overrides[i];
	}
	for (size_t i = 0; i < json_array_size(changed); i++)
		overrides[source.override_count++] = json_string_value(json_array_get(changed, i));
	return weir_spec_load(spec, &source, err);
}

/* By path, each setting that differs. */
static json_t *describe_changes(json_t *old_settings, json_t *new_settings)
{
	json_auto_t *old = weir_flat_lab(old_settings), *new = weir_flat_lab(new_settings);
	json_t *changes = json_object();

	weir_flat_differences(changes, "was", old, new);
	return changes;
}

/* What the log says of a change that was made. */
struct applied {
	json_t *changes;
	uint64_t time_ps;
};

/* Sets applied->changes, unless the lab cannot be loaded. */
static int apply(struct weir_control *control, const char *lab_text, const json_t *changed,
		 struct applied *applied, struct weir_error *err)
{
	struct weir_spec wanted;
	int rc = load(&wanted, &control->settings, lab_text, changed, err);

	if (rc != 0)
		return rc;
	applied->changes = describe_changes(control->spec->lab_settings, wanted.lab_settings);
	rc = weir_live_change(control->live, control->spec, &wanted, &applied->time_ps, err);
	weir_spec_free(&wanted);
	return rc;
}

/* Counts the outcome and logs it. Takes over `applied.changes`, and returns `rc`. */
static int announce(struct weir_control *control, int rc, json_t *overrides, struct applied applied,
		    const struct weir_error *err)
{
	const uint64_t time_ps = rc == 0 ? applied.time_ps : weir_live_now_ps(control->live);
	json_t *entry =
		json_pack("{s:f, s:s, s:s, s:O*, s:o*}", "time_s", weir_seconds(time_ps), "kind",
			  rc == 0 ? "lab_changed" : "change_refused", "detail",
			  overrides != NULL ? "set" : "reload", "set", rc == 0 ? overrides : NULL,
			  "error", rc != 0 ? weir_json_text("%s", err->text) : NULL);

	control->settings.changes += rc == 0;
	control->settings.refusals += rc != 0;
	if (rc == 0)
		json_object_set(entry, "changes", applied.changes);
	json_decref(applied.changes);
	/* What the workers logged before the change comes before it. */
	weir_network_read_logs(&control->live->network);
	weir_network_log(&control->live->network, entry);
	return rc;
}

/* How many of the overrides are of a profile. *first is the first of those. */
static size_t count_of_profile(const json_t *overrides, const char **first)
{
	size_t count = 0;

	for (size_t i = json_array_size(overrides); i-- > 0;) {
		const char *text = json_string_value(json_array_get(overrides, i));

		if (weir_override_is_of_profile(text)) {
			*first = text;
			count++;
		}
	}
	return count;
}

static int set_profile(struct weir_control *control, json_t *overrides, struct weir_error *err)
{
	const int rc = weir_jobs_set(&control->runtime->jobs, overrides, err);

	if (rc == -EAGAIN)
		return rc;
	if (rc != 0)
		weir_override_blame("", "set", err);
	return announce(control, rc, overrides,
			(struct applied){json_object(), weir_live_now_ps(control->live)}, err);
}

int weir_settings_set(struct weir_control *control, json_t *overrides, struct weir_error *err)
{
	struct weir_settings *settings = &control->settings;
	const bool takes_profiles = control->live->options->awaits_profiles;
	const char *first = NULL;
	const size_t of_profile = count_of_profile(overrides, &first);

	if (takes_profiles && of_profile == json_array_size(overrides))
		return set_profile(control, overrides, err);

	json_t *changed = json_copy(settings->changed);
	struct applied applied = {0};
	int rc = of_profile == 0
			 ? weir_overrides_merge(changed, overrides, err)
			 : WEIR_FAIL(err, EINVAL, "%.*s: %s", (int)strcspn(first, "="), first,
				     takes_profiles ? "set can change the lab or a profile, but "
						      "not both at once"
						    : "a profile cannot change while it runs; only "
						      "the lab can, or a profile of weir serve");

	rc = rc ?: apply(control, settings->lab_text, changed, &applied, err);
	if (rc != 0)
		weir_override_blame("", "set", err);
	json_decref(rc == 0 ? settings->changed : changed);
	if (rc == 0)
		settings->changed = changed;
	return announce(control, rc, overrides, applied, err);
}

int weir_control_reload(struct weir_control *control, struct weir_error *err)
{
	struct weir_settings *settings = &control->settings;
	const char *path = settings->source.lab_path;
	char *text = NULL;
	struct applied applied = {0};
	int rc = weir_output_is_stream(path) ? refuse_stream(path, err)
					     : weir_syntax_read_text(path, &text, err);

	rc = rc ?: apply(control, text, NULL, &applied, err);
	free(rc == 0 ? settings->lab_text : text);
	if (rc == 0) {
		settings->lab_text = text;
		json_array_clear(settings->changed);
	}
	return announce(control, rc, NULL, applied, err);
}
