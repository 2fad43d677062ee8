/* SPDX-License-Identifier: BSD-3-Clause */
/* MACsec in a run, under either clock. */
#pragma once

#include "run/live.h"

/* Gives a port the MACsec that its spec asks for, if any. */
int weir_secure_port(const struct weir_network *network, struct weir_port *port,
		     struct weir_error *err);

/* For the main thread, while it supervises: serves the keyrings. Returns when to call it next. */
double weir_secure_attend(struct weir_live *live, double now_s);
