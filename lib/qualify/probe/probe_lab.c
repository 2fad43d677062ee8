/* SPDX-License-Identifier: BSD-3-Clause */
/* The lab that the self-test runs: the user's devices and classes, and nothing between them. */
#include "qualify/probe/probe_state.h"
#include "reader/loader.h"

static int choose_ports(struct weir_probe *probe, enum weir_node_kind kind)
{
	const struct weir_lab *lab = &probe->given->lab;

	for (const struct weir_port_spec *port = lab->ports; port < lab->ports + lab->port_count;
	     port++) {
		const struct weir_node_spec *node = &lab->nodes[port->node];

		if (port->device == NULL || node->kind != kind ||
		    (kind == WEIR_NODE_SWITCH && node->sw.external))
			continue;
		if (probe->port_count == WEIR_PROBE_PORTS)
			return WEIR_FAIL(probe->err, ENOSPC,
					 "%s: this build of DPDK allows %d devices in a process",
					 lab->path, WEIR_PROBE_PORTS);

		struct weir_probed_port *probed = &probe->ports[probe->port_count++];

		*probed = (struct weir_probed_port){
			.spec = port, .peer = -1, .latency_s = NAN, .held_bps = {NAN, NAN}};
		if (kind == WEIR_NODE_HOST)
			snprintf(probed->name, sizeof(probed->name), "%s", node->name);
		else
			snprintf(probed->name, sizeof(probed->name), "%s.%s", node->name,
				 port->name);
	}
	return 0;
}

/* A host for each port, on a switch that stands for the cables. */
static json_t *skeleton(unsigned int count)
{
	json_t *ports = json_object(), *hosts = json_object();

	for (unsigned int i = 0; i < count; i++) {
		char port[WEIR_NAME_BYTES], host[WEIR_NAME_BYTES];

		snprintf(port, sizeof(port), "p%u", i);
		snprintf(host, sizeof(host), "h%u", i);
		json_object_set_new(ports, port, json_object());
		json_object_set_new(
			hosts, host,
			json_pack("{s:s+, s:b}", "link", "cables.", port, "resolve", false));
	}
	return json_pack("{s:i, s:{s:{s:b, s:{s:b}, s:o}}, s:o}", "format", 1, "switches", "cables",
			 "external", true, "watchdog", "enabled", false, "ports", ports, "hosts",
			 hosts);
}

/* It keeps the user's names, for errors. Where the lab sends tags, it sends priority tags. */
static void copy_port(struct weir_lab *lab, struct weir_node_spec *host,
		      const struct weir_lab *given, const struct weir_port_spec *from)
{
	const struct weir_node_spec *node = &given->nodes[from->node];
	struct weir_port_spec *port = &lab->ports[host->first_port], *end = &lab->ports[port->peer];

	memcpy(host->name, node->name, sizeof(host->name));
	memcpy(port->name, from->name, sizeof(port->name));
	port->speed_bps = end->speed_bps = from->speed_bps;
	port->mtu_bytes = end->mtu_bytes = from->mtu_bytes;
	port->trust = end->trust = from->trust;
	port->pfc = from->pfc;
	port->nic = from->nic;
	if (from->trust == WEIR_TRUST_PCP || (node->kind == WEIR_NODE_HOST && from->vlan >= 0))
		port->vlan = 0;
	port->device = g_strdup(from->device);
}

int weir_probe_make_lab(struct weir_probe *probe, bool with_switches)
{
	const struct weir_lab *given = &probe->given->lab;
	struct weir_lab *lab = &probe->spec.lab;
	int rc = choose_ports(probe, WEIR_NODE_HOST);

	if (rc == 0 && (with_switches || probe->port_count == 0))
		rc = choose_ports(probe, WEIR_NODE_SWITCH);
	if (rc != 0)
		return rc;
	if (probe->port_count < 2)
		return WEIR_FAIL(probe->err, EINVAL,
				 "%s: probe needs two ports with a device, to cable to each other, "
				 "and the lab has %u",
				 given->path, probe->port_count);

	json_t *data = skeleton(probe->port_count);
	const struct weir_spec_source source = {.lab_path = given->path, .lab_data = data};

	rc = weir_spec_load(&probe->spec, &source, probe->err);
	json_decref(data);
	if (rc != 0)
		return rc;
	memcpy(lab->classes, given->classes, sizeof(lab->classes));
	memcpy(lab->dscp_priority, given->dscp_priority, sizeof(lab->dscp_priority));
	lab->tester = given->tester;
	/* The switch is the first node. */
	for (unsigned int i = 0; i < probe->port_count; i++)
		copy_port(lab, &lab->nodes[1 + i], given, probe->ports[i].spec);
	return 0;
}
