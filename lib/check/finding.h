/* SPDX-License-Identifier: BSD-3-Clause */
/* What the rules that warn of a lab's settings share. Private to lib/check. */
#pragma once

#include <jansson.h>

#include "base/units.h"
#include "reader/names.h"
#include "spec/spec.h"

/* The first fault of a kind, and how many there are. */
struct finding {
	const struct weir_spec *spec;
	const struct weir_lab *lab;
	json_t *text;
	unsigned int count;
};

/* The arguments are evaluated only for the first. */
#define FOUND(f, ...) ((f)->count++ == 0 ? (void)((f)->text = json_sprintf(__VA_ARGS__)) : (void)0)
#define SIZE(bytes) weir_format_size((double)(bytes), (char[WEIR_QUANTITY_BYTES]){0})
#define LABEL(lab, port) weir_port_label(lab, port, (char[WEIR_PORT_LABEL_BYTES]){0})
