/* SPDX-License-Identifier: BSD-3-Clause */
/* A switch's `lags`: those that it names, or with "auto", one for each set of parallel links. */
#include "reader/lab_reader.h"
#include "reader/names.h"
#include "routing/segments.h"
#include "spec/lag.h"

const struct weir_key weir_lag_keys[] = {
	{.name = "ports", .required = true},
	{WEIR_KEY("min_links", INTEGER, struct weir_lag_spec, min_links), .preset = "1", .min = 1,
	 .max = WEIR_MAX_LAG_MEMBERS},
	{.name = "ip"},
	{.name = "mac"},
	{0},
};

static bool is_word(const struct weir_setting *lags, const char *word)
{
	return lags != NULL && lags->text != NULL && strcasecmp(lags->text, word) == 0;
}

int weir_check_default_lags(const struct weir_setting *defaults, struct weir_error *err)
{
	const struct weir_setting *lags = weir_setting_find(defaults, "lags");

	if (lags == NULL || is_word(lags, "auto") || is_word(lags, "none"))
		return 0;
	return weir_setting_reject(lags, err, "\"auto\" or \"none\"; name LAGs in their switch");
}

const struct weir_setting *weir_lag_naming(const struct weir_setting *node, const char *port)
{
	const struct weir_setting *lags = weir_setting_find(node, "lags");

	WEIR_FOR_EACH_SETTING(lag, lags) {
		WEIR_FOR_EACH_SETTING(member, lag->text ? NULL : weir_setting_find(lag, "ports")) {
			if (strcmp(member->text, port) == 0)
				return lag;
		}
	}
	return NULL;
}

static bool is_listed_earlier(const struct weir_setting *members, const struct weir_setting *member)
{
	WEIR_FOR_EACH_SETTING(other, members) {
		if (strcmp(other->text, member->text) == 0)
			return other != member;
	}
	return false;
}

static int check_members(const struct weir_setting *node, const struct weir_setting *lag,
			 struct weir_error *err)
{
	const struct weir_setting *members = weir_setting_find(lag, "ports");
	const unsigned int count = weir_setting_count(members);

	if (count == 0 || count > WEIR_MAX_LAG_MEMBERS)
		return WEIR_REFUSE(members ?: lag, err, "a LAG needs 1 to %d ports",
				   WEIR_MAX_LAG_MEMBERS);
	WEIR_FOR_EACH_SETTING(member, members) {
		const struct weir_setting *port =
			weir_setting_find(weir_setting_find(node, "ports"), member->text);
		const struct weir_setting *first = weir_lag_naming(node, member->text);
		const struct weir_setting *address =
			weir_setting_find(port, "ip") ?: weir_setting_find(port, "mac");

		if (port == NULL || port->parent->parent != node)
			return WEIR_REFUSE(member, err, "%s has no port \"%.80s\"", node->name,
					   member->text);
		if (first != lag)
			return WEIR_REFUSE(member, err, "%s is already a member of %s",
					   member->text, first->name);
		if (is_listed_earlier(members, member))
			return WEIR_REFUSE(member, err, "%s is named twice", member->text);
		if (address != NULL)
			return WEIR_REFUSE(address, err,
					   "%s is a member of %s; set that LAG's %s instead",
					   member->text, lag->name, address->name);
	}
	return 0;
}

int weir_check_named_lags(const struct weir_setting *node, const struct weir_key *const *tables,
			  struct weir_error *err)
{
	const struct weir_setting *lags = weir_setting_find(node, "lags");

	if (lags == NULL || is_word(lags, "auto") || is_word(lags, "none"))
		return 0;
	if (lags->type != WEIR_SETTING_GROUP)
		return weir_setting_reject(lags, err, "\"auto\", \"none\", or a group of LAGs");

	int rc = weir_members_check(lags, "LAG", WEIR_MAX_SWITCH_PORTS, err);

	WEIR_FOR_EACH_SETTING(lag, lags) {
		rc = rc ?: weir_keys_check(lag, tables, err);
		rc = rc ?: weir_setting_need_values(weir_setting_find(lag, "ports"), err);
		if (rc == 0 && weir_setting_find(weir_setting_find(node, "ports"), lag->name))
			return WEIR_REFUSE(lag, err, "a port of %s has this name too", node->name);
	}
	WEIR_FOR_EACH_SETTING(lag, lags)
		rc = rc ?: check_members(node, lag, err);
	return rc;
}

