/* SPDX-License-Identifier: BSD-3-Clause */
/* The steps that turn settings into a profile. Private to lib/reader. */
#pragma once

#include <glib.h>

#include "config/keys.h"
#include "spec/profile.h"
#include "spec/rank_path.h"

#define WEIR_MAX_JOB_BYTES (INT64_C(1) << 62)
#define WEIR_MAX_JOB_QPS (1 << 22)
#define WEIR_MAX_ITERATIONS 1000000000

#define WEIR_SIZE_KEY \
	WEIR_KEY("size", SIZE, struct weir_job_spec, messages.size_bytes), \
		.min = 1, .max = WEIR_MAX_JOB_BYTES

struct weir_job_reader {
	const struct weir_lab *lab;
	const char *path; /* the profile's */
	const struct weir_setting *transport; /* the profile's, or NULL */
	const struct weir_setting *group; /* the job's */
	struct weir_job_spec *job;
	uint64_t *host_qps; /* by node: those of all jobs so far */
	struct weir_error *err;
};

/* The profile must be freed even if this fails. */
int weir_read_profile(struct weir_profile *profile, const struct weir_lab *lab,
		      const struct weir_setting *root, struct weir_error *err);
extern const struct weir_key weir_profile_keys[];

int weir_read_job(const struct weir_job_reader *reader);
int weir_read_events(struct weir_profile *profile, const struct weir_lab *lab,
		     const struct weir_setting *events, struct weir_error *err);
int weir_read_expectations(struct weir_profile *profile, const struct weir_setting *list,
			   struct weir_error *err);

/* Merges the profile's `transport` and the job's. Needs the job's ranks. */
int weir_read_transport(const struct weir_job_reader *reader);
/* Checks that the transport suits the hosts of a job that sends messages. */
int weir_check_transport(const struct weir_job_reader *reader);
/* One part of that: refuses a congestion control that needs telemetry, where it cannot have it. */
int weir_check_telemetry(const struct weir_job_reader *reader, const struct weir_setting *blamed);

/* Reads a set of ranks, and refuses one that is empty or has a rank twice. NULL means "all". */
int weir_read_ranks(const struct weir_lab *lab, const struct weir_setting *setting,
		    struct weir_ranks *ranks, struct weir_error *err);
bool weir_ranks_are_all(const struct weir_setting *setting);
/* Copies the first rank of each host to `hosts`, which may be ranks->at. Returns their count. */
uint32_t weir_ranks_list_hosts(const struct weir_ranks *ranks, struct weir_rank *hosts);

/* These read the job's ranks, from the keys that each comment names. */
int weir_read_pairs(const struct weir_job_reader *reader); /* from, to */
int weir_read_group(const struct weir_job_reader *reader); /* ranks */
int weir_read_group_or_pairs(const struct weir_job_reader *reader); /* either of those */
int weir_read_hosts(const struct weir_job_reader *reader); /* from: one rank a host */
int weir_read_stream_ranks(const struct weir_job_reader *reader); /* from, and to unless raw */
int weir_read_replay_ranks(const struct weir_job_reader *reader); /* from, and optionally to */
/* Refuses a job unless data gets to each of its targets, and the ACKs get back. */
int weir_check_paths(const struct weir_job_reader *reader);
/* Refuses a DSCP that the switch of one of `senders` would put in another priority. */
int weir_check_marking(const struct weir_job_reader *reader, const struct weir_ranks *senders,
		       uint8_t priority, uint8_t dscp, const struct weir_setting *blamed);

/* A key of `transport` as the job gives it, or else the profile; or NULL. */
const struct weir_setting *weir_transport_given(const struct weir_job_reader *reader,
						const char *path);
/* transport/read_uet.c: its keys of `transport`, its defaults, and its part of the check. */
extern const struct weir_key weir_uet_keys[];
int weir_finish_uet(const struct weir_job_reader *reader);
int weir_check_uet(const struct weir_job_reader *reader);

