/* SPDX-License-Identifier: BSD-3-Clause */
/* Whether DPDK can drive a PCI device, found out from sysfs before the EAL starts. */
#pragma once

#include "base/error.h"

#define WEIR_PCI_SYSFS "/sys/bus/pci/devices"

/* `address` is in full, as "0000:3b:00.0". The error says what to do about it. */
int weir_pci_check(const char *sysfs, const char *address, struct weir_error *err);
