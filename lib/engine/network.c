/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/network.h"
#include "os/memory.h"

#include <glib.h>
#include <inttypes.h>

#include "bgp/bgp.h"
#include "engine/port_captures.h"
#include "engine/shims.h"
#include "ethdev/eal.h"
#include "host/bond.h"
#include "host/shards.h"
#include "peer/abilities.h"
#include "port/lacp/aggregator.h"
#include "port/shards.h"
#include "port/shim.h"
#include "program/program.h"
#include "report/data/page_data.h"
#include "report/perfetto.h"
#include "rib/rib.h"
#include "spec/credit_plan.h"
#include "spec/exact.h"
#include "stats/log.h"
#include "stats/snapshot.h"
#include "switch/switch.h"
#include "wire/pfc.h"

/* So many repairs of credit in a row may be lost before a lab is taken to be stuck. */
#define LOST_REPAIRS 8
/* The interval of the live page's plots, on the wall clock. */
#define RECENT_INTERVAL_PS (500.0 * WEIR_MS)

/* The pool of the region that a port's node is in; or without regions, `usual`. */
static struct weir_pool *pool_of(const struct weir_network_options *options, uint32_t port,
				 struct weir_pool *usual)
{
	return options->regions > 0 ? options->region_pools[options->placements[port].region]
				    : usual;
}

/* Which log a port has, and for a host's port, which worker of the workload. */
static unsigned int owner_of(const struct weir_network_options *options, uint32_t port)
{
	const struct weir_placement *placement = &options->placements[port];

	return options->regions > 0 ? placement->region : placement->options.worker;
}

static int attach(struct weir_network *network, const struct weir_lab *lab, uint32_t index,
		  struct weir_port *port, const struct weir_network_options *options,
		  struct weir_error *err)
{
	network->ports[index] = port;
	port->attachment = options->placements[index].attachment;
	port->attachment.worker = options->placements[index].options.worker;
	port->attachment.whole_pool = pool_of(options, index, options->switch_pool);
	port->attachment.log = &network->logs[owner_of(options, index)];
	port->attachment.liveness_changes = weir_rib_liveness_changes(network->rib);
	/* It may replace a host's port that had failed. */
	++*port->attachment.liveness_changes;
	return weir_shims_attach(network, lab, index, err);
}

/* Gives the further shards of a port that is attached their own workers. */
static void attach_shards(struct weir_network *network, struct weir_port *port,
			  const struct weir_placement *placement)
{
	uint8_t index = 0;

	WEIR_FOR_EACH_SHARD(shard, port->next_shard) {
		shard->attachment = port->attachment;
		shard->attachment.shard = ++index;
		shard->attachment.worker = placement->options.shard_workers[index];
		shard->attachment.log = &network->logs[shard->attachment.worker];
	}
}

/* Destroys the shims of a node's ports, which must be done before the node is destroyed. */
static void detach(struct weir_network *network, const struct weir_node_spec *node)
{
	for (uint32_t i = node->first_port; i < node->first_port + node->port_count; i++) {
		WEIR_FOR_EACH_SHARD(shard, network->ports[i])
			weir_shims_destroy(shard);
		network->ports[i] = NULL;
	}
}

static int create_switch(struct weir_network *network, uint32_t index,
			 const struct weir_network_options *options, struct weir_error *err)
{
	const struct weir_lab *lab = network->options->actual ?: &network->spec->lab;
	const struct weir_node_spec *node = &lab->nodes[index];
	struct weir_switch_port_options ports[WEIR_MAX_SWITCH_PORTS];
	struct weir_pool *pools[WEIR_MAX_WORKERS];
	const struct weir_switch_options switch_options = {
		.seed = network->options->seed,
		.workers = options->workers,
		.pools = pools,
		.ports = ports,
	};

	for (unsigned int w = 0; w < options->workers; w++)
		pools[w] = pool_of(options, node->first_port, options->switch_pool);
	for (uint32_t i = 0; i < node->port_count; i++)
		ports[i] = options->placements[node->first_port + i].options;

	int rc = weir_switch_create(&network->switches[index], lab, index, &switch_options, err);

	for (uint32_t i = 0; rc == 0 && i < node->port_count; i++) {
		struct weir_port *port = weir_switch_port(network->switches[index], i);

		rc = attach(network, lab, node->first_port + i, port, options, err);
		attach_shards(network, port, &options->placements[node->first_port + i]);
	}
	return rc;
}

