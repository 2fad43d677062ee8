/* SPDX-License-Identifier: BSD-3-Clause */
#include "port/punt/punt.h"

#include "base/alloc.h"
#include "base/macros.h"
#include "port/ring.h"
#include "spec/bgp.h"
#include "wire/neighbour.h"

/* A ring holds a frame in several slots. It has room for a whole window of FRR's TCP. */
#define SLOT_BYTES 64
#define RING_SLOTS 4095
/* The main thread cannot wake a worker, so the shim looks for frames this often each second. */
#define POLLS_PER_S 1000
#define ROUTER_ADVERTISEMENT 134

/* BGP has a policer of its own, so that a flood of anything else cannot end its sessions. */
enum traffic {
	TRAFFIC_BGP,
	TRAFFIC_OTHER,
	TRAFFIC_INJECTED,
	TRAFFICS,
};

static const struct {
	uint32_t frames_per_s;
	uint32_t burst_frames;
	uint32_t spare_slots; /* of the ring, which this traffic leaves free */
} limits[] = {
	[TRAFFIC_BGP] = {10000, 256, 0},
	[TRAFFIC_OTHER] = {1000, 64, RING_SLOTS * 3 / 4},
	[TRAFFIC_INJECTED] = {10000, 256, 0},
};

struct record {
	uint32_t bytes;
	uint8_t data[RTE_ALIGN_CEIL(WEIR_MAX_FRAME_BYTES + 4, SLOT_BYTES) - 4];
};

struct weir_punt {
	struct weir_shim shim;
	struct rte_ring *up;
	struct rte_ring *down;
	uint64_t second_ps;
	uint64_t refilled_ps[TRAFFICS]; /* when each policer's bucket will be full again */
	GArray *addresses; /* of weir_ip; empty on a router */
};

static struct weir_punt *punt_of(struct weir_shim *shim)
{
	return WEIR_CONTAINER(shim, struct weir_punt, shim);
}

static unsigned int slots_for(uint32_t bytes)
{
	return WEIR_DIV_CEIL(offsetof(struct record, data) + bytes, SLOT_BYTES);
}

static void put(struct rte_ring *ring, const uint8_t *frame, uint32_t bytes)
{
	struct record record;

	record.bytes = bytes;
	memcpy(record.data, frame, bytes);
	rte_ring_sp_enqueue_bulk_elem(ring, &record, SLOT_BYTES, slots_for(bytes), NULL);
}

/* A frame's slots are published together, so the rest are there if the first is. */
static bool get(struct rte_ring *ring, struct record *record)
{
	if (rte_ring_sc_dequeue_elem(ring, record, SLOT_BYTES) != 0)
		return false;
	rte_ring_sc_dequeue_bulk_elem(ring, (uint8_t *)record + SLOT_BYTES, SLOT_BYTES,
				      slots_for(record->bytes) - 1, NULL);
	return true;
}

/* Takes a token from the traffic's policer, if it has one. */
static bool conforms(struct weir_punt *punt, enum traffic traffic, uint64_t now_ps)
{
	const uint64_t gap_ps = punt->second_ps / limits[traffic].frames_per_s;
	const uint64_t refilled_ps = RTE_MAX(punt->refilled_ps[traffic], now_ps) + gap_ps;

	if (refilled_ps - now_ps > gap_ps * limits[traffic].burst_frames)
		return false;
	punt->refilled_ps[traffic] = refilled_ps;
	return true;
}

static bool is_bgp(const struct rte_mbuf *frame, const struct weir_headers *headers)
{
	const uint8_t *ports = weir_frame_data(frame) + headers->l4_at;

	/* TCP has its ports where UDP does. */
	return (headers->ether_type == WEIR_ETHER_IPV4 || headers->ether_type == WEIR_ETHER_IPV6) &&
	       headers->protocol == WEIR_IP_TCP &&
	       headers->l4_at + WEIR_UDP_BYTES <= frame->data_len &&
	       (WEIR_GET(ports, udp, src_port) == WEIR_BGP_TCP_PORT ||
		WEIR_GET(ports, udp, dst_port) == WEIR_BGP_TCP_PORT);
}

