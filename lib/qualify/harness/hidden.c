/* SPDX-License-Identifier: BSD-3-Clause */
#include "qualify/harness/hidden.h"

static const struct weir_device *nic_of(const struct weir_bench *bench, unsigned int port)
{
	const struct weir_device *device = weir_testbed_device(
		bench->testbed, bench->lab->nodes[bench->hosts[port]].first_port);

	return device != NULL && device->is_nic ? device : NULL;
}

struct weir_abilities weir_bench_abilities(const struct weir_bench *bench, unsigned int port)
{
	const struct weir_port_spec *spec = weir_bench_tester_port(bench, port);
	const struct weir_device *nic = nic_of(bench, port);
	const bool hardware = nic != NULL && spec->pfc == WEIR_PFC_HARDWARE;

	return (struct weir_abilities){
		.sends_pfc = nic == NULL || spec->nic.sends_pfc,
		.receives_pfc = nic == NULL || spec->nic.receives_pfc,
		.hardware_pfc = hardware,
		.obeys_pfc = nic == NULL || spec->nic.receives_pfc || hardware,
		.obeys_late = nic != NULL && !hardware,
		.keeps_order = nic == NULL || nic->queues.nic_queues == 1,
	};
}

bool weir_bench_has_nic(const struct weir_bench *bench)
{
	for (unsigned int i = 0; i < bench->port_count; i++) {
		if (nic_of(bench, i) != NULL)
			return true;
	}
	return false;
}

const char *weir_test_obstacle(const struct weir_test *test, const struct weir_lab *lab,
			       const struct weir_abilities *abilities)
{
	const unsigned int needs = weir_test_needs(test, weir_lab_lossless(lab) != 0);
	const bool storms = (needs & WEIR_NEEDS_STORMS) != 0;
	const bool reads = (needs & WEIR_NEEDS_PAUSES_SEEN) != 0;

	/* Hardware PFC pauses by not reading frames, so any DUT would seem to obey. */
	if ((storms || reads) && abilities->hardware_pfc)
		return "leaves pause frames to its NIC, and the test has to make its own";
	if (storms && !abilities->sends_pfc)
		return "has a NIC that is not known to let weir's pause frames out (nic.sends_pfc)";
	if (reads && !abilities->receives_pfc)
		return "has a NIC that is not known to hand pause frames to weir "
		       "(nic.receives_pfc)";
	if ((needs & WEIR_NEEDS_OBEDIENCE) != 0 && weir_lab_lossless(lab) != 0 &&
	    !abilities->obeys_pfc)
		return "is not known to obey pauses, for which it needs pfc = \"hardware\" or "
		       "nic.receives_pfc";
	if ((needs & WEIR_NEEDS_ORDER) != 0 && !abilities->keeps_order)
		return "has several queues (nic.queues), which hide the order of frames";
	return NULL;
}

void weir_case_skip_hidden(struct weir_case *c, const struct weir_test *test)
{
	for (unsigned int i = 0; i < c->bench->port_count; i++) {
		const struct weir_abilities abilities = weir_bench_abilities(c->bench, i);
		const char *obstacle = weir_test_obstacle(test, c->bench->lab, &abilities);

		if (obstacle != NULL) {
			weir_case_skip(c, "%s %s; see weir probe", weir_bench_name(c->bench, i),
				       obstacle);
			return;
		}
	}
}
