/* SPDX-License-Identifier: BSD-3-Clause */
/* A port's `macsec`. It is settled once links and MAC addresses are known. */
#include <stdlib.h>

#include "reader/lab_reader.h"
#include "reader/names.h"
#include "routing/segments.h"
#include "spec/lag.h"
#include "spec/macsec.h"

#define HEX_DIGITS "0123456789abcdefABCDEF"
#define SHORTEST_KEY_DIGITS 32
#define AUTO_SSCI UINT32_MAX

#define KEY(key, kind, field) WEIR_KEY(key, kind, struct weir_macsec_spec, field)
const struct weir_key weir_macsec_keys[] = {
	{KEY("enabled", BOOL, enabled), .preset = "true"},
	{.name = "key_file"},
	{KEY("cipher", CHOICE, cipher), .preset = "gcm-aes-128",
	 .choices =
		 WEIR_CHOICES("gcm-aes-128", "gcm-aes-256", "gcm-aes-xpn-128", "gcm-aes-xpn-256")},
	{KEY("encrypt", BOOL, encrypt), .preset = "true"},
	{KEY("send_sci", BOOL, send_sci), .preset = "true"},
	{KEY("end_station", BOOL, end_station), .preset = "false"},
	{.name = "sci"},
	{.name = "peer_sci"},
	{KEY("ssci", INTEGER, ssci), .preset = "auto", .max = AUTO_SSCI - 1, .word = "auto"},
	{KEY("peer_ssci", INTEGER, peer_ssci), .preset = "auto", .max = AUTO_SSCI - 1,
	 .word = "auto"},
	{KEY("replay_window", INTEGER, replay_window), .preset = "0", .max = WEIR_XPN_MAX_WINDOW,
	 .word = "none"},
	{KEY("pfc", CHOICE, pfc), .preset = "clear",
	 .choices = WEIR_CHOICES("clear", "protected", "strict")},
	{KEY("rekey_after", INTEGER, rekey_after), .preset = "auto", .min = 1, .max = INT64_MAX,
	 .word = "auto"},
	{KEY("rekey_delay", TIME, rekey_delay_ps), .preset = "3s", .max = 3600 * WEIR_S},
	{KEY("reserve", INTEGER, reserve), .preset = "16777216", .min = 64, .max = 1 << 28},
	{0},
};

/* "MAC/PORT", a MAC alone for its port 1, or 16 hexadecimal digits. */
static bool parse_sci(const char *text, uint64_t *sci)
{
	const size_t mac_length = strcspn(text, "/");
	char mac_text[WEIR_NAME_BYTES];
	uint32_t port = 1, last = 1;
	uint64_t mac;

	if (strlen(text) == 2 * sizeof(*sci) && text[strspn(text, HEX_DIGITS)] == '\0') {
		*sci = strtoull(text, NULL, 16);
		return true;
	}
	snprintf(mac_text, sizeof(mac_text), "%.*s", (int)mac_length, text);
	if (!weir_mac_parse(mac_text, &mac) ||
	    (text[mac_length] == '/' && !weir_value_range(text + mac_length + 1, &port, &last)))
		return false;
	*sci = weir_sci(mac, (uint16_t)port);
	return port == last && port <= UINT16_MAX;
}

/* Accepts NULL. */
static int read_sci(const struct weir_setting *setting, uint64_t *sci, struct weir_error *err)
{
	if (setting == NULL ||
	    (setting->type == WEIR_SETTING_STRING && parse_sci(setting->text, sci)))
		return 0;
	return weir_setting_reject(setting, err,
				   "a string of a MAC and a port, such as \"02:00:00:00:00:01/1\", "
				   "or of 16 hexadecimal digits");
}

