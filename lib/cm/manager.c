/* SPDX-License-Identifier: BSD-3-Clause */
/* A host's QP 1: it makes the frames, hands out what arrives, and answers what is for nobody. */
#include "base/alloc.h"
#include "base/rng.h"
#include "cm/state.h"

struct rte_mbuf *weir_cm_make_frame(struct weir_cm *manager, const struct weir_cm_letter *letter)
{
	/* Tells weir_path_finish() that nothing is to be left out. */
	static const struct weir_pool whole = {.room_bytes = WEIR_WHOLE_ROOM_BYTES};
	const struct weir_path *path = &letter->path;
	struct rte_mbuf *frame = weir_pool_get_whole(manager->end.host->port.attachment.whole_pool);

	if (frame == NULL)
		return NULL;

	uint8_t *data = weir_frame_data(frame);

	memcpy(data, path->headers, sizeof(path->headers));
	memcpy(weir_mad_begin(data + path->l4_at + WEIR_UDP_BYTES, manager->next_psn++),
	       letter->mad, sizeof(letter->mad));

	const uint32_t icrc_at =
		weir_path_finish(path, frame, &whole, WEIR_MAD_PACKET_BYTES + WEIR_ICRC_BYTES) -
		WEIR_ICRC_BYTES;

	weir_icrc_put(data + icrc_at, weir_icrc(data + path->l3_at, icrc_at - path->l3_at));
	return frame;
}

void weir_cm_count(const struct weir_cm_options *options, enum weir_cm_kind kind, bool sent,
		   uint64_t now_ps)
{
	struct weir_traffic *traffic = options->traffic;

	if (traffic == NULL)
		return;
	if (sent) {
		traffic->cm.tx_frames[kind]++;
		traffic->counters.tx_frames++;
		traffic->remote.tx_frames += options->has_real_nic;
	} else {
		traffic->cm.rx_frames[kind]++;
		traffic->counters.rx_frames++;
		traffic->remote.rx_frames += options->has_real_nic;
		traffic->cm.last_rx_ps = now_ps;
	}
}

/* The frame's source MAC is the sender's or its router's, so no neighbour has to be found. */
uint8_t weir_cm_path_back(struct weir_path *path, const struct weir_cm *manager,
			  const struct weir_cm_arrival *arrival,
			  const struct weir_cm_options *options)
{
	const struct weir_host *host = manager->end.host;
	const struct weir_packet *packet = arrival->packet;
	const bool is_req = arrival->message.kind == WEIR_CM_REQ;
	const uint8_t traffic_class =
		is_req ? arrival->message.traffic_class : packet->headers.traffic_class;
	const uint8_t dscp = traffic_class >> 2;
	const struct weir_path_spec spec = {
		.from = {host->index, arrival->endpoint},
		.to.node = host->index,
		.addresses[1] = weir_ip_src(packet->data + packet->headers.l3_at),
		.priority = options != NULL && options->dscp == dscp
				    ? options->priority
				    : host->lab->dscp_priority[dscp],
		/* A mark is not sent back. */
		.traffic_class = (traffic_class & WEIR_ECN_MASK) == WEIR_ECN_CE
					 ? (uint8_t)(dscp << 2 | WEIR_ECN_ECT0)
					 : traffic_class,
		.src_port = arrival->message.flow_label != 0
				    ? weir_roce_label_port(arrival->message.flow_label)
				    : WEIR_GET(packet->data + packet->headers.l4_at, udp, src_port),
		.dst_port = WEIR_ROCE_UDP_PORT,
	};

	weir_path_init(path, host->lab, &spec);
	weir_path_set_next_hop(path, WEIR_GET(packet->data, ether, src));
	return spec.priority;
}

static struct weir_cm_answer *answer_at(struct weir_cm *manager, uint32_t index)
{
	return &manager->answers[(manager->first_answer + index) % WEIR_CM_ANSWERS];
}

static uint64_t send_answer(struct weir_sender *sender, struct rte_mbuf **frame, uint64_t now_ps)
{
	struct weir_cm *manager = WEIR_CONTAINER(sender, struct weir_cm, sender);
	const struct weir_cm_answer *answer = answer_at(manager, 0);

	*frame = weir_cm_make_frame(manager, &answer->letter);
	if (*frame == NULL)
		return weir_no_mbuf_retry_ps(now_ps);
	if (answer->listener != NULL)
		weir_cm_count(&answer->listener->options, answer->letter.kind, true, now_ps);
	manager->first_answer++;
	return --manager->answer_count > 0 ? now_ps : WEIR_NEVER;
}

