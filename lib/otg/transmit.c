/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Starting and stopping flows, and reading what they have counted. The flows that one order starts
 * are one profile. A pause stops a flow's jobs, and resuming launches new ones for what is left.
 */
#include <inttypes.h>

#include "otg/state.h"

#define PROFILE_NAME "OTG"

#define FOR_EACH_PART(part, flow) \
	for (struct weir_otg_part * (part) = (void *)(flow)->transmit->parts->data; \
	     (part) != NULL && \
	     (part) < &g_array_index((flow)->transmit->parts, struct weir_otg_part, \
				     (flow)->transmit->parts->len); \
	     (part)++)

static struct weir_workload *workload_of(const struct weir_loaded_profile *loaded)
{
	return loaded->run->run.workload;
}

static enum weir_job_state state_of(const struct weir_otg_part *part)
{
	return weir_workload_job_state(workload_of(part->loaded), part->job);
}

bool weir_otg_is_sending(const struct weir_otg_flow *flow)
{
	FOR_EACH_PART(part, flow) {
		if (part->is_current && state_of(part) != WEIR_JOB_ENDED)
			return true;
	}
	return false;
}

void weir_otg_warn_of_overload(const struct weir_otg *otg, const struct weir_otg_node *node)
{
	double *asked_bps = g_new0(double, otg->own_lab.port_count);

	WEIR_OTG_EACH(weir_otg_flow, flow, otg->config->flows) {
		/* The rate of a flow of bursts is only its peak. */
		if (flow->roce != NULL || flow->burst_frames != 0 || !weir_otg_is_sending(flow))
			continue;
		for (unsigned int i = 0; i < flow->pairs->len; i++)
			asked_bps[weir_otg_pair_of(flow, i)->tx.port->index] +=
				flow->load.wire_bps / flow->pairs->len;
	}
	WEIR_OTG_EACH(weir_otg_port, port, otg->config->ports) {
		if (weir_otg_is_too_fast(port, asked_bps[port->index]))
			weir_otg_warn(
				node,
				"the flows of port %s need %.6g Gb/s together, and share its %g",
				port->name, asked_bps[port->index] / 1e9,
				(double)port->speed_bps / 1e9);
	}
	g_free(asked_bps);
}

static void add_traffic(struct weir_otg_totals *totals, const struct weir_traffic *traffic)
{
	const struct weir_histogram *latency = &traffic->latency_ps;

	weir_counters_add(&weir_traffic_counter_list, &totals->counters, &traffic->counters);
	weir_answer_counters_add(&totals->answers, &traffic->answers);
	weir_cm_counters_add(&totals->cm, &traffic->cm);
	if (traffic->first_data_ps != 0)
		totals->first_data_ps =
			MIN(totals->first_data_ps ?: WEIR_NEVER, traffic->first_data_ps);
	totals->last_data_ps = MAX(totals->last_data_ps, traffic->last_data_ps);
	if (latency->count == 0)
		return;
	totals->min_latency_ps = MIN(totals->latencies > 0 ? totals->min_latency_ps : WEIR_NEVER,
				     weir_histogram_min(latency));
	totals->max_latency_ps = MAX(totals->max_latency_ps, latency->max);
	totals->latency_sum_ps += (double)latency->sum;
	totals->latencies += latency->count;
}

struct reading {
	const struct weir_otg *otg;
	/* If it is not NULL, only this run's parts are read, into `ended`. */
	const struct weir_loaded_profile *ending;
	uint64_t now_ps;
};

/* All workers wait, so that no flow seems to have received more than it has sent. */
static void read_parts(void *context, struct weir_worker *caller)
{
	struct reading *reading = context;

	reading->now_ps = caller->now_ps;
	WEIR_OTG_EACH(weir_otg_flow, flow, reading->otg->config->flows) {
		struct weir_otg_transmit *transmit = flow->transmit;
		struct weir_otg_totals *totals =
			reading->ending != NULL ? &transmit->ended : &transmit->totals;

		FOR_EACH_PART(part, flow) {
			const struct weir_workload *workload = workload_of(part->loaded);

			if (reading->ending != NULL && part->loaded != reading->ending)
				continue;
			for (unsigned int w = 0; w < weir_workload_worker_count(workload); w++) {
				add_traffic(totals, weir_workload_traffic(workload, part->job, w));
				if (flow->roce == NULL)
					weir_workload_add_stream_bytes(workload, part->job, w,
								       &totals->bytes);
			}
			if (flow->roce == NULL)
				weir_workload_add_sending_time(workload, part->job, caller->now_ps,
							       &totals->time);
			/* A RoCEv2 flow has no end of its own. */
			transmit->has_failed |= flow->roce != NULL && part->is_current &&
						state_of(part) == WEIR_JOB_ENDED;
		}
	}
}

