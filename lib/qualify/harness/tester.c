/* SPDX-License-Identifier: BSD-3-Clause */
#include "qualify/harness/tester.h"

#include <glib.h>

#include "base/macros.h"
#include "host/stream.h"
#include "qualify/harness/fabric.h"
#include "spec/buffer_plan.h"
#include "spec/trim.h"

/* On the wall clock. Most stalls of a process are shorter than this. */
#define LIVE_SETTLE_PS (4 * WEIR_MS)
/* For what a device does beyond its stated latency, such as acting on a pause. */
#define DEVICE_MARGIN_PS (10 * WEIR_US)

int weir_tester_find_ports(struct weir_tester_setup *tester, struct weir_error *err)
{
	const struct weir_lab *lab = tester->lab;
	unsigned int switches = 0;

	tester->hosts = g_new0(uint32_t, lab->node_count);
	for (uint32_t i = 0; i < lab->port_count; i++) {
		if (lab->ports[i].macsec.enabled)
			return WEIR_FAIL(
				err, EINVAL,
				"%s: qualify's figures do not allow for MACsec's extra bytes, "
				"so it needs a lab without MACsec",
				lab->path);
	}
	for (uint32_t i = 0; i < lab->node_count; i++) {
		const struct weir_node_spec *node = &lab->nodes[i];
		const uint32_t peer = lab->ports[node->first_port].peer;

		if (node->kind == WEIR_NODE_SWITCH)
			switches++;
		else if (peer == WEIR_NO_PORT ||
			 lab->nodes[lab->ports[peer].node].kind != WEIR_NODE_SWITCH)
			return WEIR_FAIL(err, EINVAL,
					 "%s: host %s needs a link to the switch under test",
					 lab->path, node->name);
		else
			tester->hosts[tester->port_count++] = i;
	}
	if (tester->port_count < 2)
		return WEIR_FAIL(err, EINVAL,
				 "%s: qualify needs a switch with at least two hosts linked to it",
				 lab->path);
	if (switches > 1)
		weir_fabric_describe(tester);
	tester->dut = &lab->nodes[weir_edge_switch(lab, tester->hosts[0])];
	return 0;
}

void weir_tester_free(struct weir_tester_setup *tester)
{
	weir_testbed_close(tester->testbed);
	weir_fabric_free(tester->fabric);
	g_free(tester->hosts);
}

struct weir_tester_setup weir_tester_subset(struct weir_tester_setup *parent, uint32_t *hosts,
					    unsigned int count)
{
	struct weir_tester_setup subset = *parent;

	subset.parent = parent;
	subset.hosts = hosts;
	subset.port_count = count;
	subset.used_ports = 0;
	return subset;
}

const char *weir_tester_name(const struct weir_tester_setup *tester, unsigned int port)
{
	return tester->lab->nodes[tester->hosts[port]].name;
}

const struct weir_port_spec *weir_tester_port(const struct weir_tester_setup *tester,
					      unsigned int port)
{
	return &tester->lab->ports[tester->lab->nodes[tester->hosts[port]].first_port];
}

const struct weir_port_spec *weir_dut_port(const struct weir_tester_setup *tester,
					   unsigned int port)
{
	return &tester->lab->ports[weir_tester_port(tester, port)->peer];
}

const char *weir_dut_port_name(const struct weir_tester_setup *tester, unsigned int port)
{
	return tester->fabric != NULL
		       ? tester->fabric->port_names[weir_tester_port(tester, port)->peer]
		       : weir_dut_port(tester, port)->name;
}

uint64_t weir_tester_speed_bps(const struct weir_tester_setup *tester, unsigned int port)
{
	return weir_tester_port(tester, port)->speed_bps;
}

uint64_t weir_tester_host_latency_ps(const struct weir_tester_setup *tester, unsigned int port)
{
	return tester->lab->nodes[tester->hosts[port]].latency_ps;
}

