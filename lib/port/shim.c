/* SPDX-License-Identifier: BSD-3-Clause */
#include "port/shim.h"

#define FOR_EACH_SHIM(shim, port) \
	for (struct weir_shim * (shim) = (port)->shims; (shim) != NULL; (shim) = (shim)->above)

void weir_shim_insert(struct weir_shim *shim, const struct weir_shim_ops *ops,
		      struct weir_port *port)
{
	struct weir_shim **place = &port->shims;

	while (*place != NULL && (*place)->ops->kind < ops->kind)
		place = &(*place)->above;
	*shim = (struct weir_shim){
		.ops = ops,
		.port = port,
		.above = *place,
		.step_ps = WEIR_NEVER,
		.send_ps = WEIR_NEVER,
	};
	*place = shim;
}

void weir_shim_remove(struct weir_shim *shim)
{
	struct weir_shim **place = &shim->port->shims;

	while (*place != shim)
		place = &(*place)->above;
	*place = shim->above;
}

struct weir_shim *weir_shim_find(const struct weir_port *port, enum weir_shim_kind kind)
{
	FOR_EACH_SHIM(shim, port) {
		if (shim->ops->kind == kind)
			return shim;
	}
	return NULL;
}

static void receive_from(struct weir_shim *shim, struct weir_port *port, struct rte_mbuf **frames,
			 unsigned int count, uint64_t now_ps)
{
	if (count == 0)
		return;
	while (shim != NULL && shim->ops->rx == NULL)
		shim = shim->above;
	if (shim != NULL)
		shim->ops->rx(shim, frames, count, now_ps);
	else
		port->node->ops->rx(port, frames, count, now_ps);
}

static unsigned int send_from(struct weir_shim *shim, struct weir_port *port,
			      struct rte_mbuf **frames, unsigned int max, uint64_t now_ps)
{
	if (max == 0)
		return 0;
	while (shim != NULL && shim->ops->tx == NULL)
		shim = shim->above;
	return shim != NULL ? shim->ops->tx(shim, frames, max, now_ps)
			    : port->node->ops->tx(port, frames, max, now_ps);
}

void weir_shim_pass(struct weir_shim *shim, struct rte_mbuf **frames, unsigned int count,
		    uint64_t now_ps)
{
	receive_from(shim->above, shim->port, frames, count, now_ps);
}

unsigned int weir_shim_pull(struct weir_shim *shim, struct rte_mbuf **frames, unsigned int max,
			    uint64_t now_ps)
{
	return send_from(shim->above, shim->port, frames, max, now_ps);
}

void weir_shim_consume(struct weir_shim *shim, struct rte_mbuf *frame)
{
	struct weir_port *port = shim->port;

	port->counters.rx_frames++;
	port->counters.rx_bytes += weir_frame_bytes(frame);
	weir_pool_put(port->node->pool, frame);
}

void weir_shims_rx(struct weir_port *port, struct rte_mbuf **frames, unsigned int count,
		   uint64_t now_ps)
{
	receive_from(port->shims, port, frames, count, now_ps);
}

unsigned int weir_shims_tx(struct weir_port *port, struct rte_mbuf **frames, unsigned int max,
			   uint64_t now_ps)
{
	return send_from(port->shims, port, frames, max, now_ps);
}

void weir_shims_step(struct weir_port *port, uint64_t now_ps)
{
	FOR_EACH_SHIM(shim, port) {
		if (now_ps >= shim->step_ps &&
		    (!port->node->congested || shim->ops->steps_when_congested))
			shim->ops->step(shim, now_ps);
	}
}

uint64_t weir_shims_next_ps(const struct weir_port *port)
{
	uint64_t next_ps = WEIR_NEVER;

	FOR_EACH_SHIM(shim, port) {
		next_ps = RTE_MIN(next_ps, shim->step_ps);
		next_ps = RTE_MIN(next_ps, weir_port_when_free(port, shim->send_ps));
	}
	return next_ps;
}

void weir_shims_link_returned(struct weir_port *port, uint64_t lost_ps, uint64_t now_ps)
{
	FOR_EACH_SHIM(shim, port) {
		if (shim->ops->link_returned != NULL)
			shim->ops->link_returned(shim, lost_ps, now_ps);
	}
}

void weir_shims_trigger(struct weir_port *port, enum weir_recorder_trigger trigger,
			const char *cause)
{
	FOR_EACH_SHIM(shim, port) {
		if (shim->ops->trigger != NULL)
			shim->ops->trigger(shim, trigger, cause);
	}
}

void weir_shims_stop(struct weir_port *port, uint64_t now_ps)
{
	FOR_EACH_SHIM(shim, port) {
		if (shim->ops->stop != NULL)
			shim->ops->stop(shim, now_ps);
	}
}

uint64_t weir_shims_held_frames(const struct weir_port *port)
{
	uint64_t frames = 0;

	FOR_EACH_SHIM(shim, port)
		frames += shim->held_frames;
	return frames;
}

void weir_shims_destroy(struct weir_port *port)
{
	while (port->shims != NULL) {
		struct weir_shim *shim = port->shims;

		port->shims = shim->above;
		shim->ops->destroy(shim);
	}
}
