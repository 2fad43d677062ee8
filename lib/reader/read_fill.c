/* SPDX-License-Identifier: BSD-3-Clause */
/* `fill`: the size of a many-to-one job, as a multiple of what fills the target's switch. */
#include <math.h>
#include <sys/param.h>

#include "reader/profile_reader.h"
#include "spec/buffer_plan.h"

#define MAX_FILL 1e6

/* The senders whose data crosses the fabric, and the ports by which it enters. */
struct senders {
	uint32_t ranks;
	uint32_t ports;
	double total_bps;
	double fastest_bps;
};

static struct senders survey_senders(const struct weir_lab *lab, const struct weir_job_spec *job)
{
	bool counted[WEIR_MAX_NODES] = {0};
	struct senders senders = {0};

	for (uint32_t i = 0; i < job->from.count; i++) {
		const struct weir_rank_path path =
			weir_rank_path_find(lab, job, job->from.at[i], job->to.at[0], 0);

		senders.ranks += path.on_wire;
		if (!path.on_wire || counted[path.nic_node])
			continue;

		const double bps =
			(double)lab->ports[lab->nodes[path.nic_node].first_port].speed_bps;

		counted[path.nic_node] = true;
		senders.ports++;
		senders.total_bps += bps;
		senders.fastest_bps = fmax(senders.fastest_bps, bps);
	}
	return senders;
}

/* The most that a switch holds for one egress port, when so many ports send to it. */
static double capacity_bytes(const struct weir_lab *lab, uint32_t egress, unsigned int priority,
			     uint32_t sending_ports)
{
	const struct weir_node_spec *node = &lab->nodes[lab->ports[egress].node];
	const uint32_t groups = MAX(MIN(sending_ports, node->port_count - 1), 1);
	uint64_t group_bytes = 0, lossy_bytes = 0;

	/* A lossless frame is charged to its ingress, and a lossy one to the egress. */
	for (uint32_t port = node->first_port; port < node->first_port + node->port_count; port++) {
		if (weir_port_classes(lab, port)[priority].lossless)
			group_bytes =
				MAX(group_bytes, weir_threshold_bytes(lab, port, priority, groups) +
							 weir_headroom_cells(lab, port, priority) *
								 node->sw.buffer.cell_bytes);
		else if (lossy_bytes == 0)
			lossy_bytes = weir_threshold_bytes(lab, egress, priority, 1);
	}
	return (double)MAX(groups * group_bytes, lossy_bytes);
}

/* Sets how much each sender must send at once for the backlog to reach the switch's capacity. */
static int find_filling_bytes(const struct weir_job_reader *reader, const struct weir_setting *fill,
			      double *bytes)
{
	const struct weir_lab *lab = reader->lab;
	const struct weir_job_spec *job = reader->job;
	const struct weir_node_spec *target = &lab->nodes[job->to.at[0].node];
	const struct weir_port_spec *port = weir_rank_port(lab, job->to.at[0]);
	const struct senders senders = survey_senders(lab, job);
	const double excess_bps = senders.total_bps - (double)port->speed_bps;
	const unsigned int planes = target->host.second_plane_node != 0 ? 2 : 1;

	for (uint32_t i = 1; i < job->to.count; i++) {
		if (job->to.at[i].node != job->to.at[0].node)
			return WEIR_REFUSE(fill, reader->err,
					   "fill needs every target to be on one host");
	}
	if (port->peer == WEIR_NO_PORT ||
	    lab->nodes[lab->ports[port->peer].node].kind != WEIR_NODE_SWITCH)
		return WEIR_REFUSE(fill, reader->err,
				   "fill needs a buffer to fill, and the lab links %s to no switch",
				   target->name);
	if (excess_bps <= 0)
		return WEIR_REFUSE(fill, reader->err,
				   "the senders cannot fill a buffer, since together they are no "
				   "faster than %s; add senders, or choose a slower target",
				   target->name);

	/* The backlog grows by the excess rate at least until the fastest port has finished. */
	const double port_bytes = capacity_bytes(lab, port->peer, job->priority, senders.ports) *
				  senders.fastest_bps / excess_bps;

	*bytes = planes * port_bytes * senders.ports / senders.ranks;
	return 0;
}

static int read_fill(const struct weir_job_reader *reader, const struct weir_setting *fill,
		     uint32_t open_transfers)
{
	static const struct weir_key key = {
		.type = WEIR_KEY_REAL, .bytes = sizeof(double), .low = 1e-6, .high = MAX_FILL};
	double times, bytes = 0;
	const int rc = weir_value_read(fill, &key, &times, reader->err)
			       ?: find_filling_bytes(reader, fill, &bytes);

	if (rc == 0)
		reader->job->messages.size_bytes = (uint64_t)fmin(
			fmax(ceil(times * bytes / open_transfers), 1), (double)WEIR_MAX_JOB_BYTES);
	return rc;
}

int weir_read_size_or_fill(const struct weir_job_reader *reader, const char *size_key,
			   uint32_t open_transfers)
{
	const struct weir_setting *given;

	if (weir_setting_either(reader->group, size_key, "fill", &given, reader->err) < 0)
		return -EINVAL;
	if (given == NULL)
		return WEIR_REFUSE(reader->group, reader->err,
				   "the key \"%s\" or \"fill\" is missing", size_key);
	return given == weir_job_given(reader, "fill") ? read_fill(reader, given, open_transfers)
						       : 0;
}
