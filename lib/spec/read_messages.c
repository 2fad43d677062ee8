/* SPDX-License-Identifier: BSD-3-Clause */
/* The patterns that send RC messages: incast, microburst, allreduce and permutation. */
#include <inttypes.h>
#include <stdlib.h>

#include "spec/profile_reader.h"
#include "wire/roce.h"

#define MAX_HOST_QPS (1 << 20)
#define MAX_JOB_BYTES (INT64_C(1) << 62)

#define KEY(key, kind, field) WEIR_KEY(key, kind, struct weir_job_spec, messages.field)
#define SIZE_KEY KEY("size", SIZE, size_bytes), .min = 1, .max = MAX_JOB_BYTES
#define ITERATIONS_KEY KEY("iterations", INTEGER, iterations), .min = 1, .max = 1000000000

const struct weir_key weir_message_keys[] = {
	{KEY("verb", CHOICE, verb), .preset = "write",
	 .choices = WEIR_CHOICES("write", "send", "read")},
	{KEY("immediate", BOOL, immediate), .preset = "false"},
	{KEY("message", SIZE, message_bytes), .preset = "1GiB", .min = 1,
	 .max = WEIR_MAX_MESSAGE_BYTES},
	{KEY("qps", INTEGER, qps), .preset = "1", .min = 1, .max = MAX_HOST_QPS},
	{KEY("channels", INTEGER, channels), .preset = "1", .min = 1, .max = 64},
	{.name = "transport"},
	{0},
};

/* Of patterns in which an iteration waits for the one before. */
const struct weir_key weir_round_keys[] = {
	{SIZE_KEY, .required = true},
	{ITERATIONS_KEY, .preset = "1"},
	{KEY("gap", TIME, gap_ps), .preset = "0", .max = WEIR_MAX_TIME_PS},
	{0},
};

const struct weir_key weir_microburst_keys[] = {
	{SIZE_KEY},
	{.name = "length"},
	{ITERATIONS_KEY, .preset = "10"},
	{KEY("period", TIME, period_ps), .min = WEIR_NS, .max = WEIR_MAX_TIME_PS, .required = true},
	{KEY("jitter", TIME, jitter_ps), .preset = "0", .max = WEIR_MAX_TIME_PS},
	{KEY("synchronized", BOOL, synchronized), .preset = "true"},
	{0},
};

const struct weir_key weir_allreduce_keys[] = {
	{.name = "algorithm", .type = WEIR_KEY_CHOICE, .choices = WEIR_CHOICES("ring")},
	{0},
};

/* One of two settings that disagree, or the job if it has neither. */
static const struct weir_setting *blame(const struct weir_job_reader *reader, const char *first,
					const char *second)
{
	return weir_setting_blame(weir_job_given(reader, first), weir_job_given(reader, second))
		       ?: reader->group;
}

static int count_qps(const struct weir_job_reader *reader)
{
	const struct weir_job_spec *job = reader->job;

	for (uint32_t i = 0; i < job->from.count; i++) {
		/* Without `to`, a rank also receives from one other. */
		uint32_t ends[] = {job->from.at[i].node,
				   job->to.count > 0 ? job->to.at[i % job->to.count].node
						     : job->from.at[i].node};

		for (unsigned int end = 0; end < 2; end++) {
			reader->host_qps[ends[end]] += job->messages.qps;
			if (reader->host_qps[ends[end]] > MAX_HOST_QPS)
				return WEIR_REFUSE(weir_job_given(reader, "qps") ?: reader->group,
						   reader->err, "%s would have more than %d QPs",
						   reader->lab->nodes[ends[end]].name,
						   MAX_HOST_QPS);
		}
	}
	return 0;
}

/* Each rank's `size` is cut into `parts` transfers, and crosses the network `passes` times. */
static int check_messages(const struct weir_job_reader *reader, uint32_t parts, uint32_t passes)
{
	const struct weir_messages_spec *messages = &reader->job->messages;
	uint64_t least_bytes = (uint64_t)parts * messages->qps;
	uint64_t transfers = (uint64_t)reader->job->from.count * passes * messages->iterations;

	if (messages->immediate && messages->verb == WEIR_VERB_READ)
		return WEIR_REFUSE(blame(reader, "immediate", "verb"), reader->err,
				   "a READ cannot carry an immediate");
	if (messages->size_bytes < least_bytes)
		return WEIR_REFUSE(blame(reader, "size", "qps"), reader->err,
				   "a size of %" PRIu64
				   " B leaves a QP with nothing to send; the least is %" PRIu64
				   " B",
				   messages->size_bytes, least_bytes);
	if ((unsigned __int128)messages->size_bytes * transfers > MAX_JOB_BYTES)
		return WEIR_REFUSE(blame(reader, "size", "iterations"), reader->err,
				   "the job would send more than 2^62 bytes");
	if ((unsigned __int128)(messages->gap_ps + messages->period_ps) * messages->iterations >
	    WEIR_MAX_TIME_PS)
		return WEIR_REFUSE(
			blame(reader, messages->gap_ps > 0 ? "gap" : "period", "iterations"),
			reader->err, "%u iterations would take more than 30 days",
			messages->iterations);
	return weir_check_transport(reader) ?: count_qps(reader);
}

