/* SPDX-License-Identifier: BSD-3-Clause */
/* `transport`: the profile's, with a job's own merged over it. */
#include <sys/param.h>

#include "reader/key_tables.h"
#include "reader/names.h"
#include "reader/profile_reader.h"
#include "spec/peer.h"
#include "spec/round_trip.h"
#include "spec/telemetry.h"
#include "wire/roce.h"

#define MIN_PMTU_BYTES 256
/* Half of the PSNs that may be outstanding, which is also the longest message at the least PMTU. */
#define MAX_FRAMES (1 << 22)
#define MAX_PERIOD_PS (3600 * WEIR_S)
/* What NICs mark CNPs with, unless told otherwise. */
#define CNP_DSCP 48
/* Taken for `base_rtt` where the lab does not say what lies between its hosts. */
#define UNKNOWN_RTT_PS (10 * WEIR_US)

#define KEY(key, kind, field) WEIR_KEY(key, kind, struct weir_transport_spec, field)
static const struct weir_key transport_keys[] = {
	{KEY("protocol", CHOICE, protocol), .preset = "rc", .choices = WEIR_CHOICES("rc", "uet")},
	{KEY("pmtu", SIZE, pmtu_bytes), .min = MIN_PMTU_BYTES, .max = WEIR_MAX_PMTU_BYTES,
	 .power_of_two = true},
	{KEY("ack_every", INTEGER, ack_every), .preset = "64", .min = 1, .max = MAX_FRAMES},
	{KEY("window", INTEGER, window_frames), .preset = "0", .max = MAX_FRAMES},
	{KEY("timeout", TIME, timeout_ps), .preset = "67ms", .min = WEIR_US, .max = MAX_PERIOD_PS},
	{KEY("base_rtt", TIME, base_rtt_ps), .preset = "auto", .word = "auto", .min = WEIR_NS,
	 .max = WEIR_S},
	{KEY("retries", INTEGER, retries), .preset = "7", .max = 1000000},
	{KEY("failover", BOOL, failover), .preset = "true"},
	{KEY("telemetry", BOOL, has_telemetry), .preset = "true"},
	{KEY("first_psn", INTEGER, first_psn), .preset = "random", .word = "random",
	 .max = WEIR_PSN_MASK},
	{.name = "cnp_class"},
	{KEY("out_of_order", BOOL, out_of_order), .preset = "false"},
	{KEY("reorder_window", INTEGER, reorder_frames), .preset = "4096", .min = 64,
	 .max = 1 << 20, .power_of_two = true},
	{KEY("reorder_timeout", TIME, reorder_ps), .preset = "auto", .word = "auto", .min = WEIR_NS,
	 .max = MAX_PERIOD_PS},
	{KEY("connect", CHOICE, connect), .preset = "static",
	 .choices = WEIR_CHOICES("static", "cm")},
	{KEY("cm_timeout", TIME, cm_timeout_ps), .preset = "4.29s", .min = WEIR_US,
	 .max = MAX_PERIOD_PS},
	{KEY("cm_retries", INTEGER, cm_retries), .preset = "15", .max = 15},
	{0},
};

const struct weir_key *const weir_transport_tables[] = {transport_keys, weir_uet_keys, weir_cc_keys,
							NULL};

const struct weir_setting *weir_transport_given(const struct weir_job_reader *reader,
						const char *path)
{
	return weir_setting_find(weir_job_given(reader, "transport"), path)
		       ?: weir_setting_find(reader->transport, path);
}

/* The most that a rank's MTU leaves for the payload of UDP. */
static int64_t udp_room(const struct weir_lab *lab, struct weir_rank rank)
{
	return (int64_t)weir_rank_port(lab, rank)->mtu_bytes - weir_rank_ip_udp_bytes(lab, rank);
}

/* What is left of that in the job's frame with the most headers. */
static int64_t payload_room(const struct weir_job_reader *reader, struct weir_rank rank)
{
	const struct weir_transport_spec *transport = &reader->job->transport;

	return udp_room(reader->lab, rank) - weir_transport_header_bytes(transport) -
	       (transport->has_telemetry && !weir_job_is_in_network(reader->job)
			? reader->lab->telemetry_bytes
			: 0) -
	       (transport->protocol == WEIR_PROTOCOL_RC ? WEIR_RETH_BYTES + WEIR_IMMEDIATE_BYTES
							: 0);
}

