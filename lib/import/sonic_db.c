/* SPDX-License-Identifier: BSD-3-Clause */
/* SONiC's tables in one form, whatever the age of the files, and a record of what was read. */
#include <ctype.h>
#include <glib.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "import/sonic.h"
#include "text/escape.h"

#define KEY_BYTES 4096
#define MAX_ENTRIES (1 << 18)
#define MAX_LISTED 64

/* Tables with keys like "Ethernet0,Ethernet4|3-4", and tables whose keys are only the ports. */
static const char *const indexed_tables[] = {"BUFFER_PG", "BUFFER_QUEUE", "QUEUE", NULL};
static const char *const port_tables[] = {"PORT_QOS_MAP", "PFC_WD",
					  "BUFFER_PORT_INGRESS_PROFILE_LIST",
					  "BUFFER_PORT_EGRESS_PROFILE_LIST", NULL};

/* Tables whose entries have an effect only if another table refers to them. */
static const char *const named_tables[] = {"BUFFER_POOL",
					   "BUFFER_PROFILE",
					   "WRED_PROFILE",
					   "SCHEDULER",
					   "DSCP_TO_TC_MAP",
					   "DOT1P_TO_TC_MAP",
					   "TC_TO_QUEUE_MAP",
					   "TC_TO_PRIORITY_GROUP_MAP",
					   "MAP_PFC_PRIORITY_TO_QUEUE",
					   NULL};

static json_t *child_of(json_t *object, const char *key)
{
	if (json_object_get(object, key) == NULL)
		json_object_set_new(object, key, json_object());
	return json_object_get(object, key);
}

/* A list becomes "a,b", and "[TABLE|name]" becomes "name". */
static void put_plain(GString *out, const json_t *value)
{
	const char *text = json_string_value(value);
	json_t *item;
	size_t index;

	json_array_foreach(value, index, item) {
		g_string_append(out, index > 0 ? "," : "");
		put_plain(out, item);
	}
	if (json_is_number(value))
		g_string_append_printf(out, "%.15g", json_number_value(value));
	else if (json_is_boolean(value))
		g_string_append(out, json_is_true(value) ? "true" : "false");
	else if (json_is_null(value))
		g_string_append(out, "NULL");
	while (text != NULL && *text != '\0') {
		text += strspn(text, " \t");

		size_t length = strcspn(text, ",");
		const char *next = text + length, *bar = memchr(text, '|', length);

		while (length > 0 && isblank((unsigned char)text[length - 1]))
			length--;
		if (text[0] == '[' && bar != NULL && text[length - 1] == ']')
			g_string_append_len(out, bar + 1, text + length - bar - 2);
		else if (length != 2 || strncmp(text, "[]", 2) != 0)
			g_string_append_len(out, text, (gssize)length);
		g_string_append(out, *next == ',' ? "," : "");
		text = next + (*next == ',');
	}
}

static void add_entry(struct weir_sonic *s, const char *table, const char *key, json_t *fields)
{
	json_t *entries = child_of(s->db, table), *entry = child_of(entries, key), *value;
	const char *field;

	if (json_object_size(entries) > MAX_ENTRIES)
		WEIR_SONIC_FAIL(s, "%s has more than %d entries", table, MAX_ENTRIES);
	json_object_foreach(fields, field, value) {
		const char *old = json_string_value(json_object_get(entry, field));
		GString *text = g_string_new("");

		put_plain(text, value);
		if (old != NULL && strcmp(old, text->str) != 0)
			WEIR_SONIC_ASSUME(s, "where %s is given twice in %s, the later one is used",
					  field, table);
		/* Redis has no empty entries, so SONiC gives them this field. */
		if (strcmp(field, "NULL") != 0)
			json_object_set_new(entry, field, json_string(text->str));
		g_string_free(text, true);
	}
}

bool weir_sonic_parse_set(const char *text, uint64_t *mask)
{
	*mask = 0;
	while (*text != '\0') {
		char *end;
		const unsigned long first = strtoul(text, &end, 10);
		const unsigned long last = *end == '-' ? strtoul(end + 1, &end, 10) : first;

		if (!isdigit((unsigned char)*text) || last < first || last > 63 ||
		    (*end != ',' && *end != '\0'))
			return false;
		*mask |= (UINT64_MAX >> (63 - last)) & (UINT64_MAX << first);
		text = end + (*end == ',');
	}
	return true;
}

