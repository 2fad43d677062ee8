/* SPDX-License-Identifier: BSD-3-Clause */
/* Several values for one key, as the command line gives them: "A,B,C". */
#pragma once

#include <jansson.h>

#include "base/error.h"

/* Appends each value to an array. A comma within brackets or quotes is part of a value. */
int weir_value_list_split(const char *text, json_t *values, struct weir_error *err);
