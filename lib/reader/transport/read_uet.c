/* SPDX-License-Identifier: BSD-3-Clause */
/* The keys of `transport` that are Ultra Ethernet's, and what cannot be combined with it. */
#include <sys/param.h>

#include "reader/names.h"
#include "reader/profile_reader.h"
#include "spec/peer.h"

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

int weir_finish_uet(const struct weir_job_reader *reader)
{
	const struct weir_job_spec *job = reader->job;
	struct weir_transport_spec *transport = &reader->job->transport;
	const bool is_lossless = reader->lab->classes[job->priority].lossless;
	const uint64_t bdp_bytes = weir_ps_to_bytes(
		transport->base_rtt_ps, weir_rank_port(reader->lab, job->from.at[0])->speed_bps);

	transport->uet.is_trimmed = a_switch_trims(reader->lab, job->priority);
	transport->uet.least_overdue_ps =
		MAX(transport->base_rtt_ps * (is_lossless || transport->uet.is_trimmed
						      ? PATIENT_OVERDUE_RTTS
						      : OVERDUE_RTTS),
		    is_lossless ? LOSSLESS_OVERDUE_PS : WEIR_US);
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
