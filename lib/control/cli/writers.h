/* SPDX-License-Identifier: BSD-3-Clause */
/* How views make text of an answer. */
#pragma once

#include "control/cli/views.h"

/* The rows as they are. */
weir_view_writer weir_write_table;
/* Each of these rearranges one route's answer first. */
weir_view_writer weir_write_status, weir_write_drops, weir_write_storms, weir_write_pfc,
	weir_write_qps, weir_write_log, weir_write_lab, weir_write_lldp, weir_write_dcbx;
