/* SPDX-License-Identifier: BSD-3-Clause */
#include "kernel/tables.h"

#include <errno.h>
#include <linux/if.h>
#include <linux/nexthop.h>

#include "ethdev/netlink.h"
#include "spec/prefix.h"

/* Every attribute that is read here has a lower type. */
#define ATTRIBUTE_TYPES 32
_Static_assert(RTA_NH_ID < ATTRIBUTE_TYPES, "the highest type that is read");

struct attributes {
	const struct nlattr *of[ATTRIBUTE_TYPES];
};

/* A next-hop object is one hop, a group of other objects, or else a blackhole. */
struct next_hop {
	struct weir_kernel_hop hop;
	size_t member_count;
	struct nexthop_grp members[];
};

struct neighbour {
	struct weir_ip ip;
	int interface;
	uint64_t mac;
};

static guint hash_ip(const struct weir_ip *ip, uint32_t seed)
{
	guint hash = seed;

	for (unsigned int i = 0; i < weir_ip_bytes(ip); i++)
		hash = hash * 16777619U ^ ip->bytes[i];
	return hash;
}

static guint hash_route(const void *key)
{
	const struct weir_kernel_route *route = key;

	return hash_ip(&route->prefix.ip, route->prefix.bits + route->table * UINT8_MAX);
}

static gboolean same_route(const void *left, const void *right)
{
	const struct weir_kernel_route *a = left, *b = right;

	return a->table == b->table && a->metric == b->metric && a->prefix.bits == b->prefix.bits &&
	       weir_ip_equal(&a->prefix.ip, &b->prefix.ip);
}

static guint hash_neighbour(const void *key)
{
	const struct neighbour *neighbour = key;

	return hash_ip(&neighbour->ip, (uint32_t)neighbour->interface);
}

static gboolean same_neighbour(const void *left, const void *right)
{
	const struct neighbour *a = left, *b = right;

	return a->interface == b->interface && weir_ip_equal(&a->ip, &b->ip);
}

void weir_kernel_tables_init(struct weir_kernel_tables *tables)
{
	*tables = (struct weir_kernel_tables){
		.routes = g_hash_table_new_full(hash_route, same_route, g_free, NULL),
		.next_hops = g_hash_table_new_full(NULL, NULL, NULL, g_free),
		.neighbours = g_hash_table_new_full(hash_neighbour, same_neighbour, g_free, NULL),
		.hop_lists = g_hash_table_new_full(g_bytes_hash, g_bytes_equal,
						   (GDestroyNotify)g_bytes_unref, NULL),
	};
}

void weir_kernel_tables_free(struct weir_kernel_tables *tables)
{
	g_clear_pointer(&tables->routes, g_hash_table_unref);
	g_clear_pointer(&tables->next_hops, g_hash_table_unref);
	g_clear_pointer(&tables->neighbours, g_hash_table_unref);
	g_clear_pointer(&tables->hop_lists, g_hash_table_unref);
}

void weir_kernel_tables_clear(struct weir_kernel_tables *tables)
{
	const uint64_t changes = tables->changes;

	weir_kernel_tables_free(tables);
	weir_kernel_tables_init(tables);
	tables->changes = changes + 1;
}

/* Indexes the attributes after a header of `header_bytes`. False if even that is cut short. */
static bool index_attributes(const void *payload, size_t bytes, size_t header_bytes,
			     struct attributes *attributes)
{
	*attributes = (struct attributes){0};
	for (size_t at = header_bytes; at < bytes;) {
		const struct nlattr *attribute = (const void *)((const char *)payload + at);

		if (!mnl_attr_ok(attribute, (int)(bytes - at)))
			return false;
		if (mnl_attr_get_type(attribute) < ATTRIBUTE_TYPES)
			attributes->of[mnl_attr_get_type(attribute)] = attribute;
		at += MNL_ALIGN(attribute->nla_len);
	}
	return bytes >= header_bytes;
}

