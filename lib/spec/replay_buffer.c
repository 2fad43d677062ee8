/* SPDX-License-Identifier: BSD-3-Clause */
#include "spec/replay_buffer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/units.h"
#include "capture/reader.h"
#include "spec/frame_priority.h"
#include "spec/rank_path.h"
#include "wire/fixup.h"

#define ICMPV6_FIRST_DISCOVERY 133
#define ICMPV6_LAST_DISCOVERY 137

struct loader {
	struct weir_replay_buffer *buffer;
	const struct weir_lab *lab;
	const struct weir_job_spec *job;
	const struct weir_port_spec *port; /* the sender's */
	struct weir_capture_reader reader;
	uint64_t byte_capacity;
	uint64_t frame_capacity;
	bool skipped_snapped; /* a frame that was skipped had been cut by the snap length */
};

/* A frame on its way to the replay buffer. Offsets in `headers` are into `data`. */
struct staged_frame {
	uint8_t data[WEIR_MAX_FRAME_BYTES];
	uint32_t bytes;
	enum weir_frame_kind kind;
	struct weir_headers headers;
};

/* Its pauses and its LLDP were meant for the link on which they were captured. */
static bool is_link_control(const struct weir_record *record, const struct weir_headers *h)
{
	return h->ether_type == WEIR_ETHER_MAC_CONTROL || h->ether_type == WEIR_ETHER_LLDP ||
	       (weir_link_type_is_ethernet(record->link_type) &&
		weir_mac_is_link_local(weir_ether_dst(record->frame)));
}

/* Neighbour discovery, like ARP, is about the addresses that would be replaced. */
static bool can_readdress(const struct weir_record *record, enum weir_frame_kind kind,
			  const struct weir_headers *h)
{
	const uint8_t *l4 = record->frame + h->l4_at;

	if (kind < WEIR_FRAME_IP || h->ether_type == WEIR_ETHER_ROCE_V1 ||
	    !weir_packet_can_fix_up(record->frame, h))
		return false;
	return h->protocol != WEIR_IP_ICMPV6 || h->l4_at >= record->held_bytes ||
	       WEIR_GET(l4, icmp, type) < ICMPV6_FIRST_DISCOVERY ||
	       WEIR_GET(l4, icmp, type) > ICMPV6_LAST_DISCOVERY;
}

/* These return 1 to go on with the frame, 0 to skip it, or a negative errno. */
static int check_size(const struct loader *loader, const struct weir_record *record,
		      uint32_t frame_bytes, uint32_t packet_bytes, struct weir_error *err)
{
	const struct weir_replay_spec *spec = &loader->job->replay;

	if (packet_bytes > loader->port->mtu_bytes ||
	    frame_bytes > weir_port_max_frame_bytes(loader->port))
		return spec->oversize == WEIR_REPLAY_SKIP
			       ? 0
			       : WEIR_FAIL(err, EINVAL,
					   "frame %" PRIu64
					   " has a packet of %u bytes, but the mtu "
					   "of %s is %u; raise that, or set oversize = \"skip\"",
					   loader->reader.frames, packet_bytes,
					   loader->lab->nodes[loader->port->node].name,
					   loader->port->mtu_bytes);
	if (record->held_bytes == record->frame_bytes || spec->truncated == WEIR_REPLAY_PAD)
		return 1;
	return spec->truncated == WEIR_REPLAY_SKIP
		       ? 0
		       : WEIR_FAIL(err, EINVAL,
				   "%s left %u of the %u bytes of frame %" PRIu64
				   "; set truncated = \"pad\" to send zeros for the rest, or "
				   "\"skip\"",
				   record->parsed.is_trimmed ? "trimming" : "the snap length",
				   record->held_bytes, record->frame_bytes, loader->reader.frames);
}

static void copy_padded(uint8_t *to, const struct weir_record *record, uint32_t from_at,
			uint32_t bytes)
{
	const uint32_t held_bytes = MIN(bytes, record->held_bytes - from_at);

	memcpy(to, record->frame + from_at, held_bytes);
	memset(to + held_bytes, 0, bytes - held_bytes);
}

static int stage_verbatim(const struct loader *loader, const struct weir_record *record,
			  const struct weir_headers *h, struct staged_frame *staged,
			  struct weir_error *err)
{
	const int rc = check_size(loader, record, record->frame_bytes,
				  record->frame_bytes - h->l3_at, err);

	if (rc <= 0)
		return rc;
	staged->bytes = record->frame_bytes;
	copy_padded(staged->data, record, 0, staged->bytes);
	return 1;
}

