/* SPDX-License-Identifier: BSD-3-Clause */
/* The keys and checks of all jobs of RC messages, and the simple patterns, such as incast. */
#include <sys/param.h>

#include "reader/key_tables.h"
#include "reader/profile_reader.h"
#include "spec/pairs.h"
#include "spec/telemetry.h"

#define MAX_HOST_QPS (1 << 20)

#define JOB_KEY(key, kind, field) WEIR_KEY(key, kind, struct weir_job_spec, field)
#define KEY(key, kind, field) JOB_KEY(key, kind, messages.field)
#define ITERATIONS_KEY KEY("iterations", INTEGER, iterations), .min = 1, .max = WEIR_MAX_ITERATIONS
#define PERIOD_KEY KEY("period", TIME, period_ps), .min = WEIR_NS, .max = WEIR_MAX_TIME_PS
#define FANOUT_KEY(key) \
	JOB_KEY(key, INTEGER, fanout), .min = 1, .max = WEIR_MAX_JOB_QPS, .word = "all"

const struct weir_key weir_message_keys[] = {
	{KEY("verb", CHOICE, verb), .preset = "write",
	 .choices = WEIR_CHOICES("write", "send", "read")},
	{KEY("immediate", BOOL, immediate), .preset = "false"},
	{KEY("message", SIZE, message_bytes), .preset = "1GiB", .min = 1,
	 .max = WEIR_MAX_MESSAGE_BYTES},
	{KEY("qps", INTEGER, qps), .preset = "1", .min = 1, .max = MAX_HOST_QPS},
	{KEY("channels", INTEGER, channels), .preset = "1", .min = 1, .max = 64},
	{.name = "transport", .tables = weir_transport_tables},
	{0},
};

/* Of patterns in which an iteration waits for the one before. */
const struct weir_key weir_round_keys[] = {
	{ITERATIONS_KEY, .preset = "1"},
	{KEY("gap", TIME, gap_ps), .preset = "0", .max = WEIR_MAX_TIME_PS},
	{0},
};

const struct weir_key weir_burst_keys[] = {
	{KEY("jitter", TIME, jitter_ps), .preset = "0", .max = WEIR_MAX_TIME_PS},
	{KEY("synchronized", BOOL, synchronized), .preset = "true"},
	{0},
};

const struct weir_key weir_microburst_keys[] = {
	{WEIR_SIZE_KEY},
	{.name = "length"},
	{ITERATIONS_KEY, .preset = "10"},
	{PERIOD_KEY, .required = true},
	{0},
};

const struct weir_key weir_checkpoint_keys[] = {
	{ITERATIONS_KEY, .preset = "1"},
	{PERIOD_KEY},
	{FANOUT_KEY("stripes"), .preset = "all"},
	{0},
};

const struct weir_key weir_rpc_keys[] = {
	{KEY("request", SIZE, size_bytes), .max = WEIR_MAX_JOB_BYTES},
	{.name = "fill"},
	{JOB_KEY("response", SIZE, rpc.response_bytes), .max = WEIR_MAX_JOB_BYTES,
	 .required = true},
	{JOB_KEY("calls", INTEGER, rpc.calls), .preset = "1000", .min = 1,
	 .max = WEIR_MAX_ITERATIONS},
	{JOB_KEY("outstanding", INTEGER, rpc.outstanding), .preset = "1", .min = 1, .max = 256},
	{JOB_KEY("service", TIME, rpc.service_ps), .preset = "0", .max = WEIR_MAX_TIME_PS},
	{FANOUT_KEY("fanout"), .preset = "1"},
	{0},
};

int weir_check_pair_count(const struct weir_job_reader *reader, uint64_t pairs)
{
	const struct weir_messages_spec *messages = &reader->job->messages;
	const double qps = (double)pairs * messages->channels * messages->qps;

	if (qps > WEIR_MAX_JOB_QPS)
		return WEIR_REFUSE(weir_job_blame(reader, "qps", "channels"), reader->err,
				   "the job would have %.0f QPs, and the limit is %d", qps,
				   WEIR_MAX_JOB_QPS);
	reader->job->qp_count = MAX(reader->job->qp_count, (uint32_t)qps);
	return 0;
}

int weir_count_qps(const struct weir_job_reader *reader)
{
	const struct weir_job_spec *job = reader->job;
	const uint64_t pairs = weir_pair_count(job);
	int rc = weir_check_pair_count(reader, pairs);

	for (uint32_t i = 0; rc == 0 && i < 2 * pairs; i++) {
		const struct weir_pair pair = weir_pair_at(job, i / 2);
		const uint32_t node = i % 2 == 0 ? pair.from.node : pair.to.node;

		reader->host_qps[node] += (uint64_t)job->messages.qps * job->messages.channels;
		if (reader->host_qps[node] > MAX_HOST_QPS)
			return WEIR_REFUSE(weir_job_blame(reader, "qps", "channels"), reader->err,
					   "%s would have more than %d QPs",
					   reader->lab->nodes[node].name, MAX_HOST_QPS);
	}
	return rc;
}

