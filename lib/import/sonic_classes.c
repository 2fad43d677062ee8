/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A port's maps, schedulers, WRED and watchdog. SONiC has traffic classes, queues, priority groups
 * and PFC priorities where weir has one class: a queue, named by the priority that pauses it.
 */
#include <math.h>
#include <string.h>

#include "base/macros.h"
#include "import/sonic.h"

#define USUAL_LOSSLESS (1 << 3 | 1 << 4)
#define MAX_TIME_MS 1e9

struct maps {
	const char *dscp_to_tc;
	const char *pcp_to_tc;
	const char *tc_to_queue;
	const char *tc_to_group;
	const char *priority_to_queue;
};

static const char *find_map(struct weir_sonic *s, const struct weir_sonic_port *port,
			    const char *field, const char *table)
{
	if (json_object_get(s->db, "PORT_QOS_MAP") != NULL)
		return weir_sonic_follow(s, "PORT_QOS_MAP", port->name, field, table);

	const char *name = weir_sonic_only_key(s, table);

	if (name != NULL)
		WEIR_SONIC_ASSUME(s, "without a PORT_QOS_MAP, ports use %s|%s", table, name);
	return name;
}

/* Looks a number up in a map. It is unchanged if there is no map, and 0 if the map lacks it. */
static unsigned int map(struct weir_sonic *s, const char *table, const char *name,
			unsigned int from)
{
	char field[16];

	snprintf(field, sizeof(field), "%u", from);
	return (unsigned int)weir_sonic_number(s, table, name, field,
					       WEIR_SONIC_RANGE(0, 255, name != NULL ? 0 : from));
}

static unsigned int read_priorities(struct weir_sonic *s, const struct weir_sonic_port *port,
				    const char *field, unsigned int absent)
{
	const char *text = weir_sonic_text(s, "PORT_QOS_MAP", port->name, field);
	uint64_t mask = absent;

	if (text != NULL && (!weir_sonic_parse_set(text, &mask) || mask > UINT8_MAX))
		WEIR_SONIC_FAIL(s, "PORT_QOS_MAP|%s: %s is \"%s\", and not priorities like 3,4",
				port->name, field, text);
	return mask & UINT8_MAX;
}

/* A buffer fragment tells only by its profiles which priorities are lossless. */
static unsigned int find_lossless(struct weir_sonic *s, const struct weir_sonic_port *port)
{
	unsigned int mask = 0;

	if (json_object_get(s->db, "PORT_QOS_MAP") != NULL)
		return read_priorities(s, port, "pfc_enable", 0);
	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++) {
		char key[WEIR_SONIC_KEY_BYTES];
		const char *name =
			weir_sonic_text(s, "BUFFER_PG", weir_sonic_key(port, p, key), "profile");

		if (name != NULL && (strcmp(name, "NULL") == 0 ||
				     weir_sonic_text(s, "BUFFER_PROFILE", name, "xoff") != NULL))
			mask |= 1 << p;
	}
	WEIR_SONIC_ASSUME(s, "without a PORT_QOS_MAP, %s",
			  mask != 0 ? "PFC is on where BUFFER_PG is lossless"
				    : "PFC is on for priorities 3 and 4, as is usual in SONiC");
	return mask ?: USUAL_LOSSLESS;
}

struct weir_sonic_class *weir_sonic_class_of(struct weir_sonic_qos *qos, unsigned int queue)
{
	struct weir_sonic_class *found = NULL;

	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++) {
		struct weir_sonic_class *class = &qos->classes[p];

		if (class->queue == queue && class->lossless)
			return class;
		if (class->queue == queue && (found == NULL || p == queue))
			found = class;
	}
	return found;
}

/* Finds the class whose queue a SONiC traffic class uses, and marks it as used. */
static struct weir_sonic_class *place(struct weir_sonic *s, struct weir_sonic_qos *qos,
				      const struct maps *maps, unsigned int tc)
{
	const unsigned int queue = map(s, "TC_TO_QUEUE_MAP", maps->tc_to_queue, tc);
	const unsigned int group = map(s, "TC_TO_PRIORITY_GROUP_MAP", maps->tc_to_group, tc);
	struct weir_sonic_class *class = weir_sonic_class_of(qos, queue);

	if (class == NULL) {
		WEIR_SONIC_LEAVE_OUT(
			s, "queue %u, which no priority has: its traffic is in priority 0", queue);
		return &qos->classes[0];
	}
	if (!class->used)
		class->group = group;
	class->used = true;
	if (class->lossless ? group != class - qos->classes
			    : group < WEIR_PRIORITIES && qos->classes[group].lossless)
		WEIR_SONIC_LEAVE_OUT(
			s,
			"traffic class %u enters priority group %u but leaves by the queue of "
			"priority %d; the lab has it in that priority throughout",
			tc, group, (int)(class - qos->classes));
	return class;
}

