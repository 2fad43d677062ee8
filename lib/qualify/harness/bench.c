/* SPDX-License-Identifier: BSD-3-Clause */
#include "qualify/harness/bench.h"

#include <glib.h>

#include "host/stream.h"
#include "spec/buffer_plan.h"

/* On the wall clock. Most stalls of a process are shorter than this. */
#define LIVE_SETTLE_PS (4 * WEIR_MS)
/* For what a device does beyond its stated latency, such as acting on a pause. */
#define DEVICE_MARGIN_PS (10 * WEIR_US)

int weir_bench_find_ports(struct weir_bench *bench, struct weir_error *err)
{
	const struct weir_lab *lab = bench->lab;

	bench->hosts = g_new0(uint32_t, lab->node_count);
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

		if (node->kind == WEIR_NODE_SWITCH && bench->dut != NULL)
			return WEIR_FAIL(
				err, EINVAL,
				"%s: qualify tests one switch, and the lab has both %s and %s",
				lab->path, bench->dut->name, node->name);
		if (node->kind == WEIR_NODE_SWITCH)
			bench->dut = node;
		else if (peer == WEIR_NO_PORT ||
			 lab->nodes[lab->ports[peer].node].kind != WEIR_NODE_SWITCH)
			return WEIR_FAIL(err, EINVAL,
					 "%s: host %s needs a link to the switch under test",
					 lab->path, node->name);
		else
			bench->hosts[bench->port_count++] = i;
	}
	if (bench->port_count < 2)
		return WEIR_FAIL(err, EINVAL,
				 "%s: qualify needs a switch with at least two hosts linked to it",
				 lab->path);
	return 0;
}

void weir_bench_free(struct weir_bench *bench)
{
	weir_testbed_close(bench->testbed);
	g_free(bench->hosts);
}

struct weir_bench weir_bench_view(struct weir_bench *whole, uint32_t *hosts, unsigned int count)
{
	struct weir_bench view = *whole;

	view.whole = whole;
	view.hosts = hosts;
	view.port_count = count;
	view.used_ports = 0;
	return view;
}

const char *weir_bench_name(const struct weir_bench *bench, unsigned int port)
{
	return bench->lab->nodes[bench->hosts[port]].name;
}

const struct weir_port_spec *weir_bench_tester_port(const struct weir_bench *bench,
						    unsigned int port)
{
	return &bench->lab->ports[bench->lab->nodes[bench->hosts[port]].first_port];
}

const struct weir_port_spec *weir_bench_dut_port(const struct weir_bench *bench, unsigned int port)
{
	return &bench->lab->ports[weir_bench_tester_port(bench, port)->peer];
}

uint64_t weir_bench_speed_bps(const struct weir_bench *bench, unsigned int port)
{
	return weir_bench_tester_port(bench, port)->speed_bps;
}

uint64_t weir_bench_host_latency_ps(const struct weir_bench *bench, unsigned int port)
{
	return bench->lab->nodes[bench->hosts[port]].latency_ps;
}

const struct weir_class_spec *weir_bench_class(const struct weir_bench *bench, unsigned int port,
					       unsigned int priority)
{
	return &weir_port_classes(bench->lab, weir_bench_tester_port(bench, port)->peer)[priority];
}

unsigned int weir_bench_lossless(const struct weir_bench *bench, unsigned int port)
{
	return weir_port_lossless(bench->lab, weir_bench_tester_port(bench, port)->peer);
}

bool weir_bench_obeys_pause(const struct weir_bench *bench, unsigned int port,
			    unsigned int priority)
{
	return weir_bench_class(bench, port, priority)->lossless &&
	       weir_bench_dut_port(bench, port)->obey_pfc;
}

uint32_t weir_bench_l2_bytes(const struct weir_bench *bench, unsigned int port)
{
	return WEIR_ETHER_BYTES +
	       (weir_bench_tester_port(bench, port)->vlan >= 0 ? WEIR_VLAN_BYTES : 0);
}

uint32_t weir_bench_min_frame_bytes(const struct weir_bench *bench, unsigned int port)
{
	const bool v4 = bench->lab->nodes[bench->hosts[port]].host.ip.version == 4;
	const uint32_t bytes = weir_bench_l2_bytes(bench, port) +
			       (v4 ? WEIR_IPV4_BYTES : WEIR_IPV6_BYTES) + WEIR_UDP_BYTES +
			       WEIR_STREAM_UDP_BYTES;

	return RTE_MAX(bytes, (uint32_t)WEIR_MIN_FRAME_BYTES);
}

static uint32_t link_mtu_bytes(const struct weir_bench *bench, unsigned int port)
{
	return RTE_MIN(weir_bench_tester_port(bench, port)->mtu_bytes,
		       weir_bench_dut_port(bench, port)->mtu_bytes);
}

