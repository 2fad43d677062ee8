/* SPDX-License-Identifier: BSD-3-Clause */
/* Checks of weir's own invariants. Neither a frame nor a user's input may be able to fail one. */
#pragma once

#include <assert.h>

/* Always on. For cheap checks that do not run for each frame. */
#define WEIR_ASSERT(condition) assert(condition)

/* For all other checks. meson.build says which builds have them; the rest only compile them. */
#ifdef WEIR_DEBUG_ASSERTS
#define WEIR_DEBUG_ASSERT(condition) WEIR_ASSERT(condition)
#else
#define WEIR_DEBUG_ASSERT(condition) ((void)sizeof(!(condition)))
#endif
