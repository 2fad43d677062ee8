/* SPDX-License-Identifier: BSD-3-Clause */
/* A profile's `events`: what happens to links and hosts while the jobs run. */
#include "base/units.h"
#include "reader/key_tables.h"
#include "reader/names.h"
#include "reader/profile_reader.h"

static const char *const kind_names[] = {
	[WEIR_EVENT_LINK_DOWN] = "link-down",
	[WEIR_EVENT_LINK_UP] = "link-up",
	[WEIR_EVENT_LINK_SPEED] = "link-speed",
	[WEIR_EVENT_BIT_ERRORS] = "bit-errors",
	[WEIR_EVENT_STUCK_PAUSE] = "stuck-pause",
	[WEIR_EVENT_LINK_SILENT] = "link-silent",
	NULL,
};

#define KEY(key, kind, field) WEIR_KEY(key, kind, struct weir_event_spec, field)
static const struct weir_key event_keys[] = {
	{KEY("kind", CHOICE, kind), .choices = kind_names, .required = true},
	{KEY("at", TIME, at_ps), .max = WEIR_MAX_TIME_PS, .required = true},
	{0},
};

static const struct weir_key duration_key[] = {
	{KEY("duration", TIME, duration_ps), .min = WEIR_NS, .max = WEIR_MAX_TIME_PS},
	{0},
};

static const struct weir_key link_key[] = {{.name = "link", .required = true}, {0}};

static const struct weir_key speed_key[] = {
	{KEY("speed", RATE, speed_bps), .min = 1000, .max = WEIR_MAX_SPEED_BPS, .required = true},
	{0},
};

static const struct weir_key rate_key[] = {
	{KEY("bit_error_rate", REAL, bit_error_rate), .high = WEIR_MAX_BIT_ERROR_RATE,
	 .required = true},
	{0},
};

static const struct weir_key pause_keys[] = {
	{.name = "host", .required = true},
	{.name = "class"},
	{.name = "priorities"},
	{0},
};

static const struct weir_key *const *const kind_tables[] = {
	[WEIR_EVENT_LINK_DOWN] = WEIR_TABLES(event_keys, link_key, duration_key),
	[WEIR_EVENT_LINK_UP] = WEIR_TABLES(event_keys, link_key),
	[WEIR_EVENT_LINK_SPEED] = WEIR_TABLES(event_keys, link_key, speed_key, duration_key),
	[WEIR_EVENT_BIT_ERRORS] = WEIR_TABLES(event_keys, link_key, rate_key, duration_key),
	[WEIR_EVENT_STUCK_PAUSE] = WEIR_TABLES(event_keys, pause_keys, duration_key),
	[WEIR_EVENT_LINK_SILENT] = WEIR_TABLES(event_keys, link_key, duration_key),
};

const struct weir_key *const *weir_event_tables(unsigned int kind)
{
	return kind_tables[kind];
}

static int read_keys(const struct weir_setting *group, struct weir_event_spec *event,
		     struct weir_error *err)
{
	int rc = weir_keys_check(
		group,
		WEIR_TABLES(event_keys, duration_key, link_key, speed_key, rate_key, pause_keys),
		err);

	rc = rc ?: weir_keys_read(group, event_keys, event, err);
	WEIR_FOR_EACH_SETTING(setting, group) {
		if (rc == 0 && weir_keys_find(kind_tables[event->kind], setting->name) == NULL)
			return WEIR_REFUSE(
				weir_setting_blame(setting, weir_setting_find(group, "kind")), err,
				"a %s event has no key \"%s\"", kind_names[event->kind],
				setting->name);
	}
	return rc ?: weir_keys_load_tables(group, kind_tables[event->kind], event, err);
}

static int find_link_between(const struct weir_lab *lab, uint32_t near, uint32_t far,
			     uint32_t *port, struct weir_error *err)
{
	const struct weir_node_spec *node = &lab->nodes[near];
	char label[WEIR_PORT_LABEL_BYTES];
	unsigned int count = 0;

	for (uint32_t p = node->first_port + node->port_count; p-- > node->first_port;) {
		if (lab->ports[p].peer != WEIR_NO_PORT &&
		    lab->ports[lab->ports[p].peer].node == far) {
			*port = p;
			count++;
		}
	}
	if (count == 0)
		return WEIR_FAIL(err, EINVAL, "no link joins %s and %s", node->name,
				 lab->nodes[far].name);
	if (count > 1)
		return WEIR_FAIL(err, EINVAL, "%u links join %s and %s; name a port, as in %s",
				 count, node->name, lab->nodes[far].name,
				 weir_port_label(lab, *port, label));
	return 0;
}

