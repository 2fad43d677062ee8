/* SPDX-License-Identifier: BSD-3-Clause */
/* A lab and a profile, as they have been read. */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "spec/lab.h"
#include "spec/profile.h"

struct weir_spec {
	struct weir_lab lab;
	struct weir_profile profile; /* all zeros without one */
	/* What the files said, with the overrides applied. The result records these. */
	json_t *lab_settings;
	json_t *profile_settings; /* NULL without a profile */
};
