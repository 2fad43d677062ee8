/* SPDX-License-Identifier: BSD-3-Clause */
/* One rank's Chakra execution trace, plain or gzipped, read a node at a time. */
#pragma once

#include "base/digest.h"
#include "capture/input.h"

#define WEIR_CHAKRA_ABSENT INT64_MIN

enum weir_chakra_type {
	WEIR_CHAKRA_INVALID,
	WEIR_CHAKRA_METADATA,
	WEIR_CHAKRA_LOAD,
	WEIR_CHAKRA_STORE,
	WEIR_CHAKRA_COMPUTE,
	WEIR_CHAKRA_SEND,
	WEIR_CHAKRA_RECEIVE,
	WEIR_CHAKRA_COLLECTIVE,
};

/* What its pointers lead to is good until the next node is read. */
struct weir_chakra_node {
	uint64_t id;
	const char *name;
	uint32_t type;
	uint64_t duration_us;
	const uint64_t *dependencies;
	size_t dependency_count;
	const char *inputs;
	char pg_name[64]; /* or empty */
	/* Its attributes of these names, or WEIR_CHAKRA_ABSENT. */
	int64_t is_cpu_op;
	int64_t tid;
	int64_t stream;
	int64_t num_ops;
	int64_t comm_type;
	int64_t comm_size;
	int64_t comm_src;
	int64_t comm_dst;
	int64_t comm_tag;
};

struct weir_chakra_file {
	FILE *stream;
	struct weir_input input;
	struct weir_digest digest; /* of what has been read, once the file is closed */
	struct Chakra__Node *message;
	uint64_t node_count; /* so far */
};

/* Call weir_chakra_close() even if this fails. No error of these functions names the file. */
int weir_chakra_open(struct weir_chakra_file *file, const char *path, struct weir_error *err);
/* Returns 1, or 0 at the end of the file. */
int weir_chakra_next(struct weir_chakra_file *file, struct weir_chakra_node *node,
		     struct weir_error *err);
void weir_chakra_close(struct weir_chakra_file *file);
