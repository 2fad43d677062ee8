/* SPDX-License-Identifier: BSD-3-Clause */
/* Plain arrays that grow. Not for the packet path: without memory, the process ends. */
#pragma once

#include <glib.h>

/* `array` starts as NULL. Its room doubles whenever `count` is a power of two. */
#define WEIR_APPEND(array, count, item) \
	do { \
		if ((array) == NULL || ((count) & ((count)-1)) == 0) \
			(array) = g_realloc_n((array), 2 * (size_t)(count) + 1, sizeof(*(array))); \
		(array)[(count)++] = (item); \
	} while (0)
