/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Measures a switch that no lab describes, writes the lab of its twin, and holds the twin to the
 * switch. The learner starts from the wiring alone (reader/wiring.h), and sees the switch only
 * through a tester's trials. docs/reference/learn.md has the methods.
 */
#pragma once

#include "qualify/harness/coverage.h"

struct weir_learner;

struct weir_learn_step {
	const char *name;
	const char *group;
	const char *summary;
	/* The case's context is the learner. Returns as a test does. */
	int (*run)(struct weir_case *c);
	bool is_essential; /* no later step can do without it */
	bool may_not_apply; /* a skip before any measurement leaves nothing unknown */
};

/* In their order. The table ends with a step that has no name. */
extern const struct weir_learn_step weir_learn_steps[];

/*
 * The paths name the wiring and the learned lab in messages, and are never opened. Call
 * weir_learner_free() even if this fails.
 */
int weir_learner_create(struct weir_learner **learner, json_t *wiring, const char *wiring_path,
			const char *learned_path, struct weir_error *err);
/* It must outlive its tester. Takes NULL. */
void weir_learner_free(struct weir_learner *learner);

/* The lab to make the tester from. The learner fills in its switch as it goes. */
const struct weir_spec *weir_learner_spec(const struct weir_learner *learner);
/* Call it once the testbed is open. Fails if the tester's ports cannot do what learning takes. */
int weir_learner_attach(struct weir_learner *learner, struct weir_tester_setup *tester,
			struct weir_error *err);

bool weir_learner_can_go_on(const struct weir_learner *learner);
/* Fills in the step's entry of the result. Fails only for what ends the run, such as a signal. */
int weir_learner_take_step(struct weir_learner *learner, const struct weir_learn_step *step,
			   json_t *entry, enum weir_outcome *outcome, struct weir_error *err);

/* Sets the result's `lab` to what was learned, and its `learned` to each setting's bounds. */
void weir_learner_describe(const struct weir_learner *learner, json_t *result);
/* Fails if a file is at `path` that is neither empty nor a learned lab as it was written. */
int weir_learn_check_replaceable(const char *path, struct weir_error *err);
/* The learned lab as a file, or NULL if learning did not get that far. */
const char *weir_learner_lab_text(const struct weir_learner *learner);
