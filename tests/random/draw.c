/* SPDX-License-Identifier: BSD-3-Clause */
/* From a seed to a scenario that weir has read. */
#include "draw.h"

#include <glib.h>
#include <string.h>
#include <unistd.h>

#include "check/warnings.h"
#include "reader/loader.h"
#include "result/value.h"
#include "spec/buffer_plan.h"

/* Each seed that is a multiple of this draws credits. */
#define CREDITS_EVERY 4
/* Likewise, UET; and trimming, more often than otherwise. */
#define UET_EVERY 3
/* Likewise, switches that reduce. */
#define REDUCTION_EVERY 5
#define AMPLE_BYTES (UINT64_C(1) << 32)

static int load(struct scenario *scenario, struct weir_error *err)
{
	weir_spec_free(&scenario->spec);
	scenario->spec = (struct weir_spec){0};
	return weir_spec_load(
		&scenario->spec,
		&(struct weir_spec_source){
			.lab_path = "lab.cfg",
			.lab_text = scenario->lab,
			.profile_path = scenario->profile != NULL ? "profile.cfg" : NULL,
			.profile_text = scenario->profile,
		},
		err);
}

static int write_lab(struct pen *pen, uint64_t fixed_bytes, struct weir_error *err)
{
	size_t bytes;

	free(pen->scenario->lab);
	pen->out = open_memstream(&pen->scenario->lab, &bytes);
	if (pen->out == NULL)
		return WEIR_NO_MEMORY(err);
	draw_lab(pen, fixed_bytes);
	return fclose(pen->out) == 0 ? load(pen->scenario, err) : WEIR_NO_MEMORY(err);
}

static int write_profile(struct pen *pen, struct weir_error *err)
{
	size_t bytes;

	pen->out = open_memstream(&pen->scenario->profile, &bytes);
	if (pen->out == NULL)
		return WEIR_NO_MEMORY(err);
	draw_profile(pen, &pen->scenario->spec.lab);
	return fclose(pen->out) == 0 ? load(pen->scenario, err) : WEIR_NO_MEMORY(err);
}

/* What the neediest switch sets aside. */
static uint64_t fixed_bytes_of(const struct weir_lab *lab)
{
	uint64_t bytes = 0;

	for (const struct weir_node_spec *node = lab->nodes; node < lab->nodes + lab->node_count;
	     node++) {
		if (node->kind != WEIR_NODE_SWITCH)
			continue;

		const struct weir_buffer_plan plan = weir_buffer_plan(lab, node);

		bytes = RTE_MAX(bytes, (plan.total_cells - plan.shared_cells) *
					       node->sw.buffer.cell_bytes);
	}
	return bytes;
}

static int heed_warnings(struct scenario *scenario, struct weir_error *err)
{
	json_t *warnings = weir_warnings_find(&scenario->spec), *warning;
	size_t index;
	int rc = 0;

	if (warnings == NULL)
		return WEIR_NO_MEMORY(err);
	json_array_foreach(warnings, index, warning) {
		const char *text = weir_result_text(warning, "text");

		if (strcmp(weir_result_text(warning, "kind"), "buffer_cycle") != 0)
			continue;
		scenario->hazards |= HAZARD_CYCLE;
		if (scenario->has_enough_channels && !g_str_has_prefix(text, "after event"))
			rc = WEIR_FAIL(err, EPROTO, "with the prescribed priorities, %.200s", text);
	}
	json_decref(warnings);
	return rc;
}

int scenario_draw(struct scenario *scenario, uint64_t seed, struct weir_error *err)
{
	struct pen pen = {.scenario = scenario, .rng = weir_rng_seed(seed, WEIR_RNG_TEST, 0)};

	*scenario = (struct scenario){.seed = seed};
	scenario->workers = chance(&pen, 50) ? between(&pen, 1, 4) : 0;
	scenario->lockstep =
		scenario->workers > 0 && chance(&pen, scenario->workers == 1 ? 70 : 10);
	pen.has_credits = seed % CREDITS_EVERY == 0;
	pen.has_uet = seed % UET_EVERY == 0;
	pen.reduces = seed % REDUCTION_EVERY == 0;
	pen.squeezes = chance(&pen, 10);
	pen.faulty = !pen.squeezes && chance(&pen, 65);

	/* A buffer is only tight if it follows the headroom, so the same lab is drawn twice. */
	struct pen trial = pen;

	return write_lab(&trial, AMPLE_BYTES, err)			      ?:
		       write_lab(&pen, fixed_bytes_of(&scenario->spec.lab), err) ?:
		       write_profile(&pen, err)					  ?:
		       heed_warnings(scenario, err);
}

void scenario_free(struct scenario *scenario)
{
	weir_spec_free(&scenario->spec);
	free(scenario->lab);
	free(scenario->profile);
	if (scenario->data != NULL)
		close(scenario->data_fd);
	free(scenario->data);
}