static void classify(struct weir_sonic *s, struct weir_sonic_qos *qos, const struct maps *maps)
{
	qos->trusts_pcp = maps->dscp_to_tc == NULL && maps->pcp_to_tc != NULL;
	for (unsigned int pcp = 0; qos->trusts_pcp && pcp < WEIR_PRIORITIES; pcp++) {
		const struct weir_sonic_class *class =
			place(s, qos, maps, map(s, "DOT1P_TO_TC_MAP", maps->pcp_to_tc, pcp));

		qos->classes[pcp].pcp_remapped = class != &qos->classes[pcp];
		if (qos->classes[pcp].pcp_remapped)
			WEIR_SONIC_LEAVE_OUT(s,
					     "PCP %u going to priority %d: in weir a PCP is its "
					     "priority, so qualify does not send it",
					     pcp, (int)(class - qos->classes));
	}
	for (unsigned int dscp = 0; maps->dscp_to_tc != NULL && dscp < WEIR_DSCPS; dscp++)
		place(s, qos, maps, map(s, "DSCP_TO_TC_MAP", maps->dscp_to_tc, dscp))->dscps |=
			UINT64_C(1) << dscp;
	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++) {
		struct weir_sonic_class *class = &qos->classes[p];

		if (class->lossless && maps->dscp_to_tc == NULL && !qos->trusts_pcp) {
			class->dscps = UINT64_C(1) << p;
			WEIR_SONIC_ASSUME(s, "without a DSCP map, a lossless priority has the DSCP "
					     "of its number, and the rest go to 0");
		} else if (class->lossless && !class->used) {
			WEIR_SONIC_LEAVE_OUT(s, "PFC on priority %u, which no traffic maps to", p);
			class->lossless = false;
		}
		class->used |= class->lossless || p == 0;
	}
}

static void read_scheduler(struct weir_sonic *s, struct weir_sonic_class *class, const char *key)
{
	const char *name = weir_sonic_follow(s, "QUEUE", key, "scheduler", "SCHEDULER");
	const char *type = weir_sonic_text(s, "SCHEDULER", name, "type");

	if (name == NULL) {
		WEIR_SONIC_ASSUME(s, "weir's default weight for queues with no scheduler");
		return;
	}
	class->strict = weir_sonic_is(s, "SCHEDULER", name, "type", "STRICT");
	if (class->strict)
		return;
	if (type != NULL && strcasecmp(type, "DWRR") != 0 && strcasecmp(type, "WRR") != 0)
		WEIR_SONIC_FAIL(s, "SCHEDULER|%s: type is \"%s\", and not DWRR, WRR or STRICT",
				name, type);
	else if (type == NULL || strcasecmp(type, "WRR") == 0)
		WEIR_SONIC_ASSUME(s, "SCHEDULER|%s is DWRR, which shares bytes", name);
	class->weight =
		weir_sonic_number(s, "SCHEDULER", name, "weight", WEIR_SONIC_RANGE(1, 100, 1));
}