/* Lowers *tightest to any port with less room that may carry a rank's data, by PXN or plane. */
static void tighten(const struct weir_lab *lab, struct weir_rank rank, struct weir_rank *tightest)
{
	const struct weir_host_spec *host = &lab->nodes[rank.node].host;
	const bool pxn = lab->scale_up.pxn && host->server_size > 1;
	const uint32_t first = pxn ? rank.node - host->rail : rank.node;

	for (uint32_t node = first; node < first + (pxn ? host->server_size : 1); node++) {
		const struct weir_rank ports[] = {
			{.node = node}, {.node = lab->nodes[node].host.second_plane_node ?: node}};

		for (unsigned int i = 0; i < 2; i++) {
			if (udp_room(lab, ports[i]) < udp_room(lab, *tightest))
				*tightest = ports[i];
		}
	}
}

static struct weir_rank tightest_rank(const struct weir_lab *lab, const struct weir_job_spec *job)
{
	struct weir_rank tightest = job->from.at[0];

	for (uint32_t i = 0; i < job->from.count; i++)
		tighten(lab, job->from.at[i], &tightest);
	for (uint32_t i = 0; i < job->to.count; i++)
		tighten(lab, job->to.at[i], &tightest);
	return tightest;
}

unsigned int weir_lab_cnp_priority(const struct weir_lab *lab)
{
	const int priority = weir_lab_find_class(lab, "cnp", NULL);

	return priority >= 0 ? (unsigned int)priority : lab->dscp_priority[CNP_DSCP];
}

static int read_cnp_class(const struct weir_job_reader *reader,
			  struct weir_transport_spec *transport)
{
	const struct weir_setting *name = weir_transport_given(reader, "cnp_class");
	const struct weir_lab *lab = reader->lab;
	int priority = name != NULL ? weir_read_class_name(lab, name, reader->err)
				    : weir_lab_find_class(lab, "cnp", NULL);

	if (name != NULL && priority < 0)
		return priority;
	transport->cnp_dscp = priority >= 0 ? lab->classes[priority].dscp : CNP_DSCP;
	transport->cnp_priority =
		name != NULL ? (unsigned int)priority : weir_lab_cnp_priority(lab);
	return 0;
}

static void find_base_rtt(const struct weir_job_reader *reader)
{
	struct weir_transport_spec *transport = &reader->job->transport;
	const struct weir_rank first = reader->job->from.at[0];
	const uint32_t frame_bytes =
		weir_rank_overhead_bytes(reader->lab, reader->job, first) -
		WEIR_FRAME_OVERHEAD_BYTES + transport->pmtu_bytes +
		weir_job_telemetry_bytes(reader->lab, reader->job, first.node, first.node);

	if (transport->protocol == WEIR_PROTOCOL_RC && !transport->cc.feedback.needs_rtt &&
	    !transport->cc.feedback.needs_telemetry)
		transport->base_rtt_ps = 0;
	else if (transport->base_rtt_ps == WEIR_AUTO)
		transport->base_rtt_ps =
			weir_lab_round_trip_ps(reader->lab, first.node, frame_bytes)
				?: UNKNOWN_RTT_PS;
}

/* The largest that the MTUs allow. */
static void choose_pmtu(const struct weir_job_reader *reader)
{
	const int64_t room = payload_room(reader, tightest_rank(reader->lab, reader->job));
	uint32_t pmtu_bytes = WEIR_MAX_PMTU_BYTES;

	while (pmtu_bytes > MAX(room, MIN_PMTU_BYTES))
		pmtu_bytes /= 2;
	reader->job->transport.pmtu_bytes = pmtu_bytes;
}

