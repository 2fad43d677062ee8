/* SPDX-License-Identifier: BSD-3-Clause */
/* A port's `bfd`: whether it has a session, and with whom. */
#include "reader/lab_reader.h"
#include "reader/names.h"
#include "routing/segments.h"
#include "spec/lag.h"
#include "spec/prefix.h"
#include "spec/vxlan.h"

#define KEY(key, kind, field) WEIR_KEY(key, kind, struct weir_bfd_spec, field)
const struct weir_key weir_bfd_keys[] = {
	{KEY("enabled", BOOL, enabled)},
	{KEY("interval", TIME, interval_ps), .preset = "300ms", .min = 10 * WEIR_US,
	 .max = 60 * WEIR_S},
	{KEY("multiplier", INTEGER, multiplier), .preset = "3", .min = 1, .max = UINT8_MAX},
	{KEY("dscp", INTEGER, dscp), .preset = "48", .max = WEIR_DSCPS - 1},
	{.name = "neighbour"},
	{0},
};

static const struct weir_node_spec *node_of(const struct weir_lab *lab, uint32_t port)
{
	return &lab->nodes[lab->ports[port].node];
}

static bool has_addresses(const struct weir_lab *lab, uint32_t port)
{
	return node_of(lab, port)->kind == WEIR_NODE_HOST ||
	       (weir_node_is_router(node_of(lab, port)) && !weir_port_is_bridged_access(lab, port));
}

/* The setting by which a host, or a switch's port or LAG, itself asks for BFD; or NULL. */
static const struct weir_setting *own_setting(const struct weir_lab_reader *reader, uint32_t index)
{
	const struct weir_port_source *source = &reader->sources[index];

	if (node_of(reader->lab, index)->kind == WEIR_NODE_HOST)
		return weir_port_given(reader, index, "bfd");
	return weir_setting_find(source->port, "bfd") ?: weir_setting_find(source->lag, "bfd");
}

int weir_read_bfd(const struct weir_lab_reader *reader, uint32_t index)
{
	const struct weir_setting *neighbour = weir_port_inherited(reader, index, "bfd.neighbour");
	struct weir_bfd_spec *bfd = &reader->lab->ports[index].bfd;

	bfd->neighbour_port = WEIR_NO_PORT;
	if (weir_port_inherited(reader, index, "bfd.enabled") == NULL)
		bfd->enabled = weir_port_inherited(reader, index, "bfd") != NULL;
	if (node_of(reader->lab, index)->kind == WEIR_NODE_HOST)
		bfd->enabled &= weir_port_given(reader, index, "bfd") != NULL;
	if (bfd->interval_ps % WEIR_US != 0)
		return weir_setting_reject(weir_port_inherited(reader, index, "bfd.interval"),
					   reader->err, "a whole number of microseconds");
	if (neighbour != NULL &&
	    (neighbour->text == NULL || !weir_ip_parse(neighbour->text, &bfd->neighbour)))
		return weir_setting_reject(neighbour, reader->err, "an IPv4 or IPv6 address");
	return 0;
}

static struct weir_prefix link_local_of(const struct weir_lab *lab, uint32_t port)
{
	return (struct weir_prefix){weir_ip_link_local(lab->ports[port].mac), 64};
}

/* The port's address that is in the neighbour's subnet, or none. */
static struct weir_ip source_for(const struct weir_lab *lab, uint32_t port,
				 const struct weir_ip *neighbour)
{
	const struct weir_prefix candidates[] = {weir_port_address(lab, port, neighbour->version),
						 link_local_of(lab, port)};

	for (size_t i = 0; i < G_N_ELEMENTS(candidates); i++) {
		if (candidates[i].ip.version == neighbour->version &&
		    weir_ip_same_subnet(&candidates[i].ip, neighbour, candidates[i].bits) &&
		    !weir_ip_equal(&candidates[i].ip, neighbour))
			return candidates[i].ip;
	}
	return (struct weir_ip){0};
}

/* The address at which `port` reaches `far`: IPv4 if they share a subnet, else IPv6. */
static struct weir_ip neighbour_address(const struct weir_lab *lab, uint32_t port, uint32_t far)
{
	for (unsigned int version = 4; version <= 6; version += 2) {
		const struct weir_ip ip = weir_port_address(lab, far, version).ip;

		if (ip.version != 0 && source_for(lab, port, &ip).version != 0)
			return ip;
	}
	return link_local_of(lab, far).ip;
}

static bool has_address(const struct weir_lab *lab, uint32_t port, const struct weir_ip *ip)
{
	const struct weir_prefix own = weir_port_address(lab, port, ip->version);
	const struct weir_prefix link_local = link_local_of(lab, port);

	return weir_ip_equal(ip, &own.ip) || weir_ip_equal(ip, &link_local.ip);
}

static const struct weir_segment *segment_of(const struct weir_lab *lab, uint32_t port)
{
	return weir_port_segment(lab, weir_port_interface(lab, port));
}

/* Whether a port's packets could be for `other`. Those of a LAG's member cross no bridge. */
static bool is_candidate(const struct weir_lab *lab, uint32_t port, uint32_t other)
{
	const struct weir_port_spec *spec = &lab->ports[port];

	if (other == WEIR_NO_PORT || other == port || !has_addresses(lab, other) ||
	    (spec->lag != 0) != (lab->ports[other].lag != 0))
		return false;
	return spec->bfd.neighbour.version != 0 ? has_address(lab, other, &spec->bfd.neighbour)
						: lab->ports[other].bfd.enabled;
}