static int stage_readdressed(const struct loader *loader, const struct weir_record *record,
			     const struct weir_headers *h, struct staged_frame *staged,
			     struct weir_error *err)
{
	const struct weir_rank from = loader->job->from.at[0], to = loader->job->to.at[0];
	const struct weir_node_spec *nodes = loader->lab->nodes;
	const struct weir_ip src = weir_ip_add(&nodes[from.node].host.ip, from.endpoint);
	const struct weir_ip dst = weir_ip_add(&nodes[to.node].host.ip, to.endpoint);
	const unsigned int version = weir_ip_version(record->frame + h->l3_at);
	const uint32_t packet_bytes = h->end_at - h->l3_at;
	const int priority = h->tci >= 0 ? h->tci >> WEIR_VLAN_PCP_SHIFT
					 : loader->lab->dscp_priority[h->traffic_class >> 2];
	const uint32_t l3_at = weir_ether_write(
		staged->data, weir_rank_port(loader->lab, to)->mac + to.endpoint,
		loader->port->mac + from.endpoint,
		loader->port->vlan < 0 ? -1 : priority << WEIR_VLAN_PCP_SHIFT | loader->port->vlan,
		h->ether_type);

	if (version != src.version)
		return WEIR_FAIL(err, EINVAL,
				 "frame %" PRIu64 " is IPv%u, but %s has IPv%u; change the hosts' "
				 "ip_version, or leave such frames out with filter = \"%s\"",
				 loader->reader.frames, version, nodes[from.node].name, src.version,
				 src.version == 4 ? "ip" : "ip6");

	const int rc = check_size(loader, record, l3_at + packet_bytes, packet_bytes, err);

	if (rc <= 0)
		return rc;
	staged->bytes = l3_at + packet_bytes;
	copy_padded(staged->data + l3_at, record, h->l3_at, packet_bytes);

	uint8_t *ip = staged->data + l3_at;

	memcpy(WEIR_IP_FIELD(ip, version == 4, src), src.bytes, weir_ip_bytes(&src));
	memcpy(WEIR_IP_FIELD(ip, version == 4, dst), dst.bytes, weir_ip_bytes(&dst));
	return 1;
}

static int stage(const struct loader *loader, const struct weir_record *record,
		 struct staged_frame *staged, struct weir_error *err)
{
	const struct weir_headers *h = &record->parsed.headers;

	if (record->parsed.state == WEIR_RECORD_FOREIGN ||
	    record->parsed.state == WEIR_RECORD_OVERNESTED)
		return 0;
	if (!loader->job->replay.readdress && !weir_link_type_is_ethernet(record->link_type))
		return WEIR_FAIL(err, EINVAL,
				 "its frames have no Ethernet header, so they can only be "
				 "readdressed: name a host in \"to\"");
	if (record->parsed.state != WEIR_RECORD_PARSED || is_link_control(record, h))
		return 0;
	if (!loader->job->replay.readdress)
		return stage_verbatim(loader, record, h, staged, err);
	return can_readdress(record, record->parsed.kind, h)
		       ? stage_readdressed(loader, record, h, staged, err)
		       : 0;
}

static bool is_ip(const struct staged_frame *staged)
{
	return staged->kind >= WEIR_FRAME_IP;
}

/* The ICRC covers neither field. */
static void reclass(const struct weir_job_spec *job, struct staged_frame *staged)
{
	uint8_t *ip = staged->data + staged->headers.l3_at;

	if (staged->headers.tci >= 0)
		weir_vlan_set_priority(staged->data, job->priority);
	if (!is_ip(staged))
		return;
	weir_ip_set_traffic_class(
		ip, (uint8_t)(job->dscp << 2 | (staged->headers.traffic_class & WEIR_ECN_MASK)));
	if (weir_ip_version(ip) == 4)
		weir_ipv4_set_checksum(ip);
}

/* Pages of an array's spare part are never touched, and so take no memory. */
static void *grow(void *array, uint64_t *capacity, uint64_t count, size_t item_bytes)
{
	if (count <= *capacity)
		return array;
	*capacity = count + count / 2;
	return reallocarray(array, *capacity, item_bytes);
}