static int create_host(struct weir_network *network, uint32_t index,
		       const struct weir_network_options *options, struct weir_error *err)
{
	const uint32_t port = network->spec->lab.nodes[index].first_port;
	const struct weir_traces *traces = network->options->traces;
	struct weir_host_options host = options->hosts;

	host.pool = options->placements[port].host_pool ?: pool_of(options, port, host.pool);
	host.trace = traces != NULL ? &traces->hosts[index] : NULL;

	network->hosts[index] = weir_host_create(&network->spec->lab, index, &host);
	network->host_workers[index] = owner_of(options, port);

	const struct weir_placement *placement = &options->placements[port];
	int rc = 0;

	for (uint32_t i = 0; rc == 0 && i < network->spec->lab.nodes[index].port_count; i++)
		rc = attach(network, &network->spec->lab, port + i,
			    weir_host_port(weir_host_member(network->hosts[index], port + i)),
			    options, err);
	if (rc == 0 && placement->options.shard_count > 0) {
		weir_host_add_shards(network->hosts[index], placement->options.shard_count);
		attach_shards(network, network->ports[port], placement);
	}
	return rc;
}

/* Returns how many there are, or a negative errno. */
static int create_nodes(struct weir_network *network, enum weir_node_kind kind,
			const struct weir_network_options *options, struct weir_error *err)
{
	const struct weir_lab *lab = &network->spec->lab;
	int count = 0;

	for (uint32_t i = 0; i < lab->node_count; i++) {
		const struct weir_node_spec *node = &lab->nodes[i];

		if (node->kind != kind || node->port_count == 0 ||
		    !options->placements[node->first_port].ours)
			continue;

		int rc = (kind == WEIR_NODE_HOST ? create_host : create_switch)(network, i, options,
										err);

		if (rc != 0)
			return rc;
		count++;
	}
	return count;
}

static void destroy_hosts(struct weir_network *network)
{
	weir_workload_destroy(network->run.workload);
	network->run.workload = NULL;
	for (uint32_t i = 0; network->hosts != NULL && i < network->spec->lab.node_count; i++) {
		if (network->hosts[i] == NULL)
			continue;
		detach(network, &network->spec->lab.nodes[i]);
		weir_host_destroy(network->hosts[i]);
		network->hosts[i] = NULL;
	}
}

struct weir_workload_options weir_network_workload_options(const struct weir_network *network)
{
	const struct weir_run_options *options = network->options;

	return (struct weir_workload_options){
		.hosts = network->hosts,
		.workers = network->host_workers,
		.switches = network->switches,
		.ports = network->ports,
		.rib = network->rib,
		.scale_up = network->scale_up,
		.traces = options->traces != NULL ? options->traces->streams : NULL,
		.worker_count = network->workload_workers,
		.switch_worker_count = network->workers,
		.seed = options->seed,
		.live = options->is_live,
		.distributed = options->comm != NULL,
		.keeps_neighbours = options->awaits_profiles,
		.keeps_spans = options->timeline_path != NULL,
		.samples_spans = options->for_page,
	};
}

int weir_network_renew_hosts(struct weir_network *network, const struct weir_spec *spec,
			     const struct weir_network_options *options, struct weir_error *err)
{
	struct weir_workload_options workload = weir_network_workload_options(network);

	workload.awaits_routes = options->awaits_routes;
	workload.first_job_id = options->first_job_id;
	destroy_hosts(network);
	network->spec = spec;
	network->run.profile = &spec->profile;
	network->run.profile_settings = spec->profile_settings;

	int count = create_nodes(network, WEIR_NODE_HOST, options, err);

	if (count == 0 && (network->options->scope & WEIR_SCOPE_HOSTS) != 0)
		count = weir_lab_first_peer(&spec->lab) != NULL;
	if (count <= 0 || network->options->awaits_profiles)
		return RTE_MIN(count, 0);

	const int rc = weir_workload_create(&network->run.workload, &spec->lab, &spec->profile,
					    &workload, err);

	for (unsigned int w = 0;
	     rc == 0 && !options->awaits_routes && w < network->workload_workers; w++)
		weir_workload_attach(network->run.workload, w, 0);
	return rc;
}

