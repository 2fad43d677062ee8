/* SPDX-License-Identifier: BSD-3-Clause */
#include "witness.h"

#include <glib.h>
#include <isa-l/crc64.h>

#include "least_time.h"
#include "spec/trim.h"
#include "transport/rc/qp.h"
#include "transport/uet/pdc.h"
#include "witness_reduction.h"
#include "witness_uet.h"

/* More than any drawn queue pair uses. */
#define PSNS (1 << 18)

/* The frames of one five-tuple and class, which every queue keeps in order. */
struct flow {
	uint64_t key;
	uint32_t sender;
	uint64_t *sent; /* each frame's fingerprint */
	size_t sent_count;
	size_t next; /* after the last that has arrived */
};

/* The PSNs of one kind that have arrived at one queue pair, counted from its first. */
struct arrivals {
	uint64_t key;
	uint32_t whole; /* so many, without a gap */
	uint32_t capacity;
	bool *seen;
};

/* What one queue pair has asked since it last had an answer. */
struct tries {
	uint64_t key;
	uint32_t retries; /* that it is allowed */
	uint32_t last_psn;
	uint32_t again_psn; /* the first that it went back to */
	uint32_t count; /* how often it has gone back there */
	bool has_sent;
};

/* When a frame was first sent. A frame that is sent again has the same key. */
struct departure {
	uint64_t key;
	uint64_t at_ps;
	bool is_known;
};

static struct {
	struct weir_node_ops ops;
	const struct weir_node_ops *host_ops;
	const struct weir_network *network;
	struct testimony *testimony;
	uint32_t **first_psns; /* by node and queue pair: of its own requests */
	GHashTable *flows;
	GHashTable *departures;
	GHashTable *arrivals;
	GHashTable *tries;
} witness;

static void *must(void *allocated)
{
	if (allocated == NULL)
		abort();
	return allocated;
}

static guint hash_key(gconstpointer entry)
{
	return (guint)weir_mix64(*(const uint64_t *)entry);
}

static GHashTable *new_table(GDestroyNotify free_entry)
{
	return g_hash_table_new_full(hash_key, g_int64_equal, free_entry, NULL);
}

/* An entry begins with its key, and a new one is otherwise zeros. */
static void *entry_of(GHashTable *table, uint64_t key, size_t bytes)
{
	uint64_t *entry = g_hash_table_lookup(table, &key);

	if (entry != NULL)
		return entry;
	entry = must(calloc(1, bytes));
	*entry = key;
	g_hash_table_add(table, entry);
	return entry;
}

struct observed {
	struct weir_headers headers;
	const uint8_t *ip;
	const uint8_t *bth; /* NULL unless it is of RC */
	uint64_t fingerprint; /* of all that no switch changes */
	uint64_t tuple; /* the key of its flow, but for the tenant */
	struct flow *flow;
};

/* Tenants may use the same addresses. */
static struct flow *flow_in(uint16_t tenant, const struct observed *s)
{
	return entry_of(witness.flows, s->tuple + tenant, sizeof(struct flow));
}

static uint16_t tenant_of(const struct weir_host *host)
{
	const struct weir_lab *lab = &witness.network->spec->lab;

	return lab->ports[lab->nodes[host->index].first_port].tenant;
}

/* A QP's or a PDC's number, or 0 for a frame that has neither. */
static uint32_t connection_of(const uint8_t *data, enum weir_frame_kind kind,
			      const struct weir_headers *h)
{
	if (kind == WEIR_FRAME_ROCE)
		return weir_bth_qpn(data + h->bth_at);
	return is_uet(data + h->l3_at, h) ? WEIR_GET(data + h->payload_at, pds, source_pdc) : 0;
}

