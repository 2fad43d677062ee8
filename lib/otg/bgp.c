/* SPDX-License-Identifier: BSD-3-Clause */
/* A config's BGP peers while the protocols run, and their metrics. */
#include "bgp/bgp.h"

#include "otg/state.h"

static void attach(void *bgp, __rte_unused struct weir_worker *worker)
{
	weir_bgp_attach(bgp);
}

static void detach(void *bgp, __rte_unused struct weir_worker *worker)
{
	weir_bgp_detach(bgp);
}

int weir_otg_start_bgp(struct weir_otg *otg, struct weir_error *err)
{
	const struct weir_bgp_options options = weir_live_bgp_options(otg->live);
	g_autoptr(GPtrArray) specs = g_ptr_array_new();

	WEIR_OTG_EACH(weir_otg_bgp_peer, peer, otg->config->bgp_peers)
		g_ptr_array_add(specs, peer->spec);
	if (specs->len == 0 || otg->bgp != NULL)
		return 0;

	const int rc = weir_bgp_open(&otg->bgp, (void *)specs->pdata, specs->len, &options, err);

	if (rc != 0) {
		g_clear_pointer(&otg->bgp, weir_bgp_close);
		return -EIO;
	}
	weir_live_ask_together(otg->live, attach, otg->bgp);
	return 0;
}

void weir_otg_stop_bgp(struct weir_otg *otg)
{
	if (otg->bgp == NULL)
		return;
	weir_live_ask_together(otg->live, detach, otg->bgp);
	g_clear_pointer(&otg->bgp, weir_bgp_close);
}

int weir_otg_take_leave(struct weir_otg *otg, struct weir_error *err)
{
	const int rc = weir_otg_disconnect(otg, err);

	if (rc == 0 && !weir_bgp_leave(otg->bgp))
		return WEIR_FAIL(err, EAGAIN, "the BGP sessions are still ending");
	return rc;
}

const char *const weir_otg_bgp_columns[] = {
	"session_state",	  "fsm_state",
	"session_flap_count",	  "routes_advertised",
	"routes_received",	  "opens_sent",
	"opens_received",	  "updates_sent",
	"updates_received",	  "keepalives_sent",
	"keepalives_received",	  "notifications_sent",
	"notifications_received", NULL,
};

static json_t *peer_json(const char *name, const struct weir_bgp_session *session)
{
	json_t *row = json_pack("{s:s, s:s, s:s, s:I, s:I, s:I}", "name", name, "session_state",
				session->state == WEIR_BGP_ESTABLISHED ? "up" : "down", "fsm_state",
				weir_bgp_state_name(session->state), "session_flap_count",
				(json_int_t)session->flaps, "routes_advertised",
				(json_int_t)session->sent.prefixes, "routes_received",
				(json_int_t)session->received.prefixes);

	for (unsigned int i = 0; i < WEIR_BGP_MESSAGES; i++) {
		g_autofree char *sent = g_strconcat(weir_bgp_message_names[i], "_sent", NULL);
		g_autofree char *received =
			g_strconcat(weir_bgp_message_names[i], "_received", NULL);

		json_object_set_new(row, sent, json_integer((json_int_t)session->sent.messages[i]));
		json_object_set_new(row, received,
				    json_integer((json_int_t)session->received.messages[i]));
	}
	return row;
}

static void add_peers(const struct weir_otg *otg, GPtrArray *peers, unsigned int version,
		      json_t *rows)
{
	static const struct weir_bgp_session idle;

	WEIR_OTG_EACH(weir_otg_bgp_peer, peer, peers) {
		if (peer->address->interface.address.ip.version == version)
			json_array_append_new(
				rows, peer_json(peer->name,
						otg->bgp != NULL
							? weir_bgp_sessions(otg->bgp, peer->index)
							: &idle));
	}
}

void weir_otg_add_bgpv4_peers(struct weir_otg *otg, GPtrArray *peers, json_t *rows)
{
	add_peers(otg, peers, 4, rows);
}

void weir_otg_add_bgpv6_peers(struct weir_otg *otg, GPtrArray *peers, json_t *rows)
{
	add_peers(otg, peers, 6, rows);
}
