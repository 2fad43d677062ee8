/* SPDX-License-Identifier: BSD-3-Clause */
/* SONiC's pools and profiles as weir's one shared buffer. */
#include <glib.h>
#include <math.h>
#include <string.h>

#include "base/macros.h"
#include "import/sonic.h"

#define DEFAULT_CELL_BYTES 256
#define DEFAULT_SHARED_BYTES (32 << 20)
/* What the dynamic buffer model sets aside. */
#define MANAGEMENT_POOL_BYTES (256 << 10)
#define MIRROR_BYTES (10 << 10)
#define PRIVATE_HEADROOM_BYTES (10 << 10)
#define LEAST_HEADROOM_POOL_BYTES 655360

const char *weir_sonic_pool(struct weir_sonic *s)
{
	json_t *pools = json_object_get(s->db, "BUFFER_POOL"), *pool;
	const char *name;

	if (json_object_get(pools, "ingress_lossless_pool") != NULL)
		return "ingress_lossless_pool";
	json_object_foreach(pools, name, pool) {
		if (strcasecmp(json_string_value(json_object_get(pool, "type")) ?: "", "egress") !=
		    0)
			return name;
	}
	return NULL;
}

static double pool_bytes(struct weir_sonic *s, const char *pool, const char *field)
{
	weir_sonic_text(s, "BUFFER_POOL", pool, "type");
	weir_sonic_text(s, "BUFFER_POOL", pool, "mode");
	return weir_sonic_number(s, "BUFFER_POOL", pool, field, WEIR_SONIC_SIZE(0));
}

static double over_subscription(struct weir_sonic *s)
{
	static const char table[] = "DEFAULT_LOSSLESS_BUFFER_PARAMETER";

	return weir_sonic_number(s, table, weir_sonic_only_key(s, table), "over_subscribe_ratio",
				 WEIR_SONIC_RANGE(0, 65535, 0));
}

bool weir_sonic_shares_headroom(struct weir_sonic *s)
{
	return pool_bytes(s, weir_sonic_pool(s), "xoff") > 0 || over_subscription(s) > 0;
}

/* By the model's number, as in "x86_64-mlnx_msn4600c-r0". */
static unsigned int spectrum_of(const char *platform)
{
	const char *model = strstr(platform, "mlnx_") ?: strstr(platform, "nvidia_");

	model = model != NULL ? strstr(model, "sn") : NULL;
	if (model == NULL || model[2] < '2' || model[2] > '6')
		return 0;
	if (model[2] >= '5')
		return model[2] == '6' ? 6 : strncmp(model, "sn5640", 6) == 0 ? 5 : 4;
	return (unsigned int)(model[2] - '1');
}

void weir_sonic_read_chip(struct weir_sonic *s)
{
	static const unsigned int spectrum_cells[] = {0, 96, 144, 144, 192, 192, 256};
	/* If the pool is a multiple of one of these cell sizes, that is unlikely to be chance. */
	static const unsigned int telling_cells[] = {208, 144};
	const double pool = pool_bytes(s, weir_sonic_pool(s), "size")
				    ?: pool_bytes(s, "egress_lossless_pool", "size");

	s->spectrum =
		spectrum_of(weir_sonic_text(s, "DEVICE_METADATA", "localhost", "platform") ?: "");
	s->cell_bytes = (unsigned int)weir_sonic_number(
		s, "ASIC_TABLE", weir_sonic_only_key(s, "ASIC_TABLE"), "cell_size",
		WEIR_SONIC_RANGE(64, 4096, spectrum_cells[s->spectrum]));
	if (s->cell_bytes % 16 != 0) {
		WEIR_SONIC_LEAVE_OUT(s, "cells of %u bytes: weir's are a multiple of 16",
				     s->cell_bytes);
		s->cell_bytes = (s->cell_bytes + 8) / 16 * 16;
	}
	if (s->cell_bytes != 0)
		return;
	s->cell_bytes = DEFAULT_CELL_BYTES;
	for (size_t i = WEIR_DIM(telling_cells); i-- > 0;) {
		if (pool > 0 && fmod(pool, telling_cells[i]) == 0)
			s->cell_bytes = telling_cells[i];
	}
	WEIR_SONIC_ASSUME(s, "cells of %u bytes%s; an ASIC_TABLE with cell_size says otherwise",
			  s->cell_bytes,
			  s->cell_bytes != DEFAULT_CELL_BYTES ? ", which divide the pool" : "");
}

