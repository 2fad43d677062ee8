/* SPDX-License-Identifier: BSD-3-Clause */
#include "dut/span.h"

#include <glib.h>
#include <stdint.h>
#include <string.h>

#include "text/json_text.h"
#include "wire/ether.h"

#define PATH_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-"
#define MAX_LISTED_DOUBTS 10
/* A device's own frames, such as LLDP's, may bypass its queues. */
#define MOST_UNQUEUED_FRAMES 1000

static json_t *list_of(const json_t *entry, enum weir_dut_part part)
{
	return json_object_get(entry, weir_dut_parts[part].list);
}

static uint64_t count_of(const json_t *counter)
{
	return (uint64_t)json_integer_value(counter);
}

/* The name of a counter that is lower than it was, in this part or in one of its own; or NULL. */
static const char *find_fallen(enum weir_dut_part part, const json_t *old, const json_t *new)
{
	const char *name, *fallen;
	json_t *entry;

	WEIR_DUT_FOR_EACH_FIGURE(figure, part) {
		const json_t *now = json_object_get(new, figure->name);

		if (figure->kind == WEIR_DUT_COUNTER && now != NULL &&
		    count_of(now) < count_of(json_object_get(old, figure->name)))
			return figure->name;
	}
	WEIR_DUT_FOR_EACH_CHILD(child, part) {
		json_object_foreach(list_of(new, child), name, entry) {
			fallen = find_fallen(child, json_object_get(list_of(old, child), name),
					     entry);
			if (fallen != NULL)
				return fallen;
		}
	}
	return NULL;
}

/* A port that was never cleared may have no time of that, so one that appears is a change. */
static bool was_cleared(const json_t *old, const json_t *new)
{
	const json_t *when = json_object_get(new, "last_clear");

	return old != NULL && when != NULL && !json_equal(when, json_object_get(old, "last_clear"));
}

/* Devices work it out from their uptime, so it wavers. It is in nanoseconds. */
static bool has_rebooted(const json_t *old, const json_t *new)
{
	const json_t *times[] = {json_object_get(old, "boot_time"),
				 json_object_get(new, "boot_time")};
	const double waver_ns = 10e9;

	return times[0] != NULL && times[1] != NULL &&
	       json_number_value(times[1]) > json_number_value(times[0]) + waver_ns;
}

static void find_restarts(struct weir_dut_span *span, const json_t *device)
{
	unsigned int unexplained = 0;
	const char *name, *fallen;
	json_t *entry;

	json_object_foreach(list_of(device, WEIR_DUT_PORT), name, entry) {
		const json_t *old = json_object_get(list_of(span->known, WEIR_DUT_PORT), name);
		json_t *why = NULL;

		if (was_cleared(old, entry)) {
			why = weir_json_text("the counters of %s were cleared", name);
		} else if ((fallen = find_fallen(WEIR_DUT_PORT, old, entry)) != NULL) {
			why = weir_json_text("the counters of %s were cleared or wrapped: %s fell",
					     name, fallen);
			unexplained++;
		}
		if (why != NULL)
			json_object_set_new_nocheck(span->restarted, name, why);
	}
	json_object_foreach(list_of(device, WEIR_DUT_BFD_SESSION), name, entry) {
		if (find_fallen(WEIR_DUT_BFD_SESSION,
				json_object_get(list_of(span->known, WEIR_DUT_BFD_SESSION), name),
				entry) != NULL)
			json_object_set_new_nocheck(
				span->restarted, name,
				weir_json_text("the BFD session with %s was re-created", name));
	}
	if (span->all_in_doubt == NULL && has_rebooted(span->first, device))
		span->all_in_doubt = json_string("the device restarted");
	/* Then it was no wrap. The other ports may have been cleared too, and have caught up. */
	if (span->all_in_doubt == NULL && unexplained > 1)
		span->all_in_doubt = json_sprintf(
			"the device's counters were cleared: they fell at %u ports", unexplained);
}

/* Only the parts of the first reading have differences, so no others are kept. */
static void remember(enum weir_dut_part part, json_t *known, const json_t *new)
{
	const char *name;
	json_t *entry;

	WEIR_DUT_FOR_EACH_FIGURE(figure, part) {
		if (json_object_get(new, figure->name) != NULL)
			json_object_set(known, figure->name, json_object_get(new, figure->name));
	}
	WEIR_DUT_FOR_EACH_CHILD(child, part) {
		json_object_foreach(list_of(known, child), name, entry)
			remember(child, entry, json_object_get(list_of(new, child), name));
	}
}