/* The answers share one sender, so one that needs another class than those waiting is left out. */
static void answer(struct weir_cm *manager, const struct weir_cm_listener *listener,
		   const struct weir_cm_arrival *arrival, struct weir_cm_message *message,
		   uint64_t now_ps)
{
	struct weir_host *host = manager->end.host;

	if (manager->answer_count == WEIR_CM_ANSWERS)
		return;

	struct weir_cm_answer *answer = answer_at(manager, manager->answer_count);
	const uint8_t priority = weir_cm_path_back(&answer->letter.path, manager, arrival,
						   listener != NULL ? &listener->options : NULL);

	if (manager->answer_count > 0 && priority != manager->sender.class)
		return;
	message->transaction = arrival->message.transaction;
	message->sender_id = arrival->message.receiver_id;
	message->receiver_id = arrival->message.sender_id;
	weir_cm_write(answer->letter.mad, message);
	answer->letter.kind = message->kind;
	answer->listener = listener;
	manager->answer_count++;
	manager->sender.class = priority;
	weir_sender_wake(host, &manager->sender, now_ps, now_ps);
}

void weir_cm_refuse(struct weir_cm *manager, const struct weir_cm_listener *listener,
		    const struct weir_cm_arrival *arrival, enum weir_cm_reason reason,
		    uint64_t now_ps)
{
	answer(manager, listener, arrival,
	       &(struct weir_cm_message){.kind = WEIR_CM_REJ, .reason = reason}, now_ps);
}

/* Returns false if the message is of no connection here, and needs no answer. */
static bool dispatch(struct weir_cm *manager, const struct weir_cm_arrival *arrival,
		     uint64_t now_ps)
{
	const struct weir_cm_message *message = &arrival->message;

	if (message->kind == WEIR_CM_REQ) {
		weir_cm_receive_req(manager, arrival, now_ps);
		return true;
	}

	/* A client that gives up before the REP does not know the server's ID. */
	struct weir_cm_id *id =
		message->kind == WEIR_CM_REJ && message->receiver_id == 0
			? weir_cm_find_client(manager, message->guid, message->sender_id)
			: weir_cm_find_id(manager, message->receiver_id);

	if (id != NULL && weir_cm_id_receive(id, arrival, now_ps))
		return true;
	if (message->kind != WEIR_CM_DREQ)
		return false;
	/* Its first DREP may have been lost, and the ID freed since. */
	answer(manager, NULL, arrival, &(struct weir_cm_message){.kind = WEIR_CM_DREP}, now_ps);
	return true;
}

/* No RC queue pair has a management QP's number. */
static bool names_real_qp(const struct weir_cm_message *message)
{
	return (message->kind != WEIR_CM_REQ && message->kind != WEIR_CM_REP) ||
	       message->offer.qpn > WEIR_MANAGEMENT_QPN;
}

/* Only a host's own RC and stream frames leave bytes out, so all of a MAD is there to read. */
static bool receive(struct weir_flow_end *end, const struct weir_packet *packet, uint64_t now_ps)
{
	struct weir_host *host = end->host;
	const struct weir_ip dst = weir_ip_dst(packet->data + packet->headers.l3_at);
	const int64_t endpoint = weir_ip_offset(&host->spec->ip, &dst);
	struct weir_cm_arrival arrival = {.packet = packet, .endpoint = (uint32_t)endpoint};

	if (endpoint < 0 || endpoint >= host->spec->endpoints)
		return false;
	if (weir_mac_is_group(WEIR_GET(packet->data, ether, src)) ||
	    !weir_cm_read(packet->data, packet->headers.end_at, &packet->headers,
			  &arrival.message) ||
	    !names_real_qp(&arrival.message)) {
		weir_port_count_drop(&host->port, WEIR_DROP_bad_request, WEIR_NO_PRIORITY);
		return true;
	}
	return dispatch(WEIR_CONTAINER(end, struct weir_cm, end), &arrival, now_ps);
}

static void move(struct weir_flow_end *end, struct weir_host *to, uint64_t now_ps)
{
	weir_sender_move(end->host, to, &WEIR_CONTAINER(end, struct weir_cm, end)->sender, now_ps);
}

struct weir_cm *weir_cm_of(struct weir_host *host, uint64_t seed)
{
	static const struct weir_flow_end_ops ops = {.move = move};

	WEIR_ASSERT(host->shard_index == 0);
	if (host->pending.manager != NULL)
		return WEIR_CONTAINER(host->pending.manager, struct weir_cm, end);

	struct weir_cm *manager = weir_alloc_lines(1, sizeof(*manager));

	if (manager == NULL)
		return NULL;
	manager->end = (struct weir_flow_end){
		.receive = receive, .host = host, .ops = &ops, .qpn = WEIR_MANAGEMENT_QPN};
	manager->id_mask = (uint32_t)weir_mix64(seed + host->port.spec->mac);
	manager->sender.poll = send_answer;
	manager->timer.expire = weir_cm_resume_line;
	TAILQ_INIT(&manager->line);
	host->pending.manager = &manager->end;
	return manager;
}
