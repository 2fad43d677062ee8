/* SPDX-License-Identifier: BSD-3-Clause */
/* Small helpers that need nothing of DPDK. */
#pragma once

#include <stddef.h>

#define WEIR_DIM(array) (sizeof(array) / sizeof((array)[0]))
#define WEIR_DIV_CEIL(a, b) (((a) + (b)-1) / (b))
#define WEIR_CONTAINER(pointer, type, member) \
	((type *)(void *)((char *)(pointer)-offsetof(type, member)))

/* Runs its body with `bit` set to the position of each one in `mask`, lowest first. */
#define WEIR_FOR_EACH_BIT(bit, mask) \
	for (unsigned int bit##_rest = (mask), (bit) = 0; \
	     bit##_rest != 0 && ((bit) = __builtin_ctz(bit##_rest), 1); \
	     bit##_rest &= bit##_rest - 1)
