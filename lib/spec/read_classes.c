/* SPDX-License-Identifier: BSD-3-Clause */
/* A lab's `classes`, and the map from DSCP to priority that they make. */
#include "spec/lab_reader.h"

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
static const struct weir_key class_keys[] = {
	{.name = "priority", .required = true},
	{.name = "dscp"},
	{KEY("lossless", BOOL, lossless), .preset = "false"},
	{KEY("strict", BOOL, strict), .preset = "false"},
	{KEY("weight", INTEGER, weight), .preset = "16", .min = 1, .max = 100},
	{KEY("reserve", SIZE, reserve_bytes), .preset = "0", .max = WEIR_MAX_BUFFER_BYTES},
	{KEY("alpha", REAL, alpha), .low = 1 / WEIR_MAX_ALPHA, .high = WEIR_MAX_ALPHA},
	{KEY("limit", SIZE, limit_bytes), .preset = "0", .max = WEIR_MAX_BUFFER_BYTES},
	{KEY("headroom", SIZE, headroom_bytes), .preset = "auto", .word = "auto",
	 .max = WEIR_MAX_BUFFER_BYTES},
	{KEY("xon", SIZE, xon_bytes), .preset = "0", .max = WEIR_MAX_BUFFER_BYTES},
	{KEY("xon_offset", SIZE, xon_offset_bytes), .preset = "auto", .word = "auto",
	 .max = WEIR_MAX_BUFFER_BYTES},
	{KEY("ecn", GROUP, ecn), .keys = ecn_keys},
	{0},
};

/* Which setting took each priority and each DSCP. */
struct claims {
	const struct weir_setting *priority[WEIR_PRIORITIES];
	const struct weir_setting *dscp[WEIR_DSCPS];
	bool has_dscp[WEIR_PRIORITIES];
};

static int check_ecn(const struct weir_setting *group, const struct weir_ecn_spec *ecn,
		     struct weir_error *err)
{
	const struct weir_setting *kmin = weir_setting_find(group, "kmin");
	const struct weir_setting *kmax = weir_setting_find(group, "kmax");

	if (!ecn->enabled)
		return 0;
	if (kmin == NULL || kmax == NULL || weir_setting_find(group, "pmax") == NULL)
		return WEIR_REFUSE(group, err, "marking needs all of kmin, kmax and pmax");
	if (ecn->kmax_bytes < ecn->kmin_bytes)
		return WEIR_REFUSE(weir_setting_blame(kmax, kmin), err,
				   "kmax (%s) is below kmin (%s)", kmax->text, kmin->text);
	return 0;
}

static int claim_dscps(struct weir_lab *lab, struct claims *claims, unsigned int priority,
		       const struct weir_setting *list, struct weir_error *err)
{
	if (weir_setting_need_values(list, err) < 0)
		return -EINVAL;
	WEIR_FOR_EACH_SETTING(item, list) {
		int64_t dscp;

		if (weir_value_integer(item, 0, WEIR_DSCPS - 1, &dscp, err) < 0)
			return -EINVAL;
		if (claims->dscp[dscp] != NULL)
			return WEIR_REFUSE(weir_setting_blame(item, claims->dscp[dscp]), err,
					   "DSCP %d is claimed twice, by %s and by %s", (int)dscp,
					   lab->classes[lab->dscp_priority[dscp]].name,
					   lab->classes[priority].name);
		claims->dscp[dscp] = item;
		lab->dscp_priority[dscp] = priority;
		if (!claims->has_dscp[priority])
			lab->classes[priority].dscp = dscp;
		claims->has_dscp[priority] = true;
	}
	return 0;
}

static int read_class(struct weir_lab *lab, struct claims *claims, const struct weir_setting *group,
		      struct weir_error *err)
{
	const struct weir_setting *given = weir_setting_find(group, "priority");
	const struct weir_setting *ecn = weir_setting_find(group, "ecn");
	struct weir_class_spec class = {.ecn.enabled = ecn != NULL};
	int64_t priority;
	int rc = weir_keys_load(group, class_keys, &class, err);

	rc = rc ?: check_ecn(ecn, &class.ecn, err);
	rc = rc ?: weir_value_integer(given, 0, WEIR_PRIORITIES - 1, &priority, err);
	if (rc != 0)
		return rc;
	if (claims->priority[priority] != NULL)
		return WEIR_REFUSE(weir_setting_blame(given, claims->priority[priority]), err,
				   "priority %d is claimed twice, by %s and by %s", (int)priority,
				   lab->classes[priority].name, group->name);
	claims->priority[priority] = given;
	weir_member_name(group, class.name);
	lab->classes[priority] = class;
	return claim_dscps(lab, claims, priority, weir_setting_find(group, "dscp"), err);
}

/* For a class that claims none: one that maps to it, or else its class selector (RFC 2474). */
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
	int rc = weir_members_check(classes, "class", WEIR_PRIORITIES, reader->err);

	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++)
		weir_keys_preset(class_keys, &lab->classes[p]);
	WEIR_FOR_EACH_SETTING(group, classes)
		rc = rc ?: read_class(lab, &claims, group, reader->err);
	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++) {
		if (!claims.has_dscp[p])
			lab->classes[p].dscp = fallback_dscp(lab, p);
	}
	return rc;
}
