/* SPDX-License-Identifier: BSD-3-Clause */
/* Collectives among the GPUs of servers, laid out as NCCL lays them. Private to lib/reader. */
#pragma once

#include "reader/profile_reader.h"

/*
 * Fills in the job's `collective.layout`, once its ranks, root and algorithm are known. A job
 * without a GPU of a server is left as it is, and its ring or tree follows the order of its ranks.
 */
int weir_lay_out_collective(const struct weir_job_reader *reader);
