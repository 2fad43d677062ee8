/* SPDX-License-Identifier: BSD-3-Clause */
/* Zeroed arrays for g_autofree. clang's analyzer takes those from g_new0() for leaks. */
#pragma once

#include <glib.h>

void *weir_scratch(size_t count, size_t bytes);

#define WEIR_SCRATCH(type, count) ((type *)weir_scratch(count, sizeof(type)))
