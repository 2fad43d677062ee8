/* SPDX-License-Identifier: BSD-3-Clause */
/* --fault: overrides that make weir's switches differ from the lab that the hosts believe in. */
#pragma once

#include "reader/loader.h"
#include "spec/spec.h"

/*
 * `spec` was loaded from `source` without its faults. This gives its lab the switches and links
 * that the faults describe, and leaves the hosts, the profile and the recorded settings alone.
 */
int weir_faults_apply(struct weir_spec *spec, const struct weir_spec_source *source,
		      struct weir_error *err);

/* Refuses faults that a live run cannot apply, because the switch is a real device. */
int weir_faults_check_live(const struct weir_lab *lab, const struct weir_spec_source *source,
			   struct weir_error *err);
