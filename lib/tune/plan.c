/* SPDX-License-Identifier: BSD-3-Clause */
#include "tune/plan.h"

#include <glib.h>

#include "base/rng.h"
#include "config/syntax.h"
#include "tune/device.h"

/* How many points may be refused before there is taken to be none that loads. */
#define ATTEMPTS 64

const char **weir_tune_overrides(const struct weir_tune_plan *plan, const json_t *set,
				 unsigned int *count)
{
	const unsigned int given = plan->source.override_count;
	const char **overrides = g_new(const char *, given + json_array_size(set));

	*count = given + json_array_size(set);
	for (unsigned int i = 0; i < *count; i++)
		overrides[i] = i < given ? plan->source.overrides[i]
					 : json_string_value(json_array_get(set, i - given));
	return overrides;
}

int weir_tune_load(const struct weir_tune_plan *plan, unsigned int profile, const json_t *set,
		   struct weir_spec *spec, struct weir_error *err)
{
	struct weir_spec_source source = plan->source;
	const char **overrides = weir_tune_overrides(plan, set, &source.override_count);

	source.profile_path = plan->profiles[profile];
	source.overrides = overrides;

	const int status = weir_spec_load(spec, &source, err);

	g_free(overrides);
	for (unsigned int k = 0; status < 0 && set != NULL && k < plan->keys->count; k++)
		weir_override_blame(plan->keys->at[k].path, "--vary", err);
	return status;
}

int weir_tune_point_check(const struct weir_tune_plan *plan, const struct weir_tune_point *point,
			  struct weir_error *err)
{
	json_auto_t *set = weir_tune_point_overrides(plan->keys, point);
	struct weir_spec spec;

	for (unsigned int i = 0; i < plan->profile_count; i++) {
		const int status = weir_tune_load(plan, i, set, &spec, err);

		if (status < 0)
			return status;
		weir_spec_free(&spec);
	}
	return 0;
}

/*
 * Tries the point, and then others, half of them corners, until one loads. The key `fixed`, if
 * there is one of that index, keeps its value. The error is that of the first.
 */
static int find_valid(const struct weir_tune_plan *plan, unsigned int fixed,
		      struct weir_tune_point *point, struct weir_error *err)
{
	struct weir_rng rng = {0};
	struct weir_error later;
	const int first = weir_tune_point_check(plan, point, err);
	int status = first;

	for (unsigned int i = 1; status < 0 && i < ATTEMPTS; i++) {
		const uint64_t parts = i % 2 == 0 ? 1000 : 1;

		for (unsigned int k = 0; k < plan->keys->count; k++) {
			if (k != fixed)
				point->at[k] =
					(double)weir_rng_below(&rng, parts + 1) / (double)parts;
		}
		status = weir_tune_point_check(plan, point, &later);
	}
	return status < 0 ? first : 0;
}

static int check_words(const struct weir_tune_plan *plan, unsigned int k,
		       const struct weir_tune_point *valid, struct weir_error *err)
{
	const json_t *choices = plan->keys->at[k].choices, *choice;
	size_t index;

	json_array_foreach(choices, index, choice) {
		struct weir_tune_point point = *valid;

		point.at[k] = (double)index / (double)(json_array_size(choices) - 1);
		if (isnan(weir_tune_value_number(json_string_value(choice))) &&
		    find_valid(plan, k, &point, err) < 0)
			return -EINVAL;
	}
	return 0;
}

static bool has_peers(const struct weir_tune_plan *plan, const struct weir_tune_point *valid)
{
	json_auto_t *set = weir_tune_point_overrides(plan->keys, valid);
	struct weir_error unused;
	struct weir_spec spec;
	bool found = false;

	if (weir_tune_load(plan, 0, set, &spec, &unused) != 0)
		return false;
	for (uint32_t i = 0; i < spec.lab.node_count; i++)
		found |= weir_node_is_peer(&spec.lab.nodes[i]);
	weir_spec_free(&spec);
	return found;
}

/* Without a hook every trial would measure the same device, and noise would choose the winner. */
static int check_needs_no_hook(const struct weir_tune_plan *plan, unsigned int k,
			       const struct weir_tune_point *valid, struct weir_error *err)
{
	const char *path = plan->keys->at[k].path;
	const bool is_of_nics = weir_mlx5_has_key(path) && has_peers(plan, valid);

	if (weir_override_is_of_profile(path) && !is_of_nics)
		return 0;
	return WEIR_FAIL(err, EINVAL,
			 "--live does not configure %s, so --vary %s needs a --before that applies "
			 "$WEIR_TUNE_%u",
			 is_of_nics ? "the peers' NICs" : "the switches", path, k + 1);
}

int weir_tune_plan_check(const struct weir_tune_plan *plan, struct weir_tune_point *valid,
			 struct weir_error *err)
{
	for (unsigned int k = 0; k < WEIR_TUNE_MAX_KEYS; k++)
		valid->at[k] = 0.5;

	int status = find_valid(plan, WEIR_TUNE_MAX_KEYS, valid, err);

	for (unsigned int k = 0; status == 0 && k < plan->keys->count; k++) {
		status = check_words(plan, k, valid, err);
		if (status == 0 && plan->is_live && !plan->changes_device)
			status = check_needs_no_hook(plan, k, valid, err);
	}
	return status;
}