struct weir_sonic_profile weir_sonic_read_profile(struct weir_sonic *s, const char *name)
{
	static const char table[] = "BUFFER_PROFILE";
	const double exponent =
		weir_sonic_number(s, table, name, "dynamic_th", WEIR_SONIC_RANGE(-10, 10, NAN));
	const double limit = weir_sonic_number(s, table, name, "static_th", WEIR_SONIC_SIZE(-1));

	return (struct weir_sonic_profile){
		.size_bytes = weir_sonic_number(s, table, name, "size", WEIR_SONIC_SIZE(0)),
		.xon_bytes = weir_sonic_number(s, table, name, "xon", WEIR_SONIC_SIZE(0)),
		.xoff_bytes = weir_sonic_number(s, table, name, "xoff", WEIR_SONIC_SIZE(0)),
		.xon_offset_bytes =
			weir_sonic_number(s, table, name, "xon_offset", WEIR_SONIC_SIZE(-1)),
		.alpha = isnan(exponent) ? 0 : exp2(exponent),
		/* In a lab a limit of 0 is none. */
		.limit_bytes = limit < 0 || !isnan(exponent) ? 0 : fmax(limit, 1),
		.pool_bytes = pool_bytes(
			s, weir_sonic_follow(s, table, name, "pool", "BUFFER_POOL"), "size"),
	};
}

/* A lossless profile's size holds its headroom, unless a pool does. */
double weir_sonic_reserve_bytes(const struct weir_sonic_profile *profile, bool pooled)
{
	return fmax(profile->size_bytes - (pooled ? 0 : profile->xoff_bytes), 0);
}

static double list_bytes(struct weir_sonic *s, const char *table, const char *port)
{
	g_autofree char *list = g_strdup(weir_sonic_text(s, table, port, "profile_list") ?: "");
	double bytes = 0;

	for (char *rest = list, *name; (name = strsep(&rest, ",")) != NULL;)
		bytes += weir_sonic_read_profile(s, name).size_bytes;
	return bytes;
}

/* What the ports that are up take of the chip's memory. */
struct demand {
	double profile_bytes; /* their reserves, and headroom that is not pooled */
	double chip_bytes; /* what the dynamic model sets aside besides */
	double pooled_headroom_bytes; /* before over-subscription */
	bool estimated; /* some of the profiles are stand-ins */
};

static void add_demand(struct weir_sonic *s, const struct weir_sonic_port *port,
		       struct demand *demand)
{
	const double pipeline = weir_sonic_pipeline_bytes(s, port);
	const bool pooled = weir_sonic_shares_headroom(s);
	double xoff = 0;

	demand->chip_bytes += pipeline + MIRROR_BYTES;
	demand->profile_bytes += list_bytes(s, "BUFFER_PORT_INGRESS_PROFILE_LIST", port->name) +
				 list_bytes(s, "BUFFER_PORT_EGRESS_PROFILE_LIST", port->name);
	for (unsigned int i = 0; i < WEIR_PRIORITIES; i++) {
		char key[WEIR_SONIC_KEY_BYTES];
		const char *group =
			weir_sonic_text(s, "BUFFER_PG", weir_sonic_key(port, i, key), "profile");
		const char *queue = weir_sonic_text(s, "BUFFER_QUEUE", key, "profile");
		const bool lossless =
			port->qos.classes[i].lossless || strcmp(group ?: "", "NULL") == 0;
		const struct weir_sonic_profile profile =
			lossless ? weir_sonic_lossless_profile(s, port, i)
				 : weir_sonic_read_profile(s, group);

		xoff += profile.xoff_bytes;
		demand->estimated |= profile.estimated;
		demand->profile_bytes += weir_sonic_reserve_bytes(&profile, pooled) +
					 weir_sonic_read_profile(s, queue).size_bytes;
		if (group != NULL && !lossless)
			demand->chip_bytes += pipeline;
	}
	if (!pooled) {
		demand->profile_bytes += xoff;
	} else if (xoff > 0) {
		demand->chip_bytes += PRIVATE_HEADROOM_BYTES;
		demand->pooled_headroom_bytes += xoff - PRIVATE_HEADROOM_BYTES;
	}
}