/* The node beyond a port's link and any wires, or UINT32_MAX. */
static uint32_t neighbour_of(const struct weir_lab *lab, uint32_t port)
{
	const uint32_t far = weir_port_far_end(lab, port);

	return far != WEIR_NO_PORT ? lab->ports[far].node : UINT32_MAX;
}

static bool are_bundled(const struct weir_lab_reader *reader, uint32_t first, uint32_t other)
{
	const struct weir_lab *lab = reader->lab;
	const uint32_t neighbour = neighbour_of(lab, first);

	if (reader->sources[first].lag != NULL)
		return reader->sources[other].lag == reader->sources[first].lag;
	return neighbour != UINT32_MAX && neighbour != lab->ports[first].node &&
	       neighbour_of(lab, other) == neighbour;
}

/* Adds the LAG that begins with this port. A lone link makes none, unless the lab names it. */
static int add_lag(const struct weir_lab_reader *reader, uint32_t first)
{
	struct weir_lab *lab = reader->lab;
	const struct weir_setting *group = reader->sources[first].lag;
	struct weir_node_spec *node = &lab->nodes[lab->ports[first].node];
	struct weir_lag_spec lag = {.node = lab->ports[first].node};

	for (uint32_t port = first; port < node->first_port + node->port_count; port++) {
		if (!are_bundled(reader, first, port))
			continue;
		if (lag.member_count == WEIR_MAX_LAG_MEMBERS)
			return WEIR_REFUSE(weir_port_inherited(reader, first, "lags"), reader->err,
					   "a LAG of %s would have more than %d ports", node->name,
					   WEIR_MAX_LAG_MEMBERS);
		lag.members[lag.member_count++] = port;
	}
	if (group == NULL && lag.member_count < 2)
		return 0;
	weir_keys_preset(weir_lag_keys, &lag);
	if (group != NULL && weir_keys_read(group, weir_lag_keys, &lag, reader->err) != 0)
		return -EINVAL;
	if (lag.min_links > lag.member_count)
		return weir_setting_reject(weir_setting_find(group, "min_links"), reader->err,
					   "at most the %u ports that the LAG has",
					   lag.member_count);
	if (group != NULL)
		g_strlcpy(lag.name, group->name, sizeof(lag.name));
	else
		snprintf(lag.name, sizeof(lag.name), "po%u", node->sw.lag_count);
	node->sw.lag_count++;
	weir_lab_add_lag(lab, &lag);
	return 0;
}

void weir_lab_add_lag(struct weir_lab *lab, const struct weir_lag_spec *lag)
{
	lab->lags = g_renew(struct weir_lag_spec, lab->lags, lab->lag_count + 1);
	lab->lags[lab->lag_count++] = *lag;
	for (uint32_t i = 0; i < lag->member_count; i++)
		lab->ports[lag->members[i]].lag = lab->lag_count;
}

/* The setting to name in an error about a port's LAG. */
static const struct weir_setting *lag_setting(const struct weir_lab_reader *reader, uint32_t port)
{
	return reader->sources[port].lag ?: weir_port_inherited(reader, port, "lags") ?: reader->sources[port].node;
}

/* What differs between two members that must be alike, or NULL. */
static const char *difference(const struct weir_port_spec *a, const struct weir_port_spec *b)
{
	if (a->speed_bps != b->speed_bps)
		return "speed";
	if (a->mtu_bytes != b->mtu_bytes)
		return "mtu";
	if (a->vlan != b->vlan)
		return "vlan";
	if (memcmp(a->trunk, b->trunk, sizeof(a->trunk)) != 0)
		return "trunk";
	return a->lacp.enabled != b->lacp.enabled ? "lacp" : NULL;
}

