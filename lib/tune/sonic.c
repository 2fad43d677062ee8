/* SPDX-License-Identifier: BSD-3-Clause */
/* A switch's tuned keys as SONiC's tables. `weir import sonic` reads them back. */
#include <fnmatch.h>
#include <glib.h>

#include "result/put.h"
#include "spec/buffer_plan.h"
#include "tune/device.h"
#include "tune/note.h"

/* What SONiC's YANG models allow. `dynamic_th` is an exponent, whose power of two is alpha. */
#define LEAST_EXPONENT (-8)
#define MOST_EXPONENT 7
#define LEAST_WATCHDOG_MS 100
#define MOST_DETECTION_MS 5000
#define MOST_RESTORATION_MS 60000
#define MOST_POLL_MS 3000
/* So that a profile's name has at most 32 characters. */
#define CLASS_NAME_CHARACTERS 23

enum feature {
	ECN,
	SCHEDULING,
	BUFFER,
	WATCHDOG,
	FEATURES
};

/* In FNM_EXTMATCH, ?(a) is a or nothing, @(a|b) is either, and +([!.]) is one name. */
#define NAME "+([!.])"
#define OF_SWITCH "?(defaults.|switches." NAME ".?(ports." NAME ".))"

/* The keys of each feature: those of a class, and those of the whole switch. */
static const struct {
	const char *of_class, *of_switch;
} feature_keys[FEATURES] = {
	[ECN] = {"ecn?(.*)", ""},
	[SCHEDULING] = {"weight|strict", ""},
	[BUFFER] = {"reserve|alpha|limit|headroom|xon|xon_offset", "buffer.alpha"},
	[WATCHDOG] = {"", "watchdog.@(detect|restore|poll|action)"},
};

struct export
{
	const struct weir_lab *lab;
	const struct weir_node_spec *node;
	const struct weir_tune_keys *keys;
	json_t *db;
	json_t *notes;
};

static bool is_key_of(enum feature feature, const char *class, const char *path)
{
	g_autofree char *pattern =
		g_strdup_printf(OF_SWITCH "@(classes.%s.@(%s)|%s)", class,
				feature_keys[feature].of_class, feature_keys[feature].of_switch);

	return fnmatch(pattern, path, FNM_EXTMATCH) == 0;
}

bool weir_sonic_has_key(const char *path)
{
	for (enum feature feature = 0; feature < FEATURES; feature++) {
		if (is_key_of(feature, NAME, path))
			return true;
	}
	return false;
}

static bool is_tuned(const struct export *export, enum feature feature, const char *class)
{
	for (unsigned int k = 0; k < export->keys->count; k++) {
		if (is_key_of(feature, class, export->keys->at[k].path))
			return true;
	}
	return false;
}

/* SONiC keeps numbers as text. */
static void put_number(json_t *entry, const char *field, double value)
{
	weir_put(entry, field, json_sprintf("%.0f", value + 0.0));
}

static void put_rounded(struct export *export, json_t *entry, const char *field, double value,
			double least, double most)
{
	const double whole = CLAMP(rint(value), least, most);

	put_number(entry, field, whole);
	if (fabs(whole - value) > 1e-6)
		weir_tune_note(export->notes,
			       "SONiC takes whole numbers from %.0f to %.0f, so %s is %.0f in "
			       "place of %.4g",
			       least, most, field, whole, value);
}

