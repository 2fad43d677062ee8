/* SPDX-License-Identifier: BSD-3-Clause */
/* A lab's `classes`, the map from DSCP to priority that they make, and each port's own classes. */
#include "base/array.h"
#include "base/macros.h"
#include "reader/lab_reader.h"
#include "reader/names.h"

#define KEY(key, kind, field) WEIR_KEY(key, kind, struct weir_ecn_spec, field)
static const struct weir_key ecn_keys[] = {
	{KEY("enabled", BOOL, enabled)},
	{KEY("kmin", SIZE, kmin_bytes), .max = WEIR_MAX_BUFFER_BYTES},
	{KEY("kmax", SIZE, kmax_bytes), .max = WEIR_MAX_BUFFER_BYTES},
	{KEY("pmax", REAL, pmax), .high = 1},
	{0},
};
#undef KEY

#define KEY(key, kind, field) WEIR_KEY(key, kind, struct weir_class_spec, field)
/* These say which frames are in a class, and so only the lab has them. */
static const struct weir_key identity_keys[] = {
	{.name = "priority", .required = true},
	{.name = "dscp"},
	{.name = "virtual_channels"},
	{0},
};

/* These apply to any port. */
static const struct weir_key queue_keys[] = {
	{KEY("lossless", BOOL, lossless), .preset = "false"},
	{KEY("strict", BOOL, strict), .preset = "false", .changeable = true},
	{KEY("weight", INTEGER, weight), .preset = "16", .min = 1, .max = 100, .changeable = true},
	{KEY("flow_control", CHOICE, flow_control), .preset = "pfc",
	 .choices = WEIR_CHOICES("pfc", "credit")},
	{KEY("credit", SIZE, credit_bytes), .preset = "auto", .word = "auto",
	 .max = WEIR_MAX_BUFFER_BYTES},
	{0},
};

/* These apply to a port of a switch. */
static const struct weir_key buffer_keys[] = {
	{KEY("reserve", SIZE, reserve_bytes), .preset = "0", .max = WEIR_MAX_BUFFER_BYTES,
	 .switch_decides = true},
	{KEY("alpha", REAL, alpha), .low = 1 / WEIR_MAX_ALPHA, .high = WEIR_MAX_ALPHA,
	 .changeable = true, .switch_decides = true},
	{KEY("limit", SIZE, limit_bytes), .preset = "0", .max = WEIR_MAX_BUFFER_BYTES,
	 .changeable = true, .switch_decides = true},
	{KEY("headroom", SIZE, headroom_bytes), .preset = "auto", .word = "auto",
	 .max = WEIR_MAX_BUFFER_BYTES, .switch_decides = true},
	{KEY("xon", SIZE, xon_bytes), .preset = "0", .max = WEIR_MAX_BUFFER_BYTES,
	 .changeable = true, .switch_decides = true},
	{KEY("xon_offset", SIZE, xon_offset_bytes), .preset = "auto", .word = "auto",
	 .max = WEIR_MAX_BUFFER_BYTES, .changeable = true, .switch_decides = true},
	{KEY("ecn", GROUP, ecn), .keys = ecn_keys, .changeable = true, .switch_decides = true},
	{KEY("trim", GROUP, trim), .keys = weir_trim_keys},
	{KEY("watchdog", BOOL, watchdog), .preset = "true"},
	{KEY("estimated", BOOL, estimated), .preset = "false"},
	{KEY("pcp_remapped", BOOL, pcp_remapped), .preset = "false"},
	{0},
};

const struct weir_key *const weir_class_tables[] = {identity_keys, queue_keys, buffer_keys, NULL};

/* Which setting took each priority and each DSCP. */
struct claims {
	const struct weir_setting *priority[WEIR_PRIORITIES];
	const struct weir_setting *dscp[WEIR_DSCPS];
	bool has_dscp[WEIR_PRIORITIES];
};

const struct weir_setting *weir_class_find(const struct weir_class_groups *groups, const char *path)
{
	return weir_setting_find(groups->of_port, path) ?: weir_setting_find(groups->of_node, path) ?: weir_setting_find(groups->of_lab, path);
}

static int finish_ecn(const struct weir_class_groups *groups, struct weir_ecn_spec *ecn,
		      struct weir_error *err)
{
	const struct weir_setting *group = weir_class_find(groups, "ecn");
	const struct weir_setting *kmin = weir_class_find(groups, "ecn.kmin");
	const struct weir_setting *kmax = weir_class_find(groups, "ecn.kmax");

	if (weir_class_find(groups, "ecn.enabled") == NULL)
		ecn->enabled = group != NULL;
	if (!ecn->enabled)
		return 0;
	if (kmin == NULL || kmax == NULL || weir_class_find(groups, "ecn.pmax") == NULL)
		return WEIR_REFUSE(group, err, "marking needs all of kmin, kmax and pmax");
	if (ecn->kmax_bytes < ecn->kmin_bytes)
		return WEIR_REFUSE(kmax->parent == group ? weir_setting_blame(kmax, kmin)
							 : weir_setting_blame(kmin, kmax),
				   err, "kmax (%s) is below kmin (%s)", kmax->text, kmin->text);
	return 0;
}

