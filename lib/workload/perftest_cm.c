/* SPDX-License-Identifier: BSD-3-Clause */
#include "workload/perftest_cm.h"

#include "spec/peer.h"
#include "workload/state.h"

#define NO_RNR_LIMIT 7
#define MAX_RETRIES 7U

#define FOR_EACH_CONNECTION(connection, cm, end) \
	for (struct weir_perftest_connection * (connection) = (cm)->connections; \
	     (connection) < (cm)->connections + (end); (connection)++)

static struct weir_job *job_of(const struct weir_perftest_cm *cm)
{
	return cm->flow->flow->job;
}

static struct weir_traffic *job_traffic(const struct weir_perftest_cm *cm)
{
	return &job_of(cm)->shards[cm->flow->flow->worker].traffic;
}

static struct weir_workload_worker *worker_of(const struct weir_perftest_cm *cm)
{
	return &job_of(cm)->workload->workers[cm->flow->flow->worker];
}

/* The control connection's QP. */

static void step_acknowledged(void *context, G_GNUC_UNUSED const struct weir_message *message,
			      G_GNUC_UNUSED uint64_t now_ps)
{
	((struct weir_perftest_cm *)context)->out.taken++;
}

static void step_arrived(void *context, uint32_t bytes, G_GNUC_UNUSED uint64_t now_ps)
{
	((struct weir_perftest_cm *)context)->arrived_bytes = bytes;
}

static void control_failed(void *context, const char *why, G_GNUC_UNUSED uint64_t now_ps)
{
	((struct weir_perftest_cm *)context)->failure = why;
}

/* It follows step_arrived(), for the same frame. */
static void keep_step(void *context, const uint8_t *bth, bool accepted,
		      G_GNUC_UNUSED uint64_t first_bit_ps, G_GNUC_UNUSED uint64_t now_ps)
{
	struct weir_perftest_cm *cm = context;

	if (!accepted || weir_bth_opcode(bth) == WEIR_OP_ACK)
		return;
	if (weir_bth_opcode(bth) != WEIR_OP_SEND_ONLY || cm->arrived_bytes > sizeof(cm->in.data) ||
	    cm->in.put != cm->in.taken) {
		cm->failure = "it sent a message that is not part of perftest's exchange";
		return;
	}
	cm->in.bytes = cm->arrived_bytes;
	memcpy(cm->in.data, bth + WEIR_BTH_BYTES, cm->in.bytes);
	cm->in.put++;
}

/* The end of a record, which is all that is longer, is zeros. */
static const uint8_t *step_to_send(void *context, uint32_t *bytes)
{
	const struct weir_perftest_cm *cm = context;

	*bytes = cm->out.bytes;
	return cm->out.data;
}

static const struct weir_qp_observer control_observer = {
	.completed = step_acknowledged,
	.received = step_arrived,
	.failed = control_failed,
	.heard = keep_step,
	.payload = step_to_send,
};

/* The connections. */

static struct weir_cm_offer offer_of(const struct weir_perftest_connection *connection)
{
	const struct weir_job_spec *job = connection->cm->flow->job;
	const bool reads =
		job->messages.verb == WEIR_VERB_READ && connection != connection->cm->connections;
	const uint8_t max_reads = reads ? (uint8_t)connection->own.max_reads : 0;

	return (struct weir_cm_offer){
		.qpn = connection->own.qpn,
		.expected_psn = connection->expected_psn,
		.responder_resources = max_reads,
		.initiator_depth = max_reads,
		.rnr_retries = NO_RNR_LIMIT,
		.retries = (uint8_t)RTE_MIN(job->transport.retries, MAX_RETRIES),
		/* 0 would mean no timeout at all. */
		.ack_timeout = weir_cm_timeout_exponent(job->transport.timeout_ps) ?: 1,
		.pmtu_bytes = (uint16_t)job->transport.pmtu_bytes,
	};
}

static void connect_qp(const struct weir_perftest_connection *connection, struct weir_flow_end *qp,
		       struct weir_region region)
{
	const struct weir_transport_ops *transport = job_of(connection->cm)->transport;
	struct weir_qp_identity other = connection->other;

	other.region = region;
	transport->connect(qp, &other);
	transport->send_from(qp, connection->first_psn, weir_cm_id_source_port(connection->id));
}

