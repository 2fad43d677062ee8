/* SPDX-License-Identifier: BSD-3-Clause */
/* The pattern that replays a capture. */
#include "reader/profile_reader.h"
#include "spec/replay_buffer.h"

#define KEY(key, kind, field) WEIR_KEY(key, kind, struct weir_job_spec, field)
const struct weir_key weir_replay_keys[] = {
	{.name = "to"},
	{.name = "file", .required = true},
	{.name = "filter"},
	{.name = "rate"},
	{KEY("speedup", REAL, replay.speedup), .preset = "1", .low = 1e-6, .high = 1e9},
	{KEY("loops", INTEGER, replay.loops), .min = 1, .max = WEIR_MAX_ITERATIONS},
	{KEY("duration", TIME, duration_ps), .min = WEIR_NS, .max = WEIR_MAX_TIME_PS},
	{KEY("readdress", BOOL, replay.readdress)},
	{KEY("decapsulate", BOOL, replay.decapsulate)},
	{KEY("truncated", CHOICE, replay.truncated), .preset = "refuse",
	 .choices = WEIR_CHOICES("refuse", "skip", "pad")},
	{KEY("oversize", CHOICE, replay.oversize), .preset = "refuse",
	 .choices = WEIR_CHOICES("refuse", "skip")},
	{KEY("memory", SIZE, replay.memory_bytes), .preset = "1GiB", .min = 1,
	 .max = INT64_C(1) << 40},
	{0},
};

int weir_read_replay_ranks(const struct weir_job_reader *reader)
{
	const struct weir_job_spec *job = reader->job;
	const int rc = weir_job_given(reader, "to") != NULL
			       ? weir_read_pairs(reader)
			       : weir_read_ranks(reader->lab, weir_job_given(reader, "from"),
						 &reader->job->from, reader->err);

	if (rc == 0 && (job->from.count > 1 || job->to.count > 1))
		return WEIR_REFUSE(
			weir_job_given(reader, job->from.count > 1 ? "from" : "to"), reader->err,
			"a replay has one sender and one receiver; give each sender its own job");
	return rc;
}

static int settle_addresses(const struct weir_job_reader *reader)
{
	const struct weir_setting *given = weir_job_given(reader, "readdress");
	struct weir_job_spec *job = reader->job;

	job->replay.reclass = weir_job_given(reader, "class") != NULL;
	if (given == NULL)
		job->replay.readdress = job->to.count > 0;
	if (weir_job_given(reader, "decapsulate") == NULL)
		job->replay.decapsulate = job->replay.readdress;
	if (job->replay.readdress && job->to.count == 0)
		return WEIR_REFUSE(given, reader->err,
				   "readdressing needs a destination; name a host in \"to\"");
	return job->replay.readdress ? weir_check_paths(reader) : 0;
}

static int settle_pace(const struct weir_job_reader *reader)
{
	struct weir_job_spec *job = reader->job;
	const struct weir_setting *chosen;

	if (weir_setting_either(reader->group, "rate", "speedup", &chosen, reader->err) < 0)
		return -EINVAL;
	if (job->duration_ps == 0) {
		job->duration_ps = WEIR_NEVER;
		job->replay.loops = job->replay.loops ?: 1;
	}
	return chosen != NULL && chosen == weir_job_given(reader, "rate")
		       ? weir_read_stream_rate(reader)
		       : 0;
}

static int load(const struct weir_job_reader *reader)
{
	const struct weir_setting *filter = weir_job_given(reader, "filter");
	struct weir_job_spec *job = reader->job;
	g_autofree char *path = NULL;

	if (filter != NULL && filter->type != WEIR_SETTING_STRING)
		return weir_setting_reject(filter, reader->err, "a filter as tcpdump takes it");
	if (weir_value_path(weir_job_given(reader, "file"), reader->path, &path, reader->err) < 0)
		return -EINVAL;
	if (strcmp(path, "-") == 0)
		return WEIR_REFUSE(weir_job_given(reader, "file"), reader->err,
				   "a replay cannot read standard input");
	job->replay.buffer = g_new0(struct weir_replay_buffer, 1);

	const int rc = weir_replay_buffer_load(job->replay.buffer, reader->lab, job, path,
					       filter != NULL ? filter->text : NULL, reader->err);

	job->data_digest = job->replay.buffer->digest;
	if (rc < 0) {
		weir_error_prefix(reader->err, "%.300s", path);
		weir_setting_locate(weir_job_given(reader, "file"), reader->err);
	}
	return rc;
}

static int check_length(const struct weir_job_reader *reader)
{
	const struct weir_job_spec *job = reader->job;
	const struct weir_replay_buffer *buffer = job->replay.buffer;
	const double speed_bps = (double)weir_rank_port(reader->lab, job->from.at[0])->speed_bps;
	const double rate_bps = (double)job->stream.rate_bps + job->stream.load * speed_bps;
	const bool timed = weir_replay_is_timed(job);
	const double sending_ps =
		8 * (double)buffer->wire_bytes / (timed ? speed_bps : rate_bps) * (double)WEIR_S;
	const double loop_ps =
		sending_ps + (timed ? weir_replay_span_ps(&job->replay, buffer->period_ns) : 0);

	if (job->duration_ps == WEIR_NEVER &&
	    loop_ps * (double)job->replay.loops > (double)WEIR_MAX_TIME_PS)
		return WEIR_REFUSE(reader->group, reader->err,
				   "this replay would take more than 30 days; set a duration, a "
				   "rate or a speedup");
	return 0;
}

int weir_finish_replay(const struct weir_job_reader *reader)
{
	return settle_addresses(reader) ?: settle_pace(reader) ?: load(reader) ?: check_length(reader);
}
