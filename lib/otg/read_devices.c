/* SPDX-License-Identifier: BSD-3-Clause */
/* A config's `devices` and `lldp`. */
#include "otg/config.h"
#include "port/lldp/lldp.h"
#include "wire/neighbour.h"

#define LLDP_CHASSIS_NAME 6
#define LLDP_LOCAL 7

static struct weir_otg_port *read_connection(const struct weir_otg_config *config,
					     const struct weir_otg_node *owner)
{
	const struct weir_otg_node *name = weir_otg_choice(weir_otg_need(owner, "connection"),
							   WEIR_OTG_WORDS("port_name"), 0, NULL);
	struct weir_otg_port *port = weir_otg_find(config, name, WEIR_OTG_PORT);

	if (port != NULL)
		weir_otg_need_one_worker(config, name, port);
	return port;
}

static void read_address(struct weir_otg_config *config, const struct weir_otg_node *node,
			 const struct weir_otg_ethernet *ethernet, unsigned int version)
{
	struct weir_otg_address *address = g_new0(struct weir_otg_address, 1);
	struct weir_interface *interface = &address->interface;
	const struct weir_otg_node *ip = weir_otg_need(node, "address");
	unsigned int is_fixed;
	const struct weir_otg_node *gateway_mac = weir_otg_choice(
		weir_otg_at(node, "gateway_mac"), WEIR_OTG_WORDS("auto", "value"), 0, &is_fixed);

	address->ethernet = ethernet;
	*interface = (struct weir_interface){
		.mac = ethernet->mac,
		.tci = ethernet->tci,
		.address.ip = weir_otg_ip(ip, version),
		.address.bits = (uint8_t)weir_otg_integer(weir_otg_at(node, "prefix"),
							  version == 4 ? 24 : 64, 1,
							  version == 4 ? 32 : 128),
		.gateway = weir_otg_ip(weir_otg_need(node, "gateway"), version),
		.gateway_mac = is_fixed ? weir_otg_mac(gateway_mac, 0) : 0,
		.has_fixed_gateway_mac = is_fixed,
	};
	weir_otg_add_name(config, weir_otg_at(node, "name"), WEIR_OTG_ADDRESS, address);
	WEIR_OTG_EACH(weir_otg_address, other, config->addresses) {
		if (other->ethernet->port == ethernet->port &&
		    other->interface.tci == ethernet->tci &&
		    weir_ip_equal(&other->interface.address.ip, &interface->address.ip))
			weir_otg_refuse(ip, "%s has it too", other->ethernet->name);
	}
	g_ptr_array_add(config->addresses, address);
	if (config->addresses->len > WEIR_OTG_MAX_ADDRESSES)
		weir_otg_refuse(node, "a config can have at most %d addresses",
				WEIR_OTG_MAX_ADDRESSES);
}

static void read_ethernet(struct weir_otg_config *config, const struct weir_otg_node *node)
{
	struct weir_otg_ethernet *ethernet = g_new0(struct weir_otg_ethernet, 1);
	const struct weir_otg_node *mac = weir_otg_need(node, "mac");

	g_ptr_array_add(config->ethernets, ethernet);
	if (config->ethernets->len > WEIR_OTG_MAX_ADDRESSES)
		weir_otg_refuse(node, "a config can have at most %d Ethernet interfaces",
				WEIR_OTG_MAX_ADDRESSES);
	ethernet->name =
		weir_otg_add_name(config, weir_otg_at(node, "name"), WEIR_OTG_ETHERNET, ethernet);
	ethernet->port = read_connection(config, node);
	ethernet->mac = weir_otg_mac(mac, 0);
	ethernet->tci = -1;
	if (ethernet->mac == 0 || weir_mac_is_group(ethernet->mac))
		weir_otg_refuse(mac, "must be a unicast address, and not all zeros");
	/* Without BGP, an interface sends nothing longer than neighbour discovery's messages. */
	ethernet->mtu_bytes = (uint32_t)weir_otg_integer(
		weir_otg_at(node, "mtu"), 1500, WEIR_NEIGHBOUR_MAX_FRAME_BYTES, UINT16_MAX);
	WEIR_OTG_FOR_EACH(vlan, weir_otg_at(node, "vlans"), 1) {
		weir_otg_add_name(config, weir_otg_at(vlan, "name"), WEIR_OTG_OTHER, NULL);
		weir_otg_word(weir_otg_at(vlan, "tpid"), WEIR_OTG_WORDS("x8100"), 0);
		ethernet->tci =
			(int32_t)(weir_otg_integer(weir_otg_at(vlan, "priority"), 0, 0, 7)
					  << WEIR_VLAN_PCP_SHIFT |
				  weir_otg_integer(weir_otg_at(vlan, "id"), 1, 0, WEIR_VLANS - 1));
	}
	WEIR_OTG_FOR_EACH(ip, weir_otg_at(node, "ipv4_addresses"), WEIR_OTG_MAX_ADDRESSES)
		read_address(config, ip, ethernet, 4);
	WEIR_OTG_FOR_EACH(ip, weir_otg_at(node, "ipv6_addresses"), WEIR_OTG_MAX_ADDRESSES)
		read_address(config, ip, ethernet, 6);
}