/* The traffic's QPs must wait for their records too, which have the keys. */
static void note_made(void *context, const struct weir_cm_message *message,
		      G_GNUC_UNUSED uint64_t now_ps)
{
	struct weir_perftest_connection *connection = context;
	struct weir_perftest_cm *cm = connection->cm;

	connection->was_made = true;
	connection->other.qpn = message->offer.qpn;
	connection->other.max_reads = message->offer.responder_resources ?: 1;
	connection->first_psn = message->offer.expected_psn;
	if (connection == cm->connections)
		connect_qp(connection, cm->qp, (struct weir_region){0});
	job_traffic(cm)->cm.connections++;
	cm->made++;
}

void weir_perftest_cm_connect_qp(const struct weir_peer_flow *peer)
{
	const unsigned int side = weir_perftest_side(peer);

	connect_qp(&peer->perftest->cm->connections[1 + peer->flow->qp_index], peer->ends[!side].qp,
		   peer->ends[side].identity.region);
}

static struct weir_cm_id *assign(void *context, const struct weir_cm_message *req,
				 enum weir_cm_reason *reason)
{
	struct weir_perftest_cm *cm = context;

	if (!weir_ip_equal(&req->src, &weir_peer_requester(cm->flow)->ip))
		return NULL;
	if (req->offer.pmtu_bytes != cm->flow->job->transport.pmtu_bytes) {
		cm->wrong_pmtu_bytes = req->offer.pmtu_bytes;
		*reason = WEIR_CM_BAD_MTU;
		return NULL;
	}
	if (cm->made < cm->count)
		return cm->connections[cm->made].id;
	cm->has_surplus = true;
	return NULL;
}

static void requested(void *context, const struct weir_cm_message *req, uint64_t now_ps)
{
	struct weir_perftest_connection *connection = context;
	struct weir_cm_offer offer = offer_of(connection);

	offer.responder_resources = RTE_MIN(offer.responder_resources, req->offer.initiator_depth);
	offer.initiator_depth = RTE_MIN(offer.initiator_depth, req->offer.responder_resources);
	note_made(connection, req, now_ps);
	weir_cm_accept(connection->id, &offer, now_ps);
}

static void closed(void *context, const char *why, const struct weir_cm_message *rej,
		   G_GNUC_UNUSED uint64_t now_ps)
{
	struct weir_perftest_connection *connection = context;
	struct weir_perftest_cm *cm = connection->cm;

	worker_of(cm)->disconnecting -= connection->is_disconnecting;
	if (connection->was_made)
		cm->closed++;
	/* A server that is not listening yet is tried again. */
	else if (why != NULL && (rej == NULL || rej->reason != WEIR_CM_NO_LISTENER))
		cm->failure = why;
}

static bool is_open(const struct weir_perftest_connection *connection)
{
	const enum weir_cm_state state = weir_cm_id_state(connection->id);

	return state != WEIR_CM_IDLE && state != WEIR_CM_CLOSED;
}

static void try_to_connect(struct weir_perftest_cm *cm, uint64_t now_ps)
{
	FOR_EACH_CONNECTION(connection, cm, cm->wanted) {
		if (connection->was_made || is_open(connection))
			continue;

		const struct weir_cm_offer offer = offer_of(connection);

		weir_cm_connect(connection->id, cm->port, &offer, now_ps);
	}
}

void weir_perftest_cm_poll(struct weir_perftest_cm *cm, uint64_t now_ps)
{
	/* A host can connect only once it has found its neighbours. */
	if (cm->listener == NULL && cm->seen_attempts != cm->attempts &&
	    worker_of(cm)->unready_hosts == 0) {
		cm->seen_attempts = cm->attempts;
		try_to_connect(cm, now_ps);
	}
	if (cm->posted_steps != cm->out.put) {
		const struct weir_message step = {
			.start_ps = now_ps, .bytes = cm->out.bytes, .verb = WEIR_VERB_SEND};

		cm->posted_steps += job_of(cm)->transport->post(cm->qp, &step, now_ps);
	}
}

/* The connections of a flow's session, if it is the first flow of one with -R; otherwise NULL. */
static struct weir_perftest_cm *cm_led_by(const struct weir_peer_flow *peer)
{
	return peer->perftest != NULL ? peer->perftest->own_cm : NULL;
}

void weir_perftest_cm_stop(struct weir_workload *workload, unsigned int worker, uint64_t now_ps)
{
	for (const struct weir_peer_flow *peer = workload->peers.flows; peer != NULL;
	     peer = peer->next) {
		struct weir_perftest_cm *cm = peer->flow->worker == worker ? cm_led_by(peer) : NULL;

		if (cm == NULL)
			continue;
		FOR_EACH_CONNECTION(connection, cm, cm->count) {
			connection->is_disconnecting = is_open(connection);
			worker_of(cm)->disconnecting += connection->is_disconnecting;
			weir_cm_disconnect(connection->id, now_ps);
		}
	}
}

