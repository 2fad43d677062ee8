/* SPDX-License-Identifier: BSD-3-Clause */
/* The steps from a lab's settings to its structs, in their order. Private to lib/reader. */
#pragma once

#include <glib.h>

#include "config/keys.h"
#include "spec/address_pool.h"
#include "spec/peer.h"

/* Where a port was described. A host's group serves as both. */
struct weir_port_source {
	const struct weir_setting *node;
	const struct weir_setting *port;
};

struct weir_lab_reader {
	struct weir_lab *lab;
	const struct weir_setting *root;
	const struct weir_setting *defaults; /* or NULL */
	struct weir_port_source *sources; /* by port */
	struct weir_error *err;
};

/* Keys that `defaults` and nodes hand down, and those that only a port itself may have. */
extern const struct weir_key weir_port_keys[], weir_port_own_keys[];
extern const struct weir_key weir_macsec_keys[];
extern const struct weir_key weir_lldp_keys[], weir_dcbx_keys[];
extern const struct weir_key weir_node_keys[]; /* of switches and hosts alike */
extern const struct weir_key weir_switch_keys[];
extern const struct weir_key weir_host_keys[], weir_host_port_keys[];
/* All the tables of a class, of a switch and of a host. */
extern const struct weir_key *const weir_class_tables[], *const weir_switch_tables[],
								 *const weir_host_tables[];

int weir_read_classes(const struct weir_lab_reader *reader);
/* These two append a node and its ports to the lab, which has room for them. */
int weir_read_switch(const struct weir_lab_reader *reader, const struct weir_setting *group);
int weir_read_host(const struct weir_lab_reader *reader, const struct weir_setting *group);
int weir_read_links(const struct weir_lab_reader *reader);
int weir_read_addresses(const struct weir_lab_reader *reader);
/* Refuses what a NIC that handles pauses would not let its port do. */
int weir_check_hardware_pfc(const struct weir_lab_reader *reader, uint32_t index);
int weir_read_macsec(const struct weir_lab_reader *reader);
int weir_read_routes(const struct weir_lab_reader *reader);
int weir_read_watch(const struct weir_lab_reader *reader);
int weir_read_exact(const struct weir_lab_reader *reader);
int weir_read_nics(const struct weir_lab_reader *reader);
int weir_check_buffer(const struct weir_lab_reader *reader, const struct weir_node_spec *node);

/* All of the above. On failure the lab is still to be freed. */
int weir_read_lab(struct weir_lab *lab, struct weir_setting *root, struct weir_error *err);
extern const struct weir_key weir_lab_keys[];

/* For the steps: appends a node, and a port to the last node with the keys that all ports have. */
struct weir_node_spec *weir_lab_add_node(struct weir_lab *lab, const struct weir_setting *group,
					 enum weir_node_kind kind);
int weir_read_port(const struct weir_lab_reader *reader, const char *name,
		   struct weir_port_source source);
/* A host's `peer`, which may be NULL. After its port. */
int weir_read_peer(const struct weir_lab_reader *reader, struct weir_node_spec *node,
		   const struct weir_setting *group);
int weir_read_port_classes(const struct weir_lab_reader *reader, uint32_t index);
int weir_read_lldp(const struct weir_lab_reader *reader, uint32_t index);
int weir_read_trunk(const struct weir_setting *trunk, struct weir_port_spec *port,
		    struct weir_error *err);
/* Stores the keys of a switch that `group` has. Accepts NULL. */
/* After all nodes and links: enlarges a switch's default `mac_entries` to fit the lab. */
void weir_fit_mac_entries(const struct weir_lab_reader *reader, struct weir_node_spec *node);
int weir_read_switch_keys(const struct weir_setting *group, struct weir_switch_spec *sw,
			  struct weir_error *err);
/* Makes up the addresses of one version that are not given. `room` is for its own use. */
int weir_assign_addresses(const struct weir_lab_reader *reader, unsigned int version,
			  struct weir_address_ranges *room);

/* A setting of a port, or else of its node, or NULL. */
static inline const struct weir_setting *weir_port_given(const struct weir_lab_reader *reader,
							 uint32_t port, const char *path)
{
	return weir_setting_find(reader->sources[port].port, path)
		       ?: weir_setting_find(reader->sources[port].node, path);
}

/* The same, but it looks in `defaults` too. */
static inline const struct weir_setting *weir_port_inherited(const struct weir_lab_reader *reader,
							     uint32_t port, const char *path)
{
	return weir_port_given(reader, port, path) ?: weir_setting_find(reader->defaults, path);
}