uint64_t weir_otg_read_flows(struct weir_otg *otg)
{
	struct reading reading = {otg, .now_ps = weir_live_now_ps(otg->live)};
	bool has_parts = false;

	WEIR_OTG_EACH(weir_otg_flow, flow, otg->config->flows) {
		flow->transmit->totals = flow->transmit->ended;
		has_parts |= flow->transmit->parts->len > 0;
	}
	if (has_parts)
		weir_live_ask_together(otg->live, read_parts, &reading);
	return reading.now_ps;
}

static void before_end(void *owner, const struct weir_loaded_profile *loaded)
{
	struct weir_otg *otg = owner;

	/* The run takes its record of weir's stalls with it. */
	if (loaded == otg->roce_run)
		weir_otg_read_faults(otg);
	weir_live_ask_together(otg->live, read_parts, &(struct reading){otg, .ending = loaded});
	WEIR_OTG_EACH(weir_otg_flow, flow, otg->config->flows) {
		GArray *parts = flow->transmit->parts;

		for (unsigned int i = parts->len; i-- > 0;) {
			if (g_array_index(parts, struct weir_otg_part, i).loaded == loaded)
				g_array_remove_index_fast(parts, i);
		}
	}
	if (loaded == otg->roce_run) {
		otg->roce_run = NULL;
		otg->has_roce_error =
			weir_workload_check_start(workload_of(loaded), &otg->roce_error) != 0;
		if (otg->has_roce_error)
			weir_live_notice(otg->live, "OTG: %s", otg->roce_error.text);
	}
}

/* A profile that is being put together. */
struct launch {
	json_t *jobs;
	GArray *parts;
	GPtrArray *flows; /* of each part */
};

static struct launch new_launch(void)
{
	return (struct launch){json_object(),
			       g_array_new(false, false, sizeof(struct weir_otg_part)),
			       g_ptr_array_new()};
}

/* Takes over the job, which may be NULL. A job's name is too narrow to be its flow's. */
static void add_job(struct weir_otg *otg, struct launch *launch, struct weir_otg_flow *flow,
		    uint32_t pair, json_t *job)
{
	const struct weir_otg_part part = {
		.job = launch->parts->len, .pair = pair, .is_current = flow->roce == NULL};
	g_autofree char *name = g_strdup_printf("otg-%" PRIu64, ++otg->jobs_made);

	if (job == NULL)
		return;
	json_object_set_new(launch->jobs, name, job);
	g_array_append_val(launch->parts, part);
	g_ptr_array_add(launch->flows, flow);
}

/* Frees the launch. *loaded is NULL if it fails, or has no job. */
static int run_launch(struct weir_otg *otg, struct launch *launch, uint32_t first_job,
		      struct weir_loaded_profile **loaded, struct weir_error *err)
{
	json_auto_t *data = weir_otg_profile(launch->jobs);
	g_autoptr(GArray) parts = launch->parts;
	g_autoptr(GPtrArray) flows = launch->flows;
	struct weir_loaded_profile *read;

	*loaded = NULL;
	if (parts->len == 0)
		return 0;

	int rc = weir_jobs_read(&otg->runtime->jobs, PROFILE_NAME, data, &read, err);

	for (unsigned int i = 0; rc == 0 && i < parts->len; i++)
		weir_otg_adjust_job(otg, flows->pdata[i],
				    g_array_index(parts, struct weir_otg_part, i).pair,
				    &read->profile.jobs[i]);
	rc = rc ?: weir_jobs_launch(&otg->runtime->jobs, read, first_job, before_end, otg, err);
	for (unsigned int i = 0; rc == 0 && i < parts->len; i++) {
		const struct weir_otg_flow *flow = flows->pdata[i];
		struct weir_otg_part *part = &g_array_index(parts, struct weir_otg_part, i);

		part->loaded = *loaded = read;
		g_array_append_vals(flow->transmit->parts, part, 1);
		flow->transmit->started_ps = weir_live_now_ps(otg->live);
	}
	return rc;
}

