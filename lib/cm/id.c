/* SPDX-License-Identifier: BSD-3-Clause */
/* One side of a connection: its states, and the repeating of its messages. */
#include "base/rng.h"
#include "cm/state.h"

/* So many of a host's REQs and DREQs may be unanswered, so that a large job sends no flood. */
#define TURNS 16
/* Exponents for weir_cm_timeout_ps(). */
#define MRA_TIMEOUT 24 /* what Linux asks for: 69 s */
#define DREQ_TIMEOUT 14 /* at most 67 ms, because the end of a run waits for the DREP */
#define STALE_TIMEOUT 16 /* at most 268 ms, in which the peer can end the old connection */

static struct weir_cm_id *id_of(struct weir_flow_end *end)
{
	return WEIR_CONTAINER(end, struct weir_cm_id, end);
}

static uint64_t send_letter(struct weir_sender *sender, struct rte_mbuf **frame, uint64_t now_ps)
{
	struct weir_cm_id *id = WEIR_CONTAINER(sender, struct weir_cm_id, sender);

	if (!id->is_letter_due)
		return WEIR_NEVER;
	*frame = weir_cm_make_frame(id->manager, &id->letter);
	if (*frame == NULL)
		return weir_no_mbuf_retry_ps(now_ps);
	id->is_letter_due = false;
	id->has_sent = true;
	id->counters.tx_frames[id->letter.kind]++;
	weir_cm_count(&id->options, id->letter.kind, true, now_ps);
	return WEIR_NEVER;
}

static void post_letter(struct weir_cm_id *id, uint64_t now_ps)
{
	id->is_letter_due = true;
	weir_sender_wake(id->end.host, &id->sender, now_ps, now_ps);
}

/* Replaces the last letter, even one that has not left yet. */
static void write_letter(struct weir_cm_id *id, struct weir_cm_message *message)
{
	message->transaction = message->transaction ?: id->transaction;
	message->sender_id = id->own_id;
	message->receiver_id = id->peer_id;
	message->guid = id->own_guid;
	weir_cm_write(id->letter.mad, message);
	id->letter.kind = message->kind;
	id->is_letter_due = false;
}

static void send_message(struct weir_cm_id *id, struct weir_cm_message *message, uint64_t now_ps)
{
	write_letter(id, message);
	post_letter(id, now_ps);
}

static void wait_for(struct weir_cm_id *id, unsigned int timeout, uint64_t now_ps)
{
	weir_host_timer_set(id->end.host, &id->timer, now_ps + weir_cm_timeout_ps(timeout));
}

/* The time runs even while a pause holds the letter back, so that no ID waits for ever. */
static void ask(struct weir_cm_id *id, uint64_t now_ps)
{
	post_letter(id, now_ps);
	wait_for(id,
		 id->state == WEIR_CM_DISCONNECTING ? RTE_MIN(id->timeout, DREQ_TIMEOUT)
						    : id->timeout,
		 now_ps);
}

static void give_turns(struct weir_cm *manager, uint32_t most, uint64_t now_ps)
{
	while (manager->turns_taken < most && !TAILQ_EMPTY(&manager->line)) {
		struct weir_cm_id *id = TAILQ_FIRST(&manager->line);

		TAILQ_REMOVE(&manager->line, id, in_line);
		id->turn = WEIR_CM_HAS_TURN;
		id->began_ps = now_ps;
		manager->turns_taken++;
		ask(id, now_ps);
	}
}

static void ask_in_turn(struct weir_cm_id *id, uint64_t now_ps)
{
	id->retries_left = id->retries;
	id->turn = WEIR_CM_AWAITS_TURN;
	TAILQ_INSERT_TAIL(&id->manager->line, id, in_line);
	give_turns(id->manager, TURNS, now_ps);
}

static void drop_turn(struct weir_cm_id *id)
{
	if (id->turn == WEIR_CM_AWAITS_TURN)
		TAILQ_REMOVE(&id->manager->line, id, in_line);
	id->manager->turns_taken -= id->turn == WEIR_CM_HAS_TURN;
	id->turn = WEIR_CM_NO_TURN;
}

static void pass_turn_on(struct weir_cm_id *id, uint64_t now_ps)
{
	drop_turn(id);
	give_turns(id->manager, TURNS, now_ps);
}