/* Each pattern's tables of keys, and the function that checks and completes its job. */
extern const struct weir_key weir_message_keys[], weir_round_keys[], weir_microburst_keys[];
extern const struct weir_key weir_burst_keys[], weir_checkpoint_keys[], weir_rpc_keys[];
extern const struct weir_key weir_collective_keys[], weir_allreduce_keys[], weir_ring_keys[];
extern const struct weir_key weir_all_to_all_keys[], weir_broadcast_keys[];
extern const struct weir_key weir_reduce_keys[], weir_gather_scatter_keys[];
extern const struct weir_key weir_background_keys[], weir_matrix_keys[];
extern const struct weir_key weir_stream_keys[], weir_storm_keys[], weir_placement_key[];
int weir_finish_incast(const struct weir_job_reader *reader);
int weir_finish_microburst(const struct weir_job_reader *reader);
int weir_finish_permutation(const struct weir_job_reader *reader);
int weir_finish_collective(const struct weir_job_reader *reader);
int weir_finish_checkpoint(const struct weir_job_reader *reader);
int weir_finish_rpc(const struct weir_job_reader *reader);
int weir_finish_background(const struct weir_job_reader *reader);
int weir_finish_matrix(const struct weir_job_reader *reader);
int weir_finish_stream(const struct weir_job_reader *reader);
int weir_finish_storm(const struct weir_job_reader *reader);
extern const struct weir_key weir_replay_keys[];
int weir_finish_replay(const struct weir_job_reader *reader);
/* Reads the `rate` of a stream or a replay, which its senders' ports must allow. */
int weir_read_stream_rate(const struct weir_job_reader *reader);

/*
 * Requires either `size_key` or `fill`. The latter sets the job's size, so that a sender's
 * `open_transfers` of that size together fill the buffer in front of the target so many times.
 */
int weir_read_size_or_fill(const struct weir_job_reader *reader, const char *size_key,
			   uint32_t open_transfers);

/*
 * Lays a collective out over the GPUs of servers as NCCL would, once its ranks, root and algorithm
 * are known. Without servers it does nothing, and a ring or a tree follows the order of the ranks.
 */
int weir_lay_out_collective(const struct weir_job_reader *reader);

/* The first part of that: sets the layout's `has_rank`, if the job has ranks in servers. */
void weir_mark_server_ranks(const struct weir_job_reader *reader);
/* Gives a collective the default `chunk` of its algorithm, and checks it against the size. */
int weir_settle_chunk(const struct weir_job_reader *reader);
extern const struct weir_key weir_straggler_keys[];
int weir_read_stragglers(const struct weir_job_reader *reader);

/* Lays out the communicators of the job's `program`, and does what weir_check_messages() does. */
int weir_finish_program(const struct weir_job_reader *reader);
extern const struct weir_key weir_training_keys[];
int weir_finish_training(const struct weir_job_reader *reader);
extern const struct weir_key weir_inference_keys[], weir_trace_keys[];
int weir_read_pools(const struct weir_job_reader *reader);
int weir_finish_inference(const struct weir_job_reader *reader);
int weir_finish_trace(const struct weir_job_reader *reader);

/* Once all jobs have been read: lays the trees of their in-network all-reduces. */
int weir_plan_trees(const struct weir_job_reader *reader, struct weir_profile *profile,
		    const struct weir_setting *jobs);

/* Reads each job's `after`, once all jobs have their names. */
int weir_read_after(struct weir_profile *profile, const struct weir_setting *jobs,
		    struct weir_error *err);

/* Checks the limits, paths and transport of a job that sends so many bytes in each iteration. */
int weir_check_messages(const struct weir_job_reader *reader, double iteration_bytes);
/* Two parts of that: its bytes, time and verb; and the QPs that it adds to each host's. */
int weir_check_limits(const struct weir_job_reader *reader, double iteration_bytes);
int weir_count_qps(const struct weir_job_reader *reader);
/* Refuses a job if so many pairs of ranks would need too many queue pairs. */
int weir_check_pair_count(const struct weir_job_reader *reader, uint64_t pairs);

/* Reads a group's `class` or `priorities` as a mask of priorities to pause. */
int weir_read_paused(const struct weir_lab *lab, const struct weir_setting *group, uint8_t *mask,
		     struct weir_error *err);

/* A setting of the job, or NULL. */
static inline const struct weir_setting *weir_job_given(const struct weir_job_reader *reader,
							const char *path)
{
	return weir_setting_find(reader->group, path);
}

/* The setting that an error about two keys is to name; the job itself if it has neither. */
static inline const struct weir_setting *weir_job_blame(const struct weir_job_reader *reader,
							const char *first, const char *second)
{
	return weir_setting_blame(weir_job_given(reader, first), weir_job_given(reader, second))
		       ?: reader->group;
}
