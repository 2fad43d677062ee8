/* SPDX-License-Identifier: BSD-3-Clause */
#include "routing/segments.h"

#include <glib.h>
#include <stdlib.h>

#include "spec/lag.h"
#include "spec/prefix.h"
#include "spec/vxlan.h"

#define NO_VLAN (-1)

/* A port, and a VLAN of its node. A host or a router port has one only: its tag, or else 0. */
struct vlan_port {
	uint32_t port;
	int vlan;
};

struct flood {
	const struct weir_lab *lab;
	const bool *down;
	struct weir_segments *segments;
	struct weir_segment *segment;
	/* Where it has entered a bridge or a layer 2 tenant, and not gone on yet. None is in a
	 * loop. */
	struct vlan_port *pending;
	uint32_t pending_count;
	uint32_t *tenant_ports;
};

static bool has_mode(const struct weir_lab *lab, uint32_t port, enum weir_switch_mode mode)
{
	const struct weir_node_spec *node = &lab->nodes[lab->ports[port].node];

	return node->kind == WEIR_NODE_SWITCH && node->sw.mode == mode;
}

/* Follows a frame through any switches in wire mode, and returns the last port that sends it. */
static uint32_t last_exit(const struct weir_lab *lab, const bool *down, uint32_t port)
{
	/* A ring of wires is refused only after its links have been looked at. */
	for (uint32_t wires = 0;; wires++) {
		uint32_t peer = lab->ports[port].peer;

		if (peer == WEIR_NO_PORT || wires == lab->node_count ||
		    (down != NULL && down[port]) || !has_mode(lab, peer, WEIR_MODE_WIRE))
			return port;

		uint32_t first = lab->nodes[lab->ports[peer].node].first_port;

		port = peer == first ? first + 1 : first;
	}
}

uint32_t weir_port_far_end(const struct weir_lab *lab, uint32_t port)
{
	return lab->ports[last_exit(lab, NULL, port)].peer;
}

/* The VLAN in which port `to` puts a frame sent by `from`, or NO_VLAN if it drops the frame. */
static int vlan_across(const struct weir_lab *lab, struct vlan_port from, uint32_t to)
{
	const struct weir_port_spec *port = &lab->ports[to];
	bool untagged = has_mode(lab, from.port, WEIR_MODE_BRIDGE) &&
			from.vlan == lab->ports[from.port].vlan;
	int tag = untagged ? 0 : from.vlan;

	if (tag == 0 || tag == port->vlan)
		return MAX(port->vlan, 0);
	return has_mode(lab, to, WEIR_MODE_BRIDGE) && weir_port_trunks(port, tag) ? tag : NO_VLAN;
}

static void claim(struct flood *flood, uint32_t port)
{
	WEIR_FOR_EACH_LAG_MEMBER(member, flood->lab, port)
		flood->segments->of_port[member] = flood->segment - flood->segments->at;
}

static void add_member(struct flood *flood, uint32_t port)
{
	struct weir_segment *segment = flood->segment;

	claim(flood, port);
	segment->members[segment->member_count++] = port;
	segment->router_count += has_mode(flood->lab, port, WEIR_MODE_ROUTER);
}

/* As last_exit(), from any member of the port's LAG whose link is up; or else WEIR_NO_PORT. */
static uint32_t live_exit(const struct flood *flood, uint32_t port)
{
	WEIR_FOR_EACH_LAG_MEMBER(member, flood->lab, port) {
		const uint32_t last = last_exit(flood->lab, flood->down, member);

		if (flood->down == NULL || !flood->down[last])
			return last;
	}
	return WEIR_NO_PORT;
}

static void leave_by(struct flood *flood, struct vlan_port near)
{
	const struct weir_lab *lab = flood->lab;
	const uint32_t last = live_exit(flood, near.port);

	if (last == WEIR_NO_PORT)
		return;

	const struct weir_port_spec *port = &lab->ports[last];
	const struct weir_node_spec *node = &lab->nodes[port->node];

	if (port->peer == WEIR_NO_PORT) {
		flood->segment->open |= port->device != NULL || weir_node_is_peer(node) ||
					(node->kind == WEIR_NODE_SWITCH && node->sw.external);
		return;
	}

	struct vlan_port far = {weir_port_interface(lab, port->peer),
				vlan_across(lab, near, port->peer)};

	/* Frames that pass one way only are of no use to ARP or to a transport. */
	if (far.vlan == NO_VLAN || vlan_across(lab, far, near.port) != near.vlan)
		return;
	if (has_mode(lab, far.port, WEIR_MODE_BRIDGE) || weir_port_is_bridged_access(lab, far.port))
		flood->pending[flood->pending_count++] = far;
	else
		add_member(flood, far.port);
}

static int compare_ports(const void *left, const void *right)
{
	const uint32_t *a = left, *b = right;

	return (*a > *b) - (*a < *b);
}

