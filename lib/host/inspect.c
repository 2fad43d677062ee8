/* SPDX-License-Identifier: BSD-3-Clause */
#include "host/inspect.h"

#include "host/state.h"

int weir_host_read_qps(const struct weir_host *host, size_t first, unsigned int count,
		       struct weir_qp_status *qps, uint64_t now_ps)
{
	int found = 0;

	for (size_t i = first; i < first + count && i < host->flow_end_count; i++) {
		const struct weir_flow_end *end = host->flow_ends[i];

		/* The members of a LAG share the table, and each lists the QPs that send by it. */
		if (end != NULL && end->ops->read_qp != NULL &&
		    (end->host == host || end->is_on_twin))
			qps[found++] = end->ops->read_qp(end, now_ps);
	}
	return first < host->flow_end_count ? found : -1;
}

int weir_host_read_neighbours(const struct weir_host *host, size_t first, unsigned int count,
			      struct weir_neighbour *neighbours)
{
	const struct weir_neighbours *all = &host->resolver.neighbours;
	int found = 0;

	for (size_t i = first; i < first + count && i < all->count; i++) {
		if (all->entries[i].mac != 0)
			neighbours[found++] = all->entries[i];
	}
	return first < all->count ? found : -1;
}
