/* SPDX-License-Identifier: BSD-3-Clause */
/* A random dragonfly, Dragonfly+ or torus, and the virtual channels that its routing needs. */
#include <glib.h>

#include "draw.h"

/* Each returns the number of priorities that the manual prescribes. */
static unsigned int draw_dragonfly(struct pen *pen, GString *keys, bool detours)
{
	/* So large that virtual time divides it into regions. */
	pen->is_large = pen->scenario->workers == 0 && chance(pen, 10);

	const unsigned int routers = pen->is_large ? 4 : between(pen, 1, 3);
	const unsigned int links = pen->is_large || routers == 1 ? 2 : between(pen, 1, 2);
	const unsigned int groups =
		pen->is_large ? 7 : between(pen, 3, MIN(routers * links + 1, 5));
	const unsigned int each = routers > 1 ? 1 : between(pen, 1, 3);
	const bool by_group = chance(pen, 40);

	pen->hosts = groups * routers * each;
	g_string_append_printf(
		keys,
		"topology = \"dragonfly\"; hosts_per_router = %u; routers_per_group = "
		"%u; global_links = %u; groups = %u; waypoint = \"%s\";",
		each, routers, links, groups, by_group ? "group" : "router");
	return !detours ? 2 : by_group ? 3 : 4;
}

static unsigned int draw_dragonfly_plus(struct pen *pen, GString *keys, bool detours)
{
	const unsigned int leaves = between(pen, 1, 2), spines = between(pen, 1, 3);
	const unsigned int groups = between(pen, 3, MIN(2 * spines + 1, 4));
	const unsigned int each = between(pen, 1, 2);

	pen->hosts = groups * leaves * each;
	g_string_append_printf(
		keys,
		"topology = \"dragonfly-plus\"; hosts_per_leaf = %u; leaves_per_group "
		"= %u; spines_per_group = %u; global_links = 2; groups = %u;",
		each, leaves, spines, groups);
	return detours ? 2 : 1;
}

static unsigned int draw_torus(struct pen *pen, GString *keys, bool detours)
{
	const bool is_flat = chance(pen, 70);
	const unsigned int x = between(pen, 2, is_flat ? 6 : 4);
	const unsigned int y = is_flat ? between(pen, 2, 3) : 2;

	pen->hosts = x * y * (is_flat ? 1 : 2);
	g_string_append_printf(keys, "topology = \"torus\"; shape = [%u, %u%s];", y, x,
			       is_flat ? "" : ", 2");
	return detours ? 4 : 2;
}

char *draw_direct_fabric(struct pen *pen, unsigned int *channels)
{
	static unsigned int (*const shapes[])(struct pen *, GString *, bool) = {
		draw_dragonfly, draw_dragonfly, draw_dragonfly_plus, draw_torus, draw_torus};
	const char *routing = ONE_OF(pen, "minimal", "valiant", "ugal");
	GString *keys = g_string_new("fabric = { ");
	const unsigned int needed = shapes[weir_rng_below(&pen->rng, WEIR_DIM(shapes))](
		pen, keys, strcmp(routing, "minimal") != 0);

	/* Workers in lockstep would take minutes to play all the retries of a deadlock. */
	*channels =
		chance(pen, 80) ? needed : between(pen, pen->scenario->lockstep ? needed : 1, 5);
	pen->scenario->has_enough_channels = *channels >= needed;
	/* UGAL chooses anew after a gap, even where the routers hash. */
	pen->scenario->hazards |= strcmp(routing, "ugal") == 0 ? HAZARD_BALANCING : 0;
	g_string_append_printf(keys, "\n  routing = \"%s\"; ugal_bias = %u; };\n", routing,
			       spread(pen, 1, 100000));
	return g_string_free(keys, false);
}
