/* SPDX-License-Identifier: BSD-3-Clause */
/* Joins ports into links, and makes the two ends of each agree. */
#include <sys/param.h>

#include "reader/lab_reader.h"
#include "reader/names.h"
#include "routing/segments.h"
#include "spec/lag.h"
#include "spec/vxlan.h"

static bool is_host(const struct weir_lab *lab, uint32_t port)
{
	return lab->nodes[lab->ports[port].node].kind == WEIR_NODE_HOST;
}

static bool is_router(const struct weir_lab *lab, uint32_t port)
{
	return weir_node_is_router(&lab->nodes[lab->ports[port].node]);
}

static const struct weir_setting *given_link(const struct weir_lab_reader *reader, uint32_t port)
{
	return reader->sources[port].link ?: weir_port_given(reader, port, "link");
}

/* Gives both ends of a link the value that one states, and refuses two different ones. */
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
		return WEIR_REFUSE(
			weir_setting_blame(near, far), reader->err,
			"both ends of a link need the same %s, but %s says %s and %s says %s", key,
			weir_port_label(reader->lab, ends[0], near_label), near->text,
			weir_port_label(reader->lab, ends[1], far_label), far->text);
	return 0;
}

/* `joined` is a union-find forest, for finding loops: bridged nodes have the same root. */
static uint32_t root_of(uint32_t *joined, uint32_t node)
{
	while (joined[node] != node)
		node = joined[node] = joined[joined[node]];
	return node;
}

/* Whether a port's link, with any wires in it, is only a further member of a LAG. */
static bool is_further_member(const struct weir_lab *lab, uint32_t port)
{
	const uint32_t one_end = weir_port_far_end(lab, port);
	const uint32_t other_end = weir_port_far_end(lab, lab->ports[port].peer);
	const uint32_t end = MIN(one_end, other_end);

	return end != WEIR_NO_PORT && weir_port_interface(lab, end) != end;
}

/* What bridges a port's frames: its node, or after all nodes, its layer 2 tenant. */
static uint32_t bridge_of(const struct weir_lab *lab, uint32_t port)
{
	return weir_port_is_bridged_access(lab, port)
		       ? lab->node_count + lab->ports[port].tenant - 1
		       : lab->ports[port].node;
}

static bool is_routed(const struct weir_lab *lab, uint32_t port)
{
	return is_router(lab, port) && !weir_port_is_bridged_access(lab, port);
}

static int check_no_loop(const struct weir_lab_reader *reader, uint32_t *joined, uint32_t port)
{
	const struct weir_lab *lab = reader->lab;
	const struct weir_setting *link = given_link(reader, port);
	const uint32_t peer = lab->ports[port].peer;

	/* A link that both of its ends name is looked at from the first. */
	if (link == NULL || (peer < port && given_link(reader, peer) != NULL) ||
	    is_routed(lab, port) || is_routed(lab, peer) || is_further_member(lab, port))
		return 0;

	const uint32_t near = root_of(joined, bridge_of(lab, port));
	const uint32_t far = root_of(joined, bridge_of(lab, peer));

	if (near == far)
		return WEIR_REFUSE(
			link, reader->err,
			"this link closes a loop, and weir has no spanning tree to break "
			"it; make one of its switches a router, or put parallel links in "
			"a LAG");
	joined[near] = far;
	return 0;
}

int weir_check_no_loops(const struct weir_lab_reader *reader)
{
	const struct weir_lab *lab = reader->lab;
	uint32_t *joined = g_new(uint32_t, lab->node_count + lab->tenant_count);
	int rc = 0;

	for (uint32_t i = 0; i < lab->node_count + lab->tenant_count; i++)
		joined[i] = i;
	for (uint32_t port = 0; rc == 0 && port < lab->port_count; port++)
		rc = check_no_loop(reader, joined, port);
	g_free(joined);
	return rc;
}

