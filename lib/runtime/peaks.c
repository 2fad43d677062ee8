/* SPDX-License-Identifier: BSD-3-Clause */
#include "runtime/peaks.h"

struct request {
	struct weir_port *port;
	uint32_t index; /* of that port, in the lab */
	struct weir_kept_peaks *const *keepers;
	unsigned int count;
	bool restart;
};

static void raise_to(uint64_t *peak, uint64_t value)
{
	*peak = RTE_MAX(*peak, value);
}

static void keep(struct weir_kept_peaks *kept, const struct weir_port_usage *usage)
{
	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++) {
		const struct weir_watermarks *peak = &usage->priorities[p].peak;

		raise_to(&kept->priorities[p].queue_bytes, peak->queue_bytes);
		raise_to(&kept->priorities[p].group_bytes, peak->group_bytes);
		raise_to(&kept->priorities[p].headroom_bytes, peak->headroom_bytes);
	}
	raise_to(&kept->queue_bytes, usage->peak_queue_bytes);
	raise_to(&kept->pool_bytes, usage->pool.peak_bytes);
	if (usage->depths->count > 0)
		weir_histogram_merge(&kept->depths, usage->depths);
	if (usage->monitor == NULL)
		return;

	const struct weir_microburst_totals *bursts =
		weir_queue_monitor_microbursts(usage->monitor);

	kept->microbursts.count += bursts->count;
	kept->microbursts.total_ps += bursts->total_ps;
	raise_to(&kept->microbursts.longest_ps, bursts->longest_ps);
}

static void keep_port(void *context, struct weir_worker *worker)
{
	const struct request *request = context;
	struct weir_port_usage usage;

	if (request->port->attachment.worker != worker->index)
		return;
	weir_switch_read_usage(request->port, &usage);
	for (unsigned int i = 0; i < request->count; i++)
		keep(&request->keepers[i][request->index], &usage);
	if (request->restart)
		weir_switch_restart_peaks(request->port);
}

void weir_peaks_keep(struct weir_live *live, struct weir_kept_peaks *const *keepers,
		     unsigned int count, bool restart)
{
	const struct weir_lab *lab = &live->spec->lab;

	/* A port at a time, since adding up histograms keeps its worker from the links. */
	for (uint32_t i = 0; i < lab->port_count; i++) {
		struct request request = {live->network.ports[i], i, keepers, count, restart};

		if (live->network.switches[lab->ports[i].node] != NULL)
			weir_live_ask_each(live, keep_port, &request);
	}
}

void weir_peaks_put(const struct weir_kept_peaks *kept, struct weir_snapshot *snapshot)
{
	const struct weir_lab *lab = snapshot->source.lab;

	for (uint32_t i = 0; i < lab->port_count; i++) {
		struct weir_port_stats *port = &snapshot->ports[i];

		if (!port->on_switch)
			continue;
		for (unsigned int p = 0; p < WEIR_PRIORITIES; p++)
			port->priorities[p].usage.peak = kept[i].priorities[p];
		port->peak_queue_bytes = kept[i].queue_bytes;
		port->microbursts = kept[i].microbursts;
		port->queue = weir_quantiles_of(&kept[i].depths);
		raise_to(&snapshot->switches[lab->ports[i].node].pool.peak_bytes,
			 kept[i].pool_bytes);
	}
}
