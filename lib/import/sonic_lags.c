/* SPDX-License-Identifier: BSD-3-Clause */
/* Port channels as LAGs, of the switch and of the hosts that are cabled to them. */
#include <glib.h>
#include <string.h>

#include "base/macros.h"
#include "import/sonic.h"
#include "spec/lag.h"

struct channel {
	const char *name;
	struct weir_sonic_port *members[WEIR_MAX_SWITCH_PORTS];
	unsigned int count;
};

bool weir_sonic_is_channel_wired(const struct weir_sonic *s, const char *channel)
{
	for (unsigned int i = 0; channel != NULL && i < s->wired_count; i++) {
		if (g_strcmp0(s->wired[i]->channel, channel) == 0)
			return true;
	}
	return false;
}

/* A lab's LAG has links on all its members or on none, so a wired one keeps only the wired. */
static void find_members(struct weir_sonic *s, struct channel *channel)
{
	const bool is_wired = weir_sonic_is_channel_wired(s, channel->name);

	for (struct weir_sonic_port *port = s->ports; port < s->ports + s->port_count; port++) {
		if (g_strcmp0(port->channel, channel->name) != 0)
			continue;
		if (is_wired && port->host == NULL)
			WEIR_SONIC_ASSUME(s, "%s has only its wired members", channel->name);
		else
			channel->members[channel->count++] = port;
	}
}

static bool is_free_name(const struct weir_sonic *s, const char *name)
{
	return g_ascii_isalpha(name[0]) && strlen(name) < WEIR_NAME_BYTES &&
	       name[strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-")] == '\0' &&
	       !weir_sonic_is_lab_name(s, name);
}

/* Why the lab cannot have the channel as a LAG, or NULL. */
static const char *obstacle(const struct weir_sonic *s, const struct channel *channel)
{
	const struct weir_sonic_port *first = channel->members[0];

	for (unsigned int i = 1; i < channel->count; i++) {
		const struct weir_sonic_port *port = channel->members[i];

		if (port->host != first->host)
			return "several hosts are cabled to it";
		if (port->speed_mbps != first->speed_mbps || port->mtu_bytes != first->mtu_bytes)
			return "its members differ in speed or MTU";
	}
	if (json_object_get(first->host, "peer") != NULL)
		return "a peer is cabled to it, which its own machine must bond";
	if (channel->count > WEIR_MAX_LAG_MEMBERS)
		return "it has too many members";
	return is_free_name(s, channel->name) ? NULL : "a lab cannot use its name";
}

static void move_key(json_t *from, const char *key, json_t *to)
{
	if (json_object_get(from, key) != NULL)
		json_object_set(to, key, json_object_get(from, key));
	json_object_del(from, key);
}

/* SONiC's teamd is active, and slow unless it has `fast_rate`. */
static json_t *lacp_of(struct weir_sonic *s, const char *name)
{
	const bool is_fast = weir_sonic_is(s, "PORTCHANNEL", name, "fast_rate", "true");

	if (weir_sonic_is(s, "PORTCHANNEL", name, "static", "true"))
		return NULL;
	return json_pack("{ss}", "rate", is_fast ? "fast" : "slow");
}

static json_t *make_lag(struct weir_sonic *s, const struct channel *channel)
{
	static const char *const shared_keys[] = {"ip", "vlan", "trunk"};
	const unsigned int min_links = (unsigned int)weir_sonic_number(
		s, "PORTCHANNEL", channel->name, "min_links", WEIR_SONIC_RANGE(0, 1024, 1));
	json_t *lag =
		json_pack("{s[] si so*}", "ports", "min_links", CLAMP(min_links, 1, channel->count),
			  "lacp", lacp_of(s, channel->name));

	if (min_links > channel->count)
		WEIR_SONIC_WARN(s,
				"the real %s stays down: its min_links is %u, and it has %u here",
				channel->name, min_links, channel->count);
	for (unsigned int i = 0; i < channel->count; i++) {
		json_array_append_new(json_object_get(lag, "ports"),
				      json_string(channel->members[i]->lab_name));
		for (size_t k = 0; k < WEIR_DIM(shared_keys); k++)
			move_key(channel->members[i]->keys, shared_keys[k], lag);
	}
	return lag;
}

/* Replaces the host's link and devices with a LAG. */
static void bond_host(const struct channel *channel, const json_t *lag)
{
	json_t *host = channel->members[0]->host, *links = json_array();
	json_t *bond = json_pack("{so sO*}", "links", links, "lacp", json_object_get(lag, "lacp"));

	for (unsigned int i = 0; i < channel->count; i++)
		json_array_append_new(links, json_sprintf(WEIR_SONIC_SWITCH ".%s",
							  channel->members[i]->lab_name));
	if (json_object_get(host, "device") != NULL)
		json_object_set_new(bond, "devices",
				    json_pack("[O]", json_object_get(host, "device")));
	move_key(host, "devices", bond);
	move_key(host, "lacp", bond);
	json_object_del(host, "device");
	json_object_del(host, "link");
	json_object_set_new(host, "lags", json_pack("{so}", "bond0", bond));
}

static void plan_channel(struct weir_sonic *s, const struct channel *channel)
{
	const struct weir_sonic_port *first = channel->members[0];
	const char *why = obstacle(s, channel);

	if (why != NULL && channel->count > 1 && first->host != NULL &&
	    first->host == channel->members[1]->host) {
		WEIR_SONIC_FAIL(s, "hosts.%s.link: %s cannot be a LAG, as %s", first->host_name,
				channel->name, why);
	} else if (why != NULL) {
		WEIR_SONIC_WARN(s, "each member of %s is a port of its own, without LACP, as %s",
				channel->name, why);
	} else {
		json_t *lag = make_lag(s, channel);

		json_object_set_new(s->lags, channel->name, lag);
		if (first->host != NULL)
			bond_host(channel, lag);
	}
}

void weir_sonic_plan_lags(struct weir_sonic *s)
{
	const char *name;
	json_t *unused;

	json_object_foreach(weir_sonic_table(s, "PORTCHANNEL"), name, unused) {
		struct channel channel = {.name = name};

		find_members(s, &channel);
		if (channel.count > 0)
			plan_channel(s, &channel);
		else
			WEIR_SONIC_LEAVE_OUT(s, "%s, which has no member", name);
	}
}