int weir_read_transport(const struct weir_job_reader *reader)
{
	const struct weir_setting *layers[] = {reader->transport,
					       weir_job_given(reader, "transport")};
	struct weir_transport_spec *transport = &reader->job->transport;
	int rc = 0;

	weir_keys_preset(transport_keys, transport);
	weir_keys_preset(weir_uet_keys, transport);
	for (unsigned int i = 0; i < 2; i++) {
		rc = rc ?: weir_keys_check(layers[i], weir_transport_tables, reader->err);
		rc = rc ?: weir_keys_read(layers[i], transport_keys, transport, reader->err);
		rc = rc ?: weir_keys_read(layers[i], weir_uet_keys, transport, reader->err);
	}

	const bool is_uet = transport->protocol == WEIR_PROTOCOL_UET;

	transport->has_telemetry &= !is_uet && reader->lab->telemetry_bytes != 0;
	transport->congestion_is_given =
		is_uet || weir_transport_given(reader, "congestion") != NULL;
	rc = rc
		     ?: weir_cc_read((struct weir_cc_settings){layers[0], layers[1]},
				     is_uet ? &weir_cc_nscc : NULL, &transport->cc, reader->err);
	if (rc != 0)
		return rc;
	if (weir_transport_given(reader, "pmtu") == NULL)
		choose_pmtu(reader);
	find_base_rtt(reader);
	return read_cnp_class(reader, transport) ?: is_uet ? weir_finish_uet(reader) : 0;
}

/* An agent sets up its NIC's queue pairs itself, and does not listen for RDMA CM. */
static int check_no_agent(const struct weir_job_reader *reader, const struct weir_ranks *ranks)
{
	for (uint32_t i = 0; i < ranks->count; i++) {
		const struct weir_node_spec *node = &reader->lab->nodes[ranks->at[i].node];

		if (weir_node_is_peer(node) && !weir_node_runs_perftest(node))
			return WEIR_REFUSE(weir_transport_given(reader, "connect"), reader->err,
					   "%s has an agent, which connects without RDMA CM; use "
					   "\"static\" for job %s",
					   node->name, reader->job->name);
	}
	return 0;
}

int weir_check_transport(const struct weir_job_reader *reader)
{
	const struct weir_job_spec *job = reader->job;
	const struct weir_transport_spec *transport = &job->transport;
	const struct weir_cc_algorithm *cc = transport->cc.algorithm;
	struct weir_rank rank = tightest_rank(reader->lab, job);
	int64_t excess = transport->pmtu_bytes - payload_room(reader, rank);
	uint32_t mtu_bytes = weir_rank_port(reader->lab, rank)->mtu_bytes;

	if (excess > 0)
		return WEIR_REFUSE(weir_transport_given(reader, "pmtu") ?: reader->group,
				   reader->err,
				   "a pmtu of %u needs an mtu of %u, but that of %s is %u",
				   transport->pmtu_bytes, mtu_bytes + (uint32_t)excess,
				   reader->lab->nodes[rank.node].name, mtu_bytes);
	if (cc != NULL && cc->is_for_uet != (transport->protocol == WEIR_PROTOCOL_UET))
		return WEIR_REFUSE(weir_transport_given(reader, "congestion"), reader->err,
				   cc->is_for_uet
					   ? "%s is for Ultra Ethernet; set protocol = \"uet\""
					   : "%s is for RC; with UET use \"nscc\" or \"rccc\"",
				   cc->name);
	if (transport->protocol == WEIR_PROTOCOL_UET)
		return weir_check_uet(reader);
	if (job->messages.verb == WEIR_VERB_READ &&
	    (transport->out_of_order || (cc != NULL && cc->on_ack != NULL)))
		return WEIR_REFUSE(weir_job_given(reader, "verb"), reader->err,
				   "%s does not work with READ; use \"write\" or \"send\"",
				   transport->out_of_order ? "out_of_order"
							   : transport->cc.algorithm->name);

	int rc = weir_check_telemetry(reader, weir_transport_given(reader, "congestion"));

	if (rc == 0 && transport->connect == WEIR_CONNECT_CM)
		rc = check_no_agent(reader, &job->from) ?: check_no_agent(reader, &job->to);
	if (rc != 0 || !transport->cc.feedback.sends_cnps)
		return rc;
	return weir_check_marking(reader, job->to.count > 0 ? &job->to : &job->from,
				  transport->cnp_priority, transport->cnp_dscp,
				  weir_transport_given(reader, "cnp_class")
					  ?: weir_transport_given(reader, "congestion"));
}
