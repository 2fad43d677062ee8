/* SPDX-License-Identifier: BSD-3-Clause */
#include "stats/snapshot.h"

#include <glib.h>

#include "base/macros.h"
#include "port/credit.h"
#include "port/impair/exact_rules.h"
#include "port/shards.h"
#include "stats/fields.h"

/* Two sums of doubles that differ by less than this share are the same sum in another order. */
#define ROUNDING 1e-12

const char *const weir_quantile_names[WEIR_QUANTILES] = {"min", "mean", "p50",	 "p95",
							 "p99", "p999", "p9999", "max"};

struct weir_quantiles weir_quantiles_of(const struct weir_histogram *histogram)
{
	static const uint32_t ppm[] = {500000, 950000, 990000, 999000, 999900, 1000000};
	struct weir_quantiles quantiles = {.samples = histogram->count};

	if (histogram->count == 0)
		return quantiles;
	quantiles.values[0] = weir_histogram_min(histogram);
	quantiles.values[1] = weir_histogram_mean(histogram);
	for (size_t i = 0; i < WEIR_DIM(ppm); i++)
		quantiles.values[2 + i] = weir_histogram_quantile(histogram, ppm[i]);
	return quantiles;
}

void weir_snapshot_init(struct weir_snapshot *snapshot, const struct weir_snapshot_source *source)
{
	const struct weir_lab *lab = source->lab;
	const size_t workers = source->workers;

	*snapshot = (struct weir_snapshot){
		.source = *source,
		.ports = g_new0(struct weir_port_stats, lab->port_count),
		.depths = g_malloc0_n(lab->port_count, sizeof(*snapshot->depths)),
		.switches = g_new0(struct weir_switch_stats, lab->node_count),
		.egress_parts = g_new0(struct weir_egress_report, workers * lab->port_count),
		.flowlet_parts = g_new0(uint64_t, workers * lab->node_count),
		.shard_parts = g_new0(struct weir_port_stats *, lab->port_count),
	};
	for (uint32_t i = 0; i < lab->port_count; i++) {
		if (source->ports[i] != NULL)
			snapshot->shard_parts[i] =
				g_new0(struct weir_port_stats,
				       weir_port_shard_count(source->ports[i]) - 1);
	}
	for (uint32_t i = 0; source->for_result && i < lab->port_count; i++) {
		if (lab->ports[i].lldp.enabled && snapshot->lldp == NULL)
			snapshot->lldp = g_new0(struct weir_lldp_status, lab->port_count);
	}
}

void weir_snapshot_free(struct weir_snapshot *snapshot)
{
	for (uint32_t i = 0; snapshot->shard_parts != NULL && i < snapshot->source.lab->port_count;
	     i++)
		g_free(snapshot->shard_parts[i]);
	g_free(snapshot->shard_parts);
	g_free(snapshot->ports);
	g_free(snapshot->depths);
	g_free(snapshot->lldp);
	g_free(snapshot->switches);
	g_free(snapshot->jobs);
	g_free(snapshot->egress_parts);
	g_free(snapshot->flowlet_parts);
	g_free(snapshot->job_parts);
	*snapshot = (struct weir_snapshot){0};
}

void weir_snapshot_add_jobs(struct weir_snapshot *snapshot, const struct weir_workload *workload,
			    const struct weir_profile *profile)
{
	if (workload == NULL)
		return;

	const size_t count = snapshot->job_count + profile->job_count;

	snapshot->jobs = g_renew(struct weir_job_stats, snapshot->jobs, count);
	snapshot->job_parts = g_renew(struct weir_traffic_counters, snapshot->job_parts,
				      count * snapshot->source.workers);
	for (uint32_t i = 0; i < profile->job_count; i++)
		snapshot->jobs[snapshot->job_count++] = (struct weir_job_stats){
			.name = profile->jobs[i].name, .workload = workload, .index = i};
}

