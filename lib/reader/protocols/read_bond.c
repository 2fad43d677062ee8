/* SPDX-License-Identifier: BSD-3-Clause */
/* A host's `lags`: its one LAG, whose `links` or `devices` are the host's ports. */
#include "reader/key_tables.h"
#include "reader/lab_reader.h"
#include "spec/lag.h"

#define KEY(key, kind, field) WEIR_KEY(key, kind, struct weir_lag_spec, field)
const struct weir_key weir_bond_keys[] = {
	{.name = "links"},
	{.name = "devices"},
	{KEY("min_links", INTEGER, min_links), .preset = "1", .min = 1,
	 .max = WEIR_MAX_LAG_MEMBERS},
	{KEY("balance", CHOICE, balance), .preset = "hash",
	 .choices = WEIR_CHOICES("hash", "round-robin")},
	{.name = "ip"},
	{.name = "mac"},
	{0},
};

static const struct weir_setting *bond_of(const struct weir_setting *host)
{
	const struct weir_setting *lags = weir_setting_find(host, "lags");

	return lags != NULL && lags->type == WEIR_SETTING_GROUP ? TAILQ_FIRST(&lags->children)
								: NULL;
}

static unsigned int count_of(const struct weir_setting *bond, const char *key)
{
	return weir_setting_count(weir_setting_find(bond, key));
}

unsigned int weir_host_port_count(const struct weir_setting *host)
{
	return MAX(MAX(count_of(bond_of(host), "links"), count_of(bond_of(host), "devices")), 1);
}

/* NULL past the end of the list, or without one. */
static const struct weir_setting *item_of(const struct weir_setting *bond, const char *key,
					  unsigned int index)
{
	WEIR_FOR_EACH_SETTING(item, weir_setting_find(bond, key)) {
		if (index-- == 0)
			return item;
	}
	return NULL;
}

static int check_host(const struct weir_setting *host, struct weir_error *err)
{
	const struct weir_setting *lags = weir_setting_find(host, "lags");
	const struct weir_setting *own = weir_setting_find(host, "link");
	const struct weir_setting *peer = weir_setting_find(host, "peer");

	if (bond_of(host) == NULL || weir_setting_count(lags) != 1)
		return weir_setting_reject(lags, err, "a group with the host's one LAG");
	own = own ?: weir_setting_find(host, "device");
	if (own != NULL)
		return WEIR_REFUSE(weir_setting_blame(lags, own), err,
				   "%s has a %s of its own, so it cannot have a LAG too; in a "
				   "fabric, set fabric.host_links",
				   host->name, own->name);
	if (peer != NULL)
		return WEIR_REFUSE(
			weir_setting_blame(lags, peer), err,
			"a peer's NIC is bonded by its own machine, and has no LAG here");
	return weir_members_check(lags, "LAG", 1, err);
}

static int check_bond(const struct weir_setting *bond, struct weir_error *err)
{
	const unsigned int links = count_of(bond, "links"), devices = count_of(bond, "devices");
	const int rc =
		weir_keys_check(bond, WEIR_TABLES(weir_bond_keys, weir_port_keys, weir_host_port_keys),
				err)
			?: weir_setting_need_values(weir_setting_find(bond, "links"), err)
			?: weir_setting_need_values(weir_setting_find(bond, "devices"), err);

	if (rc == 0 && (MAX(links, devices) == 0 || MAX(links, devices) > WEIR_MAX_LAG_MEMBERS))
		return WEIR_REFUSE(bond, err, "a host's LAG needs 1 to %d links or devices",
				   WEIR_MAX_LAG_MEMBERS);
	if (rc == 0 && links > 0 && devices > 0 && links != devices)
		return WEIR_REFUSE(bond, err, "it has %u links, so it needs %u devices and not %u",
				   links, links, devices);
	return rc;
}

static int read_member(const struct weir_lab_reader *reader, const struct weir_setting *host,
		       unsigned int index)
{
	const struct weir_setting *bond = bond_of(host);
	const struct weir_port_source source = {
		.node = host,
		.port = bond,
		.lag = bond,
		.link = item_of(bond, "links", index),
		.device = item_of(bond, "devices", index),
	};
	struct weir_port_spec *port = &reader->lab->ports[reader->lab->port_count];
	char name[WEIR_NAME_BYTES];

	snprintf(name, sizeof(name), "p%u", index);
	return weir_read_port(reader, name, source)
		?: weir_keys_inherit(reader->defaults, host, weir_host_port_keys, port, reader->err)
		?: weir_keys_read(bond, weir_host_port_keys, port, reader->err);
}

int weir_read_bond(const struct weir_lab_reader *reader, const struct weir_setting *host)
{
	struct weir_lab *lab = reader->lab;
	const struct weir_setting *bond = bond_of(host);
	struct weir_lag_spec lag = {.node = lab->node_count - 1};
	int rc = check_host(host, reader->err) ?: check_bond(bond, reader->err);

	weir_keys_preset(weir_bond_keys, &lag);
	rc = rc ?: weir_keys_read(bond, weir_bond_keys, &lag, reader->err);
	while (rc == 0 && lag.member_count < weir_host_port_count(host)) {
		lag.members[lag.member_count] = lab->port_count;
		rc = read_member(reader, host, lag.member_count++);
	}
	if (rc != 0)
		return rc;
	if (lag.min_links > lag.member_count)
		return weir_setting_reject(weir_setting_find(bond, "min_links"), reader->err,
					   "at most the %u ports that the LAG has",
					   lag.member_count);
	g_strlcpy(lag.name, bond->name, sizeof(lag.name));
	weir_lab_add_lag(lab, &lag);
	return 0;
}
