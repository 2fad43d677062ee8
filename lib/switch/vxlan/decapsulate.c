/* SPDX-License-Identifier: BSD-3-Clause */
/* A VTEP's receive side: it ends the tunnels, and hands each frame to its tenant. */
#include "spec/trim.h"
#include "switch/trim.h"
#include "switch/vxlan/vtep.h"

#define UDP_AT WEIR_IPV4_BYTES
#define VXLAN_AT (UDP_AT + WEIR_UDP_BYTES)
#define INNER_AT (VXLAN_AT + WEIR_VXLAN_BYTES)
/* In place of a tenant, for a frame that has been dropped or filtered. */
#define GONE UINT16_MAX

/* What is the same for a whole burst, and the last VNI that was looked up in it. */
struct decapsulation {
	const struct weir_arrival *arrival;
	const struct weir_route_table *table;
	uint32_t source;
	uint64_t router_mac;
	struct weir_local_vni last;
	bool last_is_bridged;
};

static __rte_always_inline bool is_for_this_vtep(const struct decapsulation *d,
						 const struct weir_routed *r)
{
	const uint8_t *ip = r->ip;

	return r->parsed.packet_bytes >= VXLAN_AT &&
	       weir_get32(WEIR_FIELD(ip, ipv4, dst)) == d->source &&
	       weir_get16(ip - sizeof(uint16_t)) == WEIR_ETHER_IPV4 &&
	       WEIR_GET(ip, ipv4, version_ihl) == WEIR_IPV4_PLAIN &&
	       WEIR_GET(ip, ipv4, protocol) == WEIR_IP_UDP && !weir_ipv4_is_fragment(ip) &&
	       WEIR_GET(ip + UDP_AT, udp, dst_port) == WEIR_VXLAN_UDP_PORT;
}

/* A VTEP need not check the UDP checksum (RFC 7348, 5), and this one does not. */
static __rte_always_inline bool is_sound(const struct weir_routed *r)
{
	const uint8_t *ip = r->ip;
	const uint32_t bytes = WEIR_GET(ip, ipv4, total_length);

	return bytes >= WEIR_VXLAN_OVERHEAD_BYTES && bytes <= r->parsed.packet_bytes &&
	       WEIR_GET(ip + UDP_AT, udp, length) == bytes - UDP_AT &&
	       (WEIR_GET(ip + VXLAN_AT, vxlan, flags) & WEIR_VXLAN_HAS_VNI) != 0 &&
	       weir_ipv4_checksum_is_right(ip);
}

static int compare_vni(const void *vni, const void *entry)
{
	return (int)*(const uint32_t *)vni - (int)((const struct weir_local_vni *)entry)->vni;
}

/* Sets `last` to a VNI and its tenant, which is 0 if this VTEP does not have it. */
static __rte_always_inline void look_up(struct decapsulation *d, uint32_t vni)
{
	if (likely(vni == d->last.vni))
		return;

	const struct weir_local_vni *found =
		bsearch(&vni, d->table->vnis, d->table->vni_count, sizeof(*found), compare_vni);

	d->last = (struct weir_local_vni){vni, found != NULL ? found->tenant : 0};
	d->last_is_bridged = d->table->vrfs[d->last.tenant].is_bridged;
}

static __rte_noinline uint16_t drop(const struct decapsulation *d, const struct weir_routed *r,
				    enum weir_drop reason)
{
	weir_arrival_drop(d->arrival, r->frame, reason);
	return GONE;
}

/*
 * The underlay trims only a tunnel's outer packet. This makes that packet sound again, and its
 * inner one the trimmed one. Returns why it cannot, or WEIR_NO_DROP.
 */
static __rte_noinline enum weir_drop move_trim_inwards(const struct weir_switch *sw,
						       const struct weir_routed *r)
{
	uint8_t *outer = r->ip, *ip = outer + INNER_AT + WEIR_ETHER_BYTES;
	const uint32_t bytes = WEIR_GET(outer, ipv4, total_length);
	const uint8_t tos = WEIR_GET(outer, ipv4, tos);

	if (!weir_dscps_have(sw->trimmed_dscps, tos) || bytes < WEIR_VXLAN_OVERHEAD_BYTES ||
	    WEIR_GET(outer + UDP_AT, udp, length) < bytes - UDP_AT)
		return WEIR_DROP_malformed;
	WEIR_PUT(outer + UDP_AT, udp, length, (uint16_t)(bytes - UDP_AT));
	if (!is_sound(r))
		return WEIR_DROP_malformed;

	const uint32_t left_bytes = bytes - WEIR_VXLAN_OVERHEAD_BYTES;
	const uint32_t held_bytes = r->frame->data_len - (uint32_t)(ip - weir_frame_data(r->frame));

	if (!weir_packet_is_ip(weir_ether_type(outer + INNER_AT), ip, left_bytes) ||
	    (weir_ip_version(ip) == 4 &&
	     weir_ipv4_header_bytes(ip) > RTE_MIN(left_bytes, held_bytes)))
		return WEIR_DROP_trimmed;
	weir_trim_packet(ip, left_bytes, tos >> 2);
	return WEIR_NO_DROP;
}

