/* SPDX-License-Identifier: BSD-3-Clause */
/* The patterns without a transport: streams and pause storms. */
#include <math.h>
#include <sys/param.h>

#include "base/units.h"
#include "reader/key_tables.h"
#include "reader/names.h"
#include "reader/stream/stream_reader.h"
#include "spec/credit_plan.h"
#include "wire/pfc.h"
#include "wire/roce.h"

/* As WEIR_PACER_MIN_BPS. It is under one of the shortest frames a second. */
#define LEAST_RATE_BPS 500
/* Where a UDP stream says which frame this is, and when it was sent. */
#define UDP_PAYLOAD_BYTES 16

#define KEY(key, kind, field) WEIR_KEY(key, kind, struct weir_job_spec, field)
#define DURATION_KEY KEY("duration", TIME, duration_ps), .min = WEIR_NS, .max = WEIR_MAX_TIME_PS

const struct weir_key weir_stream_keys[] = {
	{KEY("protocol", CHOICE, stream.protocol), .preset = "roce",
	 .choices = WEIR_CHOICES("roce", "udp", "raw")},
	{.name = "to"},
	{.name = "frame"},
	{.name = "sizes", .tables = WEIR_TABLES(weir_size_range_keys)},
	{.name = "weights"},
	{.name = "headers"},
	{.name = "fields", .tables = weir_header_field_tables},
	{.name = "rate"},
	{.name = "pps"},
	{KEY("burst", INTEGER, stream.burst_frames), .min = 1, .max = INT64_C(1000000000000)},
	{KEY("gap", TIME, stream.gap_ps), .max = WEIR_MAX_TIME_PS},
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

int weir_read_stream_ranks(const struct weir_job_reader *reader)
{
	if (weir_job_given(reader, "to") != NULL)
		return weir_read_pairs(reader);
	if (reader->job->stream.protocol != WEIR_STREAM_RAW)
		return WEIR_REFUSE(reader->group, reader->err, "the key \"to\" is missing");
	return weir_read_hosts(reader);
}

static int settle_frame(const struct weir_job_reader *reader)
{
	const struct weir_ranks *from = &reader->job->from;
	const struct weir_stream_spec *stream = &reader->job->stream;
	uint32_t least = WEIR_MIN_FRAME_BYTES, most = WEIR_MAX_FRAME_BYTES;
	uint32_t inner_bytes = stream->protocol == WEIR_STREAM_ROCE
				       ? WEIR_BTH_BYTES + WEIR_ICRC_BYTES
				       : UDP_PAYLOAD_BYTES;

	for (uint32_t i = 0; i < from->count; i++) {
		uint32_t ether_bytes = weir_rank_ether_bytes(reader->lab, from->at[i]);
		uint32_t needed_bytes = ether_bytes +
					weir_rank_ip_udp_bytes(reader->lab, from->at[i]) +
					inner_bytes;

		if (stream->headers != NULL) {
			const bool is_tagged =
				weir_ether_type(stream->headers->data) == WEIR_ETHER_VLAN;

			ether_bytes = WEIR_ETHER_BYTES + (is_tagged ? WEIR_VLAN_BYTES : 0);
			needed_bytes = stream->headers->bytes +
				       (reader->job->to.count > 0 ? WEIR_SIGNATURE_BYTES : 0);
		}
		least = MAX(least, needed_bytes);
		most = MIN(most, ether_bytes + weir_rank_port(reader->lab, from->at[i])->mtu_bytes);
	}
	return weir_read_stream_sizes(reader, least, most);
}

/* The setting that gives the rate, or NULL. */
static const struct weir_setting *rate_setting(const struct weir_job_reader *reader)
{
	const struct weir_setting *chosen = NULL;
	struct weir_error reported_before;

	weir_setting_either(reader->group, "rate", "pps", &chosen, &reported_before);
	return chosen;
}

static int read_pps(const struct weir_job_reader *reader, const struct weir_setting *given)
{
	static const struct weir_key key = {
		.type = WEIR_KEY_REAL, .bytes = sizeof(double), .low = 1e-3, .high = 1e10};
	struct weir_stream_spec *stream = &reader->job->stream;
	const double frame_bytes =
		stream->sizes != NULL ? stream->sizes->mean_bytes : stream->frame_bytes;
	const uint32_t macsec_bytes =
		weir_port_macsec_bytes(weir_rank_port(reader->lab, reader->job->from.at[0]));
	double pps = 0;
	const int rc = weir_value_read(given, &key, &pps, reader->err);

	stream->rate_bps = (uint64_t)llround(
		pps * 8 * (frame_bytes + WEIR_FRAME_OVERHEAD_BYTES + macsec_bytes));
	return rc;
}

static int read_rate(const struct weir_job_reader *reader)
{
	static const struct weir_key rate_key = {KEY("rate", RATE, stream.rate_bps), .min = 1,
						 .max = WEIR_MAX_SPEED_BPS};
	const struct weir_setting *given;
	struct weir_stream_spec *stream = &reader->job->stream;
	double percent = 100;

	if (weir_setting_either(reader->group, "rate", "pps", &given, reader->err) < 0)
		return -EINVAL;
	if (given != NULL && given == weir_job_given(reader, "pps"))
		return read_pps(reader, given);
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

	if (rate_bps < LEAST_RATE_BPS || rate_bps > speed_bps)
		return WEIR_REFUSE(rate_setting(reader), reader->err,
				   "found %s, but %s can send from %d b/s to %s",
				   rate_setting(reader)->text, name, LEAST_RATE_BPS,
				   weir_format_rate(speed_bps, text));
	const uint64_t bursts =
		stream->burst_frames != 0 ? stream->frames / stream->burst_frames : 0;

	if (job->duration_ps == WEIR_NEVER &&
	    bits / rate_bps + (double)bursts * weir_seconds(stream->gap_ps) >
		    weir_seconds(WEIR_MAX_TIME_PS))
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

/* Refuses a key that does not go with the stream's protocol, or with its other keys. */
static int check_keys(const struct weir_job_reader *reader)
{
	const bool is_raw = reader->job->stream.protocol == WEIR_STREAM_RAW;
	const struct weir_setting *headers = weir_job_given(reader, "headers");
	const struct weir_setting *usual =
		weir_job_given(reader, "flows") ?: weir_job_given(reader, "ecn_capable");

	if (!is_raw && headers != NULL)
		return WEIR_REFUSE(headers, reader->err, "this needs protocol = \"raw\"");
	if (is_raw && usual != NULL)
		return WEIR_REFUSE(
			usual, reader->err,
			"a raw stream does not take this key; use its headers and fields instead");
	if ((weir_job_given(reader, "burst") == NULL) != (weir_job_given(reader, "gap") == NULL))
		return WEIR_REFUSE(weir_job_blame(reader, "burst", "gap"), reader->err,
				   "give both burst and gap, or neither");
	return 0;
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

	int rc = check_keys(reader);

	if (rc == 0)
		rc = job->stream.protocol == WEIR_STREAM_RAW ? weir_read_raw_headers(reader)
							     : weir_check_paths(reader);
	rc = rc ?: weir_read_stream_fields(reader);
	return rc ?: settle_frame(reader) ?: weir_read_stream_rate(reader);
}

static int read_priorities(const struct weir_setting *list, uint8_t *mask, struct weir_error *err)
{
	const struct weir_key key = {.type = WEIR_KEY_INTEGER, .max = WEIR_PRIORITIES - 1};
	uint32_t priorities = 0;

	if (weir_value_mask(list, key, &priorities, err) < 0)
		return -EINVAL;
	*mask = (uint8_t)priorities;
	return *mask != 0 ? 0 : WEIR_REFUSE(list, err, "the list names no priority");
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

	if (rc != 0)
		return rc;
	job->priority = __builtin_ctz(job->storm.priorities);
	job->dscp = reader->lab->classes[job->priority].dscp;
	for (uint32_t i = 0; i < job->from.count; i++) {
		const struct weir_node_spec *host = &reader->lab->nodes[job->from.at[i].node];
		const unsigned int credited = weir_port_credited(reader->lab, host->first_port);

		if ((job->storm.priorities & ~credited) == 0)
			return WEIR_REFUSE(
				weir_job_blame(reader, "class", "priorities"), reader->err,
				"class %s has credits at %s, so its pauses would be ignored; use a "
				"stuck-pause event, which makes a host withhold its credit",
				reader->lab->classes[job->priority].name, host->name);
	}
	return 0;
}
