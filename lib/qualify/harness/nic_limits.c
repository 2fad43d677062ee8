/* SPDX-License-Identifier: BSD-3-Clause */
#include "qualify/harness/nic_limits.h"

static const struct weir_device *nic_of(const struct weir_tester_setup *tester, unsigned int port)
{
	const struct weir_device *device = weir_testbed_device(
		tester->testbed, tester->lab->nodes[tester->hosts[port]].first_port);

	return device != NULL && device->is_nic ? device : NULL;
}

struct weir_capabilities weir_tester_capabilities(const struct weir_tester_setup *tester,
						  unsigned int port)
{
	const struct weir_port_spec *spec = weir_tester_port(tester, port);
	const struct weir_device *nic = nic_of(tester, port);
	const bool hardware = nic != NULL && spec->pfc == WEIR_PFC_HARDWARE;

	return (struct weir_capabilities){
		.sends_pfc = nic == NULL || spec->nic.sends_pfc,
		.receives_pfc = nic == NULL || spec->nic.receives_pfc,
		.hardware_pfc = hardware,
		.obeys_pfc = nic == NULL || spec->nic.receives_pfc || hardware,
		.obeys_late = nic != NULL && !hardware,
		.keeps_order = nic == NULL || nic->queues.nic_queues == 1,
	};
}

bool weir_tester_has_nic(const struct weir_tester_setup *tester)
{
	for (unsigned int i = 0; i < tester->port_count; i++) {
		if (nic_of(tester, i) != NULL)
			return true;
	}
	return false;
}

const char *weir_test_obstacle(const struct weir_test *test, const struct weir_lab *lab,
			       const struct weir_capabilities *capabilities)
{
	const unsigned int needs = weir_test_needs(test, weir_lab_lossless(lab) != 0);
	const bool storms = (needs & WEIR_NEEDS_STORMS) != 0;
	const bool reads = (needs & WEIR_NEEDS_PAUSES_SEEN) != 0;

	/* Hardware PFC pauses by not reading frames, so any DUT would seem to obey. */
	if ((storms || reads) && capabilities->hardware_pfc)
		return "leaves pause frames to its NIC, and the test has to make its own";
	if (storms && !capabilities->sends_pfc)
		return "has a NIC that is not known to let weir's pause frames out (nic.sends_pfc)";
	if (reads && !capabilities->receives_pfc)
		return "has a NIC that is not known to hand pause frames to weir "
		       "(nic.receives_pfc)";
	if ((needs & WEIR_NEEDS_OBEDIENCE) != 0 && weir_lab_lossless(lab) != 0 &&
	    !capabilities->obeys_pfc)
		return "is not known to obey pauses, for which it needs pfc = \"hardware\" or "
		       "nic.receives_pfc";
	if ((needs & WEIR_NEEDS_ORDER) != 0 && !capabilities->keeps_order)
		return "has several queues (nic.queues), which hide the order of frames";
	return NULL;
}

void weir_case_skip_if_nic_limited(struct weir_case *c, const struct weir_test *test)
{
	for (unsigned int i = 0; i < c->tester->port_count; i++) {
		const struct weir_capabilities capabilities =
			weir_tester_capabilities(c->tester, i);
		const char *obstacle = weir_test_obstacle(test, c->tester->lab, &capabilities);

		if (obstacle != NULL) {
			weir_case_skip(c, "%s %s; see weir probe", weir_tester_name(c->tester, i),
				       obstacle);
			return;
		}
	}
}
