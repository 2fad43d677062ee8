/* SPDX-License-Identifier: BSD-3-Clause */
#include "run/secure.h"

#include <math.h>

#include "base/alloc.h"
#include "port/macsec.h"
#include "run/keyring.h"

/* Of the wall clock. */
#define ROUND_INTERVAL_S 0.05

static void release_simulated(struct weir_macsec *macsec)
{
	free(macsec);
}

/*
 * A simulation repeats its packet numbers in every run, and its captures get passed around. So it
 * opens no key file: it has four public keys, in which every byte is the association number plus 1.
 */
static int attach_simulated(struct weir_port *port, struct weir_error *err)
{
	const struct weir_macsec_spec *spec = &port->spec->macsec;
	struct weir_macsec *macsec = weir_alloc_lines(1, sizeof(*macsec));

	if (macsec == NULL)
		return WEIR_NO_MEMORY(err);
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
	return 0;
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
	if (port->attachment.whole_pool->mempool == NULL)
		return attach_simulated(port, err);
	return weir_keyring_attach(port, &network->run->observer, err);
}

struct step {
	void (*take)(struct weir_keyring *keyring);
};

static void take_step(void *context, struct weir_worker *worker)
{
	const struct step *step = context;

	for (unsigned int i = 0; i < worker->link_count; i++) {
		struct weir_keyring *keyring = weir_keyring_of(worker->links[i].port);

		if (keyring != NULL)
			step->take(keyring);
	}
}

static struct weir_keyring *keyring_at(const struct weir_live *live, uint32_t index)
{
	const struct weir_port *port = live->network.ports[index];

	return port != NULL && live->plan.kinds[index] != WEIR_LINK_NONE ? weir_keyring_of(port)
									 : NULL;
}

double weir_secure_attend(struct weir_live *live, double now_s)
{
	const uint32_t port_count = live->spec->lab.port_count;
	uint32_t first = 0;

	while (first < port_count && keyring_at(live, first) == NULL)
		first++;
	if (first == port_count)
		return INFINITY;
	weir_live_ask_each(live, take_step, &(struct step){weir_keyring_look});
	for (uint32_t i = first; i < port_count; i++) {
		if (keyring_at(live, i) != NULL)
			weir_keyring_plan(keyring_at(live, i), now_s);
	}
	weir_live_ask_each(live, take_step, &(struct step){weir_keyring_apply});
	return now_s + ROUND_INTERVAL_S;
}
