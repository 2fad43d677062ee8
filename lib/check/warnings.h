/* SPDX-License-Identifier: BSD-3-Clause */
/* Faults of design in a lab that is valid. */
#pragma once

#include <jansson.h>

#include "check/channels.h"
#include "spec/spec.h"

/*
 * A new array of {kind, text}: the warnings with every link up, and then those that each link-down
 * event of the profile adds. docs/reference/commands.md lists the kinds.
 */
json_t *weir_warnings_find(const struct weir_spec *spec);
/* The same, for a caller that has the turns of a dragonfly or a torus with every link up. */
json_t *weir_warnings_find_with_turns(const struct weir_spec *spec,
				      const struct weir_channel_turns *turns);
