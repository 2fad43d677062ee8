/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/sflow_agent.h"

#include <glib.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "flow/report.h"
#include "os/system.h"
#include "port/monitor/sampler.h"
#include "port/ring.h"

/* The samples that each worker's ring holds. The main thread empties it every few milliseconds. */
#define SLOTS 4096

#define AGENT_COUNTERS(X) \
	X(flow_samples, "frames sampled") \
	X(counter_samples, "sets of a port's counters") \
	X(dropped_samples, "frames that were chosen when the main thread had fallen behind") \
	X(datagrams, "datagrams that hold the samples") \
	X(unsent_datagrams, "those of them that the kernel did not take")

struct counters {
	AGENT_COUNTERS(WEIR_COUNTER_FIELD)
};

WEIR_COUNTER_LIST(weir_sflow_counter_list, AGENT_COUNTERS);

/* An sFlow data source: one port that is sampled. */
struct source {
	struct weir_sampler *sampler; /* NULL if the port was never sampled */
	GArray *samples; /* if it has no worker's ring */
	bool is_on;
	uint32_t flow_samples; /* these two are the sequence numbers of its latest samples */
	uint32_t counter_samples;
	bool has_last_counters; /* it was stopped, and these are still to be sent */
	struct weir_sflow_sample last_counters;
};

struct connection {
	int fd; /* or -1 */
	struct weir_ip local_address;
};

struct worker {
	struct rte_ring *samples;
	unsigned int backlog; /* how many of them are to be sent now */
};

struct weir_sflow_agent {
	const struct weir_lab *lab;
	uint64_t seed;
	struct weir_sflow_spec spec; /* the settings that the samplers and `connection` now have */
	struct connection connection;
	struct connection prepared; /* to a new collector, until the change is settled */
	bool is_changed; /* that change has been applied, and not yet settled */
	bool is_on; /* at some port */
	bool is_reported; /* it has been on, since the start or the last restart */
	uint32_t sub_agent; /* our lowest ifIndex, to differ from another process of the lab */
	uint32_t sequence; /* of the latest datagram */
	uint64_t latest_ps;
	struct counters counters;
	uint64_t earlier_drops; /* the samplers' sum at the last restart */
	struct weir_sflow_datagram datagram;
	struct source *sources; /* by port */
	unsigned int worker_count;
	struct worker workers[];
};

union socket_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

static uint8_t *address_bytes(union socket_address *address)
{
	return address->any.sa_family == AF_INET ? (uint8_t *)&address->v4.sin_addr
						 : address->v6.sin6_addr.s6_addr;
}

static int open_connection(struct connection *connection, const struct weir_sflow_spec *spec,
			   struct weir_error *err)
{
	union socket_address address = {.v6 = {0}};
	socklen_t length = sizeof(address);
	char text[WEIR_IP_TEXT_BYTES];

