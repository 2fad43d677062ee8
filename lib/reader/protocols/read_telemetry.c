/* SPDX-License-Identifier: BSD-3-Clause */
/* A node's `telemetry`, and what a congestion control that runs on it needs of a lab. */
#include "reader/lab_reader.h"
#include "reader/profile_reader.h"
#include "spec/direct.h"
#include "spec/round_trip.h"
#include "spec/telemetry.h"

#define AUTO_HOPS UINT8_MAX
/* Those above 0x7fff are IANA's to assign, and ACKs take the next after the one that is given. */
#define MAX_NAMESPACE 0x7ffe
/* A minimal route in a dragonfly passes two routers in each of two groups. */
#define DRAGONFLY_HOPS 4U

#define KEY(key, kind, field) WEIR_KEY(key, kind, struct weir_telemetry_spec, field)
const struct weir_key weir_telemetry_keys[] = {
	{KEY("enabled", BOOL, enabled), .preset = "false"},
	{KEY("hops", INTEGER, hops), .preset = "auto", .word = "auto", .min = 1,
	 .max = WEIR_IOAM_MAX_HOPS},
	{KEY("namespace", INTEGER, namespace_id), .preset = "1", .max = MAX_NAMESPACE},
	{0},
};
#undef KEY

static bool takes_detours(const struct weir_lab *lab)
{
	return lab->direct != NULL && lab->direct->routing != WEIR_ROUTING_MINIMAL;
}

/* The most switches that a frame passes between two of the hosts, with every link up. */
static uint32_t most_hops(const struct weir_lab *lab, const bool *hosts)
{
	const uint32_t hops = weir_lab_most_switches(lab, hosts);

	if (lab->direct == NULL || hops <= 1)
		return hops;
	if (takes_detours(lab))
		return MAX(hops, WEIR_IOAM_MAX_HOPS);
	return lab->direct->topology == WEIR_TORUS ? hops : MAX(hops, DRAGONFLY_HOPS);
}

static int check_node(const struct weir_lab_reader *reader, struct weir_node_spec *node)
{
	const struct weir_setting *own =
		weir_setting_find(reader->sources[node->first_port].node, "telemetry");
	const struct weir_setting *enabled =
		weir_port_inherited(reader, node->first_port, "telemetry.enabled");

	if (node->kind == WEIR_NODE_SWITCH)
		return weir_setting_find(own, "hops") == NULL
			       ? 0
			       : WEIR_REFUSE(weir_setting_find(own, "hops"), reader->err,
					     "only a host has this key, since the sending host "
					     "leaves the room for telemetry records");
	if (node->telemetry.enabled && weir_node_is_peer(node)) {
		node->telemetry.enabled = false;
		if (weir_setting_find(own, "enabled") != NULL)
			return WEIR_REFUSE(enabled, reader->err,
					   "%s is a real NIC, which leaves no room for telemetry",
					   node->name);
	}
	if (node->telemetry.enabled && node->host.ip.version != 6)
		return WEIR_REFUSE(enabled, reader->err,
				   "telemetry rides in an IPv6 header, and %s has IPv4; set "
				   "ip_version = 6",
				   node->name);
	return 0;
}

int weir_finish_telemetry(const struct weir_lab_reader *reader)
{
	struct weir_lab *lab = reader->lab;
	bool hosts[WEIR_MAX_NODES];
	int rc = 0;

	for (uint32_t i = 0; i < lab->node_count; i++) {
		rc = rc ?: check_node(reader, &lab->nodes[i]);
		hosts[i] = lab->nodes[i].kind == WEIR_NODE_HOST && lab->nodes[i].telemetry.enabled;
	}

	/* If the lab shows no path between its hosts, they leave all the room they can. */
	const uint32_t hops = most_hops(lab, hosts) ?: WEIR_IOAM_MAX_HOPS;

	for (uint32_t i = 0; i < lab->node_count; i++) {
		struct weir_telemetry_spec *telemetry = &lab->nodes[i].telemetry;

		if (telemetry->hops == AUTO_HOPS)
			telemetry->hops = (uint8_t)MIN(hops, WEIR_IOAM_MAX_HOPS);
		if (hosts[i])
			lab->telemetry_bytes = (uint16_t)MAX(lab->telemetry_bytes,
							     weir_ioam_bytes(telemetry->hops));
	}
	return rc;
}

