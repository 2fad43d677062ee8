/* SPDX-License-Identifier: BSD-3-Clause */
/* The collectives, their sweeps, and the training around them. */
#include <ctype.h>
#include <stdlib.h>

#include "reader/profile_reader.h"

/* A tree or a chain that passed on whole buffers would use one link at a time. */
#define PIPELINE_CHUNK_BYTES (UINT64_C(128) << 10)
#define MAX_CHUNKS (1 << 24)

#define KEY(key, kind, field) WEIR_KEY(key, kind, struct weir_job_spec, field)
#define ALGORITHM_KEY(...) \
	KEY("algorithm", CHOICE, collective.algorithm), .preset = "ring", \
							.choices = WEIR_CHOICES(__VA_ARGS__)
#define CHUNK_KEY KEY("chunk", SIZE, collective.chunk_bytes), .min = 1, .max = INT64_C(1) << 50

struct sweep {
	uint64_t from_bytes;
	uint64_t to_bytes;
	uint32_t factor;
};

#define SWEEP_KEY(key, kind, field) WEIR_KEY(key, kind, struct sweep, field)
static const struct weir_key sweep_keys[] = {
	{SWEEP_KEY("from", SIZE, from_bytes), .min = 1, .max = WEIR_MAX_JOB_BYTES,
	 .required = true},
	{SWEEP_KEY("to", SIZE, to_bytes), .min = 1, .max = WEIR_MAX_JOB_BYTES, .required = true},
	{SWEEP_KEY("factor", INTEGER, factor), .preset = "2", .min = 2, .max = 1 << 20},
	{0},
};

const struct weir_key weir_collective_keys[] = {
	{WEIR_SIZE_KEY},
	{.name = "sizes", .tables = WEIR_TABLES(sweep_keys)},
	{KEY("compute", TIME, training.compute_ps), .preset = "0", .max = WEIR_MAX_TIME_PS},
	{0},
};

const struct weir_key weir_straggler_keys[] = {
	{KEY("compute_jitter", TIME, training.jitter_ps), .preset = "0", .max = WEIR_MAX_TIME_PS},
	{.name = "stragglers"},
	{KEY("straggler_factor", REAL, training.straggler_factor), .preset = "2", .low = 1,
	 .high = 1000},
	{0},
};

const struct weir_key weir_allreduce_keys[] = {
	{ALGORITHM_KEY("ring", "tree", "halving-doubling", "in-network")},
	{CHUNK_KEY},
	{0},
};

const struct weir_key weir_ring_keys[] = {{ALGORITHM_KEY("ring")}, {CHUNK_KEY}, {0}};

const struct weir_key weir_broadcast_keys[] = {
	{ALGORITHM_KEY("ring", "tree")},
	{CHUNK_KEY},
	{.name = "root"},
	{0},
};

const struct weir_key weir_reduce_keys[] = {
	{ALGORITHM_KEY("ring")},
	{CHUNK_KEY},
	{.name = "root"},
	{0},
};

const struct weir_key weir_gather_scatter_keys[] = {{.name = "root"}, {0}};

const struct weir_key weir_all_to_all_keys[] = {
	{KEY("algorithm", CHOICE, collective.pairwise), .preset = "all-at-once",
	 .choices = WEIR_CHOICES("all-at-once", "pairwise")},
	{KEY("skew", REAL, collective.skew), .preset = "0", .high = 8},
	{0},
};

static int read_size_list(const struct weir_job_reader *reader, const struct weir_setting *list)
{
	static const struct weir_key key = {KEY("sizes", SIZE, messages.size_bytes), .min = 1,
					    .max = WEIR_MAX_JOB_BYTES};
	struct weir_job_spec *job = reader->job;
	uint64_t last_bytes = 0;

	if (weir_setting_count(list) == 0 || weir_setting_count(list) > WEIR_MAX_SIZES)
		return WEIR_REFUSE(list, reader->err, "a sweep has 1 to %d sizes", WEIR_MAX_SIZES);
	WEIR_FOR_EACH_SETTING(item, list) {
		if (weir_value_read(item, &key, job, reader->err) < 0)
			return -EINVAL;
		if (job->messages.size_bytes <= last_bytes)
			return WEIR_REFUSE(item, reader->err, "a sweep's sizes must rise");
		last_bytes = job->messages.size_bytes;
		job->collective.sizes_bytes[job->collective.size_count++] = last_bytes;
	}
	return 0;
}

