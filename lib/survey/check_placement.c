/* SPDX-License-Identifier: BSD-3-Clause */
/* Whether huge pages, PCIe links and cores are enough, and where the ports need them. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/macros.h"
#include "machine/sysfs.h"
#include "survey/state.h"

#define MIB (UINT64_C(1) << 20)
#define GIB (UINT64_C(1) << 30)
/* weir-setup-nic's default, which leaves room for larger labs. */
#define LEAST_RESERVED_GIB UINT64_C(2)

/* One command serves every node that is short. It names a NIC of each, for its node. */
static char *reserving_command(const struct weir_survey *survey)
{
	g_autoptr(GString) addresses = g_string_new("");
	const struct weir_numa_node *last = NULL;
	uint64_t gib = LEAST_RESERVED_GIB;

	WEIR_FOR_EACH_PORT(port, survey) {
		if (port->node == last || port->node->free_huge_bytes >= survey->huge_bytes)
			continue;
		last = port->node;
		gib = MAX(gib, WEIR_DIV_CEIL(last->taken_2m_bytes + survey->huge_bytes, GIB));
		g_string_append_printf(addresses, " %s", port->nic->address);
	}
	return g_strdup_printf("sudo weir-setup-nic --huge-pages %" PRIu64 "G%s", gib,
			       addresses->str);
}

static void check_huge_pages(struct weir_survey *survey)
{
	g_autofree char *command = reserving_command(survey);

	WEIR_FOR_EACH_PORT(port, survey) {
		const bool is_short = port->node->free_huge_bytes < survey->huge_bytes;
		g_autofree char *where = port->node->id >= 0
						 ? g_strdup_printf("NUMA node %d", port->node->id)
						 : g_strdup("the machine");

		weir_survey_find(
			survey, (struct weir_check_subject){"huge_pages", port->nic},
			is_short ? WEIR_FINDING_FAIL : WEIR_FINDING_OK, is_short ? command : NULL,
			"%s has %" PRIu64 " MiB free, and the lab needs %" PRIu64 " MiB", where,
			port->node->free_huge_bytes / MIB, WEIR_DIV_CEIL(survey->huge_bytes, MIB));
	}
}

/* The sum of the speeds of the lab's ports whose traffic crosses the link. */
static double load_bps(const struct weir_survey *survey, const struct weir_pcie_link *link)
{
	double bps = 0;

	WEIR_FOR_EACH_PORT(port, survey)
		for (unsigned int i = 0; i < port->nic->link_count; i++)
			if (strcmp(port->nic->links[i].bridge, link->bridge) == 0)
				bps += (double)port->speed_bps;
	return bps;
}

static double spare_bps(const struct weir_survey *survey, const struct weir_pcie_link *link)
{
	return weir_pcie_bps(link->gts, link->lanes) - load_bps(survey, link);
}

static void check_pcie(struct weir_survey *survey, const struct weir_pci_nic *nic)
{
	const struct weir_pcie_link *link = nic->links;

	if (nic->link_count == 0)
		return;
	for (unsigned int i = 1; i < nic->link_count; i++)
		if (spare_bps(survey, &nic->links[i]) < spare_bps(survey, link))
			link = &nic->links[i];

	const bool is_narrow = spare_bps(survey, link) < 0;
	g_autofree char *advice = NULL;

	if (is_narrow && link == nic->links &&
	    (link->gts < link->max_gts || link->lanes < link->max_lanes))
		advice = g_strdup_printf("; move the card to a slot of %g GT/s x%u", link->max_gts,
					 link->max_lanes);
	else if (is_narrow)
		advice = g_strdup("; use fewer of them with --nics, or lower their speed");
	weir_survey_find(survey, (struct weir_check_subject){"pcie", nic},
			 is_narrow ? WEIR_FINDING_WARN : WEIR_FINDING_OK, NULL,
			 "the link below %s, %g GT/s x%u, carries %.0f Gb/s for ports of %g Gb/s%s",
			 link->bridge, link->gts, link->lanes,
			 floor(weir_pcie_bps(link->gts, link->lanes) / 1e9),
			 load_bps(survey, link) / 1e9, advice ?: "");
}

static void check_numa(struct weir_survey *survey, unsigned int index)
{
	const struct weir_survey_port *port = &survey->ports[index];
	const struct weir_check_subject subject = {"numa", port->nic};

	if (survey->machine.node_count < 2 || survey->worker_count < survey->port_count)
		return;
	if (port->node->id < 0) {
		weir_survey_find(
			survey, subject, WEIR_FINDING_WARN, NULL,
			"the firmware does not say which NUMA node it is on, so its worker "
			"and memory may be on another");
	} else if (!CPU_ISSET(survey->workers[index], &port->node->cpus)) {
		weir_survey_find(survey, subject, WEIR_FINDING_WARN, NULL,
				 "NUMA node %d has no core left for its worker; use fewer ports "
				 "there, or move the card",
				 port->node->id);
	} else {
		weir_survey_find(survey, subject, WEIR_FINDING_OK, NULL,
				 "it and its worker are both on NUMA node %d", port->node->id);
	}
}

/* A task on a core's other thread slows the worker as well, so whole cores are isolated. */
static void check_cores(struct weir_survey *survey)
{
	const struct weir_check_subject subject = {"cores", NULL};
	cpu_set_t wanted = survey->machine.isolated;

	if (survey->worker_count < survey->port_count)
		weir_survey_find(survey, subject, WEIR_FINDING_WARN, NULL,
				 "each port needs a core, and Linux needs one: that makes %u "
				 "cores, and there are %u",
				 survey->port_count + 1, survey->worker_count + 1);
	if (survey->worker_count == 0)
		return;
	for (unsigned int i = 0; i < survey->worker_count; i++) {
		const cpu_set_t core = weir_machine_core_of(&survey->machine, survey->workers[i]);

		CPU_OR(&wanted, &wanted, &core);
	}

	g_autofree char *list = weir_cpus_format(&wanted);
	g_autofree char *parameters =
		g_strdup_printf("isolcpus=%s nohz_full=%s rcu_nocbs=%s", list, list, list);
	g_autofree char *command = weir_survey_boot_command("cores", parameters);

	if (CPU_EQUAL(&wanted, &survey->machine.isolated))
		weir_survey_find(survey, subject, WEIR_FINDING_OK, NULL,
				 "each worker has an isolated core");
	else
		weir_survey_find(survey, subject, WEIR_FINDING_WARN, command,
				 "other tasks can stall the workers; to isolate their cores, run "
				 "this and reboot");
}

void weir_survey_check_placement(struct weir_survey *survey)
{
	check_huge_pages(survey);
	WEIR_FOR_EACH_PORT(port, survey)
		check_pcie(survey, port->nic);
	for (unsigned int i = 0; i < survey->port_count; i++)
		check_numa(survey, i);
	check_cores(survey);
}