	weir_ip_format(&spec->collector, text);
	address.any.sa_family = spec->collector.version == 4 ? AF_INET : AF_INET6;
	address.v4.sin_port = htons(spec->udp_port); /* in the same place for both */
	memcpy(address_bytes(&address), spec->collector.bytes, weir_ip_bytes(&spec->collector));
	connection->fd =
		socket(address.any.sa_family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (connection->fd < 0 || connect(connection->fd, &address.any, length) < 0 ||
	    getsockname(connection->fd, &address.any, &length) < 0)
		return WEIR_FAIL_ERRNO(err, "cannot send to the sFlow collector %s", text);
	connection->local_address = weir_ip_read(address_bytes(&address), spec->collector.version);
	return 0;
}

static void close_connection(struct connection *connection)
{
	if (connection->fd >= 0)
		close(connection->fd);
	connection->fd = -1;
}

struct weir_sflow_agent *weir_sflow_agent_create(const struct weir_lab *lab, unsigned int workers,
						 uint64_t seed)
{
	struct weir_sflow_agent *agent =
		g_malloc0(sizeof(*agent) + workers * sizeof(struct worker));

	agent->lab = lab;
	agent->seed = seed;
	agent->sub_agent = UINT32_MAX;
	agent->connection.fd = agent->prepared.fd = -1;
	agent->worker_count = workers;
	agent->sources = g_new0(struct source, lab->port_count);
	for (unsigned int w = 0; w < workers; w++)
		agent->workers[w].samples =
			weir_ring_create(SLOTS, sizeof(struct weir_sflow_sample));
	return agent;
}

void weir_sflow_agent_destroy(struct weir_sflow_agent *agent)
{
	if (agent == NULL)
		return;
	close_connection(&agent->connection);
	close_connection(&agent->prepared);
	for (uint32_t i = 0; i < agent->lab->port_count; i++) {
		if (!agent->sources[i].is_on)
			free(agent->sources[i].sampler);
		g_clear_pointer(&agent->sources[i].samples, g_array_unref);
	}
	for (unsigned int w = 0; w < agent->worker_count; w++)
		free(agent->workers[w].samples);
	free(agent->sources);
	free(agent);
}

static bool has_same_collector(const struct weir_sflow_spec *a, const struct weir_sflow_spec *b)
{
	return weir_ip_equal(&a->collector, &b->collector) && a->udp_port == b->udp_port;
}

static bool is_same_spec(const struct weir_sflow_spec *a, const struct weir_sflow_spec *b)
{
	return has_same_collector(a, b) && weir_ip_equal(&a->agent, &b->agent) &&
	       a->one_in == b->one_in && a->snap_bytes == b->snap_bytes &&
	       a->interval_ps == b->interval_ps && a->direction == b->direction;
}

static struct weir_sample_queue make_queue(struct weir_sflow_agent *agent, struct source *source,
					   unsigned int worker)
{
	if (agent->worker_count > 0)
		return (struct weir_sample_queue){.ring = agent->workers[worker].samples};
	source->samples = g_array_new(false, false, sizeof(struct weir_sflow_sample));
	return (struct weir_sample_queue){.array = source->samples};
}

int weir_sflow_agent_prepare(struct weir_sflow_agent *agent, const struct weir_port *port,
			     const struct weir_sflow_spec *spec, struct weir_error *err)
{
	const uint32_t index = (uint32_t)(port->spec - agent->lab->ports);
	struct source *source = &agent->sources[index];

	if (source->sampler == NULL)
		source->sampler =
			weir_sampler_create(make_queue(agent, source, port->attachment.worker),
					    weir_rng_seed(agent->seed, WEIR_RNG_SAMPLER, index));

	if (agent->prepared.fd >= 0 || (agent->is_on && has_same_collector(&agent->spec, spec)))
		return 0;
	return open_connection(&agent->prepared, spec, err);
}

static void start_source(struct weir_sflow_agent *agent, struct weir_port *port, uint32_t index)
{
	weir_sampler_start(agent->sources[index].sampler, port, &agent->lab->watch.sflow);
	agent->sources[index].is_on = true;
	agent->is_reported = true;
	if (agent->sequence == 0)
		agent->sub_agent = RTE_MIN(agent->sub_agent, index + 1);
}

/* From here on, datagrams go where the lab now says. */
static void follow_lab(struct weir_sflow_agent *agent)
{
	agent->spec = agent->lab->watch.sflow;
	if (agent->is_on && agent->prepared.fd < 0)
		return;
	close_connection(&agent->connection);
	agent->connection = agent->prepared;
	agent->prepared.fd = -1;
}

int weir_sflow_agent_attach(struct weir_sflow_agent *agent, struct weir_port *port,
			    struct weir_error *err)
{
	const int rc = weir_sflow_agent_prepare(agent, port, &agent->lab->watch.sflow, err);

	if (rc != 0)
		return rc;
	start_source(agent, port, (uint32_t)(port->spec - agent->lab->ports));
	agent->is_on = true;
	follow_lab(agent);
	return 0;
}

/* Counts the samples that wait now. Only those are sent, so a busy worker cannot keep us here. */
static void measure_backlog(struct weir_sflow_agent *agent)
{
	for (unsigned int w = 0; w < agent->worker_count; w++)
		agent->workers[w].backlog = weir_ring_count(agent->workers[w].samples);
}

static void take_last_counters(const struct weir_sflow_agent *agent, struct source *source,
			       uint64_t now_ps)
{
	source->last_counters = weir_sampler_counters(source->sampler, now_ps);
	source->has_last_counters = agent->spec.interval_ps != 0;
}

void weir_sflow_agent_apply(struct weir_sflow_agent *agent, struct weir_port *const *ports,
			    uint64_t now_ps)
{
	const struct weir_lab *lab = agent->lab;
	const bool has_new_spec = !is_same_spec(&agent->spec, &lab->watch.sflow);

	measure_backlog(agent);
	agent->is_changed = true;
	agent->is_on = false;
	for (uint32_t i = 0; i < lab->port_count; i++) {
		struct source *source = &agent->sources[i];
		const bool is_wanted =
			ports[i] != NULL && (lab->ports[i].watched & WEIR_WATCH_SFLOW) != 0;

		if (source->is_on && (has_new_spec || !is_wanted)) {
			take_last_counters(agent, source, now_ps);
			weir_sampler_stop(source->sampler);
			source->is_on = false;
		}
		if (is_wanted && !source->is_on)
			start_source(agent, ports[i], i);
		agent->is_on |= is_wanted;
	}
}

static void flush(struct weir_sflow_agent *agent)
{
	struct weir_sflow_datagram *datagram = &agent->datagram;

	if (datagram->bytes == 0)
		return;
	agent->counters.datagrams++;
	weir_sflow_end(datagram, ++agent->sequence, (uint32_t)(agent->latest_ps / WEIR_MS));

	ssize_t sent = send(agent->connection.fd, datagram->data, datagram->bytes, 0);

	/* This reports an earlier datagram that found no collector. Ours has not been sent. */
	if (sent < 0 && errno == ECONNREFUSED)
		sent = send(agent->connection.fd, datagram->data, datagram->bytes, 0);
	agent->counters.unsent_datagrams += sent < 0;
	datagram->bytes = 0;
}

/* Returns false if the datagram has no room. */
static bool append(struct weir_sflow_agent *agent, const struct weir_sflow_sample *sample,
		   struct weir_sflow_source source)
{
	struct weir_sflow_datagram *datagram = &agent->datagram;
	const struct weir_ip *address = agent->spec.agent.version != 0
						? &agent->spec.agent
						: &agent->connection.local_address;
	char name[2 * WEIR_NAME_BYTES];

