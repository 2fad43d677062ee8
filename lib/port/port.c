/* SPDX-License-Identifier: BSD-3-Clause */
#include "port/port.h"

#include "base/macros.h"
#include "port/shim.h"
#include "wire/pfc.h"

WEIR_COUNTER_LIST(weir_port_counter_list, WEIR_PORT_COUNTERS);
WEIR_COUNTER_LIST(weir_priority_counter_list, WEIR_PRIORITY_COUNTERS);
WEIR_COUNTER_LIST(weir_drop_list, WEIR_DROP_REASONS);

/*
 * IEEE 802.3 lets a NIC's clock be 100 ppm slow, and ours may be as much too fast. At the nominal
 * speed, the difference would build up as a queue in the NIC.
 */
#define CLOCK_MARGIN_PPM 200

uint64_t weir_port_quanta_to_ps(const struct weir_port *port, uint16_t quanta)
{
	return weir_pfc_quanta_to_ps(quanta, port->attachment.link_bps ?: port->speed_bps);
}

void weir_port_set_speed(struct weir_port *port, uint64_t speed_bps)
{
	const uint64_t link_bps = port->attachment.link_bps;
	const uint64_t most_bps =
		link_bps != 0 ? link_bps - link_bps / 1000000 * CLOCK_MARGIN_PPM : speed_bps;

	port->speed_bps = speed_bps;
	port->xoff.length_ps = weir_port_quanta_to_ps(port, WEIR_PFC_MAX_QUANTA);
	weir_pacer_set_rate(&port->pacer, RTE_MIN(speed_bps, most_bps));
}

void weir_port_init(struct weir_port *port, struct weir_node *node, const struct weir_lab *lab,
		    uint32_t index)
{
	const struct weir_port_spec *spec = &lab->ports[index];

	*port = (struct weir_port){
		.node = node,
		.lossless = weir_port_lossless(lab, index),
		.mtu_bytes = spec->mtu_bytes,
		.spec = spec,
	};
	weir_port_set_speed(port, spec->speed_bps);
	weir_sched_init(&port->sched, weir_port_classes(lab, index));
}

void weir_port_count_drop(struct weir_port *port, enum weir_drop reason, unsigned int priority)
{
	port->drops[reason]++;
	port->counters.tx_drops += weir_drop_is_by_queue(reason);
	if (unlikely(port->shims != NULL))
		weir_shims_trigger(port, WEIR_RECORD_ON_DROP, weir_drop_list.info[reason].name);
	if (priority == WEIR_NO_PRIORITY)
		return;
	port->priorities[priority].drops++;
	port->priorities[priority].queue_drops += weir_drop_is_by_queue(reason);
	port->counters.lossless_drops += port->lossless >> priority & 1;
}

void weir_port_drop(struct weir_port *port, struct rte_mbuf *frame, enum weir_drop reason,
		    unsigned int priority)
{
	weir_port_count_drop(port, reason, priority);
	if (priority == WEIR_NO_PRIORITY && port->node->ops->is_lossless != NULL)
		port->lossless_link_drops += port->node->ops->is_lossless(port, frame);
	weir_pool_put(port->node->pool, frame);
}

void weir_port_drop_rx(struct weir_port *port, struct rte_mbuf *frame, enum weir_drop reason)
{
	port->counters.rx_frames++;
	port->counters.rx_bytes += weir_frame_bytes(frame);
	weir_port_drop(port, frame, reason, WEIR_NO_PRIORITY);
}

void weir_port_drop_tx(struct weir_port *port, struct rte_mbuf *frame, enum weir_drop reason)
{
	port->counters.tx_drops++;
	weir_port_drop(port, frame, reason, WEIR_NO_PRIORITY);
}

static void obey(struct weir_port *port, unsigned int priority, uint16_t quanta, uint64_t now_ps)
{
	uint64_t length_ps = weir_port_quanta_to_ps(port, quanta);

	if (quanta == WEIR_PFC_MAX_QUANTA)
		length_ps += port->attachment.hold_ps;
	weir_pause_set(&port->pause, priority, length_ps, port->spec->reaction_ps, now_ps);
	weir_port_kick(port);
}

