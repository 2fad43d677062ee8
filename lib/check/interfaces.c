/* SPDX-License-Identifier: BSD-3-Clause */
#include "check/interfaces.h"

#include <glib.h>

#include "routing/segments.h"
#include "spec/lag.h"
#include "spec/vxlan.h"

/* Sets a row of one of the description's tables, which is made when it gets its first. */
static void add_row(json_t *description, const char *table, const char *name, json_t *row)
{
	if (json_object_get(description, table) == NULL)
		json_object_set_new(description, table, json_object());
	json_object_set_new(json_object_get(description, table), name, row);
}

static void add_lag(json_t *description, const struct weir_lab *lab,
		    const struct weir_lag_spec *lag)
{
	const struct weir_port_spec *first = &lab->ports[lag->members[0]];
	g_autofree char *name = g_strdup_printf("%s.%s", lab->nodes[lag->node].name, lag->name);
	g_autoptr(GString) members = g_string_new(first->name);

	for (uint32_t i = 1; i < lag->member_count; i++)
		g_string_append_printf(members, ",%s", lab->ports[lag->members[i]].name);
	add_row(description, "lags", name,
		json_pack("{s:s, s:I, s:i, s:b}", "ports", members->str, "speed_bps",
			  (json_int_t)first->speed_bps * lag->member_count, "min_links",
			  (int)lag->min_links, "lacp", first->lacp.enabled));
}

static void add_tenant(json_t *description, const struct weir_lab *lab,
		       const uint32_t *tenant_ports, uint16_t number)
{
	const struct weir_tenant_spec *tenant = &lab->tenants[number - 1];
	int counts[] = {[WEIR_NODE_SWITCH] = 0, [WEIR_NODE_HOST] = 0};
	uint32_t last_node = UINT32_MAX;

	WEIR_FOR_EACH_TENANT_PORT(port, lab, tenant_ports, number) {
		const uint32_t node = lab->ports[port].node;

		counts[lab->nodes[node].kind] += node != last_node;
		last_node = node;
	}
	add_row(description, "tenants", tenant->name,
		json_pack("{s:i, s:i, s:i, s:i}", "vni", (int)tenant->vni, "layer",
			  (int)tenant->layer, "vteps", counts[WEIR_NODE_SWITCH], "hosts",
			  counts[WEIR_NODE_HOST]));
}

void weir_describe_interfaces(json_t *description, const struct weir_lab *lab)
{
	char ip[WEIR_IP_TEXT_BYTES], mac[WEIR_MAC_TEXT_BYTES];
	g_autofree uint32_t *tenant_ports = weir_list_tenant_ports(lab);

	for (uint32_t i = 0; i < lab->lag_count; i++)
		add_lag(description, lab, &lab->lags[i]);
	for (uint32_t i = 0; i < lab->tenant_count; i++)
		add_tenant(description, lab, tenant_ports, (uint16_t)(i + 1));
	for (uint32_t i = 0; i < lab->node_count; i++) {
		const struct weir_vtep_spec *vtep = weir_node_vtep(&lab->nodes[i]);

		if (vtep != NULL)
			add_row(description, "vteps", lab->nodes[i].name,
				json_pack("{s:s, s:s}", "ip", weir_ip_format(&vtep->source, ip),
					  "mac", weir_mac_format(vtep->router_mac, mac)));
	}
}
