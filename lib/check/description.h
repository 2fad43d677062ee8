/* SPDX-License-Identifier: BSD-3-Clause */
/* What weir makes of a lab and a profile, with the defaults and the buffer arithmetic done. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "spec/spec.h"

/* Returns a new object. docs/reference/commands.md lists the keys. */
json_t *weir_describe(const struct weir_spec *spec);

/* Writes it as text. */
void weir_description_write(json_t *description, FILE *out);
/* Only its warnings. */
void weir_description_write_warnings(const json_t *description, FILE *out);
