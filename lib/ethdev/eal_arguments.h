/* SPDX-License-Identifier: BSD-3-Clause */
/* The command line that the EAL is started with. Needs no running EAL. */
#pragma once

#include "ethdev/eal.h"

#include <glib.h>

struct weir_eal_arguments {
	GPtrArray *values; /* of strings */
	/* The user's options rely on DPDK's runtime directory. */
	bool needs_runtime_directory;
};

/* Also checks that the machine has the CPUs, devices and memory. Free it even after a failure. */
int weir_eal_arguments_make(struct weir_eal_arguments *arguments,
			    const struct weir_eal_options *options, struct weir_error *err);
void weir_eal_arguments_free(struct weir_eal_arguments *arguments);
