/* SPDX-License-Identifier: BSD-3-Clause */
/* The lossless profiles that SONiC's buffer managers make at run time, and no file holds. */
#include <glib.h>
#include <math.h>
#include <string.h>

#include "base/macros.h"
#include "import/sonic.h"

#define KIB 1024.0
#define SMALL_FRAME_BYTES 64
#define QUANTUM_BYTES 64
#define LIGHT_M_PER_S 1.98e8
#define ROW_KEY_BYTES 64

/* The columns of pg_profile_lookup.ini. The last may be missing. */
enum column {
	SPEED,
	CABLE,
	SIZE,
	XON,
	XOFF,
	THRESHOLD,
	XON_OFFSET,
	COLUMNS
};

static const char *row_key(double speed_mbps, double cable_m, char key[ROW_KEY_BYTES])
{
	snprintf(key, ROW_KEY_BYTES, "%.10g|%.10g", speed_mbps, cable_m);
	return key;
}

static bool add_row(struct weir_sonic *s, char **words, unsigned int count)
{
	double row[COLUMNS] = {[XON_OFFSET] = -1};
	char key[ROW_KEY_BYTES];

	if (count < XON_OFFSET || count > COLUMNS)
		return false;
	words[CABLE][strcspn(words[CABLE], "mM")] = '\0';
	for (unsigned int i = 0; i < count; i++) {
		if (!weir_import_number(words[i], &row[i]) || row[i] > WEIR_SONIC_MAX_BYTES ||
		    row[i] < (i == THRESHOLD ? -10 : 0) || (i != CABLE && row[i] != floor(row[i])))
			return false;
	}
	if (json_object_get(s->lookup, row_key(row[SPEED], row[CABLE], key)) != NULL)
		WEIR_SONIC_ASSUME(s, "of two lookup rows for one link, the later one is used");
	json_object_set_new(s->lookup, key,
			    json_pack("[fffffff]", row[SPEED], row[CABLE], row[SIZE], row[XON],
				      row[XOFF], row[THRESHOLD], row[XON_OFFSET]));
	return true;
}

void weir_sonic_add_lookup(struct weir_sonic *s, const struct weir_import_file *file)
{
	char *copy = g_strdup(file->text), *rest = copy, *line;
	unsigned int rows = 0;
	bool has_title = false;

	for (unsigned int number = 1; s->status == 0 && (line = strsep(&rest, "\n")) != NULL;
	     number++) {
		char *words[COLUMNS + 1];

		line[strcspn(line, "#")] = '\0';

		const unsigned int count = weir_import_split(line, " \t,;\"", words, COLUMNS + 1);

		has_title |= count > 0 && rows == 0;
		/* A title or a header may stand above the rows. */
		if (count == 0 || (rows == 0 && strchr("0123456789", words[0][0]) == NULL))
			continue;
		if (!add_row(s, words, count))
			WEIR_SONIC_FAIL(s,
					"line %u is not: speed, cable, size, xon, xoff, threshold "
					"and perhaps xon_offset",
					number);
		rows++;
	}
	/* Platforms without lossless profiles ship a table of only comments, or of nothing. */
	if (rows == 0 && has_title && strcasestr(file->text, "xoff") == NULL)
		WEIR_SONIC_FAIL(s, "this is neither JSON nor a pg_profile_lookup.ini");
	else if (rows == 0)
		WEIR_SONIC_LEAVE_OUT(s, "%s, a lookup table that is empty", file->path);
	s->has_lookup = true;
	g_free(copy);
}

static double chip_kib(struct weir_sonic *s, const char *field, double usual)
{
	return KIB * weir_sonic_number(s, "ASIC_TABLE", weir_sonic_only_key(s, "ASIC_TABLE"), field,
				       WEIR_SONIC_RANGE(0, 1e6, usual));
}