/* The header of a message's family, or NULL if the message is malformed. */
static const void *parse(const struct nlmsghdr *message, size_t header_bytes,
			 struct attributes *attributes)
{
	const void *payload = mnl_nlmsg_get_payload(message);

	return index_attributes(payload, mnl_nlmsg_get_payload_len(message), header_bytes,
				attributes)
		       ? payload
		       : NULL;
}

static size_t length_of(const struct nlattr *attribute)
{
	return attribute != NULL ? mnl_attr_get_payload_len(attribute) : 0;
}

static uint32_t read_u32(const struct nlattr *attribute)
{
	return length_of(attribute) == sizeof(uint32_t) ? mnl_attr_get_u32(attribute) : 0;
}

/* An address tells its version by its length. It has version 0 if there is none. */
static struct weir_ip read_ip(const struct nlattr *attribute, size_t skip_bytes)
{
	const size_t bytes = length_of(attribute) - skip_bytes;

	if (attribute == NULL || (bytes != 4 && bytes != 16))
		return (struct weir_ip){0};
	return weir_ip_read((const uint8_t *)mnl_attr_get_payload(attribute) + skip_bytes,
			    bytes == 4 ? 4 : 6);
}

/* Hops are compared as bytes, so their padding must be zeros. */
static void append_hop(GArray *hops, const struct attributes *attributes, int interface,
		       uint32_t weight)
{
	const struct nlattr *via = attributes->of[RTA_VIA];
	struct weir_kernel_hop *hop = &g_array_index(g_array_set_size(hops, hops->len + 1),
						     struct weir_kernel_hop, hops->len - 1);

	hop->via = via != NULL ? read_ip(via, sizeof(struct rtvia))
			       : read_ip(attributes->of[RTA_GATEWAY], 0);
	hop->interface = interface;
	hop->weight = weight;
}

static void read_multipath(const struct nlattr *multipath, GArray *hops)
{
	const char *payload = mnl_attr_get_payload(multipath);
	const size_t bytes = length_of(multipath);

	for (size_t at = 0; at + sizeof(struct rtnexthop) <= bytes;) {
		const struct rtnexthop *hop = (const void *)(payload + at);
		struct attributes attributes;

		if (hop->rtnh_len > bytes - at ||
		    !index_attributes(hop, hop->rtnh_len, sizeof(*hop), &attributes))
			return;
		if ((hop->rtnh_flags & RTNH_F_DEAD) == 0)
			append_hop(hops, &attributes, hop->rtnh_ifindex, hop->rtnh_hops + 1U);
		at += MNL_ALIGN(hop->rtnh_len);
	}
}

/* The hops that a route has in its own message, in place of a next-hop object. */
static GBytes *read_hops(struct weir_kernel_tables *tables, const struct rtmsg *header,
			 const struct attributes *attributes)
{
	g_autoptr(GArray) hops = g_array_new(false, true, sizeof(struct weir_kernel_hop));

	if (attributes->of[RTA_MULTIPATH] != NULL)
		read_multipath(attributes->of[RTA_MULTIPATH], hops);
	else if (header->rtm_type == RTN_UNICAST)
		append_hop(hops, attributes, (int)read_u32(attributes->of[RTA_OIF]), 1);

	g_autoptr(GBytes) list =
		g_bytes_new(hops->data, hops->len * sizeof(struct weir_kernel_hop));

	if (!g_hash_table_contains(tables->hop_lists, list))
		g_hash_table_add(tables->hop_lists, g_bytes_ref(list));
	return g_hash_table_lookup(tables->hop_lists, list);
}

static bool read_prefix(const struct rtmsg *header, const struct nlattr *destination,
			struct weir_prefix *prefix)
{
	const uint8_t version = header->rtm_family == AF_INET ? 4 : 6;

	*prefix = (struct weir_prefix){destination != NULL ? read_ip(destination, 0)
							   : (struct weir_ip){.version = version},
				       header->rtm_dst_len};
	if ((header->rtm_family != AF_INET && header->rtm_family != AF_INET6) ||
	    prefix->ip.version != version || prefix->bits > 8 * weir_ip_bytes(&prefix->ip))
		return false;
	*prefix = weir_prefix_subnet(*prefix);
	return true;
}