/* "NODE.PORT", a host, or "NODE-NODE". A name may have dashes of its own. */
static int find_link(const struct weir_lab *lab, const char *text, uint32_t *port,
		     struct weir_error *err)
{
	int rc = weir_lab_find_port(lab, text, port, err);

	for (const char *dash = strchr(text, '-'); rc < 0 && dash != NULL;
	     dash = strchr(dash + 1, '-')) {
		char name[WEIR_NAME_BYTES + 1];

		snprintf(name, sizeof(name), "%.*s", (int)(dash - text), text);

		const int near = weir_lab_find_node(lab, name, NULL);
		const int far = near >= 0 ? weir_lab_find_node(lab, dash + 1, err) : -1;

		if (far >= 0)
			return find_link_between(lab, near, far, port, err);
	}
	return rc;
}

static int read_link(const struct weir_lab *lab, const struct weir_setting *link,
		     struct weir_event_spec *event, struct weir_error *err)
{
	if (link->text == NULL)
		return weir_setting_reject(link, err, "NODE.PORT, a host, or NODE-NODE");
	if (find_link(lab, link->text, &event->port, err) < 0)
		return weir_setting_locate(link, err);
	if (lab->ports[event->port].peer == WEIR_NO_PORT)
		return WEIR_REFUSE(link, err, "%s is linked to nothing in the lab", link->text);
	return 0;
}

static int read_pause(const struct weir_lab *lab, const struct weir_setting *group,
		      struct weir_event_spec *event, struct weir_error *err)
{
	const struct weir_setting *host = weir_setting_find(group, "host");

	if (host->text == NULL)
		return weir_setting_reject(host, err, "the name of one host");

	/* A member of a LAG is stuck by itself, so it is named as HOST.PORT. */
	g_autofree char *name = g_strndup(host->text, strcspn(host->text, "."));

	if (weir_lab_find_host(lab, name, err) < 0 ||
	    weir_lab_find_port(lab, host->text, &event->port, err) < 0)
		return weir_setting_locate(host, err);
	return weir_read_paused(lab, group, &event->priorities, err);
}

static int read_event(const struct weir_lab *lab, const struct weir_setting *group,
		      struct weir_event_spec *event, struct weir_error *err)
{
	char text[WEIR_QUANTITY_BYTES];

	g_strlcpy(event->name, group->name, WEIR_NAME_BYTES);
	event->duration_ps = WEIR_NEVER;
	if (read_keys(group, event, err) < 0)
		return -EINVAL;
	if (event->kind == WEIR_EVENT_STUCK_PAUSE)
		return read_pause(lab, group, event, err);
	if (read_link(lab, weir_setting_find(group, "link"), event, err) < 0)
		return -EINVAL;
	if (event->kind == WEIR_EVENT_BIT_ERRORS && event->bit_error_rate == 0)
		return weir_setting_reject(weir_setting_find(group, "bit_error_rate"), err,
					   "a number above 0 and up to %g",
					   WEIR_MAX_BIT_ERROR_RATE);
	if (event->speed_bps > lab->ports[event->port].speed_bps)
		return weir_setting_reject(
			weir_setting_find(group, "speed"), err, "at most the link's own %s",
			weir_format_rate((double)lab->ports[event->port].speed_bps, text));
	return 0;
}

int weir_read_events(struct weir_profile *profile, const struct weir_lab *lab,
		     const struct weir_setting *events, struct weir_error *err)
{
	int rc = weir_members_check(events, "event", WEIR_MAX_EVENTS, err);

	profile->events = g_new0(struct weir_event_spec, weir_setting_count(events));
	WEIR_FOR_EACH_SETTING(group, events)
		rc = rc ?: read_event(lab, group, &profile->events[profile->event_count++], err);
	return rc;
}