static int check_lag(const struct weir_lab_reader *reader, const struct weir_lag_spec *lag)
{
	const struct weir_lab *lab = reader->lab;
	const uint32_t first = lag->members[0], first_far = weir_port_far_end(lab, first);
	const struct weir_setting *setting = lag_setting(reader, first);
	char labels[2][WEIR_PORT_LABEL_BYTES];

	for (uint32_t i = 1; i < lag->member_count; i++) {
		const uint32_t port = lag->members[i], far = weir_port_far_end(lab, port);
		const char *key = difference(&lab->ports[first], &lab->ports[port]);

		weir_port_label(lab, first, labels[0]);
		weir_port_label(lab, port, labels[1]);
		if (key != NULL)
			return WEIR_REFUSE(weir_port_given(reader, port, key) ?: setting,
					   reader->err,
					   "%s and %s are members of %s, so they need the same %s",
					   labels[0], labels[1], lag->name, key);
		if (reader->sources[port].lag == NULL &&
		    weir_port_given(reader, port, "ip") != NULL)
			return WEIR_REFUSE(weir_port_given(reader, port, "ip"), reader->err,
					   "%s is in a LAG with %s, whose ip it shares", labels[1],
					   labels[0]);
		if ((far == WEIR_NO_PORT) != (first_far == WEIR_NO_PORT) ||
		    (far != WEIR_NO_PORT &&
		     weir_port_interface(lab, far) != weir_port_interface(lab, first_far)))
			return WEIR_REFUSE(setting, reader->err,
					   "%s and %s are members of %s, so their links must end "
					   "in one LAG too",
					   labels[0], labels[1], lag->name);
	}
	return 0;
}

/* Whether a port that no LAG names is bundled with any that are parallel to it. */
static bool is_bundled_unasked(const struct weir_lab_reader *reader, uint32_t port)
{
	const struct weir_lab *lab = reader->lab;
	const struct weir_setting *lags = weir_port_inherited(reader, port, "lags");
	const uint32_t neighbour = neighbour_of(lab, port);

	return is_word(lags, "auto") || (!is_word(lags, "none") && neighbour != UINT32_MAX &&
					 lab->nodes[neighbour].kind == WEIR_NODE_HOST &&
					 lab->nodes[neighbour].port_count > 1);
}

int weir_read_lags(const struct weir_lab_reader *reader)
{
	const struct weir_lab *lab = reader->lab;
	int rc = 0;

	for (uint32_t port = 0; rc == 0 && port < lab->port_count; port++) {
		const struct weir_node_spec *node = &lab->nodes[lab->ports[port].node];
		const struct weir_setting *named = reader->sources[port].lag;

		if (node->kind != WEIR_NODE_SWITCH || lab->ports[port].lag != 0)
			continue;
		if (node->sw.mode == WEIR_MODE_WIRE && named != NULL)
			return WEIR_REFUSE(named, reader->err,
					   "a switch with mode = \"wire\" cannot have a LAG");
		if (named != NULL ||
		    (node->sw.mode != WEIR_MODE_WIRE && is_bundled_unasked(reader, port)))
			rc = add_lag(reader, port);
	}
	return rc;
}

int weir_check_lags(const struct weir_lab_reader *reader)
{
	int rc = 0;

	for (uint32_t i = 0; rc == 0 && i < reader->lab->lag_count; i++)
		rc = check_lag(reader, &reader->lab->lags[i]);
	return rc;
}

void weir_share_lag_addresses(struct weir_lab *lab)
{
	for (uint32_t port = 0; port < lab->port_count; port++) {
		const struct weir_port_spec *first = &lab->ports[weir_port_interface(lab, port)];
		struct weir_port_spec *member = &lab->ports[port];

		if (member == first)
			continue;
		member->mac = first->mac;
		member->is_unnumbered = first->is_unnumbered;
		memcpy(member->addresses, first->addresses, sizeof(member->addresses));
	}
}

int weir_read_interface_name(const struct weir_lab *lab, const struct weir_node_spec *node,
			     const struct weir_setting *name, uint32_t *port,
			     struct weir_error *err)
{
	char label[2 * WEIR_PORT_LABEL_BYTES];

	for (uint32_t i = 0; i < lab->lag_count; i++) {
		*port = lab->lags[i].members[0];
		if (&lab->nodes[lab->lags[i].node] == node &&
		    strcmp(lab->lags[i].name, name->text) == 0)
			return 0;
	}
	snprintf(label, sizeof(label), "%s.%.100s", node->name, name->text);
	if (weir_lab_find_port(lab, label, port, err) < 0)
		return weir_setting_locate(name, err);
	*port = weir_port_interface(lab, *port);
	return 0;
}
