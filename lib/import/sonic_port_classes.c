/* SPDX-License-Identifier: BSD-3-Clause */
/* The lab's classes, and what each wired port has of its own. */
#include "import/sonic.h"

/* The lab's defaults. A port must give them explicitly, to override a value of the lab's class. */
#define DEFAULT_WEIGHT 16
#define DEFAULT_ALPHA 0.125
#define USUAL_PRIORITY 3

/* A port can only turn PFC off, so a class is lossless in the lab if it is so on any wired port. */
void weir_sonic_choose_classes(struct weir_sonic *s)
{
	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++) {
		const struct weir_sonic_class *first = &s->wired[0]->qos.classes[p];

		s->classes[p] = *first;
		for (unsigned int i = 1;
		     first->used && !s->classes[p].lossless && i < s->wired_count; i++) {
			if (s->wired[i]->qos.classes[p].lossless)
				s->classes[p] = s->wired[i]->qos.classes[p];
		}
		/* A queue that only some ports' trimmed packets use needs a class too. */
		for (unsigned int i = 1; !s->classes[p].used && i < s->wired_count; i++) {
			if (s->wired[i]->qos.classes[p].takes_trimmed)
				s->classes[p] = s->wired[i]->qos.classes[p];
		}
		s->classes[p].dscps = first->dscps;
	}
}

const char *weir_sonic_class_name(const struct weir_sonic *s, unsigned int priority,
				  char name[WEIR_NAME_BYTES])
{
	const bool lossless = s->classes[priority].lossless;
	unsigned int roce = USUAL_PRIORITY;

	for (unsigned int p = 0; p < WEIR_PRIORITIES && !s->classes[roce].lossless; p++)
		roce = p;
	if (lossless && priority == roce)
		snprintf(name, WEIR_NAME_BYTES, "roce");
	else
		snprintf(name, WEIR_NAME_BYTES, "%s%u", lossless ? "lossless" : "lossy", priority);
	return name;
}

const struct weir_sonic_class *weir_sonic_class_at(const struct weir_sonic *s,
						   const struct weir_sonic_port *port,
						   unsigned int priority)
{
	const struct weir_sonic_class *own = &port->qos.classes[priority];

	return port->host != NULL && own->used && s->classes[priority].used ? own
									    : &s->classes[priority];
}

static json_t *size_or_auto(double bytes, bool is_given)
{
	return is_given ? json_integer((json_int_t)bytes) : json_string("auto");
}

static json_t *ecn_keys(const struct weir_sonic_class *class)
{
	if (class->kmax_bytes == 0)
		return json_pack("{s:b}", "enabled", false);
	return json_pack("{s:I, s:I, s:o}", "kmin", (json_int_t) class->kmin_bytes, "kmax",
			 (json_int_t) class->kmax_bytes, "pmax",
			 json_sprintf("%.0f%%", class->pmax_percent));
}

json_t *weir_sonic_trim_keys(const struct weir_sonic *s, const struct weir_sonic_class *class)
{
	const struct weir_sonic_trim *trim = &class->trim;
	char name[WEIR_NAME_BYTES];

	if (trim->size_bytes == 0)
		return json_pack("{s:b}", "enabled", false);
	return json_pack("{s:i, s:s, s:i}", "size", trim->size_bytes, "class",
			 weir_sonic_class_name(s, trim->priority, name), "dscp", trim->dscp);
}

/* Every key that a port may give a class. */
static json_t *class_keys(const struct weir_sonic *s, const struct weir_sonic_class *class)
{
	const struct weir_sonic_profile *buffer = &class->buffer;
	json_t *keys = json_pack(
		"{s:b, s:b, s:i, s:I, s:I, s:f, s:o, s:b, s:b}", "lossless", class->lossless,
		"strict", class->strict, "weight", (int)class->weight ?: DEFAULT_WEIGHT, "reserve",
		(json_int_t)weir_sonic_reserve_bytes(buffer, s->headroom_pool_bytes > 0), "limit",
		(json_int_t)buffer->limit_bytes, "alpha", buffer->alpha ?: DEFAULT_ALPHA, "ecn",
		ecn_keys(class), "watchdog", !class->unwatched, "estimated", buffer->estimated);

	json_object_set_new(keys, "trim", weir_sonic_trim_keys(s, class));
	if (class->lossless)
		json_object_update_new(
			keys, json_pack("{s:o, s:I, s:o}", "headroom",
					size_or_auto(buffer->xoff_bytes, buffer->xoff_bytes > 0),
					"xon", (json_int_t)buffer->xon_bytes, "xon_offset",
					size_or_auto(buffer->xon_offset_bytes,
						     buffer->xon_offset_bytes >= 0)));
	return keys;
}

json_t *weir_sonic_own_class_keys(const struct weir_sonic *s, const struct weir_sonic_port *port,
				  unsigned int priority)
{
	json_t *of_lab = class_keys(s, &s->classes[priority]), *value;
	json_t *own = class_keys(s, weir_sonic_class_at(s, port, priority));
	const char *key;

	json_object_foreach(of_lab, key, value) {
		if (json_equal(value, json_object_get(own, key)))
			json_object_del(own, key);
	}
	json_decref(of_lab);
	return own;
}