int weir_finish_incast(const struct weir_job_reader *reader)
{
	return check_messages(reader, 1, 1);
}

/* Sets the size to the payload of the frames that a sender can send in the time given. */
static int read_length(const struct weir_job_reader *reader, const struct weir_setting *length)
{
	static const struct weir_key key = {.type = WEIR_KEY_TIME,
					    .bytes = sizeof(uint64_t),
					    .min = 1,
					    .max = WEIR_MAX_TIME_PS};
	const struct weir_lab *lab = reader->lab;
	struct weir_job_spec *job = reader->job;
	struct weir_rank first = job->from.at[0];
	uint64_t speed_bps = weir_rank_port(lab, first)->speed_bps, length_ps;

	if (weir_value_read(length, &key, &length_ps, reader->err) < 0)
		return -EINVAL;
	for (uint32_t i = 1; i < job->from.count; i++) {
		if (weir_rank_port(lab, job->from.at[i])->speed_bps != speed_bps)
			return WEIR_REFUSE(length, reader->err,
					   "%s and %s differ in speed; give a size instead",
					   lab->nodes[first.node].name,
					   lab->nodes[job->from.at[i].node].name);
	}

	uint64_t wire_bytes = weir_ps_to_bytes(length_ps, speed_bps);
	uint64_t overhead_bytes = weir_rank_ether_bytes(lab, first) +
				  weir_rank_ip_udp_bytes(lab, first) + WEIR_BTH_BYTES +
				  WEIR_ICRC_BYTES + WEIR_FRAME_OVERHEAD_BYTES;
	uint64_t frame_bytes = overhead_bytes + job->transport.pmtu_bytes;
	uint64_t rest_bytes = wire_bytes % frame_bytes;

	job->messages.size_bytes = wire_bytes / frame_bytes * job->transport.pmtu_bytes +
				   (rest_bytes > overhead_bytes ? rest_bytes - overhead_bytes : 0);
	if (job->messages.size_bytes == 0)
		return WEIR_REFUSE(length, reader->err, "%s is too short for one frame",
				   length->text);
	return 0;
}

int weir_finish_microburst(const struct weir_job_reader *reader)
{
	const struct weir_messages_spec *messages = &reader->job->messages;
	const struct weir_setting *extent;
	int rc = weir_read_either(reader->group, "size", "length", &extent, reader->err);

	if (rc < 0)
		return rc;
	if (extent == NULL)
		return WEIR_REFUSE(reader->group, reader->err,
				   "a microburst needs a size or a length");
	if (messages->jitter_ps > messages->period_ps)
		return WEIR_REFUSE(blame(reader, "jitter", "period"), reader->err,
				   "the jitter (%s) is longer than the period (%s)",
				   weir_job_given(reader, "jitter")->text,
				   weir_job_given(reader, "period")->text);
	if (extent == weir_job_given(reader, "length"))
		rc = read_length(reader, extent);
	return rc ?: check_messages(reader, 1, 1);
}

int weir_finish_allreduce(const struct weir_job_reader *reader)
{
	if (reader->job->messages.verb == WEIR_VERB_READ)
		return weir_setting_reject(weir_job_given(reader, "verb"), reader->err,
					   "\"write\" or \"send\" for allreduce");
	const struct weir_ranks *ranks = &reader->job->from;
	int rc = 0;

	for (uint32_t i = 0; rc == 0 && i < ranks->count; i++)
		rc = weir_check_path(reader, weir_job_given(reader, "ranks"), ranks->at[i],
				     ranks->at[(i + 1) % ranks->count]);
	return rc ?: check_messages(reader, ranks->count, 2);
}

int weir_finish_permutation(const struct weir_job_reader *reader)
{
	const struct weir_ranks *ranks = &reader->job->from;
	uint16_t held[WEIR_MAX_NODES] = {0};

	for (uint32_t i = 0; i < ranks->count; i++) {
		if (++held[ranks->at[i].node] > ranks->count / 2)
			return WEIR_REFUSE(weir_job_given(reader, "ranks"), reader->err,
					   "%s has more than half of the ranks, so some would have "
					   "no peer on another host",
					   reader->lab->nodes[ranks->at[i].node].name);
	}
	return weir_check_all_paths(reader, weir_job_given(reader, "ranks"), ranks, ranks)
		       ?: check_messages(reader, 1, 1);
}