static int read_sizes(const struct weir_job_reader *reader)
{
	struct weir_messages_spec *messages = &reader->job->messages;
	struct weir_collective_spec *collective = &reader->job->collective;
	struct sweep sweep = {messages->size_bytes, messages->size_bytes, 2};
	const struct weir_setting *given;

	if (weir_setting_either(reader->group, "size", "sizes", &given, reader->err) < 0)
		return -EINVAL;
	if (given == NULL)
		return WEIR_REFUSE(reader->group, reader->err,
				   "a collective needs a size, or sizes to sweep");
	collective->sweeps = given == weir_job_given(reader, "sizes");

	const bool listed = collective->sweeps && given->type == WEIR_SETTING_LIST;

	if (listed && read_size_list(reader, given) < 0)
		return -EINVAL;
	if (collective->sweeps && !listed &&
	    weir_keys_load(given, sweep_keys, &sweep, reader->err) < 0)
		return -EINVAL;
	if (sweep.to_bytes < sweep.from_bytes)
		return WEIR_REFUSE(weir_job_blame(reader, "sizes.to", "sizes.from"), reader->err,
				   "a sweep's sizes must rise from \"from\" to \"to\"");
	for (unsigned __int128 bytes = sweep.from_bytes; !listed && bytes <= sweep.to_bytes;
	     bytes *= sweep.factor) {
		messages->size_bytes = (uint64_t)bytes;
		collective->sizes_bytes[collective->size_count++] = (uint64_t)bytes;
	}
	if ((uint64_t)collective->size_count * messages->iterations > WEIR_MAX_ITERATIONS)
		return WEIR_REFUSE(weir_job_blame(reader, "iterations", "sizes"), reader->err,
				   "the sweep would have more than %d iterations",
				   WEIR_MAX_ITERATIONS);
	return 0;
}

int weir_settle_chunk(const struct weir_job_reader *reader)
{
	const struct weir_job_spec *job = reader->job;
	struct weir_collective_spec *collective = &reader->job->collective;
	const bool has_chains = weir_job_is_in_network(job) && collective->layout.edges != NULL &&
				collective->layout.server_count < job->from.count;

	if (collective->chunk_bytes == 0 && (collective->algorithm == WEIR_ALGORITHM_TREE ||
					     weir_job_relays_buffer(job) || has_chains))
		collective->chunk_bytes = PIPELINE_CHUNK_BYTES;
	if (collective->chunk_bytes != 0 &&
	    job->messages.size_bytes / collective->chunk_bytes > MAX_CHUNKS)
		return WEIR_REFUSE(weir_job_blame(reader, "chunk", "size"), reader->err,
				   "the buffer would have more than %d chunks; give a larger chunk",
				   MAX_CHUNKS);
	return 0;
}

/* Searches on from *place, where the one before was, since sets tend to be in the same order. */
static int find_place(const struct weir_job_reader *reader, const struct weir_setting *setting,
		      struct weir_rank rank, uint32_t *place)
{
	const struct weir_ranks *ranks = &reader->job->from;

	for (uint32_t i = 0; i < ranks->count; i++, *place = (*place + 1) % ranks->count) {
		if (memcmp(&ranks->at[*place], &rank, sizeof(rank)) == 0)
			return 0;
	}
	return WEIR_REFUSE(setting, reader->err, "%s:%u is not one of the job's %s",
			   reader->lab->nodes[rank.node].name, rank.endpoint,
			   reader->job->to.count > 0 ? "senders" : "ranks");
}

/* A rank's name, or its number. */
static int read_root(const struct weir_job_reader *reader)
{
	const struct weir_setting *given = weir_job_given(reader, "root");
	const struct weir_key number = {KEY("root", INTEGER, collective.root),
					.max = reader->job->from.count - 1};
	struct weir_ranks named = {0};

	if (given == NULL)
		return 0;
	if (given->text == NULL || !isalpha((unsigned char)given->text[0]))
		return weir_value_read(given, &number, reader->job, reader->err);

	int rc = weir_read_ranks(reader->lab, given, &named, reader->err);

	if (rc == 0 && named.count > 1)
		rc = WEIR_REFUSE(given, reader->err,
				 "this names %u ranks, but the root must be a single rank",
				 named.count);
	rc = rc ?: find_place(reader, given, named.at[0], &reader->job->collective.root);
	free(named.at);
	return rc;
}

int weir_read_stragglers(const struct weir_job_reader *reader)
{
	const struct weir_setting *given = weir_job_given(reader, "stragglers");
	struct weir_training_spec *training = &reader->job->training;
	struct weir_ranks named = {0};
	uint32_t place = 0;

	if (given == NULL || weir_setting_first(given) == NULL)
		return 0;
	if (training->compute_ps == 0 && weir_job_is_collective(reader->job))
		return WEIR_REFUSE(
			given, reader->err,
			"stragglers compute for longer, so the job needs a compute time");
	training->straggles = g_new0(bool, reader->job->from.count);

	int rc = weir_read_ranks(reader->lab, given, &named, reader->err);

	for (uint32_t i = 0; rc == 0 && i < named.count; i++) {
		rc = find_place(reader, given, named.at[i], &place);
		training->straggles[place] = true;
	}
	free(named.at);
	return rc;
}

int weir_finish_collective(const struct weir_job_reader *reader)
{
	const struct weir_job_spec *job = reader->job;
	const double copies = job->from.count * (job->pattern == WEIR_PATTERN_ALLREDUCE ? 2 : 1);
	double bytes = 0;
	int rc = read_sizes(reader) ?: weir_settle_chunk(reader) ?: read_root(reader);

	rc = rc ?: weir_lay_out_collective(reader) ?: weir_read_stragglers(reader);
	for (uint32_t i = 0; i < job->collective.size_count; i++)
		bytes += copies * (double)job->collective.sizes_bytes[i];
	return rc ?: weir_check_messages(reader, bytes);
}
