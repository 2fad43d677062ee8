/* SPDX-License-Identifier: BSD-3-Clause */
/* Whether DPDK can take each port: its driver, its firmware package, the IOMMU and its binding. */
#include <string.h>

#include "machine/ddp.h"
#include "machine/pmds.h"
#include "machine/sysfs.h"
#include "survey/state.h"

static void check_count(struct weir_survey *survey)
{
	const struct weir_check_subject subject = {"ports", NULL};

	if (survey->port_count == 0)
		weir_survey_find(survey, subject, WEIR_FINDING_FAIL, NULL,
				 "%s; weir sim and weir run need none",
				 survey->machine.nic_count == 0 ? "this machine has no PCI NIC"
								: "no NIC is free for DPDK");
	else if (survey->port_count == 1)
		weir_survey_find(survey, subject, WEIR_FINDING_WARN, NULL,
				 "there is only one, and the self-test needs two");
	WEIR_FOR_EACH_PORT(port, survey)
		if (port->is_speed_guessed)
			weir_survey_find(survey, (struct weir_check_subject){"speed", port->nic},
					 WEIR_FINDING_WARN, NULL,
					 "Linux shows no link, so the lab's %gG is a guess",
					 (double)port->speed_bps / 1e9);
}

static const char *pmd_of(const struct weir_survey *survey, const struct weir_pci_nic *nic)
{
	return weir_pmds_find(survey->machine.pmds, nic->vendor, nic->device);
}

static void check_driver(struct weir_survey *survey, const struct weir_pci_nic *nic)
{
	const struct weir_check_subject subject = {"driver", nic};

	if (pmd_of(survey, nic) != NULL) {
		weir_survey_find(survey, subject, WEIR_FINDING_OK, NULL, "DPDK has %s",
				 pmd_of(survey, nic));
		return;
	}

	g_autofree char *package = weir_pmd_package(nic->model->pmd);
	g_autofree char *command = g_strconcat("sudo apt install ", package, NULL);

	weir_survey_find(survey, subject, WEIR_FINDING_FAIL, command,
			 "DPDK's %s driver is not installed", nic->model->pmd);
}

static void check_firmware(struct weir_survey *survey, const struct weir_pci_nic *nic)
{
	const struct weir_check_subject subject = {"firmware", nic};
	const char *pmd = pmd_of(survey, nic);

	if (pmd != NULL ? strcmp(pmd, WEIR_DDP_PMD) != 0 : strcmp(nic->model->pmd, "ice") != 0)
		return;

	const struct weir_ddp ddp = weir_ddp_find(survey->machine.root);

	if (*ddp.file != '\0')
		weir_survey_find(survey, subject, WEIR_FINDING_OK, NULL, "the DDP package is %s",
				 ddp.file);
	else
		weir_survey_find(survey, subject, WEIR_FINDING_FAIL, ddp.command, "%s", ddp.fault);
}

/* The firmware describes an IOMMU that is on in an ACPI table: DMAR for Intel, IVRS for AMD. */
static void explain_missing_iommu(struct weir_survey *survey, struct weir_check_subject subject)
{
	const char *root = survey->machine.root;
	const bool is_intel = weir_sysfs_exists("%s/sys/firmware/acpi/tables/DMAR", root);

	if (is_intel || weir_sysfs_exists("%s/sys/firmware/acpi/tables/IVRS", root)) {
		g_autofree char *command = weir_survey_boot_command(
			"iommu", is_intel ? "intel_iommu=on iommu=pt" : "iommu=pt");

		weir_survey_find(survey, subject, WEIR_FINDING_FAIL, command,
				 "the kernel does not use the IOMMU; take away any boot parameter "
				 "that turns it off, run this, and reboot");
	} else {
		weir_survey_find(survey, subject, WEIR_FINDING_FAIL, NULL,
				 "there is no IOMMU; turn on VT-d or AMD-Vi in the firmware's "
				 "set-up, or give the virtual machine one");
	}
}

/* A device in the NIC's IOMMU group that cannot be bound to vfio-pci with it, or NULL. */
static const char *immovable_blocker(const struct weir_survey *survey,
				     const struct weir_pci_nic *nic)
{
	for (char **address = nic->group_blockers; *address != NULL; address++) {
		const struct weir_pci_nic *other =
			weir_machine_find_nic(&survey->machine, *address);

		if (other == NULL || other->in_use != NULL || weir_survey_keeps_driver(other))
			return *address;
	}
	return NULL;
}