/* Every change of state ends the wait for an answer, and the repeats of the question. */
static void enter(struct weir_cm_id *id, enum weir_cm_state state, uint64_t now_ps)
{
	id->state = state;
	id->is_letter_due = id->has_mra = id->was_stale = false;
	weir_host_timer_cancel(id->end.host, &id->timer);
	pass_turn_on(id, now_ps);
}

/* `last` is our last message, or NULL. */
static void close_id(struct weir_cm_id *id, struct weir_cm_message *last, const char *why,
		     const struct weir_cm_message *rej, uint64_t now_ps)
{
	enter(id, WEIR_CM_CLOSED, now_ps);
	if (last != NULL)
		send_message(id, last, now_ps);
	if (id->observer->closed != NULL)
		id->observer->closed(id->options.context, why, rej, now_ps);
}

static void establish(struct weir_cm_id *id, const struct weir_cm_message *message, uint64_t now_ps)
{
	enter(id, WEIR_CM_ESTABLISHED, now_ps);
	if (id->is_client) {
		id->peer_id = message->sender_id;
		id->peer_qpn = message->offer.qpn;
		send_message(id, &(struct weir_cm_message){.kind = WEIR_CM_RTU}, now_ps);
		id->counters.longest_connect_ps = now_ps - id->began_ps;
		if (id->options.traffic != NULL)
			weir_cm_counters_add(&id->options.traffic->cm,
					     &(struct weir_cm_counters){
						     .longest_connect_ps = now_ps - id->began_ps});
	}
	if (id->observer->established != NULL)
		id->observer->established(id->options.context, message, now_ps);
}

static void give_up(struct weir_cm_id *id, uint64_t now_ps)
{
	struct weir_cm_message rej = {
		.kind = WEIR_CM_REJ, .subject = WEIR_CM_ABOUT_OTHER, .reason = WEIR_CM_TIMEOUT};

	if (id->state == WEIR_CM_CONNECTING)
		close_id(id, NULL, "its connection timed out: its request (REQ) got no reply (REP)",
			 NULL, now_ps);
	else if (id->state == WEIR_CM_ACCEPTED)
		close_id(id, &rej,
			 "its connection timed out: its reply (REP) got no confirmation (RTU)",
			 NULL, now_ps);
	else
		close_id(id, NULL, NULL, NULL, now_ps);
}

static void expire(struct weir_host_timer *timer, uint64_t now_ps)
{
	struct weir_cm_id *id = WEIR_CONTAINER(timer, struct weir_cm_id, timer);

	id->counters.timeouts += !id->was_stale;
	if (id->options.traffic != NULL)
		id->options.traffic->cm.timeouts += !id->was_stale;
	/* Two take its turn, so that those behind a dead peer's do not wait one after another. */
	if (id->turn == WEIR_CM_HAS_TURN) {
		drop_turn(id);
		give_turns(id->manager, id->manager->turns_taken + 2, now_ps);
	}
	if (id->retries_left == 0) {
		give_up(id, now_ps);
		return;
	}
	id->retries_left--;
	id->was_stale = false;
	ask(id, now_ps);
}

static void begin(struct weir_cm_id *id, enum weir_cm_state state, uint64_t now_ps)
{
	WEIR_ASSERT(id->state == WEIR_CM_IDLE || id->state == WEIR_CM_CLOSED);
	weir_cm_unlist(id);
	enter(id, state, now_ps);
	/* 0 stands for an ID that is not known. */
	do
		id->own_id =
			((uint32_t)++id->generation << 24 | id->end.qpn) ^ id->manager->id_mask;
	while (id->own_id == 0);
	id->peer_id = 0;
	id->has_sent = false;
}

void weir_cm_connect(struct weir_cm_id *id, uint16_t port, const struct weir_cm_offer *offer,
		     uint64_t now_ps)
{
	struct weir_path *path = &id->letter.path;
	const uint8_t *ip = path->headers + path->l3_at;
	const uint16_t src_port = WEIR_CM_FIRST_PORT + weir_mix64(id->options.seed) % WEIR_CM_PORTS;
	struct weir_cm_message req = {
		.kind = WEIR_CM_REQ,
		.offer = *offer,
		.service_id = weir_cm_service_id(port),
		.src = weir_ip_src(ip),
		.dst = weir_ip_dst(ip),
		.src_port = src_port,
		.flow_label = weir_cm_flow_label(src_port, port),
		.traffic_class = weir_ip_traffic_class(ip),
		.cm_retries = id->retries,
		.answer_timeout = id->timeout,
		.wait_timeout = id->timeout,
	};

	WEIR_ASSERT(id->is_client);
	begin(id, WEIR_CM_CONNECTING, now_ps);
	id->own_qpn = offer->qpn;
	id->transaction = id->own_id;
	WEIR_PUT(path->headers + path->l4_at, udp, src_port, weir_roce_label_port(req.flow_label));
	write_letter(id, &req);
	ask_in_turn(id, now_ps);
}