/* What a port of a host and a port of a switch both have. */
static void read_port(struct weir_port_stats *stats, struct weir_port *port, uint64_t now_ps)
{
	const struct weir_attachment *attachment = &port->attachment;
	const unsigned int paused = weir_pause_mask(&port->pause, now_ps);

	stats->is_present = true;
	stats->up = !port->fault.down;
	stats->peer_holds = attachment->peer_holds;
	stats->drops_pauses = attachment->drops_pauses;
	stats->pauses_in_software =
		attachment->on_device && !attachment->nic_pauses && port->spec->obey_pfc;
	stats->lossless = port->lossless;
	stats->time_ps = now_ps;
	stats->lab_speed_bps = port->spec->speed_bps;
	stats->speed_bps = port->speed_bps;
	stats->counters = port->counters;
	memcpy(stats->drop_reasons, port->drops, sizeof(port->drops));
	stats->lossless_link_drops = port->lossless_link_drops;
	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++)
		stats->priorities[p] = (struct weir_priority_stats){
			.counters = port->priorities[p],
			.paused_ps = weir_pause_total_ps(&port->pause, p, now_ps),
			.paused = paused >> p & 1,
			.pausing = port->xoff.told >> p & 1,
		};
	WEIR_FOR_EACH_BIT(p, port->credited) {
		struct weir_priority_stats *priority = &stats->priorities[p];
		const struct weir_credit_status credit = weir_credit_status(port, p);

		priority->credit_wait_ps = priority->paused_ps;
		priority->credit_bytes = credit.limit_bytes;
		priority->available_credit_bytes = credit.available_bytes;
	}
}

static void read_queues(struct weir_snapshot *snapshot, uint32_t index, struct weir_port *port)
{
	struct weir_port_stats *stats = &snapshot->ports[index];
	struct weir_port_usage usage;

	weir_switch_read_usage(port, &usage);
	stats->on_switch = true;
	stats->peak_queue_bytes = usage.peak_queue_bytes;
	stats->pool = usage.pool;
	if (snapshot->source.for_result)
		stats->queue = weir_quantiles_of(usage.depths);
	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++) {
		stats->priorities[p].usage = usage.priorities[p];
		stats->priorities[p].stormed = usage.stormed >> p & 1;
		stats->queue_bytes += usage.priorities[p].now.queue_bytes;
	}
	if (usage.monitor == NULL)
		return;
	stats->has_monitor = true;
	stats->watched = (uint8_t)weir_queue_monitor_reported(usage.monitor);
	stats->microbursts = *weir_queue_monitor_microbursts(usage.monitor);
	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++)
		snapshot->depths[index][p] =
			snapshot->source.for_result
				? weir_queue_monitor_watched_depths(usage.monitor, p)
				: *weir_queue_monitor_depths(usage.monitor, p);
}

static void read_shims(struct weir_snapshot *snapshot, uint32_t index, const struct weir_port *port)
{
	const struct weir_lab *lab = snapshot->source.lab;
	const struct weir_lldp_status *lldp = weir_lldp_status(port);

	snapshot->ports[index].bfd = weir_bfd_status(port);
	snapshot->ports[index].lacp = weir_lacp_status(port);
	if (lldp != NULL && snapshot->lldp != NULL) {
		snapshot->ports[index].has_lldp = true;
		snapshot->lldp[index] = *lldp;
	}
	for (uint32_t i = 0; i < lab->exact_count; i++) {
		if (lab->exact_rules[i].port == index)
			snapshot->fired_frames[i] = weir_exact_rule_fired_frames(port, i);
	}
}

void weir_snapshot_read_ports(struct weir_snapshot *snapshot, unsigned int worker, uint32_t first,
			      uint32_t end, uint64_t now_ps)
{
	const struct weir_snapshot_source *source = &snapshot->source;

	for (uint32_t i = first; i < end; i++) {
		const uint32_t node = source->lab->ports[i].node;
		const struct weir_switch *sw = source->switches[node];
		struct weir_port *port = weir_port_shard_on(source->ports[i], worker);

		/* The worker that receives a frame counts these, whoever owns the egress. */
		if (sw != NULL) {
			snapshot->egress_parts[i * source->workers + worker] =
				weir_switch_egress_report(sw, worker,
							  i - source->lab->nodes[node].first_port);
			snapshot->flowlet_parts[node * source->workers + worker] =
				weir_switch_flowlets(sw, worker);
		}
		if (port == NULL)
			continue;
		if (port->attachment.shard > 0) {
			read_port(&snapshot->shard_parts[i][port->attachment.shard - 1], port,
				  now_ps);
			continue;
		}
		read_port(&snapshot->ports[i], port, now_ps);
		snapshot->ports[i].lateness = weir_port_lateness(port);
		if (sw != NULL)
			read_queues(snapshot, i, port);
		if (source->for_result)
			read_shims(snapshot, i, port);
	}
}

void weir_snapshot_read_jobs(struct weir_snapshot *snapshot, unsigned int worker)
{
	for (uint32_t i = 0; i < snapshot->job_count; i++)
		snapshot->job_parts[i * snapshot->source.workers + worker] =
			*weir_workload_counters(snapshot->jobs[i].workload, snapshot->jobs[i].index,
						worker);
}

