/* SPDX-License-Identifier: BSD-3-Clause */
#include "ethdev/pci.h"

#include <glib.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "os/system.h"

#define NETWORK_CLASS 0x02

/* The last part of the target of one of the device's links, or "". */
static const char *link_name(const char *folder, const char *link, char target[PATH_MAX])
{
	char path[PATH_MAX + 32];

	snprintf(path, sizeof(path), "%s/%s", folder, link);

	ssize_t length = readlink(path, target, PATH_MAX - 1);

	target[length > 0 ? length : 0] = '\0';
	return basename(target);
}

/* Whether it is a bifurcated driver, beside which DPDK runs without unbinding the device. */
static bool shares_with_dpdk(const char *driver)
{
	static const char *const drivers[] = {"mlx5_core", "mlx4_core", "mana", NULL};

	return g_strv_contains(drivers, driver);
}

static int check_vfio(const char *folder, const char *address, struct weir_error *err)
{
	char target[PATH_MAX];
	char group[PATH_MAX];

	snprintf(group, sizeof(group), "/dev/vfio/%s", link_name(folder, "iommu_group", target));
	/* Without an IOMMU the group has another name, and DPDK explains any trouble. */
	if (access(group, R_OK | W_OK) != 0 && errno == EACCES)
		return WEIR_FAIL(
			err, EACCES,
			"no permission for the PCI device %s; run as root, or give this user "
			"%s and raise its limit on locked memory (ulimit -l)",
			address, group);
	return 0;
}

int weir_pci_check(const char *sysfs, const char *address, struct weir_error *err)
{
	char folder[PATH_MAX];
	char target[PATH_MAX];
	uint64_t class;

	snprintf(folder, sizeof(folder), "%s/%s", sysfs, address);
	if (!weir_system_read_number(&class, "", "%s/class", folder))
		return WEIR_FAIL(
			err, ENODEV,
			"this machine has no PCI device %s; dpdk-devbind.py --status lists "
			"its NICs, and weir sim runs the lab without any",
			address);
	if (class >> 16 != NETWORK_CLASS)
		return WEIR_FAIL(
			err, ENODEV,
			"the PCI device %s is not a NIC; dpdk-devbind.py --status lists them",
			address);

	const char *driver = link_name(folder, "driver", target);

	if (strcmp(driver, "vfio-pci") == 0)
		return check_vfio(folder, address, err);
	if (strcmp(driver, "igb_uio") == 0 || strcmp(driver, "uio_pci_generic") == 0) {
		if (geteuid() != 0)
			return WEIR_FAIL(err, EACCES,
					 "the PCI device %s is bound to %s, which needs root",
					 address, driver);
		return 0;
	}
	if (shares_with_dpdk(driver))
		return 0;
	return WEIR_FAIL(err, EBUSY,
			 "the PCI device %s is bound to %s%s; give it to DPDK with: "
			 "sudo weir-setup-nic %s" WEIR_SETUP_NIC_NOTE,
			 address, *driver != '\0' ? "the kernel driver " : "no driver", driver,
			 address);
}
