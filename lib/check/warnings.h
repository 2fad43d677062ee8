/* SPDX-License-Identifier: BSD-3-Clause */
/* Faults of design in a lab that is valid. */
#pragma once

#include <jansson.h>

#include "spec/spec.h"

/*
 * A new array of {kind, text}: the warnings with every link up, and then those that each link-down
 * event of the profile adds. docs/reference/commands.md lists the kinds.
 */
json_t *weir_warnings_find(const struct weir_spec *spec);
