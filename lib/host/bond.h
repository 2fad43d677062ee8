/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A host whose ports are a LAG, as a bonded NIC's are. Each member is a weir_host with its own port
 * and its own queues of senders, so it is paced and paused by itself. They run on one worker, and
 * share the first member's node and its table of flow ends. So any member can take any frame.
 *
 * A flow end sends by one member. While that is down, it sends by another.
 */
#pragma once

#include "host/host.h"

/* The member that has a port of the host. A host without a LAG is its own only member. */
struct weir_host *weir_host_member(struct weir_host *host, uint32_t port);

/*
 * On the main thread, before a flow end is attached: chooses its member, if its host has a LAG.
 * `sends` says that the flow's data leaves from this end.
 */
void weir_bond_choose_member(struct weir_flow_end *end, bool sends);
