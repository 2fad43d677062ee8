/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/secure.h"

#include "base/alloc.h"
#include "port/macsec/keyring.h"
#include "port/macsec/macsec.h"

static void release_simulated(struct weir_macsec *macsec)
{
	free(macsec);
}

/*
 * A simulation repeats its packet numbers in every run, so it must never use real keys. It has four
 * public ones instead, in which every byte is the association number plus 1.
 */
static void attach_simulated(struct weir_port *port)
{
	const struct weir_macsec_spec *spec = &port->spec->macsec;
	struct weir_macsec *macsec = weir_new_lines(1, sizeof(*macsec));

	weir_macsec_attach(macsec, port, release_simulated);
	for (uint8_t an = 0; an < WEIR_MACSEC_ANS; an++) {
		const uint64_t end_pn = weir_macsec_end_pn(spec, an + 1 < WEIR_MACSEC_ANS);
		struct weir_macsec_keys keys = {0};
		uint8_t key[WEIR_GCM_MAX_KEY_BYTES];

		memset(key, an + 1, sizeof(key));
		weir_gcm_expand(&keys.send, key, weir_macsec_key_bytes(spec));
		keys.receive = keys.send;
		weir_macsec_set_keys(macsec, an, &keys, 1);
		weir_macsec_grant(macsec, (struct weir_macsec_grant){{1, end_pn}, an});
	}
}

int weir_secure_port(const struct weir_network *network, struct weir_port *port,
		     struct weir_error *err)
{
	if (!port->spec->macsec.enabled)
		return 0;

	int rc = weir_gcm_start(err);

	if (rc != 0)
		return rc;
	/* Only frames from a DPDK mempool can reach a wire. */
	if (port->attachment.whole_pool->mempool == NULL) {
		attach_simulated(port);
		return 0;
	}
	return weir_keyring_attach(port, network->options->observer.notice,
				   network->options->observer.context, err);
}
