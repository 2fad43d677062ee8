/* SPDX-License-Identifier: BSD-3-Clause */
/* Looking up a lab's parts by name. Private to lib/reader. */
#pragma once

#include "base/error.h"
#include "spec/lab.h"

#define WEIR_PORT_LABEL_BYTES (2 * WEIR_NAME_BYTES)

/*
 * Each returns an index (of a class: its priority), or -ENOENT and, if `err` is not NULL, advice.
 */
int weir_lab_find_node(const struct weir_lab *lab, const char *name, struct weir_error *err);
int weir_lab_find_class(const struct weir_lab *lab, const char *name, struct weir_error *err);
/* The same for a node that must be a host. It needs `err`. */
int weir_lab_find_host(const struct weir_lab *lab, const char *name, struct weir_error *err);

/* "NODE.PORT", or a host's name. Returns `text`. */
const char *weir_port_label(const struct weir_lab *lab, uint32_t port,
			    char text[WEIR_PORT_LABEL_BYTES]);

/* Where CNPs go unless a job says otherwise: the class "cnp", or that of the NICs' usual DSCP. */
unsigned int weir_lab_cnp_priority(const struct weir_lab *lab);

/* Once all nodes have their names, makes finding one quick. */
void weir_lab_index_nodes(struct weir_lab *lab);