const struct weir_class_spec *weir_dut_class(const struct weir_tester_setup *tester,
					     unsigned int port, unsigned int priority)
{
	return &weir_port_classes(tester->lab, weir_tester_port(tester, port)->peer)[priority];
}

unsigned int weir_dut_lossless(const struct weir_tester_setup *tester, unsigned int port)
{
	return weir_port_lossless(tester->lab, weir_tester_port(tester, port)->peer);
}

bool weir_dut_obeys_pause(const struct weir_tester_setup *tester, unsigned int port,
			  unsigned int priority)
{
	return weir_dut_class(tester, port, priority)->lossless &&
	       weir_dut_port(tester, port)->obey_pfc;
}

uint32_t weir_tester_l2_bytes(const struct weir_tester_setup *tester, unsigned int port)
{
	return WEIR_ETHER_BYTES + (weir_tester_port(tester, port)->vlan >= 0 ? WEIR_VLAN_BYTES : 0);
}

uint32_t weir_tester_min_frame_bytes(const struct weir_tester_setup *tester, unsigned int port)
{
	const bool v4 = tester->lab->nodes[tester->hosts[port]].host.ip.version == 4;
	const uint32_t bytes = weir_tester_l2_bytes(tester, port) +
			       (v4 ? WEIR_IPV4_BYTES : WEIR_IPV6_BYTES) + WEIR_UDP_BYTES +
			       WEIR_STREAM_UDP_BYTES;

	return RTE_MAX(bytes, (uint32_t)WEIR_MIN_FRAME_BYTES);
}

static uint32_t link_mtu_bytes(const struct weir_tester_setup *tester, unsigned int port)
{
	return RTE_MIN(weir_tester_port(tester, port)->mtu_bytes,
		       weir_dut_port(tester, port)->mtu_bytes);
}

uint32_t weir_tester_max_frame_bytes(const struct weir_tester_setup *tester, unsigned int from,
				     unsigned int to)
{
	uint32_t bytes = RTE_MIN(link_mtu_bytes(tester, from), link_mtu_bytes(tester, to));

	if (weir_dut_port(tester, from)->node != weir_dut_port(tester, to)->node)
		bytes = RTE_MIN(bytes, tester->fabric->mtu_bytes);
	return RTE_MIN(weir_tester_l2_bytes(tester, from) + bytes, (uint32_t)WEIR_MAX_FRAME_BYTES);
}

bool weir_tester_can_send(const struct weir_tester_setup *tester, unsigned int priority)
{
	const bool has_dscp =
		tester->lab->dscp_priority[tester->lab->classes[priority].dscp] == priority;

	/* Only routers send in a class's further virtual channels. */
	if (tester->lab->classes[priority].is_further_channel)
		return false;
	for (unsigned int i = 0; i < tester->port_count; i++) {
		if (weir_dut_port(tester, i)->trust == WEIR_TRUST_PCP
			    ? weir_dut_class(tester, i, priority)->pcp_remapped
			    : !has_dscp)
			return false;
	}
	return true;
}

int weir_dut_lossy_priority(const struct weir_tester_setup *tester)
{
	int found = -1, least_flaws = INT_MAX;

	for (int p = 0; p < WEIR_PRIORITIES; p++) {
		const struct weir_class_spec *class = weir_dut_class(tester, 0, p);
		const int flaws = 2 * class->strict + class->trim.enabled;

		if (!tester->lab->classes[p].lossless && weir_tester_can_send(tester, p) &&
		    (flaws < least_flaws || (flaws == least_flaws && class->strict))) {
			found = p;
			least_flaws = flaws;
		}
	}
	return found;
}

unsigned int weir_dut_trimming(const struct weir_tester_setup *tester)
{
	unsigned int mask = 0;

	for (unsigned int port = 0; port < tester->port_count; port++)
		mask |= weir_port_trimming(tester->lab, weir_tester_port(tester, port)->peer);
	WEIR_FOR_EACH_BIT(p, mask) {
		if (!weir_tester_can_send(tester, p))
			mask &= ~(1U << p);
	}
	return mask;
}

