/* SPDX-License-Identifier: BSD-3-Clause */
#include "capture/writer.h"

#include <fcntl.h>
#include <glib.h>
#include <pcap/pcap.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "os/growing_file.h"
#include "os/spool.h"

#define SNAP_BYTES 65535
#define NS_PER_S 1000000000
#define SPOOL_BYTES (64 << 20)
/* At least as many as the spool holds of the shortest Ethernet frames, with their records. */
#define SPOOLED_FRAMES (SPOOL_BYTES / 64)
/* Large, so that the writer seldom makes a system call. */
#define BUFFER_BYTES (1 << 20)

/* The pcap record header before each frame. */
struct record {
	uint32_t s;
	uint32_t ns;
	uint32_t head_bytes;
	uint32_t bytes;
};

struct weir_capture {
	pcap_t *format;
	pcap_dumper_t *dumper;
	char *path;
	int first_errno;
	struct weir_spool *spool; /* or NULL */
	struct weir_capture_options options; /* if it is spooled */
	uint16_t *head_bytes; /* if spooled: the saved length of each of the latest frames */
	struct weir_capture_tally tally;
	char buffer[]; /* of BUFFER_BYTES, unless it is spooled */
};

static void capture_free(struct weir_capture *capture)
{
	if (capture->dumper != NULL)
		pcap_dump_close(capture->dumper);
	if (capture->format != NULL)
		pcap_close(capture->format);
	free(capture->head_bytes);
	free(capture->path);
	free(capture);
}

static off_t whole_frames_bytes(FILE *in)
{
	struct record record;
	off_t whole = 0, end = sizeof(struct pcap_file_header);

	while (fseeko(in, end - 1, SEEK_SET) == 0 && getc(in) != EOF) {
		whole = end;
		if (fread(&record, sizeof(record), 1, in) != 1)
			break;
		end += (off_t)sizeof(record) + record.head_bytes;
	}
	return whole;
}

static int capture_flush(struct weir_capture *capture, struct weir_error *err)
{
	FILE *file = pcap_dump_file(capture->dumper);

	if (capture->first_errno == 0 && pcap_dump_flush(capture->dumper) != 0)
		capture->first_errno = errno;
	if (capture->first_errno == 0)
		return 0;
	__fpurge(file);
	weir_growing_trim(fileno(file), whole_frames_bytes);
	return WEIR_FAIL(err, capture->first_errno, "cannot write the capture %s: %s",
			 capture->path, strerror(capture->first_errno));
}

/* Takes over `fd`. */
static int capture_create(struct weir_capture *capture, const char *path, int fd,
			  size_t buffer_bytes, struct weir_error *err)
{
	capture->tally.file_bytes = sizeof(struct pcap_file_header);
	capture->path = g_strdup(path);
	capture->format = pcap_open_dead_with_tstamp_precision(DLT_EN10MB, SNAP_BYTES,
							       PCAP_TSTAMP_PRECISION_NANO);

	FILE *file = capture->format != NULL ? fdopen(fd, "w") : NULL;

	if (file == NULL) {
		close(fd);
		return WEIR_NO_MEMORY(err);
	}
	if (buffer_bytes > 0)
		setvbuf(file, capture->buffer, _IOFBF, buffer_bytes);
	__fsetlocking(file, FSETLOCKING_BYCALLER);
	/* libpcap owns the file from here, even if this fails. */
	capture->dumper = pcap_dump_fopen(capture->format, file);
	if (capture->dumper == NULL)
		return WEIR_FAIL(err, EIO, "cannot write the capture %s: %s", path,
				 pcap_geterr(capture->format));
	return capture_flush(capture, err);
}

static int start_spool(struct weir_capture *capture, struct weir_error *err)
{
	const struct weir_spool_options spooling = {
		.bytes = SPOOL_BYTES,
		.waits = capture->options.waits,
		.patience_s = WEIR_SPOOL_PATIENCE_S,
		.stop = capture->options.stop,
	};

	capture->head_bytes = g_new(uint16_t, SPOOLED_FRAMES);
	/* Touch the pages now, so that the worker takes no page fault. */
	explicit_bzero(capture->head_bytes, SPOOLED_FRAMES * sizeof(*capture->head_bytes));

	const int ret = weir_spool_open(&capture->spool, fileno(pcap_dump_file(capture->dumper)),
					&spooling);

	return ret == 0 ? 0
			: WEIR_FAIL(err, -ret, "cannot start the capture %s: %s", capture->path,
				    strerror(-ret));
}