double weir_sonic_pipeline_bytes(struct weir_sonic *s, const struct weir_sonic_port *port)
{
	return chip_kib(s, "pipeline_latency", s->spectrum == 6 ? 42 : 19) *
	       (port->lanes == 8 ? 2 : 1);
}

static double reaction_bytes(struct weir_sonic *s, double speed_mbps)
{
	/* 802.3 annex 31B as SONiC lists it, which at other speeds is not as weir does. */
	static const struct {
		double mbps;
		double quanta;
	} allowed[] = {{100, 1},   {1e3, 2},   {1e4, 67},  {25e3, 80}, {4e4, 118},
		       {5e4, 147}, {1e5, 394}, {2e5, 453}, {4e5, 905}, {8e5, 905}};

	for (size_t i = 0; i < WEIR_DIM(allowed); i++) {
		if (allowed[i].mbps == speed_mbps)
			return allowed[i].quanta * QUANTUM_BYTES;
	}
	return chip_kib(s, "peer_response_time", 3.8);
}

static double whole_kib(double bytes)
{
	return ceil(bytes / KIB) * KIB;
}

/* The profile that SONiC's dynamic buffer model computes for NVIDIA's chips, without a gearbox. */
static struct weir_sonic_profile by_formula(struct weir_sonic *s,
					    const struct weir_sonic_port *port)
{
	static const char table[] = "LOSSLESS_TRAFFIC_PATTERN";
	const char *pattern = weir_sonic_only_key(s, table);
	const double mtu =
		weir_sonic_number(s, table, pattern, "mtu", WEIR_SONIC_RANGE(64, 65535, 1024));
	const double small = weir_sonic_number(s, table, pattern, "small_packet_percentage",
					       WEIR_SONIC_RANGE(0, 100, 100)) /
			     100;
	const double worst = s->cell_bytes > 2 * SMALL_FRAME_BYTES
				     ? ceil((double)s->cell_bytes / SMALL_FRAME_BYTES)
				     : 2;
	const double small_share =
		SMALL_FRAME_BYTES / (small * SMALL_FRAME_BYTES + (1 - small) * mtu);
	const double on_tile = s->spectrum == 4 || s->spectrum == 5 ? port->speed_mbps * 0.015 : 0;
	const double in_flight =
		port->mtu_bytes + 2 * port->cable_m * port->speed_mbps * 1e6 / LIGHT_M_PER_S / 8 +
		chip_kib(s, "mac_phy_delay", 0.8) + reaction_bytes(s, port->speed_mbps) + on_tile;
	const bool pooled = weir_sonic_shares_headroom(s);
	struct weir_sonic_profile profile = {
		.xon_bytes = whole_kib(weir_sonic_pipeline_bytes(s, port)),
		.xoff_bytes = whole_kib(mtu + in_flight * (1 + small_share * (worst - 1))) +
			      (s->spectrum == 6 ? 18 * KIB : 0),
		.xon_offset_bytes = -1,
		.alpha = exp2(weir_sonic_number(
			s, "DEFAULT_LOSSLESS_BUFFER_PARAMETER",
			weir_sonic_only_key(s, "DEFAULT_LOSSLESS_BUFFER_PARAMETER"),
			"default_dynamic_th", WEIR_SONIC_RANGE(-10, 10, 0))),
	};

	if (!pooled && profile.xoff_bytes + 2 * KIB < whole_kib(mtu + in_flight * worst))
		profile.xoff_bytes += 2 * KIB;
	profile.size_bytes = profile.xon_bytes;
	if (!pooled)
		profile.size_bytes +=
			whole_kib(profile.xoff_bytes + (port->lanes == 8 ? port->mtu_bytes : 0));
	WEIR_SONIC_ASSUME(s,
			  "lossless profiles by SONiC's formula for NVIDIA Spectrum, with %.0f%% "
			  "small packets, no gearbox, and alpha %g",
			  small * 100, profile.alpha);
	return profile;
}

