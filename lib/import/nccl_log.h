/* SPDX-License-Identifier: BSD-3-Clause */
/* What nccl-tests prints, of any age. Private to lib/import. */
#pragma once

#include <stdbool.h>

#include "import/import.h"

#define WEIR_NCCL_NAME_BYTES 64

/* The out-of-place figures of one size. */
struct weir_nccl_row {
	uint64_t size_bytes;
	double time_s;
	double algbw_gb_s; /* as printed: in 10^9 bytes a second */
	double busbw_gb_s;
	bool reduces; /* it names an operation */
	int root; /* or -1 */
	bool checked; /* its data was verified */
	bool checked_in_place;
	bool wrong;
};

struct weir_nccl_run {
	unsigned int line; /* where it starts */
	char program[WEIR_NCCL_NAME_BYTES]; /* as "all_reduce_perf", or "" */
	char first_host[WEIR_NCCL_NAME_BYTES];
	unsigned int ranks; /* of the first group; 0 if it lists none */
	unsigned int ranks_on_first_host;
	unsigned int other_ranks; /* of further groups */
	unsigned int debug_ranks; /* as NCCL's own lines have it */
	unsigned int iterations; /* or 0 */
	bool has_header;
	bool has_redop_column;
	bool has_root_column;
	bool has_cpu_time; /* in the place of the time */
	bool in_milliseconds;
	bool complete; /* it has its last line */
	double average_gb_s;
	struct weir_nccl_row *rows;
	unsigned int row_count;
	unsigned int broken_rows;
	unsigned int first_broken_line;
};

struct weir_nccl_log {
	struct weir_nccl_run *runs; /* each has a row */
	unsigned int run_count;
};

/* Free the log even if this fails. */
int weir_nccl_log_parse(struct weir_nccl_log *log, const char *text, struct weir_error *err);
void weir_nccl_log_free(struct weir_nccl_log *log);
