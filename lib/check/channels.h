/* SPDX-License-Identifier: BSD-3-Clause */
/* Which buffers wait for which in a dragonfly or a torus. A link has one for each priority. */
#pragma once

#include "check/dependencies.h"

/* Every turn that the fabric's routing lets some packet take, with its virtual channel. */
struct weir_channel_turns {
	const struct weir_lab *lab;
	struct weir_port_set *turns; /* by ingress port and channel */
	uint32_t longest_path; /* in routers. Only for a torus with links down; otherwise 0 */
};

/* With the routes that hold while the links in `down` are gone. That may be NULL. */
void weir_channel_turns_find(struct weir_channel_turns *found, const struct weir_lab *lab,
			     const bool *down);
void weir_channel_turns_free(struct weir_channel_turns *found);

/* As weir_dependencies_cycle(), for a class that has so many priorities. */
uint32_t weir_channel_cycle(const struct weir_channel_turns *found, unsigned int priorities,
			    uint32_t *ports);

/* The fewest priorities that leave no cycle, or 0 if not even all of them do. */
unsigned int weir_needed_priorities(const struct weir_channel_turns *found);
