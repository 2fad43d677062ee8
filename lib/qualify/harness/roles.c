/* SPDX-License-Identifier: BSD-3-Clause */
#include "qualify/harness/roles.h"

#include "base/macros.h"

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
	if (under_test && (needs & WEIR_NEEDS_WATCHDOG) != 0 && !test->all_priorities &&
	    !class->watchdog)
		return "the lab has the watchdog off for the class at the port";
	if (is_paused && !weir_dut_port(tester, port)->obey_pfc)
		return "the lab has obey_pfc off at the port";
	return NULL;
}

const char *weir_roles_exemption(const struct weir_tester_setup *tester,
				 const struct weir_test *test, unsigned int priority,
				 unsigned int port)
{
	return exemption(tester, test, priority, port, port);
}

/* How badly a partner suits the port under test. The amounts are compared in order. */
struct mismatch {
	uint64_t amounts[4];
};

static struct mismatch mismatch_of(const struct weir_tester_setup *tester,
				   const struct weir_test *test, unsigned int port,
				   unsigned int partner)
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
		 other->speed_bps}};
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
	const unsigned int most = (test->most_ports ?: WEIR_TRIAL_PORTS) - 1;
	struct mismatch mismatches[WEIR_TRIAL_PORTS];
	struct weir_roles roles = {0};

	/* An insertion sort, so equal partners stay in port order. */
	for (unsigned int i = 0; i < tester->port_count; i++) {
		const unsigned int partner =
			(port + tester->port_count - test->role + i) % tester->port_count;

		if (partner == port || (excluded != NULL && excluded[partner]) ||
		    exemption(tester, test, priority, port, partner) != NULL)
			continue;

		const struct mismatch mismatch = weir_test_is_by_port(test)
							 ? mismatch_of(tester, test, port, partner)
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