/* "Ethernet0,Ethernet4|3-4" is four entries. A chassis puts its card and chip before the port. */
static void add_port_entries(struct weir_sonic *s, const char *table, bool indexed, const char *key,
			     json_t *fields)
{
	char *copy = g_strdup(key), *rest;
	char *bar = strrchr(copy, '|');
	uint64_t indexes = 0;

	if (indexed && (bar == NULL || !weir_sonic_parse_set(bar + 1, &indexes))) {
		WEIR_SONIC_FAIL(s, "the key \"%s\" of %s is not like Ethernet0|3-4", key, table);
		g_free(copy);
		return;
	}
	if (indexed)
		*bar = '\0';
	bar = strrchr(copy, '|');
	for (const char *port = strtok_r(bar != NULL ? bar + 1 : copy, ", ", &rest);
	     port != NULL && s->status == 0; port = strtok_r(NULL, ", ", &rest)) {
		char one[KEY_BYTES];

		if (!indexed)
			add_entry(s, table, port, fields);
		WEIR_FOR_EACH_BIT(index, indexes & UINT8_MAX) {
			snprintf(one, sizeof(one), "%s|%u", port, index);
			add_entry(s, table, one, fields);
		}
	}
	if (indexes > UINT8_MAX)
		WEIR_SONIC_LEAVE_OUT(s, "indexes above 7 in %s", table);
	g_free(copy);
}

static void add_keyed(struct weir_sonic *s, const char *table, const char *key, json_t *fields)
{
	const bool indexed = g_strv_contains(indexed_tables, table);

	if (!json_is_object(fields)) {
		child_of(s->db, table);
		WEIR_SONIC_LEAVE_OUT(s, "%s|%s, which is not an object", table, key);
	} else if (indexed || g_strv_contains(port_tables, table)) {
		add_port_entries(s, table, indexed, key, fields);
	} else {
		add_entry(s, table, key, fields);
	}
}

static void add_tables(struct weir_sonic *s, json_t *root)
{
	const char *name, *key;
	json_t *entries, *fields;

	json_object_foreach(root, name, entries) {
		if (s->status < 0)
			return;

		const char *bar = strchr(name, '|');
		g_autofree char *table = g_strndup(name, strcspn(name, "|"));

		if (bar != NULL) { /* as sonic-db-dump has it */
			add_keyed(s, table, bar + 1, json_object_get(entries, "value") ?: entries);
		} else if (!json_is_object(entries)) {
			WEIR_SONIC_LEAVE_OUT(s, "%s, which is not a table", table);
		} else {
			json_object_foreach(entries, key, fields)
				add_keyed(s, table, key, fields);
		}
	}
}

void weir_sonic_add_json(struct weir_sonic *s, const char *text)
{
	json_error_t error;
	json_t *root = json_loads(text, JSON_DECODE_INT_AS_REAL | JSON_REJECT_DUPLICATES, &error);

	if (root == NULL && json_error_code(&error) == json_error_duplicate_key) {
		WEIR_SONIC_ASSUME(s, "a key is repeated in line %d; the later one is used",
				  error.line);
		root = json_loads(text, JSON_DECODE_INT_AS_REAL, &error);
	}
	if (root == NULL)
		WEIR_SONIC_FAIL(s, "line %d: this is not JSON: %s%s", error.line, error.text,
				strstr(text, "{%") != NULL ? "; render a template first" : "");
	else if (!json_is_object(root))
		WEIR_SONIC_FAIL(s, "this is a list, and a config_db is an object of tables");
	add_tables(s, root);
	json_decref(root);
}

/* Returns whether this table, key or field has been read. With `now`, it also marks it as read. */
static bool mark(struct weir_sonic *s, const char *table, char sign, const char *name, bool now)
{
	char text[KEY_BYTES];

	snprintf(text, sizeof(text), "%s%c%s", table, sign, name);
	weir_text_escape_in_place(text, sizeof(text));

	const bool before = json_object_get(s->read, text) != NULL;

	if (now && !before && !s->quiet)
		json_object_set_new(s->read, text, json_true());
	return before;
}

json_t *weir_sonic_table(struct weir_sonic *s, const char *table)
{
	mark(s, table, '\0', "", true);
	return json_object_get(s->db, table);
}