/* weir knows no colours, so all three are marked alike. */
static json_t *wred_profile(struct export *export, const struct weir_ecn_spec *ecn)
{
	static const char *const fields[][4] = {
		{"wred_green_enable", "green_min_threshold", "green_max_threshold",
		 "green_drop_probability"},
		{"wred_yellow_enable", "yellow_min_threshold", "yellow_max_threshold",
		 "yellow_drop_probability"},
		{"wred_red_enable", "red_min_threshold", "red_max_threshold",
		 "red_drop_probability"},
	};
	json_t *entry = json_pack("{s:s}", "ecn", ecn->enabled ? "ecn_all" : "ecn_none");

	for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
		weir_put(entry, fields[i][0], json_string(ecn->enabled ? "true" : "false"));
		if (!ecn->enabled)
			continue;
		put_number(entry, fields[i][1], (double)ecn->kmin_bytes);
		put_number(entry, fields[i][2], (double)ecn->kmax_bytes);
		if (i == 0)
			put_rounded(export, entry, fields[i][3], 100 * ecn->pmax, ecn->pmax > 0,
				    100);
		else
			json_object_set(entry, fields[i][3], json_object_get(entry, fields[0][3]));
	}
	return entry;
}

static json_t *scheduler(const struct weir_class_spec *class)
{
	json_t *entry = json_pack("{s:s}", "type", class->strict ? "STRICT" : "DWRR");

	if (!class->strict)
		put_number(entry, "weight", class->weight);
	return entry;
}

static json_t *buffer_profile(struct export *export, uint32_t port, unsigned int priority)
{
	const struct weir_class_spec *class = &weir_port_classes(export->lab, port)[priority];
	const struct weir_buffer_spec *buffer = &export->node->sw.buffer;
	const uint64_t xoff = weir_headroom_cells(export->lab, port, priority) * buffer->cell_bytes;
	json_t *entry = json_pack("{s:s}", "pool",
				  class->lossless ? "ingress_lossless_pool" : "egress_lossy_pool");

	/* A lossless profile's size holds its headroom, unless a pool does. */
	put_number(entry, "size",
		   (double)(class->reserve_bytes + (buffer->headroom_pool_bytes == 0 ? xoff : 0)));
	if (class->limit_bytes != 0)
		put_number(entry, "static_th", (double)class->limit_bytes);
	else
		put_rounded(export, entry, "dynamic_th", log2(weir_class_alpha(class, buffer)),
			    LEAST_EXPONENT, MOST_EXPONENT);
	if (!class->lossless)
		return entry;
	put_number(entry, "xoff", (double)xoff);
	put_number(entry, "xon", (double)class->xon_bytes);
	put_number(
		entry, "xon_offset",
		(double)(weir_xon_offset_cells(export->lab, port, priority) * buffer->cell_bytes));
	return entry;
}

static json_t *member_of(json_t *object, const char *key)
{
	return json_object_get(object, key) ?: weir_put_object(object, key);
}

/* Takes over a profile, and returns its name. Ports whose profiles are equal share one. */
static json_t *add_profile(struct export *export, const char *table, const char *class,
			   json_t *profile)
{
	g_autofree char *capitals =
		g_ascii_strup(class, (gssize)strnlen(class, CLASS_NAME_CHARACTERS));
	json_t *profiles = member_of(export->db, table);
	json_auto_t *owned = profile;

	for (unsigned int variant = 1;; variant++) {
		json_auto_t *name = variant == 1 ? json_sprintf("WEIR_%s", capitals)
						 : json_sprintf("WEIR_%s_%u", capitals, variant);
		const json_t *known = json_object_get(profiles, json_string_value(name));

		if (known == NULL)
			json_object_set(profiles, json_string_value(name), owned);
		if (known == NULL || json_equal(known, owned))
			return json_incref(name);
	}
}

/* A class's queue and priority group are taken to have the number of its priority. */
static void bind(struct export *export, const char *table, uint32_t port, unsigned int priority,
		 const char *field, json_t *name)
{
	g_autofree char *key = g_strdup_printf("%s|%u", export->lab->ports[port].name, priority);

	weir_put(member_of(member_of(export->db, table), key), field, name);
}