/* Traffic is green unless a policer colours it. */
static void read_wred(struct weir_sonic *s, struct weir_sonic_class *class, const char *key)
{
	static const char table[] = "WRED_PROFILE";
	const char *name = weir_sonic_follow(s, "QUEUE", key, "wred_profile", table);
	const char *ecn = weir_sonic_text(s, table, name, "ecn") ?: "ecn_none";

	if (name == NULL)
		return;
	if (strcasecmp(ecn, "ecn_all") != 0 && strcasestr(ecn, "ecn_green") == NULL) {
		WEIR_SONIC_LEAVE_OUT(
			s, "%s|%s, whose %s marks no green traffic: weir has no WRED without ECN",
			table, name, ecn);
		return;
	}
	/* SAI's default is false, and SONiC sets the attribute only if the field is there. */
	if (!weir_sonic_is(s, table, name, "wred_green_enable", "true")) {
		WEIR_SONIC_WARN(s,
				"%s|%s has %s, but wred_green_enable is not true, so its queues "
				"have no ecn in the lab; if the switch is to mark, set that field",
				table, name, ecn);
		return;
	}
	class->kmin_bytes =
		weir_sonic_number(s, table, name, "green_min_threshold", WEIR_SONIC_SIZE(0));
	class->kmax_bytes =
		weir_sonic_number(s, table, name, "green_max_threshold", WEIR_SONIC_SIZE(0));
	class->pmax_percent = weir_sonic_number(s, table, name, "green_drop_probability",
						WEIR_SONIC_RANGE(0, 100, 100));
	if (class->kmax_bytes == 0)
		WEIR_SONIC_LEAVE_OUT(s, "%s|%s, which has no green_max_threshold", table, name);
	else if (class->kmax_bytes < class->kmin_bytes)
		WEIR_SONIC_FAIL(s, "%s|%s: green_max_threshold is below green_min_threshold", table,
				name);
}

static void read_buffer(struct weir_sonic *s, const struct weir_sonic_port *port,
			struct weir_sonic_class *class, const char *key)
{
	const char *name = weir_sonic_follow(s, "BUFFER_QUEUE", key, "profile", "BUFFER_PROFILE");

	if (json_object_get(s->db, "BUFFER_PROFILE") != NULL)
		WEIR_SONIC_LEAVE_OUT(s, "ingress limits of lossy traffic, and egress limits of "
					"lossless traffic: weir counts a frame once");
	/* The note above covers a lossy group's profile, so mark that as read. */
	weir_sonic_text(s, "BUFFER_PG", key, "profile");
	if (class->lossless)
		class->buffer = weir_sonic_lossless_profile(s, port, class->group);
	else if (name != NULL)
		class->buffer = weir_sonic_read_profile(s, name);
	else
		WEIR_SONIC_ASSUME(s, "weir's default alpha for lossy queues with no profile");
	class->buffer.estimated |= !class->lossless && name == NULL;
}

static void read_watchdog(struct weir_sonic *s, struct weir_sonic_port *port, unsigned int lossless)
{
	static const char *const actions[] = {"drop", "forward", "alert"};
	const char *action = weir_sonic_text(s, "PFC_WD", port->name, "action") ?: "drop";
	struct weir_sonic_qos *qos = &port->qos;
	const unsigned int watched =
		read_priorities(s, port, "pfcwd_sw_enable", lossless) & lossless;
	double usual_ms = 0;

	if (weir_sonic_is(s, "DEVICE_METADATA", "localhost", "default_pfcwd_status", "enable") &&
	    json_object_get(s->db, "PFC_WD") == NULL) {
		usual_ms = 200 * ceil(s->port_count / 32.0);
		WEIR_SONIC_ASSUME(s, "SONiC's default watchdog, by default_pfcwd_status");
	}
	qos->detect_ms = weir_sonic_number(s, "PFC_WD", port->name, "detection_time",
					   WEIR_SONIC_RANGE(1, MAX_TIME_MS, usual_ms));
	qos->restore_ms = weir_sonic_number(s, "PFC_WD", port->name, "restoration_time",
					    WEIR_SONIC_RANGE(1, MAX_TIME_MS, usual_ms));
	if (qos->detect_ms == 0 || watched == 0) {
		WEIR_SONIC_ASSUME(s, "no watchdog where PFC_WD or pfcwd_sw_enable sets none");
		return;
	}
	for (size_t i = 0; i < WEIR_DIM(actions); i++) {
		if (strcasecmp(action, actions[i]) == 0)
			qos->action = actions[i];
	}
	if (qos->action == NULL)
		WEIR_SONIC_FAIL(s, "PFC_WD|%s: action is \"%s\", and not drop, forward or alert",
				port->name, action);
	if (qos->restore_ms == 0) {
		qos->restore_ms = 2 * qos->detect_ms;
		WEIR_SONIC_ASSUME(s, "a restoration_time of twice the detection_time");
	}
	WEIR_FOR_EACH_BIT(p, lossless & ~watched)
		qos->classes[p].unwatched = qos->classes[p].lossless;
}

