/* SPDX-License-Identifier: BSD-3-Clause */
/* Joins ports into links, and makes the two ends of each agree. */
#include <stdlib.h>

#include "spec/lab_reader.h"
#include "spec/names.h"
#include "spec/spec.h"

static bool is_host(const struct weir_lab *lab, uint32_t port)
{
	return lab->nodes[lab->ports[port].node].kind == WEIR_NODE_HOST;
}

/* A value that one end gives holds for both. */
static int agree(const struct weir_lab_reader *reader, const char *key, const uint32_t ends[2],
		 uint64_t *near_value, uint64_t *far_value)
{
	const struct weir_setting *near = weir_port_given(reader, ends[0], key);
	const struct weir_setting *far = weir_port_given(reader, ends[1], key);
	char near_label[WEIR_PORT_LABEL_BYTES], far_label[WEIR_PORT_LABEL_BYTES];

	if (near == NULL)
		*near_value = *far_value;
	else if (far == NULL)
		*far_value = *near_value;
	else if (*near_value != *far_value)
		return WEIR_REFUSE(weir_setting_blame(near, far), reader->err,
				   "a link has one %s, but %s says %s and %s says %s", key,
				   weir_port_label(reader->lab, ends[0], near_label), near->text,
				   weir_port_label(reader->lab, ends[1], far_label), far->text);
	return 0;
}

/* `joined` is a forest over the nodes, in which those that can reach each other share a root. */
static uint32_t root_of(uint32_t *joined, uint32_t node)
{
	while (joined[node] != node)
		node = joined[node] = joined[joined[node]];
	return node;
}

static int join(const struct weir_lab_reader *reader, uint32_t *joined,
		const struct weir_setting *link, const uint32_t ends[2])
{
	const struct weir_lab *lab = reader->lab;
	struct weir_port_spec *near = &lab->ports[ends[0]], *far = &lab->ports[ends[1]];
	char label[WEIR_PORT_LABEL_BYTES], other[WEIR_PORT_LABEL_BYTES];

	if (near == far)
		return WEIR_REFUSE(link, reader->err, "a port cannot be linked to itself");
	for (unsigned int i = 0; i < 2; i++) {
		if (lab->ports[ends[i]].peer != WEIR_NO_PORT)
			return WEIR_REFUSE(link, reader->err, "%s is already linked to %s",
					   weir_port_label(lab, ends[i], label),
					   weir_port_label(lab, lab->ports[ends[i]].peer, other));
	}
	if (root_of(joined, near->node) == root_of(joined, far->node))
		return WEIR_REFUSE(
			link, reader->err,
			"this link closes a loop, and weir has no spanning tree to break it");
	joined[root_of(joined, near->node)] = root_of(joined, far->node);
	near->peer = ends[1];
	far->peer = ends[0];
	return agree(reader, "speed", ends, &near->speed_bps, &far->speed_bps)
		       ?: agree(reader, "delay", ends, &near->delay_ps, &far->delay_ps);
}

static int read_link(const struct weir_lab_reader *reader, uint32_t *joined, uint32_t port)
{
	const struct weir_setting *link = weir_port_given(reader, port, "link");
	uint32_t ends[2] = {port};

	if (link == NULL)
		return 0;
	if (link->text == NULL)
		return weir_setting_reject(link, reader->err, "\"SWITCH.PORT\" or a host's name");
	if (weir_lab_find_port(reader->lab, link->text, &ends[1], reader->err) < 0) {
		weir_setting_locate(link, reader->err);
		return -EINVAL;
	}
	/* Both ends may name each other. */
	return reader->lab->ports[port].peer == ends[1] ? 0 : join(reader, joined, link, ends);
}

static int finish_host(const struct weir_lab_reader *reader, uint32_t index)
{
	struct weir_port_spec *port = &reader->lab->ports[index];

	if (port->peer == WEIR_NO_PORT && port->device == NULL)
		return WEIR_REFUSE(reader->sources[index].node, reader->err,
				   "a host needs a link or a device");

	/* Only a tag can carry the priority to a port that trusts PCP. */
	const struct weir_port_spec *facing =
		port->peer != WEIR_NO_PORT ? &reader->lab->ports[port->peer] : port;

	if (facing->trust == WEIR_TRUST_PCP && weir_port_inherited(reader, index, "vlan") == NULL)
		port->vlan = 0;
	return 0;
}

int weir_read_links(const struct weir_lab_reader *reader)
{
	const struct weir_lab *lab = reader->lab;
	uint32_t *joined = calloc(lab->node_count, sizeof(*joined));
	int rc = 0;

	if (joined == NULL)
		return WEIR_NO_MEMORY(reader->err);
	for (uint32_t node = 0; node < lab->node_count; node++)
		joined[node] = node;
	for (uint32_t port = 0; rc == 0 && port < lab->port_count; port++)
		rc = read_link(reader, joined, port);
	for (uint32_t port = 0; rc == 0 && port < lab->port_count; port++)
		rc = is_host(lab, port) ? finish_host(reader, port) : 0;
	free(joined);
	return rc;
}