const char *weir_sonic_only_key(struct weir_sonic *s, const char *table)
{
	return json_object_iter_key(json_object_iter(json_object_get(s->db, table)));
}

const char *weir_sonic_text(struct weir_sonic *s, const char *table, const char *key,
			    const char *field)
{
	const json_t *entry = json_object_get(json_object_get(s->db, table), key);

	if (entry == NULL)
		return NULL;
	weir_sonic_table(s, table);
	mark(s, table, '|', key, true);
	mark(s, table, '.', field, true);
	return json_string_value(json_object_get(entry, field));
}

bool weir_sonic_is(struct weir_sonic *s, const char *table, const char *key, const char *field,
		   const char *value)
{
	return strcasecmp(weir_sonic_text(s, table, key, field) ?: "", value) == 0;
}

double weir_sonic_number(struct weir_sonic *s, const char *table, const char *key,
			 const char *field, struct weir_sonic_range range)
{
	const char *text = weir_sonic_text(s, table, key, field);
	double value;

	if (text == NULL || text[0] == '\0' || strcmp(text, "NULL") == 0)
		return range.absent;
	if (weir_import_number(text, &value) && value >= range.low && value <= range.high &&
	    (value == floor(value) || strcmp(table, "ASIC_TABLE") == 0))
		return value;
	WEIR_SONIC_FAIL(s, "%s|%s: %s is \"%s\", and must be a whole number from %.0f to %.0f",
			table, key, field, text, range.low, range.high);
	return range.absent;
}

const char *weir_sonic_follow(struct weir_sonic *s, const char *table, const char *key,
			      const char *field, const char *target)
{
	const char *name = weir_sonic_text(s, table, key, field);

	if (name == NULL || name[0] == '\0' || strcmp(name, "NULL") == 0)
		return NULL;
	if (json_object_get(json_object_get(s->db, target), name) != NULL)
		return name;
	WEIR_SONIC_WARN(s, "%s names %s|%s, which no file holds, so the lab lacks it", table,
			target, name);
	return NULL;
}

const char *weir_sonic_key(const struct weir_sonic_port *port, unsigned int index,
			   char key[WEIR_SONIC_KEY_BYTES])
{
	snprintf(key, WEIR_SONIC_KEY_BYTES, "%s|%u", port->name, index);
	return key;
}

void weir_sonic_note_names(struct weir_sonic *s, json_t *names, const char *format, ...)
{
	GString *note = g_string_new("");
	size_t count = 0;
	const char *name;
	json_t *unused;
	va_list args;

	va_start(args, format);
	g_string_append_vprintf(note, format, args);
	va_end(args);
	json_object_foreach(names, name, unused) {
		if (count++ < MAX_LISTED)
			g_string_append_printf(note, "%s%.*s", count == 1 ? ": " : ", ",
					       WEIR_NAME_BYTES, name);
	}
	if (count > MAX_LISTED)
		g_string_append_printf(note, " and %zu more", count - MAX_LISTED);
	if (count > 0)
		WEIR_SONIC_NOTE(s, "%s", note->str);
	g_string_free(note, true);
	json_decref(names);
}

static void note_unread_of(struct weir_sonic *s, const char *table, json_t *entries)
{
	const bool named = g_strv_contains(named_tables, table);
	json_t *keys = json_object(), *fields = json_object(), *entry, *unused;
	const char *key, *field;

	json_object_foreach(entries, key, entry) {
		if (named && !mark(s, table, '|', key, false)) {
			json_object_set_new(keys, key, json_null());
			continue;
		}
		json_object_foreach(entry, field, unused) {
			if (!mark(s, table, '.', field, false))
				json_object_set_new(fields, field, json_null());
		}
	}
	weir_sonic_note_names(s, keys, WEIR_LEFT_OUT "entries of %s that no class uses", table);
	weir_sonic_note_names(s, fields, WEIR_LEFT_OUT "fields of %s", table);
}

void weir_sonic_note_unread(struct weir_sonic *s)
{
	json_t *tables = json_object(), *entries;
	const char *table;

	json_object_foreach(s->db, table, entries) {
		if (mark(s, table, '\0', "", false))
			note_unread_of(s, table, entries);
		else
			json_object_set_new(tables, table, json_null());
	}
	weir_sonic_note_names(s, tables, WEIR_LEFT_OUT "the tables");
}