	if (datagram->bytes == 0)
		weir_sflow_begin(datagram, address, agent->sub_agent);
	if (!sample->of_counters)
		return weir_sflow_add_frame(datagram, source, &sample->frame, sample->data);
	snprintf(name, sizeof(name), "%s.%s", agent->lab->nodes[sample->port->node].name,
		 sample->port->name);
	return weir_sflow_add_interface(datagram, source, &sample->interface, name);
}

static void add(struct weir_sflow_agent *agent, const struct weir_link_status *links,
		struct weir_sflow_sample *sample)
{
	const uint32_t index = (uint32_t)(sample->port - agent->lab->ports);
	struct source *from = &agent->sources[index];
	const struct weir_sflow_source source = {
		.if_index = index + 1,
		.sequence = sample->of_counters ? ++from->counter_samples : ++from->flow_samples,
	};

	if (sample->of_counters && links->is_up != NULL)
		sample->interface.up &= links->is_up(links->context, index);
	agent->counters.counter_samples += sample->of_counters;
	agent->counters.flow_samples += !sample->of_counters;
	while (!append(agent, sample, source))
		flush(agent);
	agent->latest_ps = RTE_MAX(agent->latest_ps, sample->time_ps);
}

static void add_backlog(struct weir_sflow_agent *agent, const struct weir_link_status *links)
{
	struct weir_sflow_sample sample;

	for (struct worker *w = agent->workers; w < agent->workers + agent->worker_count; w++) {
		for (; w->backlog > 0 &&
		       rte_ring_sc_dequeue_elem(w->samples, &sample, sizeof(sample)) == 0;
		     w->backlog--)
			add(agent, links, &sample);
	}
	for (uint32_t i = 0; agent->worker_count == 0 && i < agent->lab->port_count; i++) {
		GArray *samples = agent->sources[i].samples;

		if (samples == NULL)
			continue;
		for (unsigned int s = 0; s < samples->len; s++)
			add(agent, links, &g_array_index(samples, struct weir_sflow_sample, s));
		g_array_set_size(samples, 0);
	}
}

static void send_last_counters(struct weir_sflow_agent *agent, const struct weir_link_status *links)
{
	for (uint32_t i = 0; i < agent->lab->port_count; i++) {
		if (agent->sources[i].has_last_counters)
			add(agent, links, &agent->sources[i].last_counters);
		agent->sources[i].has_last_counters = false;
	}
	flush(agent);
}

void weir_sflow_agent_settle(struct weir_sflow_agent *agent, const struct weir_link_status *links)
{
	if (!agent->is_changed) {
		close_connection(&agent->prepared);
		return;
	}
	add_backlog(agent, links);
	send_last_counters(agent, links);
	agent->is_changed = false;
	follow_lab(agent);
}

void weir_sflow_agent_poll(struct weir_sflow_agent *agent, const struct weir_link_status *links)
{
	measure_backlog(agent);
	add_backlog(agent, links);
	flush(agent);
}

void weir_sflow_agent_finish(struct weir_sflow_agent *agent, const struct weir_link_status *links,
			     uint64_t now_ps)
{
	weir_sflow_agent_poll(agent, links);
	for (uint32_t i = 0; i < agent->lab->port_count; i++) {
		if (agent->sources[i].is_on)
			take_last_counters(agent, &agent->sources[i], now_ps);
	}
	send_last_counters(agent, links);
}

static uint64_t count_drops(const struct weir_sflow_agent *agent)
{
	uint64_t drops = 0;

	for (uint32_t i = 0; i < agent->lab->port_count; i++) {
		if (agent->sources[i].sampler != NULL)
			drops += weir_sampler_drops(agent->sources[i].sampler);
	}
	return drops;
}

void weir_sflow_agent_restart(struct weir_sflow_agent *agent)
{
	agent->counters = (struct counters){0};
	agent->earlier_drops = count_drops(agent);
	agent->is_reported = agent->is_on;
}

void weir_sflow_agent_report(const struct weir_sflow_agent *agent, json_t *result)
{
	struct counters counters = agent->counters;

	if (!agent->is_reported)
		return;
	counters.dropped_samples = count_drops(agent) - agent->earlier_drops;
	json_object_set_new(
		result, "sflow",
		weir_json_with_counters(json_object(), &weir_sflow_counter_list, &counters));
}
