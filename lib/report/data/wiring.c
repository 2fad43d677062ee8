/* SPDX-License-Identifier: BSD-3-Clause */
/* A lab's nodes and links, for the map and for the table of a qualification. */
#include "report/data/page_data.h"
#include "result/put.h"
#include "stats/port_name.h"
#include "text/json_text.h"

#define BPS_PER_MBPS 1e6

json_t *weir_wiring_json(const struct weir_lab *lab)
{
	json_t *nodes = json_array(), *names = json_array();
	json_t *peers = json_array(), *speeds = json_array();

	for (const struct weir_node_spec *node = lab->nodes; node < lab->nodes + lab->node_count;
	     node++)
		json_array_append_new(nodes, json_pack("[s, i, i]", node->name,
						       node->kind == WEIR_NODE_SWITCH,
						       (int)node->port_count));
	for (const struct weir_port_spec *port = lab->ports; port < lab->ports + lab->port_count;
	     port++) {
		json_array_append_new(names, json_string(port->name));
		json_array_append_new(
			peers,
			json_integer(port->peer != WEIR_NO_PORT ? (json_int_t)port->peer : -1));
		json_array_append_new(speeds, json_real((double)port->speed_bps / BPS_PER_MBPS));
	}
	return json_pack("{s:o, s:o, s:o, s:o}", "nodes", nodes, "ports", names, "peers", peers,
			 "speeds_mbps", speeds);
}

/* Switches come before hosts, so a link's first port is a switch's if it has one. */
json_t *weir_links_json(const struct weir_lab *lab)
{
	json_t *links = json_array();

	for (uint32_t i = 0; i < lab->port_count; i++) {
		const struct weir_port_spec *port = &lab->ports[i];
		const bool has_peer = port->peer != WEIR_NO_PORT;
		const char *device = has_peer ? lab->ports[port->peer].device : port->device;

		if (has_peer ? port->peer < i : device == NULL)
			continue;
		json_array_append_new(
			links,
			json_pack("{s:o, s:o*, s:I, s:i, s:o*}", "port", weir_port_name(lab, i),
				  "to", has_peer ? weir_port_name(lab, port->peer) : NULL,
				  "speed_bps", (json_int_t)port->speed_bps, "mtu_bytes",
				  (int)port->mtu_bytes, "device",
				  device != NULL ? weir_json_text("%s", device) : NULL));
	}
	return links;
}
