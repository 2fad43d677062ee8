/* SPDX-License-Identifier: BSD-3-Clause */
/* A host's `peer`: how to reach the `weir peer` or the perftest that drives its NIC. */
#include <ctype.h>

#include "reader/key_tables.h"
#include "reader/lab_reader.h"

#define KEY(key, kind, field) WEIR_KEY(key, kind, struct weir_peer_spec, field)
#define PROGRAM_KEY \
	KEY("program", CHOICE, program), .preset = "weir", \
					 .choices = WEIR_CHOICES("weir", "perftest")
#define TIMEOUT_KEY \
	KEY("timeout", TIME, timeout_ps), .preset = "10s", .min = 100 * WEIR_MS, \
					  .max = WEIR_MAX_PEER_TIMEOUT_PS

static const struct weir_key agent_keys[] = {
	{PROGRAM_KEY},
	{.name = "address", .required = true},
	{.name = "token_file", .required = true},
	{.name = "device"},
	{KEY("gid_index", INTEGER, gid_index), .preset = "auto", .word = "auto", .max = UINT8_MAX},
	{TIMEOUT_KEY},
	{0},
};

static const struct weir_key perftest_keys[] = {
	{PROGRAM_KEY},
	{.name = "address"},
	{.name = "listen"},
	{KEY("port", INTEGER, perftest.port), .preset = "18515", .min = 1,
	 .max = UINT16_MAX - WEIR_MAX_PERFTEST_SESSIONS},
	{KEY("wait", TIME, perftest.wait_ps), .preset = "60s", .min = 100 * WEIR_MS,
	 .max = WEIR_MAX_TIME_PS},
	{TIMEOUT_KEY},
	{KEY("report_gbits", BOOL, perftest.report_gbits), .preset = "false"},
	{0},
};

static const struct weir_key *const program_tables[][2] = {{agent_keys}, {perftest_keys}};

const struct weir_key *const *weir_peer_tables(unsigned int program)
{
	return program_tables[program];
}

static int read_address(const struct weir_setting *given, uint16_t port,
			struct weir_service *address, struct weir_error *err)
{
	if (given != NULL &&
	    (given->text == NULL || !weir_service_parse(given->text, port, address) ||
	     address->port == 0))
		return weir_setting_reject(
			given, err, "a name or an address, with any port, as in \"10.0.0.5:%d\"",
			port);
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

static int read_agent(const struct weir_lab_reader *reader, const struct weir_setting *group,
		      struct weir_peer_spec *peer)
{
	struct weir_error *err = reader->err;
	int rc = weir_keys_load(group, agent_keys, peer, err);

	rc = rc
		     ?: read_address(weir_setting_find(group, "address"), WEIR_PEER_PORT,
				     &peer->address, err);
	rc = rc ?: read_device(weir_setting_find(group, "device"), peer, err);
	return rc
		       ?: weir_value_path(weir_setting_find(group, "token_file"), reader->lab->path,
					  &peer->token_path, err);
}

static int read_perftest(const struct weir_setting *group, struct weir_peer_spec *peer,
			 struct weir_error *err)
{
	const struct weir_setting *listen = weir_setting_find(group, "listen");
	struct weir_perftest_spec *perftest = &peer->perftest;
	int rc = weir_keys_load(group, perftest_keys, peer, err);

	perftest->listen = (struct weir_service){"127.0.0.1", perftest->port};
	rc = rc
		     ?: read_address(weir_setting_find(group, "address"), perftest->port,
				     &peer->address, err);
	rc = rc ?: read_address(listen, perftest->port, &perftest->listen, err);
	if (rc == 0 && !weir_ip_parse(perftest->listen.host, &(struct weir_ip){0}))
		return weir_setting_reject(listen, err,
					   "an IP address of this machine, with any port");
	return rc;
}

int weir_read_peer(const struct weir_lab_reader *reader, struct weir_node_spec *node,
		   const struct weir_setting *group)
{
	/* So that an override can take a peer away. */
	if (group == NULL || (group->text != NULL && strcasecmp(group->text, "none") == 0))
		return 0;

	const struct weir_setting *program = weir_setting_find(group, "program");
	struct weir_peer_spec *peer = g_new0(struct weir_peer_spec, 1);

	node->host.peer = peer;
	if (program != NULL && weir_value_read(program, &agent_keys[0], peer, reader->err) < 0)
		return -EINVAL;

	const int rc = peer->program == WEIR_PROGRAM_PERFTEST
			       ? read_perftest(group, peer, reader->err)
			       : read_agent(reader, group, peer);

	return rc ?: check_host(reader, node, group);
}
