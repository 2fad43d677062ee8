/* SPDX-License-Identifier: BSD-3-Clause */
/* --fault: overrides that make weir's switches differ from the lab that the hosts believe in. */
#pragma once

#include "reader/loader.h"

/* Refuses a fault, "PATH=VALUE", that is about the profile or a host, and so would do nothing. */
int weir_fault_check(const struct weir_lab *lab, const char *fault, struct weir_error *err);

/*
 * `faulty` is the same lab, read with the faults. This gives `lab` its switches and links, and
 * keeps the hosts of `lab`. Afterwards `faulty` is good only to be freed.
 */
int weir_faults_adopt(struct weir_lab *lab, struct weir_lab *faulty, struct weir_error *err);

/* Refuses faults that a live run cannot apply, because the switch is a real device. */
int weir_faults_check_live(const struct weir_lab *lab, const struct weir_spec_source *source,
			   struct weir_error *err);
