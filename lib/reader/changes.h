/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Changing a lab while it runs. The keys that may change are those marked `changeable` in the
 * tables of reader/read_*.c. docs/reference/control.md lists them for users.
 */
#pragma once

#include "config/keys.h"
#include "spec/spec.h"

/* Whether two labs have the same nodes and ports, by name and in order. */
bool weir_labs_have_same_ports(const struct weir_lab *a, const struct weir_lab *b);

/* Fails, naming the key, if `wanted` differs from `running` in a way that needs a restart. */
int weir_lab_check_changes(const struct weir_spec *running, const struct weir_spec *wanted,
			   struct weir_error *err);
/*
 * After that check: copies all that may have changed. It moves the classes of ports out of
 * `wanted`, and exchanges the two labs' exact rules. `wanted` is then good only to be freed.
 */
void weir_lab_take_changes(struct weir_lab *running, struct weir_lab *wanted);

/*
 * The first key on a path such as "classes.roce.ecn.kmin" that has `switch_decides` or
 * `each_decides`. If there is none, it is a key that has neither.
 */
const struct weir_key *weir_lab_find_process_key(const char *path);
