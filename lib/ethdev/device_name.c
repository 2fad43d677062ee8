/* SPDX-License-Identifier: BSD-3-Clause */
#include "ethdev/device_name.h"

#include <net/if.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rte_kvargs.h>
#include <rte_pci.h>

#define INTERFACE_PREFIX "iface:"
/* Kept free for weir_device_name_add(). */
#define OUR_ARGUMENT_BYTES 128

static int parse_interface(struct weir_device_name *name, const char *interface,
			   struct weir_error *err)
{
	const size_t length = strlen(interface);

	if (length == 0 || length >= IF_NAMESIZE || strpbrk(interface, ",=[]/: ") != NULL)
		return WEIR_FAIL(err, EINVAL, "\"%s\" is not the name of an interface", interface);
	name->kind = WEIR_DEVICE_INTERFACE;
	snprintf(name->dpdk, sizeof(name->dpdk), "net_af_packet_%s", interface);
	weir_device_name_add(name, "iface=%s", interface);
	return 0;
}

static int parse_arguments(struct weir_device_name *name, const char *text, struct weir_error *err)
{
	if (strlen(text) >= sizeof(name->arguments) - OUR_ARGUMENT_BYTES)
		return WEIR_FAIL(err, E2BIG, "the device's arguments are too long");

	struct rte_kvargs *list = rte_kvargs_parse(text, NULL);

	if (list == NULL)
		return WEIR_FAIL(err, EINVAL, "\"%s\" is not a list of KEY=VALUE", text);
	rte_kvargs_free(list);
	weir_device_name_add(name, "%s", text);
	return 0;
}

static bool parse_dpdk_name(struct weir_device_name *name, const char *text, size_t length)
{
	struct rte_pci_addr address;

	if (length >= sizeof(name->dpdk))
		return false;
	memcpy(name->dpdk, text, length);
	if (rte_pci_addr_parse(name->dpdk, &address) == 0) {
		name->kind = WEIR_DEVICE_PCI;
		rte_pci_device_name(&address, name->dpdk, sizeof(name->dpdk));
		return true;
	}
	name->kind = WEIR_DEVICE_VIRTUAL;
	return strncmp(text, "net_", 4) == 0 || strncmp(text, "virtio_user", 11) == 0;
}

int weir_device_name_parse(struct weir_device_name *name, const char *text, struct weir_error *err)
{
	const size_t length = strcspn(text, ",");

	memset(name, 0, sizeof(*name));
	if (strncmp(text, INTERFACE_PREFIX, strlen(INTERFACE_PREFIX)) == 0)
		return parse_interface(name, text + strlen(INTERFACE_PREFIX), err);
	if (!parse_dpdk_name(name, text, length))
		return WEIR_FAIL(
			err, EINVAL,
			"\"%s\" is not a device; write \"iface:NAME\" for a kernel interface, "
			"a PCI address such as \"0000:3b:00.0\", or a DPDK virtual device "
			"such as \"net_null0\"",
			text);
	return text[length] == '\0' ? 0 : parse_arguments(name, text + length + 1, err);
}

bool weir_device_name_get(const struct weir_device_name *name, const char *key, char *value,
			  size_t size)
{
	struct rte_kvargs *list = rte_kvargs_parse(name->arguments, NULL);
	bool found = false;

	value[0] = '\0';
	for (unsigned int i = 0; list != NULL && i < list->count; i++) {
		const struct rte_kvargs_pair *pair = &list->pairs[i];

		if (strcmp(pair->key, key) == 0) {
			snprintf(value, size, "%s", pair->value != NULL ? pair->value : "");
			found = true;
		}
	}
	rte_kvargs_free(list);
	return found;
}

unsigned long weir_device_name_number(const struct weir_device_name *name, const char *key,
				      unsigned long fallback)
{
	char value[32];

	if (!weir_device_name_get(name, key, value, sizeof(value)))
		return fallback;
	return strtoul(value, NULL, 0);
}

void weir_device_name_add(struct weir_device_name *name, const char *format, ...)
{
	size_t used = strlen(name->arguments);
	va_list args;

	if (used > 0 && name->arguments[used - 1] != ',')
		name->arguments[used++] = ',';
	va_start(args, format);
	vsnprintf(name->arguments + used, sizeof(name->arguments) - used, format, args);
	va_end(args);
}
