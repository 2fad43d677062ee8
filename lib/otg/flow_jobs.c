/* SPDX-License-Identifier: BSD-3-Clause */
/* The jobs that send a flow: a raw stream for each of its pairs, or one job of RC messages. */
#include <inttypes.h>
#include <math.h>

#include "otg/state.h"
#include "spec/stream_frames.h"

/* How long RDMA CM allows for a stall of weir's, on the wall clock, and how often it asks again. */
#define CM_STALL_S 0.25
#define CM_RETRIES 7

static const char *host_name(const struct weir_lab *lab, const struct weir_otg_port *port)
{
	return lab->nodes[lab->ports[port->index].node].name;
}

static json_t *time_json(uint64_t ps)
{
	return json_sprintf("%" PRIu64 "ps", ps);
}

static struct weir_ip ip_of(const struct weir_otg_endpoint *end)
{
	return end->route.version != 0 || end->address == NULL ? end->route
							       : end->address->interface.address.ip;
}

static struct weir_otg_addresses addresses_of(const struct weir_otg_pair *pair, uint64_t dst_mac)
{
	struct weir_otg_addresses addresses = {.dst_mac = dst_mac};

	if (pair->tx.ethernet != NULL)
		addresses.src_mac = pair->tx.ethernet->mac;
	addresses.src_ip = ip_of(&pair->tx);
	addresses.dst_ip = ip_of(&pair->rx);
	return addresses;
}

json_t *weir_otg_stream_job(const struct weir_lab *lab, const struct weir_otg_flow *flow,
			    const struct weir_otg_load *load, uint32_t index, uint64_t dst_mac)
{
	const struct weir_otg_pair *pair = weir_otg_pair_of(flow, index);
	const struct weir_otg_addresses addresses = addresses_of(pair, dst_mac);
	const uint32_t pairs = flow->pairs->len;
	const uint64_t frames = (flow->frames + pairs - 1 - index) / pairs;
	const uint64_t sent_frames =
		flow->transmit != NULL ? flow->transmit->sent_frames[index] : 0;
	const uint64_t elapsed_ps = flow->transmit != NULL ? flow->transmit->elapsed_ps : 0;
	const uint64_t left_ps = weir_time_before(MIN(flow->duration_ps, WEIR_MAX_TIME_PS),
						  weir_time_before(elapsed_ps, flow->delay_ps));
	const double rate_bps = fmin(load->wire_bps / pairs, (double)pair->tx.port->speed_bps);

	if ((flow->frames != 0 && sent_frames >= frames) || left_ps < WEIR_NS)
		return NULL;

	json_t *job = json_pack("{s:s, s:s, s:s, s:s*, s:o, s:o, s:o}", "pattern", "stream",
				"protocol", "raw", "from", host_name(lab, pair->tx.port), "to",
				flow->is_tracked ? host_name(lab, pair->rx.port) : NULL, "rate",
				json_sprintf("%.0fbps", rate_bps), "start",
				time_json(weir_time_before(flow->delay_ps, elapsed_ps)), "duration",
				time_json(left_ps));

	json_object_update(job, load->sizes);
	weir_otg_packet_write(&flow->packet, &addresses, index, pairs, job);
	if (flow->frames != 0)
		json_object_set_new(job, "frames",
				    json_integer((json_int_t)(frames - sent_frames)));
	if (flow->burst_frames != 0)
		json_object_update_new(job, json_pack("{s:I, s:o}", "burst",
						      (json_int_t)(flow->burst_frames / pairs),
						      "gap", time_json(flow->burst_gap_ps)));
	return job;
}

static void adjust_roce_job(const struct weir_otg *otg, const struct weir_otg_roce_flow *roce,
			    struct weir_job_spec *job)
{
	const uint8_t *priorities = otg->spec->lab.dscp_priority;
	struct weir_transport_spec *transport = &job->transport;

	job->dscp = roce->qp->dscp;
	job->priority = priorities[job->dscp];
	transport->marks = roce->marks;
	transport->cnp_dscp = roce->marks.cnp_class >> 2;
	transport->cnp_priority = priorities[transport->cnp_dscp];
	/* A receiver answers marks whether or not the sender's DCQCN is on. */
	transport->cc.feedback.sends_cnps = true;
	transport->cc.feedback.cnp_interval_ps = roce->cnp_interval_ps;
	transport->cm_timeout_ps = WEIR_MS + weir_longest_pause_ps(otg->spec);
	if (!otg->live->plan.lockstep.on)
		transport->cm_timeout_ps +=
			(uint64_t)(CM_STALL_S * WEIR_S / otg->live->options->slowdown);
	transport->cm_retries = CM_RETRIES;
}

/* OTG's conformance tests expect the lengths in a tunnelled frame to leave room for an FCS. */
static void leave_room_for_inner_fcs(struct weir_raw_headers *headers)
{
	for (uint32_t i = 1; i < headers->count; i++)
		headers->list[i].trailer_bytes =
			headers->list[i - 1].trailer_bytes +
			(headers->list[i].kind == WEIR_HEADER_ETHERNET ? WEIR_FCS_BYTES : 0);
}

void weir_otg_adjust_job(const struct weir_otg *otg, const struct weir_otg_flow *flow,
			 uint32_t pair, struct weir_job_spec *job)
{
	if (flow->roce != NULL) {
		adjust_roce_job(otg, flow->roce, job);
		return;
	}
	job->priority = weir_otg_pair_of(flow, pair)->tx.port->queue_priorities[flow->packet.queue];
	leave_room_for_inner_fcs(job->stream.headers);
	job->stream.first_frame = flow->transmit->sent_frames[pair];
	job->stream.latency = flow->is_cut_through ? WEIR_LATENCY_FIFO : WEIR_LATENCY_LIFO;
}

json_t *weir_otg_profile(json_t *jobs)
{
	return json_pack("{s:i, s:o}", "format", 1, "jobs", jobs);
}

int weir_otg_check_flow(const struct weir_lab *lab, const struct weir_otg_flow *flow,
			const struct weir_otg_load *load, struct weir_error *err)
{
	struct weir_otg_flow fresh = *flow;
	int rc = 0;

	fresh.transmit = NULL;
	for (uint32_t i = 0; rc == 0 && i < flow->pairs->len; i++) {
		json_t *job = flow->roce != NULL ? json_incref(flow->roce->job)
						 : weir_otg_stream_job(lab, &fresh, load, i, 0);

		if (job == NULL)
			continue;

		json_auto_t *data = weir_otg_profile(json_pack("{s:o}", "flow", job));
		const struct weir_spec_source source = {.profile_path = "as a job",
							.profile_data = data};
		struct weir_profile profile;

		rc = weir_profile_load(&profile, NULL, lab, &source, err);
		if (rc == 0)
			weir_profile_free(&profile);
	}
	if (rc != 0)
		weir_error_prefix(err, "flow %s", flow->name);
	return rc;
}
