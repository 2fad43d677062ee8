/* SPDX-License-Identifier: BSD-3-Clause */
#include "support/load.h"

#include "reader/loader.h"
#include "reader/names.h"
#include "routing/routes.h"

int try_load(struct weir_spec *spec, const struct input *input, struct weir_error *err)
{
	struct weir_spec_source source = {
		.lab_path = "lab.cfg",
		.lab_text = input->lab,
		.profile_path = input->profile != NULL ? "profile.cfg" : NULL,
		.profile_text = input->profile,
		.overrides = input->overrides,
	};

	while (source.override_count < MAX_OVERRIDES &&
	       input->overrides[source.override_count] != NULL)
		source.override_count++;
	return weir_spec_load(spec, &source, err);
}

struct weir_spec load(const struct input *input)
{
	struct weir_spec spec;
	struct weir_error err;

	if (try_load(&spec, input, &err) != 0)
		fail_msg("%s", err.text);
	return spec;
}

void assert_refused(const struct refusal *refusals, size_t count)
{
	unsigned int wrong = 0;

	for (size_t i = 0; i < count; i++) {
		struct weir_spec spec;
		struct weir_error err = {"no error"};

		if (try_load(&spec, &refusals[i].input, &err) != -EINVAL ||
		    strstr(err.text, refusals[i].cause) == NULL) {
			print_error("wanted: %s\n   got: %s\n", refusals[i].cause, err.text);
			wrong++;
		}
		weir_spec_free(&spec);
	}
	assert_int_equal(wrong, 0);
}

const struct weir_port_spec *port_of(const struct weir_spec *spec, const char *name)
{
	struct weir_error err;
	uint32_t port = 0;

	if (weir_lab_find_port(&spec->lab, name, &port, &err) != 0)
		fail_msg("%s", err.text);
	return &spec->lab.ports[port];
}

const struct weir_host_spec *host_of(const struct weir_spec *spec, const char *name)
{
	return &spec->lab.nodes[port_of(spec, name)->node].host;
}

uint32_t node_of(const struct weir_spec *spec, const char *name)
{
	struct weir_error err;
	int node = weir_lab_find_node(&spec->lab, name, &err);

	if (node < 0)
		fail_msg("%s", err.text);
	return node;
}

bool reaches(const struct weir_spec *spec, const char *from, const char *to)
{
	return weir_lab_reaches(&spec->lab, node_of(spec, from), node_of(spec, to));
}
