/* SPDX-License-Identifier: BSD-3-Clause */
/* The patterns without a transport: streams and pause storms. */
#include <sys/param.h>

#include "base/units.h"
#include "reader/names.h"
#include "reader/profile_reader.h"
#include "wire/pfc.h"
#include "wire/roce.h"

#define DEFAULT_FRAME_BYTES 1024
/* Where a UDP stream says which frame this is, and when it was sent. */
#define UDP_PAYLOAD_BYTES 16

#define KEY(key, kind, field) WEIR_KEY(key, kind, struct weir_job_spec, field)
#define DURATION_KEY KEY("duration", TIME, duration_ps), .min = WEIR_NS, .max = WEIR_MAX_TIME_PS

const struct weir_key weir_stream_keys[] = {
	{KEY("protocol", CHOICE, stream.protocol), .preset = "roce",
	 .choices = WEIR_CHOICES("roce", "udp")},
	{KEY("frame", SIZE, stream.frame_bytes), .min = WEIR_MIN_FRAME_BYTES,
	 .max = WEIR_MAX_FRAME_BYTES},
	{.name = "rate"},
	{DURATION_KEY},
	{KEY("frames", INTEGER, stream.frames), .min = 1, .max = INT64_C(1000000000000)},
	{KEY("flows", INTEGER, stream.flows), .preset = "1", .min = 1, .max = 16384},
	{KEY("ecn_capable", BOOL, stream.ecn_capable)},
	{0},
};

const struct weir_key weir_storm_keys[] = {
	{.name = "priorities"},
	{DURATION_KEY, .required = true},
	{KEY("quanta", INTEGER, storm.quanta), .preset = "65535", .min = 1,
	 .max = WEIR_PFC_MAX_QUANTA},
	{KEY("interval", TIME, storm.interval_ps), .min = WEIR_NS, .max = WEIR_MAX_TIME_PS},
	{0},
};

static int settle_frame(const struct weir_job_reader *reader)
{
	const struct weir_setting *given = weir_job_given(reader, "frame");
	const struct weir_ranks *from = &reader->job->from;
	struct weir_stream_spec *stream = &reader->job->stream;
	uint32_t least = WEIR_MIN_FRAME_BYTES, most = WEIR_MAX_FRAME_BYTES;
	uint32_t inner_bytes = stream->protocol == WEIR_STREAM_ROCE
				       ? WEIR_BTH_BYTES + WEIR_ICRC_BYTES
				       : UDP_PAYLOAD_BYTES;

	for (uint32_t i = 0; i < from->count; i++) {
		uint32_t ether_bytes = weir_rank_ether_bytes(reader->lab, from->at[i]);

		least = MAX(least, ether_bytes + weir_rank_ip_udp_bytes(reader->lab, from->at[i]) +
					   inner_bytes);
		most = MIN(most, ether_bytes + weir_rank_port(reader->lab, from->at[i])->mtu_bytes);
	}
	if (given == NULL)
		stream->frame_bytes = MIN(DEFAULT_FRAME_BYTES, most);
	else if (stream->frame_bytes < least || stream->frame_bytes > most)
		return WEIR_REFUSE(
			given, reader->err,
			"found %s, but the senders' headers and mtu allow %u to %u bytes",
			given->text, least, most);
	return 0;
}

static int read_rate(const struct weir_job_reader *reader)
{
	static const struct weir_key rate_key = {KEY("rate", RATE, stream.rate_bps), .min = 1,
						 .max = WEIR_MAX_SPEED_BPS};
	const struct weir_setting *given = weir_job_given(reader, "rate");
	struct weir_stream_spec *stream = &reader->job->stream;
	double percent = 100;

	if (given != NULL && (given->text == NULL || strchr(given->text, '%') == NULL))
		return weir_value_read(given, &rate_key, reader->job, reader->err);
	if (given != NULL &&
	    (!weir_value_percent(given->text, &percent) || percent <= 0 || percent > 100))
		return weir_setting_reject(given, reader->err,
					   "a rate, or a share above 0%% and up to 100%%");
	stream->load = percent / 100;
	return 0;
}

static int check_sender(const struct weir_job_reader *reader, struct weir_rank rank)
{
	const struct weir_job_spec *job = reader->job;
	const struct weir_stream_spec *stream = &job->stream;
	const char *name = reader->lab->nodes[rank.node].name;
	double speed_bps = (double)weir_rank_port(reader->lab, rank)->speed_bps;
	double rate_bps = (double)stream->rate_bps + stream->load * speed_bps;
	double bits =
		(double)stream->frames * (stream->frame_bytes + WEIR_FRAME_OVERHEAD_BYTES) * 8;
	char text[WEIR_QUANTITY_BYTES];

	if (rate_bps < 1 || rate_bps > speed_bps)
		return WEIR_REFUSE(weir_job_given(reader, "rate"), reader->err,
				   "found %s, but %s can send from 1 b/s to %s",
				   weir_job_given(reader, "rate")->text, name,
				   weir_format_rate(speed_bps, text));
	if (job->duration_ps == WEIR_NEVER && bits / rate_bps > weir_seconds(WEIR_MAX_TIME_PS))
		return WEIR_REFUSE(weir_job_given(reader, "frames"), reader->err,
				   "%s would take more than 30 days to send them", name);
	return 0;
}

int weir_read_stream_rate(const struct weir_job_reader *reader)
{
	int rc = read_rate(reader);

	for (uint32_t i = 0; rc == 0 && i < reader->job->from.count; i++)
		rc = check_sender(reader, reader->job->from.at[i]);
	return rc;
}

int weir_finish_stream(const struct weir_job_reader *reader)
{
	struct weir_job_spec *job = reader->job;

	if (job->duration_ps == 0 && job->stream.frames == 0)
		return WEIR_REFUSE(reader->group, reader->err,
				   "a stream needs a duration, frames, or both");
	if (job->duration_ps == 0)
		job->duration_ps = WEIR_NEVER;
	if (weir_job_given(reader, "ecn_capable") == NULL)
		job->stream.ecn_capable = job->stream.protocol == WEIR_STREAM_ROCE;
	return weir_check_paths(reader) ?: settle_frame(reader) ?: weir_read_stream_rate(reader);
}

static int read_priorities(const struct weir_setting *list, uint8_t *mask, struct weir_error *err)
{
	const struct weir_key key = {.type = WEIR_KEY_INTEGER, .max = WEIR_PRIORITIES - 1};
	uint32_t priorities = 0;

	if (weir_value_mask(list, key, &priorities, err) < 0)
		return -EINVAL;
	*mask = (uint8_t)priorities;
	return *mask != 0 ? 0 : WEIR_REFUSE(list, err, "this names no priority");
}

int weir_read_paused(const struct weir_lab *lab, const struct weir_setting *group, uint8_t *mask,
		     struct weir_error *err)
{
	const struct weir_setting *chosen;

	if (weir_setting_either(group, "class", "priorities", &chosen, err) < 0)
		return -EINVAL;
	if (chosen != weir_setting_find(group, "class"))
		return read_priorities(chosen, mask, err);

	const int priority = weir_read_class_name(lab, chosen, err);

	if (priority < 0)
		return priority;
	*mask = 1U << priority;
	return 0;
}

int weir_finish_storm(const struct weir_job_reader *reader)
{
	struct weir_job_spec *job = reader->job;
	int rc = weir_read_paused(reader->lab, reader->group, &job->storm.priorities, reader->err);

	if (rc == 0) {
		job->priority = __builtin_ctz(job->storm.priorities);
		job->dscp = reader->lab->classes[job->priority].dscp;
	}
	return rc;
}
