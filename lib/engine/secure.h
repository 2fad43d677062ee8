/* SPDX-License-Identifier: BSD-3-Clause */
/* MACsec in a run, under either clock. */
#pragma once

#include "engine/network.h"

/* Gives a port the MACsec that its spec asks for, if any. */
int weir_secure_port(const struct weir_network *network, struct weir_port *port,
		     struct weir_error *err);
