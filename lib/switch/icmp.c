/* SPDX-License-Identifier: BSD-3-Clause */
/* A router's ICMP (RFC 792, RFC 4443), for ping, traceroute and path MTU discovery. */
#include <netinet/in.h>

#include "spec/vxlan.h"
#include "switch/router.h"
#include "wire/parse.h"

#define HOP_LIMIT 64
#define ICMP_BYTES 8
#define ICMP_ERRORS (1U << 3 | 1U << 4 | 1U << 5 | 1U << 11 | 1U << 12)
#define ICMPV6_FIRST_QUERY 128
#define ICMPV6_REDIRECT 137
#define ERROR_INTERVAL_PS (100 * WEIR_US)
/* traceroute sends its probes in a burst. */
#define ERROR_BURST 16

struct error_kind {
	uint8_t type;
	uint8_t code;
};

struct icmp_version {
	uint8_t protocol;
	uint8_t echo_request;
	uint8_t echo_reply;
	struct error_kind time_exceeded;
	struct error_kind too_big;
	struct error_kind no_route;
	struct error_kind no_neighbour;
	uint32_t max_error_bytes; /* an error quotes all that fits (RFC 1812, 4.3.2.3) */
};

static struct icmp_version icmp_version_of(const uint8_t *ip)
{
	if (weir_ip_version(ip) == 4)
		return (struct icmp_version){WEIR_IP_ICMP, 8,	   0,	   {11, 0},
					     {3, 4},	   {3, 0}, {3, 1}, 576};
	return (struct icmp_version){WEIR_IP_ICMPV6, 128,    129,    {3, 0},
				     {2, 0},	     {1, 0}, {1, 3}, WEIR_IPV6_MIN_MTU_BYTES};
}

/* Zero for a message whose checksum is right. */
static uint16_t checksum(const uint8_t *ip, const uint8_t *icmp, uint32_t bytes)
{
	return weir_ip_version(ip) == 4 ? weir_checksum_finish(weir_checksum_sum(icmp, bytes))
					: weir_icmpv6_checksum(ip, bytes);
}

/* Writes the IP header before a message of `bytes`, and sets both checksums. */
static void add_ip_header(uint8_t *ip, const struct weir_ip *src, const struct weir_ip *dst,
			  uint8_t traffic_class, uint32_t bytes)
{
	uint8_t *icmp =
		ip + weir_ip_write(ip, src, dst, traffic_class,
				   src->version == 4 ? WEIR_IP_ICMP : WEIR_IP_ICMPV6, HOP_LIMIT);

	if (src->version == 4) {
		WEIR_PUT(ip, ipv4, total_length, (uint16_t)(WEIR_IPV4_BYTES + bytes));
		weir_ipv4_set_checksum(ip);
	} else {
		WEIR_PUT(ip, ipv6, payload_length, (uint16_t)bytes);
	}
	WEIR_PUT(icmp, icmp, checksum, 0);
	WEIR_PUT(icmp, icmp, checksum, checksum(ip, icmp, bytes));
}

static bool is_echo_request(const struct weir_local *local)
{
	const struct weir_headers *headers = &local->headers;
	const uint8_t *data = weir_frame_data(local->frame);
	const uint8_t *ip = data + headers->l3_at, *icmp = data + headers->l4_at;
	const uint32_t bytes = headers->end_at - headers->l4_at;

	return headers->end_at <= local->frame->data_len && bytes >= ICMP_BYTES &&
	       WEIR_GET(icmp, icmp, type) == icmp_version_of(ip).echo_request &&
	       (weir_ip_version(ip) != 4 ||
		(weir_ipv4_header_bytes(ip) == WEIR_IPV4_BYTES && !weir_ipv4_is_fragment(ip))) &&
	       checksum(ip, icmp, bytes) == 0;
}