static int check_verb(const struct weir_job_reader *reader)
{
	const struct weir_job_spec *job = reader->job;

	if (job->messages.verb != WEIR_VERB_READ)
		return 0;
	/* Only the rank that has the data knows when it is ready. */
	if (weir_job_is_collective(job) || job->pattern == WEIR_PATTERN_RPC || job->program != NULL)
		return weir_setting_reject(weir_job_given(reader, "verb"), reader->err,
					   "\"write\" or \"send\" for %s",
					   weir_pattern_name(job->pattern));
	if (job->messages.immediate)
		return WEIR_REFUSE(weir_job_blame(reader, "immediate", "verb"), reader->err,
				   "a READ cannot carry an immediate");
	return 0;
}

int weir_check_limits(const struct weir_job_reader *reader, double iteration_bytes)
{
	const struct weir_job_spec *job = reader->job;
	const struct weir_messages_spec *messages = &job->messages;
	const uint32_t iterations = messages->iterations * (job->collective.size_count ?: 1);
	const double wait_ps = (double)(messages->gap_ps + messages->period_ps) +
			       weir_training_longest_ps(&job->training);

	if (iteration_bytes * messages->iterations > (double)WEIR_MAX_JOB_BYTES)
		return WEIR_REFUSE(weir_job_blame(reader, "size", "iterations"), reader->err,
				   "the job would send more than 2^62 bytes");
	if (wait_ps * iterations > (double)WEIR_MAX_TIME_PS)
		return WEIR_REFUSE(weir_job_blame(reader, messages->gap_ps > 0 ? "gap" : "period",
						  "iterations"),
				   reader->err, "%u iterations would take more than 30 days",
				   iterations);
	return check_verb(reader);
}

int weir_check_messages(const struct weir_job_reader *reader, double iteration_bytes)
{
	const int rc = weir_check_limits(reader, iteration_bytes) ?: weir_count_qps(reader);

	return rc ?: weir_check_paths(reader) ?: weir_check_transport(reader);
}

static int check_senders(const struct weir_job_reader *reader)
{
	return weir_check_messages(reader, (double)reader->job->messages.size_bytes *
						   reader->job->from.count);
}

int weir_finish_incast(const struct weir_job_reader *reader)
{
	return weir_read_size_or_fill(reader, "size", 1) ?: check_senders(reader);
}

static int finish_bursts(const struct weir_job_reader *reader)
{
	const struct weir_messages_spec *messages = &reader->job->messages;

	if (messages->period_ps != 0 && messages->jitter_ps > messages->period_ps)
		return WEIR_REFUSE(weir_job_blame(reader, "jitter", "period"), reader->err,
				   "the jitter (%s) is longer than the period (%s)",
				   weir_job_given(reader, "jitter")->text,
				   weir_job_given(reader, "period")->text);
	return check_senders(reader);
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
	uint64_t overhead_bytes =
		weir_rank_overhead_bytes(lab, job, first) +
		weir_job_telemetry_bytes(lab, job, first.node, job->to.at[0].node);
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
	const struct weir_setting *extent;
	int rc = weir_setting_either(reader->group, "size", "length", &extent, reader->err);

	if (rc < 0)
		return rc;
	if (extent == NULL)
		return WEIR_REFUSE(reader->group, reader->err,
				   "a microburst needs a size or a length");
	if (extent == weir_job_given(reader, "length"))
		rc = read_length(reader, extent);
	return rc ?: finish_bursts(reader);
}

int weir_finish_checkpoint(const struct weir_job_reader *reader)
{
	const struct weir_messages_spec *messages = &reader->job->messages;

	if (messages->iterations > 1 && messages->period_ps == 0)
		return WEIR_REFUSE(weir_job_given(reader, "iterations"), reader->err,
				   "more than one checkpoint needs a period");
	return weir_read_size_or_fill(reader, "size", 1) ?: finish_bursts(reader);
}

int weir_finish_rpc(const struct weir_job_reader *reader)
{
	const struct weir_job_spec *job = reader->job;
	const double exchanges = (double)job->rpc.calls * job->fanout;
	const uint32_t open_requests = MIN(job->rpc.outstanding, job->rpc.calls) * job->fanout;

	if (weir_read_size_or_fill(reader, "request", open_requests) < 0)
		return -EINVAL;
	if (exchanges > WEIR_MAX_ITERATIONS)
		return WEIR_REFUSE(weir_job_blame(reader, "calls", "fanout"), reader->err,
				   "a client would send more than %d requests",
				   WEIR_MAX_ITERATIONS);
	if ((double)job->rpc.service_ps * job->rpc.calls > (double)WEIR_MAX_TIME_PS)
		return WEIR_REFUSE(weir_job_blame(reader, "service", "calls"), reader->err,
				   "a client's calls would take more than 30 days to serve");
	return weir_check_messages(
		reader, exchanges * job->from.count *
				(double)(job->messages.size_bytes + job->rpc.response_bytes));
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
	return check_senders(reader);
}
