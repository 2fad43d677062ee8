/* SPDX-License-Identifier: BSD-3-Clause */
/* The keys of `transport` that are Ultra Ethernet's, and what cannot be combined with it. */
#include <math.h>
#include <sys/param.h>

#include "reader/names.h"
#include "reader/profile_reader.h"
#include "spec/buffer_plan.h"
#include "spec/peer.h"
#include "spec/trim.h"

/* An ACK's offsets are signed 16-bit numbers. */
#define MAX_REORDER_FRAMES (1 << 14)
#define ACK_EVERY_BYTES 16384U
/* In base round trips: how long a request may go unanswered, at the least. */
#define OVERDUE_RTTS 3
/* The same where a full queue drops nothing, so that a silent loss is rare. */
#define PATIENT_OVERDUE_RTTS 8
#define LOSSLESS_OVERDUE_PS (100 * WEIR_US)

#define KEY(key, kind, field) WEIR_KEY(key, kind, struct weir_transport_spec, uet.field)
const struct weir_key weir_uet_keys[] = {
	{KEY("delivery", CHOICE, is_ordered), .preset = "unordered",
	 .choices = WEIR_CHOICES("unordered", "ordered")},
	{KEY("entropy", CHOICE, entropy), .preset = "bitmap",
	 .choices = WEIR_CHOICES("bitmap", "oblivious", "reps")},
	{KEY("entropy_values", INTEGER, entropy_values), .preset = "128", .min = 1, .max = 4096,
	 .power_of_two = true},
	{.name = "ack_class"},
	{0},
};

/* The class that is named, or else the lab's class for such frames, or else the job's own. */
static int read_ack_class(const struct weir_job_reader *reader)
{
	const struct weir_setting *name = weir_transport_given(reader, "ack_class");
	const struct weir_lab *lab = reader->lab;
	struct weir_job_spec *job = reader->job;
	int priority = name != NULL ? weir_read_class_name(lab, name, reader->err)
				    : weir_lab_find_class(lab, "control", NULL);

	if (name != NULL && priority < 0)
		return priority;
	if (priority < 0)
		priority = weir_lab_find_class(lab, "cnp", NULL);
	job->transport.uet.ack_priority = priority >= 0 ? (uint8_t)priority : job->priority;
	job->transport.uet.ack_dscp = priority >= 0 ? lab->classes[priority].dscp : job->dscp;
	return 0;
}

static bool a_switch_trims(const struct weir_lab *lab, unsigned int priority)
{
	for (uint32_t i = 0; i < lab->class_set_count; i++) {
		if (lab->class_sets[i].classes[priority].trim.enabled)
			return true;
	}
	return lab->classes[priority].trim.enabled;
}

/* The most that a switch's hosts can send, over what its links to other switches can carry. */
static double find_oversubscription(const struct weir_lab *lab)
{
	double ratio = 1;

	for (const struct weir_node_spec *node = lab->nodes;
	     node < lab->nodes + lab->node_count && node->kind == WEIR_NODE_SWITCH; node++) {
		uint64_t host_bps = 0, uplink_bps = 0;

		for (uint32_t port = node->first_port; port < node->first_port + node->port_count;
		     port++) {
			if (lab->ports[port].peer != WEIR_NO_PORT)
				*(weir_port_faces_host(lab, port) ? &host_bps : &uplink_bps) +=
					lab->ports[port].speed_bps;
		}
		if (uplink_bps > 0)
			ratio = fmax(ratio, (double)host_bps / (double)uplink_bps);
	}
	return ratio;
}

/*
 * A probe that is trimmed overtakes the full queue, and would make the requests in it seem lost. So
 * they are given the time that two such queues take, going by the first rank's switch.
 */
static uint64_t trimming_queues_ps(const struct weir_lab *lab, const struct weir_job_spec *job)
{
	const struct weir_port_spec *port = weir_rank_port(lab, job->from.at[0]);

	if (port->peer == WEIR_NO_PORT ||
	    lab->nodes[lab->ports[port->peer].node].kind != WEIR_NODE_SWITCH)
		return 0;
	return 2 * weir_bytes_to_ps(weir_threshold_bytes(lab, port->peer, job->priority, 1),
				    port->speed_bps);
}

