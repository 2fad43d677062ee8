/* SPDX-License-Identifier: BSD-3-Clause */
/* Specs from data, and profiles for a lab that is loaded already. */
#include "support/load.h"

#include <string.h>

static void data_gives_the_same_spec_as_text(void **state UNUSED)
{
	struct weir_spec from_text = LOAD(STAR, INCAST, "defaults.obey_pfc=false"), from_data;
	const struct weir_spec_source source = {.lab_data = from_text.lab_settings,
						.profile_data = from_text.profile_settings};
	struct weir_error err;

	assert_int_equal(weir_spec_load(&from_data, &source, &err), 0);
	assert_true(json_equal(from_data.lab_settings, from_text.lab_settings));
	assert_true(json_equal(from_data.profile_settings, from_text.profile_settings));
	assert_int_equal(from_data.lab.node_count, 10);
	assert_true(from_data.lab.classes[3].ecn.pmax == 0.2);
	assert_int_equal(from_data.lab.dscp_priority[3], 3);
	assert_false(port_of(&from_data, "h1")->obey_pfc);
	assert_int_equal(from_data.profile.jobs[0].messages.size_bytes, 16000000);
	weir_spec_free(&from_text);
	weir_spec_free(&from_data);
}

static void bad_data_is_refused_by_its_path(void **state UNUSED)
{
	static const char *const cases[][2] = {
		{"[]", "lab: this must be an object"},
		{"{\"format\": 1, \"fabric\": {\"topology\": \"star\", \"hosts\": 0}}",
		 "lab: fabric.hosts: found 0"},
		{"{\"format\": 1, \"fabrik\": {}}", "did you mean \"fabric\"?"},
		{"{\"hosts\": {\"a.b\": {}}}", "hosts: \"a.b\" cannot be a key or a name"},
		{"{\"hosts\": {\"\": {}}}", "cannot be a key or a name"},
		{"{\"tester\": {\"memory\": null}}", "tester: memory is null"},
		{"{\"x\": [\"a\\u0000b\"]}", "holds a NUL"},
		{"{\"x\": \"a\\u001b\"}", "without control characters"},
		{"{\"x\": \"an=0 key=00112233445566778899aabbccddeeff\"}", "seems to hold a key"},
		{"{\"x\": [[[[[[[[[[[[[[[[[1]]]]]]]]]]]]]]]]]}", "nested too deeply"},
	};

	for (size_t i = 0; i < WEIR_DIM(cases); i++) {
		const struct weir_spec_source source = {
			.lab_data = json_loads(cases[i][0], JSON_ALLOW_NUL, NULL)};
		struct weir_spec spec;
		struct weir_error err;

		assert_non_null(source.lab_data);
		assert_int_equal(weir_spec_load(&spec, &source, &err), -EINVAL);
		if (strstr(err.text, cases[i][1]) == NULL)
			fail_msg("%s: %s", cases[i][0], err.text);
		json_decref(source.lab_data);
	}
}

/* Under the sanitizers this also shows that neither a load nor a refusal leaks. */
static void a_loaded_lab_takes_one_profile_after_another(void **state UNUSED)
{
	static const char *const refusals[][2] = {
		{"jobs.j.to=h9", "there is no host \"h9\""},
		{"fabric.hosts=10", "fabric belongs to the lab, which is loaded already"},
	};
	struct weir_spec spec = LOAD(STAR, NULL, NULL);
	char size[32];
	const char *override = size;
	const struct weir_spec_source source = {
		.profile_text = INCAST, .overrides = &override, .override_count = 1};
	struct weir_profile profile;
	struct weir_error err;
	json_t *settings;

	for (unsigned int i = 1; i <= 1000; i++) {
		snprintf(size, sizeof(size), "jobs.j.size=%u", i);
		override = size;
		assert_int_equal(weir_profile_load(&profile, &settings, &spec.lab, &source, &err),
				 0);
		assert_int_equal(profile.jobs[0].messages.size_bytes, i);
		assert_non_null(json_object_get(settings, "jobs"));
		json_decref(settings);
		weir_profile_free(&profile);

		override = refusals[i % 2][0];
		assert_int_equal(weir_profile_load(&profile, &settings, &spec.lab, &source, &err),
				 -EINVAL);
		assert_non_null(strstr(err.text, refusals[i % 2][1]));
	}
	weir_spec_free(&spec);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(data_gives_the_same_spec_as_text),
		cmocka_unit_test(bad_data_is_refused_by_its_path),
		cmocka_unit_test(a_loaded_lab_takes_one_profile_after_another),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
