/* SPDX-License-Identifier: BSD-3-Clause */
/* Multi-queue devices: which worker polls each NIC queue, and reading their pause counters. */
#include <glib.h>

#include "ethdev/eal.h"
#include "live/live.h"

/* On the wall clock. Reading the counters may take a slow firmware command. */
#define COUNT_INTERVAL_S 0.1
/* For balancing the workers, a port counts as this many NIC queues. */
#define PORT_LOAD 2

void weir_mq_ports_create(struct weir_live *live)
{
	const struct weir_lab *lab = &live->spec->lab;

	live->mq_ports = g_new0(struct weir_mq_port *, lab->port_count);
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
		if (!weir_mq_port_is_needed(&live->devices[i]))
			continue;
		live->mq_ports[i] =
			weir_mq_port_create(&live->devices[i], &live->worker_control.clock);
	}
}

/* The least loaded worker. A tie goes to the first on the NIC's NUMA node. */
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

void weir_mq_ports_assign(struct weir_live *live)
{
	unsigned int loads[WEIR_MAX_WORKERS] = {0};

	for (unsigned int w = 0; w < live->plan.workers; w++)
		loads[w] = PORT_LOAD * live->workers[w].link_count;
	for (uint32_t i = 0; i < live->spec->lab.port_count; i++) {
		const struct weir_device *device = &live->devices[i];

		if (live->mq_ports[i] == NULL)
			continue;
		weir_mq_port_attach(live->mq_ports[i], live->network.ports[i]);
		for (unsigned int n = 0;
		     device->queues.nic_queues > 1 && n < device->queues.nic_queues; n++) {
			const unsigned int w =
				choose_worker(live, loads, rte_eth_dev_socket_id(device->id));
			struct weir_nic_queue *nic_queue =
				weir_mq_port_nic_queue(live->mq_ports[i], n);

			nic_queue->next = live->workers[w].nic_queues;
			live->workers[w].nic_queues = nic_queue;
			loads[w]++;
		}
	}
}

static void for_each(const struct weir_live *live, void (*call)(struct weir_mq_port *mq_port))
{
	for (uint32_t i = 0; live->mq_ports != NULL && i < live->spec->lab.port_count; i++) {
		if (live->mq_ports[i] != NULL)
			call(live->mq_ports[i]);
	}
}

void weir_mq_ports_watch(struct weir_live *live, double now_s)
{
	if (now_s < live->counted_s + COUNT_INTERVAL_S)
		return;
	live->counted_s = now_s;
	for_each(live, weir_mq_port_count_pauses);
}

void weir_mq_ports_settle(struct weir_live *live)
{
	for_each(live, weir_mq_port_settle);
}

void weir_mq_ports_destroy(struct weir_live *live)
{
	for_each(live, weir_mq_port_destroy);
	free(live->mq_ports);
}
