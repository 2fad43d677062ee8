/* SPDX-License-Identifier: BSD-3-Clause */
/* The ports' BFD sessions, and the LACP state of LAGs' members. */
#include "result/liveness.h"

#include "control/call.h"
#include "spec/lag.h"

static int read_bfd(const struct weir_network *network, uint32_t port, size_t first,
		    __rte_unused unsigned int count, void *entries, __rte_unused uint64_t now_ps)
{
	*(struct weir_bfd_status *)entries = weir_bfd_status(network->ports[port]);
	return first == 0 ? 1 : -1;
}

static void add_bfd(struct weir_call *call, uint32_t port, const void *entry)
{
	weir_call_add_at(call, port, weir_bfd_status_json(entry));
}

int weir_get_bfd(struct weir_call *call)
{
	static const struct weir_pages pages = {sizeof(struct weir_bfd_status), 1, read_bfd,
						add_bfd, NULL};

	for (uint32_t i = call->first_port; i < call->end_port; i++) {
		if (call->live->network.ports[i] != NULL && call->lab->ports[i].bfd.enabled)
			weir_call_add_pages(call, i, &pages);
	}
	return 0;
}

static int read_lacp(const struct weir_network *network, uint32_t port, size_t first,
		     __rte_unused unsigned int count, void *entries, __rte_unused uint64_t now_ps)
{
	*(struct weir_lacp_status *)entries = weir_lacp_status(network->ports[port]);
	return first == 0 ? 1 : -1;
}

static void add_lacp(struct weir_call *call, uint32_t port, const void *entry)
{
	weir_call_add_at(call, port,
			 weir_lacp_status_json(entry, weir_port_lag(call->lab, port)->name));
}

int weir_get_lacp(struct weir_call *call)
{
	static const struct weir_pages pages = {sizeof(struct weir_lacp_status), 1, read_lacp,
						add_lacp, NULL};

	for (uint32_t i = call->first_port; i < call->end_port; i++) {
		if (call->live->network.ports[i] != NULL && call->lab->ports[i].lacp.enabled)
			weir_call_add_pages(call, i, &pages);
	}
	return 0;
}
