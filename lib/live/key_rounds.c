/* SPDX-License-Identifier: BSD-3-Clause */
/* MACsec key management of a live run: the main thread plans it, and the workers apply it. */
#include <math.h>

#include "live/live.h"
#include "port/macsec/keyring.h"

#define ROUND_INTERVAL_S 0.05 /* of the wall clock */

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

double weir_live_serve_keyrings(struct weir_live *live, double now_s)
{
	const uint32_t port_count = live->spec->lab.port_count;
	uint32_t first = 0;

	while (first < port_count && keyring_at(live, first) == NULL)
		first++;
	if (first == port_count)
		return INFINITY;
	weir_live_ask_each(live, take_step, &(struct step){weir_keyring_read_state});
	for (uint32_t i = first; i < port_count; i++) {
		if (keyring_at(live, i) != NULL)
			weir_keyring_plan(keyring_at(live, i), now_s);
	}
	weir_live_ask_each(live, take_step, &(struct step){weir_keyring_apply});
	return now_s + ROUND_INTERVAL_S;
}
