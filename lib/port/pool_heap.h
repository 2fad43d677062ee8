/* SPDX-License-Identifier: BSD-3-Clause */
/* The memory behind heap pools. The rest of pool_heap.c is declared in port/pool.h. */
#pragma once

#include "port/pool.h"

/* Frees every frame that came from it. Takes NULL. */
void weir_frame_heap_destroy(struct weir_frame_heap *heap);
