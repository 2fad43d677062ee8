/* SPDX-License-Identifier: BSD-3-Clause */
/* The steps from a profile's settings to its structs. Private to lib/spec. */
#pragma once

#include "spec/keys.h"
#include "spec/profile.h"

struct weir_job_reader {
	const struct weir_lab *lab;
	const struct weir_setting *transport; /* the profile's, or NULL */
	const struct weir_setting *group; /* the job's */
	struct weir_job_spec *job;
	uint64_t *host_qps; /* by node: those of all jobs so far */
	struct weir_error *err;
};

/* On failure the profile is still to be freed. */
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

/* Reads a set of ranks, which is not empty and has none twice. */
int weir_read_ranks(const struct weir_lab *lab, const struct weir_setting *setting,
		    struct weir_ranks *ranks, struct weir_error *err);
bool weir_ranks_are_all(const struct weir_setting *setting);

/* These three fill in the job's ranks: from `from` and `to`, from `ranks`, and from `from` alone.
 */
int weir_read_pairs(const struct weir_job_reader *reader);
int weir_read_group(const struct weir_job_reader *reader);
int weir_read_hosts(const struct weir_job_reader *reader);
/* Refuses two ranks unless data gets from one to the other, and its ACKs get back. */
int weir_check_path(const struct weir_job_reader *reader, const struct weir_setting *blamed,
		    struct weir_rank from, struct weir_rank to);
/* The same for a pattern in which any of `from` may send to any of `to`. */
int weir_check_all_paths(const struct weir_job_reader *reader, const struct weir_setting *blamed,
			 const struct weir_ranks *from, const struct weir_ranks *to);
/* Refuses a DSCP that the switch of one of `senders` would put in another priority. */
int weir_check_marking(const struct weir_job_reader *reader, const struct weir_ranks *senders,
		       uint8_t priority, uint8_t dscp, const struct weir_setting *blamed);

/* Each pattern's tables, whose target is the job, and what it does once they are read. */
extern const struct weir_key weir_message_keys[], weir_round_keys[], weir_microburst_keys[];
extern const struct weir_key weir_allreduce_keys[], weir_stream_keys[], weir_storm_keys[];
int weir_finish_incast(const struct weir_job_reader *reader);
int weir_finish_microburst(const struct weir_job_reader *reader);
int weir_finish_allreduce(const struct weir_job_reader *reader);
int weir_finish_permutation(const struct weir_job_reader *reader);
int weir_finish_stream(const struct weir_job_reader *reader);
int weir_finish_storm(const struct weir_job_reader *reader);

/* Returns the priority of the class that a setting names; for NULL, that of RoCE. */
int weir_read_class_name(const struct weir_lab *lab, const struct weir_setting *setting,
			 struct weir_error *err);
/* Reads a group's `class` or `priorities` as a mask of priorities to pause. */
int weir_read_paused(const struct weir_lab *lab, const struct weir_setting *group, uint8_t *mask,
		     struct weir_error *err);

/* One of two keys that exclude each other, or NULL. An override wins over the file. */
int weir_read_either(const struct weir_setting *group, const char *first, const char *second,
		     const struct weir_setting **chosen, struct weir_error *err);

/* A setting of the job, or NULL. */
static inline const struct weir_setting *weir_job_given(const struct weir_job_reader *reader,
							const char *path)
{
	return weir_setting_find(reader->group, path);
}

static inline const struct weir_port_spec *weir_rank_port(const struct weir_lab *lab,
							  struct weir_rank rank)
{
	return &lab->ports[lab->nodes[rank.node].first_port];
}

/* The Ethernet header that a rank sends, with its tag. */
static inline uint32_t weir_rank_ether_bytes(const struct weir_lab *lab, struct weir_rank rank)
{
	return WEIR_ETHER_BYTES + (weir_rank_port(lab, rank)->vlan >= 0 ? WEIR_VLAN_BYTES : 0);
}

/* The IP and UDP headers that a rank sends. */
static inline uint32_t weir_rank_ip_udp_bytes(const struct weir_lab *lab, struct weir_rank rank)
{
	return (lab->nodes[rank.node].host.ip.version == 4 ? WEIR_IPV4_BYTES : WEIR_IPV6_BYTES) +
	       WEIR_UDP_BYTES;
}
