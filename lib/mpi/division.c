/* SPDX-License-Identifier: BSD-3-Clause */
#include "mpi/division.h"

#include <glib.h>

#define UNDECIDED UINT32_MAX

/* Sets each host's head: the first host of its server, on the first plane. */
static void find_heads(uint32_t *heads, const struct weir_lab *lab)
{
	for (uint32_t i = 0; i < lab->node_count; i++) {
		const struct weir_node_spec *node = &lab->nodes[i];

		if (node->kind != WEIR_NODE_HOST) {
			heads[i] = UNDECIDED;
		} else if (!node->host.is_second_plane) {
			heads[i] = i - node->host.rail;
			if (node->host.second_plane_node != 0)
				heads[node->host.second_plane_node] = heads[i];
		}
	}
}

static int pin(uint32_t *owners, const uint32_t *heads, const struct weir_lab *lab,
	       uint32_t processes, struct weir_error *err)
{
	for (uint32_t i = 0; i < lab->node_count; i++) {
		const struct weir_node_spec *node = &lab->nodes[i];

		/* A real NIC's QP numbers would reach only the process that talks to its agent. */
		if (weir_node_is_peer(node))
			return WEIR_FAIL(
				err, ENOTSUP,
				"host %s is a peer, which works only with one generator process",
				node->name);
		if (node->kind != WEIR_NODE_HOST || node->host.process < 0)
			continue;

		const uint32_t process = (uint32_t)node->host.process;

		if (process >= processes)
			return WEIR_FAIL(err, EINVAL,
					 "hosts.%s.process is %u, and the processes are 0 to %u",
					 node->name, process, processes - 1);
		if (owners[heads[i]] != UNDECIDED && owners[heads[i]] != process)
			return WEIR_FAIL(
				err, EINVAL,
				"hosts.%s.process is %u, and another host of its server has "
				"%u; one process runs all of a server",
				node->name, process, owners[heads[i]]);
		owners[heads[i]] = process;
	}
	return 0;
}

static int assign_blocks(uint32_t *owners, const uint32_t *heads, const struct weir_lab *lab,
			 uint32_t processes, struct weir_error *err)
{
	uint64_t groups = 0, group = 0;

	for (uint32_t i = 0; i < lab->node_count; i++)
		groups += heads[i] == i;
	if (groups < processes)
		return WEIR_FAIL(
			err, EINVAL,
			"it has only %u hosts for %u processes, counting each server as one host",
			(unsigned int)groups, processes);
	for (uint32_t i = 0; i < lab->node_count && group < groups; i++) {
		if (heads[i] == i && owners[i] == UNDECIDED)
			owners[i] = (uint32_t)(group * processes / groups);
		group += heads[i] == i;
	}
	for (uint32_t i = 0; i < lab->node_count; i++) {
		if (heads[i] != UNDECIDED)
			owners[i] = owners[heads[i]];
	}
	return 0;
}

static int check(const uint32_t *owners, const struct weir_lab *lab, uint32_t processes,
		 struct weir_error *err)
{
	for (uint32_t process = 0; process < processes; process++) {
		uint32_t node = 0;

		while (node < lab->node_count && owners[node] != process)
			node++;
		if (node == lab->node_count)
			return WEIR_FAIL(err, EINVAL,
					 "the hosts' process keys leave process %u without a host",
					 process);
	}
	for (const struct weir_port_spec *port = lab->ports; port < lab->ports + lab->port_count;
	     port++) {
		if (port->peer == WEIR_NO_PORT || port->device != NULL)
			continue;

		const uint32_t near = port->node, far = lab->ports[port->peer].node;

		if (owners[near] != UNDECIDED && owners[far] != UNDECIDED &&
		    owners[near] != owners[far])
			return WEIR_FAIL(err, EINVAL,
					 "%s and %s are linked to each other, so they need one "
					 "process, or a device each",
					 lab->nodes[near].name, lab->nodes[far].name);
	}
	return 0;
}

int weir_divide_hosts(uint32_t *owners, const struct weir_lab *lab, uint32_t processes,
		      struct weir_error *err)
{
	uint32_t *heads = g_new0(uint32_t, lab->node_count);

	find_heads(heads, lab);
	for (uint32_t i = 0; i < lab->node_count; i++)
		owners[i] = UNDECIDED;

	int rc = pin(owners, heads, lab, processes, err);

	rc = rc ?: assign_blocks(owners, heads, lab, processes, err);
	rc = rc ?: check(owners, lab, processes, err);
	if (rc != 0)
		weir_error_prefix(err, "%s", lab->path);
	g_free(heads);
	return rc;
}
