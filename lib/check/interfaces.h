/* SPDX-License-Identifier: BSD-3-Clause */
/* The part of a lab's description that is about its LAGs, tenants and VTEPs. */
#pragma once

#include <jansson.h>

#include "spec/lab.h"

/* Adds `lags`, `tenants` and `vteps`, each only if the lab has any. */
void weir_describe_interfaces(json_t *description, const struct weir_lab *lab);
