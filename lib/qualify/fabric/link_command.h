/* SPDX-License-Identifier: BSD-3-Clause */
/* The user's --link-command, which takes a link between two external switches down, or up. */
#pragma once

#include "qualify/fabric/traffic.h"

/*
 * Runs the trial, and has the command take the port's link down `lead_s` after it starts. Then it
 * has the link brought up again, whatever has failed. *done_s is when the first command ended.
 */
int weir_link_command_run_trial(struct weir_fabric_trial *t, uint32_t port, double lead_s,
				double *done_s);