void weir_otg_read_devices(struct weir_otg_config *config, const struct weir_otg_node *list)
{
	WEIR_OTG_FOR_EACH(device, list, WEIR_OTG_MAX_ADDRESSES) {
		weir_otg_add_name(config, weir_otg_at(device, "name"), WEIR_OTG_OTHER, NULL);
		WEIR_OTG_FOR_EACH(ethernet, weir_otg_at(device, "ethernets"),
				  WEIR_OTG_MAX_ADDRESSES)
			read_ethernet(config, ethernet);
		weir_otg_read_roce_device(config, weir_otg_at(device, "rocev2"));
		weir_otg_read_bgp(config, weir_otg_at(device, "bgp"));
		/* At once, or the error would be that a flow names a route that we know nothing of.
		 */
		weir_otg_refuse_unread(device);
	}
}

/* The `value` of an object that has a choice of it, or NULL for `auto`. */
static const struct weir_otg_node *read_unless_auto(const struct weir_otg_node *node)
{
	unsigned int is_given;

	weir_otg_choice(node, WEIR_OTG_WORDS("auto", "value"), 0, &is_given);
	return is_given ? weir_otg_need(node, "value") : NULL;
}

/* Leaves the text as it is if `node` is NULL. */
static void read_lldp_text(const struct weir_otg_node *node, bool is_mac,
			   struct weir_lldp_text *text)
{
	if (node != NULL && is_mac) {
		text->length = 6;
		weir_put_mac(text->bytes, weir_otg_mac(node, 0));
	} else if (node != NULL) {
		const char *given = weir_otg_text(node, "");

		if (given[0] == '\0' || strlen(given) > WEIR_LLDP_TEXT_BYTES)
			weir_otg_refuse(node, "must have 1 to %d bytes", WEIR_LLDP_TEXT_BYTES);
		weir_lldp_text_set(text, given, strlen(given));
	}
}

/* Of the two IDs, each has `auto` in the kind that is its default. */
static void read_lldp_id(const struct weir_otg_node *node, const uint8_t subtypes[3],
			 unsigned int preset, struct weir_lldp_id *id)
{
	unsigned int kind;
	const struct weir_otg_node *chosen = weir_otg_choice(
		node,
		WEIR_OTG_WORDS("mac_address_subtype", "interface_name_subtype", "local_subtype"),
		(int)preset, &kind);

	id->subtype = subtypes[kind];
	read_lldp_text(kind == preset ? read_unless_auto(chosen) : weir_otg_need(node, chosen->key),
		       kind == 0, &id->text);
}

void weir_otg_read_lldp(struct weir_otg_config *config, const struct weir_otg_node *list)
{
	WEIR_OTG_FOR_EACH(lldp, list, WEIR_OTG_MAX_PORTS) {
		struct weir_otg_port *port = read_connection(config, lldp);

		if (port == NULL)
			return;

		const struct weir_port_spec *spec = &config->lab->ports[port->index];

		if (port->lldp_name != NULL || spec->lldp.enabled) {
			weir_otg_refuse(lldp, "port %s has LLDP already%s", port->name,
					spec->lldp.enabled ? ", from the lab" : "");
			return;
		}

		struct weir_lldpdu *own = port->lldpdu = g_new0(struct weir_lldpdu, 1);

		port->lldp_name =
			weir_otg_add_name(config, weir_otg_at(lldp, "name"), WEIR_OTG_LLDP, port);
		port->lldp_interval_ps =
			weir_otg_integer(weir_otg_at(lldp, "advertisement_interval"), 30, 5,
					 65534) *
			WEIR_S;
		weir_lldp_describe(config->lab, spec, own);
		own->management = (struct weir_ip){0};
		own->ttl_s = (uint16_t)weir_otg_integer(weir_otg_at(lldp, "hold_time"), 120, 10,
							UINT16_MAX);
		read_lldp_id(
			weir_otg_at(lldp, "chassis_id"),
			(const uint8_t[]){WEIR_LLDP_CHASSIS_MAC, LLDP_CHASSIS_NAME, LLDP_LOCAL}, 0,
			&own->chassis);
		read_lldp_id(weir_otg_at(lldp, "port_id"),
			     (const uint8_t[]){WEIR_LLDP_PORT_MAC, WEIR_LLDP_PORT_NAME, LLDP_LOCAL},
			     1, &own->port);
		read_lldp_text(read_unless_auto(weir_otg_at(lldp, "system_name")), false,
			       &own->system_name);

		uint8_t frame[4 * WEIR_LLDP_TEXT_BYTES + WEIR_MIN_FRAME_BYTES];

		if (weir_lldp_write(frame, own) > spec->mtu_bytes)
			weir_otg_refuse(lldp, "its frames would exceed the mtu of %s",
					port->location);
	}
}