/* Turns `r` into its inner frame, and returns that frame's tenant or GONE. */
static __rte_always_inline uint16_t decapsulate(struct decapsulation *d, struct weir_routed *r)
{
	if (unlikely(!is_sound(r))) {
		const enum weir_drop reason = move_trim_inwards(d->arrival->worker->sw, r);

		if (reason != WEIR_NO_DROP)
			return drop(d, r, reason);
	}
	look_up(d, WEIR_GET(r->ip + VXLAN_AT, vxlan, vni) >> 8);
	if (unlikely(d->last.tenant == 0))
		return drop(d, r, WEIR_DROP_unknown_vni);

	struct weir_frame_meta *meta = weir_frame_meta(r->frame);
	uint8_t *inner = r->ip + INNER_AT, *ip = inner + WEIR_ETHER_BYTES;
	const uint32_t packet_bytes = r->parsed.packet_bytes - WEIR_VXLAN_OVERHEAD_BYTES;
	const bool is_ip = weir_packet_is_ip(weir_ether_type(inner), ip, packet_bytes);

	if (unlikely(weir_ether_type(inner) == WEIR_ETHER_VLAN))
		return drop(d, r, WEIR_DROP_vlan);
	if (unlikely(is_ip &&
		     !weir_tunnel_merge_ecn(ip, WEIR_GET(r->ip, ipv4, tos) & WEIR_ECN_MASK)))
		return drop(d, r, WEIR_DROP_tunnel_ecn);
	if (!d->last_is_bridged && unlikely(!is_ip || weir_ether_dst(inner) != d->router_mac)) {
		weir_arrival_filter(d->arrival, r->frame);
		return GONE;
	}
	r->route = weir_get32(WEIR_FIELD(r->ip, ipv4, src));
	weir_frame_extend(r->frame, (int)(weir_frame_data(r->frame) - inner));
	weir_frame_pad(r->frame);
	meta->cells = weir_switch_cells(d->arrival->worker->sw, meta->bytes);
	meta->ect_ip_at =
		is_ip && (weir_ip_traffic_class(ip) & WEIR_ECN_MASK) != 0 ? WEIR_ETHER_BYTES : 0;
	r->ip = ip;
	r->parsed = (struct weir_parsed){-1, meta->bytes - WEIR_ETHER_BYTES};
	return d->last.tenant;
}

static void forward_in(const struct weir_arrival *arrival, uint16_t vrf, struct weir_routed *burst,
		       unsigned int count)
{
	struct weir_arrival inside = *arrival;

	inside.vrf = vrf;
	if (arrival->worker->routes->vrfs[vrf].is_bridged)
		weir_vtep_bridge(&inside, burst, count);
	else
		weir_router_receive(&inside, burst, count);
}

/* Forwards each tenant's frames together, in their order. */
static __rte_noinline void forward_by_tenant(const struct weir_arrival *arrival,
					     const struct weir_routed *burst, uint16_t *tenants,
					     unsigned int count)
{
	struct weir_routed alike[WEIR_BURST];

	for (unsigned int first = 0; first < count; first++) {
		const uint16_t tenant = tenants[first];
		unsigned int alike_count = 0;

		for (unsigned int i = first; tenant != GONE && i < count; i++) {
			if (tenants[i] == tenant) {
				alike[alike_count++] = burst[i];
				tenants[i] = GONE;
			}
		}
		if (alike_count > 0)
			forward_in(arrival, tenant, alike, alike_count);
	}
}

void weir_vtep_receive(const struct weir_arrival *arrival, struct weir_routed *burst,
		       unsigned int count)
{
	if (arrival->vrf != 0) {
		forward_in(arrival, arrival->vrf, burst, count);
		return;
	}

	const struct weir_vtep_spec *vtep = arrival->worker->sw->spec->vtep;
	struct decapsulation d = {.arrival = arrival,
				  .table = arrival->worker->routes,
				  .source = weir_get32(vtep->source.bytes),
				  .router_mac = vtep->router_mac};
	uint16_t tenants[WEIR_BURST] = {0};
	uint64_t decapsulated = 0;
	bool are_alike = true;

	for (unsigned int i = 0; i < count; i++) {
		if (is_for_this_vtep(&d, &burst[i])) {
			tenants[i] = decapsulate(&d, &burst[i]);
			decapsulated += tenants[i] != GONE;
		}
		are_alike &= tenants[i] == tenants[0];
	}
	arrival->in->port.counters.decapsulated_frames += decapsulated;
	if (likely(are_alike && tenants[0] != GONE))
		forward_in(arrival, tenants[0], burst, count);
	else
		forward_by_tenant(arrival, burst, tenants, count);
}
