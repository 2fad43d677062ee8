/* SPDX-License-Identifier: BSD-3-Clause */
/* A host's ARP and neighbour discovery: finds its next hops, and answers for its own addresses. */
#include "host/state.h"
#include "port/shards.h"

#define FIRST_RETRY_PS WEIR_MS
#define LAST_RETRY_PS WEIR_S
/* A stream's receiver sends nothing, so bridges would age it out unless we asked it again. */
#define REFRESH_PS (30 * WEIR_S)

static struct weir_ip next_hop(const struct weir_host *host, const struct weir_path *path)
{
	const struct weir_host_spec *spec = host->spec;
	struct weir_ip dst = weir_ip_dst(path->headers + path->l3_at);

	if (spec->gateway.version == 0 || weir_ip_same_subnet(&spec->ip, &dst, spec->prefix_bits))
		return dst;
	return spec->gateway;
}

/* The lab's router port with that address, or NULL. The search starts at the host's own link. */
static const struct weir_port_spec *find_router(const struct weir_host *host,
						const struct weir_ip *ip)
{
	const struct weir_lab *lab = host->lab;
	const uint32_t first = host->port.spec->peer != WEIR_NO_PORT ? host->port.spec->peer : 0;

	for (uint32_t i = 0; i < lab->port_count; i++) {
		const struct weir_port_spec *port = &lab->ports[(first + i) % lab->port_count];

		if (weir_ip_equal(&port->addresses[ip->version == 6].ip, ip))
			return port;
	}
	return NULL;
}

void weir_flow_end_route(struct weir_flow_end *end, struct weir_path *path,
			 const struct weir_path_spec *spec)
{
	const struct weir_host *host = end->host;

	weir_path_init(path, host->lab, spec);
	if (host->spec->resolve) {
		end->unresolved_path = path;
		return;
	}

	const struct weir_ip hop = next_hop(host, path);
	const struct weir_port_spec *router =
		weir_ip_equal(&hop, &host->spec->gateway) ? find_router(host, &hop) : NULL;

	if (router != NULL)
		weir_path_set_next_hop(path, router->mac);
}

void weir_resolver_want_next_hop(struct weir_host *host, const struct weir_flow_end *end)
{
	if (end->unresolved_path == NULL)
		return;

	const struct weir_ip hop = next_hop(host, end->unresolved_path);

	weir_neighbours_add(&host->pending.neighbours, &hop);
}

static uint64_t send_message(struct weir_sender *sender, struct rte_mbuf **frame, uint64_t now_ps)
{
	struct weir_host *host = WEIR_CONTAINER(sender, struct weir_host, resolver.sender);
	struct weir_neighbour_message message;

	if (!weir_neighbours_next_message(&host->resolver.neighbours, &message))
		return WEIR_NEVER;
	/* Without an mbuf the message is dropped, and a later retry makes up for it. */
	*frame = weir_pool_get(host->node.pool);
	if (*frame != NULL)
		weir_frame_set_held(*frame, weir_neighbour_write(weir_frame_data(*frame), &message,
								 host->port.spec->vlan));
	return now_ps;
}

/* Forgets the neighbours that never answered. From now on the timer only refreshes the rest. */
static void end_search(struct weir_host *host)
{
	struct weir_resolver *resolver = &host->resolver;

	resolver->ready = NULL;
	resolver->timer.repeats = true;
	weir_neighbours_forget_unknown(&resolver->neighbours);
}

/* `host` may be another worker's shard, which is safe: it sends nothing until the jobs start. */
static void set_next_hops(const struct weir_host *host, const struct weir_resolver *resolver)
{
	for (uint32_t i = 0; i < host->flow_end_count; i++) {
		struct weir_flow_end *end = host->flow_ends[i];

		if (end == NULL || end->unresolved_path == NULL)
			continue;

		const struct weir_ip hop = next_hop(host, end->unresolved_path);

		weir_path_set_next_hop(end->unresolved_path,
				       weir_neighbours_mac(&resolver->neighbours, &hop));
		end->unresolved_path = NULL;
	}
}

