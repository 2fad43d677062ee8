/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The keys that were tuned, as a real switch or NIC takes them. `notes` is an array, or NULL. It is
 * told where the device's form cannot hold a value exactly.
 */
#pragma once

#include "spec/spec.h"
#include "tune/key.h"

/* Tables to merge into a config_db.json, for the cabled ports of one switch. NULL without any. */
json_t *weir_tune_sonic(const struct weir_lab *lab, const struct weir_tune_keys *keys,
			json_t *notes);
bool weir_sonic_has_key(const char *path);

/*
 * {cc_params, mlxconfig}: each DCQCN parameter that was tuned or is not the NIC's default, by both
 * of its names. NULL without any.
 */
json_t *weir_tune_mlx5(const struct weir_spec *spec, const struct weir_tune_keys *keys,
		       json_t *notes);
bool weir_mlx5_has_key(const char *path);
