/* SPDX-License-Identifier: BSD-3-Clause */
/* A host's `peer`: how to reach the `weir peer` that drives its NIC. */
#include <ctype.h>

#include "reader/lab_reader.h"

#define KEY(key, kind, field) WEIR_KEY(key, kind, struct weir_peer_spec, field)
static const struct weir_key peer_keys[] = {
	{.name = "address", .required = true},
	{.name = "token_file", .required = true},
	{.name = "device"},
	{KEY("gid_index", INTEGER, gid_index), .preset = "auto", .word = "auto", .max = UINT8_MAX},
	{KEY("timeout", TIME, timeout_ps), .preset = "10s", .min = 100 * WEIR_MS,
	 .max = WEIR_MAX_PEER_TIMEOUT_PS},
	{0},
};

static int read_address(const struct weir_setting *given, struct weir_peer_spec *peer,
			struct weir_error *err)
{
	if (given->text == NULL ||
	    !weir_service_parse(given->text, WEIR_PEER_PORT, &peer->address) ||
	    peer->address.port == 0)
		return weir_setting_reject(
			given, err, "a name or an address, with any port, as in \"10.0.0.5:%d\"",
			WEIR_PEER_PORT);
	return 0;
}

static int read_device(const struct weir_setting *given, struct weir_peer_spec *peer,
		       struct weir_error *err)
{
	if (given == NULL)
		return 0;

	size_t length = 0;

	while (given->text != NULL && isgraph((unsigned char)given->text[length]))
		length++;
	if (length == 0 || given->text[length] != '\0' || length >= sizeof(peer->device))
		return weir_setting_reject(given, err, "an RDMA device's name, such as \"mlx5_0\"");
	memcpy(peer->device, given->text, length + 1);
	return 0;
}

/* What makes sense only of a port that weir drives. */
static int check_host(const struct weir_lab_reader *reader, const struct weir_node_spec *node,
		      const struct weir_setting *group)
{
	const struct weir_port_spec *port = &reader->lab->ports[node->first_port];

	if (port->device != NULL)
		return WEIR_REFUSE(group, reader->err,
				   "a host has a peer or a device, not both; peer.device names "
				   "the RDMA device");
	if (node->host.endpoints > 1)
		return WEIR_REFUSE(group, reader->err, "a peer has one endpoint, not %u",
				   node->host.endpoints);
	return 0;
}

int weir_read_peer(const struct weir_lab_reader *reader, struct weir_node_spec *node,
		   const struct weir_setting *group)
{
	/* So that an override can take a peer away. */
	if (group == NULL || (group->text != NULL && strcasecmp(group->text, "none") == 0))
		return 0;

	struct weir_peer_spec *peer = g_new0(struct weir_peer_spec, 1);
	struct weir_error *err = reader->err;

	node->host.peer = peer;

	int rc = weir_keys_load(group, peer_keys, peer, err);

	rc = rc ?: read_address(weir_setting_find(group, "address"), peer, err);
	rc = rc ?: read_device(weir_setting_find(group, "device"), peer, err);
	rc = rc
		     ?: weir_value_path(weir_setting_find(group, "token_file"), reader->lab->path,
					&peer->token_path, err);
	return rc ?: check_host(reader, node, group);
}
