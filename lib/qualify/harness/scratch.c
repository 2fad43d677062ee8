/* SPDX-License-Identifier: BSD-3-Clause */
#include "qualify/harness/scratch.h"

void *weir_scratch(size_t count, size_t bytes)
{
	return g_malloc0_n(count, bytes);
}