int weir_otg_connect(struct weir_otg *otg, struct weir_error *err)
{
	if (otg->roce_run != NULL && weir_workload_has_stopped(workload_of(otg->roce_run)))
		return WEIR_FAIL(err, EAGAIN, "the QPs are still disconnecting");
	if (otg->roce_run != NULL)
		return 0;
	if (weir_jobs_check_launch(&otg->runtime->jobs, err) != 0)
		return -EAGAIN;

	struct launch launch = new_launch();

	WEIR_OTG_EACH(weir_otg_flow, flow, otg->config->flows) {
		if (flow->roce != NULL)
			add_job(otg, &launch, flow, 0, json_incref(flow->roce->job));
	}

	const int rc = run_launch(otg, &launch, WEIR_NO_JOB, &otg->roce_run, err);

	WEIR_OTG_EACH(weir_otg_flow, flow, otg->config->flows) {
		FOR_EACH_PART(part, flow) {
			for (unsigned int end = 0; flow->roce != NULL && end < 2; end++)
				flow->transmit->qpns[end] =
					weir_workload_first_qpn(workload_of(part->loaded),
								part->job, end ^ flow->roce->reads);
		}
	}
	return rc;
}

static void stop(struct weir_otg *otg, const struct weir_otg_flow *flow)
{
	FOR_EACH_PART(part, flow) {
		if (part->is_current) {
			flow->transmit->has_failed |=
				flow->roce != NULL && state_of(part) == WEIR_JOB_ENDED;
			weir_jobs_stop_job(&otg->runtime->jobs, part->loaded, part->job);
		}
		part->is_current = false;
	}
	flow->transmit->is_paused = false;
}

int weir_otg_disconnect(struct weir_otg *otg, struct weir_error *err)
{
	otg->wants_connections = false;
	if (otg->roce_run == NULL)
		return 0;
	WEIR_OTG_EACH(weir_otg_flow, flow, otg->config->flows) {
		if (flow->roce != NULL)
			stop(otg, flow);
	}
	weir_workload_stop(workload_of(otg->roce_run));
	return WEIR_FAIL(err, EAGAIN, "the QPs are still disconnecting");
}

static void rewind_flow(const struct weir_otg_flow *flow)
{
	flow->transmit->elapsed_ps = 0;
	memset(flow->transmit->sent_frames, 0, flow->pairs->len * sizeof(uint64_t));
}

/* Frames that are still on their way go to the old jobs, which no longer count. */
static void clear(struct weir_otg *otg, const struct weir_otg_flow *flow)
{
	struct weir_otg_transmit *transmit = flow->transmit;

	transmit->ended = (struct weir_otg_totals){.cm = transmit->ended.cm};
	transmit->rates = (struct weir_otg_rates){.sampled_ps = weir_live_now_ps(otg->live)};
	transmit->faults = (struct weir_otg_faults){0};
	transmit->has_failed = transmit->was_found_invalid = false;
	if (flow->roce == NULL)
		g_array_set_size(transmit->parts, 0);
}

static void note_sent_frames(void *context, __rte_unused struct weir_worker *caller)
{
	const struct weir_otg_flow *flow = context;

	FOR_EACH_PART(part, flow) {
		const struct weir_workload *workload = workload_of(part->loaded);

		for (unsigned int w = 0;
		     part->is_current && w < weir_workload_worker_count(workload); w++)
			flow->transmit->sent_frames[part->pair] +=
				weir_workload_counters(workload, part->job, w)->data_tx_frames;
		part->is_current = false;
	}
}

static void pause_flow(struct weir_otg *otg, struct weir_otg_flow *flow)
{
	if (!weir_otg_is_sending(flow))
		return;
	FOR_EACH_PART(part, flow) {
		if (part->is_current)
			weir_jobs_stop_job(&otg->runtime->jobs, part->loaded, part->job);
	}
	flow->transmit->elapsed_ps +=
		weir_time_before(weir_live_now_ps(otg->live), flow->transmit->started_ps);
	weir_live_ask_together(otg->live, note_sent_frames, flow);
	flow->transmit->is_paused = true;
}

/* The MAC that `auto` stands for: the receiver's on the sender's subnet, or else its gateway's. */
static int find_dst_mac(const struct weir_otg *otg, const struct weir_otg_flow *flow,
			uint32_t index, const uint64_t *gateway_macs, uint64_t *mac,
			struct weir_error *err)
{
	const struct weir_otg_pair *pair = weir_otg_pair_of(flow, index);
	const struct weir_interface *tx =
		pair->tx.address != NULL ? &pair->tx.address->interface : NULL;
	unsigned int place = 0;
	char text[WEIR_IP_TEXT_BYTES];

