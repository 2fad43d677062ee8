/* SPDX-License-Identifier: BSD-3-Clause */
/* What the `device` of a port means. Needs no running EAL. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

enum weir_device_kind {
	WEIR_DEVICE_INTERFACE,
	WEIR_DEVICE_PCI,
	WEIR_DEVICE_VIRTUAL,
};

struct weir_device_name {
	enum weir_device_kind kind;
	/* What DPDK calls it: a PCI address in full, or a driver's name with a suffix. */
	char dpdk[64];
	/* For its driver, as "key=value,...". May be empty. */
	char arguments[2 * PATH_MAX];
};

int weir_device_name_parse(struct weir_device_name *name, const char *text, struct weir_error *err);

/* Copies the value of the last argument called `key`. False, leaving "", if there is none. */
bool weir_device_name_get(const struct weir_device_name *name, const char *key, char *value,
			  size_t size);
/* The same for a number. */
unsigned long weir_device_name_number(const struct weir_device_name *name, const char *key,
				      unsigned long fallback);
/* Adds arguments, which override earlier ones with the same keys. */
void weir_device_name_add(struct weir_device_name *name, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