/* Only the counters add up. The first shard has the port's state, and its time paused. */
static void add_shard(struct weir_port_stats *port, const struct weir_port_stats *shard)
{
	weir_counters_add(&weir_port_counter_list, &port->counters, &shard->counters);
	weir_counters_add(&weir_drop_list, port->drop_reasons, shard->drop_reasons);
	port->lossless_link_drops += shard->lossless_link_drops;
	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++)
		weir_counters_add(&weir_priority_counter_list, &port->priorities[p].counters,
				  &shard->priorities[p].counters);
}

/* Works out the members that follow from a port's counters. */
static void summarize(struct weir_port_stats *port, const struct weir_lab *lab)
{
	port->drops = weir_counters_total(&weir_drop_list, port->drop_reasons);
	port->paused_ps = port->credit_wait_ps = 0;
	port->listed |= 1;
	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++) {
		const struct weir_priority_stats *priority = &port->priorities[p];

		port->paused_ps = RTE_MAX(port->paused_ps, priority->paused_ps);
		port->credit_wait_ps = RTE_MAX(port->credit_wait_ps, priority->credit_wait_ps);
		if (lab->classes[p].name[0] != '\0' ||
		    weir_counters_total(&weir_priority_counter_list, &priority->counters) > 0)
			port->listed |= 1U << p;
	}
}

static void add_egress(struct weir_egress_report *sum, const struct weir_egress_report *part)
{
	sum->balanced_bytes += part->balanced_bytes;
	sum->fair_bytes += part->fair_bytes;
	sum->pauses_caused += part->pauses_caused;
	sum->pauses_relayed += part->pauses_relayed;
}

static void finish_switch(struct weir_snapshot *snapshot, uint32_t index)
{
	const unsigned int workers = snapshot->source.workers;
	const struct weir_node_spec *node = &snapshot->source.lab->nodes[index];
	const struct weir_buffer_plan plan = weir_buffer_plan(snapshot->source.lab, node);
	const uint64_t cell_bytes = node->sw.buffer.cell_bytes;
	struct weir_switch_stats *sw = &snapshot->switches[index];
	struct weir_pool_usage *pool = &sw->pool;

	*sw = (struct weir_switch_stats){
		.is_present = true,
		.size_bytes = plan.total_cells * cell_bytes,
		.cell_bytes = cell_bytes,
		.shared_bytes = plan.shared_cells * cell_bytes,
		.headroom_bytes = plan.headroom_cells * cell_bytes,
		.reserved_bytes = plan.reserved_cells * cell_bytes,
	};
	for (unsigned int w = 0; w < workers; w++)
		sw->flowlets += snapshot->flowlet_parts[index * workers + w];
	for (uint32_t i = node->first_port; i < node->first_port + node->port_count; i++) {
		struct weir_port_stats *port = &snapshot->ports[i];

		pool->used_bytes += port->pool.used_bytes;
		pool->since_clear_bytes =
			RTE_MAX(pool->since_clear_bytes, port->pool.since_clear_bytes);
		pool->peak_bytes = RTE_MAX(pool->peak_bytes, port->pool.peak_bytes);
		for (unsigned int p = 0; p < WEIR_PRIORITIES; p++)
			sw->used_headroom_bytes += port->priorities[p].usage.now.headroom_bytes;
		for (unsigned int w = 0; w < workers; w++)
			add_egress(&port->egress, &snapshot->egress_parts[i * workers + w]);
	}
	/* Ports that were read at different times can add up to more than there ever was. */
	pool->used_bytes = RTE_MIN(pool->used_bytes, pool->since_clear_bytes);
}

void weir_snapshot_finish(struct weir_snapshot *snapshot)
{
	const struct weir_snapshot_source *source = &snapshot->source;

	for (uint32_t i = 0; i < source->lab->port_count; i++) {
		if (!snapshot->ports[i].is_present)
			continue;
		for (unsigned int n = 1; n < weir_port_shard_count(source->ports[i]); n++)
			add_shard(&snapshot->ports[i], &snapshot->shard_parts[i][n - 1]);
		summarize(&snapshot->ports[i], source->lab);
	}
	for (uint32_t i = 0; i < source->lab->node_count; i++) {
		if (source->switches[i] != NULL)
			finish_switch(snapshot, i);
	}
	for (size_t i = 0; i < (size_t)snapshot->job_count * source->workers; i++)
		weir_counters_add(&weir_traffic_counter_list,
				  &snapshot->jobs[i / source->workers].counters,
				  &snapshot->job_parts[i]);
}

