/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Failover between the two planes of a GPU. Each side of a connection has a standby QP on its
 * host's twin, connected beforehand to the other side's standby.
 *
 * A standby is only a QP number and a path. To fail over, the QP moves to the twin's port and
 * exchanges those with its standby, and keeps its messages and PSNs. So the responder knows what it
 * has already delivered. The requester decides, and the responder follows the requests.
 */
#include "transport/rc/qp.h"

static struct weir_flow_end *served_end(const struct weir_flow_end *end)
{
	return &((const struct weir_standby *)end)->qp->end;
}

static uint8_t traffic_class_of(const struct weir_qp *qp)
{
	return weir_ip_traffic_class(qp->path.headers + qp->path.l3_at);
}

static void change_plane(struct weir_qp *qp, uint64_t now_ps)
{
	struct weir_host *from = qp->end.host, *to = from->twin;
	struct weir_standby *standby = qp->standby;
	const struct weir_standby other = *standby;
	const uint8_t dscp = traffic_class_of(qp) >> 2;

	standby->path = qp->path;
	standby->remote_region = qp->remote_region;
	standby->remote_qpn = qp->remote_qpn;
	qp->path = other.path;
	qp->remote_region = other.remote_region;
	qp->remote_qpn = other.remote_qpn;
	/* DCBX may have moved it to another class. */
	weir_path_set_class(&qp->path, qp->data.class, dscp);
	/* Its next frame is no copy of its last. */
	qp->middle_opcode = 0;
	qp->data.repeat_mode = WEIR_REPEAT_NOT_NOW;
	weir_host_timer_cancel(from, &qp->requester.timer);
	if (qp->selective != NULL)
		weir_host_timer_move(from, to, &qp->selective->timer);
	weir_flow_end_move(&qp->end, to, now_ps);
}

/* The new path owes nothing to the old one's congestion. */
static void restart_congestion(struct weir_qp *qp)
{
	if (qp->cc == NULL)
		return;
	memset(qp->cc, 0, qp->spec->cc.algorithm->state_bytes);
	weir_qp_init_congestion(qp);
	weir_requester_update_window(qp);
}

static bool try_other_plane(struct weir_qp *qp, uint64_t now_ps)
{
	if (!weir_port_has_link(&qp->end.host->twin->port))
		return false;
	change_plane(qp, now_ps);
	weir_requester_repost(qp, now_ps);
	restart_congestion(qp);
	qp->traffic->counters.failovers++;
	return true;
}

void weir_qp_avoid_failed_port(struct weir_qp *qp, uint64_t now_ps)
{
	if (!weir_port_has_link(&qp->end.host->port) && !qp->requester.failed &&
	    !qp->data.is_stopped)
		try_other_plane(qp, now_ps);
}

/* If nothing has been acknowledged since it last used up its retries, both planes have failed. */
bool weir_qp_fail_over(struct weir_qp *qp, uint64_t now_ps)
{
	if (qp->requester.acked_seq <= qp->standby->stuck_seq)
		return false;
	qp->standby->stuck_seq = qp->requester.acked_seq;
	return try_other_plane(qp, now_ps);
}

bool weir_qp_receive_elsewhere(struct weir_qp *qp, const struct weir_packet *packet,
			       uint64_t now_ps)
{
	const uint8_t opcode = weir_bth_opcode(packet->data + packet->headers.bth_at);
	const uint8_t flags = weir_opcodes[opcode].flags;

	if (!weir_path_is_reversed_in(&qp->standby->path, packet->data + packet->headers.l3_at) ||
	    (opcode != WEIR_OP_CNP && (opcode & WEIR_TRANSPORT_MASK) != WEIR_TRANSPORT_RC))
		return false;
	if (opcode != WEIR_OP_CNP && (flags & WEIR_OPF_RESPONSE) == 0 &&
	    qp->requester.queue_slots == 0) {
		change_plane(qp, now_ps);
		return weir_qp_receive(&qp->end, packet, now_ps);
	}
	/* It was on its way when the QP left that plane. It is not lost, but is of no more use. */
	qp->traffic->counters.rx_frames++;
	qp->traffic->counters.cnp_rx_frames += opcode == WEIR_OP_CNP;
	if ((flags & WEIR_OPF_DATA) != 0) {
		weir_traffic_count_data(qp->traffic, packet, NULL, now_ps);
		qp->traffic->counters.out_of_sequence_frames++;
	}
	return true;
}

static bool receive(struct weir_flow_end *end, const struct weir_packet *packet, uint64_t now_ps)
{
	return served_end(end)->receive(served_end(end), packet, now_ps);
}

static bool receive_train(struct weir_flow_end *end, const struct weir_train *train,
			  uint64_t now_ps)
{
	return weir_qp_receive_train(served_end(end), train, now_ps);
}

static void link_changed(struct weir_flow_end *end, uint64_t now_ps)
{
	served_end(end)->ops->link_changed(served_end(end), now_ps);
}

/* The QP's endpoint, at its host's twin. */
static struct weir_rank twin_rank(const struct weir_qp *qp, const struct weir_host *twin)
{
	const uint64_t mac = WEIR_GET(qp->path.headers, ether, src);

	return (struct weir_rank){twin->index, (uint32_t)(mac - qp->end.host->port.spec->mac)};
}

static void connect_standby(struct weir_qp *qp, const struct weir_qp *other)
{
	struct weir_standby *standby = qp->standby;
	const struct weir_flow_end *far = &other->standby->end;
	const struct weir_path_spec path = {
		.from = twin_rank(qp, standby->end.host),
		.to = twin_rank(other, far->host),
		.priority = qp->data.class,
		.traffic_class = traffic_class_of(qp),
		.src_port = weir_roce_source_port(standby->end.qpn, far->qpn),
		.dst_port = WEIR_ROCE_UDP_PORT,
	};

	standby->remote_qpn = far->qpn;
	standby->remote_region = (struct weir_region){.key = far->qpn};
	weir_flow_end_route(&standby->end, &standby->path, &path);
}

int weir_qp_add_standbys(struct weir_flow_end *const qps[2], struct weir_host *const twins[2])
{
	static const struct weir_flow_end_ops ops = {.receive_train = receive_train,
						     .link_changed = link_changed};

	for (unsigned int side = 0; side < 2; side++) {
		struct weir_qp *qp = weir_qp_of(qps[side]);

		qp->standby = weir_host_add_flow_end(twins[side], &ops, sizeof(*qp->standby));
		if (qp->standby == NULL)
			return -ENOMEM;
		qp->standby->end.receive = receive;
		qp->standby->qp = qp;
	}
	for (unsigned int side = 0; side < 2; side++)
		connect_standby(weir_qp_of(qps[side]), weir_qp_of(qps[!side]));
	return 0;
}
