/* SPDX-License-Identifier: BSD-3-Clause */
/* Explains a capture of RoCE traffic. docs/reference/watching.md describes the report. */
#pragma once

#include <jansson.h>
#include <stdint.h>
#include <stdio.h>

#include "base/error.h"

/*
 * Reads a pcap or pcapng file, or standard input for "-". `speed_bps` turns pause quanta into time,
 * and is 0 if the user gave none: a capture does not say, so the times are then null. The caller
 * owns the report.
 */
int weir_analyze(const char *path, uint64_t speed_bps, json_t **report, struct weir_error *err);

int weir_analyze_print(const json_t *report, FILE *out, struct weir_error *err);

/* Writes the warnings, and which frames were bad. weir_analyze_print() leaves them out. */
void weir_analyze_print_warnings(const json_t *report, FILE *out);