static int read_key_file(const struct weir_lab_reader *reader, const struct weir_setting *setting,
			 struct weir_macsec_spec *spec)
{
	if (setting == NULL)
		return 0;
	/* An error that the file cannot be opened would quote the key. */
	if (setting->text != NULL && strlen(setting->text) >= SHORTEST_KEY_DIGITS &&
	    setting->text[strspn(setting->text, HEX_DIGITS "x")] == '\0')
		return WEIR_FAIL(reader->err, EINVAL,
				 "%s: macsec.key_file looks like a key; it is the path of a file "
				 "that holds the keys",
				 reader->lab->path);
	return weir_value_path(setting, reader->lab->path, &spec->key_file, reader->err);
}

/* Refuses a port's MACsec, at the key named or else at the group. */
static int refuse(const struct weir_lab_reader *reader, uint32_t index, const char *path,
		  const char *why)
{
	const struct weir_setting *setting =
		weir_port_inherited(reader, index, path)
			?: weir_port_inherited(reader, index, "macsec");
	char label[WEIR_PORT_LABEL_BYTES];

	return WEIR_REFUSE(setting, reader->err, "at %s, %s",
			   weir_port_label(reader->lab, index, label), why);
}

/* Whether every frame that the port sends has its own MAC as the source. */
static bool has_one_source(const struct weir_lab *lab, uint32_t index)
{
	const struct weir_node_spec *node = &lab->nodes[lab->ports[index].node];

	return node->kind == WEIR_NODE_HOST ? node->host.endpoints == 1 : weir_node_is_router(node);
}

static int check_own(const struct weir_lab_reader *reader, uint32_t index)
{
	const struct weir_port_spec *port = &reader->lab->ports[index];
	const struct weir_macsec_spec *spec = &port->macsec;

	if (spec->pfc != WEIR_MACSEC_PFC_CLEAR && port->pfc == WEIR_PFC_HARDWARE)
		return refuse(
			reader, index, "macsec.pfc",
			"the NIC handles PFC, and cannot protect its pause frames with MACsec");
	if (spec->end_station && (spec->send_sci || spec->sci != weir_sci(port->mac, 1) ||
				  !has_one_source(reader->lab, index)))
		return refuse(
			reader, index, "macsec.end_station",
			"the source MAC cannot stand for the SCI: that needs send_sci = false, "
			"the default sci, and a router or a host with one endpoint");
	if (!weir_macsec_is_xpn(spec) && spec->rekey_after > UINT32_MAX)
		return refuse(reader, index, "macsec.rekey_after",
			      "packet numbers end at 4294967295; an XPN cipher has more");
	return 0;
}

static int settle_own(const struct weir_lab_reader *reader, uint32_t index)
{
	struct weir_port_spec *port = &reader->lab->ports[index];
	struct weir_macsec_spec *spec = &port->macsec;

	spec->enabled &= weir_port_inherited(reader, index, "macsec") != NULL &&
			 (port->peer != WEIR_NO_PORT || port->device != NULL);
	if (!spec->enabled)
		return 0;
	/* The members of a LAG share a MAC. With one SCI too, their nonces would repeat. */
	spec->sci = weir_sci(port->mac,
			     (uint16_t)(1 + index - weir_port_interface(reader->lab, index)));
	/* Links that share a key must not share an SSCI. */
	if (spec->ssci == AUTO_SSCI)
		spec->ssci = index + 1;
	/* Three quarters of the numbers, as with MKA. */
	if (spec->rekey_after == WEIR_AUTO)
		spec->rekey_after = UINT64_C(3) << (weir_macsec_is_xpn(spec) ? 62 : 30);

	int rc =
		read_sci(weir_port_inherited(reader, index, "macsec.sci"), &spec->sci, reader->err);

	rc = rc
		     ?: read_key_file(reader, weir_port_inherited(reader, index, "macsec.key_file"),
				      spec);
	return rc ?: check_own(reader, index);
}

