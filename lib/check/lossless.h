/* SPDX-License-Identifier: BSD-3-Clause */
/* Settings that keep a RoCE network from being lossless, or from being well behaved. */
#pragma once

#include <jansson.h>

#include "spec/spec.h"

/* Appends a {kind, text} for each kind of fault, with its first example and its fix. */
void weir_lossless_warn(const struct weir_spec *spec, json_t *warnings);