void weir_dut_span_add(struct weir_dut_span *span, const struct weir_dut_reading *reading)
{
	if (span->first == NULL) {
		span->first = json_incref(reading->device);
		span->known = json_deep_copy(reading->device);
		span->restarted = json_object();
	} else {
		find_restarts(span, reading->device);
		remember(WEIR_DUT_DEVICE, span->known, reading->device);
	}
	json_decref(span->latest);
	span->latest = json_incref(reading->device);
}

void weir_dut_span_free(struct weir_dut_span *span)
{
	json_decref(span->first);
	json_decref(span->known);
	json_decref(span->latest);
	json_decref(span->restarted);
	json_decref(span->all_in_doubt);
	*span = (struct weir_dut_span){0};
}

/* How far some counters rose in all. */
struct rise {
	bool is_given; /* any of them */
	uint64_t count;
};

static void add_rise(struct rise *rise, const json_t *old, const json_t *new, const char *counter)
{
	old = json_object_get(old, counter);
	new = json_object_get(new, counter);
	if (old == NULL || new == NULL)
		return;
	rise->is_given = true;
	rise->count += count_of(new) - count_of(old);
}

/* Ports and queues may have a poller each, and either can hang by itself. */
void weir_dut_span_expect_traffic(struct weir_dut_span *span)
{
	struct rise at_ports = {0}, at_queues = {0}, behind_queues = {0};
	const char *name, *number;
	json_t *port, *queue;

	json_object_foreach(list_of(span->latest, WEIR_DUT_PORT), name, port) {
		const json_t *old = json_object_get(list_of(span->first, WEIR_DUT_PORT), name);
		json_t *queues = list_of(port, WEIR_DUT_QUEUE);

		add_rise(&at_ports, old, port, "rx_frames");
		add_rise(&at_ports, old, port, "tx_frames");
		if (queues != NULL)
			add_rise(&behind_queues, old, port, "tx_frames");
		json_object_foreach(queues, number, queue)
			add_rise(&at_queues, json_object_get(list_of(old, WEIR_DUT_QUEUE), number),
				 queue, "tx_frames");
	}

	const bool are_ports_still = at_ports.is_given && at_ports.count == 0;
	const bool are_queues_still =
		at_queues.is_given && at_queues.count == 0 &&
		(!at_ports.is_given || behind_queues.count > MOST_UNQUEUED_FRAMES);

	if (span->all_in_doubt == NULL && (are_ports_still || are_queues_still))
		span->all_in_doubt = json_sprintf(
			"no %s of the device counted a frame: its counters are stale, or the "
			"traffic did not pass through it",
			are_ports_still ? "port" : "queue");
}

struct describer {
	const struct weir_dut_span *span;
	json_t *sums; /* by total; null once a term is unknown */
};

static void add_to_total(struct describer *d, const char *total, const json_t *term)
{
	const json_t *sum = json_object_get(d->sums, total);
	json_int_t next;
	const bool is_known =
		!json_is_null(sum) && !json_is_null(term) &&
		!__builtin_add_overflow(json_integer_value(sum), json_integer_value(term), &next);

	json_object_set_new(d->sums, total, is_known ? json_integer(next) : json_null());
}

static json_t *figure_of(struct describer *d, const struct weir_dut_figure *figure,
			 const json_t *old, json_t *new, bool restarted)
{
	if (figure->kind != WEIR_DUT_COUNTER)
		return json_incref(new) ?: json_null();
	if (old == NULL && new == NULL)
		return json_null();

	const uint64_t rise = count_of(new) - count_of(old);
	json_t *value = old == NULL || new == NULL || restarted || rise > INT64_MAX
				? json_null()
				: json_integer((json_int_t)rise);

	if (figure->total != NULL)
		add_to_total(d, figure->total, value);
	return value;
}

static json_t *describe(struct describer *d, enum weir_dut_part part, const json_t *old,
			const json_t *new, bool restarted);

/* Orders Ethernet4 before Ethernet12. */
static int by_name(const void *left, const void *right)
{
	return strverscmp(*(const char *const *)left, *(const char *const *)right);
}

