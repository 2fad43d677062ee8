/* SPDX-License-Identifier: BSD-3-Clause */
#include "config/keys.h"

#include <assert.h>
#include <stdio.h>
#include <string.h>

#include "base/macros.h"
#include "config/advice.h"

const struct weir_key *weir_keys_find(const struct weir_key *const *tables, const char *name)
{
	for (; *tables != NULL; tables++) {
		for (const struct weir_key *key = *tables; key->name != NULL; key++) {
			if (strcmp(key->name, name) == 0)
				return key;
		}
	}
	return NULL;
}

/* For keys that people put in the wrong place, where the nearest spelling would mislead. */
static const char *find_hint(const struct weir_setting *setting)
{
	static const struct {
		const char *section, *key, *hint;
	} hints[] = {
		{"fabric", "speed", "it belongs in defaults"},
		{"fabric", "delay", "it belongs in defaults"},
		{"fabric", "mtu", "it belongs in defaults"},
		{"classes", "pfc", "a class gets PFC with lossless = true"},
	};
	const struct weir_setting *section = setting;

	while (section->parent != NULL && section->parent->parent != NULL)
		section = section->parent;
	for (size_t i = 0; i < WEIR_DIM(hints); i++) {
		if (strcmp(setting->name, hints[i].key) == 0 &&
		    strcmp(section->name, hints[i].section) == 0)
			return hints[i].hint;
	}
	return NULL;
}

int weir_keys_refuse(const struct weir_setting *setting, const struct weir_key *const *tables,
		     struct weir_error *err)
{
	struct weir_advice advice = {.nearest.word = setting->name};
	struct weir_setting shown = *setting;
	char path[256];

	for (; *tables != NULL; tables++) {
		for (const struct weir_key *key = *tables; key->name != NULL; key++)
			weir_advice_offer(&advice, key->name);
	}
	if (setting->origin.override) {
		/* The value of an unknown key could be a password, so the error leaves it out. */
		snprintf(path, sizeof(path), "%.*s=...", (int)strcspn(setting->origin.name, "="),
			 setting->origin.name);
		shown.origin.name = path;
	}
	return WEIR_REFUSE(&shown, err, "unknown key \"%.64s\"; %s", setting->name,
			   find_hint(setting) ?: weir_advice_text(&advice));
}

int weir_keys_check(const struct weir_setting *group, const struct weir_key *const *tables,
		    struct weir_error *err)
{
	int rc = weir_setting_need_group(group, err);

	if (rc < 0)
		return rc;
	WEIR_FOR_EACH_SETTING(setting, group) {
		if (weir_keys_find(tables, setting->name) == NULL)
			return weir_keys_refuse(setting, tables, err);
	}
	return 0;
}

void weir_keys_preset(const struct weir_key *keys, void *target)
{
	for (const struct weir_key *key = keys; key->name != NULL; key++) {
		char text[WEIR_NAME_BYTES];
		struct weir_setting setting = {.type = WEIR_SETTING_STRING, .text = text};
		struct weir_error err;

		if (key->type == WEIR_KEY_GROUP)
			weir_keys_preset(key->keys, (char *)target + key->offset);
		if (key->preset == NULL)
			continue;
		snprintf(text, sizeof(text), "%s", key->preset);
		if (weir_value_read(&setting, key, target, &err) < 0)
			assert(!"a default is outside its own limits");
	}
}

int weir_keys_read(const struct weir_setting *group, const struct weir_key *keys, void *target,
		   struct weir_error *err)
{
	int rc = 0;

	for (const struct weir_key *key = keys; group != NULL && rc == 0 && key->name != NULL;
	     key++) {
		const struct weir_setting *setting = weir_setting_find(group, key->name);

		if (setting == NULL && key->required)
			return WEIR_REFUSE(group, err, "the key \"%s\" is missing", key->name);
		if (setting == NULL || key->type == WEIR_KEY_OTHER)
			continue;
		if (key->type == WEIR_KEY_GROUP)
			rc = weir_keys_check(setting, WEIR_TABLES(key->keys), err)
				     ?: weir_keys_read(setting, key->keys,
						       (char *)target + key->offset, err);
		else
			rc = weir_value_read(setting, key, target, err);
	}
	return rc;
}

int weir_keys_inherit(const struct weir_setting *defaults, const struct weir_setting *group,
		      const struct weir_key *keys, void *target, struct weir_error *err)
{
	weir_keys_preset(keys, target);
	return weir_keys_read(defaults, keys, target, err)
		       ?: weir_keys_read(group, keys, target, err);
}

int weir_keys_load_tables(const struct weir_setting *group, const struct weir_key *const *tables,
			  void *target, struct weir_error *err)
{
	int rc = weir_keys_check(group, tables, err);

	for (; *tables != NULL; tables++) {
		weir_keys_preset(*tables, target);
		rc = rc ?: weir_keys_read(group, *tables, target, err);
	}
	return rc;
}

int weir_keys_load(const struct weir_setting *group, const struct weir_key *keys, void *target,
		   struct weir_error *err)
{
	return weir_keys_load_tables(group, WEIR_TABLES(keys), target, err);
}

/* An override of a member that does not exist is more likely a typo than a new member. */
static int refuse_implied(const struct weir_setting *member, const char *noun,
			  struct weir_error *err)
{
	struct weir_advice advice = {.nearest.word = member->name};

	WEIR_FOR_EACH_SETTING(other, member->parent) {
		if (!other->implied)
			weir_advice_offer(&advice, other->name);
	}
	return WEIR_REFUSE(member, err,
			   "there is no %s \"%.64s\"; %s (to add one, set it to a whole { group })",
			   noun, member->name, weir_advice_text(&advice));
}

int weir_members_check(const struct weir_setting *group, const char *noun, unsigned int most,
		       struct weir_error *err)
{
	unsigned int count = 0;

	if (weir_setting_need_group(group, err) < 0)
		return -EINVAL;
	WEIR_FOR_EACH_SETTING(member, group) {
		if (member->implied)
			return refuse_implied(member, noun, err);
		if (weir_setting_need_group(member, err) < 0)
			return -EINVAL;
		if (strlen(member->name) >= WEIR_NAME_BYTES)
			return WEIR_REFUSE(member, err, "a name has at most %d characters",
					   WEIR_NAME_BYTES - 1);
		if (++count > most)
			return WEIR_REFUSE(member, err, "one %s too many: the limit is %u", noun,
					   most);
	}
	return 0;
}