	*mac = pair->rx.ethernet != NULL ? pair->rx.ethernet->mac : 0;
	if (!flow->packet.needs_dst_mac || tx == NULL)
		return 0;
	if (pair->rx.address != NULL && pair->rx.route.version == 0 && !tx->has_fixed_gateway_mac &&
	    !weir_ip_equal(&tx->gateway, &pair->rx.address->interface.address.ip) &&
	    weir_ip_same_subnet(&tx->address.ip, &pair->rx.address->interface.address.ip,
				tx->address.bits))
		return 0;
	g_ptr_array_find(otg->config->addresses, pair->tx.address, &place);
	*mac = gateway_macs[place];
	if (*mac != 0 || tx->has_fixed_gateway_mac)
		return 0;

	const bool may_come =
		otg->runs_protocols &&
		otg->waited_s < weir_seconds(otg->spec->lab.tester.neighbour_timeout_ps);

	return WEIR_FAIL(err, may_come ? EAGAIN : EHOSTUNREACH,
			 "flow %s: %s has no MAC for its gateway %s: %s", flow->name,
			 pair->tx.ethernet->name, weir_ip_format(&tx->gateway, text),
			 otg->runs_protocols ? "check the link, the VLANs and the addresses"
					     : "start the protocols first");
}

/* Sets the `auto` MACs of each flow's pairs in turn. */
static int find_dst_macs(struct weir_otg *otg, GPtrArray *flows, uint64_t *macs,
			 struct weir_error *err)
{
	g_autofree uint64_t *gateway_macs = weir_otg_read_gateways(otg);
	int rc = 0;

	WEIR_OTG_EACH(weir_otg_flow, flow, flows) {
		for (uint32_t i = 0; rc == 0 && i < flow->pairs->len; i++)
			rc = find_dst_mac(otg, flow, i, gateway_macs, macs++, err);
	}
	return rc;
}

static int start_streams(struct weir_otg *otg, GPtrArray *flows, bool resumes,
			 struct weir_error *err)
{
	uint64_t macs[WEIR_OTG_MAX_JOBS], *mac = macs;
	struct weir_loaded_profile *loaded;
	const int rc = weir_jobs_check_launch(&otg->runtime->jobs, err)
			       ?: find_dst_macs(otg, flows, macs, err);

	if (rc != 0)
		return rc;

	struct launch launch = new_launch();

	WEIR_OTG_EACH(weir_otg_flow, flow, flows) {
		if (!resumes || !flow->transmit->is_paused)
			rewind_flow(flow);
		stop(otg, flow);
		if (!resumes)
			clear(otg, flow);
		for (uint32_t i = 0; i < flow->pairs->len; i++)
			add_job(otg, &launch, flow, i,
				weir_otg_stream_job(&otg->spec->lab, flow, &flow->load, i, *mac++));
	}
	return run_launch(otg, &launch, WEIR_ALL_JOBS, &loaded, err);
}

/* A job of messages runs once. To run one again takes a new run, and so new connections for all. */
static int prepare_roce(struct weir_otg *otg, GPtrArray *flows, struct weir_error *err)
{
	const struct weir_otg_flow *used = NULL, *other = NULL;

	if (!otg->runs_protocols)
		return WEIR_FAIL(err, ENOTCONN,
				 "RoCEv2 flows need their QPs: start the protocols first");
	if (otg->has_roce_error && otg->waited_s > 0) {
		*err = otg->roce_error;
		return -EHOSTUNREACH;
	}
	otg->has_roce_error = false;

	const int rc =
		weir_otg_connect(otg, err) ?: weir_jobs_check_launch(&otg->runtime->jobs, err);

	if (rc != 0)
		return rc;
	WEIR_OTG_EACH(weir_otg_flow, flow, otg->config->flows) {
		if (flow->roce == NULL)
			continue;
		if (!g_ptr_array_find(flows, flow, NULL))
			other = weir_otg_is_sending(flow) ? flow : other;
		else if (state_of((const void *)flow->transmit->parts->data) != WEIR_JOB_IDLE)
			used = flow;
	}
	if (used != NULL && other != NULL)
		return WEIR_FAIL(
			err, EBUSY,
			"RoCEv2 flow %s has run, and can start again only once %s has stopped too",
			used->name, other->name);
	return used != NULL ? weir_otg_disconnect(otg, err) : 0;
}