static void cross_bridge(struct flood *flood, struct vlan_port entry)
{
	const struct weir_lab *lab = flood->lab;
	const struct weir_node_spec *bridge = &lab->nodes[lab->ports[entry.port].node];

	for (uint32_t i = bridge->first_port; i < bridge->first_port + bridge->port_count; i++) {
		if (i != entry.port && weir_port_interface(lab, i) == i &&
		    (lab->ports[i].vlan == entry.vlan ||
		     weir_port_trunks(&lab->ports[i], entry.vlan)))
			leave_by(flood, (struct vlan_port){i, entry.vlan});
	}
}

/* A layer 2 tenant is one bridge, whose ports are on all its VTEPs. `entry` may be WEIR_NO_PORT. */
static void cross_tenant(struct flood *flood, uint16_t tenant, uint32_t entry)
{
	const struct weir_lab *lab = flood->lab;

	flood->segment->open |= lab->tenants[tenant - 1].is_open;
	WEIR_FOR_EACH_TENANT_PORT(i, lab, flood->tenant_ports, tenant) {
		if (!weir_port_is_access(lab, i) || weir_port_interface(lab, i) != i)
			continue;
		claim(flood, i);
		if (i != entry)
			leave_by(flood, (struct vlan_port){i, MAX(lab->ports[i].vlan, 0)});
	}
}

static void flood_from(struct flood *flood, uint32_t start)
{
	const struct weir_lab *lab = flood->lab;

	if (weir_port_is_bridged_access(lab, start)) {
		cross_tenant(flood, lab->ports[start].tenant, WEIR_NO_PORT);
	} else {
		add_member(flood, start);
		leave_by(flood, (struct vlan_port){start, MAX(lab->ports[start].vlan, 0)});
	}
	while (flood->pending_count > 0) {
		const struct vlan_port entry = flood->pending[--flood->pending_count];

		if (weir_port_is_bridged_access(lab, entry.port))
			cross_tenant(flood, lab->ports[entry.port].tenant, entry.port);
		else
			cross_bridge(flood, entry);
	}
	qsort(flood->segment->members, flood->segment->member_count, sizeof(uint32_t),
	      compare_ports);
}

uint32_t *weir_list_tenant_ports(const struct weir_lab *lab)
{
	uint32_t *lists = g_new(uint32_t, lab->port_count + 1 + lab->tenant_count);
	uint32_t *firsts = lists + lab->port_count;

	for (uint32_t tenant = 0; tenant <= lab->tenant_count; tenant++)
		firsts[tenant] = WEIR_NO_PORT;
	for (uint32_t port = lab->port_count; port-- > 0;) {
		lists[port] = firsts[lab->ports[port].tenant];
		firsts[lab->ports[port].tenant] = port;
	}
	return lists;
}

void weir_segments_find(const struct weir_lab *lab, const bool *down,
			struct weir_segments *segments)
{
	struct flood flood = {lab, down, segments,
			      .pending =
				      g_new(struct vlan_port, lab->node_count + lab->tenant_count),
			      .tenant_ports = weir_list_tenant_ports(lab)};

	*segments = (struct weir_segments){
		.at = g_new0(struct weir_segment, lab->port_count),
		.of_port = g_new(uint32_t, lab->port_count),
		.members = g_new0(uint32_t, lab->port_count),
	};

	for (uint32_t port = 0; port < lab->port_count; port++)
		segments->of_port[port] = WEIR_NO_SEGMENT;
	for (uint32_t port = 0, used = 0; port < lab->port_count; port++) {
		if (segments->of_port[port] != WEIR_NO_SEGMENT ||
		    has_mode(lab, port, WEIR_MODE_BRIDGE) || has_mode(lab, port, WEIR_MODE_WIRE))
			continue;
		flood.segment = &segments->at[segments->count++];
		flood.segment->members = segments->members + used;
		flood_from(&flood, port);
		used += flood.segment->member_count;
	}
	free(flood.pending);
	free(flood.tenant_ports);
}

void weir_segments_free(struct weir_segments *segments)
{
	free(segments->at);
	free(segments->of_port);
	free(segments->members);
	*segments = (struct weir_segments){0};
}

uint32_t weir_segment_owner(const struct weir_lab *lab, const struct weir_segment *segment,
			    const struct weir_ip *ip)
{
	for (uint32_t i = 0; i < segment->member_count; i++) {
		uint32_t port = segment->members[i];
		struct weir_prefix first = weir_port_address(lab, port, ip->version);
		const struct weir_ip link_local = weir_ip_link_local(lab->ports[port].mac);

		if ((uint64_t)weir_ip_offset(&first.ip, ip) < weir_port_endpoints(lab, port) ||
		    (i < segment->router_count && weir_ip_equal(&link_local, ip)))
			return port;
	}
	return WEIR_NO_PORT;
}

struct weir_ip weir_next_hop_address(const struct weir_lab *lab, uint32_t port,
				     unsigned int version)
{
	return lab->ports[port].is_unnumbered ? weir_ip_link_local(lab->ports[port].mac)
					      : weir_port_address(lab, port, version).ip;
}