static void count_received(struct weir_cm_id *id, enum weir_cm_kind kind, uint64_t now_ps)
{
	id->counters.rx_frames[kind]++;
	id->counters.last_rx_ps = now_ps;
	weir_cm_count(&id->options, kind, false, now_ps);
}

void weir_cm_id_take(struct weir_cm_id *id, const struct weir_cm_arrival *arrival, uint64_t now_ps)
{
	const struct weir_cm_message *req = &arrival->message;
	struct weir_host *host = id->end.host;

	WEIR_ASSERT(!id->is_client);
	begin(id, WEIR_CM_REQUESTED, now_ps);
	count_received(id, WEIR_CM_REQ, now_ps);
	id->own_guid = weir_cm_guid(host->port.spec->mac + arrival->endpoint);
	id->peer_id = req->sender_id;
	id->peer_qpn = req->offer.qpn;
	id->peer_guid = req->guid;
	id->transaction = req->transaction;
	id->timeout = req->answer_timeout;
	id->retries = req->cm_retries;
	weir_sender_set_class(
		host, &id->sender,
		weir_cm_path_back(&id->letter.path, id->manager, arrival, &id->options), now_ps);
}

void weir_cm_accept(struct weir_cm_id *id, const struct weir_cm_offer *offer, uint64_t now_ps)
{
	if (id->state != WEIR_CM_REQUESTED)
		return;
	enter(id, WEIR_CM_ACCEPTED, now_ps);
	id->own_qpn = offer->qpn;
	id->retries_left = id->retries;
	write_letter(id, &(struct weir_cm_message){.kind = WEIR_CM_REP, .offer = *offer});
	ask(id, now_ps);
}

void weir_cm_reject(struct weir_cm_id *id, enum weir_cm_reason reason, const void *private_data,
		    size_t private_bytes, uint64_t now_ps)
{
	struct weir_cm_message rej = {.kind = WEIR_CM_REJ, .reason = reason};

	WEIR_ASSERT(private_bytes <= WEIR_CM_REJ_PRIVATE_BYTES);
	if (private_bytes > 0)
		memcpy(rej.offer.private_data, private_data, private_bytes);
	if (id->state == WEIR_CM_REQUESTED)
		close_id(id, &rej, NULL, NULL, now_ps);
}

void weir_cm_disconnect(struct weir_cm_id *id, uint64_t now_ps)
{
	struct weir_cm_message rej = {
		.kind = WEIR_CM_REJ, .subject = WEIR_CM_ABOUT_OTHER, .reason = WEIR_CM_TIMEOUT};
	struct weir_cm_message dreq = {.kind = WEIR_CM_DREQ,
				       .transaction = UINT64_C(1) << 32 | id->own_id,
				       .receiver_qpn = id->peer_qpn};

	if (id->state == WEIR_CM_CONNECTING) {
		close_id(id, id->has_sent ? &rej : NULL, NULL, NULL, now_ps);
	} else if (id->state == WEIR_CM_REQUESTED) {
		weir_cm_reject(id, WEIR_CM_REFUSED, NULL, 0, now_ps);
	} else if (id->state == WEIR_CM_ACCEPTED || id->state == WEIR_CM_ESTABLISHED) {
		enter(id, WEIR_CM_DISCONNECTING, now_ps);
		write_letter(id, &dreq);
		ask_in_turn(id, now_ps);
	}
}

/* The client has not heard our answer, or has not had one yet. */
static void receive_repeated_req(struct weir_cm_id *id, uint64_t now_ps)
{
	if (id->state == WEIR_CM_REQUESTED)
		send_message(id,
			     &(struct weir_cm_message){.kind = WEIR_CM_MRA,
						       .answer_timeout = MRA_TIMEOUT},
			     now_ps);
	else if (id->state == WEIR_CM_ACCEPTED || id->letter.kind == WEIR_CM_REJ)
		post_letter(id, now_ps);
}