bool weir_icmp_receive_echo(const struct weir_local *local)
{
	const struct weir_arrival *arrival = local->arrival;
	const struct weir_headers *headers = &local->headers;
	const uint64_t mac = arrival->port_config->mac;
	uint8_t *data = weir_frame_data(local->frame), *ip = data + headers->l3_at;
	const struct weir_ip src = weir_ip_src(ip), dst = weir_ip_dst(ip);
	const struct weir_ip link_local = weir_ip_link_local(mac);
	const bool is_on_link = weir_ip_equal(&dst, &link_local) && weir_ether_dst(data) == mac &&
				!weir_mac_is_group(weir_ether_src(data));

	if (!(local->is_for_routed_address || is_on_link) || !is_echo_request(local))
		return false;
	WEIR_PUT(data + headers->l4_at, icmp, type, icmp_version_of(ip).echo_reply);
	add_ip_header(ip, &dst, &src, headers->traffic_class, headers->end_at - headers->l4_at);
	if (!is_on_link) {
		weir_router_send(arrival, local->frame, local->parsed);
		return true;
	}
	WEIR_PUT(data, ether, dst, weir_ether_src(data));
	WEIR_PUT(data, ether, src, mac);
	weir_frame_meta(local->frame)->egress = arrival->in->index;
	weir_admit_later(arrival->worker, local->frame);
	return true;
}

/* An error is never answered with another, nor is a later fragment (RFC 1812, 4.3.2.7). */
static bool ipv4_deserves_error(const uint8_t *ip, uint32_t bytes)
{
	const uint32_t at = weir_ipv4_header_bytes(ip);

	if ((WEIR_GET(ip, ipv4, fragment) & WEIR_IPV4_FRAGMENT_OFFSET) != 0)
		return false;
	return WEIR_GET(ip, ipv4, protocol) != WEIR_IP_ICMP ||
	       (at < bytes && (WEIR_GET(ip + at, icmp, type) >= 32 ||
			       (ICMP_ERRORS >> WEIR_GET(ip + at, icmp, type) & 1) == 0));
}

/* Nor in IPv6, where it may stand behind extension headers (RFC 4443, 2.4 e). */
static bool ipv6_deserves_error(const uint8_t *ip, uint32_t bytes)
{
	uint32_t at = WEIR_IPV6_BYTES;

	for (uint8_t next = WEIR_GET(ip, ipv6, next_header); next != WEIR_IP_ICMPV6;) {
		if (at + 8 > bytes)
			return true;

		const uint8_t *header = ip + at;

		if (next == IPPROTO_HOPOPTS || next == IPPROTO_ROUTING || next == IPPROTO_DSTOPTS)
			at += (WEIR_GET(header, extension, length) + 1) * 8;
		else if (next == IPPROTO_AH)
			at += (WEIR_GET(header, extension, length) + 2) * 4;
		else if (next == IPPROTO_FRAGMENT &&
			 WEIR_GET(header, extension, fragment) >> 3 == 0)
			at += 8;
		else
			return true;
		next = WEIR_GET(header, extension, next_header);
	}
	return at < bytes && WEIR_GET(ip + at, icmp, type) >= ICMPV6_FIRST_QUERY &&
	       WEIR_GET(ip + at, icmp, type) != ICMPV6_REDIRECT;
}

/* An unnumbered port, or a tunnel, borrows the first address that a port of its VRF has. */
static const struct weir_prefix *error_source(const struct weir_arrival *arrival,
					      unsigned int version)
{
	const struct weir_switch *sw = arrival->worker->sw;
	const struct weir_port_spec *port = arrival->port_config->spec;

	if (!port->is_unnumbered && port->tenant == arrival->vrf)
		return weir_router_address(port, version);
	for (unsigned int i = 0; i < sw->port_count; i++) {
		const struct weir_prefix *own =
			weir_router_address(sw->port_config[i].spec, version);

		if (own != NULL && sw->port_config[i].vrf == arrival->vrf)
			return own;
	}
	return NULL;
}