static void read_route(struct weir_kernel_tables *tables, const struct nlmsghdr *message)
{
	struct attributes attributes;
	const struct rtmsg *header = parse(message, sizeof(*header), &attributes);
	struct weir_kernel_route route = {0};

	if (header == NULL || header->rtm_protocol == RTPROT_KERNEL || header->rtm_src_len != 0 ||
	    header->rtm_tos != 0 || (header->rtm_flags & RTM_F_CLONED) != 0 ||
	    !read_prefix(header, attributes.of[RTA_DST], &route.prefix))
		return;
	route.table = read_u32(attributes.of[RTA_TABLE]) ?: header->rtm_table;
	route.metric = read_u32(attributes.of[RTA_PRIORITY]);
	route.next_hop_id = read_u32(attributes.of[RTA_NH_ID]);
	if (route.next_hop_id == 0)
		route.hops = read_hops(tables, header, &attributes);
	tables->changes++;
	if (message->nlmsg_type == RTM_NEWROUTE) {
		g_hash_table_add(tables->routes, g_memdup2(&route, sizeof(route)));
		return;
	}

	const struct weir_kernel_route *known = g_hash_table_lookup(tables->routes, &route);

	/* IPv6 reports the loss of one hop of several as it does that of a whole route. */
	if (known != NULL && (known->next_hop_id != route.next_hop_id || known->hops != route.hops))
		tables->is_stale = true;
	else
		g_hash_table_remove(tables->routes, &route);
}

static gboolean uses_next_hop(void *route, G_GNUC_UNUSED void *value, void *id)
{
	return ((const struct weir_kernel_route *)route)->next_hop_id == GPOINTER_TO_UINT(id);
}

static void read_next_hop(struct weir_kernel_tables *tables, const struct nlmsghdr *message)
{
	struct attributes attributes;

	if (parse(message, sizeof(struct nhmsg), &attributes) == NULL)
		return;

	void *id = GUINT_TO_POINTER(read_u32(attributes.of[NHA_ID]));
	const struct nlattr *group = attributes.of[NHA_GROUP];
	const size_t count = length_of(group) / sizeof(struct nexthop_grp);

	if (id == NULL)
		return;
	tables->changes++;
	if (message->nlmsg_type == RTM_DELNEXTHOP) {
		/* Linux removes the IPv4 routes that use it, and does not say so. */
		if (g_hash_table_remove(tables->next_hops, id))
			g_hash_table_foreach_remove(tables->routes, uses_next_hop, id);
		return;
	}

	struct next_hop *object = g_malloc0(sizeof(*object) + count * sizeof(struct nexthop_grp));

	object->hop.via = read_ip(attributes.of[NHA_GATEWAY], 0);
	object->hop.interface = (int)read_u32(attributes.of[NHA_OIF]);
	object->member_count = count;
	if (count > 0)
		memcpy(object->members, mnl_attr_get_payload(group),
		       count * sizeof(struct nexthop_grp));
	g_hash_table_insert(tables->next_hops, id, object);
}

/* weir resolves its own neighbours, so only those that a daemon has entered are kept. */
static void read_neighbour(struct weir_kernel_tables *tables, const struct nlmsghdr *message)
{
	struct attributes attributes;
	const struct ndmsg *header = parse(message, sizeof(*header), &attributes);

	if (header == NULL || (header->ndm_family != AF_INET && header->ndm_family != AF_INET6))
		return;

	struct neighbour neighbour = {read_ip(attributes.of[NDA_DST], 0), header->ndm_ifindex, 0};

	if (message->nlmsg_type == RTM_NEWNEIGH && length_of(attributes.of[NDA_LLADDR]) == 6 &&
	    (header->ndm_state & (NUD_NOARP | NUD_PERMANENT)) != 0)
		neighbour.mac = weir_get_mac(mnl_attr_get_payload(attributes.of[NDA_LLADDR]));
	if (weir_mac_is_group(neighbour.mac) ||
	    neighbour.mac == weir_kernel_neighbour(tables, neighbour.interface, &neighbour.ip))
		return;
	tables->changes++;
	if (neighbour.mac != 0)
		g_hash_table_add(tables->neighbours, g_memdup2(&neighbour, sizeof(neighbour)));
	else
		g_hash_table_remove(tables->neighbours, &neighbour);
}