static void check_iommu(struct weir_survey *survey, const struct weir_pci_nic *nic)
{
	const struct weir_check_subject subject = {"iommu", nic};
	const char *blocker = immovable_blocker(survey, nic);

	if (weir_survey_keeps_driver(nic))
		return;
	if (nic->binding == WEIR_BOUND_TO_UIO || nic->is_unprotected)
		weir_survey_find(survey, subject, WEIR_FINDING_WARN, NULL,
				 "it is bound without an IOMMU, so it can reach all memory");
	else if (*nic->iommu_group == '\0')
		explain_missing_iommu(survey, subject);
	else if (blocker != NULL)
		weir_survey_find(survey, subject, WEIR_FINDING_FAIL, NULL,
				 "its IOMMU group also has %s, which Linux needs; move the card to "
				 "another slot, or turn on ACS in the firmware's set-up",
				 blocker);
	else
		weir_survey_find(survey, subject, WEIR_FINDING_OK, NULL,
				 "its IOMMU group has nothing that Linux needs");
}

static void check_kernel_driver(struct weir_survey *survey, const struct weir_pci_nic *nic)
{
	const struct weir_check_subject subject = {"binding", nic};
	g_autofree char *rebind = g_strdup_printf(
		"sudo modprobe mlx5_core && echo mlx5_core | sudo tee " WEIR_PCI_SYSFS
		"/%s/driver_override && echo %s | sudo tee %s%s%s/sys/bus/pci/drivers_probe",
		nic->address, nic->address, *nic->driver != '\0' ? "/sys/bus/pci/drivers/" : "",
		nic->driver, *nic->driver != '\0' ? "/unbind " : "");

	if (nic->binding != WEIR_BOUND_BESIDE_KERNEL)
		weir_survey_find(
			survey, subject, WEIR_FINDING_FAIL, rebind,
			"DPDK reaches it through mlx5_core, but it is not bound to that driver");
	else if (!nic->has_verbs) {
		g_autofree char *load =
			g_strdup_printf("sudo modprobe -a ib_uverbs %.4s_ib", nic->driver);

		weir_survey_find(survey, subject, WEIR_FINDING_FAIL, load,
				 "it has no verbs device, through which DPDK reaches it");
	} else
		weir_survey_find(survey, subject, WEIR_FINDING_OK, NULL, "DPDK runs beside %s",
				 nic->driver);
}

/* VFIO takes a whole IOMMU group, so that includes the free NICs that share one with a port. */
static bool must_be_bound(const struct weir_survey *survey, const struct weir_pci_nic *nic)
{
	WEIR_FOR_EACH_PORT(port, survey) {
		const struct weir_pci_nic *own = port->nic;

		if (weir_survey_keeps_driver(own) || own->binding == WEIR_BOUND_TO_UIO ||
		    immovable_blocker(survey, own) != NULL)
			continue;
		if (own == nic ? nic->binding != WEIR_BOUND_TO_VFIO
			       : g_strv_contains((const char *const *)own->group_blockers,
						 nic->address))
			return true;
	}
	return false;
}

/* weir-setup-nic refuses an interface that is up. */
static void append_link_down(GString *command, const struct weir_pci_nic *nic)
{
	for (char **name = nic->interfaces; nic->is_up && *name != NULL; name++) {
		if (weir_survey_may_name(*name))
			g_string_append_printf(command, "sudo ip link set %s down && ", *name);
		else
			g_string_append_printf(command,
					       "sudo ip link set \"$(ls " WEIR_PCI_SYSFS
					       "/%s/net)\" down && ",
					       nic->address);
	}
}

static void check_bindings(struct weir_survey *survey)
{
	const struct weir_machine *machine = &survey->machine;
	const struct weir_pci_nic *const end = machine->nics + machine->nic_count;
	g_autoptr(GString) command = g_string_new("");
	g_autoptr(GString) addresses = g_string_new("");

	for (const struct weir_pci_nic *nic = machine->nics; nic < end; nic++) {
		if (!must_be_bound(survey, nic))
			continue;
		append_link_down(command, nic);
		g_string_append_printf(addresses, " %s", nic->address);
	}
	g_string_append_printf(command, "sudo weir-setup-nic%s", addresses->str);
	for (const struct weir_pci_nic *nic = machine->nics; nic < end; nic++) {
		const struct weir_check_subject subject = {"binding", nic};
		const bool is_port = weir_survey_port_of(survey, nic) != NULL;

		if (must_be_bound(survey, nic))
			weir_survey_find(survey, subject, WEIR_FINDING_FAIL, command->str, "%s",
					 is_port ? "it is not bound to vfio-pci"
						 : "it is in a port's IOMMU group, so it must be "
						   "bound to vfio-pci too");
		else if (is_port && weir_survey_keeps_driver(nic))
			check_kernel_driver(survey, nic);
		else if (is_port && immovable_blocker(survey, nic) == NULL)
			weir_survey_find(survey, subject, WEIR_FINDING_OK, NULL,
					 "it is bound to %s", nic->driver);
	}
}

void weir_survey_check_nics(struct weir_survey *survey)
{
	check_count(survey);
	WEIR_FOR_EACH_PORT(port, survey)
		check_driver(survey, port->nic);
	WEIR_FOR_EACH_PORT(port, survey)
		check_firmware(survey, port->nic);
	WEIR_FOR_EACH_PORT(port, survey)
		check_iommu(survey, port->nic);
	check_bindings(survey);
}
