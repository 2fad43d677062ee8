/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * learn-classes: which code points share a queue. A pause of each priority picks out the lossless
 * ones. Then the lowest code point that is left fills a queue, and those that wait in it are its
 * class. A lossy class's priority is not on the wire, so it borrows a free one until it is named.
 */
#include "qualify/learn/buffer.h"
#include "qualify/switch/qos.h"

#define ALL_PCPS ((UINT64_C(1) << WEIR_PRIORITIES) - 1)
#define ATTEMPTS 16

void weir_learn_assign(struct weir_learner *learner, unsigned int priority, uint64_t codes)
{
	struct weir_lab *lab = &learner->known.lab;

	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++)
		learner->codes[p] &= ~codes;
	learner->codes[priority] = codes;
	if (learner->by_pcp || codes == 0)
		return;
	lab->classes[priority].dscp = (uint8_t)__builtin_ctzll(codes);
	for (unsigned int dscp = 0; dscp < WEIR_DSCPS; dscp++) {
		if ((codes >> dscp & 1) != 0)
			lab->dscp_priority[dscp] = (uint8_t)priority;
	}
}

static void trust(struct weir_learner *learner, enum weir_trust field)
{
	learner->by_pcp = field == WEIR_TRUST_PCP;
	for (unsigned int i = 0; i < learner->tester->port_count; i++)
		weir_learn_dut_port(learner, learner->tester, i)->trust = field;
}

/* The probes go to port 1. So that takes the place of port 0, which the others can overload. */
static int probe(const struct weir_case *c, uint64_t candidates, uint64_t *members)
{
	struct weir_learner *learner = weir_learner_of(c);
	uint32_t hosts[WEIR_LEARN_PORTS];
	struct weir_tester_setup swapped =
		weir_tester_subset(learner->tester, hosts, c->tester->port_count);
	struct weir_case own = *c;

	for (unsigned int i = 0; i < swapped.port_count; i++)
		hosts[i] = learner->bench_hosts[i < 2 ? 1 - i : i];
	own.tester = &swapped;
	return weir_qos_find_members(&own, c->priority, candidates, members);
}

/* Live, a stall can misplace a probe, so two trials in a row must agree. */
static int find_members(struct weir_case *c, uint64_t candidates, uint64_t *members)
{
	int rc = probe(c, candidates, members);

	for (int i = 0; rc == 0 && c->tester->live; i++) {
		const uint64_t before = *members;

		if (i == ATTEMPTS)
			return WEIR_FAIL(c->err, EAGAIN,
					 "the traffic was too uneven to place the probes");
		rc = probe(c, candidates, members);
		if (*members == before)
			break;
	}
	return rc;
}

static int find_lossless(struct weir_case *c, uint64_t *left)
{
	struct weir_learner *learner = weir_learner_of(c);

	for (c->priority = 0; c->priority < WEIR_PRIORITIES; c->priority++) {
		uint64_t members;

		weir_learn_class(c)->lossless = true;

		const int rc = find_members(c, UINT64_MAX, &members);

		if (rc != 0)
			return rc;
		members &= *left;
		weir_learn_class(c)->lossless = members != 0;
		weir_learn_assign(learner, c->priority, members);
		*left &= ~members;
	}
	return 0;
}

/*
 * Many probes of a light class take so long that some seem to wait in the backlog of a heavy one.
 * So those that seem to are sent again, without the others, until all that are sent do.
 */
static int find_by_backlog(struct weir_case *c, uint64_t candidates, uint64_t *members)
{
	int rc = weir_learn_size_lossy_queue(c, NULL);

	for (*members = candidates; rc == 0; candidates = *members) {
		rc = find_members(c, candidates, members);
		if (*members == candidates || *members == 0)
			break;
	}
	return rc;
}

static int find_lossy(struct weir_case *c, uint64_t left)
{
	struct weir_learner *learner = weir_learner_of(c);

	while (left != 0) {
		const uint64_t first = left & -left;
		uint64_t members;

		c->priority = (unsigned int)__builtin_ctz(~weir_learn_priorities(learner));
		if (c->priority == WEIR_PRIORITIES) {
			weir_case_fail(
				c,
				"the switch has more than %d queues, and a lab has no more classes",
				WEIR_PRIORITIES);
			return WEIR_LEARN_ENDED;
		}
		weir_learn_assign(learner, c->priority, first);

		const int rc = find_by_backlog(c, left, &members);

		if (rc != 0)
			return rc;
		if ((members & first) == 0)
			return WEIR_FAIL(c->err, EAGAIN,
					 "DSCP %d formed no backlog to find its class by",
					 __builtin_ctzll(first));
		weir_learn_assign(learner, c->priority, members);
		left &= ~members;
	}
	return 0;
}

static bool hosts_send_tags(const struct weir_tester_setup *tester)
{
	for (unsigned int i = 0; i < tester->port_count; i++) {
		if (weir_tester_port(tester, i)->vlan < 0)
			return false;
	}
	return true;
}

/* Sends every PCP with one DSCP. If the switch tells them apart, each is a class. */
static int try_pcp(struct weir_case *c)
{
	struct weir_learner *learner = weir_learner_of(c);
	uint64_t left = ALL_PCPS, members = 0;

	trust(learner, WEIR_TRUST_PCP);

	int rc = find_lossless(c, &left);

	c->priority = 0;
	if (rc == 0 && left == ALL_PCPS)
		rc = find_by_backlog(c, ALL_PCPS, &members);
	if (rc != 0)
		return rc;
	if (members == ALL_PCPS ||
	    (left == 0 && __builtin_popcount(weir_learn_priorities(learner)) == 1)) {
		memset(learner->codes, 0, sizeof(learner->codes));
		trust(learner, WEIR_TRUST_DSCP);
		return 0;
	}
	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++) {
		if (learner->codes[p] != 0 ? learner->codes[p] != 1U << p : (left >> p & 1) == 0) {
			weir_case_fail(c,
				       "the switch trusts PCP, and remaps PCP or priority %u, "
				       "which a lab cannot describe",
				       p);
			return WEIR_LEARN_ENDED;
		}
		learner->codes[p] = 1U << p;
	}
	return 0;
}

int weir_learn_classes(struct weir_case *c)
{
	uint64_t left = UINT64_MAX;
	int rc = hosts_send_tags(c->tester) ? try_pcp(c) : 0;

	if (rc == 0 && !weir_learner_of(c)->by_pcp)
		rc = find_lossless(c, &left) ?: find_lossy(c, left);
	rc = rc ?: weir_learn_rank_classes(c);
	if (rc == 0)
		weir_learn_name_classes(c);
	return rc;
}
