/* SPDX-License-Identifier: BSD-3-Clause */
/* A port's BFD session, as a shim: it finds the neighbour, and sends and receives the packets. */
#pragma once

#include "base/rng.h"
#include "port/port.h"
#include "wire/bfd.h"

struct weir_bfd_status {
	bool is_present;
	bool is_micro; /* of a LAG's member */
	enum weir_bfd_state state, remote_state;
	uint8_t diagnostic, remote_diagnostic;
	struct weir_ip source, neighbour; /* version 0 until the neighbour is known */
	uint64_t tx_interval_ps;
	uint64_t detection_ps; /* 0 while the neighbour is not heard */
	uint64_t changed_ps;
};

/* The lab outlives the port. */
void weir_bfd_attach(struct weir_port *port, const struct weir_lab *lab, struct weir_rng rng,
		     double slowdown);

/* All zeros for a port without BFD. During a run, only the port's worker may call it. */
struct weir_bfd_status weir_bfd_status(const struct weir_port *port);
