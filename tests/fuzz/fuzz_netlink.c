/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What Linux and FRR tell a BGP speaker. Each part is a netlink datagram, after which the routes
 * are rebuilt; or if it begins with a brace, what bgpd says of a session.
 */
#include <libmnl/libmnl.h>
#include <linux/nexthop.h>
#include <linux/rtnetlink.h>

#include "bgp/learned.h"
#include "bgp/session.h"
#include "fuzz.h"
#include "routing/route_table.h"
#include "spec/prefix.h"
#include "spec/vxlan.h"

#define PORTS 2
#define BRIDGE 9

static void check_routes(const struct weir_routes *routes)
{
	for (uint32_t i = 0; i < routes->route_count; i++) {
		const struct weir_prefix *prefix = &routes->routes[i].prefix;
		const struct weir_prefix subnet = weir_prefix_subnet(*prefix);

		CHECK(prefix->bits <= 8 * weir_ip_bytes(&prefix->ip));
		CHECK(weir_prefix_compare(prefix, &subnet) == 0);
		CHECK(i == 0 || weir_prefix_compare(&routes->routes[i - 1].prefix, prefix) < 0);
		CHECK(routes->routes[i].group < routes->group_count);
	}
	for (uint32_t i = 0; i < routes->group_count; i++)
		CHECK(routes->groups[i].hop_count > 0 &&
		      routes->groups[i].hop_count <= WEIR_MAX_SWITCH_PORTS);
	for (const struct weir_next_hop *hop = routes->hops;
	     routes->hop_count > 0 && hop < routes->hops + routes->hop_count; hop++)
		CHECK(hop->port < PORTS && hop->via.version != 0 && hop->weight > 0 &&
		      hop->weight <= WEIR_MAX_HOP_WEIGHT);
	for (uint32_t i = 0; i < routes->overlay_route_count; i++)
		CHECK(routes->overlay_routes[i].tunnel < routes->tunnel_count);
	for (uint32_t i = 0; i < routes->tunnel_count; i++)
		CHECK(routes->tunnels[i].vtep.version == 4 && routes->tunnels[i].router_mac != 0);
}

static bool read_session(struct bytes text)
{
	json_auto_t *json = json_loadb((const char *)text.at, text.size, 0, NULL);
	const struct weir_bgp_session session = weir_bgp_session_read(json);

	CHECK(weir_bgp_state_name(session.state) != NULL);
	return session.has_all_routes;
}

static bool run(struct bytes input)
{
	static const struct weir_learned_device devices[] = {
		{.index = 1}, {.index = 2, .port = 1}, {.index = BRIDGE, .tenant = 1, .vni = 10}};
	struct weir_kernel_tables tables;
	struct weir_learned learned;
	bool is_deep = false;

	weir_kernel_tables_init(&tables);
	weir_learned_init(&learned);
	g_array_append_vals(learned.devices, devices, WEIR_DIM(devices));
	for (unsigned int count = 0; input.at != NULL && count < 32; count++) {
		const struct bytes part = next_part(&input);
		const unsigned int before = learned.entries->len;
		const bool keeps_old = count % 3 == 2;
		struct weir_routes routes;

		if (part.size > 0 && part.at[0] == '{') {
			is_deep |= read_session(part);
			continue;
		}

		g_autofree uint8_t *datagram = exact_copy(part);

		weir_kernel_tables_read(&tables, datagram, part.size);
		weir_learned_update(&learned, &tables, keeps_old, &routes);
		check_routes(&routes);
		CHECK(!keeps_old || learned.entries->len >= before);
		is_deep |= learned.entries->len > 0;
		weir_routes_free(&routes);
	}
	weir_learned_free(&learned);
	weir_kernel_tables_free(&tables);
	return is_deep;
}

static const uint8_t gateway[4] = {198, 18, 0, 1};

static struct nlmsghdr *begin(uint16_t type, const void *header, size_t bytes)
{
	static uint32_t buffer[64];
	struct nlmsghdr *message = mnl_nlmsg_put_header(memset(buffer, 0, sizeof(buffer)));