/* When a link goes down, Linux removes its next hops and their routes, and does not say so. */
static void read_link(struct weir_kernel_tables *tables, const struct nlmsghdr *message)
{
	struct attributes attributes;
	const struct ifinfomsg *header = parse(message, sizeof(*header), &attributes);

	if (header != NULL && (header->ifi_flags & (IFF_RUNNING | IFF_LOWER_UP)) == 0)
		tables->is_stale = true;
}

static void read_message(struct weir_kernel_tables *tables, const struct nlmsghdr *message)
{
	if ((message->nlmsg_flags & NLM_F_DUMP_INTR) != 0)
		tables->is_stale = true;
	switch (message->nlmsg_type) {
	case RTM_NEWROUTE:
	case RTM_DELROUTE:
		read_route(tables, message);
		break;
	case RTM_NEWNEXTHOP:
	case RTM_DELNEXTHOP:
		read_next_hop(tables, message);
		break;
	case RTM_NEWNEIGH:
	case RTM_DELNEIGH:
		read_neighbour(tables, message);
		break;
	case RTM_NEWLINK:
	case RTM_DELLINK:
		read_link(tables, message);
		break;
	default:
		break;
	}
}

int weir_kernel_tables_read(struct weir_kernel_tables *tables, const void *datagram, size_t bytes)
{
	for (size_t at = 0; at + sizeof(struct nlmsghdr) <= bytes;) {
		const struct nlmsghdr *message = (const void *)((const char *)datagram + at);

		if (message->nlmsg_len < sizeof(*message) || message->nlmsg_len > bytes - at)
			return -EBADMSG;
		if (message->nlmsg_type == NLMSG_DONE || message->nlmsg_type == NLMSG_ERROR) {
			const int *code = mnl_nlmsg_get_payload(message);

			return mnl_nlmsg_get_payload_len(message) < sizeof(*code) ? -EBADMSG
										  : MIN(*code, 0);
		}
		read_message(tables, message);
		at += MNL_ALIGN(message->nlmsg_len);
	}
	return 1;
}

static void append_object(const struct next_hop *object, uint32_t weight, GArray *hops)
{
	if (object == NULL || object->hop.interface == 0)
		return;

	const struct weir_kernel_hop hop = {object->hop.via, object->hop.interface, weight};

	g_array_append_val(hops, hop);
}

void weir_kernel_route_hops(const struct weir_kernel_tables *tables,
			    const struct weir_kernel_route *route, GArray *hops)
{
	if (route->hops != NULL) {
		size_t bytes;
		const void *data = g_bytes_get_data(route->hops, &bytes);

		g_array_append_vals(hops, data, bytes / sizeof(struct weir_kernel_hop));
		return;
	}

	const struct next_hop *object =
		g_hash_table_lookup(tables->next_hops, GUINT_TO_POINTER(route->next_hop_id));

	append_object(object, 1, hops);
	for (size_t i = 0; object != NULL && i < object->member_count; i++)
		append_object(g_hash_table_lookup(tables->next_hops,
						  GUINT_TO_POINTER(object->members[i].id)),
			      object->members[i].weight + 1U, hops);
}

uint64_t weir_kernel_neighbour(const struct weir_kernel_tables *tables, int interface,
			       const struct weir_ip *ip)
{
	const struct neighbour *neighbour =
		g_hash_table_lookup(tables->neighbours, &(struct neighbour){*ip, interface, 0});

	return neighbour != NULL ? neighbour->mac : 0;
}