/* The names that either list has, in order. */
static GPtrArray *names_in(json_t *old, json_t *new)
{
	GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
	const char *name;
	json_t *unused;

	json_object_foreach(new, name, unused)
		g_ptr_array_add(names, g_strdup(name));
	json_object_foreach(old, name, unused) {
		if (json_object_get(new, name) == NULL)
			g_ptr_array_add(names, g_strdup(name));
	}
	g_ptr_array_sort(names, by_name);
	return names;
}

/* A key that a path of `expect` can reach, and that the list does not have yet. To g_free(). */
static char *key_for(const json_t *list, const char *name)
{
	char *key = g_strcanon(g_strdup(name), PATH_CHARACTERS, '_');
	g_autofree char *plain = key;

	if (json_object_get(list, key) == NULL)
		return g_steal_pointer(&plain);
	for (size_t number = json_object_size(list);; number++) {
		key = g_strdup_printf("%s_%zu", plain, number);
		if (json_object_get(list, key) == NULL)
			return key;
		g_free(key);
	}
}

static void add_part(struct describer *d, json_t *list, enum weir_dut_part part, const char *name,
		     json_t *const sides[2], bool restarted)
{
	const json_t *new = json_object_get(sides[1], name);
	g_autofree char *key = key_for(list, name);

	if (weir_dut_parts[part].parent == WEIR_DUT_DEVICE)
		restarted |= json_object_get(d->span->restarted, name) != NULL;

	json_t *entry = describe(d, part, json_object_get(sides[0], name), new, restarted);

	json_object_set_new(list, key, entry);
	if (part != WEIR_DUT_BFD_SESSION)
		return;
	/* A device may remove a session that has gone down. */
	if (new == NULL)
		json_object_set_new(entry, "up", json_false());

	const json_t *up = json_object_get(entry, "up");
	json_auto_t *down = json_is_null(up) ? json_null() : json_integer(json_is_false(up));

	add_to_total(d, "bfd_down", down);
}

static json_t *describe_list(struct describer *d, enum weir_dut_part part, json_t *const sides[2],
			     bool restarted)
{
	g_autoptr(GPtrArray) names = names_in(sides[0], sides[1]);
	json_t *list = json_object();

	if (part == WEIR_DUT_PRIORITY) {
		for (char name[] = "0"; name[0] < '0' + WEIR_PRIORITIES; name[0]++)
			add_part(d, list, part, name, sides, restarted);
		return list;
	}
	for (unsigned int i = 0; i < names->len; i++)
		add_part(d, list, part, names->pdata[i], sides, restarted);
	return list;
}

static json_t *describe(struct describer *d, enum weir_dut_part part, const json_t *old,
			const json_t *new, bool restarted)
{
	json_t *entry = json_object();

	WEIR_DUT_FOR_EACH_FIGURE(figure, part) {
		if (!figure->is_internal)
			json_object_set_new(entry, figure->name,
					    figure_of(d, figure, json_object_get(old, figure->name),
						      json_object_get(new, figure->name),
						      restarted));
	}
	WEIR_DUT_FOR_EACH_CHILD(child, part) {
		json_t *const sides[] = {list_of(old, child), list_of(new, child)};

		json_object_set_new(entry, weir_dut_parts[child].list,
				    describe_list(d, child, sides, restarted));
	}
	return entry;
}

static json_t *list_doubts(const struct weir_dut_span *span)
{
	json_t *list = json_array(), *why;
	const char *name;

	if (span->all_in_doubt != NULL) {
		json_array_append(list, span->all_in_doubt);
		return list;
	}
	json_object_foreach(span->restarted, name, why) {
		if (json_array_size(list) < MAX_LISTED_DOUBTS)
			json_array_append(list, why);
	}
	return list;
}

json_t *weir_dut_span_figures(const struct weir_dut_span *span)
{
	struct describer d = {.span = span, .sums = json_object()};
	json_t *parts = describe(&d, WEIR_DUT_DEVICE, span->first, span->latest,
				 span->all_in_doubt != NULL);
	json_t *totals = json_object();
	json_t *figures = json_pack("{s:o, s:o}", "doubts", list_doubts(span), "totals", totals);

	for (enum weir_dut_part part = 0; part < WEIR_DUT_PARTS; part++) {
		WEIR_DUT_FOR_EACH_FIGURE(figure, part) {
			if (figure->total != NULL)
				json_object_set_new(totals, figure->total, json_null());
		}
	}
	json_object_set_new(totals, "bfd_down", json_null());
	json_object_update_new(totals, d.sums);
	json_object_update_new(figures, parts);
	return figures;
}
