/* SPDX-License-Identifier: BSD-3-Clause */
/* Looks up a lab's nodes, ports and classes by name. An error suggests the nearest name. */
#pragma once

#include "config/setting.h"
#include "spec/lab.h"

#define WEIR_PORT_LABEL_BYTES (2 * WEIR_NAME_BYTES)

/* Each returns an index or a priority, or -ENOENT. For the first two, `err` may be NULL. */
int weir_lab_find_node(const struct weir_lab *lab, const char *name, struct weir_error *err);
int weir_lab_find_class(const struct weir_lab *lab, const char *name, struct weir_error *err);
int weir_lab_find_host(const struct weir_lab *lab, const char *name, struct weir_error *err);

/* Finds "NODE.PORT", or a host's port by the host's name alone. Sets an index into lab->ports. */
int weir_lab_find_port(const struct weir_lab *lab, const char *name, uint32_t *port,
		       struct weir_error *err);
/* The same for a setting. If that is a group or a list, the error says what is `accepted`. */
int weir_read_port_name(const struct weir_lab *lab, const struct weir_setting *setting,
			const char *accepted, uint32_t *port, struct weir_error *err);

/* Returns the priority of the class that a setting names; for NULL, that of RoCE. */
int weir_read_class_name(const struct weir_lab *lab, const struct weir_setting *setting,
			 struct weir_error *err);

/* Writes "NODE.PORT", or a host's name, to `text`, and returns that. */
const char *weir_port_label(const struct weir_lab *lab, uint32_t port,
			    char text[WEIR_PORT_LABEL_BYTES]);

/* The priority of CNPs unless a job names one: that of the class "cnp", or else of DSCP 48. */
unsigned int weir_lab_cnp_priority(const struct weir_lab *lab);