/* Whether the router itself sent a packet: an answer to a ping, or the outside of a tunnel. */
static bool is_own(const struct weir_arrival *arrival, const struct weir_ip *src)
{
	const struct weir_vtep_spec *vtep = arrival->worker->sw->spec->vtep;

	return (vtep != NULL && weir_ip_equal(src, &vtep->source)) ||
	       weir_fib_find(&arrival->worker->routes->vrfs[arrival->vrf].fib, src->version,
			     src->bytes) == WEIR_ROUTE_OWN;
}

static void send_error(const struct weir_arrival *arrival, const struct weir_routed *r,
		       struct error_kind kind, uint32_t mtu_bytes)
{
	struct weir_router *router = arrival->worker->router;
	struct weir_arrival fresh = *arrival;
	const struct weir_ip src = weir_ip_src(r->ip);

	if (router->icmp_ps > arrival->now_ps + (ERROR_BURST - 1) * ERROR_INTERVAL_PS ||
	    is_own(arrival, &src))
		return;

	const struct weir_prefix *own = error_source(arrival, src.version);

	if (own == NULL)
		return;

	uint8_t scratch[WEIR_WHOLE_ROOM_BYTES];
	const uint8_t *ip =
		weir_frame_whole(r->frame, scratch) + (r->ip - weir_frame_data(r->frame));
	const uint32_t header_bytes = src.version == 4 ? WEIR_IPV4_BYTES : WEIR_IPV6_BYTES;
	const uint32_t limit_bytes =
		RTE_MIN(icmp_version_of(ip).max_error_bytes, arrival->port_config->mtu_bytes);
	const uint32_t quoted_bytes =
		RTE_MIN(limit_bytes - header_bytes - ICMP_BYTES, r->parsed.packet_bytes);

	if (src.version == 4 ? !ipv4_deserves_error(ip, r->parsed.packet_bytes)
			     : !ipv6_deserves_error(ip, r->parsed.packet_bytes))
		return;

	struct rte_mbuf *error = weir_pool_get_whole(arrival->worker->node.pool);

	if (error == NULL)
		return;
	router->icmp_ps = RTE_MAX(router->icmp_ps, arrival->now_ps) + ERROR_INTERVAL_PS;

	uint8_t *data = memset(weir_frame_data(error), 0, WEIR_FRAME_HEAD_BYTES);
	uint8_t *outer =
		data + weir_ether_write(data, 0, 0, -1,
					src.version == 4 ? WEIR_ETHER_IPV4 : WEIR_ETHER_IPV6);
	uint8_t *icmp = outer + header_bytes;

	WEIR_PUT(icmp, icmp, type, kind.type);
	WEIR_PUT(icmp, icmp, code, kind.code);
	WEIR_PUT(icmp, icmp, mtu, mtu_bytes);
	memcpy(icmp + ICMP_BYTES, ip, quoted_bytes);
	add_ip_header(outer, &own->ip, &src, 0, ICMP_BYTES + quoted_bytes);
	fresh.is_retry = false;
	weir_router_send(
		&fresh, error,
		weir_router_originate(arrival, error,
				      (uint32_t)(icmp - data) + ICMP_BYTES + quoted_bytes));
}

void weir_icmp_time_exceeded(const struct weir_arrival *arrival, const struct weir_routed *r)
{
	send_error(arrival, r, icmp_version_of(r->ip).time_exceeded, 0);
}

void weir_icmp_no_route(const struct weir_arrival *arrival, const struct weir_routed *r)
{
	send_error(arrival, r, icmp_version_of(r->ip).no_route, 0);
}

void weir_icmp_no_neighbour(const struct weir_arrival *arrival, const struct weir_routed *r)
{
	send_error(arrival, r, icmp_version_of(r->ip).no_neighbour, 0);
}

/* A sender that allows fragments would not know what to do with the error (RFC 1191). */
void weir_icmp_too_big(const struct weir_arrival *arrival, const struct weir_routed *r,
		       uint32_t mtu_bytes)
{
	if (weir_ip_version(r->ip) != 4 ||
	    (WEIR_GET(r->ip, ipv4, fragment) & WEIR_IPV4_DONT_FRAGMENT) != 0)
		send_error(arrival, r, icmp_version_of(r->ip).too_big, mtu_bytes);
}
