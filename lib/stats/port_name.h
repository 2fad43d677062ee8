/* SPDX-License-Identifier: BSD-3-Clause */
/* How results name a port. */
#pragma once

#include <jansson.h>

#include "spec/lab.h"

/* "NODE.PORT", or null for WEIR_NO_PORT. NULL without memory. */
static inline json_t *weir_port_name(const struct weir_lab *lab, uint32_t port)
{
	if (port == WEIR_NO_PORT)
		return json_null();
	return json_sprintf("%s.%s", lab->nodes[lab->ports[port].node].name, lab->ports[port].name);
}