/* The bytes for a port and for a QP are measured, and include their part of the result. */
int weir_network_check_memory(const struct weir_spec *spec, struct weir_error *err)
{
	const uint64_t port_bytes = 25000, qp_bytes = 1900, op_bytes = 200,
		       trifling_bytes = 64 << 20;
	uint64_t qps = 0, bytes = spec->lab.port_count * port_bytes;

	for (uint32_t i = 0; i < spec->profile.job_count; i++) {
		const struct weir_job_spec *job = &spec->profile.jobs[i];

		qps += job->qp_count;
		/* RDMA CM takes as much again. */
		bytes += job->qp_count * qp_bytes *
			 (job->transport.connect == WEIR_CONNECT_CM ? 2 : 1);
		if (job->program != NULL)
			bytes += job->from.count *
				 (job->program->window * op_bytes + job->program->state_bytes);
	}
	if (bytes < trifling_bytes || weir_memory_check(bytes, err) == 0)
		return 0;
	weir_error_prefix(err, "%u ports and %" PRIu64 " QPs", spec->lab.port_count, qps);
	return -ENOMEM;
}

int weir_network_create(struct weir_network *network, const struct weir_spec *spec,
			const struct weir_run_options *run,
			const struct weir_network_options *options, struct weir_error *err)
{
	const struct weir_lab *lab = &spec->lab;

	*network = (struct weir_network){
		.spec = spec,
		.options = run,
		.switches = g_new0(struct weir_switch *, lab->node_count),
		.hosts = g_new0(struct weir_host *, lab->node_count),
		.host_workers = g_new0(unsigned int, lab->node_count),
		.scale_up = g_new0(struct weir_scale_up_port, lab->node_count),
		.ports = g_new0(struct weir_port *, lab->port_count),
		.aggregators = g_new0(struct weir_aggregator, lab->lag_count),
		.captures = g_new0(struct weir_capture *, lab->port_count),
		.capture_totals = g_new0(struct weir_capture_totals, lab->port_count),
		.logs = g_new0(struct weir_log, options->regions ?: options->workers),
		.log_count = options->regions ?: options->workers,
		.has_regions = options->regions > 1,
		.workers = options->workers,
		.workload_workers = options->host_regions ?: options->workers,
	};
	if (weir_network_check_memory(spec, err) != 0)
		return -ENOMEM;
	network->rib = weir_rib_create(run->actual ?: lab, network->switches, network->ports);
	weir_run_init(&network->run, NULL, NULL, options->workers);
	weir_watch_init(network, options->hosts.live);
	for (unsigned int i = 0; i < network->log_count; i++)
		(options->regions > 0 ? weir_log_init_growing : weir_log_init)(&network->logs[i]);

	int rc = create_nodes(network, WEIR_NODE_SWITCH, options, err);

	if (rc < 0 || (rc = weir_network_renew_hosts(network, spec, options, err)) != 0)
		return rc;

	const struct weir_series_options series = {
		.ports = network->ports,
		.workload = network->run.workload,
		.workers = options->workers,
		.live = options->hosts.live,
		.is_unused = run->unwatched,
		.recent_interval_ps =
			run->serves_metrics ? (uint64_t)(RECENT_INTERVAL_PS / run->slowdown) : 0,
	};

	if (weir_series_init(&network->run.series, lab, &spec->profile, &series) != 0)
		return WEIR_NO_MEMORY(err);
	return 0;
}

void weir_network_destroy(struct weir_network *network)
{
	struct weir_error unreported;

	weir_port_captures_close(network, &unreported);
	weir_run_free(&network->run);
	destroy_hosts(network);
	for (uint32_t i = 0; network->switches != NULL && i < network->spec->lab.node_count; i++) {
		if (network->switches[i] != NULL)
			detach(network, &network->spec->lab.nodes[i]);
		weir_switch_destroy(network->switches[i]);
	}
	weir_bgp_close(network->bgp);
	for (unsigned int i = 0; i < network->log_count; i++)
		weir_log_free(&network->logs[i]);
	weir_watch_free(network);
	weir_rib_destroy(network->rib);
	free(network->logs);
	free(network->switches);
	free(network->hosts);
	free(network->host_workers);
	free(network->scale_up);
	free(network->ports);
	free(network->aggregators);
	free(network->captures);
	free(network->capture_totals);
	*network = (struct weir_network){0};
}

void weir_network_log(struct weir_network *network, json_t *entry)
{
	const struct weir_run_observer *observer = &network->options->observer;

	/* `weir serve` may be up for months, and the runs that it is given have their own logs. */
	weir_run_log(&network->run, entry,
		     network->options->awaits_profiles ? WEIR_LOG_KEPT : WEIR_LOG_KEPT_CHANGES);
	for (struct weir_run *run = network->run.next; run != NULL; run = run->next)
		weir_run_log(run, entry, WEIR_LOG_KEPT_CHANGES);
	if (observer->logged != NULL)
		observer->logged(observer->context, entry);
	json_decref(entry);
}

