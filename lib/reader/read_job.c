/* SPDX-License-Identifier: BSD-3-Clause */
/* One member of a profile's `jobs`: what all patterns share, and the list of patterns. */
#include "base/macros.h"
#include "reader/key_tables.h"
#include "reader/names.h"
#include "reader/profile_reader.h"

#define KEY(key, kind, field) WEIR_KEY(key, kind, struct weir_job_spec, field)
static const struct weir_key job_keys[] = {
	{KEY("pattern", CHOICE, pattern), .choices = weir_pattern_names, .required = true},
	{.name = "class"},
	{.name = "after"},
	{KEY("start", TIME, start_ps), .preset = "0", .max = WEIR_MAX_TIME_PS},
	{0},
};

/* Of every pattern that delivers payload. */
static const struct weir_key warmup_key[] = {
	{KEY("warmup", TIME, warmup_ps), .preset = "0", .max = WEIR_MAX_TIME_PS},
	{0},
};

static const struct weir_key from_key[] = {{.name = "from", .required = true}, {0}};
static const struct weir_key to_key[] = {{.name = "to", .required = true}, {0}};
static const struct weir_key ranks_key[] = {{.name = "ranks", .required = true}, {0}};
static const struct weir_key any_ranks_key[] = {{.name = "ranks"}, {0}};
static const struct weir_key any_pairs_keys[] = {{.name = "from"}, {.name = "to"}, {0}};
static const struct weir_key size_key[] = {{WEIR_SIZE_KEY, .required = true}, {0}};
static const struct weir_key size_or_fill_keys[] = {{WEIR_SIZE_KEY}, {.name = "fill"}, {0}};

#define PAIRS(...) WEIR_TABLES(job_keys, warmup_key, from_key, to_key, __VA_ARGS__), weir_read_pairs
#define GROUP(...) \
	WEIR_TABLES(job_keys, warmup_key, __VA_ARGS__, weir_placement_key, weir_message_keys), \
		weir_read_group
#define COLLECTIVE(keys) \
	GROUP(ranks_key, keys, weir_collective_keys, weir_straggler_keys, weir_round_keys), \
		weir_finish_collective

static const struct pattern {
	const struct weir_key *const *tables;
	int (*read_ranks)(const struct weir_job_reader *reader);
	int (*finish)(const struct weir_job_reader *reader);
} patterns[] = {
	[WEIR_PATTERN_INCAST] = {PAIRS(size_or_fill_keys, weir_round_keys, weir_message_keys),
				 weir_finish_incast},
	[WEIR_PATTERN_MICROBURST] = {PAIRS(weir_microburst_keys, weir_burst_keys,
					   weir_message_keys),
				     weir_finish_microburst},
	[WEIR_PATTERN_PERMUTATION] = {GROUP(ranks_key, size_key, weir_round_keys),
				      weir_finish_permutation},
	[WEIR_PATTERN_ALLREDUCE] = {COLLECTIVE(weir_allreduce_keys)},
	[WEIR_PATTERN_ALL_GATHER] = {COLLECTIVE(weir_ring_keys)},
	[WEIR_PATTERN_REDUCE_SCATTER] = {COLLECTIVE(weir_ring_keys)},
	[WEIR_PATTERN_ALL_TO_ALL] = {COLLECTIVE(weir_all_to_all_keys)},
	[WEIR_PATTERN_BROADCAST] = {COLLECTIVE(weir_broadcast_keys)},
	[WEIR_PATTERN_REDUCE] = {COLLECTIVE(weir_reduce_keys)},
	[WEIR_PATTERN_GATHER] = {COLLECTIVE(weir_gather_scatter_keys)},
	[WEIR_PATTERN_SCATTER] = {COLLECTIVE(weir_gather_scatter_keys)},
	[WEIR_PATTERN_SEND_RECEIVE] = {WEIR_TABLES(job_keys, warmup_key, any_ranks_key,
						   any_pairs_keys, weir_placement_key,
						   weir_collective_keys, weir_straggler_keys,
						   weir_round_keys, weir_message_keys),
				       weir_read_group_or_pairs, weir_finish_collective},
	[WEIR_PATTERN_CHECKPOINT] = {PAIRS(size_or_fill_keys, weir_checkpoint_keys, weir_burst_keys,
					   weir_message_keys),
				     weir_finish_checkpoint},
	[WEIR_PATTERN_RPC] = {PAIRS(weir_rpc_keys, weir_message_keys), weir_finish_rpc},
	[WEIR_PATTERN_BACKGROUND] = {GROUP(any_ranks_key, weir_background_keys),
				     weir_finish_background},
	[WEIR_PATTERN_MATRIX] = {GROUP(any_ranks_key, weir_matrix_keys), weir_finish_matrix},
	[WEIR_PATTERN_STREAM] = {WEIR_TABLES(job_keys, warmup_key, from_key, weir_stream_keys),
				 weir_read_stream_ranks, weir_finish_stream},
	[WEIR_PATTERN_PAUSE_STORM] = {WEIR_TABLES(job_keys, from_key, weir_storm_keys),
				      weir_read_hosts, weir_finish_storm},
	[WEIR_PATTERN_REPLAY] = {WEIR_TABLES(job_keys, warmup_key, from_key, weir_replay_keys),
				 weir_read_replay_ranks, weir_finish_replay},
	[WEIR_PATTERN_TRAINING] = {GROUP(any_ranks_key, weir_training_keys, weir_straggler_keys,
					 weir_round_keys),
				   weir_finish_training},
	[WEIR_PATTERN_INFERENCE] = {WEIR_TABLES(job_keys, warmup_key, weir_inference_keys,
						weir_message_keys),
				    weir_read_pools, weir_finish_inference},
	[WEIR_PATTERN_TRACE] = {GROUP(any_ranks_key, weir_trace_keys, weir_round_keys),
				weir_finish_trace},
};

