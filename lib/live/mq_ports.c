/* SPDX-License-Identifier: BSD-3-Clause */
/* The adapters of a live run: which worker serves each lane, and reading the NICs' pause counts. */
#include "ethdev/eal.h"
#include "live/live.h"

/* Of the wall clock. Reading the counts can take a firmware command. */
#define COUNT_INTERVAL_S 0.1
/* A port's node is taken to be this many lanes' work. */
#define PORT_LOAD 2

int weir_adapters_create(struct weir_live *live, struct weir_error *err)
{
	const struct weir_lab *lab = &live->spec->lab;

	live->adapters = calloc(lab->port_count, sizeof(struct weir_adapter *));
	if (live->adapters == NULL)
		return WEIR_NO_MEMORY(err);
	for (uint32_t i = 0; i < lab->port_count; i++) {
		if (!live->devices[i].open)
			continue;

		const int near = rte_eth_dev_socket_id(live->devices[i].id);
		const unsigned int lcore = live->plan.placements[i].options.worker + 1;
		const int node = (int)rte_lcore_to_socket_id(lcore);

		if (live->options->lcores != NULL && live->devices[i].is_nic && near >= 0 &&
		    node >= 0 && node != near)
			weir_live_notice(
				live,
				"the NIC of %s.%s is on NUMA node %d, and its worker on node "
				"%d; a CPU of the same node in --lcores is faster",
				lab->nodes[lab->ports[i].node].name, lab->ports[i].name, near,
				node);
		if (!weir_adapter_is_needed(&live->devices[i]))
			continue;
		live->adapters[i] = weir_adapter_create(&live->devices[i], &live->orders.clock);
		if (live->adapters[i] == NULL)
			return WEIR_NO_MEMORY(err);
	}
	return 0;
}

/* The least loaded, and of those the first on the NIC's NUMA node. */
static unsigned int choose_worker(const struct weir_live *live, const unsigned int *loads, int node)
{
	unsigned int best = 0, least = UINT_MAX;

	for (unsigned int w = 0; w < live->plan.workers; w++) {
		const unsigned int cost =
			2 * loads[w] + ((int)rte_lcore_to_socket_id(w + 1) != node);

		if (cost < least) {
			least = cost;
			best = w;
		}
	}
	return best;
}

void weir_adapters_assign(struct weir_live *live)
{
	unsigned int loads[WEIR_MAX_WORKERS] = {0};

	for (unsigned int w = 0; w < live->plan.workers; w++)
		loads[w] = PORT_LOAD * live->workers[w].link_count;
	for (uint32_t i = 0; i < live->spec->lab.port_count; i++) {
		const struct weir_device *device = &live->devices[i];

		if (live->adapters[i] == NULL)
			continue;
		weir_adapter_attach(live->adapters[i], live->network.ports[i]);
		for (unsigned int n = 0; device->queues.lanes > 1 && n < device->queues.lanes;
		     n++) {
			const unsigned int w =
				choose_worker(live, loads, rte_eth_dev_socket_id(device->id));
			struct weir_lane *lane = weir_adapter_lane(live->adapters[i], n);

			lane->next = live->workers[w].lanes;
			live->workers[w].lanes = lane;
			loads[w]++;
		}
	}
}

static void for_each(const struct weir_live *live, void (*call)(struct weir_adapter *adapter))
{
	for (uint32_t i = 0; live->adapters != NULL && i < live->spec->lab.port_count; i++) {
		if (live->adapters[i] != NULL)
			call(live->adapters[i]);
	}
}

void weir_adapters_watch(struct weir_live *live, double now_s)
{
	if (now_s < live->counted_s + COUNT_INTERVAL_S)
		return;
	live->counted_s = now_s;
	for_each(live, weir_adapter_count_pauses);
}

void weir_adapters_settle(struct weir_live *live)
{
	for_each(live, weir_adapter_settle);
}

void weir_adapters_destroy(struct weir_live *live)
{
	for_each(live, weir_adapter_destroy);
	free(live->adapters);
}