/* False for what is not a job's frame. The sighting holds until the next. */
static bool sight(struct observed *s, const struct weir_host *host, struct rte_mbuf *frame,
		  uint64_t now_ps)
{
	static uint8_t scratch[WEIR_WHOLE_ROOM_BYTES];
	const uint8_t *data = weir_frame_whole(frame, scratch);
	const uint32_t bytes = weir_frame_bytes(frame);
	const enum weir_frame_kind kind = weir_parse(data, bytes, bytes, &s->headers);
	const struct weir_headers *h = &s->headers;

	/* A sum, since hosts in different regions are not run in the order of time. */
	witness.testimony->digest += weir_mix64(crc64_ecma_refl(host->index, data, bytes) + now_ps);
	witness.testimony->trimmed_frames += kind == WEIR_FRAME_TRIMMED;
	if (kind != WEIR_FRAME_ROCE && kind != WEIR_FRAME_UDP)
		return false;
	/* A frame too short to be cut comes whole, with the DSCP of a trimmed one. */
	if (weir_dscps_have(host->trimmed_dscps, h->traffic_class))
		s->headers.traffic_class = BULK_DSCP << 2;

	const bool v4 = h->ether_type == WEIR_ETHER_IPV4;
	/* A bond keeps only a QP's frames in order, and RDMA CM uses the same ports as its QP. */
	const uint32_t qpn = host->primary->next_member != NULL ? connection_of(data, kind, h) : 0;

	s->ip = data + h->l3_at;
	s->tuple = crc64_ecma_refl((uint64_t)qpn << 8 | h->traffic_class >> 2,
				   WEIR_IP_FIELD(s->ip, v4, src), v4 ? 8 : 32);
	s->tuple = crc64_ecma_refl(s->tuple, data + h->l4_at, WEIR_OFFSET(udp, length));
	s->flow = flow_in(tenant_of(host), s);
	s->fingerprint = crc64_ecma_refl(0, data + h->l4_at, h->end_at - h->l4_at);
	s->bth =
		kind == WEIR_FRAME_ROCE && data[h->bth_at] <= WEIR_OP_ACK ? data + h->bth_at : NULL;
	return true;
}

/* A queue pair is known by its host, and by its peer's address and number. */
static struct tries *tries_of(const struct weir_host *host, const uint8_t *ip, uint32_t remote_qpn,
			      bool to_peer)
{
	const struct weir_ip peer = to_peer ? weir_ip_dst(ip) : weir_ip_src(ip);

	return entry_of(witness.tries,
			crc64_ecma_refl(weir_mix64((uint64_t)host->index << 32 | remote_qpn),
					peer.bytes, sizeof(peer.bytes)),
			sizeof(struct tries));
}

/* The queue pair that a flow end is, or is the standby of. NULL for any other flow end. */
static const struct weir_qp *qp_behind(const struct weir_flow_end *end)
{
	if (end->ops == &weir_initiator_ops || end->ops == &weir_target_ops)
		return NULL;
	if (end->ops->read_qp != NULL)
		return weir_const_qp_of(end);
	return end->ops->link_changed != NULL ? ((const struct weir_standby *)end)->qp : NULL;
}

/* The number of its peer on its first plane, or on that of its standby. */
static uint32_t remote_qpn_of(const struct weir_qp *qp, bool of_standby)
{
	return of_standby == qp->end.is_on_twin ? qp->remote_qpn : qp->standby->remote_qpn;
}

/* Under RDMA CM a queue pair learns its peer's number only during the run. */
static void note_retries(const struct weir_host *host)
{
	for (uint32_t i = 0; i < host->flow_end_count; i++) {
		const struct weir_qp *qp = qp_behind(host->flow_ends[i]);

		if (qp != NULL && qp->end.host->index == host->index)
			tries_of(host, qp->path.headers + qp->path.l3_at, qp->remote_qpn, true)
				->retries = qp->spec->retries;
	}
}

/* A NAK may send it back once, and then each timeout once. */
static void follow_request(const struct weir_host *host, const struct observed *s)
{
	struct tries *tries = tries_of(host, s->ip, weir_bth_qpn(s->bth), true);
	const uint32_t psn = weir_bth_psn(s->bth);

	if (!tries->has_sent && tries->retries == 0)
		note_retries(host);
	if (tries->has_sent && weir_psn_diff(psn, tries->last_psn) <= 0) {
		tries->again_psn = tries->count == 0 ? psn : tries->again_psn;
		tries->count += psn == tries->again_psn;
		witness.testimony->extra_tries += tries->count > tries->retries + 1;
	}
	tries->last_psn = psn;
	tries->has_sent = true;
}

static struct departure *departure_of(const struct observed *s)
{
	return entry_of(witness.departures, s->flow->key ^ s->fingerprint,
			sizeof(struct departure));
}

