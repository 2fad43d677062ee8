/* SPDX-License-Identifier: BSD-3-Clause */
#include "qualify/harness/roles.h"

#include "base/macros.h"
#include "qualify/harness/fabric.h"

#define SAMPLED_SWITCHES 8

/*
 * In a fabric, partners are on the port's own switch. A test that runs end to end takes them from
 * anywhere, if no link on the way is slower than the port. RoCE's frames are long enough for a
 * tunnel's bytes not to matter.
 */
static bool is_within_reach(const struct weir_tester_setup *tester, const struct weir_test *test,
			    unsigned int tested, unsigned int port)
{
	if (tester->fabric == NULL || weir_fabric_shares_edge(tester, tested, port))
		return true;
	if (test->fabric_ports == 0 || !weir_fabric_shares_domain(tester, tested, port))
		return false;

	const struct weir_fabric *fabric = tester->fabric;
	const uint64_t speed_bps =
		RTE_MAX(weir_tester_speed_bps(tester, tested), weir_tester_speed_bps(tester, port));

	if (test->is_benchmark)
		return true;
	/* In a dragonfly or a torus, several flows share links by design, and get less than line
	 * rate. */
	if ((test->needs & WEIR_NEEDS_LOSSLESS) != 0)
		return tester->lab->direct == NULL && fabric->speed_bps >= speed_bps;
	return !fabric->takes_detours && fabric->short_frames_bps >= speed_bps;
}

/* Why `port` can take no part in the case in which `tested` is under test; or NULL. */
static const char *exemption(const struct weir_tester_setup *tester, const struct weir_test *test,
			     unsigned int priority, unsigned int tested, unsigned int port)
{
	if (tester->nics != NULL)
		return NULL;

	const struct weir_class_spec *class = weir_dut_class(tester, port, priority);
	const unsigned int needs =
		weir_test_needs(test, weir_dut_obeys_pause(tester, tested, priority));
	const bool under_test = port == tested;
	const bool is_paused =
		(needs & WEIR_NEEDS_STORMS) != 0 && !(under_test && test->need_not_obey);

	if ((needs & WEIR_NEEDS_LOSSLESS) != 0 &&
	    !(test->all_priorities ? weir_dut_lossless(tester, port) != 0 : class->lossless))
		return "the lab has PFC off at the port";
	if (under_test && (needs & WEIR_NEEDS_ECN) != 0 && !class->ecn.enabled)
		return "the lab has ECN off at the port";
	if (under_test && (needs & WEIR_NEEDS_TRIMMING) != 0 && !class->trim.enabled)
		return "the lab has trimming off at the port";
	if ((needs & WEIR_NEEDS_TRIMMING) != 0 && class->lossless)
		return "the lab has the class lossless at the port";
	if (under_test && (needs & WEIR_NEEDS_WATCHDOG) != 0 && !test->all_priorities &&
	    !class->watchdog)
		return "the lab has the watchdog off for the class at the port";
	if (under_test && (needs & WEIR_NEEDS_WATCHDOG) != 0 &&
	    !tester->lab->nodes[weir_dut_port(tester, port)->node].sw.watchdog.enabled)
		return "the lab has the switch's watchdog off";
	if (is_paused && !weir_dut_port(tester, port)->obey_pfc)
		return "the lab has obey_pfc off at the port";
	return NULL;
}

/* A test at line rate across a fabric takes the first port of a few switches, evenly spread. */
static bool is_sampled(const struct weir_tester_setup *tester, unsigned int port)
{
	unsigned int edges = 0, own = UINT_MAX;

	for (unsigned int i = 0; i < tester->port_count; i += weir_fabric_edge_ports(tester, i)) {
		own = i == port ? edges : own;
		edges++;
	}
	return own != UINT_MAX && own % WEIR_DIV_CEIL(edges, SAMPLED_SWITCHES) == 0;
}