static void receive_mra(struct weir_cm_id *id, const struct weir_cm_message *mra, uint64_t now_ps)
{
	if (id->has_mra || mra->subject == WEIR_CM_ABOUT_OTHER ||
	    id->state !=
		    (mra->subject == WEIR_CM_ABOUT_REQ ? WEIR_CM_CONNECTING : WEIR_CM_ACCEPTED))
		return;
	id->has_mra = true;
	pass_turn_on(id, now_ps);
	wait_for(id, RTE_MAX(mra->answer_timeout, id->timeout), now_ps);
}

static void receive_rej(struct weir_cm_id *id, const struct weir_cm_message *rej, uint64_t now_ps)
{
	/* An earlier process had our QP's number. The peer is ending that connection now. */
	if (id->state == WEIR_CM_CONNECTING && rej->reason == WEIR_CM_STALE &&
	    id->retries_left > 0) {
		id->was_stale = true;
		pass_turn_on(id, now_ps);
		wait_for(id, RTE_MIN(id->timeout, STALE_TIMEOUT), now_ps);
	} else if (id->state != WEIR_CM_CLOSED) {
		close_id(id, NULL, weir_cm_reason_text(rej->reason), rej, now_ps);
	}
}

static void receive_rep(struct weir_cm_id *id, const struct weir_cm_message *rep, uint64_t now_ps)
{
	if (id->state == WEIR_CM_CONNECTING) {
		establish(id, rep, now_ps);
	} else if (id->state == WEIR_CM_ESTABLISHED && id->is_client) {
		post_letter(id, now_ps);
	} else if (id->state == WEIR_CM_CLOSED && id->peer_id == 0) {
		/* It comes after we gave up, and the server would go on repeating it. */
		id->peer_id = rep->sender_id;
		send_message(id,
			     &(struct weir_cm_message){.kind = WEIR_CM_REJ,
						       .subject = WEIR_CM_ABOUT_REP,
						       .reason = WEIR_CM_TIMEOUT},
			     now_ps);
	}
}

static void receive_dreq(struct weir_cm_id *id, const struct weir_cm_message *dreq, uint64_t now_ps)
{
	struct weir_cm_message drep = {.kind = WEIR_CM_DREP, .transaction = dreq->transaction};

	if (id->state == WEIR_CM_CONNECTING) {
		id->peer_id = dreq->sender_id;
		close_id(id, &drep, "the peer disconnected before its REP had come", NULL, now_ps);
	} else if (id->state == WEIR_CM_CLOSED) {
		id->peer_id = dreq->sender_id;
		send_message(id, &drep, now_ps);
	} else {
		close_id(id, &drep, NULL, NULL, now_ps);
	}
}

static bool is_from_peer(const struct weir_cm_id *id, const struct weir_cm_arrival *arrival)
{
	const struct weir_cm_message *message = &arrival->message;
	const struct weir_packet *packet = arrival->packet;

	return weir_path_is_reversed_in(&id->letter.path, packet->data + packet->headers.l3_at) &&
	       (id->peer_id == 0 || message->sender_id == id->peer_id ||
		/* A server's manager has no ID for a REQ that it rejects. */
		(message->kind == WEIR_CM_REJ && message->sender_id == 0 && id->is_client)) &&
	       (message->kind != WEIR_CM_DREQ || message->receiver_qpn == id->own_qpn);
}

bool weir_cm_id_receive(struct weir_cm_id *id, const struct weir_cm_arrival *arrival,
			uint64_t now_ps)
{
	const struct weir_cm_message *message = &arrival->message;

	if (!is_from_peer(id, arrival))
		return false;
	count_received(id, message->kind, now_ps);
	if (message->kind == WEIR_CM_REQ)
		receive_repeated_req(id, now_ps);
	else if (message->kind == WEIR_CM_MRA)
		receive_mra(id, message, now_ps);
	else if (message->kind == WEIR_CM_REJ && (id->peer_id == 0 || message->sender_id != 0))
		receive_rej(id, message, now_ps);
	else if (message->kind == WEIR_CM_REP)
		receive_rep(id, message, now_ps);
	else if (message->kind == WEIR_CM_RTU && id->state == WEIR_CM_ACCEPTED)
		establish(id, message, now_ps);
	else if (message->kind == WEIR_CM_DREQ)
		receive_dreq(id, message, now_ps);
	else if (message->kind == WEIR_CM_DREP && id->state == WEIR_CM_DISCONNECTING)
		close_id(id, NULL, NULL, NULL, now_ps);
	return true;
}