/* Linux remembers an earlier process's communication IDs, so these do not follow from the run's
 * seed. */
static struct weir_cm_options options_of(struct weir_perftest_cm *cm, void *context)
{
	return (struct weir_cm_options){
		.priority = cm->flow->job->priority,
		.dscp = cm->flow->job->dscp,
		.traffic = job_traffic(cm),
		.has_real_nic = true,
		.seed = (uint64_t)g_random_int() << 32 | g_random_int(),
		.context = context,
	};
}

static int add_connection(struct weir_perftest_cm *cm, const struct weir_connection *qps,
			  const struct weir_qp_identity *own)
{
	static const struct weir_cm_observer client = {note_made, closed}, server = {NULL, closed};
	const unsigned int side = weir_perftest_side(cm->flow);
	const bool is_server = weir_perftest_is_client(cm->flow);
	struct weir_perftest_connection *connection = &cm->connections[cm->count++];
	const struct weir_cm_options options = options_of(cm, connection);
	const struct weir_cm_route route = {
		.endpoint = qps->sides[!side].rank.endpoint,
		.to = qps->sides[side].rank,
		.timeout_ps = qps->transport->cm_timeout_ps,
		.retries = qps->transport->cm_retries,
	};

	*connection = (struct weir_perftest_connection){
		.cm = cm,
		.id = weir_cm_id_create(qps->sides[!side].host, is_server ? NULL : &route,
					is_server ? &server : &client, &options),
		.own = *own,
		.expected_psn = qps->sides[side].first_psn,
	};
	return connection->id != NULL ? 0 : -ENOMEM;
}

/* On the port that it has been given, or the next that the host has free. */
static int start_listening(struct weir_perftest_cm *cm, struct weir_host *host)
{
	const struct weir_cm_options options = options_of(cm, cm);
	struct weir_cm_service service = {cm->port, 1 + job_of(cm)->qps, assign, requested};
	int rc;

	while ((rc = weir_cm_listen(&cm->listener, host, &service, &options)) == -EADDRINUSE)
		service.port++;
	if (rc == 0)
		cm->port = weir_cm_listener_port(cm->listener);
	return rc;
}

/* The control QP is like the traffic's, and goes where the flow has no end: at the NIC's side. */
static int create(struct weir_peer_flow *peer, const struct weir_connection *qps)
{
	const struct weir_job *job = peer->flow->job;
	const unsigned int side = weir_perftest_side(peer);
	const struct weir_peer_spec *spec =
		job->workload->lab->nodes[peer->ends[side].node].host.peer;
	struct weir_perftest_cm *cm =
		calloc(1, sizeof(*cm) + (1 + job->qps) * sizeof(cm->connections[0]));
	struct weir_connection control = *qps;
	struct weir_qp_identity own;

	if (cm == NULL)
		return -ENOMEM;
	peer->perftest->own_cm = cm;
	cm->flow = peer;
	cm->port = (uint16_t)(spec->perftest.port + weir_perftest_earlier_sessions(peer));
	control.observer = &control_observer;
	control.context = cm;
	control.reads = false;
	control.sides[!side].depth = 1;
	control.sides[!side].traffic = &cm->traffic;
	peer->flow->ends[side] = cm->qp = job->transport->open(&control, !side, &own);
	if (cm->qp == NULL || add_connection(cm, qps, &own) != 0)
		return -ENOMEM;
	return weir_perftest_is_client(peer) ? start_listening(cm, qps->sides[!side].host) : 0;
}

int weir_perftest_cm_add_flow(struct weir_peer_flow *peer, const struct weir_connection *connection)
{
	const struct weir_job_flow *first = peer->flow - peer->flow->qp_index;
	const int rc = first == peer->flow ? create(peer, connection) : 0;

	peer->perftest->cm = first->peer->perftest->own_cm;
	return rc
		       ?: add_connection(peer->perftest->cm, connection,
					 &peer->ends[!weir_perftest_side(peer)].identity);
}

void weir_perftest_cm_free(struct weir_workload *workload)
{
	for (const struct weir_peer_flow *peer = workload->peers.flows; peer != NULL;
	     peer = peer->next) {
		struct weir_perftest_cm *cm = cm_led_by(peer);

		if (cm == NULL)
			continue;
		FOR_EACH_CONNECTION(connection, cm, cm->count)
			weir_flow_end_free(weir_cm_id_end(connection->id));
		weir_flow_end_free(weir_cm_listener_end(cm->listener));
		g_clear_pointer(&peer->perftest->own_cm, free);
	}
}