static int append(struct loader *loader, const struct staged_frame *staged, struct weir_error *err)
{
	struct weir_replay_buffer *buffer = loader->buffer;
	const uint64_t limit_bytes = loader->job->replay.memory_bytes;
	char text[WEIR_QUANTITY_BYTES];

	if (buffer->byte_count + staged->bytes +
		    (buffer->count + 1) * WEIR_REPLAY_BUFFER_FRAME_COST_BYTES >
	    limit_bytes)
		return WEIR_FAIL(err, EINVAL,
				 "the job's memory, %s, is used up at frame %" PRIu64
				 "; raise that key, or choose fewer frames with a filter",
				 weir_format_size((double)limit_bytes, text),
				 loader->reader.frames);

	uint8_t *bytes =
		grow(buffer->bytes, &loader->byte_capacity, buffer->byte_count + staged->bytes, 1);
	struct weir_replay_buffer_frame *frames =
		grow(buffer->frames, &loader->frame_capacity, buffer->count + 1, sizeof(*frames));

	buffer->bytes = bytes ?: buffer->bytes;
	buffer->frames = frames ?: buffer->frames;
	if (bytes == NULL || frames == NULL)
		return WEIR_NO_MEMORY(err);
	memcpy(bytes + buffer->byte_count, staged->data, staged->bytes);
	frames[buffer->count] = (struct weir_replay_buffer_frame){
		.at = buffer->byte_count,
		.time_ns = loader->reader.latest_ns - loader->reader.first_ns,
		.bytes = (uint16_t)staged->bytes,
		.priority =
			weir_frame_priority(loader->lab, loader->port, staged->data, staged->bytes),
	};
	buffer->priorities |= 1U << frames[buffer->count++].priority;
	buffer->byte_count += staged->bytes;
	buffer->wire_bytes += staged->bytes + WEIR_FRAME_OVERHEAD_BYTES;
	return 0;
}

static int add(void *context, const struct weir_record *captured, struct weir_error *err)
{
	struct loader *loader = context;
	const struct weir_replay_spec *spec = &loader->job->replay;
	struct weir_record record = *captured;
	struct staged_frame staged;

	if (record.is_duplicate) {
		loader->buffer->duplicate_frames++;
		return 0;
	}
	if ((record.held_bytes == record.frame_bytes || record.parsed.is_trimmed) &&
	    weir_link_type_is_ethernet(record.link_type) &&
	    weir_frame_ends_in_fcs(record.frame, record.held_bytes) &&
	    record.held_bytes >= record.parsed.headers.l3_at + (uint32_t)WEIR_FCS_BYTES) {
		record.held_bytes -= WEIR_FCS_BYTES;
		loader->buffer->fcs_frames++;
		/* A mirror that trimmed the frame gave it a new FCS, within the packet's length. */
		record.frame_bytes = MAX(record.held_bytes, record.parsed.headers.end_at);
	}
	memset(staged.data, 0, WEIR_MIN_FRAME_BYTES);
	staged.bytes = 0;

	const bool padded = record.held_bytes < record.frame_bytes;
	const int rc = stage(loader, &record, &staged, err);

	loader->buffer->skipped_frames += rc == 0;
	loader->skipped_snapped |= rc == 0 && padded;
	if (rc <= 0)
		return rc;
	loader->buffer->padded_frames += padded;
	staged.bytes = MAX(staged.bytes, WEIR_MIN_FRAME_BYTES);
	staged.kind = weir_parse(staged.data, staged.bytes, staged.bytes, &staged.headers);
	if (spec->reclass)
		reclass(loader->job, &staged);
	if ((spec->readdress || padded) && is_ip(&staged) &&
	    weir_packet_can_fix_up(staged.data, &staged.headers))
		weir_packet_fix_up(staged.data, &staged.headers);
	return append(loader, &staged, err);
}

int weir_replay_buffer_load(struct weir_replay_buffer *buffer, const struct weir_lab *lab,
			    const struct weir_job_spec *job, const char *path, const char *filter,
			    struct weir_error *err)
{
	struct loader loader = {
		.buffer = buffer,
		.lab = lab,
		.job = job,
		.port = weir_rank_port(lab, job->from.at[0]),
		.reader = {.add = add,
			   .context = &loader,
			   .opens_overlays = job->replay.decapsulate,
			   .filter = filter,
			   .digest = &buffer->digest},
	};
	const int rc = weir_capture_read(path, &loader.reader, err);
	const uint64_t span_ns = loader.reader.latest_ns - loader.reader.first_ns;

	if (rc < 0)
		return rc;
	buffer->file_frames = loader.reader.frames;
	buffer->filtered_frames = buffer->file_frames - buffer->count - buffer->skipped_frames -
				  buffer->duplicate_frames;
	buffer->cut_off = loader.reader.cut_off;
	if (buffer->count == 0)
		return WEIR_FAIL(err, EINVAL,
				 "there is nothing to replay: it has %" PRIu64
				 " whole frames, the filter leaves out %" PRIu64 ", and %" PRIu64
				 " are of kinds that are skipped%s",
				 buffer->file_frames, buffer->filtered_frames,
				 buffer->skipped_frames,
				 loader.skipped_snapped ? ", or cut short by the snap length" : "");
	buffer->period_ns =
		span_ns +
		MIN(span_ns / MAX(buffer->file_frames - buffer->duplicate_frames - 1, 1), ~span_ns);
	return 0;
}

void weir_replay_buffer_destroy(struct weir_replay_buffer *buffer)
{
	if (buffer == NULL)
		return;
	free(buffer->bytes);
	free(buffer->frames);
	free(buffer);
}