static void set_class(struct weir_flow_end *end, unsigned int priority, unsigned int dscp,
		      uint64_t now_ps)
{
	struct weir_cm_id *id = id_of(end);

	id->options.priority = (uint8_t)priority;
	id->options.dscp = (uint8_t)dscp;
	if (id->is_client || id->state != WEIR_CM_IDLE)
		weir_path_set_class(&id->letter.path, priority, dscp);
	weir_sender_set_class(end->host, &id->sender, priority, now_ps);
}

static void detach(struct weir_flow_end *end)
{
	struct weir_cm_id *id = id_of(end);

	weir_cm_unlist(id);
	drop_turn(id);
	weir_sender_stop(end->host, &id->sender);
	weir_host_timer_stop(end->host, &id->timer);
	if (!TAILQ_EMPTY(&id->manager->line))
		weir_host_timer_set(end->host, &id->manager->timer, 0);
}

void weir_cm_resume_line(struct weir_host_timer *timer, uint64_t now_ps)
{
	give_turns(WEIR_CONTAINER(timer, struct weir_cm, timer), TURNS, now_ps);
}

static void move(struct weir_flow_end *end, struct weir_host *to, uint64_t now_ps)
{
	weir_sender_move(end->host, to, &id_of(end)->sender, now_ps);
}

static const struct weir_flow_end_ops ops = {
	.detach = detach, .set_class = set_class, .move = move};

struct weir_cm_id *weir_cm_find_id(const struct weir_cm *manager, uint32_t own_id)
{
	struct weir_flow_end *end =
		weir_host_flow_end(manager->end.host, (own_id ^ manager->id_mask) & WEIR_QPN_MASK);

	return end != NULL && end->ops == &ops && id_of(end)->state != WEIR_CM_IDLE &&
			       id_of(end)->own_id == own_id
		       ? id_of(end)
		       : NULL;
}

static void set_route(struct weir_cm_id *id, const struct weir_cm_route *route)
{
	const struct weir_host *host = id->end.host;
	const struct weir_path_spec path = {
		.from = {host->index, route->endpoint},
		.to = route->to,
		.addresses[1] = route->address,
		.priority = id->options.priority,
		.traffic_class = (uint8_t)(id->options.dscp << 2 | WEIR_ECN_ECT0),
		.dst_port = WEIR_ROCE_UDP_PORT,
	};

	WEIR_ASSERT(route->retries <= WEIR_CM_RETRIES);
	id->is_client = true;
	id->own_guid = weir_cm_guid(host->port.spec->mac + route->endpoint);
	id->timeout = weir_cm_timeout_exponent(route->timeout_ps);
	id->retries = route->retries;
	weir_flow_end_route(&id->end, &id->letter.path, &path);
}

struct weir_cm_id *weir_cm_id_create(struct weir_host *host, const struct weir_cm_route *route,
				     const struct weir_cm_observer *observer,
				     const struct weir_cm_options *options)
{
	struct weir_cm *manager = weir_cm_of(host, options->seed);
	struct weir_cm_id *id =
		manager != NULL ? weir_host_add_flow_end(host, &ops, sizeof(*id)) : NULL;

	if (id == NULL)
		return NULL;
	id->end.follows_dcbx = weir_host_follows_dcbx(host, options->priority);
	id->manager = manager;
	id->options = *options;
	id->observer = observer;
	id->generation = (uint8_t)weir_mix64(options->seed + manager->ids_made++);
	id->sender = (struct weir_sender){.poll = send_letter, .class = options->priority};
	id->timer.expire = expire;
	if (route != NULL)
		set_route(id, route);
	return id;
}

enum weir_cm_state weir_cm_id_state(const struct weir_cm_id *id)
{
	return id->state;
}

uint16_t weir_cm_id_source_port(const struct weir_cm_id *id)
{
	return WEIR_GET(id->letter.path.headers + id->letter.path.l4_at, udp, src_port);
}

const struct weir_cm_counters *weir_cm_id_counters(const struct weir_cm_id *id)
{
	return &id->counters;
}