static void add_class(struct export *export, uint32_t port, unsigned int priority)
{
	const struct weir_class_spec *class = &weir_port_classes(export->lab, port)[priority];

	if (is_tuned(export, ECN, class->name))
		bind(export, "QUEUE", port, priority, "wred_profile",
		     add_profile(export, "WRED_PROFILE", class->name,
				 wred_profile(export, &class->ecn)));
	if (is_tuned(export, SCHEDULING, class->name))
		bind(export, "QUEUE", port, priority, "scheduler",
		     add_profile(export, "SCHEDULER", class->name, scheduler(class)));
	if (is_tuned(export, BUFFER, class->name))
		bind(export, class->lossless ? "BUFFER_PG" : "BUFFER_QUEUE", port, priority,
		     "profile",
		     add_profile(export, "BUFFER_PROFILE", class->name,
				 buffer_profile(export, port, priority)));
}

static void put_milliseconds(struct export *export, json_t *entry, const char *field, uint64_t ps,
			     double most)
{
	put_rounded(export, entry, field, (double)ps / (double)WEIR_MS, LEAST_WATCHDOG_MS, most);
}

static void add_watchdog(struct export *export, uint32_t port)
{
	static const char *const actions[] = {[WEIR_WATCHDOG_DROP] = "drop",
					      [WEIR_WATCHDOG_FORWARD] = "forward",
					      [WEIR_WATCHDOG_ALERT] = "alert"};
	const struct weir_watchdog_spec *watchdog = &export->node->sw.watchdog;
	json_t *table = member_of(export->db, "PFC_WD");
	json_t *entry = member_of(table, export->lab->ports[port].name);

	weir_put(entry, "action", json_string(actions[watchdog->action]));
	put_milliseconds(export, entry, "detection_time", watchdog->detect_ps, MOST_DETECTION_MS);
	put_milliseconds(export, entry, "restoration_time", watchdog->restore_ps,
			 MOST_RESTORATION_MS);
	put_milliseconds(export, member_of(table, "GLOBAL"), "POLL_INTERVAL", watchdog->poll_ps,
			 MOST_POLL_MS);
}

/* The switch that a key names, or else the first that is a real one, or else the first. */
static const struct weir_node_spec *choose_switch(const struct weir_lab *lab,
						  const struct weir_tune_keys *keys)
{
	const struct weir_node_spec *chosen = NULL;

	for (uint32_t i = 0; i < lab->node_count && lab->nodes[i].kind == WEIR_NODE_SWITCH; i++) {
		const struct weir_node_spec *node = &lab->nodes[i];

		for (unsigned int k = 0; k < keys->count; k++) {
			g_auto(GStrv) steps = g_strsplit(keys->at[k].path, ".", 3);

			if (g_strv_length(steps) == 3 && strcmp(steps[0], "switches") == 0 &&
			    fnmatch(steps[1], node->name, 0) == 0)
				return node;
		}
		if (chosen == NULL || (node->sw.external && !chosen->sw.external))
			chosen = node;
	}
	return chosen;
}

static void add_port(struct export *export, uint32_t port)
{
	const struct weir_class_spec *classes = weir_port_classes(export->lab, port);

	for (unsigned int priority = 0; priority < WEIR_PRIORITIES; priority++) {
		if (classes[priority].name[0] != '\0')
			add_class(export, port, priority);
	}
	if (export->node->sw.watchdog.enabled && is_tuned(export, WATCHDOG, ""))
		add_watchdog(export, port);
}

json_t *weir_tune_sonic(const struct weir_lab *lab, const struct weir_tune_keys *keys,
			json_t *notes)
{
	json_auto_t *db = json_object();
	struct export export = {lab, choose_switch(lab, keys), keys, db, notes};

	for (uint32_t i = 0; export.node != NULL && i < export.node->port_count; i++) {
		const struct weir_port_spec *port = &lab->ports[export.node->first_port + i];

		if (port->peer != WEIR_NO_PORT || port->device != NULL)
			add_port(&export, export.node->first_port + i);
	}
	if (json_object_size(db) == 0)
		return NULL;
	if (lab->node_count > 1 && lab->nodes[1].kind == WEIR_NODE_SWITCH)
		weir_tune_note(notes, "the SONiC settings are only for %s", export.node->name);
	return json_incref(db);
}
