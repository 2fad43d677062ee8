/* SPDX-License-Identifier: BSD-3-Clause */
/* A port's BFD session and its LACP state as JSON, for a result and for the control socket. */
#pragma once

#include <jansson.h>

#include "port/bfd/bfd.h"
#include "port/lacp/lacp.h"

json_t *weir_bfd_status_json(const struct weir_bfd_status *status);
json_t *weir_lacp_status_json(const struct weir_lacp_status *status, const char *lag);