void weir_port_receive_control(struct weir_port *port, struct rte_mbuf *frame, uint64_t now_ps)
{
	struct weir_pfc pfc;

	switch (weir_pfc_read(weir_frame_data(frame), frame->data_len, &pfc)) {
	case WEIR_PAUSE_INVALID:
		port->counters.filtered_frames++;
		break;
	case WEIR_PAUSE_LINK:
		port->counters.link_pause_rx_frames++;
		break;
	case WEIR_PAUSE_PFC:
		port->counters.pfc_rx_frames++;
		WEIR_FOR_EACH_BIT(p, pfc.enabled) {
			port->priorities[p].xoff_rx_frames += pfc.quanta[p] != 0;
			if (port->spec->obey_pfc && !port->attachment.nic_pauses &&
			    (weir_port_pfc_priorities(port) >> p & 1) != 0)
				obey(port, p, pfc.quanta[p], now_ps);
		}
		break;
	}
}

static void count_sent(struct weir_port *port, const struct weir_pfc *pfc)
{
	port->counters.pfc_tx_frames++;
	WEIR_FOR_EACH_BIT(p, pfc->enabled)
		port->priorities[p].xoff_tx_frames += pfc->quanta[p] != 0;
}

void weir_port_count_sent_pause(struct weir_port *port, const struct rte_mbuf *frame)
{
	struct weir_pfc pfc;

	if (weir_pfc_read(weir_frame_data(frame), frame->data_len, &pfc) == WEIR_PAUSE_PFC)
		count_sent(port, &pfc);
}

struct rte_mbuf *weir_port_make_pfc(struct weir_port *port, unsigned int enabled,
				    unsigned int paused, uint16_t quanta)
{
	struct rte_mbuf *frame = weir_pool_get(port->node->pool);
	struct weir_pfc pfc = {.enabled = (uint8_t)enabled};

	if (frame == NULL)
		return NULL;
	WEIR_FOR_EACH_BIT(p, paused)
		pfc.quanta[p] = quanta;
	weir_pfc_write(weir_frame_data(frame), port->spec->mac, &pfc);
	weir_frame_set_held(frame, WEIR_PFC_FRAME_BYTES);
	count_sent(port, &pfc);
	return frame;
}

struct rte_mbuf *weir_port_make_xoff(struct weir_port *port, uint64_t now_ps)
{
	struct weir_xoff *xoff = &port->xoff;
	struct rte_mbuf *frame = weir_port_make_pfc(port, xoff->wanted | xoff->told, xoff->wanted,
						    WEIR_PFC_MAX_QUANTA);

	if (frame == NULL)
		return NULL;
	if (xoff->told != 0 && now_ps > xoff->sent_ps + xoff->length_ps)
		port->counters.pause_lapses++;
	xoff->told = xoff->wanted;
	xoff->sent_ps = now_ps;
	return frame;
}

uint32_t weir_lab_long_head_bytes(const struct weir_lab *lab)
{
	/* Over IPv6, UET's headers and a time stamp take 134 bytes. */
	const uint32_t uet_bytes = WEIR_FRAME_HEAD_BYTES + 2 * WEIR_FRAME_TAIL_BYTES;

	for (uint32_t i = 0; i < lab->node_count; i++) {
		if (lab->nodes[i].kind == WEIR_NODE_HOST && lab->nodes[i].host.ip.version == 6)
			return RTE_CACHE_LINE_ROUNDUP(uet_bytes + lab->telemetry_bytes);
	}
	return 0;
}

struct weir_pool weir_pool_for_lab(const struct weir_lab *lab)
{
	const uint32_t head_bytes = weir_lab_long_head_bytes(lab);
	struct weir_pool pool = weir_pool_on_heap(head_bytes ?: WEIR_FRAME_HEAD_BYTES);

	pool.head_bytes = head_bytes;
	pool.push_bytes = lab->tenant_count > 0 ? RTE_CACHE_LINE_SIZE : 0;
	return pool;
}