static void preset_class(struct weir_class_spec *class)
{
	weir_keys_preset(queue_keys, class);
	weir_keys_preset(buffer_keys, class);
}

static int read_class_keys(const struct weir_setting *group, struct weir_class_spec *class,
			   struct weir_error *err)
{
	return weir_keys_check(group, weir_class_tables, err)
		?: weir_keys_read(group, queue_keys, class, err)
		?: weir_keys_read(group, buffer_keys, class, err);
}

static int claim_dscp(struct weir_lab *lab, struct claims *claims, unsigned int priority,
		      const struct weir_setting *item, unsigned int dscp, struct weir_error *err)
{
	/* A class may repeat its own: [26, "24-31"] says which DSCP of the range hosts send. */
	if (claims->dscp[dscp] != NULL && lab->dscp_priority[dscp] != priority)
		return WEIR_REFUSE(weir_setting_blame(item, claims->dscp[dscp]), err,
				   "DSCP %u is claimed twice, by %s and by %s", dscp,
				   lab->classes[lab->dscp_priority[dscp]].name,
				   lab->classes[priority].name);
	claims->dscp[dscp] = item;
	lab->dscp_priority[dscp] = priority;
	if (!claims->has_dscp[priority])
		lab->classes[priority].dscp = dscp;
	claims->has_dscp[priority] = true;
	return 0;
}

static int read_dscp_range(const struct weir_setting *item, uint32_t *first, uint32_t *last,
			   struct weir_error *err)
{
	int64_t dscp;

	if (weir_value_range(item->text, first, last) && *last < WEIR_DSCPS)
		return 0;
	/* One DSCP may be written as any integer is, as in 0x1a. */
	if (weir_value_integer(item, 0, WEIR_DSCPS - 1, &dscp, err) < 0)
		return weir_setting_reject(item, err,
					   "a whole number from 0 to %d, or a rising range of "
					   "them, as in [46, \"24-31\"]",
					   WEIR_DSCPS - 1);
	*first = *last = (uint32_t)dscp;
	return 0;
}

static int claim_dscps(struct weir_lab *lab, struct claims *claims, unsigned int priority,
		       const struct weir_setting *list, struct weir_error *err)
{
	if (weir_setting_need_values(list, err) < 0)
		return -EINVAL;
	WEIR_FOR_EACH_SETTING(item, list) {
		uint32_t first, last;

		if (read_dscp_range(item, &first, &last, err) < 0)
			return -EINVAL;
		for (uint32_t dscp = first; dscp <= last; dscp++) {
			if (claim_dscp(lab, claims, priority, item, dscp, err) < 0)
				return -EINVAL;
		}
	}
	return 0;
}

static int read_class(struct weir_lab *lab, struct claims *claims, const struct weir_setting *group,
		      struct weir_error *err)
{
	const struct weir_setting *given = weir_setting_find(group, "priority");
	const struct weir_class_groups groups = {.of_lab = group};
	struct weir_class_spec class = {0};
	int64_t priority;

	preset_class(&class);
	class.lossless = weir_setting_find(group, "flow_control") != NULL;

	int rc = read_class_keys(group, &class, err);

	rc = rc ?: weir_keys_read(group, identity_keys, &class, err);
	rc = rc ?: finish_ecn(&groups, &class.ecn, err);
	rc = rc ?: weir_value_integer(given, 0, WEIR_PRIORITIES - 1, &priority, err);
	if (rc != 0)
		return rc;
	if (claims->priority[priority] != NULL)
		return WEIR_REFUSE(weir_setting_blame(given, claims->priority[priority]), err,
				   "priority %d is claimed twice, by %s and by %s", (int)priority,
				   lab->classes[priority].name, group->name);
	claims->priority[priority] = given;
	g_strlcpy(class.name, group->name, WEIR_NAME_BYTES);
	lab->classes[priority] = class;
	return claim_dscps(lab, claims, priority, weir_setting_find(group, "dscp"), err);
}

/* For a class without `dscp`: one that maps to its priority, or its class selector (RFC 2474). */
static uint8_t fallback_dscp(const struct weir_lab *lab, unsigned int priority)
{
	const uint8_t *found = memchr(lab->dscp_priority, (int)priority, WEIR_DSCPS);

	return found != NULL ? found - lab->dscp_priority : priority * 8;
}

