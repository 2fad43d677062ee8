/* SPDX-License-Identifier: BSD-3-Clause */
/* The steps by which weir_read_lab() turns settings into a lab. Private to lib/reader. */
#pragma once

#include <glib.h>

#include "config/keys.h"
#include "spec/address_pool.h"
#include "spec/peer.h"

/* The groups of settings that describe a port. For a host, `port` is its own, or its LAG's. */
struct weir_port_source {
	const struct weir_setting *node;
	const struct weir_setting *port;
	const struct weir_setting *lag; /* the named LAG that it is a member of, or NULL */
	/* Of a member of a host's LAG: its items of that LAG's lists. */
	const struct weir_setting *link, *device;
};

struct weir_lab_reader {
	struct weir_lab *lab;
	const struct weir_setting *root;
	const struct weir_setting *defaults; /* or NULL */
	/* What `defaults` makes of a port. It is read for the first port, and copied for all. */
	struct weir_port_spec *default_port;
	struct weir_port_source *sources; /* by port */
	struct weir_error *err;
};

/* The keys that a port inherits from `defaults` and its node, and those that it does not. */
extern const struct weir_key weir_port_keys[], weir_port_own_keys[];
extern const struct weir_key weir_macsec_keys[];
extern const struct weir_key weir_lldp_keys[], weir_dcbx_keys[];
extern const struct weir_key weir_bfd_keys[], weir_lacp_keys[];
extern const struct weir_key weir_telemetry_keys[];
extern const struct weir_key weir_node_keys[]; /* of switches and hosts alike */
extern const struct weir_key weir_switch_keys[];
extern const struct weir_key weir_host_keys[], weir_host_port_keys[];
/* All the tables of a class, of a switch and of a host. */
extern const struct weir_key *const weir_class_tables[];
extern const struct weir_key *const weir_switch_tables[];
extern const struct weir_key *const weir_host_tables[];

int weir_read_classes(const struct weir_lab_reader *reader);
/* In reader/direct. The last refuses `virtual_channels`, in a lab that has no use for them. */
int weir_read_channels(const struct weir_lab_reader *reader, uint64_t claimed_dscps);
void weir_copy_to_channels(struct weir_class_spec *classes);
int weir_refuse_channels(const struct weir_lab_reader *reader);
/* These two append a node and its ports to the lab, which has room for them. */
int weir_read_switch(const struct weir_lab_reader *reader, const struct weir_setting *group);
int weir_read_host(const struct weir_lab_reader *reader, const struct weir_setting *group);
int weir_read_links(const struct weir_lab_reader *reader);
/* Refuses a loop of bridges, wires and layer 2 tenants. */
int weir_check_no_loops(const struct weir_lab_reader *reader);
int weir_read_addresses(const struct weir_lab_reader *reader);
/* Refuses settings that conflict with pfc = "hardware" at a port. */
int weir_check_hardware_pfc(const struct weir_lab_reader *reader, uint32_t index);
int weir_check_credits(const struct weir_lab_reader *reader);
int weir_read_macsec(const struct weir_lab_reader *reader);
int weir_read_routes(const struct weir_lab_reader *reader);
int weir_read_bgp(const struct weir_lab_reader *reader);
int weir_read_watch(const struct weir_lab_reader *reader);
int weir_read_exact(const struct weir_lab_reader *reader);
int weir_read_nics(const struct weir_lab_reader *reader);
int weir_check_buffer(const struct weir_lab_reader *reader, const struct weir_node_spec *node);

/* Takes all those steps in that order. The lab must be freed even if this fails. */
int weir_read_lab(struct weir_lab *lab, struct weir_setting *root, struct weir_error *err);
extern const struct weir_key weir_lab_keys[];

/* The first appends a node. The second appends a port to it, and reads the keys of any port. */
struct weir_node_spec *weir_lab_add_node(struct weir_lab *lab, const struct weir_setting *group,
					 enum weir_node_kind kind);
int weir_read_port(const struct weir_lab_reader *reader, const char *name,
		   struct weir_port_source source);
/* Reads a host's `peer`, which may be NULL, once its port has been read. */
int weir_read_peer(const struct weir_lab_reader *reader, struct weir_node_spec *node,
		   const struct weir_setting *group);
int weir_read_port_classes(const struct weir_lab_reader *reader, uint32_t index);

/* The groups that describe one class: the lab's, a node's and a port's. Any may be NULL. */
struct weir_class_groups {
	const struct weir_setting *of_lab, *of_node, *of_port;
};

struct weir_class_groups weir_port_class_groups(const struct weir_lab_reader *reader, uint32_t port,
						unsigned int priority);
/* Finds a path such as "ecn.kmin" in the nearest of the groups that has it. */
const struct weir_setting *weir_class_find(const struct weir_class_groups *groups,
					   const char *path);

