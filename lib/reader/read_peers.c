/* SPDX-License-Identifier: BSD-3-Clause */
/* A job's `from`, `to`, `ranks` and `placement`: who sends to whom. */
#include <stdlib.h>

#include "reader/names.h"
#include "reader/profile_reader.h"
#include "spec/pairs.h"

const struct weir_key weir_placement_key[] = {
	{WEIR_KEY("placement", CHOICE, struct weir_job_spec, is_round_robin), .preset = "block",
	 .choices = WEIR_CHOICES("block", "round-robin")},
	{0},
};

/* Takes out of `from` every rank on a host that has a rank of `to`. */
static void leave_out_targets(struct weir_ranks *from, const struct weir_ranks *to)
{
	bool is_target[WEIR_MAX_NODES] = {0};
	uint32_t kept = 0;

	for (uint32_t i = 0; i < to->count; i++)
		is_target[to->at[i].node] = true;
	for (uint32_t i = 0; i < from->count; i++) {
		if (!is_target[from->at[i].node])
			from->at[kept++] = from->at[i];
	}
	from->count = kept;
}

static int check_pairs(const struct weir_job_reader *reader, const struct weir_setting *blamed)
{
	const struct weir_job_spec *job = reader->job;
	const uint64_t pairs = (uint64_t)job->from.count * job->fanout;
	bool reached[WEIR_MAX_NODES] = {0};

	if (weir_check_pair_count(reader, pairs) < 0)
		return -EINVAL;
	for (uint32_t i = 0; i < pairs; i++) {
		const struct weir_pair pair = weir_pair_at(job, i);

		if (pair.from.node == pair.to.node)
			return WEIR_REFUSE(blamed, reader->err, "%s would send to itself",
					   reader->lab->nodes[pair.to.node].name);
		reached[pair.to.node] = true;
	}
	for (uint32_t i = 0; i < job->to.count; i++) {
		if (!reached[job->to.at[i].node])
			return WEIR_REFUSE(blamed, reader->err,
					   "no sender is left for %s; each sender has %u target%s",
					   reader->lab->nodes[job->to.at[i].node].name, job->fanout,
					   job->fanout > 1 ? "s" : "");
	}
	return 0;
}

static int settle_fanout(const struct weir_job_reader *reader)
{
	struct weir_job_spec *job = reader->job;

	if (job->fanout == UINT32_MAX)
		job->fanout = job->to.count;
	if (job->fanout > job->to.count)
		return weir_setting_reject(weir_job_blame(reader, "fanout", "stripes"), reader->err,
					   "at most the %u ranks in \"to\"", job->to.count);
	return 0;
}

int weir_read_pairs(const struct weir_job_reader *reader)
{
	const struct weir_setting *from = weir_job_given(reader, "from");
	const struct weir_setting *to = weir_job_given(reader, "to");
	struct weir_job_spec *job = reader->job;
	int rc = weir_read_ranks(reader->lab, from, &job->from, reader->err);

	rc = rc ?: weir_read_ranks(reader->lab, to, &job->to, reader->err);
	if (rc == 0 && weir_ranks_are_all(from))
		leave_out_targets(&job->from, &job->to);
	return rc ?: settle_fanout(reader) ?: check_pairs(reader, weir_setting_blame(from, to));
}

struct seat {
	uint64_t order;
	struct weir_rank rank;
};

static int compare_seats(const void *left, const void *right)
{
	const struct seat *a = left, *b = right;

	return (a->order > b->order) - (a->order < b->order);
}

/* Takes the first rank of each host or server, then the second of each, and so on. */
static void deal(const struct weir_lab *lab, struct weir_ranks *ranks)
{
	g_autofree struct seat *seats = g_new(struct seat, ranks->count);
	uint32_t turns[WEIR_MAX_NODES] = {0};

	for (uint32_t i = 0; i < ranks->count; i++) {
		const struct weir_rank rank = ranks->at[i];
		const uint64_t turn = turns[rank.node - lab->nodes[rank.node].host.rail]++;

		seats[i] = (struct seat){turn << 32 | i, rank};
	}
	qsort(seats, ranks->count, sizeof(*seats), compare_seats);
	for (uint32_t i = 0; i < ranks->count; i++)
		ranks->at[i] = seats[i].rank;
}

int weir_read_group(const struct weir_job_reader *reader)
{
	const struct weir_setting *given = weir_job_given(reader, "ranks");
	struct weir_ranks *ranks = &reader->job->from;
	int rc = weir_read_ranks(reader->lab, given, ranks, reader->err);

	if (rc < 0)
		return rc;
	if (reader->job->is_round_robin)
		deal(reader->lab, ranks);
	for (uint32_t i = 1; i < ranks->count; i++) {
		if (ranks->at[i].node != ranks->at[0].node)
			return 0;
	}
	return WEIR_REFUSE(given ?: reader->group, reader->err,
			   "%s needs ranks on at least two hosts",
			   weir_pattern_name(reader->job->pattern));
}

int weir_read_group_or_pairs(const struct weir_job_reader *reader)
{
	const struct weir_setting *ranks = weir_job_given(reader, "ranks");
	const bool has_from = weir_job_given(reader, "from") != NULL;
	const bool has_to = weir_job_given(reader, "to") != NULL;

	if (has_from != has_to || has_from == (ranks != NULL))
		return WEIR_REFUSE(ranks ?: reader->group, reader->err,
				   "give either ranks, or from and to");
	if (ranks != NULL)
		return weir_read_group(reader);
	if (weir_job_given(reader, "placement") != NULL)
		return WEIR_REFUSE(
			weir_job_given(reader, "placement"), reader->err,
			"placement orders `ranks`, and does not apply to `from` and `to`");
	return weir_read_pairs(reader);
}

int weir_read_hosts(const struct weir_job_reader *reader)
{
	struct weir_ranks *ranks = &reader->job->from;
	int rc = weir_read_ranks(reader->lab, weir_job_given(reader, "from"), ranks, reader->err);

	ranks->count = weir_ranks_list_hosts(ranks, ranks->at);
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