/* Counts the ports of the lab that could be a port's neighbour, and sets *found to one of them. */
static uint32_t find_neighbour(const struct weir_lab *lab, uint32_t port, uint32_t *found)
{
	const uint32_t far = weir_port_far_end(lab, port);
	const struct weir_segment *segment = segment_of(lab, port);
	uint32_t count = 0;

	*found = far;
	if (lab->ports[port].lag != 0)
		return is_candidate(lab, port, far);
	for (uint32_t i = 0; i < segment->member_count; i++) {
		if (is_candidate(lab, port, segment->members[i])) {
			*found = segment->members[i];
			count++;
		}
	}
	return count;
}

/* Returns whether the port has a session, or an error. Sets its neighbour's port if one fits. */
static int choose_neighbour(const struct weir_lab_reader *reader, uint32_t index)
{
	struct weir_lab *lab = reader->lab;
	struct weir_bfd_spec *bfd = &lab->ports[index].bfd;
	const struct weir_setting *asked = own_setting(reader, index);
	char label[WEIR_PORT_LABEL_BYTES];
	uint32_t found;
	const uint32_t count = find_neighbour(lab, index, &found);

	if (count == 1)
		bfd->neighbour_port = found;
	if (count == 1 || bfd->neighbour.version != 0)
		return true;
	if (count > 1)
		return WEIR_REFUSE(weir_port_inherited(reader, index, "bfd"), reader->err,
				   "%s has one BFD session, and %u neighbours that run BFD; give "
				   "it a bfd.neighbour, or bfd.enabled = false",
				   weir_port_label(lab, index, label), count);
	if (segment_of(lab, index)->open || asked == NULL)
		return segment_of(lab, index)->open;
	return WEIR_REFUSE(asked, reader->err,
			   "no neighbour of %s runs BFD; give `bfd` to both ends of the link",
			   weir_port_label(lab, index, label));
}

static int set_addresses(const struct weir_lab_reader *reader, uint32_t index)
{
	struct weir_lab *lab = reader->lab;
	struct weir_bfd_spec *bfd = &lab->ports[index].bfd;
	char label[WEIR_PORT_LABEL_BYTES], text[WEIR_IP_TEXT_BYTES];

	if (bfd->neighbour.version == 0 && bfd->neighbour_port != WEIR_NO_PORT) {
		const struct weir_bfd_spec *far = &lab->ports[bfd->neighbour_port].bfd;

		/* Both ends must use one pair of addresses, so follow an end that has chosen. */
		if (far->neighbour.version != 0 && has_address(lab, index, &far->neighbour))
			bfd->neighbour = source_for(lab, bfd->neighbour_port, &far->neighbour);
		if (bfd->neighbour.version == 0)
			bfd->neighbour = neighbour_address(lab, index, bfd->neighbour_port);
	}
	if (bfd->neighbour.version == 0)
		return 0;
	bfd->source = source_for(lab, index, &bfd->neighbour);
	if (bfd->source.version != 0)
		return 0;
	return WEIR_REFUSE(weir_port_inherited(reader, index, "bfd.neighbour")
				   ?: weir_port_inherited(reader, index, "bfd"),
			   reader->err, "%s is not another address in a subnet of %s",
			   weir_ip_format(&bfd->neighbour, text),
			   weir_port_label(lab, index, label));
}

/* Whether the port's neighbour has the same session, seen from its end. */
static bool is_mutual(const struct weir_lab *lab, const struct weir_bfd_spec *bfd)
{
	const struct weir_bfd_spec *far = &lab->ports[bfd->neighbour_port].bfd;

	return far->enabled && weir_ip_equal(&far->neighbour, &bfd->source) &&
	       weir_ip_equal(&far->source, &bfd->neighbour);
}

static int check_node(const struct weir_lab_reader *reader, uint32_t index)
{
	struct weir_bfd_spec *bfd = &reader->lab->ports[index].bfd;
	const struct weir_setting *given = weir_port_given(reader, index, "bfd");

	if (!bfd->enabled || has_addresses(reader->lab, index))
		return 0;
	bfd->enabled = false;
	/* A VTEP's own `bfd` is for its routed ports. */
	if (weir_port_is_bridged_access(reader->lab, index))
		return own_setting(reader, index) == NULL
			       ? 0
			       : WEIR_REFUSE(given, reader->err,
					     "BFD needs an IP address, and a port of a layer 2 "
					     "tenant has none");
	return given == NULL ? 0
			     : WEIR_REFUSE(given, reader->err,
					   "BFD needs an IP address, so the switch needs mode = "
					   "\"router\"");
}

int weir_finish_bfd(const struct weir_lab_reader *reader)
{
	struct weir_lab *lab = reader->lab;
	bool *has_session = g_new0(bool, lab->port_count);
	int rc = 0;

	for (uint32_t i = 0; rc == 0 && i < lab->port_count; i++)
		rc = check_node(reader, i);
	for (uint32_t i = 0; rc >= 0 && i < lab->port_count; i++) {
		rc = lab->ports[i].bfd.enabled ? choose_neighbour(reader, i) : 0;
		has_session[i] = rc > 0;
	}
	for (uint32_t i = 0; rc >= 0 && i < lab->port_count; i++) {
		lab->ports[i].bfd.enabled = has_session[i];
		rc = has_session[i] ? set_addresses(reader, i) : 0;
	}
	g_free(has_session);
	for (uint32_t i = 0; rc == 0 && i < lab->port_count; i++) {
		struct weir_bfd_spec *bfd = &lab->ports[i].bfd;

		if (bfd->neighbour_port != WEIR_NO_PORT && !is_mutual(lab, bfd))
			bfd->neighbour_port = WEIR_NO_PORT;
	}
	return rc;
}
