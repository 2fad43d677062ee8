/* SPDX-License-Identifier: BSD-3-Clause */
/* Gives a port the shims that its lab and the run's options ask for. */
#pragma once

#include "engine/network.h"

/* The port must have its attachment. Even on failure, call weir_shims_destroy() later. */
int weir_shims_attach(struct weir_network *network, const struct weir_lab *lab, uint32_t index,
		      struct weir_error *err);