static unsigned int see_sent(struct weir_port *port, struct rte_mbuf **frames, unsigned int max,
			     uint64_t now_ps)
{
	const unsigned int count = witness.host_ops->tx(port, frames, max, now_ps);
	const struct weir_host *host = weir_host_of(port);
	struct observed s;

	for (unsigned int i = 0; i < count; i++) {
		if (!sight(&s, host, frames[i], now_ps) ||
		    witness_reduction_sent(host, frames[i], now_ps))
			continue;

		struct flow *flow = s.flow;
		struct departure *departure = departure_of(&s);

		departure->at_ps = departure->is_known ? departure->at_ps : now_ps;
		departure->is_known = true;
		if ((flow->sent_count & (flow->sent_count - 1)) == 0)
			flow->sent = must(reallocarray(flow->sent, 2 * flow->sent_count + 1,
						       sizeof(*flow->sent)));
		flow->sent[flow->sent_count++] = s.fingerprint;
		flow->sender = host->index;
		witness.testimony->sent_frames++;
		witness_uet_sent(witness.testimony, host, s.ip, &s.headers);
		if (s.bth != NULL && weir_bth_opcode(s.bth) <= WEIR_OP_READ_REQUEST)
			follow_request(host, &s);
	}
	return count;
}

/* Finds the frame among those that its flow sent. False if it is none of them. */
static bool place(struct flow *flow, uint64_t fingerprint)
{
	for (size_t i = flow->next; i < flow->sent_count; i++) {
		if (flow->sent[i] == fingerprint) {
			flow->next = i + 1;
			return true;
		}
	}
	for (size_t i = flow->next; i-- > 0;) {
		if (flow->sent[i] == fingerprint) {
			witness.testimony->late_frames++;
			return true;
		}
	}
	witness.testimony->unknown_frames++;
	return false;
}

static struct arrivals *arrivals_at(uint32_t node, uint32_t qpn, bool responses)
{
	return entry_of(witness.arrivals, (uint64_t)node << 32 | qpn << 1 | responses,
			sizeof(struct arrivals));
}

/* Returns whether it is the first time. */
static bool arrive(struct arrivals *arrivals, uint32_t number)
{
	if (number >= PSNS)
		abort();
	if (number + 1 >= arrivals->capacity) {
		const uint32_t capacity = 2 * number + 2;

		arrivals->seen = must(realloc(arrivals->seen, capacity));
		memset(arrivals->seen + arrivals->capacity, 0, capacity - arrivals->capacity);
		arrivals->capacity = capacity;
	}

	const bool first = !arrivals->seen[number];

	arrivals->seen[number] = true;
	while (arrivals->seen[arrivals->whole])
		arrivals->whole++;
	return first;
}

static uint32_t number_of(uint32_t psn, uint32_t requester, uint32_t qpn)
{
	return (psn - witness.first_psns[requester][qpn - WEIR_FIRST_QPN]) & WEIR_PSN_MASK;
}

static void follow_transport(const struct weir_host *host, const struct observed *s)
{
	const uint32_t qpn = weir_bth_qpn(s->bth), psn = weir_bth_psn(s->bth);
	const struct weir_flow_end *end = host->flow_ends[qpn - WEIR_FIRST_QPN];
	const struct weir_qp *qp = qp_behind(end);
	/* A standby continues its QP's PSNs, so the books are kept by the first plane's numbers. */
	const bool is_standby = end != &qp->end;
	const uint32_t node = is_standby ? host->twin->index : host->index;
	const uint32_t sender =
		is_standby ? witness.network->hosts[s->flow->sender]->twin->index : s->flow->sender;
	const uint32_t remote_qpn = remote_qpn_of(qp, false);
	const uint8_t opcode = weir_bth_opcode(s->bth);
	const bool response = opcode > WEIR_OP_READ_REQUEST;
	const uint32_t number =
		response ? number_of(psn, node, qp->end.qpn) : number_of(psn, sender, remote_qpn);
	struct arrivals *here = arrivals_at(node, qp->end.qpn, response);

	if (response)
		tries_of(host, s->ip, remote_qpn_of(qp, is_standby), false)->count = 0;
	if (opcode == WEIR_OP_READ_REQUEST) {
		const uint32_t bytes = weir_reth_length(s->bth + WEIR_BTH_BYTES);

		for (uint32_t i = 0; i == 0 || i * qp->spec->pmtu_bytes < bytes; i++)
			arrive(here, number + i);
	} else if (opcode != WEIR_OP_ACK) {
		witness.testimony->arrived_bytes +=
			arrive(here, number) ? s->headers.payload_bytes : 0;
	} else if (s->bth[WEIR_BTH_BYTES] == WEIR_SYNDROME_ACK) {
		witness.testimony->early_acks += ((number + 1) & WEIR_PSN_MASK) >
						 arrivals_at(sender, remote_qpn, false)->whole;
	}
}

