/* SPDX-License-Identifier: BSD-3-Clause */
/* What weir ctl and weir top share. */
#pragma once

#include "options.h"

/* Sets *path to that of --socket, or else of WEIR_SOCKET. */
int weir_ctl_socket(const struct weir_options *options, const char **path, struct weir_error *err);
