/* SPDX-License-Identifier: BSD-3-Clause */
/* Who sends to whom in a job. */
#include <stdlib.h>

#include "spec/names.h"
#include "spec/profile_reader.h"

/* Marks nodes. */
struct node_set {
	bool has[WEIR_MAX_NODES];
};

/* Takes out the ranks of the hosts in `hosts`. If `once`, each rank that stays adds its own. */
static void leave_out(struct weir_ranks *ranks, struct node_set *hosts, bool once)
{
	uint32_t kept = 0;

	for (uint32_t i = 0; i < ranks->count; i++) {
		struct weir_rank rank = ranks->at[i];

		if (hosts->has[rank.node])
			continue;
		ranks->at[kept++] = rank;
		hosts->has[rank.node] = once;
	}
	ranks->count = kept;
}

static int check_pairs(const struct weir_job_reader *reader, const struct weir_setting *blamed)
{
	const struct weir_job_spec *job = reader->job;
	struct node_set reached = {0};
	int rc = 0;

	for (uint32_t i = 0; rc == 0 && i < job->from.count; i++) {
		struct weir_rank from = job->from.at[i], to = job->to.at[i % job->to.count];

		if (from.node == to.node)
			return WEIR_REFUSE(blamed, reader->err, "%s would send to itself",
					   reader->lab->nodes[to.node].name);
		reached.has[to.node] = true;
		rc = weir_check_path(reader, blamed, from, to);
	}
	for (uint32_t i = 0; rc == 0 && i < job->to.count; i++) {
		if (!reached.has[job->to.at[i].node])
			return WEIR_REFUSE(blamed, reader->err,
					   "no sender is left for %s; each sender has one target",
					   reader->lab->nodes[job->to.at[i].node].name);
	}
	return rc;
}

int weir_read_pairs(const struct weir_job_reader *reader)
{
	const struct weir_setting *from = weir_job_given(reader, "from");
	const struct weir_setting *to = weir_job_given(reader, "to");
	struct weir_job_spec *job = reader->job;
	int rc = weir_read_ranks(reader->lab, from, &job->from, reader->err);

	rc = rc ?: weir_read_ranks(reader->lab, to, &job->to, reader->err);
	if (rc == 0 && weir_ranks_are_all(from)) {
		struct node_set targets = {0};

		for (uint32_t i = 0; i < job->to.count; i++)
			targets.has[job->to.at[i].node] = true;
		leave_out(&job->from, &targets, false);
	}
	return rc ?: check_pairs(reader, weir_setting_blame(from, to));
}

int weir_read_group(const struct weir_job_reader *reader)
{
	const struct weir_setting *given = weir_job_given(reader, "ranks");
	struct weir_ranks *ranks = &reader->job->from;
	int rc = weir_read_ranks(reader->lab, given, ranks, reader->err);

	if (rc < 0)
		return rc;

	for (uint32_t i = 1; i < ranks->count; i++) {
		if (ranks->at[i].node != ranks->at[0].node)
			return 0;
	}
	return WEIR_REFUSE(given, reader->err, "%s needs ranks on at least two hosts",
			   weir_pattern_name(reader->job->pattern));
}

int weir_read_hosts(const struct weir_job_reader *reader)
{
	struct weir_ranks *ranks = &reader->job->from;
	int rc = weir_read_ranks(reader->lab, weir_job_given(reader, "from"), ranks, reader->err);

	leave_out(ranks, &(struct node_set){0}, true);
	return rc;
}

int weir_check_marking(const struct weir_job_reader *reader, const struct weir_ranks *senders,
		       uint8_t priority, uint8_t dscp, const struct weir_setting *blamed)
{
	const struct weir_lab *lab = reader->lab;
	char label[WEIR_PORT_LABEL_BYTES];

	for (uint32_t i = 0; i < senders->count && lab->dscp_priority[dscp] != priority; i++) {
		uint32_t peer = weir_rank_port(lab, senders->at[i])->peer;

		if (peer != WEIR_NO_PORT && lab->ports[peer].trust == WEIR_TRUST_DSCP &&
		    lab->nodes[lab->ports[peer].node].kind == WEIR_NODE_SWITCH)
			return WEIR_REFUSE(
				blamed, reader->err,
				"%s trusts DSCP, and would put the DSCP %u of class \"%s\" in "
				"priority %u, not %u; give the class a dscp, or trust pcp",
				weir_port_label(lab, peer, label), dscp,
				lab->classes[priority].name, lab->dscp_priority[dscp], priority);
	}
	return 0;
}