/*
 * By convention egress_lossless_pool is all of the chip's memory. An ingress pool that is smaller
 * has had the ports' needs taken off already.
 */
static void size_shared(struct weir_sonic *s, const char *pool, const struct demand *demand)
{
	const double size = pool_bytes(s, pool, "size");
	const double memory = pool_bytes(s, "egress_lossless_pool", "size");
	const double left = (size ?: memory - demand->chip_bytes) - demand->profile_bytes -
			    s->headroom_pool_bytes;

	if (pool == NULL || (size == 0 && memory == 0)) {
		s->shared_bytes = DEFAULT_SHARED_BYTES;
		s->shared_is_estimated = true;
		WEIR_SONIC_ASSUME(s, "a shared buffer of %d MiB, since BUFFER_POOL gives none",
				  DEFAULT_SHARED_BYTES >> 20);
	} else if (size > 0 && (memory == 0 || size < memory)) {
		s->shared_bytes = size;
		WEIR_SONIC_ASSUME(s, "all of %s is shared, and reserves and headroom come on top",
				  pool);
	} else if (left > 0) {
		s->shared_bytes = left;
		s->shared_is_estimated = demand->estimated;
		WEIR_SONIC_ASSUME(s,
				  "%s %s, so what the ports take comes out of the chip's memory: "
				  "about %.0f bytes are shared",
				  pool, size > 0 ? "is as large as the chip" : "has no size", left);
	} else {
		s->shared_bytes = size ?: memory;
		s->shared_is_estimated = true;
		WEIR_SONIC_WARN(s,
				"the ports' reserves and headroom leave nothing of %s; the lab "
				"shares %.0f bytes, and has them on top",
				pool, s->shared_bytes);
	}
}

static void size_pools(struct weir_sonic *s)
{
	const char *pool = weir_sonic_pool(s);
	const double ratio = over_subscription(s);
	struct demand demand = {.chip_bytes = MANAGEMENT_POOL_BYTES};

	s->quiet = true;
	for (unsigned int i = 0; i < s->port_count; i++) {
		if (!s->ports[i].down)
			add_demand(s, &s->ports[i], &demand);
	}
	s->quiet = false;
	s->headroom_pool_bytes = pool_bytes(s, pool, "xoff");
	if (s->headroom_pool_bytes == 0 && ratio > 0)
		s->headroom_pool_bytes = demand.pooled_headroom_bytes > 0
						 ? ceil(demand.pooled_headroom_bytes / ratio)
						 : LEAST_HEADROOM_POOL_BYTES;
	size_shared(s, pool, &demand);
}

/* A class of a smaller pool gets the alpha with which one queue alone grows just as long. */
static void fit_to_shared(struct weir_sonic *s, struct weir_sonic_profile *profile)
{
	const double alone = profile->pool_bytes * profile->alpha / (1 + profile->alpha);

	if (profile->pool_bytes == 0 || profile->pool_bytes >= s->shared_bytes)
		return;
	WEIR_SONIC_LEAVE_OUT(s,
			     "a separate pool of %.0f bytes: its classes share the one buffer, "
			     "with thresholds that let one queue grow as long",
			     profile->pool_bytes);
	profile->limit_bytes = fmin(profile->limit_bytes, profile->pool_bytes);
	if (profile->alpha != 0)
		profile->alpha = fmax(alone / (s->shared_bytes - alone), 0.001);
}

void weir_sonic_plan_buffer(struct weir_sonic *s)
{
	size_pools(s);
	for (unsigned int i = 0; i < s->wired_count * WEIR_PRIORITIES; i++) {
		struct weir_sonic_class *class =
			&s->wired[i / WEIR_PRIORITIES]->qos.classes[i % WEIR_PRIORITIES];

		fit_to_shared(s, &class->buffer);
		class->buffer.estimated |= s->shared_is_estimated && class->buffer.limit_bytes == 0;
		if (class->lossless && class->buffer.xon_offset_bytes < 0)
			WEIR_SONIC_ASSUME(s, "without an xon_offset, a port resumes two frames "
					     "below its threshold");
	}
}