void weir_sonic_read_qos(struct weir_sonic *s, struct weir_sonic_port *port)
{
	const unsigned int lossless = find_lossless(s, port);
	struct weir_sonic_qos *qos = &port->qos;
	struct maps maps = {
		.dscp_to_tc = find_map(s, port, "dscp_to_tc_map", "DSCP_TO_TC_MAP"),
		.pcp_to_tc = find_map(s, port, "dot1p_to_tc_map", "DOT1P_TO_TC_MAP"),
		.tc_to_queue = find_map(s, port, "tc_to_queue_map", "TC_TO_QUEUE_MAP"),
		.tc_to_group = find_map(s, port, "tc_to_pg_map", "TC_TO_PRIORITY_GROUP_MAP"),
		.priority_to_queue =
			find_map(s, port, "pfc_to_queue_map", "MAP_PFC_PRIORITY_TO_QUEUE"),
	};

	if (maps.dscp_to_tc == NULL && maps.pcp_to_tc == NULL)
		maps.dscp_to_tc = weir_sonic_follow(s, "PORT_QOS_MAP", "global", "dscp_to_tc_map",
						    "DSCP_TO_TC_MAP");
	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++) {
		const char field[] = {(char)('0' + p), '\0'};

		/* Mark these as read: entries that no traffic uses need no note. */
		map(s, "TC_TO_QUEUE_MAP", maps.tc_to_queue, p);
		map(s, "TC_TO_PRIORITY_GROUP_MAP", maps.tc_to_group, p);
		qos->classes[p] = (struct weir_sonic_class){
			.queue = (unsigned int)weir_sonic_number(s, "MAP_PFC_PRIORITY_TO_QUEUE",
								 maps.priority_to_queue, field,
								 WEIR_SONIC_RANGE(0, 255, p)),
			.group = p,
			.lossless = (lossless >> p & 1) != 0,
		};
	}
	classify(s, qos, &maps);
	weir_sonic_read_trimming(s, port);
	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++) {
		struct weir_sonic_class *class = &qos->classes[p];
		char key[WEIR_SONIC_KEY_BYTES];

		weir_sonic_key(port, class->queue, key);
		if (class->used) {
			read_scheduler(s, class, key);
			read_wred(s, class, key);
			read_buffer(s, port, class, key);
		} else if (json_object_get(json_object_get(s->db, "QUEUE"), key) != NULL ||
			   json_object_get(json_object_get(s->db, "BUFFER_QUEUE"), key) != NULL) {
			WEIR_SONIC_LEAVE_OUT(s, "queue %u, which no traffic maps to", class->queue);
		}
	}
	read_watchdog(s, port, lossless);
	if (lossless == 0)
		WEIR_SONIC_WARN(s, "%s has PFC on no priority", port->name);
}

static bool same_buffer(const struct weir_sonic_profile *a, const struct weir_sonic_profile *b)
{
	return a->size_bytes == b->size_bytes && a->xon_bytes == b->xon_bytes &&
	       a->xoff_bytes == b->xoff_bytes && a->xon_offset_bytes == b->xon_offset_bytes &&
	       a->alpha == b->alpha && a->limit_bytes == b->limit_bytes &&
	       a->pool_bytes == b->pool_bytes && a->estimated == b->estimated;
}

unsigned int weir_sonic_qos_differences(const struct weir_sonic_qos *a,
					const struct weir_sonic_qos *b)
{
	unsigned int mask = (a->action != b->action || a->detect_ms != b->detect_ms ||
			     a->restore_ms != b->restore_ms)
			    << WEIR_SONIC_WATCHDOG;

	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++) {
		const struct weir_sonic_class *x = &a->classes[p], *y = &b->classes[p];

		mask |= (x->lossless != y->lossless || x->unwatched != y->unwatched)
			<< WEIR_SONIC_CLASSES;
		mask |= (x->dscps != y->dscps || x->pcp_remapped != y->pcp_remapped)
			<< WEIR_SONIC_MAP;
		if (!x->used || !y->used)
			continue;
		mask |= (x->strict != y->strict || x->weight != y->weight) << WEIR_SONIC_CLASSES;
		mask |= (x->kmin_bytes != y->kmin_bytes || x->kmax_bytes != y->kmax_bytes ||
			 x->pmax_percent != y->pmax_percent)
			<< WEIR_SONIC_CLASSES;
		mask |= (memcmp(&x->trim, &y->trim, sizeof(x->trim)) != 0) << WEIR_SONIC_CLASSES;
		mask |= !same_buffer(&x->buffer, &y->buffer) << WEIR_SONIC_CLASSES;
	}
	return mask;
}
