/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The user's own commands around a run. They come from the command line only, so that opening a
 * file never runs anything. One thread makes the calls, in this order:
 *
 *   weir_hooks_begin()    then, unless it failed, the run, which calls
 *   weir_hooks_start()    as its traffic starts
 *   weir_hooks_finish()   whatever has failed
 *   weir_hooks_judge()    once the result has its verdict
 */
#pragma once

#include <jansson.h>
#include <signal.h>

#include "base/error.h"
#include "spec/profile.h"

enum weir_hook_kind {
	WEIR_HOOK_BEFORE,
	WEIR_HOOK_AT,
	WEIR_HOOK_COLLECT,
	WEIR_HOOK_AFTER,
};

struct weir_hook {
	enum weir_hook_kind kind;
	const char *command;
	const char *key; /* as written: the name of a `collect`, the time of an `at`; else NULL */
	uint64_t at_ps; /* of the lab's clock */
};

struct weir_hook_plan {
	struct weir_hook *hooks;
	unsigned int count;
	uint64_t timeout_ps; /* of the wall clock, for each hook */
};

/* Reads the key, and adds the hook to a plan that has room for it. The strings are borrowed. */
int weir_hook_plan_add(struct weir_hook_plan *plan, struct weir_hook hook, struct weir_error *err);

/* Fails if the profile expects something of `dut.NAME`, and no `collect` hook has that name. */
int weir_hook_plan_check(const struct weir_hook_plan *plan, const struct weir_profile *profile,
			 struct weir_error *err);

struct weir_hooks;

/* Runs each `before`, up to one that fails. `stop` ends `before` and `at` hooks, with -EINTR. */
int weir_hooks_begin(struct weir_hooks **hooks, const struct weir_hook_plan *plan,
		     const volatile sig_atomic_t *stop, struct weir_error *err);

/* Where a run in lockstep keeps the lab's time, which `at` hooks then go by. */
_Atomic double *weir_hooks_lockstep_s(struct weir_hooks *hooks);

/* Starts the clock of the `at` hooks, which run on threads of their own. Later calls do nothing. */
void weir_hooks_start(struct weir_hooks *hooks, double slowdown);

/*
 * Waits for any `at` that is running, runs each `collect` if there is a result, runs each `after`,
 * and frees `hooks`. The result gets `hooks` and `dut`. Fails if an `at`, `collect` or `after` hook
 * failed. Either pointer may be NULL.
 */
int weir_hooks_finish(struct weir_hooks *hooks, json_t *result, struct weir_error *err);

/* Adds a reason for each hook that failed or was cut short, and turns a pass into "invalid". */
void weir_hooks_judge(json_t *result);