static void finish(struct weir_host *host, uint64_t now_ps)
{
	struct weir_resolver *resolver = &host->resolver;
	weir_host_ready_fn *ready = resolver->ready;
	const struct weir_ip *unanswered = weir_neighbours_missing(&resolver->neighbours);
	const struct weir_ip missing = unanswered != NULL ? *unanswered : (struct weir_ip){0};

	WEIR_FOR_EACH_SHARD(shard, &host->port)
		set_next_hops(weir_host_of(shard), resolver);
	end_search(host);
	weir_host_timer_set(host, &resolver->timer, now_ps + REFRESH_PS);
	ready(resolver->context, host, unanswered != NULL ? &missing : NULL, now_ps);
}

static void ask(struct weir_host_timer *timer, uint64_t now_ps)
{
	struct weir_host *host = WEIR_CONTAINER(timer, struct weir_host, resolver.timer);
	struct weir_resolver *resolver = &host->resolver;
	uint64_t wait_ps = REFRESH_PS;

	if (resolver->ready != NULL) {
		if (resolver->neighbours.unknown == 0 || resolver->patience_left_ps == 0) {
			finish(host, now_ps);
			return;
		}
		wait_ps = RTE_MIN(resolver->retry_ps, resolver->patience_left_ps);
		resolver->patience_left_ps -= wait_ps;
		resolver->retry_ps = RTE_MIN(2 * resolver->retry_ps, LAST_RETRY_PS);
	}
	weir_neighbours_start_round(&resolver->neighbours);
	weir_sender_wake(resolver->member, &resolver->sender, now_ps, now_ps);
	weir_host_timer_set(host, timer, now_ps + wait_ps);
}

void weir_resolver_receive(struct weir_host *host, const struct weir_neighbour_message *message,
			   uint64_t now_ps)
{
	struct weir_resolver *resolver = &host->resolver;

	weir_neighbours_receive(&resolver->neighbours, message);
	if (resolver->neighbours.reply_count > 0 ||
	    weir_neighbours_may_request(&resolver->neighbours))
		weir_sender_wake(resolver->member, &resolver->sender, now_ps, now_ps);
	if (resolver->ready != NULL && resolver->neighbours.unknown == 0)
		finish(host, now_ps);
}

void weir_host_follow_addresses(struct weir_host *host)
{
	struct weir_neighbours *neighbours = &host->resolver.neighbours;

	neighbours->own_ip = host->spec->ip;
	neighbours->own_mac = host->port.spec->mac;
	neighbours->own_count = host->spec->endpoints;
	neighbours->count = neighbours->unknown = neighbours->next_request = 0;
}

void weir_resolver_init(struct weir_host *host, uint64_t patience_ps)
{
	host->resolver = (struct weir_resolver){
		.sender = {.poll = send_message, .subqueue = WEIR_SUBQUEUE_ANSWERS},
		.member = host,
		.timer.expire = ask,
		.patience_ps = patience_ps,
	};
	weir_host_follow_addresses(host);
}

void weir_host_resolve(struct weir_host *host, weir_host_ready_fn *ready, void *context)
{
	struct weir_resolver *resolver = &host->resolver;

	WEIR_ASSERT(resolver->ready == NULL);
	resolver->ready = ready;
	resolver->context = context;
	resolver->retry_ps = FIRST_RETRY_PS;
	resolver->patience_left_ps = resolver->patience_ps;
	resolver->timer.repeats = resolver->timer.is_stopped = false;
	weir_host_timer_set(host, &resolver->timer, 0);
}

void weir_host_cancel_resolve(struct weir_host *host, const void *context)
{
	if (host->resolver.ready != NULL && host->resolver.context == context)
		end_search(host);
}

void weir_host_stop_refreshing(struct weir_host *host)
{
	weir_host_timer_stop(host, &host->resolver.timer);
}
