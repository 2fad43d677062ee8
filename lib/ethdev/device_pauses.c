/* SPDX-License-Identifier: BSD-3-Clause */
/* Reading a NIC's own PFC counters. It may consume pause frames, so software cannot count them. */
#include <glib.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/macros.h"
#include "ethdev/device_state.h"
#include "ethdev/kernel_dcb.h"

/* A statistic's name is the first part, the priority, and the second part. */
static const struct naming {
	const char *rx[2];
	const char *tx[2];
} namings[] = {
	{{"rx_priority", "_xoff_packets"}, {"tx_priority", "_xoff_packets"}}, /* ixgbe, i40e */
	{{"priority_xoff_rx_tc", ""}, {"priority_xoff_tx_tc", ""}}, /* ice */
	{{"rx_pfc_ena_frames_pri", ""}, {"tx_pfc_ena_frames_pri", ""}}, /* bnxt */
};

static bool find_all(const struct rte_eth_xstat_name *names, unsigned int count,
		     const char *const parts[2], unsigned int at[WEIR_PRIORITIES])
{
	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++) {
		char name[RTE_ETH_XSTATS_NAME_SIZE];

		snprintf(name, sizeof(name), "%s%u%s", parts[0], p, parts[1]);
		for (at[p] = 0; at[p] < count && strcmp(names[at[p]].name, name) != 0; at[p]++)
			continue;
		if (at[p] == count)
			return false;
	}
	return true;
}

void weir_device_find_pauses(struct weir_device *device)
{
	struct weir_device_state *state = device->state;
	struct weir_pause_counts counts;

	if (state->family->kernel_dcb) {
		device->counts_pauses = true;
		device->counts_pauses = weir_device_pauses(device, &counts);
		return;
	}

	const int count = device->is_nic ? rte_eth_xstats_get_names(device->id, NULL, 0) : 0;

	if (count <= 0)
		return;

	struct rte_eth_xstat_name *names = g_new0(struct rte_eth_xstat_name, count);
	const bool named = rte_eth_xstats_get_names(device->id, names, count) == count;

	state->statistics = g_new0(struct rte_eth_xstat, count);
	state->statistic_count = count;
	for (size_t i = 0; named && !device->counts_pauses && i < WEIR_DIM(namings); i++)
		device->counts_pauses =
			find_all(names, count, namings[i].rx, state->rx_pauses_at) &&
			find_all(names, count, namings[i].tx, state->tx_pauses_at);
	free(names);
}

static bool ask_kernel(const char *interface, struct weir_pause_counts *counts)
{
	struct weir_kernel_dcb dcb;

	if (weir_kernel_dcb_get(interface, &dcb) != 0)
		return false;
	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++) {
		counts->rx_frames[p] = dcb.pfc.indications[p];
		counts->tx_frames[p] = dcb.pfc.requests[p];
	}
	return true;
}

bool weir_device_pauses(const struct weir_device *device, struct weir_pause_counts *counts)
{
	const struct weir_device_state *state = device->state;

	if (!device->counts_pauses)
		return false;
	if (state->family->kernel_dcb)
		return ask_kernel(state->interface, counts);
	if (rte_eth_xstats_get(device->id, state->statistics, state->statistic_count) !=
	    (int)state->statistic_count)
		return false;
	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++) {
		counts->rx_frames[p] = state->statistics[state->rx_pauses_at[p]].value;
		counts->tx_frames[p] = state->statistics[state->tx_pauses_at[p]].value;
	}
	return true;
}