int weir_capture_open(struct weir_capture **capture, const char *path,
		      const struct weir_capture_options *options, struct weir_error *err)
{
	const bool spooled = options != NULL;
	const size_t buffer_bytes = spooled ? 0 : BUFFER_BYTES;
	struct weir_capture *made = g_malloc0(sizeof(*made) + buffer_bytes);

	*capture = NULL;
	if (spooled)
		made->options = *options;

	const int fd =
		weir_growing_open(path, made->options.on_request ? O_EXCL : 0, made->options.stop);
	int ret = fd >= 0 ? capture_create(made, path, fd, buffer_bytes, err)
			  : WEIR_FAIL(err, -fd, "cannot create the capture %s: %s", path,
				      weir_growing_cause(fd));

	if (ret == 0 && spooled)
		ret = start_spool(made, err);
	if (ret == 0) {
		*capture = made;
		return 0;
	}
	/* We created the file, and it would block the next try, which may not overwrite it. */
	if (fd >= 0 && made->options.on_request)
		unlink(path);
	capture_free(made);
	return ret;
}

struct weir_capture_tally weir_capture_tally(const struct weir_capture *capture)
{
	return capture->tally;
}

const char *weir_capture_path(const struct weir_capture *capture)
{
	return capture->path;
}

bool weir_capture_is_on_request(const struct weir_capture *capture)
{
	return capture->options.on_request;
}

static bool spool_frame(struct weir_capture *capture, const struct pcap_pkthdr *header,
			const uint8_t *frame)
{
	const struct record record = {(uint32_t)header->ts.tv_sec, (uint32_t)header->ts.tv_usec,
				      header->caplen, header->len};
	const struct weir_spool_part parts[] = {{&record, sizeof(record)}, {frame, header->caplen}};

	/* Once one frame exceeds the limit, so do all later ones: the file has no gaps. */
	if (capture->tally.file_bytes + sizeof(record) + header->caplen >
		    capture->options.limit_bytes ||
	    weir_spool_has_failed(capture->spool))
		capture->options.limit_bytes = 0;
	if (capture->options.limit_bytes == 0 || !weir_spool_put(capture->spool, parts, 2))
		return false;
	capture->head_bytes[capture->tally.frames % SPOOLED_FRAMES] = (uint16_t)header->caplen;
	return true;
}

static bool dump_frame(struct weir_capture *capture, const struct pcap_pkthdr *header,
		       const uint8_t *frame)
{
	if (capture->first_errno != 0)
		return false;
	pcap_dump((u_char *)capture->dumper, header, frame);
	if (ferror_unlocked(pcap_dump_file(capture->dumper)))
		capture->first_errno = errno;
	return capture->first_errno == 0;
}

void weir_capture_write(struct weir_capture *capture, const uint8_t *frame, uint32_t bytes,
			uint64_t time_ns)
{
	weir_capture_write_head(capture, frame, bytes, bytes, time_ns);
}

void weir_capture_write_head(struct weir_capture *capture, const uint8_t *frame,
			     uint32_t head_bytes, uint32_t bytes, uint64_t time_ns)
{
	/* In a nanosecond file, tv_usec holds nanoseconds. */
	const struct pcap_pkthdr header = {
		.ts.tv_sec = (time_t)(time_ns / NS_PER_S),
		.ts.tv_usec = (suseconds_t)(time_ns % NS_PER_S),
		.caplen = head_bytes,
		.len = bytes,
	};

	if ((capture->spool != NULL ? spool_frame : dump_frame)(capture, &header, frame)) {
		capture->tally.frames++;
		capture->tally.file_bytes += sizeof(struct record) + head_bytes;
	} else {
		capture->tally.missed_frames++;
	}
}

/* Moves the last frames, whose `unwritten_bytes` never reached the file, to the missed count. */
static void take_back_frames(struct weir_capture *capture, size_t unwritten_bytes)
{
	struct weir_capture_tally *tally = &capture->tally;
	const uint64_t written_bytes = tally->file_bytes - unwritten_bytes;

	while (tally->file_bytes > written_bytes && tally->frames > 0) {
		tally->frames--;
		tally->missed_frames++;
		tally->file_bytes -=
			sizeof(struct record) + capture->head_bytes[tally->frames % SPOOLED_FRAMES];
	}
}

int weir_capture_finish(struct weir_capture *capture, struct weir_capture_tally *tally,
			struct weir_error *err)
{
	if (capture->spool != NULL) {
		size_t unwritten_bytes;
		const int status = weir_spool_close(capture->spool, &unwritten_bytes);

		take_back_frames(capture, unwritten_bytes);
		capture->first_errno = status == -ETIME ? 0 : -status;
	}

	const int ret = capture_flush(capture, err);

	*tally = capture->tally;
	capture_free(capture);
	return ret;
}

int weir_capture_close(struct weir_capture *capture, struct weir_error *err)
{
	struct weir_capture_tally unused;

	return capture != NULL ? weir_capture_finish(capture, &unused, err) : 0;
}
