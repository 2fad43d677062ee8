/* SPDX-License-Identifier: BSD-3-Clause */
/* Telling the user something while a run goes on. */
#pragma once

#include "engine/options.h"

/* Gives the observer one line, if it takes notices. For the main thread. */
void weir_notice(const struct weir_run_observer *observer, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
