/* SPDX-License-Identifier: BSD-3-Clause */
#include "bgp/session.h"

#include <glib.h>

/* A neighbour need not send End-of-RIB (RFC 4724), and is then given this long for its routes. */
#define END_OF_RIB_PATIENCE_MS 5000

const char *const weir_bgp_message_names[] = {"opens", "updates", "keepalives", "notifications"};

static const char *const states[] = {"idle",	 "connect",	"active",
				     "opensent", "openconfirm", "established"};

const char *weir_bgp_state_name(enum weir_bgp_state state)
{
	return states[state];
}

static uint64_t count_at(const json_t *object, const char *key, const char *suffix)
{
	g_autofree char *name = g_strconcat(key, suffix, NULL);

	return (uint64_t)MAX(json_integer_value(json_object_get(object, name)), 0);
}

static struct weir_bgp_counts read_counts(json_t *neighbour, const char *direction,
					  const char *prefixes)
{
	struct weir_bgp_counts counts = {0};
	const char *name;
	json_t *family;

	for (unsigned int i = 0; i < WEIR_BGP_MESSAGES; i++)
		counts.messages[i] = count_at(json_object_get(neighbour, "messageStats"),
					      weir_bgp_message_names[i], direction);
	json_object_foreach(json_object_get(neighbour, "addressFamilyInfo"), name, family)
		counts.prefixes += count_at(family, prefixes, "PrefixCounter");
	return counts;
}

struct weir_bgp_session weir_bgp_session_read(json_t *neighbour)
{
	const char *state = json_string_value(json_object_get(neighbour, "bgpState")) ?: "";
	const json_t *ends =
		json_object_get(json_object_get(neighbour, "gracefulRestartInfo"), "endOfRibRecv");
	struct weir_bgp_session session = {
		.asn = (uint32_t)count_at(neighbour, "remoteAs", ""),
		.flaps = count_at(neighbour, "connectionsDropped", ""),
		.received = read_counts(neighbour, "Recv", "accepted"),
		.sent = read_counts(neighbour, "Sent", "sent"),
	};

	for (unsigned int i = 0; i < G_N_ELEMENTS(states); i++) {
		if (g_ascii_strcasecmp(state, states[i]) == 0)
			session.state = i;
	}
	session.has_all_routes =
		session.state == WEIR_BGP_ESTABLISHED &&
		(json_object_size(ends) > 0 ||
		 count_at(neighbour, "bgpTimerUpMsec", "") >= END_OF_RIB_PATIENCE_MS);
	return session;
}
