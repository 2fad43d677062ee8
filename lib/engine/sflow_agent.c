/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/sflow_agent.h"

#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "flow/report.h"
#include "os/system.h"
#include "port/monitor/sampler.h"
#include "port/ring.h"

/* For each worker. The main thread comes every few milliseconds. */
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

struct source {
	struct weir_sampler *sampler; /* or NULL */
	uint32_t flow_samples;
	uint32_t counter_samples;
};

struct weir_sflow_agent {
	const struct weir_lab *lab;
	int fd;
	struct weir_ip address;
	uint32_t sub_agent; /* our lowest ifIndex: another process may export for the same lab */
	uint64_t latest_ps;
	struct counters counters;
	struct weir_sflow_datagram datagram;
	struct source *sources; /* by port */
	unsigned int workers;
	struct rte_ring *rings[];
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

static int open_socket(struct weir_sflow_agent *agent, struct weir_error *err)
{
	const struct weir_sflow_spec *spec = &agent->lab->watch.sflow;
	union socket_address address = {.v6 = {0}};
	socklen_t length = sizeof(address);
	char text[WEIR_IP_TEXT_BYTES];

	weir_ip_format(&spec->collector, text);
	address.any.sa_family = spec->collector.version == 4 ? AF_INET : AF_INET6;
	address.v4.sin_port = htons(spec->udp_port); /* in the same place for both */
	memcpy(address_bytes(&address), spec->collector.bytes, weir_ip_bytes(&spec->collector));
	agent->fd = socket(address.any.sa_family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (agent->fd < 0 || connect(agent->fd, &address.any, length) < 0 ||
	    getsockname(agent->fd, &address.any, &length) < 0)
		return WEIR_FAIL_ERRNO(err, "cannot send to the sFlow collector %s", text);
	agent->address = spec->agent.version != 0
				 ? spec->agent
				 : weir_ip_read(address_bytes(&address), spec->collector.version);
	return 0;
}

int weir_sflow_agent_create(struct weir_sflow_agent **agent, const struct weir_lab *lab,
			    unsigned int workers, struct weir_error *err)
{
	struct weir_sflow_agent *made =
		calloc(1, sizeof(*made) + workers * sizeof(struct rte_ring *));

	*agent = made;
	if (made == NULL)
		return WEIR_NO_MEMORY(err);
	made->lab = lab;
	made->fd = -1;
	made->sub_agent = UINT32_MAX;
	made->workers = workers;
	made->sources = calloc(lab->port_count, sizeof(*made->sources));
	for (unsigned int w = 0; w < workers; w++) {
		made->rings[w] = weir_ring_create(SLOTS, sizeof(struct weir_sflow_sample));
		if (made->rings[w] == NULL)
			return WEIR_NO_MEMORY(err);
	}
	return made->sources != NULL ? open_socket(made, err) : WEIR_NO_MEMORY(err);
}

void weir_sflow_agent_destroy(struct weir_sflow_agent *agent)
{
	if (agent == NULL)
		return;
	if (agent->fd >= 0)
		close(agent->fd);
	for (unsigned int w = 0; w < agent->workers; w++)
		free(agent->rings[w]);
	free(agent->sources);
	free(agent);
}

int weir_sflow_agent_attach(struct weir_sflow_agent *agent, struct weir_port *port, uint64_t seed)
{
	const uint32_t index = (uint32_t)(port->spec - agent->lab->ports);

	agent->sub_agent = RTE_MIN(agent->sub_agent, index + 1);
	agent->sources[index].sampler = weir_sampler_attach(
		port, &agent->lab->watch.sflow, agent->rings[port->attachment.worker],
		weir_rng_seed(seed, WEIR_RNG_SAMPLER, index));
	return agent->sources[index].sampler != NULL ? 0 : -ENOMEM;
}

static void flush(struct weir_sflow_agent *agent)
{
	struct weir_sflow_datagram *datagram = &agent->datagram;

	if (datagram->bytes == 0)
		return;
	weir_sflow_end(datagram, (uint32_t)++agent->counters.datagrams,
		       (uint32_t)(agent->latest_ps / WEIR_MS));

	ssize_t sent = send(agent->fd, datagram->data, datagram->bytes, 0);

	/* That is news of an earlier datagram, which found no collector. */
	if (sent < 0 && errno == ECONNREFUSED)
		sent = send(agent->fd, datagram->data, datagram->bytes, 0);
	agent->counters.unsent_datagrams += sent < 0;
	datagram->bytes = 0;
}

/* Returns false if the datagram has no room. */
static bool append(struct weir_sflow_agent *agent, const struct weir_sflow_sample *sample,
		   struct weir_sflow_source source)
{
	struct weir_sflow_datagram *datagram = &agent->datagram;
	char name[2 * WEIR_NAME_BYTES];

	if (datagram->bytes == 0)
		weir_sflow_begin(datagram, &agent->address, agent->sub_agent);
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

void weir_sflow_agent_poll(struct weir_sflow_agent *agent, const struct weir_link_status *links)
{
	struct weir_sflow_sample sample;

	for (unsigned int w = 0; w < agent->workers; w++) {
		/* No more than it held at first, so that a busy worker cannot keep us here. */
		for (unsigned int n = weir_ring_count(agent->rings[w]);
		     n > 0 &&
		     rte_ring_sc_dequeue_elem(agent->rings[w], &sample, sizeof(sample)) == 0;
		     n--)
			add(agent, links, &sample);
	}
	flush(agent);
}

void weir_sflow_agent_finish(struct weir_sflow_agent *agent, const struct weir_link_status *links,
			     uint64_t now_ps)
{
	weir_sflow_agent_poll(agent, links);
	for (uint32_t i = 0; i < agent->lab->port_count; i++) {
		if (agent->sources[i].sampler == NULL || agent->lab->watch.sflow.interval_ps == 0)
			continue;

		struct weir_sflow_sample sample =
			weir_sampler_counters(agent->sources[i].sampler, now_ps);

		add(agent, links, &sample);
	}
	flush(agent);
}

json_t *weir_sflow_agent_report(const struct weir_sflow_agent *agent)
{
	struct counters counters = agent->counters;

	for (uint32_t i = 0; i < agent->lab->port_count; i++) {
		if (agent->sources[i].sampler != NULL)
			counters.dropped_samples += weir_sampler_drops(agent->sources[i].sampler);
	}
	return weir_json_with_counters(json_object(), &weir_sflow_counter_list, &counters);
}