uint64_t weir_dut_charge_bytes(const struct weir_tester_setup *tester, uint32_t frame_bytes)
{
	return weir_cells(&tester->dut->sw.buffer, frame_bytes) * tester->dut->sw.buffer.cell_bytes;
}

uint64_t weir_dut_shared_bytes(const struct weir_tester_setup *tester)
{
	return weir_buffer_plan(tester->lab, tester->dut).shared_cells *
	       tester->dut->sw.buffer.cell_bytes;
}

double weir_dut_alpha(const struct weir_tester_setup *tester, unsigned int port,
		      unsigned int priority)
{
	return weir_class_alpha(weir_dut_class(tester, port, priority), &tester->dut->sw.buffer);
}

uint64_t weir_dut_threshold_bytes(const struct weir_tester_setup *tester, unsigned int port,
				  unsigned int priority, unsigned int accounts)
{
	return weir_threshold_bytes(tester->lab, weir_tester_port(tester, port)->peer, priority,
				    accounts);
}

uint64_t weir_dut_headroom_bytes(const struct weir_tester_setup *tester, unsigned int port,
				 unsigned int priority)
{
	const struct weir_buffer_spec *buffer = &tester->dut->sw.buffer;
	const uint64_t bytes =
		weir_headroom_cells(tester->lab, weir_tester_port(tester, port)->peer, priority) *
		buffer->cell_bytes;

	return buffer->headroom_pool_bytes != 0 ? RTE_MIN(bytes, buffer->headroom_pool_bytes)
						: bytes;
}

uint64_t weir_dut_hold_limit_ps(const struct weir_tester_setup *tester)
{
	return tester->dut->sw.watchdog.enabled ? tester->dut->sw.watchdog.detect_ps / 2
						: WEIR_NEVER;
}

uint64_t weir_tester_pause_ps(const struct weir_tester_setup *tester, unsigned int port)
{
	return weir_pfc_quanta_to_ps(WEIR_PFC_MAX_QUANTA, weir_tester_speed_bps(tester, port));
}

uint64_t weir_tester_wire_ps(const struct weir_tester_setup *tester, unsigned int port,
			     uint32_t frame_bytes, uint64_t frames)
{
	return weir_bytes_to_ps(frames * weir_wire_bytes(frame_bytes),
				weir_tester_speed_bps(tester, port));
}

uint64_t weir_tester_stall_ps(const struct weir_tester_setup *tester)
{
	return tester->live ? (uint64_t)((double)LIVE_SETTLE_PS / tester->slowdown) : 0;
}

bool weir_tester_crosses_fabric(const struct weir_tester_setup *tester)
{
	for (unsigned int i = 1; tester->fabric != NULL && i < tester->port_count; i++) {
		if (weir_dut_port(tester, i)->node != weir_dut_port(tester, 0)->node)
			return true;
	}
	return false;
}

uint64_t weir_tester_settle_ps(const struct weir_tester_setup *tester)
{
	const uint64_t inner_ps =
		weir_tester_crosses_fabric(tester) ? tester->fabric->crossing_ps : 0;
	uint64_t link_ps = 0;

	for (unsigned int i = 0; i < tester->port_count; i++) {
		const struct weir_port_spec *port = weir_dut_port(tester, i);

		link_ps = RTE_MAX(
			link_ps,
			port->delay_ps + port->reaction_ps +
				weir_tester_host_latency_ps(tester, i) + port->impair.delay_ps +
				weir_tester_port(tester, i)->impair.delay_ps +
				weir_tester_wire_ps(tester, i, weir_port_max_frame_bytes(port), 1));
	}
	return 2 * (link_ps + tester->dut->latency_ps + inner_ps) + DEVICE_MARGIN_PS +
	       weir_tester_stall_ps(tester);
}
