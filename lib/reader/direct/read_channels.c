/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A class's `virtual_channels`. Each further channel is a priority that copies the class's
 * settings, and has a DSCP of its own, by which the next router knows it.
 */
#include <stdio.h>

#include "base/macros.h"
#include "reader/lab_reader.h"

static const struct weir_key channel_key = {.type = WEIR_KEY_INTEGER, .max = WEIR_PRIORITIES - 1};

void weir_copy_to_channels(struct weir_class_spec *classes)
{
	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++) {
		if (classes[p].is_further_channel)
			continue;
		WEIR_FOR_EACH_BIT(further, classes[p].channels & ~(1U << p)) {
			struct weir_class_spec copy = classes[p];

			memcpy(copy.name, classes[further].name, sizeof(copy.name));
			copy.dscp = classes[further].dscp;
			copy.is_further_channel = true;
			classes[further] = copy;
		}
	}
}

/* The first DSCP after the priority's class selector that is not `claimed`. Returns -1 if none. */
static int claim_dscp(struct weir_lab *lab, unsigned int priority, uint64_t *claimed)
{
	for (unsigned int i = 1; i <= WEIR_DSCPS; i++) {
		const unsigned int dscp = (8 * priority + i) % WEIR_DSCPS;

		if ((*claimed >> dscp & 1) != 0)
			continue;
		*claimed |= UINT64_C(1) << dscp;
		lab->dscp_priority[dscp] = (uint8_t)priority;
		lab->classes[priority].dscp = (uint8_t)dscp;
		return 0;
	}
	return -1;
}

static int read_list(struct weir_lab *lab, unsigned int priority, const struct weir_setting *list,
		     uint64_t *claimed_dscps, struct weir_error *err)
{
	struct weir_class_spec *class = &lab->classes[priority];
	unsigned int number = 0;
	uint32_t mask = 0;

	if (weir_value_mask(list, channel_key, &mask, err) < 0)
		return -EINVAL;
	if ((mask >> priority & 1) == 0)
		return WEIR_REFUSE(
			list, err,
			"the list must have the class's own priority, %u, in which hosts "
			"send and receive",
			priority);
	if ((unsigned int)__builtin_popcount(mask) != weir_setting_count(list))
		return WEIR_REFUSE(list, err, "a priority is in the list twice");
	WEIR_FOR_EACH_BIT(p, mask & ~(1U << priority)) {
		struct weir_class_spec *further = &lab->classes[p];

		if (further->name[0] != '\0')
			return WEIR_REFUSE(list, err,
					   "priority %u is claimed twice, by %s and by %s",
					   (unsigned int)p, further->name, class->name);
		if (p == 0)
			return WEIR_REFUSE(list, err,
					   "priority 0 carries ARP and every DSCP that no class "
					   "claims, so it cannot be an additional virtual channel");
		if (claim_dscp(lab, p, claimed_dscps) < 0)
			return WEIR_REFUSE(list, err,
					   "each additional virtual channel needs a DSCP that no "
					   "class claims, and none is left");
		snprintf(further->name, sizeof(further->name), "%.56s/vc%c", list->parent->name,
			 '0' + ++number);
		class->channels = (uint8_t)mask;
	}
	return 0;
}

int weir_read_channels(const struct weir_lab_reader *reader, uint64_t claimed_dscps)
{
	const struct weir_setting *classes = weir_setting_find(reader->root, "classes");
	struct weir_lab *lab = reader->lab;
	int rc = 0;

	/* A class without `dscp` sends one that it has not claimed. */
	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++)
		claimed_dscps |= UINT64_C(1) << lab->classes[p].dscp;
	for (unsigned int p = 0; rc == 0 && p < WEIR_PRIORITIES; p++) {
		const struct weir_setting *list = weir_setting_find(
			weir_setting_find(classes, lab->classes[p].name), "virtual_channels");

		rc = list != NULL ? read_list(lab, p, list, &claimed_dscps, reader->err) : 0;
	}
	weir_copy_to_channels(lab->classes);
	return rc;
}

int weir_refuse_channels(const struct weir_lab_reader *reader)
{
	WEIR_FOR_EACH_SETTING(group, weir_setting_find(reader->root, "classes")) {
		const struct weir_setting *list = weir_setting_find(group, "virtual_channels");

		if (weir_setting_count(list) > 1)
			return WEIR_REFUSE(list, reader->err,
					   "only the routers of a dragonfly, a dragonfly-plus or a "
					   "torus have virtual channels");
	}
	return 0;
}