extern const struct weir_key weir_trim_keys[];
/* Completes and checks a class's `trim`, once its keys and all the lab's classes have been read. */
int weir_finish_trim(const struct weir_lab *lab, const struct weir_class_groups *groups,
		     unsigned int priority, struct weir_class_spec *class, struct weir_error *err);
/* Sets the lab's `trimmed`, once it has its links and addresses. */
int weir_read_trimming(const struct weir_lab_reader *reader);
int weir_read_lldp(const struct weir_lab_reader *reader, uint32_t index);
int weir_read_bfd(const struct weir_lab_reader *reader, uint32_t index);
void weir_read_lacp(const struct weir_lab_reader *reader, uint32_t index);
/* After the LAGs and addresses: these settle which ports run each protocol, and with whom. */
int weir_finish_bfd(const struct weir_lab_reader *reader);
void weir_finish_lacp(const struct weir_lab_reader *reader);
/* After the links and addresses: checks each node's `telemetry`, and settles the hosts' room. */
int weir_finish_telemetry(const struct weir_lab_reader *reader);
int weir_read_trunk(const struct weir_setting *trunk, struct weir_port_spec *port,
		    struct weir_error *err);
/* After all nodes and links: enlarges a switch's default `mac_entries` to fit the lab. */
void weir_fit_mac_entries(const struct weir_lab_reader *reader, struct weir_node_spec *node);
/* Stores the keys of a switch that `group` has. Accepts NULL. */
int weir_read_switch_keys(const struct weir_setting *group, struct weir_switch_spec *sw,
			  struct weir_error *err);
/* Generates the addresses of one IP version that the lab omits. `room` is scratch space. */
int weir_assign_addresses(const struct weir_lab_reader *reader, unsigned int version,
			  struct weir_address_ranges *room);

/* Reads a unicast MAC, from which `count` addresses count up. Without `given`, it does nothing. */
int weir_read_mac(const struct weir_setting *given, uint32_t count, uint64_t *mac,
		  struct weir_error *err);
/* Reads a prefix that has no host bits. If it is no prefix, the error says what is `accepted`. */
int weir_read_subnet(const struct weir_setting *setting, const char *accepted,
		     struct weir_prefix *subnet, struct weir_error *err);
/* Finds a switch's port or LAG by its name there, and sets its weir_port_interface(). */
int weir_read_interface_name(const struct weir_lab *lab, const struct weir_node_spec *node,
			     const struct weir_setting *name, uint32_t *port,
			     struct weir_error *err);

/* protocols/read_vxlan.c: the first comes before segments and addresses, and the second after. */
int weir_read_tenants(const struct weir_lab_reader *reader);
int weir_read_vteps(const struct weir_lab_reader *reader);

/* protocols/read_lags.c */
struct weir_lag_spec;
extern const struct weir_key weir_lag_keys[];
int weir_check_default_lags(const struct weir_setting *defaults, struct weir_error *err);
/* Before a switch's ports are read: checks its `lags`, each of which may have keys of `tables`. */
int weir_check_named_lags(const struct weir_setting *node, const struct weir_key *const *tables,
			  struct weir_error *err);
/* After that check: the LAG of a switch that lists the port with this name, or NULL. */
const struct weir_setting *weir_lag_naming(const struct weir_setting *node, const char *port);
/* Once ports are linked: adds the switches' LAGs to the lab. */
int weir_read_lags(const struct weir_lab_reader *reader);
/* How many ports a member of `hosts` asks for, before it has been checked. */
unsigned int weir_host_port_count(const struct weir_setting *host);
/* For a host that has `lags`: appends its ports to the lab, and its LAG. */
int weir_read_bond(const struct weir_lab_reader *reader, const struct weir_setting *host);
void weir_lab_add_lag(struct weir_lab *lab, const struct weir_lag_spec *lag);
/* Once speeds and tags are settled: refuses a LAG whose members differ, or lead apart. */
int weir_check_lags(const struct weir_lab_reader *reader);
/* Gives every member of a LAG the addresses of its first. */
void weir_share_lag_addresses(struct weir_lab *lab);

/* A setting of a port, or else of its LAG, or else of its node, or NULL. */
static inline const struct weir_setting *weir_port_given(const struct weir_lab_reader *reader,
							 uint32_t port, const char *path)
{
	return weir_setting_find(reader->sources[port].port, path)
		       ?: weir_setting_find(reader->sources[port].lag, path)
		       ?: weir_setting_find(reader->sources[port].node, path);
}

/* The same, but it looks in `defaults` too. */
static inline const struct weir_setting *weir_port_inherited(const struct weir_lab_reader *reader,
							     uint32_t port, const char *path)
{
	return weir_port_given(reader, port, path) ?: weir_setting_find(reader->defaults, path);
}