static bool copy_up(struct weir_punt *punt, const struct rte_mbuf *frame,
		    const struct weir_headers *headers, uint64_t now_ps)
{
	const enum traffic traffic = is_bgp(frame, headers) ? TRAFFIC_BGP : TRAFFIC_OTHER;

	if (frame->data_len > WEIR_MAX_FRAME_BYTES ||
	    weir_ring_room(punt->up) < limits[traffic].spare_slots + slots_for(frame->data_len) ||
	    !conforms(punt, traffic, now_ps))
		return false;
	put(punt->up, weir_frame_data(frame), frame->data_len);
	return true;
}

/* Takes over a frame that the port has counted as received. */
static void send_up(struct weir_punt *punt, struct rte_mbuf *frame,
		    const struct weir_headers *headers, uint64_t now_ps)
{
	struct weir_port *port = punt->shim.port;

	if (!copy_up(punt, frame, headers, now_ps)) {
		weir_port_drop(port, frame, WEIR_DROP_punt_limit, WEIR_NO_PRIORITY);
		return;
	}
	port->counters.punted_frames++;
	weir_pool_put(port->node->pool, frame);
}

bool weir_punt_offer(struct weir_port *port, struct rte_mbuf *frame,
		     const struct weir_headers *headers, uint64_t now_ps)
{
	struct weir_shim *shim = weir_shim_find(port, WEIR_SHIM_PUNT);
	struct weir_neighbour_message message;

	/* weir answers ARP and neighbour solicitations itself, and Linux must not do so too. */
	if (shim == NULL ||
	    (weir_neighbour_read(weir_frame_data(frame), frame->data_len, headers, &message) &&
	     !message.is_reply))
		return false;
	send_up(punt_of(shim), frame, headers, now_ps);
	return true;
}

static bool is_link_local(const struct weir_ip *ip)
{
	return ip->version == 6 && ip->bytes[0] == 0xfe;
}

static bool is_ours(const struct weir_punt *punt, const struct weir_ip *ip)
{
	for (unsigned int i = 0; i < punt->addresses->len; i++) {
		if (weir_ip_equal(ip, &g_array_index(punt->addresses, struct weir_ip, i)))
			return true;
	}
	return is_link_local(ip);
}

static bool is_advertisement(const struct rte_mbuf *frame, const struct weir_headers *headers)
{
	return headers->protocol == WEIR_IP_ICMPV6 && headers->l4_at < frame->data_len &&
	       weir_frame_data(frame)[headers->l4_at] == ROUTER_ADVERTISEMENT;
}

/*
 * Whether a host's frame is for Linux alone. Linux answers for the link-local address, which a host
 * of weir's lacks. Both need the replies to ARP and neighbour discovery, so those are copied.
 */
static bool is_for_daemon(struct weir_punt *punt, struct rte_mbuf *frame,
			  struct weir_headers *headers, uint64_t now_ps)
{
	const uint8_t *data = weir_frame_data(frame);
	const enum weir_frame_kind kind =
		weir_parse(data, frame->data_len, weir_frame_bytes(frame), headers);
	struct weir_neighbour_message message;

	if (likely(kind != WEIR_FRAME_IP && kind != WEIR_FRAME_OTHER))
		return false;
	if (weir_neighbour_read(data, frame->data_len, headers, &message)) {
		if (message.is_reply)
			copy_up(punt, frame, headers, now_ps);
		return !message.is_reply && is_link_local(&message.target);
	}
	if (kind != WEIR_FRAME_IP)
		return false;

	const struct weir_ip destination = weir_ip_dst(data + headers->l3_at);

	return is_advertisement(frame, headers) ||
	       (is_bgp(frame, headers) && is_ours(punt, &destination));
}

static void host_rx(struct weir_shim *shim, struct rte_mbuf **frames, unsigned int count,
		    uint64_t now_ps)
{
	unsigned int kept = 0;

	for (unsigned int i = 0; i < count; i++) {
		struct weir_headers headers;

		if (likely(!is_for_daemon(punt_of(shim), frames[i], &headers, now_ps))) {
			frames[kept++] = frames[i];
			continue;
		}
		shim->port->counters.rx_frames++;
		shim->port->counters.rx_bytes += weir_frame_bytes(frames[i]);
		send_up(punt_of(shim), frames[i], &headers, now_ps);
	}
	weir_shim_pass(shim, frames, kept, now_ps);
}

