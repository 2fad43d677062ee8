/* SPDX-License-Identifier: BSD-3-Clause */
/* When a router sends router advertisements (RFC 4861, 6.2). */
#include "spec/prefix.h"
#include "switch/router.h"
#include "wire/neighbour.h"

/* MIN_DELAY_BETWEEN_RAS. It holds for answers to solicitations, which go to all nodes too. */
#define LEAST_GAP_PS (3 * WEIR_S)
#define LIFETIME_INTERVALS 3

static void advertise(const struct weir_arrival *arrival)
{
	const struct weir_port_spec *port = arrival->port_config->spec;
	const struct weir_prefix subnet = weir_prefix_subnet(port->addresses[1]);
	struct rte_mbuf *frame = weir_pool_get(arrival->worker->node.pool);
	/* On a link without a subnet it only makes itself known, and is nobody's default router. */
	const struct weir_router_advertisement advertisement = {
		.mac = port->mac,
		.lifetime_s = subnet.ip.version == 0
				      ? 0
				      : (uint16_t)(LIFETIME_INTERVALS *
						   port->advertisement.interval_ps / WEIR_S),
		.mtu_bytes = port->mtu_bytes,
		.prefix = subnet.ip,
		.prefix_bits = subnet.bits,
	};

	arrival->in->advertised_ps = arrival->now_ps;
	arrival->in->advertise_ps = arrival->in->port.attachment.on_device
					    ? arrival->now_ps + port->advertisement.interval_ps
					    : WEIR_NEVER;
	if (frame != NULL)
		weir_router_send_on_link(arrival, frame,
					 weir_router_advertisement_write(weir_frame_data(frame),
									 &advertisement,
									 port->vlan),
					 arrival->in->index);
}

bool weir_advertisement_receive_solicitation(const struct weir_local *local)
{
	const struct weir_arrival *arrival = local->arrival;
	struct weir_switch_port *in = arrival->in;

	/* A further shard of a port has no timer of its own, and leaves this to the interval. */
	if (!arrival->port_config->spec->advertisement.enabled ||
	    arrival->port_config->worker != arrival->worker->index ||
	    !weir_router_solicitation_read(weir_frame_data(local->frame), local->frame->data_len,
					   &local->headers))
		return false;
	in->advertise_ps = RTE_MIN(in->advertise_ps, in->advertised_ps == WEIR_NEVER
							     ? arrival->now_ps
							     : in->advertised_ps + LEAST_GAP_PS);
	weir_router_wake_at(arrival->worker, RTE_MAX(in->advertise_ps, arrival->now_ps));
	return false;
}

/* weir's own nodes need none, so only a port on a device sends them unasked. */
void weir_advertisement_step(struct weir_switch_worker *worker, uint64_t now_ps)
{
	const struct weir_switch *sw = worker->sw;

	for (unsigned int i = 0; i < sw->port_count; i++) {
		const struct weir_port_config *config = &sw->port_config[i];
		struct weir_switch_port *port = &sw->ports[i];

		if (!config->spec->advertisement.enabled || config->worker != worker->index ||
		    !config->linked)
			continue;
		if (port->advertise_ps <= now_ps ||
		    (port->advertised_ps == WEIR_NEVER && port->port.attachment.on_device)) {
			const struct weir_arrival arrival = weir_arrival_at(worker, i, now_ps);

			advertise(&arrival);
		}
		weir_router_wake_at(worker, port->advertise_ps);
	}
}
