/* SPDX-License-Identifier: BSD-3-Clause */
/* Checks that the ranks of a job can reach each other, by the lab's addresses and routes. */
#include <sys/param.h>

#include "reader/profile_reader.h"
#include "routing/routes.h"
#include "spec/pairs.h"

/* Enough for every pair of 256 hosts. Beyond that, each host is tried against those nearest. */
#define MAX_PAIRS (1 << 16)

static int check_route(const struct weir_job_reader *reader, const struct weir_setting *blamed,
		       struct weir_rank from, struct weir_rank to)
{
	const struct weir_node_spec *near = &reader->lab->nodes[from.node];
	const struct weir_node_spec *far = &reader->lab->nodes[to.node];
	struct weir_ip ip = weir_ip_add(&far->host.ip, to.endpoint);
	char text[WEIR_IP_TEXT_BYTES];

	if (near->host.ip.version != ip.version)
		return WEIR_REFUSE(blamed, reader->err, "%s has IPv%u, but %s has IPv%u",
				   near->name, near->host.ip.version, far->name, ip.version);
	if (near->host.gateway.version == 0 &&
	    !weir_ip_same_subnet(&near->host.ip, &ip, near->host.prefix_bits))
		return WEIR_REFUSE(blamed, reader->err,
				   "%s has no gateway, and %s (%s) is not on its subnet",
				   near->name, far->name, weir_ip_format(&ip, text));
	if (!weir_lab_reaches(reader->lab, from.node, to.node))
		return WEIR_REFUSE(blamed, reader->err,
				   "%s cannot reach %s: no links and routes lead there", near->name,
				   far->name);
	return 0;
}

static int check_both_ways(const struct weir_job_reader *reader, const struct weir_setting *blamed,
			   const struct weir_rank ends[2])
{
	return check_route(reader, blamed, ends[0], ends[1])
		       ?: check_route(reader, blamed, ends[1], ends[0]);
}

static int check_path(const struct weir_job_reader *reader, const struct weir_setting *blamed,
		      struct weir_rank from, struct weir_rank to, uint32_t channel_nic_node)
{
	const struct weir_rank_path path =
		weir_rank_path_find(reader->lab, reader->job, from, to, channel_nic_node);
	struct weir_rank ends[2] = {from, to};

	/* weir_plan_trees() finds the paths of an in-network all-reduce. */
	if (!path.on_wire || weir_job_is_in_network(reader->job))
		return 0;
	weir_rank_path_ends(reader->lab, path, ends);

	const int rc = check_both_ways(reader, blamed, ends);

	if (rc != 0 || weir_job_sends_frames(reader->job) ||
	    !weir_rank_path_change_plane(reader->lab, ends))
		return rc;
	return check_both_ways(reader, blamed, ends);
}

static int check_any_pair(const struct weir_job_reader *reader, const struct weir_setting *blamed)
{
	struct weir_rank hosts[WEIR_MAX_NODES];
	const uint32_t count = weir_ranks_list_hosts(&reader->job->from, hosts);
	int rc = 0;

	for (uint32_t i = 0; rc == 0 && i < MIN(count * (count - 1), MAX_PAIRS); i++)
		rc = check_path(reader, blamed, hosts[i % count],
				hosts[(i + 1 + i / count) % count], 0);
	return rc;
}

int weir_check_paths(const struct weir_job_reader *reader)
{
	const struct weir_job_spec *job = reader->job;
	const struct weir_setting *blamed = job->to.count > 0
						    ? weir_job_blame(reader, "from", "to")
						    : weir_job_blame(reader, "ranks", "file");
	const uint64_t pairs = weir_pair_count(job);
	int rc = 0;

	if (job->pattern == WEIR_PATTERN_ALL_TO_ALL || job->pattern == WEIR_PATTERN_PERMUTATION ||
	    job->pattern == WEIR_PATTERN_BACKGROUND)
		return check_any_pair(reader, blamed);
	for (uint32_t i = 0; rc == 0 && i < pairs; i++) {
		const struct weir_pair pair = weir_pair_at(job, i);

		rc = check_path(reader, blamed, pair.from, pair.to, pair.nic_node);
	}
	return rc;
}
