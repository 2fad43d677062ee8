/* SPDX-License-Identifier: BSD-3-Clause */
/* Which ports go in the first lab, and which CPUs their workers get. */
#include <stdlib.h>
#include <string.h>

#include "machine/pmds.h"
#include "survey/state.h"

#define GBPS UINT64_C(1000000000)
/* For a NIC of no known model that has no link. */
#define UNKNOWN_SPEED_BPS GBPS

const char *weir_survey_obstacle(const struct weir_survey *survey, const struct weir_pci_nic *nic)
{
	if (nic->in_use != NULL)
		return nic->in_use;
	if (weir_pmds_find(survey->machine.pmds, nic->vendor, nic->device) != NULL)
		return NULL;
	if (nic->model == NULL)
		return "no installed DPDK driver supports it";
	/* A driver that is only missing can be installed. */
	return weir_pmd_is_installed(survey->machine.root, nic->model->pmd)
		       ? "it needs a newer release of DPDK"
		       : NULL;
}

bool weir_survey_keeps_driver(const struct weir_pci_nic *nic)
{
	return nic->binding == WEIR_BOUND_BESIDE_KERNEL ||
	       (nic->model != NULL && strcmp(nic->model->pmd, "mlx5") == 0);
}

const struct weir_survey_port *weir_survey_port_of(const struct weir_survey *survey,
						   const struct weir_pci_nic *nic)
{
	WEIR_FOR_EACH_PORT(port, survey)
		if (port->nic == nic)
			return port;
	return NULL;
}

static uint64_t nominal_bps(const struct weir_pci_nic *nic)
{
	return MAX(nic->link_bps, nic->model != NULL ? nic->model->port_gbps * GBPS : 0)
		       ?: UNKNOWN_SPEED_BPS;
}

/* Without a link of its own, a port most likely runs as another of its model does. */
static uint64_t guess_bps(const struct weir_machine *machine, const struct weir_pci_nic *nic)
{
	for (const struct weir_pci_nic *other = machine->nics;
	     other < machine->nics + machine->nic_count; other++)
		if (other->vendor == nic->vendor && other->device == nic->device &&
		    other->link_bps != 0 && other->in_use == NULL)
			return other->link_bps;
	return nominal_bps(nic);
}

static void add_port(struct weir_survey *survey, const struct weir_pci_nic *nic)
{
	survey->ports[survey->port_count++] = (struct weir_survey_port){
		.nic = nic,
		.node = weir_machine_node_of(&survey->machine, nic),
		.speed_bps = nic->link_bps ?: guess_bps(&survey->machine, nic),
		.is_speed_guessed = nic->link_bps == 0,
	};
}

static int add_named_ports(struct weir_survey *survey, const char *list, struct weir_error *err)
{
	g_auto(GStrv) names = g_strsplit_set(list, ", ", 0);

	for (char **name = names; *name != NULL; name++) {
		if (**name == '\0')
			continue;

		const struct weir_pci_nic *nic = weir_machine_find_nic(&survey->machine, *name);

		if (nic == NULL)
			return WEIR_FAIL(
				err, ENODEV,
				"--nics: \"%s\" is neither the PCI address nor the interface "
				"of a NIC; weir probe alone lists them",
				*name);

		const char *obstacle = weir_survey_obstacle(survey, nic);

		if (obstacle != NULL)
			return WEIR_FAIL(err, EBUSY, "--nics: %s cannot be used: %s", *name,
					 obstacle);
		if (weir_survey_port_of(survey, nic) != NULL)
			continue;
		if (survey->port_count == RTE_MAX_ETHPORTS)
			return WEIR_FAIL(err, ENOSPC, "--nics: this build of DPDK allows %d ports",
					 RTE_MAX_ETHPORTS);
		add_port(survey, nic);
	}
	return survey->port_count > 0 ? 0 : WEIR_FAIL(err, EINVAL, "--nics names no NIC");
}

static bool was_given_to_dpdk(const struct weir_pci_nic *nic)
{
	return nic->binding == WEIR_BOUND_TO_VFIO || nic->binding == WEIR_BOUND_TO_UIO;
}

/*
 * Takes the two fastest free ports, and all that are as fast. Once the user has bound two to DPDK,
 * it takes those and no other that would need binding, so that it does not ask for more.
 */
static void add_fastest_ports(struct weir_survey *survey)
{
	g_autoptr(GPtrArray) free_nics = g_ptr_array_new();
	uint64_t fastest_bps = 0, second_bps = 0;
	unsigned int given = 0;

	for (unsigned int i = 0; i < survey->machine.nic_count; i++) {
		struct weir_pci_nic *nic = &survey->machine.nics[i];

		if (weir_survey_obstacle(survey, nic) != NULL)
			continue;
		g_ptr_array_add(free_nics, nic);
		given += was_given_to_dpdk(nic);
		second_bps = MAX(second_bps, MIN(fastest_bps, nominal_bps(nic)));
		fastest_bps = MAX(fastest_bps, nominal_bps(nic));
	}
	for (guint i = 0; i < free_nics->len && survey->port_count < RTE_MAX_ETHPORTS; i++) {
		const struct weir_pci_nic *nic = free_nics->pdata[i];
		const bool is_fast = nominal_bps(nic) >= second_bps;

		if (given < 2
			    ? is_fast
			    : was_given_to_dpdk(nic) || (is_fast && weir_survey_keeps_driver(nic)))
			add_port(survey, nic);
	}
}

static int by_node_and_address(const void *a, const void *b)
{
	const struct weir_survey_port *one = a, *other = b;

	return one->node->id - other->node->id ?: strcmp(one->nic->address, other->nic->address);
}

int weir_survey_choose_ports(struct weir_survey *survey, const char *names, struct weir_error *err)
{
	int rc = 0;

	if (names != NULL)
		rc = add_named_ports(survey, names, err);
	else
		add_fastest_ports(survey);
	qsort(survey->ports, survey->port_count, sizeof(*survey->ports), by_node_and_address);
	return rc;
}

/* The first CPU of `cpus` that is not in `taken`, and is isolated if any is; or -1. */
static int first_free_cpu(const struct weir_machine *machine, const cpu_set_t *cpus,
			  const cpu_set_t *taken)
{
	int first = -1;

	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		if (!CPU_ISSET(cpu, cpus) || CPU_ISSET(cpu, taken))
			continue;
		if (CPU_ISSET(cpu, &machine->isolated))
			return cpu;
		if (first < 0)
			first = cpu;
	}
	return first;
}

/* A whole core for each port, on its node if one is left there. CPU 0's core is left to Linux. */
void weir_survey_choose_workers(struct weir_survey *survey)
{
	const struct weir_machine *machine = &survey->machine;
	cpu_set_t taken = weir_machine_core_of(machine, 0);

	WEIR_FOR_EACH_PORT(port, survey) {
		int cpu = first_free_cpu(machine, &port->node->cpus, &taken);

		if (cpu < 0)
			cpu = first_free_cpu(machine, &machine->whole.cpus, &taken);
		if (cpu < 0)
			return;

		const cpu_set_t core = weir_machine_core_of(machine, cpu);

		CPU_OR(&taken, &taken, &core);
		survey->workers[survey->worker_count++] = cpu;
	}
}