void weir_snapshot_take(struct weir_snapshot *snapshot, const struct weir_snapshot_source *source,
			uint64_t now_ps)
{
	weir_snapshot_init(snapshot, source);
	for (unsigned int w = 0; w < source->workers; w++)
		weir_snapshot_read_ports(snapshot, w, 0, source->lab->port_count, now_ps);
	weir_snapshot_finish(snapshot);
}

/* For a struct or an array that holds uint64_t counters and nothing else. */
static void subtract_all(void *counters, const void *earlier, size_t bytes)
{
	for (size_t i = 0; i < bytes / sizeof(uint64_t); i++)
		((uint64_t *)counters)[i] -= weir_counter_get(earlier, i);
}

static void subtract_fields(enum weir_field_owner owner, void *stats, const void *earlier)
{
	WEIR_FOR_EACH_FIELD(field, owner) {
		if (field->kind == WEIR_COUNTER)
			subtract_all((char *)stats + field->offset,
				     (const char *)earlier + field->offset, sizeof(uint64_t));
	}
}

void weir_snapshot_since(struct weir_snapshot *snapshot, const struct weir_snapshot *earlier)
{
	const struct weir_lab *lab = snapshot->source.lab;

	for (uint32_t i = 0; i < lab->port_count; i++) {
		struct weir_port_stats *port = &snapshot->ports[i];
		const struct weir_port_stats *before = &earlier->ports[i];

		if (!port->is_present || !before->is_present)
			continue;
		subtract_fields(WEIR_OF_PORT, port, before);
		subtract_fields(WEIR_OF_DROP_REASONS, port->drop_reasons, before->drop_reasons);
		for (unsigned int p = 0; p < WEIR_PRIORITIES; p++)
			subtract_fields(WEIR_OF_PRIORITY, &port->priorities[p],
					&before->priorities[p]);
		/* The counters that are not fields, since only the result's analysis reads them. */
		port->lossless_link_drops -= before->lossless_link_drops;
		port->egress.fair_bytes -= before->egress.fair_bytes;
		if (port->egress.fair_bytes < ROUNDING * before->egress.fair_bytes)
			port->egress.fair_bytes = 0;
		subtract_all(&port->lateness, &before->lateness, sizeof(port->lateness));
		if (port->has_monitor && before->has_monitor)
			subtract_all(snapshot->depths[i], earlier->depths[i],
				     sizeof(snapshot->depths[i]));
		port->since_ps = before->time_ps;
		summarize(port, lab);
	}
	for (uint32_t i = 0; i < lab->node_count; i++)
		snapshot->switches[i].flowlets -= earlier->switches[i].flowlets;
}

void weir_restart_peaks(const struct weir_snapshot_source *source, unsigned int worker,
			uint32_t first, uint32_t end)
{
	for (uint32_t i = first; i < end; i++) {
		if (source->switches[source->lab->ports[i].node] != NULL &&
		    source->ports[i]->attachment.worker == worker)
			weir_switch_restart_peaks(source->ports[i]);
	}
}

/* The stream has the exact rules' counts, then each port after its index, then WEIR_NO_PORT. */
void weir_snapshot_export(const struct weir_snapshot *snapshot, FILE *out)
{
	const struct weir_lab *lab = snapshot->source.lab;

	for (uint32_t i = 0; i < lab->exact_count; i++)
		fwrite(&snapshot->fired_frames[i], sizeof(uint64_t), 1, out);
	for (uint32_t i = 0; i < lab->port_count; i++) {
		if (!snapshot->ports[i].is_present)
			continue;
		fwrite(&i, sizeof(i), 1, out);
		fwrite(&snapshot->ports[i], sizeof(snapshot->ports[i]), 1, out);
	}
	fwrite(&(uint32_t){WEIR_NO_PORT}, sizeof(uint32_t), 1, out);
}

int weir_snapshot_import(struct weir_snapshot *snapshot, FILE *in)
{
	const struct weir_lab *lab = snapshot->source.lab;
	uint64_t frames;
	uint32_t port;

	for (uint32_t i = 0; i < lab->exact_count && fread(&frames, sizeof(frames), 1, in) == 1;
	     i++)
		snapshot->fired_frames[i] += frames;
	while (fread(&port, sizeof(port), 1, in) == 1) {
		if (port == WEIR_NO_PORT)
			return 0;
		if (port >= lab->port_count ||
		    fread(&snapshot->ports[port], sizeof(*snapshot->ports), 1, in) != 1)
			break;
		snapshot->ports[port].has_lldp = false;
		snapshot->ports[port].lacp = (struct weir_lacp_status){0};
	}
	return -EPROTO;
}