/* By time, and then in the lab's order. */
static int compare_entries(const void *left, const void *right)
{
	const struct weir_log_entry *a = left, *b = right;

	if (a->time_ps != b->time_ps)
		return a->time_ps < b->time_ps ? -1 : 1;
	return (a->port > b->port) - (a->port < b->port);
}

void weir_network_read_logs(struct weir_network *network)
{
	g_autoptr(GArray) entries = g_array_new(false, false, sizeof(struct weir_log_entry));
	uint64_t lost = 0;

	for (unsigned int i = 0; i < network->log_count; i++) {
		weir_log_read_all(&network->logs[i], entries);
		lost += network->logs[i].lost;
	}
	/* The sort is stable, so one port's entries stay in their order. */
	if (network->log_count > 1)
		g_array_sort(entries, compare_entries);
	for (unsigned int i = 0; i < entries->len; i++)
		weir_network_log(
			network,
			weir_log_entry_json(&network->spec->lab,
					    &g_array_index(entries, struct weir_log_entry, i)));
	weir_log_json_set_lost(network->run.log, lost);
	weir_watch_poll(network);
}

struct weir_snapshot_source weir_network_source(const struct weir_network *network, bool for_result)
{
	return (struct weir_snapshot_source){&network->spec->lab, network->switches, network->ports,
					     network->workers, for_result};
}

struct weir_spec weir_run_spec(const struct weir_network *network, const struct weir_run *run)
{
	return (struct weir_spec){network->spec->lab, *run->profile, network->spec->lab_settings,
				  run->profile_settings};
}

struct weir_observed weir_network_observe(const struct weir_network *network)
{
	return (struct weir_observed){
		.spec = network->spec,
		.workload = network->run.workload,
		.series = &network->run.series,
		.log = network->run.log,
		.seed = network->options->seed,
	};
}

json_t *weir_port_in_result(const json_t *result, const struct weir_lab *lab, uint32_t index)
{
	const struct weir_port_spec *port = &lab->ports[index];
	const json_t *node =
		json_object_get(json_object_get(result, "nodes"), lab->nodes[port->node].name);

	return json_object_get(json_object_get(node, "ports"), port->name);
}

void weir_network_annotate(const struct weir_network *network, json_t *result)
{
	weir_watch_report(network, NULL, result);
	weir_port_captures_report(network, result);
	weir_bgp_annotate(network->bgp, result);
}

/* If the runner has not brought a snapshot, no worker is running, and it is taken here. */
static int collect(struct weir_network *network, const struct weir_observed *observed,
		   json_t **result, struct weir_error *err)
{
	const struct weir_snapshot_source source = weir_network_source(network, true);
	struct weir_observed completed = *observed;
	struct weir_snapshot snapshot = {0};
	int rc = 0;

	if (observed->snapshot == NULL) {
		weir_snapshot_take(&snapshot, &source, observed->elapsed_ps);
		completed.snapshot = &snapshot;
	}
	if (network->options->comm != NULL) {
		rc = network->collect_comm(network->options->comm, network, &completed, result,
					   err);
	} else {
		*result = weir_result_collect(&completed);
		weir_network_annotate(network, *result);
	}
	weir_snapshot_free(&snapshot);
	return rc;
}

/* `path` may be NULL. */
static bool may_name_a_port(const char *path)
{
	return path != NULL && !g_str_has_prefix(path, "totals.") &&
	       !g_str_has_prefix(path, "jobs.");
}

static bool may_have_port_expectations(const struct weir_profile *profile)
{
	for (uint32_t i = 0; i < profile->expectation_count; i++) {
		if (may_name_a_port(profile->expectations[i].path) ||
		    may_name_a_port(profile->expectations[i].other_path))
			return true;
	}
	return false;
}

int weir_network_prepare(struct weir_network *network, const struct weir_observed *observed,
			 struct weir_error *err)
{
	const struct weir_run_options *run = network->options;
	int rc = weir_port_captures_plan(network, err);

	if (rc == 0 && (run->observer.preview != NULL || run->comm != NULL)) {
		struct weir_observed previewed = *observed;
		json_t *preview;

		previewed.omits_ports =
			run->comm == NULL && !may_have_port_expectations(&network->spec->profile);
		rc = collect(network, &previewed, &preview, err);
		if (preview != NULL && run->observer.preview != NULL)
			rc = run->observer.preview(run->observer.context, preview, err);
		json_decref(preview);
	}
	return rc ?: weir_port_captures_open(network, observed->tester.live, err);
}

