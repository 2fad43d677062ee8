/* SPDX-License-Identifier: BSD-3-Clause */
#include "spec/frame_priority.h"

#include "spec/stream_frames.h"

/* A frame's priority is settled by the end of the traffic class behind one VLAN tag. */
#define DECIDING_BYTES (WEIR_ETHER_BYTES + WEIR_VLAN_BYTES + 2)

/* The start of a sender's frames, before any field varies. */
struct model {
	uint8_t data[WEIR_MAX_RAW_HEADER_BYTES];
	uint32_t bytes;
	uint32_t l3_at; /* unless it is raw */
};

static struct model model_of(const struct weir_job_spec *job, const struct weir_node_spec *host,
			     const struct weir_port_spec *port)
{
	struct model model = {0};
	const unsigned int version = host->host.ip.version;

	if (job->stream.headers != NULL) {
		model.bytes = job->stream.headers->bytes;
		memcpy(model.data, job->stream.headers->data, model.bytes);
		return model;
	}
	model.l3_at = weir_ether_write(model.data, 0, 0,
				       port->vlan < 0 ? -1 : job->priority << WEIR_VLAN_PCP_SHIFT,
				       version == 4 ? WEIR_ETHER_IPV4 : WEIR_ETHER_IPV6);
	model.bytes = model.l3_at + WEIR_IPV6_BYTES;
	model.data[model.l3_at] = (uint8_t)(version << 4);
	weir_ip_set_traffic_class(model.data + model.l3_at, (uint8_t)(job->dscp << 2));
	return model;
}

/* Those that one field's values give, or 0 if none differs from the model's own. */
static uint8_t priorities_by(const struct weir_lab *lab, const struct weir_port_spec *port,
			     struct model model, const struct weir_varying_field *field)
{
	const uint32_t at = field->byte + (field->base == WEIR_HEADER_IPV4 ? model.l3_at : 0);
	const uint64_t count = field->count != 0 && field->count < WEIR_MAX_FIELD_VALUES
				       ? field->count
				       : WEIR_MAX_FIELD_VALUES;
	const uint8_t own = weir_frame_priority(lab, port, model.data, model.bytes);
	uint8_t priorities = 0;

	if (field->base == WEIR_HEADER_UDP || at >= DECIDING_BYTES ||
	    8 * at + field->bit + field->bits <= 8 * WEIR_OFFSET(ether, type))
		return 0;
	for (uint64_t i = 0; i < count; i++) {
		weir_field_put(model.data + at, field, weir_field_value_at(field, i));
		priorities |= 1U << weir_frame_priority(lab, port, model.data, model.bytes);
	}
	return priorities != 1U << own ? priorities : 0;
}

static uint8_t senders_priorities(const struct weir_lab *lab, const struct weir_job_spec *job,
				  const struct weir_node_spec *host)
{
	const struct weir_port_spec *port = &lab->ports[host->first_port];
	const struct model model = model_of(job, host, port);
	uint8_t priorities = 0;

	for (uint32_t i = 0; i < job->stream.field_count; i++)
		priorities |= priorities_by(lab, port, model, &job->stream.fields[i]);
	return priorities ?: 1U << weir_frame_priority(lab, port, model.data, model.bytes);
}

uint8_t weir_job_frame_priorities(const struct weir_lab *lab, const struct weir_job_spec *job)
{
	uint8_t priorities = 0;

	if (job->pattern < WEIR_PATTERN_STREAM && job->transport.protocol == WEIR_PROTOCOL_UET)
		return 1U << job->priority | 1U << job->transport.uet.ack_priority;
	if (job->stream.headers == NULL && job->stream.field_count == 0)
		return 1U << job->priority;
	for (uint32_t i = 0; i < job->from.count; i++)
		priorities |= senders_priorities(lab, job, &lab->nodes[job->from.at[i].node]);
	return priorities;
}