const char *weir_roles_exemption(const struct weir_tester_setup *tester,
				 const struct weir_test *test, unsigned int priority,
				 unsigned int port)
{
	if (weir_test_crosses_fabric(test, tester) && weir_test_is_by_port(test) &&
	    !is_sampled(tester, port))
		return "across a fabric, this test covers one port of each of up to eight switches";
	return exemption(tester, test, priority, port, port);
}

/* How badly a partner suits the port under test. The amounts are compared in order. */
struct mismatch {
	uint64_t amounts[5];
};

static struct mismatch mismatch_of(const struct weir_tester_setup *tester,
				   const struct weir_test *test, unsigned int port,
				   unsigned int partner, const uint32_t *distances)
{
	const struct weir_port_spec *own = weir_dut_port(tester, port);
	const struct weir_port_spec *other = weir_dut_port(tester, partner);
	const uint64_t slower_bps = own->speed_bps - RTE_MIN(own->speed_bps, other->speed_bps);
	const uint32_t own_bytes = weir_tester_max_frame_bytes(tester, port, port);
	const uint64_t shorter_bytes =
		own_bytes - RTE_MIN(own_bytes, weir_tester_max_frame_bytes(tester, port, partner));

	/* To send packets beyond the port's MTU, prefer the host with the largest MTU. */
	if (test->tests_mtu)
		return (struct mismatch){
			{shorter_bytes, UINT32_MAX - weir_tester_port(tester, partner)->mtu_bytes}};
	return (struct mismatch){
		{slower_bps, shorter_bytes,
		 weir_dut_lossless(tester, port) != weir_dut_lossless(tester, partner),
		 other->speed_bps, distances != NULL ? UINT32_MAX - distances[other->node] : 0}};
}

static bool is_less(const struct mismatch *a, const struct mismatch *b)
{
	for (size_t i = 0; i < WEIR_DIM(a->amounts); i++) {
		if (a->amounts[i] != b->amounts[i])
			return a->amounts[i] < b->amounts[i];
	}
	return false;
}

struct weir_roles weir_roles_choose(const struct weir_tester_setup *tester,
				    const struct weir_test *test, unsigned int priority,
				    unsigned int port, const bool *excluded)
{
	const bool crosses = weir_test_crosses_fabric(test, tester);
	const unsigned int most =
		(crosses ? test->fabric_ports : test->most_ports ?: WEIR_TRIAL_PORTS) - 1;
	g_autofree uint32_t *distances =
		crosses ? weir_switch_distances(tester->lab, weir_dut_port(tester, port)->node)
			: NULL;
	struct mismatch mismatches[WEIR_TRIAL_PORTS];
	struct weir_roles roles = {0};

	/* An insertion sort, so equal partners stay in port order. */
	for (unsigned int i = 0; i < tester->port_count; i++) {
		const unsigned int partner =
			(port + tester->port_count - test->role + i) % tester->port_count;

		if (partner == port || (excluded != NULL && excluded[partner]) ||
		    !is_within_reach(tester, test, port, partner) ||
		    exemption(tester, test, priority, port, partner) != NULL)
			continue;

		const struct mismatch mismatch =
			weir_test_is_by_port(test)
				? mismatch_of(tester, test, port, partner, distances)
				: (struct mismatch){0};
		unsigned int at = roles.count;

		for (; at > 0 && is_less(&mismatch, &mismatches[at - 1]); at--) {
			mismatches[at] = mismatches[at - 1];
			roles.ports[at] = roles.ports[at - 1];
		}
		mismatches[at] = mismatch;
		roles.ports[at] = partner;
		roles.count = RTE_MIN(roles.count + 1, most);
	}
	for (unsigned int at = roles.count; at > test->role; at--)
		roles.ports[at] = roles.ports[at - 1];
	roles.ports[RTE_MIN(test->role, roles.count)] = port;
	roles.count++;
	return roles;
}