int weir_network_finish(struct weir_network *network, const struct weir_observed *observed,
			json_t **result, struct weir_error *err)
{
	int rc = network->run.workload != NULL
			 ? weir_workload_check_start(network->run.workload, err)
			 : 0;

	if (rc != 0)
		return rc;
	weir_network_read_logs(network);
	weir_watch_finish(network, observed->elapsed_ps);
	weir_network_read_logs(network);
	weir_series_finish(&network->run.series, observed->elapsed_ps);

	struct weir_error cause = network->watch.why;
	const int failure = weir_port_captures_close(network, &cause) ?: network->watch.failure;

	rc = collect(network, observed, result, err);
	if (rc == 0 && *result != NULL && network->options->for_page)
		weir_page_data_add(*result, network->spec, &network->run.series,
				   observed->elapsed_ps);
	if (rc == 0 && *result != NULL && network->run.workload != NULL &&
	    network->options->timeline_path != NULL)
		rc = weir_perfetto_write(network->options->timeline_path, network->spec,
					 network->run.workload, *result, err);
	if (rc == 0 && failure != 0)
		*err = cause;
	return rc ?: failure;
}

void weir_capture_frames(struct weir_capture *capture, struct rte_mbuf **frames, unsigned int count,
			 uint64_t time_ns)
{
	uint8_t scratch[WEIR_MAX_FRAME_BYTES];

	for (unsigned int i = 0; i < count; i++)
		weir_capture_write(capture, weir_frame_whole(frames[i], scratch),
				   weir_frame_bytes(frames[i]), time_ns);
}

uint64_t weir_longest_pause_ps(const struct weir_spec *spec)
{
	uint64_t slowest_bps = UINT64_MAX, delay_ps = 0;

	for (uint32_t i = 0; i < spec->lab.port_count; i++) {
		const struct weir_port_spec *port = &spec->lab.ports[i];

		slowest_bps = RTE_MIN(slowest_bps, port->speed_bps);
		delay_ps = RTE_MAX(delay_ps, port->delay_ps + port->reaction_ps +
						     2 * spec->lab.nodes[port->node].latency_ps +
						     weir_impair_longest_ps(&port->impair));
	}
	for (uint32_t i = 0; i < spec->profile.event_count; i++) {
		if (spec->profile.events[i].kind == WEIR_EVENT_LINK_SPEED)
			slowest_bps = RTE_MIN(slowest_bps, spec->profile.events[i].speed_bps);
	}
	delay_ps += weir_exact_longest_delay_ps(&spec->lab);
	return delay_ps + weir_pfc_quanta_to_ps(WEIR_PFC_MAX_QUANTA, slowest_bps);
}

/* A pause that holds a router's BFD too ends in a change of routes, after this long. Else 0. */
static uint64_t bfd_reroute_ps(const struct weir_lab *lab, uint32_t index)
{
	const struct weir_bfd_spec *bfd = &lab->ports[index].bfd;
	const struct weir_node_spec *node = &lab->nodes[lab->ports[index].node];

	if (!bfd->enabled || !weir_node_is_router(node) ||
	    !weir_port_classes(lab, index)[lab->dscp_priority[bfd->dscp]].lossless)
		return 0;
	return bfd->multiplier * bfd->interval_ps + node->sw.failover_ps;
}

uint64_t weir_longest_hold_ps(const struct weir_spec *spec)
{
	uint64_t detect_ps = 0;

	for (uint32_t i = 0; i < spec->lab.node_count; i++) {
		const struct weir_node_spec *node = &spec->lab.nodes[i];

		if (node->kind == WEIR_NODE_SWITCH && node->sw.watchdog.enabled)
			detect_ps = RTE_MAX(detect_ps, node->sw.watchdog.detect_ps +
							       node->sw.watchdog.poll_ps);
	}
	for (uint32_t i = 0; i < spec->lab.port_count; i++)
		detect_ps = RTE_MAX(detect_ps, bfd_reroute_ps(&spec->lab, i));
	if (weir_lab_credited(&spec->lab) != 0)
		detect_ps = RTE_MAX(detect_ps, LOST_REPAIRS * WEIR_CREDIT_REPAIR_PS);
	return 2 * (detect_ps + weir_longest_pause_ps(spec));
}
