/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Places a fault from the edge. A trial that fails makes suspects of the links that it used, and
 * one that passes clears its links. The fault is among the suspects that failed trials have in
 * common.
 */
#pragma once

#include "qualify/fabric/traffic.h"

enum weir_link_standing {
	WEIR_LINK_UNTESTED,
	WEIR_LINK_SUSPECT,
	WEIR_LINK_CLEARED,
};

struct weir_blame {
	struct weir_case *c;
	const struct weir_lab *lab;
	const struct weir_paths *paths;
	uint8_t *standings; /* by port */
	GArray *failures;
	/* Why the links between switches that stay untested are so; or NULL to leave them unlisted.
	 */
	const char *untested;
};

/* Finds the paths too. Call weir_blame_finish() even if that fails. */
int weir_blame_begin(struct weir_blame *blame, struct weir_case *c, const char *untested);
/* Gives the case its reasons and its lists of ports, and returns `rc`. */
int weir_blame_finish(struct weir_blame *blame, int rc);

void weir_blame_clear(struct weir_blame *blame, uint32_t port);
/* Records a failure that one of these ports caused. `what` is a sentence, as for a reason. */
void weir_blame_suspect(struct weir_blame *blame, const uint32_t *ports, unsigned int count,
			const char *what);

/* What one trial along a path has shown. It starts as not tested. */
struct weir_observation {
	bool is_tested;
	struct weir_error failure; /* empty if it passed */
	uint32_t likeliest; /* the port to name unless another trial clears it; or WEIR_NO_PORT */
};

typedef int weir_path_test_fn(struct weir_case *c, const struct weir_fabric_path *path,
			      struct weir_observation *seen, void *context);

/* Runs `test` along paths until it has covered every link, and then on others that narrow a fault.
 */
int weir_blame_by_paths(struct weir_case *c, const char *untested, weir_path_test_fn *test,
			void *context);

/* A test gives this many reasons. Further failures are only in its `failed_ports`. */
#define WEIR_FABRIC_REASONS 8

static inline bool weir_has_room_for_reason(const struct weir_case *c)
{
	return json_array_size(json_object_get(c->test, "reasons")) < WEIR_FABRIC_REASONS;
}

/* Live, a stall can fail a sound device. A failure stands only if it comes this often in a row. */
static inline unsigned int weir_fabric_attempts(const struct weir_case *c)
{
	return c->tester->live ? 3 : 1;
}

/* GLib's tables do not change their keys, but take them without const. */
static inline void *weir_as_key(const void *pointer)
{
	return (void *)(uintptr_t)pointer; /* NOLINT(performance-no-int-to-ptr) */
}
