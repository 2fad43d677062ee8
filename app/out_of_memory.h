/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Small allocations are not checked where they are made. If one of GLib's or of JSON's fails, weir
 * says so and exits with status 2, where GLib would abort.
 */
#pragma once

#include "stale_outputs.h"

void weir_out_of_memory_init(void);
/* The outputs that such an exit sets aside, until this is called again with NULLs. */
void weir_out_of_memory_set_outputs(const struct weir_earlier_outputs *earlier,
				    const struct weir_options *options);
