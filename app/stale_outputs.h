/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A command that fails before it has written its outputs would leave an earlier run's verdict under
 * their names, where a nightly job would take it for today's. Such files are renamed, not deleted.
 */
#pragma once

#include <sys/stat.h>

#include "options.h"

/* How --json, --junit, --html and --csv were before the command ran; zeros for a missing one. */
struct weir_earlier_outputs {
	struct stat files[4];
};

struct weir_earlier_outputs weir_earlier_outputs_find(const struct weir_options *options);

/*
 * Renames to FILE.~N~ each one that has not been written since, holds a verdict of weir's, and is
 * none of the operands. Says so on standard error.
 */
void weir_earlier_outputs_set_aside(const struct weir_earlier_outputs *earlier,
				    const struct weir_options *options);