uint32_t weir_bench_max_frame_bytes(const struct weir_bench *bench, unsigned int from,
				    unsigned int to)
{
	const uint32_t bytes = weir_bench_l2_bytes(bench, from) +
			       RTE_MIN(link_mtu_bytes(bench, from), link_mtu_bytes(bench, to));

	return RTE_MIN(bytes, (uint32_t)WEIR_MAX_FRAME_BYTES);
}

bool weir_bench_can_send(const struct weir_bench *bench, unsigned int priority)
{
	const bool has_dscp =
		bench->lab->dscp_priority[bench->lab->classes[priority].dscp] == priority;

	for (unsigned int i = 0; i < bench->port_count; i++) {
		if (weir_bench_dut_port(bench, i)->trust == WEIR_TRUST_PCP
			    ? weir_bench_class(bench, i, priority)->pcp_remapped
			    : !has_dscp)
			return false;
	}
	return true;
}

int weir_bench_lossy_priority(const struct weir_bench *bench)
{
	int found = -1;

	for (int p = WEIR_PRIORITIES - 1; p >= 0; p--) {
		const struct weir_class_spec *class = weir_bench_class(bench, 0, p);

		if (!bench->lab->classes[p].lossless && weir_bench_can_send(bench, p) &&
		    (found < 0 || !class->strict))
			found = p;
	}
	return found;
}

uint64_t weir_bench_charge_bytes(const struct weir_bench *bench, uint32_t frame_bytes)
{
	return weir_cells(&bench->dut->sw.buffer, frame_bytes) * bench->dut->sw.buffer.cell_bytes;
}

uint64_t weir_bench_shared_bytes(const struct weir_bench *bench)
{
	return weir_buffer_plan(bench->lab, bench->dut).shared_cells *
	       bench->dut->sw.buffer.cell_bytes;
}

double weir_bench_alpha(const struct weir_bench *bench, unsigned int port, unsigned int priority)
{
	return weir_class_alpha(weir_bench_class(bench, port, priority), &bench->dut->sw.buffer);
}

uint64_t weir_bench_threshold_bytes(const struct weir_bench *bench, unsigned int port,
				    unsigned int priority, unsigned int accounts)
{
	return weir_threshold_bytes(bench->lab, weir_bench_tester_port(bench, port)->peer, priority,
				    accounts);
}

uint64_t weir_bench_headroom_bytes(const struct weir_bench *bench, unsigned int port,
				   unsigned int priority)
{
	const struct weir_buffer_spec *buffer = &bench->dut->sw.buffer;
	const uint64_t bytes =
		weir_headroom_cells(bench->lab, weir_bench_tester_port(bench, port)->peer,
				    priority) *
		buffer->cell_bytes;

	return buffer->headroom_pool_bytes != 0 ? RTE_MIN(bytes, buffer->headroom_pool_bytes)
						: bytes;
}

uint64_t weir_bench_hold_limit_ps(const struct weir_bench *bench)
{
	return bench->dut->sw.watchdog.enabled ? bench->dut->sw.watchdog.detect_ps / 2 : WEIR_NEVER;
}

uint64_t weir_bench_pause_ps(const struct weir_bench *bench, unsigned int port)
{
	return weir_pfc_quanta_to_ps(WEIR_PFC_MAX_QUANTA, weir_bench_speed_bps(bench, port));
}

uint64_t weir_bench_wire_ps(const struct weir_bench *bench, unsigned int port, uint32_t frame_bytes,
			    uint64_t frames)
{
	return weir_bytes_to_ps(frames * weir_wire_bytes(frame_bytes),
				weir_bench_speed_bps(bench, port));
}

uint64_t weir_bench_stall_ps(const struct weir_bench *bench)
{
	return bench->live ? (uint64_t)((double)LIVE_SETTLE_PS / bench->slowdown) : 0;
}

uint64_t weir_bench_settle_ps(const struct weir_bench *bench)
{
	uint64_t link_ps = 0;

	for (unsigned int i = 0; i < bench->port_count; i++) {
		const struct weir_port_spec *port = weir_bench_dut_port(bench, i);

		link_ps = RTE_MAX(
			link_ps,
			port->delay_ps + port->reaction_ps + weir_bench_host_latency_ps(bench, i) +
				port->impair.delay_ps +
				weir_bench_tester_port(bench, i)->impair.delay_ps +
				weir_bench_wire_ps(bench, i, weir_port_max_frame_bytes(port), 1));
	}
	return 2 * (link_ps + bench->dut->latency_ps) + DEVICE_MARGIN_PS +
	       weir_bench_stall_ps(bench);
}