static uint64_t least_overdue_ps(const struct weir_lab *lab, const struct weir_job_spec *job)
{
	const uint64_t rtt_ps = job->transport.base_rtt_ps;

	if (lab->classes[job->priority].lossless)
		return MAX(PATIENT_OVERDUE_RTTS * rtt_ps, LOSSLESS_OVERDUE_PS);
	if (job->transport.uet.is_trimmed)
		return MAX(PATIENT_OVERDUE_RTTS * rtt_ps, trimming_queues_ps(lab, job));
	return MAX(OVERDUE_RTTS * rtt_ps, WEIR_US);
}

int weir_finish_uet(const struct weir_job_reader *reader)
{
	const struct weir_job_spec *job = reader->job;
	struct weir_transport_spec *transport = &reader->job->transport;
	const uint64_t bdp_bytes = weir_ps_to_bytes(
		transport->base_rtt_ps, weir_rank_port(reader->lab, job->from.at[0])->speed_bps);

	transport->uet.is_trimmed = a_switch_trims(reader->lab, job->priority);
	transport->uet.least_overdue_ps = least_overdue_ps(reader->lab, job);
	/* Beside NSCC, the sender's window sees to the fabric. */
	if (transport->cc.feedback.grants_credits && transport->cc.feedback.oversubscription == 0 &&
	    !transport->cc.feedback.needs_rtt)
		transport->cc.feedback.oversubscription = find_oversubscription(reader->lab);
	/* A window is 1.5 round trips' worth. What waits for an ACK must fit in the spare half. */
	if (weir_transport_given(reader, "ack_every") == NULL)
		transport->ack_every = (uint32_t)MAX(
			MIN(ACK_EVERY_BYTES, bdp_bytes / 3) / transport->pmtu_bytes, 1);
	return read_ack_class(reader);
}

static int check_no_real_nic(const struct weir_job_reader *reader, const struct weir_ranks *ranks)
{
	for (uint32_t i = 0; i < ranks->count; i++) {
		const struct weir_node_spec *node = &reader->lab->nodes[ranks->at[i].node];

		if (weir_node_is_peer(node))
			return WEIR_REFUSE(weir_transport_given(reader, "protocol"), reader->err,
					   "%s is a real NIC, with which weir speaks only RC; use "
					   "\"rc\" for job %s",
					   node->name, reader->job->name);
	}
	return 0;
}

int weir_check_uet(const struct weir_job_reader *reader)
{
	const struct weir_job_spec *job = reader->job;
	const struct weir_transport_spec *transport = &job->transport;
	const struct weir_setting *failover = weir_transport_given(reader, "failover");

	if (job->messages.verb == WEIR_VERB_READ)
		return WEIR_REFUSE(weir_job_given(reader, "verb"), reader->err,
				   "weir's UET has no READ; use \"write\" or \"send\"");
	if (transport->connect == WEIR_CONNECT_CM)
		return WEIR_REFUSE(weir_transport_given(reader, "connect"), reader->err,
				   "UET connects with its first packet, and has no RDMA CM");
	if (failover != NULL && transport->failover)
		return WEIR_REFUSE(failover, reader->err, "only RC fails over to another plane");
	if (transport->reorder_frames > MAX_REORDER_FRAMES)
		return WEIR_REFUSE(weir_transport_given(reader, "reorder_window"), reader->err,
				   "with UET it can be %d at most", MAX_REORDER_FRAMES);
	return check_no_real_nic(reader, &job->from) ?: check_no_real_nic(reader, &job->to) ?:
		weir_check_marking(reader, job->to.count > 0 ? &job->to : &job->from,
				   transport->uet.ack_priority, transport->uet.ack_dscp,
				   weir_transport_given(reader, "ack_class") ?: weir_transport_given(reader, "protocol"));
}