static void start_roce(struct weir_otg *otg, GPtrArray *flows, bool resumes)
{
	bool marked[WEIR_OTG_MAX_JOBS] = {false};

	WEIR_OTG_EACH(weir_otg_flow, flow, flows) {
		if (!resumes)
			clear(otg, flow);
		FOR_EACH_PART(part, flow)
			part->is_current = marked[part->job] = true;
	}
	weir_jobs_start_marked(&otg->runtime->jobs, otg->roce_run, marked);
}

static int start(struct weir_otg *otg, GPtrArray *flows, bool resumes, struct weir_error *err)
{
	g_autoptr(GPtrArray) streams = weir_otg_list_new(NULL);
	g_autoptr(GPtrArray) roce = weir_otg_list_new(NULL);

	WEIR_OTG_EACH(weir_otg_flow, flow, flows) {
		if (!resumes || !weir_otg_is_sending(flow))
			g_ptr_array_add(flow->roce != NULL ? roce : streams, flow);
	}

	int rc = roce->len > 0 ? prepare_roce(otg, roce, err) : 0;

	if (rc == 0 && streams->len > 0)
		rc = start_streams(otg, streams, resumes, err);
	if (rc == 0 && roce->len > 0)
		start_roce(otg, roce, resumes);
	WEIR_OTG_EACH(weir_otg_flow, flow, flows)
		flow->transmit->is_under_way |= rc == 0;
	return rc;
}

int weir_otg_check_begun(GPtrArray *flows, struct weir_error *err)
{
	WEIR_OTG_EACH(weir_otg_flow, flow, flows) {
		FOR_EACH_PART(part, flow) {
			if (state_of(part) == WEIR_JOB_RESOLVING)
				return WEIR_FAIL(err, EAGAIN, "flow %s is still starting",
						 flow->name);
		}
	}
	return 0;
}

int weir_otg_transmit(struct weir_otg *otg, GPtrArray *flows, enum weir_otg_order order,
		      struct weir_error *err)
{
	if (weir_otg_check_begun(flows, err) != 0)
		return -EAGAIN;
	/* Faults until now are not those of the flows that start. */
	weir_otg_read_faults(otg);
	if (order == WEIR_OTG_START || order == WEIR_OTG_RESUME)
		return start(otg, flows, order == WEIR_OTG_RESUME, err);
	WEIR_OTG_EACH(weir_otg_flow, flow, flows) {
		if (order == WEIR_OTG_PAUSE && flow->roce != NULL)
			return WEIR_FAIL(err, ENOTSUP,
					 "flow %s: pausing a RoCEv2 flow is not supported",
					 flow->name);
	}
	WEIR_OTG_EACH(weir_otg_flow, flow, flows) {
		if (order == WEIR_OTG_PAUSE)
			pause_flow(otg, flow);
		else
			stop(otg, flow);
	}
	return 0;
}

int weir_otg_follow_load(struct weir_otg *otg, const struct weir_otg_flow *flow,
			 struct weir_error *err)
{
	FOR_EACH_PART(part, flow) {
		json_t *job = part->is_current ? weir_otg_stream_job(&otg->spec->lab, flow,
								     &flow->load, part->pair, 0)
					       : NULL;

		if (job == NULL)
			continue;

		json_auto_t *data = weir_otg_profile(json_pack("{s:o}", "flow", job));
		struct weir_loaded_profile *wanted;
		const int rc =
			weir_jobs_read(&otg->runtime->jobs, PROFILE_NAME, data, &wanted, err);

		if (rc != 0)
			return rc;
		weir_jobs_change_stream(&otg->runtime->jobs, part->loaded, part->job, wanted);
	}
	return 0;
}

void weir_otg_transmit_init(struct weir_otg_flow *flow)
{
	flow->transmit = g_malloc0(sizeof(*flow->transmit) + flow->pairs->len * sizeof(uint64_t));
	flow->transmit->parts = g_array_new(false, false, sizeof(struct weir_otg_part));
}

void weir_otg_transmit_free(struct weir_otg *otg, struct weir_otg_flow *flow, bool stops)
{
	if (stops)
		stop(otg, flow);
	g_array_unref(flow->transmit->parts);
	g_clear_pointer(&flow->transmit, g_free);
}