/* The MACsec settings of the link's other end, or of the port beyond any wires; else NULL. */
static const struct weir_macsec_spec *find_peer(const struct weir_lab *lab, uint32_t index)
{
	uint32_t peer = lab->ports[index].peer;

	if (peer != WEIR_NO_PORT && !lab->ports[peer].macsec.enabled)
		peer = weir_port_far_end(lab, index);
	return peer != WEIR_NO_PORT && lab->ports[peer].macsec.enabled ? &lab->ports[peer].macsec
								       : NULL;
}

static int settle_peer(const struct weir_lab_reader *reader, uint32_t index)
{
	struct weir_macsec_spec *spec = &reader->lab->ports[index].macsec;
	const struct weir_macsec_spec *peer = find_peer(reader->lab, index);
	const struct weir_setting *peer_sci = weir_port_inherited(reader, index, "macsec.peer_sci");
	const bool xpn = weir_macsec_is_xpn(spec);

	if (peer != NULL) {
		spec->peer_sci = peer->sci;
		spec->peer_ssci = spec->peer_ssci != AUTO_SSCI ? spec->peer_ssci : peer->ssci;
	}
	if (read_sci(peer_sci, &spec->peer_sci, reader->err) != 0)
		return -EINVAL;
	if (peer == NULL && peer_sci == NULL)
		return refuse(reader, index, "macsec",
			      "the lab shows no MACsec at the other end; turn it on there, or give "
			      "macsec.peer_sci");
	if (peer != NULL && peer->cipher != spec->cipher)
		return refuse(reader, index, "macsec.cipher", "the other end has another cipher");
	if (xpn && peer == NULL &&
	    (spec->peer_ssci == AUTO_SSCI ||
	     weir_port_inherited(reader, index, "macsec.ssci") == NULL))
		return refuse(reader, index, "macsec.cipher",
			      "XPN with a peer outside the lab needs macsec.ssci and "
			      "macsec.peer_ssci");
	if (peer != NULL && reader->lab->ports[index].pfc == WEIR_PFC_HARDWARE &&
	    peer->replay_window == 0)
		return refuse(reader, index, "pfc",
			      "frames from the NIC's different queues can overtake each other, so "
			      "the other end needs a macsec.replay_window");
	if (spec->sci == spec->peer_sci)
		return refuse(reader, index, "macsec.sci",
			      "both ends have the same SCI, so their nonces would repeat");
	if (xpn && spec->ssci == spec->peer_ssci)
		return refuse(reader, index, "macsec.ssci",
			      "both ends have the same SSCI, so their nonces would repeat");
	return 0;
}

/* The members of a LAG inherit one key file, and would also inherit an SCI or SSCI that it gives.
 */
static int check_members_differ(const struct weir_lab_reader *reader, uint32_t index)
{
	const struct weir_macsec_spec *spec = &reader->lab->ports[index].macsec;

	WEIR_FOR_EACH_LAG_MEMBER(member, reader->lab, index) {
		const struct weir_macsec_spec *other = &reader->lab->ports[member].macsec;

		if (member >= index || !other->enabled)
			continue;
		if (other->sci == spec->sci)
			return refuse(
				reader, index, "macsec.sci",
				"another member of the LAG has the same SCI, so their nonces would "
				"repeat; give each its own, or none");
		if (weir_macsec_is_xpn(spec) && other->ssci == spec->ssci)
			return refuse(reader, index, "macsec.ssci",
				      "another member of the LAG has the same SSCI, so their "
				      "nonces would "
				      "repeat; give each its own, or none");
	}
	return 0;
}

int weir_read_macsec(const struct weir_lab_reader *reader)
{
	const struct weir_lab *lab = reader->lab;
	int rc = 0;

	for (uint32_t i = 0; rc == 0 && i < lab->port_count; i++)
		rc = settle_own(reader, i);
	for (uint32_t i = 0; rc == 0 && i < lab->port_count; i++)
		rc = lab->ports[i].macsec.enabled
			     ? settle_peer(reader, i) ?: check_members_differ(reader, i)
			     : 0;
	return rc;
}