/* Without an mbuf the frame is lost, and the daemon's TCP sends it again. */
static __rte_noinline struct rte_mbuf *next_injected(struct weir_punt *punt, uint64_t now_ps)
{
	struct weir_port *port = punt->shim.port;
	struct weir_pool *pool = port->attachment.whole_pool;
	struct record record;

	if (weir_ring_count(punt->down) == 0 || !conforms(punt, TRAFFIC_INJECTED, now_ps) ||
	    !get(punt->down, &record)) {
		punt->shim.send_ps = now_ps + punt->second_ps / POLLS_PER_S;
		return NULL;
	}

	struct rte_mbuf *frame =
		record.bytes <= pool->room_bytes ? weir_pool_get_whole(pool) : NULL;

	if (frame == NULL)
		return NULL;
	memcpy(weir_frame_data(frame), record.data, record.bytes);
	weir_frame_set_held(frame, record.bytes);
	weir_port_charge_control(port, frame);
	port->counters.injected_frames++;
	return frame;
}

/* A PFC frame that is due goes first: headroom allows for only one frame ahead of it. */
static unsigned int tx(struct weir_shim *shim, struct rte_mbuf **frames, unsigned int max,
		       uint64_t now_ps)
{
	unsigned int count = 0;

	if (unlikely(now_ps >= shim->send_ps) && weir_xoff_due_ps(&shim->port->xoff) > now_ps &&
	    weir_port_begin_tx(shim->port, now_ps)) {
		frames[0] = next_injected(punt_of(shim), now_ps);
		count = frames[0] != NULL;
	}
	return count + weir_shim_pull(shim, frames + count, max - count, now_ps);
}

/* The main thread owns the punt path, which outlives its port. */
static void forget_port(struct weir_shim *shim)
{
	shim->port = NULL;
}

void weir_punt_attach(struct weir_punt *punt, struct weir_port *port)
{
	static const struct weir_shim_ops of_router = {
		.kind = WEIR_SHIM_PUNT, .tx = tx, .destroy = forget_port};
	static const struct weir_shim_ops of_host = {
		.kind = WEIR_SHIM_PUNT, .rx = host_rx, .tx = tx, .destroy = forget_port};

	if (punt->shim.port != NULL)
		return;
	weir_shim_insert(&punt->shim, punt->addresses->len > 0 ? &of_host : &of_router, port);
	punt->shim.send_ps = 0;
	weir_port_kick(port);
}

void weir_punt_detach(struct weir_punt *punt)
{
	if (punt->shim.port != NULL)
		weir_shim_remove(&punt->shim);
	forget_port(&punt->shim);
}

struct weir_punt *weir_punt_create(uint64_t second_ps)
{
	struct weir_punt *punt = weir_new_lines(1, sizeof(*punt));

	punt->up = weir_ring_create(RING_SLOTS, SLOT_BYTES);
	punt->down = weir_ring_create(RING_SLOTS, SLOT_BYTES);
	punt->second_ps = second_ps;
	punt->addresses = g_array_new(false, false, sizeof(struct weir_ip));
	return punt;
}

void weir_punt_free(struct weir_punt *punt)
{
	if (punt == NULL)
		return;
	free(punt->up);
	free(punt->down);
	g_array_unref(punt->addresses);
	free(punt);
}

void weir_punt_add_address(struct weir_punt *punt, const struct weir_ip *address)
{
	g_array_append_val(punt->addresses, *address);
}

uint32_t weir_punt_take(struct weir_punt *punt, uint8_t frame[WEIR_MAX_FRAME_BYTES])
{
	struct record record;

	if (!get(punt->up, &record))
		return 0;
	memcpy(frame, record.data, record.bytes);
	return record.bytes;
}

bool weir_punt_has_room(const struct weir_punt *punt)
{
	return weir_ring_room(punt->down) >= slots_for(WEIR_MAX_FRAME_BYTES);
}

bool weir_punt_has_sent_all(const struct weir_punt *punt)
{
	return weir_ring_count(punt->down) == 0;
}

void weir_punt_inject(struct weir_punt *punt, const uint8_t *frame, uint32_t bytes)
{
	WEIR_ASSERT(bytes <= WEIR_MAX_FRAME_BYTES);
	put(punt->down, frame, bytes);
}
