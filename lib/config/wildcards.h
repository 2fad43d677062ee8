/* SPDX-License-Identifier: BSD-3-Clause */
/* Names with a `*` in them, which refine many switches, hosts or ports at once. */
#pragma once

#include "config/setting.h"

/*
 * Copies the keys of each such group into every member whose name it matches, and removes the
 * group. A member keeps the keys that it has itself, and of two wildcards the later one wins.
 */
int weir_expand_wildcards(struct weir_setting *root, struct weir_error *err);