static int join(const struct weir_lab_reader *reader, const struct weir_setting *link,
		const uint32_t ends[2])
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
	near->peer = ends[1];
	far->peer = ends[0];
	return agree(reader, "speed", ends, &near->speed_bps, &far->speed_bps)
		       ?: agree(reader, "delay", ends, &near->delay_ps, &far->delay_ps);
}

static int read_link(const struct weir_lab_reader *reader, uint32_t port)
{
	const struct weir_setting *link = given_link(reader, port);
	uint32_t ends[2] = {port};

	if (link == NULL)
		return 0;
	if (weir_read_port_name(reader->lab, link, "\"SWITCH.PORT\" or a host's name", &ends[1],
				reader->err) < 0)
		return -EINVAL;
	/* Both ends may name each other. */
	return reader->lab->ports[port].peer == ends[1] ? 0 : join(reader, link, ends);
}

/* The `vlan` of `defaults` is for hosts. */
static const struct weir_setting *given_tag(const struct weir_lab_reader *reader, uint32_t port)
{
	return is_host(reader->lab, port) ? weir_port_inherited(reader, port, "vlan")
					  : weir_port_given(reader, port, "vlan");
}

/* Sets the VLAN tag of a host's or a router's port. A router shares its tag with the far end. */
static int settle_tag(const struct weir_lab_reader *reader, uint32_t index)
{
	const struct weir_lab *lab = reader->lab;
	struct weir_port_spec *port = &lab->ports[index];
	uint32_t far = weir_port_far_end(lab, index);
	bool shared = far != WEIR_NO_PORT &&
		      (is_router(lab, far) || (is_router(lab, index) && is_host(lab, far)));
	const struct weir_setting *own = given_tag(reader, index);
	const struct weir_setting *other = shared ? given_tag(reader, far) : NULL;
	char label[WEIR_PORT_LABEL_BYTES], far_label[WEIR_PORT_LABEL_BYTES];

	if (other != NULL && (own == NULL || own->parent == reader->defaults)) {
		port->vlan = lab->ports[far].vlan;
	} else if (other != NULL && other->parent != reader->defaults) {
		if (MAX(port->vlan, 0) != MAX(lab->ports[far].vlan, 0))
			return WEIR_REFUSE(weir_setting_blame(own, other), reader->err,
					   "both ends of a router's link need the same vlan, but "
					   "%s says %s and %s says %s",
					   weir_port_label(lab, index, label), own->text,
					   weir_port_label(lab, far, far_label), other->text);
	} else if (own == NULL) {
		/* Only a tag can carry the priority to a port that trusts PCP. */
		uint32_t facing = port->peer != WEIR_NO_PORT ? port->peer : index;

		if (lab->ports[facing].trust == WEIR_TRUST_PCP ||
		    (is_router(lab, index) && port->trust == WEIR_TRUST_PCP))
			port->vlan = 0;
	}
	return 0;
}

static int finish_port(const struct weir_lab_reader *reader, uint32_t index)
{
	const struct weir_lab *lab = reader->lab;
	const struct weir_port_spec *port = &lab->ports[index];

	if (is_host(lab, index) && port->peer == WEIR_NO_PORT && port->device == NULL &&
	    !weir_node_is_peer(&lab->nodes[port->node]))
		return WEIR_REFUSE(reader->sources[index].node, reader->err,
				   "a host needs a link or a device");
	return is_host(lab, index) || is_router(lab, index) ? settle_tag(reader, index) : 0;
}

int weir_read_links(const struct weir_lab_reader *reader)
{
	const struct weir_lab *lab = reader->lab;
	int rc = 0;

	for (uint32_t port = 0; rc == 0 && port < lab->port_count; port++)
		rc = read_link(reader, port);
	rc = rc ?: weir_read_lags(reader);
	for (uint32_t port = 0; rc == 0 && port < lab->port_count; port++)
		rc = finish_port(reader, port);
	return rc;
}
