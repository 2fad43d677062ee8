/* SPDX-License-Identifier: BSD-3-Clause */
/* What `fabric.oversubscription` did to a lab, for results and for `weir check`. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "spec/lab.h"

/* Adds `uplinks` to the object if the lab asks for a ratio. */
void weir_uplinks_add(json_t *object, const struct weir_lab *lab);
/* Writes one line about the object's `uplinks`, if it has them, under a heading of that width. */
void weir_uplinks_write(const json_t *object, int heading_width, FILE *out);