/* Whether a frame has the source MAC of a port in another tenant, as a flood that leaked would. */
static bool has_foreign_mac(const struct weir_host *host, struct rte_mbuf *frame)
{
	const struct weir_lab *lab = &witness.network->spec->lab;

	for (uint32_t i = 0; lab->tenant_count > 0 && i < lab->port_count; i++) {
		if (lab->ports[i].mac == weir_ether_src(weir_frame_data(frame)))
			return lab->ports[i].tenant != tenant_of(host);
	}
	return false;
}

/* Whether only another tenant has sent frames of this flow, as with a route that leaked. */
static bool is_of_foreign_flow(const struct observed *s)
{
	const uint32_t tenants = witness.network->spec->lab.tenant_count;

	for (uint16_t tenant = 0; s->flow->sent_count == 0 && tenant <= tenants; tenant++) {
		if (flow_in(tenant, s)->sent_count > 0)
			return true;
	}
	return false;
}

static void see_received(struct weir_port *port, struct rte_mbuf **frames, unsigned int count,
			 uint64_t now_ps)
{
	const struct weir_host *host = weir_host_of(port);
	struct observed s;

	for (unsigned int i = 0; i < count; i++) {
		const uint64_t mac = weir_ether_dst(weir_frame_data(frames[i]));
		const bool is_of_job = sight(&s, host, frames[i], now_ps);

		witness.testimony->stray_frames +=
			has_foreign_mac(host, frames[i]) || (is_of_job && is_of_foreign_flow(&s));
		if (!is_of_job || witness_reduction_received(host, frames[i], now_ps) ||
		    mac - port->spec->mac >= host->spec->endpoints)
			continue;
		witness.testimony->arrived_frames++;
		if (!place(s.flow, s.fingerprint))
			continue;

		/* The host goes by the frame's stamp, which is no later than the present. */
		const uint64_t arrival_ps = weir_port_arrival_ps(port, frames[i], now_ps);

		witness.testimony->early_frames +=
			arrival_ps <
			departure_of(&s)->at_ps + least_time_ps(&witness.network->spec->lab,
								s.flow->sender, host->index,
								s.headers.end_at - s.headers.l3_at);
		if (s.bth != NULL)
			follow_transport(host, &s);
		witness_uet_arrived(witness.testimony, host, s.ip, &s.headers);
	}
	witness.host_ops->rx(port, frames, count, now_ps);
}

static void free_flow(void *flow)
{
	free(((struct flow *)flow)->sent);
	free(flow);
}

static void free_arrivals(void *arrivals)
{
	free(((struct arrivals *)arrivals)->seen);
	free(arrivals);
}

void witness_begin(const struct weir_network *network, struct testimony *testimony)
{
	*testimony = (struct testimony){0};
	witness.network = network;
	witness.testimony = testimony;
	witness.flows = new_table(free_flow);
	witness.arrivals = new_table(free_arrivals);
	witness.tries = new_table(free);
	witness.departures = new_table(free);
	witness_reduction_begin(network, testimony);
	witness.first_psns = must(calloc(network->spec->lab.node_count, sizeof(uint32_t *)));
	for (uint32_t node = 0; node < network->spec->lab.node_count; node++) {
		struct weir_host *host = network->hosts[node];

		if (host == NULL)
			continue;
		witness.host_ops = host->node.ops;
		witness.ops = *host->node.ops;
		witness.ops.rx = see_received;
		witness.ops.tx = see_sent;
		host->node.ops = &witness.ops;
		witness.first_psns[node] = must(calloc(host->flow_end_count + 1, sizeof(uint32_t)));
		for (uint32_t i = 0; i < host->flow_end_count; i++) {
			const struct weir_qp *qp =
				WEIR_CONTAINER(host->flow_ends[i], struct weir_qp, end);

			if (qp_behind(host->flow_ends[i]) == qp)
				witness.first_psns[node][i] = (uint32_t)qp->requester.acked_seq;
		}
	}
}

void witness_end(void)
{
	for (uint32_t node = 0; node < witness.network->spec->lab.node_count; node++)
		free(witness.first_psns[node]);
	free(witness.first_psns);
	g_hash_table_destroy(witness.flows);
	g_hash_table_destroy(witness.arrivals);
	g_hash_table_destroy(witness.tries);
	g_hash_table_destroy(witness.departures);
	witness_reduction_end();
	least_time_forget();
	witness_uet_forget();
}