/* A rank's data may leave by any GPU of its server, on either plane. */
static void mark_hosts(const struct weir_lab *lab, const struct weir_ranks *ranks, bool *hosts)
{
	for (uint32_t i = 0; i < ranks->count; i++) {
		const struct weir_host_spec *host = &lab->nodes[ranks->at[i].node].host;
		const uint32_t first = ranks->at[i].node - host->rail;

		for (uint32_t node = first; node < first + MAX(host->server_size, 1); node++) {
			hosts[node] = true;
			hosts[lab->nodes[node].host.second_plane_node ?: node] = true;
		}
	}
}

/* These return what is wrong, in words that follow the algorithm's name; or NULL. */
static char *host_obstacle(const struct weir_node_spec *node, uint32_t hops)
{
	if (weir_node_is_peer(node))
		return g_strdup_printf("needs telemetry, and %s is a real NIC, which has none",
				       node->name);
	if (node->host.ip.version != 6)
		return g_strdup_printf("needs telemetry, which rides in an IPv6 header, and %s has "
				       "IPv4; set ip_version = 6 and telemetry.enabled = true",
				       node->name);
	if (node->telemetry.enabled && hops > WEIR_IOAM_MAX_HOPS)
		return g_strdup_printf("needs a record from each of %u switches on the longest "
				       "path, and a frame has room for %d at most",
				       hops, WEIR_IOAM_MAX_HOPS);
	if (node->telemetry.enabled && hops > node->telemetry.hops)
		return g_strdup_printf("needs a record from each of %u switches on the longest "
				       "path, and %s leaves room for %u; raise telemetry.hops",
				       hops, node->name, node->telemetry.hops);
	return NULL;
}

static char *switch_obstacle(const struct weir_node_spec *node)
{
	if (node->sw.balance.mode == WEIR_BALANCE_ECMP)
		return NULL;
	return g_strdup_printf("needs each flow to keep to one path, and %s %s; set balance.mode = "
			       "\"ecmp\"",
			       node->name,
			       node->sw.balance.mode == WEIR_BALANCE_SPRAY ? "sprays"
									   : "moves flowlets");
}

static char *node_obstacle(const struct weir_node_spec *node, const struct weir_node_spec *sender,
			   uint32_t hops)
{
	char *obstacle =
		node->kind == WEIR_NODE_HOST ? host_obstacle(node, hops) : switch_obstacle(node);

	if (obstacle != NULL)
		return obstacle;
	if (!node->telemetry.enabled)
		return g_strdup_printf("needs telemetry, and %s has none; set telemetry.enabled = "
				       "true in the lab's defaults",
				       node->name);
	if (node->telemetry.namespace_id != sender->telemetry.namespace_id)
		return g_strdup_printf("needs one telemetry.namespace, and %s has %u but %s has %u",
				       sender->name, sender->telemetry.namespace_id, node->name,
				       node->telemetry.namespace_id);
	return NULL;
}

static char *job_obstacle(const struct weir_lab *lab, const struct weir_job_spec *job)
{
	bool hosts[WEIR_MAX_NODES] = {0};
	char *obstacle = NULL;

	if (job->transport.out_of_order)
		return g_strdup("needs each flow's records in order, and does not work with "
				"out_of_order");
	if (takes_detours(lab))
		return g_strdup("needs each flow to keep to one path of a known length; set "
				"fabric.routing = \"minimal\"");
	mark_hosts(lab, &job->from, hosts);
	mark_hosts(lab, &job->to, hosts);

	const uint32_t hops = most_hops(lab, hosts);

	/* The hosts first, since over IPv4 nothing else would help. */
	for (uint32_t i = 0; obstacle == NULL && i < 2 * lab->node_count; i++) {
		const uint32_t node = i % lab->node_count;

		if (i == node ? hosts[node] : lab->nodes[node].kind == WEIR_NODE_SWITCH)
			obstacle = node_obstacle(&lab->nodes[node],
						 &lab->nodes[job->from.at[0].node], hops);
	}
	if (obstacle == NULL && !job->transport.has_telemetry)
		return g_strdup("needs telemetry, and transport.telemetry is false");
	return obstacle;
}

int weir_check_telemetry(const struct weir_job_reader *reader, const struct weir_setting *blamed)
{
	const struct weir_cc_spec *cc = &reader->job->transport.cc;
	g_autofree char *obstacle =
		cc->feedback.needs_telemetry ? job_obstacle(reader->lab, reader->job) : NULL;

	return obstacle == NULL
		       ? 0
		       : WEIR_REFUSE(blamed, reader->err, "%s %s", cc->algorithm->name, obstacle);
}
