/* SPDX-License-Identifier: BSD-3-Clause */
/* Faults of design in a lab that is valid. */
#pragma once

#include <jansson.h>

#include "spec/spec.h"

/*
 * An array of {kind, text}: of the lab as it is, and then what each link-down event of the profile
 * adds to that. docs/reference/commands.md lists the kinds. NULL without memory.
 */
json_t *weir_warnings_find(const struct weir_spec *spec);
