/* SPDX-License-Identifier: BSD-3-Clause */
/* Opening and stopping a rank's end of a tree, and posting its messages. */
#include <math.h>

#include "transport/reduce/state.h"

static bool has_room(const struct weir_flow_end *end)
{
	const struct rank *rank = const_rank_of(end);

	return !rank->has_failed && rank->posted - rank->completed < rank->depth;
}

static bool post(struct weir_flow_end *end, const struct weir_message *message, uint64_t now_ps)
{
	struct rank *rank = rank_of(end);

	if (!has_room(end))
		return false;
	rank->messages[rank->posted++ % rank->depth] = *message;
	weir_rank_end_wake(rank, now_ps);
	return true;
}

static uint64_t delivered_bytes(const struct weir_flow_end *end)
{
	return const_rank_of(end)->delivered_bytes;
}

static uint64_t paused_ps(const struct weir_flow_end *end, uint64_t now_ps)
{
	return weir_sender_paused_ps(end->host, &const_rank_of(end)->data, now_ps);
}

const struct weir_transport_ops weir_reduction_transport = {
	.has_room = has_room,
	.post = post,
	.delivered_bytes = delivered_bytes,
	.paused_ps = paused_ps,
};

static void stop(struct weir_flow_end *end)
{
	struct rank *rank = rank_of(end);

	weir_sender_stop(end->host, &rank->data);
	weir_host_timer_stop(end->host, &rank->timer);
	/* The present is not known here, but it is past the first picosecond. */
	if (rank->has_joined)
		weir_sender_wake(end->host, &rank->leave, 1, 0);
	rank->has_joined = false;
}

static void detach(struct weir_flow_end *end)
{
	weir_sender_stop(end->host, &rank_of(end)->leave);
}

static void set_class(struct weir_flow_end *end, unsigned int priority, unsigned int dscp,
		      uint64_t now_ps)
{
	struct rank *rank = rank_of(end);

	rank->model.priority = (uint8_t)priority;
	rank->model.dscp = (uint8_t)dscp;
	weir_sender_set_class(end->host, &rank->data, priority, now_ps);
	weir_sender_set_class(end->host, &rank->leave, priority, now_ps);
}

static const struct weir_flow_end_ops flow_end_ops = {
	.stop = stop,
	.detach = detach,
	.set_class = set_class,
};

/* The power of two of picoseconds that is at least twice as long as a rank goes on probing. */
static uint8_t lifetime_of(const struct weir_transport_spec *spec)
{
	return (uint8_t)fmin(ceil(log2(2.0 * (spec->retries + 2) * (double)spec->timeout_ps)), 60);
}

static void init_frames(struct rank *rank, const struct weir_reduction_options *options)
{
	const struct weir_host *host = rank->end.host;
	const uint32_t endpoint = options->end->rank.endpoint;
	const struct weir_ip ip = weir_ip_add(&host->spec->ip, endpoint);

	weir_reduction_path_init(&rank->path, host->port.spec->mac + endpoint, &ip,
				 host->port.spec->vlan);
	rank->model = (struct weir_reduction_message){
		.lifetime = lifetime_of(rank->spec),
		.dscp = options->connection->dscp,
		.priority = options->connection->priority,
		.tree = options->job_id << WEIR_REDUCTION_TREE_BITS | options->end->tree,
		.qpn = rank->end.qpn,
		.window = (uint16_t)options->end->window,
	};
	memcpy(rank->model.route, options->end->route, sizeof(rank->model.route));
}

/* A running total of the ranks' factors. Each step is odd, so no factor can cancel a word. */
static uint64_t factors_before(uint32_t place)
{
	return 2 * weir_mix64(place) + place;
}

struct weir_flow_end *weir_reduction_open(const struct weir_reduction_options *options)
{
	const struct weir_connection *connection = options->connection;
	const struct weir_connection_side *side = &connection->sides[0];
	const uint32_t first_psn = connection->transport->first_psn;
	struct rank *rank =
		weir_host_add_flow_end(side->host, &flow_end_ops,
				       sizeof(*rank) + options->end->window * sizeof(struct chunk) +
					       side->depth * sizeof(struct weir_message));

	if (rank == NULL)
		return NULL;
	rank->end.receive = weir_rank_end_receive;
	rank->end.follows_dcbx = weir_host_follows_dcbx(side->host, connection->priority);
	rank->data = (struct weir_sender){.poll = weir_rank_end_send_data,
					  .class = connection->priority,
					  .subqueue = WEIR_SUBQUEUE_DATA};
	rank->leave = (struct weir_sender){.poll = weir_rank_end_send_leave,
					   .class = connection->priority};
	rank->timer.expire = weir_rank_end_expire;
	rank->spec = connection->transport;
	rank->observer = connection->observer;
	rank->context = connection->context;
	rank->traffic = side->traffic;
	rank->depth = side->depth;
	rank->messages = (struct weir_message *)(rank->chunks + options->end->window);
	/* The ranks must agree on it, so it is never random. */
	rank->oldest = rank->next = first_psn != WEIR_PSN_RANDOM ? first_psn : 0;
	rank->noticed_ps = WEIR_NEVER;
	rank->own_factor = factors_before(options->place + 1) - factors_before(options->place);
	rank->all_factors = factors_before(options->rank_count) - factors_before(0);
	init_frames(rank, options);
	return &rank->end;
}
