/* SPDX-License-Identifier: BSD-3-Clause */
/* The credit that each port offers, and the rate that it allows. */
#pragma once

#include <jansson.h>

#include "spec/lab.h"

/* Adds `credits` to the row of a port that has any: a member for each such class. */
void weir_describe_credits(json_t *row, const struct weir_lab *lab, uint32_t port);
