/* SPDX-License-Identifier: BSD-3-Clause */
/* Packet trimming: SWITCH_TRIMMING says how, and each queue's buffer profile says whether. */
#include <string.h>

#include "import/sonic.h"

#define TABLE "SWITCH_TRIMMING"
#define GLOBAL "GLOBAL"
/* SAI's. Its default DSCP and queue are 0. */
#define DEFAULT_SIZE_BYTES 128

static bool trims(struct weir_sonic *s, const struct weir_sonic_port *port, unsigned int queue)
{
	char key[WEIR_SONIC_KEY_BYTES];
	const char *name = weir_sonic_follow(s, "BUFFER_QUEUE", weir_sonic_key(port, queue, key),
					     "profile", "BUFFER_PROFILE");
	const char *action = weir_sonic_text(s, "BUFFER_PROFILE", name, "packet_discard_action");

	if (action != NULL && strcasecmp(action, "trim") != 0 && strcasecmp(action, "drop") != 0)
		WEIR_SONIC_FAIL(
			s,
			"BUFFER_PROFILE|%s: packet_discard_action is \"%s\", and not drop or trim",
			name, action);
	return action != NULL && strcasecmp(action, "trim") == 0;
}

/* With "from-tc", each egress port's own map gives the DSCP. */
static unsigned int read_dscp(struct weir_sonic *s, const struct weir_sonic_port *port)
{
	if (!weir_sonic_is(s, TABLE, GLOBAL, "dscp_value", "from-tc"))
		return (unsigned int)weir_sonic_number(s, TABLE, GLOBAL, "dscp_value",
						       WEIR_SONIC_RANGE(0, WEIR_DSCPS - 1, 0));

	const char *map = weir_sonic_follow(s, "PORT_QOS_MAP", port->name, "tc_to_dscp_map",
					    "TC_TO_DSCP_MAP");
	char tc[16];

	snprintf(tc, sizeof(tc), "%.0f",
		 weir_sonic_number(s, TABLE, GLOBAL, "tc_value", WEIR_SONIC_RANGE(0, 255, 0)));
	if (weir_sonic_text(s, "TC_TO_DSCP_MAP", map, tc) == NULL)
		WEIR_SONIC_ASSUME(s,
				  "DSCP 0 for trimmed packets at %s, which has no tc_to_dscp_map "
				  "with traffic class %s",
				  port->name, tc);
	return (unsigned int)weir_sonic_number(s, "TC_TO_DSCP_MAP", map, tc,
					       WEIR_SONIC_RANGE(0, WEIR_DSCPS - 1, 0));
}

/* The class whose queue sends trimmed packets, or NULL. A "dynamic" one follows from their DSCP. */
static struct weir_sonic_class *read_queue(struct weir_sonic *s, struct weir_sonic_qos *qos,
					   unsigned int dscp)
{
	if (!weir_sonic_is(s, TABLE, GLOBAL, "queue_index", "dynamic"))
		return weir_sonic_class_of(
			qos, (unsigned int)weir_sonic_number(s, TABLE, GLOBAL, "queue_index",
							     WEIR_SONIC_RANGE(0, 255, 0)));
	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++) {
		if ((qos->classes[p].dscps >> dscp & 1) != 0)
			return &qos->classes[p];
	}
	return &qos->classes[0];
}

/* Why the lab cannot have the trimming of this class, or NULL. */
static const char *obstacle(const struct weir_sonic_qos *qos, unsigned int priority,
			    const struct weir_sonic_class *target, unsigned int dscp)
{
	const struct weir_sonic_class *class = &qos->classes[priority];

	if (class->lossless)
		return "it is lossless";
	if (target == NULL)
		return "no priority has the queue of its trimmed packets";
	if (target == class)
		return "its trimmed packets would join the same queue";
	if (target->lossless)
		return "its trimmed packets would join a lossless queue";
	if (class->dscps != 0 && dscp == weir_sonic_first_dscp(class->dscps, priority))
		return "its trimmed packets would keep their DSCP";
	return NULL;
}

static void note_exemptions(struct weir_sonic *s)
{
	const char *name;
	json_t *rule;

	json_object_foreach(json_object_get(s->db, "ACL_RULE"), name, rule) {
		const char *action = json_string_value(json_object_get(rule, "PACKET_ACTION"));

		if (action != NULL && strcasecmp(action, "DISABLE_TRIM") == 0)
			WEIR_SONIC_WARN(s,
					"ACL_RULE|%s exempts some packets from trimming, and the "
					"lab trims them all",
					name);
	}
}

static void read_class(struct weir_sonic *s, struct weir_sonic_port *port, unsigned int priority)
{
	struct weir_sonic_class *class = &port->qos.classes[priority];
	const unsigned int dscp = read_dscp(s, port);
	struct weir_sonic_class *target = read_queue(s, &port->qos, dscp);
	const char *why = obstacle(&port->qos, priority, target, dscp);

	if (json_object_get(s->db, TABLE) == NULL)
		WEIR_SONIC_ASSUME(s, "without " TABLE ", SAI's defaults: %d bytes, DSCP 0, queue 0",
				  DEFAULT_SIZE_BYTES);
	if (why != NULL) {
		WEIR_SONIC_LEAVE_OUT(s, "the trimming of queue %u: %s", class->queue, why);
		return;
	}
	class->trim = (struct weir_sonic_trim){
		.size_bytes = (unsigned int)weir_sonic_number(s, TABLE, GLOBAL, "size",
							      WEIR_SONIC_RANGE(WEIR_MIN_FRAME_BYTES,
									       WEIR_MAX_FRAME_BYTES,
									       DEFAULT_SIZE_BYTES)),
		.priority = (unsigned int)(target - port->qos.classes),
		.dscp = dscp,
	};
	target->takes_trimmed = true;
	note_exemptions(s);
}

void weir_sonic_read_trimming(struct weir_sonic *s, struct weir_sonic_port *port)
{
	struct weir_sonic_class *classes = port->qos.classes;

	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++) {
		if (classes[p].used && trims(s, port, classes[p].queue))
			read_class(s, port, p);
	}
	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++)
		classes[p].used |= classes[p].takes_trimmed;
}