const struct weir_key *const *weir_pattern_tables(unsigned int pattern)
{
	return patterns[pattern].tables;
}

/* The first pattern that has a key, or NULL. */
static const char *owner_of(const char *key)
{
	for (size_t i = 0; i < WEIR_DIM(patterns); i++) {
		if (weir_keys_find(patterns[i].tables, key) != NULL)
			return weir_pattern_names[i];
	}
	return NULL;
}

static int read_pattern(const struct weir_job_reader *reader)
{
	/* Without a pattern, the fault may be how that key is spelt. */
	if (weir_job_given(reader, "pattern") == NULL) {
		WEIR_FOR_EACH_SETTING(setting, reader->group) {
			if (owner_of(setting->name) == NULL)
				return weir_keys_refuse(setting, WEIR_TABLES(job_keys),
							reader->err);
		}
	}
	return weir_keys_read(reader->group, job_keys, reader->job, reader->err);
}

static int read_keys(const struct weir_job_reader *reader, const struct pattern *pattern)
{
	WEIR_FOR_EACH_SETTING(setting, reader->group) {
		const char *owner = owner_of(setting->name);

		if (owner != NULL && weir_keys_find(pattern->tables, setting->name) == NULL)
			return WEIR_REFUSE(
				weir_setting_blame(setting, weir_job_given(reader, "pattern")),
				reader->err,
				"the pattern %s has no key \"%s\"; that key belongs to other "
				"patterns, such as %s",
				weir_pattern_names[reader->job->pattern], setting->name, owner);
	}
	return weir_keys_load_tables(reader->group, pattern->tables, reader->job, reader->err);
}

static int read_class(const struct weir_job_reader *reader)
{
	const struct weir_setting *given = weir_job_given(reader, "class");
	struct weir_job_spec *job = reader->job;
	int priority = weir_read_class_name(reader->lab, given, reader->err);

	if (priority < 0)
		return priority;
	job->priority = priority;
	job->dscp = reader->lab->classes[priority].dscp;
	if (job->pattern == WEIR_PATTERN_PAUSE_STORM || job->stream.protocol == WEIR_STREAM_RAW ||
	    (job->pattern == WEIR_PATTERN_REPLAY && given == NULL))
		return 0;
	return weir_check_marking(reader, &job->from, job->priority, job->dscp,
				  given ?: reader->group);
}

static int check_warmup(const struct weir_job_reader *reader)
{
	const struct weir_setting *duration = weir_job_given(reader, "duration");

	if (duration == NULL || reader->job->warmup_ps < reader->job->duration_ps)
		return 0;
	return WEIR_REFUSE(weir_job_blame(reader, "warmup", "duration"), reader->err,
			   "the warm-up (%s) must be shorter than the job's duration (%s)",
			   weir_job_given(reader, "warmup")->text, duration->text);
}

/* What the job does that needs a host with one port, or NULL. */
static const char *single_port_feature(const struct weir_job_reader *reader)
{
	if (reader->job->pattern == WEIR_PATTERN_PAUSE_STORM)
		return "a pause storm; give one member a stuck-pause event";
	if (reader->job->pattern == WEIR_PATTERN_REPLAY)
		return "a replay";
	if (reader->job->stream.protocol == WEIR_STREAM_RAW)
		return "a raw stream";
	return weir_job_given(reader, "fill") != NULL ? "a job with fill; give a size" : NULL;
}

static int check_no_lag(const struct weir_job_reader *reader, const struct weir_ranks *ranks)
{
	const char *feature = single_port_feature(reader);

	for (uint32_t i = 0; feature != NULL && i < ranks->count; i++) {
		const struct weir_node_spec *host = &reader->lab->nodes[ranks->at[i].node];

		if (host->port_count > 1)
			return WEIR_REFUSE(reader->group, reader->err,
					   "%s has a LAG, so it cannot take part in %s", host->name,
					   feature);
	}
	return 0;
}

int weir_read_job(const struct weir_job_reader *reader)
{
	int rc = read_pattern(reader);
	const struct pattern *pattern = &patterns[reader->job->pattern];

	g_strlcpy(reader->job->name, reader->group->name, WEIR_NAME_BYTES);
	reader->job->fanout = 1;
	reader->job->messages.iterations = 1;
	rc = rc ?: read_keys(reader, pattern);
	rc = rc ?: check_warmup(reader);
	rc = rc ?: pattern->read_ranks(reader);
	rc = rc ?: check_no_lag(reader, &reader->job->from);
	rc = rc ?: check_no_lag(reader, &reader->job->to);
	rc = rc ?: read_class(reader);
	rc = rc ?: weir_read_transport(reader);
	return rc ?: pattern->finish(reader);
}