static struct weir_sonic_profile by_lookup(struct weir_sonic *s, const json_t *row)
{
	const double threshold = json_number_value(json_array_get(row, THRESHOLD));
	const bool fixed = weir_sonic_is(s, "BUFFER_POOL", weir_sonic_pool(s), "mode", "static");

	if (fixed ? threshold < 0 : threshold > 10)
		WEIR_SONIC_FAIL(s, "the lookup table's threshold %.0f does not suit a %s pool",
				threshold, fixed ? "static" : "dynamic");
	return (struct weir_sonic_profile){
		.size_bytes = json_number_value(json_array_get(row, SIZE)),
		.xon_bytes = json_number_value(json_array_get(row, XON)),
		.xoff_bytes = json_number_value(json_array_get(row, XOFF)),
		.xon_offset_bytes = json_number_value(json_array_get(row, XON_OFFSET)),
		.alpha = fixed ? 0 : exp2(fmin(threshold, 10)),
		.limit_bytes = fixed ? fmax(threshold, 1) : 0,
	};
}

struct weir_sonic_profile weir_sonic_lossless_profile(struct weir_sonic *s,
						      const struct weir_sonic_port *port,
						      unsigned int group)
{
	char key[WEIR_SONIC_KEY_BYTES], link[ROW_KEY_BYTES];
	const char *name = weir_sonic_follow(s, "BUFFER_PG", weir_sonic_key(port, group, key),
					     "profile", "BUFFER_PROFILE");
	const struct weir_sonic_profile given = weir_sonic_read_profile(s, name);
	const json_t *row =
		json_object_get(s->lookup, row_key(port->speed_mbps, port->cable_m, link));
	const bool computed = weir_sonic_is(s, "BUFFER_PROFILE", name, "headroom_type", "dynamic");
	const bool dynamic =
		weir_sonic_is(s, "DEVICE_METADATA", "localhost", "buffer_model", "dynamic") ||
		weir_sonic_is(s, "BUFFER_PG", key, "profile", "NULL") || computed;
	const bool has_rows = json_object_size(s->lookup) > 0;

	if (has_rows && (dynamic || given.xoff_bytes > 0))
		WEIR_SONIC_LEAVE_OUT(s, "the lookup table, where %s",
				     dynamic ? "the buffer model is dynamic"
					     : "BUFFER_PG has a profile");
	if (given.xoff_bytes > 0 && !computed)
		return given;
	if (name != NULL && !computed)
		WEIR_SONIC_WARN(
			s,
			"BUFFER_PG|%s has PFC, but its profile no xoff; the lab gives it headroom",
			key);
	if (port->cable_m == 0)
		WEIR_SONIC_WARN(s, "SONiC gives %s no headroom, for its cable of 0 m; the lab does",
				port->name);
	if (!dynamic && row != NULL)
		return by_lookup(s, row);
	if (!dynamic && has_rows)
		WEIR_SONIC_WARN(s,
				"the lookup table has no row for %gG and %g m, so SONiC would give "
				"%s no headroom; the lab does",
				port->speed_mbps / 1000, port->cable_m, port->name);
	else if (!dynamic && s->has_lookup)
		WEIR_SONIC_WARN(s, "the lookup table is empty, so SONiC may give ports with PFC no "
				   "headroom; the lab estimates one");
	else if (!dynamic)
		WEIR_SONIC_WARN(s, "the switch takes its headroom and lossless alpha from its "
				   "pg_profile_lookup.ini: import that too");

	struct weir_sonic_profile profile = by_formula(s, port);

	/* The formula is NVIDIA's. A missing row is no estimate: it is a fault for qualify to find.
	 */
	profile.estimated =
		dynamic ? s->spectrum == 0 && strcasestr(weir_sonic_only_key(s, "ASIC_TABLE") ?: "",
							 "mellanox") == NULL
			: !has_rows;
	if (computed && given.alpha != 0)
		profile.alpha = given.alpha;
	return profile;
}