	message->nlmsg_type = type;
	memcpy(mnl_nlmsg_put_extra_header(message, bytes), header, bytes);
	return message;
}

static void emit(const struct nlmsghdr *message)
{
	fwrite(message, 1, message->nlmsg_len, seed_stream());
	fputs(SEPARATOR, seed_stream());
}

static struct nlmsghdr *begin_route(uint16_t type)
{
	const struct rtmsg header = {.rtm_family = AF_INET,
				     .rtm_dst_len = 8,
				     .rtm_table = RT_TABLE_MAIN,
				     .rtm_protocol = RTPROT_BGP,
				     .rtm_type = RTN_UNICAST};
	struct nlmsghdr *message = begin(type, &header, sizeof(header));

	mnl_attr_put(message, RTA_DST, 4, (const uint8_t[]){10, 0, 0, 0});
	return message;
}

static struct nlmsghdr *begin_next_hop(uint16_t type, uint32_t id)
{
	struct nlmsghdr *message = begin(type, &(struct nhmsg){0}, sizeof(struct nhmsg));

	mnl_attr_put_u32(message, NHA_ID, id);
	return message;
}

static void seed_objects(uint32_t interface)
{
	static const struct nexthop_grp members[] = {{.id = 1, .weight = 255}, {.id = 2}};
	const struct ndmsg neighbour = {AF_INET, .ndm_ifindex = BRIDGE, .ndm_state = NUD_NOARP};
	struct nlmsghdr *message = begin(RTM_NEWNEIGH, &neighbour, sizeof(neighbour));

	mnl_attr_put(message, NDA_DST, sizeof(gateway), gateway);
	mnl_attr_put(message, NDA_LLADDR, 6, "\2\0\0\0\0\1");
	emit(message);
	message = begin_next_hop(RTM_NEWNEXTHOP, 1);
	mnl_attr_put_u32(message, NHA_OIF, interface);
	mnl_attr_put(message, NHA_GATEWAY, sizeof(gateway), gateway);
	emit(message);
	message = begin_next_hop(RTM_NEWNEXTHOP, 3);
	mnl_attr_put(message, NHA_GROUP, sizeof(members), members);
	emit(message);
	message = begin_route(RTM_NEWROUTE);
	mnl_attr_put_u32(message, RTA_NH_ID, 3);
	emit(message);
	emit(begin_next_hop(RTM_DELNEXTHOP, 3));
	emit(begin(RTM_NEWLINK, &(struct ifinfomsg){0}, sizeof(struct ifinfomsg)));
	add_seed();
}

static void seed_multipath(void)
{
	struct nlmsghdr *message = begin_route(RTM_NEWROUTE);
	struct nlattr *nest = mnl_attr_nest_start(message, RTA_MULTIPATH);

	for (int interface = 1; interface <= PORTS; interface++) {
		struct rtnexthop *hop = mnl_nlmsg_put_extra_header(message, sizeof(*hop));

		mnl_attr_put(message, RTA_VIA, 18, (const uint8_t[18]){AF_INET6, 0, 0xfe, 0x80});
		hop->rtnh_len =
			(uint16_t)((char *)mnl_nlmsg_get_payload_tail(message) - (char *)hop);
		hop->rtnh_ifindex = interface;
	}
	mnl_attr_nest_end(message, nest);
	emit(message);
	emit(begin_route(RTM_DELROUTE));
	emit(begin(NLMSG_DONE, &(int){0}, sizeof(int)));
	add_seed();
}

static void seed(void)
{
	seed_objects(2);
	seed_objects(BRIDGE);
	seed_multipath();
	ADD_SEED("{\"bgpState\": \"Established\", \"remoteAs\": 1, \"bgpTimerUpMsec\": 9000,\n"
		 "\"messageStats\": {\"opensSent\": 1},\n"
		 "\"addressFamilyInfo\": {\"ipv4Unicast\": {\"acceptedPrefixCounter\": 2}}}");
}

const struct target target = {.seed = seed, .run = run};