int weir_read_classes(const struct weir_lab_reader *reader)
{
	const struct weir_setting *classes = weir_setting_find(reader->root, "classes");
	struct weir_lab *lab = reader->lab;
	struct claims claims = {0};
	uint64_t claimed_dscps = 0;
	int rc = weir_members_check(classes, "class", WEIR_PRIORITIES, reader->err);

	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++)
		preset_class(&lab->classes[p]);
	WEIR_FOR_EACH_SETTING(group, classes)
		rc = rc ?: read_class(lab, &claims, group, reader->err);
	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++) {
		if (!claims.has_dscp[p])
			lab->classes[p].dscp = fallback_dscp(lab, p);
	}
	for (unsigned int p = 0; rc == 0 && p < WEIR_PRIORITIES; p++) {
		const struct weir_class_groups groups = {
			.of_lab = weir_setting_find(classes, lab->classes[p].name)};

		rc = weir_finish_trim(lab, &groups, p, &lab->classes[p], reader->err);
	}
	for (unsigned int dscp = 0; dscp < WEIR_DSCPS; dscp++)
		claimed_dscps |= (uint64_t)(claims.dscp[dscp] != NULL) << dscp;
	return rc ?: weir_read_channels(reader, claimed_dscps);
}

/* Merges one member of a node's or a port's own `classes` over the array `classes`. */
static int merge_class(const struct weir_lab *lab, const struct weir_setting *group, bool of_host,
		       struct weir_class_spec *classes, struct weir_error *err)
{
	const int priority = weir_lab_find_class(lab, group->name, err);

	if (priority < 0)
		return weir_setting_locate(group, err);
	if (read_class_keys(group, &classes[priority], err) < 0)
		return -EINVAL;
	WEIR_FOR_EACH_SETTING(key, group) {
		if (weir_keys_find(WEIR_TABLES(identity_keys), key->name) != NULL)
			return WEIR_REFUSE(
				key, err,
				"a class has the same %s at every port; set classes.%s.%s",
				key->name, group->name, key->name);
		if (of_host && weir_keys_find(WEIR_TABLES(buffer_keys), key->name) != NULL)
			return WEIR_REFUSE(
				key, err,
				"a host has no shared buffer, so its classes take only lossless, "
				"flow_control, credit, strict and weight; set %s on a switch or "
				"its port",
				key->name);
	}

	const struct weir_setting *asking =
		weir_setting_find(group, classes[priority].lossless ? "lossless" : "flow_control");

	if (asking != NULL && !lab->classes[priority].lossless)
		return WEIR_REFUSE(asking, err,
				   "class %s is lossy in the lab; set classes.%s.lossless = true, "
				   "and set it to false where there is no PFC",
				   group->name, group->name);
	return 0;
}

/* Gives a port these classes. It shares the lab's, or the latest set, if they are the same. */
static void keep_set(struct weir_lab *lab, uint32_t index, const struct weir_class_set *set)
{
	const uint32_t count = lab->class_set_count;

	if (weir_classes_equal(set->classes, lab->classes))
		return;
	if (count == 0 || !weir_classes_equal(set->classes, lab->class_sets[count - 1].classes))
		WEIR_APPEND(lab->class_sets, lab->class_set_count, *set);
	lab->ports[index].class_set = lab->class_set_count;
}

/* The `classes` of the lab, of a port's node, and of that port. */
static struct weir_class_groups levels_of(const struct weir_lab_reader *reader, uint32_t port)
{
	const struct weir_port_source *source = &reader->sources[port];

	return (struct weir_class_groups){
		.of_lab = weir_setting_find(reader->root, "classes"),
		.of_node = weir_setting_find(source->node, "classes"),
		.of_port = weir_setting_find(source->port, "classes")
				   ?: weir_setting_find(source->lag, "classes"),
	};
}

struct weir_class_groups weir_port_class_groups(const struct weir_lab_reader *reader, uint32_t port,
						unsigned int priority)
{
	const struct weir_class_groups levels = levels_of(reader, port);
	const char *name = reader->lab->classes[priority].name;

	return (struct weir_class_groups){weir_setting_find(levels.of_lab, name),
					  weir_setting_find(levels.of_node, name),
					  weir_setting_find(levels.of_port, name)};
}

int weir_read_port_classes(const struct weir_lab_reader *reader, uint32_t index)
{
	const struct weir_class_groups levels = levels_of(reader, index);
	const struct weir_setting *const own[] = {levels.of_node, levels.of_port};
	struct weir_lab *lab = reader->lab;
	const bool of_host = lab->nodes[lab->ports[index].node].kind == WEIR_NODE_HOST;
	struct weir_class_set set;
	int rc = 0;

	if (levels.of_node == NULL && levels.of_port == NULL)
		return 0;
	memcpy(set.classes, lab->classes, sizeof(set.classes));
	for (size_t level = 0; level < WEIR_DIM(own); level++) {
		rc = rc ?: weir_setting_need_group(own[level], reader->err);
		WEIR_FOR_EACH_SETTING(group, own[level])
			rc = rc ?: merge_class(lab, group, of_host, set.classes, reader->err);
	}
	for (unsigned int p = 0; rc == 0 && p < WEIR_PRIORITIES; p++) {
		const struct weir_class_groups groups = weir_port_class_groups(reader, index, p);

		rc = finish_ecn(&groups, &set.classes[p].ecn, reader->err);
		rc = rc ?: weir_finish_trim(lab, &groups, p, &set.classes[p], reader->err);
	}
	weir_copy_to_channels(set.classes);
	if (rc == 0)
		keep_set(lab, index, &set);
	return rc;
}
