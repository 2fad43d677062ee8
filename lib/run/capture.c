/* SPDX-License-Identifier: BSD-3-Clause */
#include "run/capture.h"

#include <pcap/pcap.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>

#include "run/spool.h"
#include "run/system.h"

#define SNAP_BYTES 65535
#define NS_PER_S 1000000000
#define SPOOL_BYTES (16 << 20)

/* What stands before each frame in the file. */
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
	uint64_t limit_bytes;
	struct weir_capture_tally tally;
	/* Large, so that the writer seldom makes a system call. */
	char buffer[1 << 20];
};

static void capture_free(struct weir_capture *capture)
{
	if (capture->dumper != NULL)
		pcap_dump_close(capture->dumper);
	if (capture->format != NULL)
		pcap_close(capture->format);
	free(capture->path);
	free(capture);
}

static int capture_flush(struct weir_capture *capture, struct weir_error *err)
{
	if (capture->first_errno == 0 && pcap_dump_flush(capture->dumper) != 0)
		capture->first_errno = errno;
	if (capture->first_errno != 0)
		return WEIR_FAIL(err, capture->first_errno, "cannot write the capture %s: %s",
				 capture->path, strerror(capture->first_errno));
	return 0;
}

static int capture_create(struct weir_capture *capture, const char *path, const char *mode,
			  struct weir_error *err)
{
	capture->tally.file_bytes = sizeof(struct pcap_file_header);
	capture->path = strdup(path);
	capture->format = pcap_open_dead_with_tstamp_precision(DLT_EN10MB, SNAP_BYTES,
							       PCAP_TSTAMP_PRECISION_NANO);
	if (capture->path == NULL || capture->format == NULL)
		return WEIR_NO_MEMORY(err);

	FILE *file = fopen(path, mode);

	if (file == NULL)
		return WEIR_FAIL_ERRNO(err, "cannot create the capture %s", path);
	setvbuf(file, capture->buffer, _IOFBF, sizeof(capture->buffer));
	__fsetlocking(file, FSETLOCKING_BYCALLER);
	/* libpcap owns the file from here, even if this fails. */
	capture->dumper = pcap_dump_fopen(capture->format, file);
	if (capture->dumper == NULL)
		return WEIR_FAIL(err, EIO, "cannot write the capture %s: %s", path,
				 pcap_geterr(capture->format));
	return capture_flush(capture, err);
}

static int capture_open(struct weir_capture **capture, const char *path, const char *mode,
			struct weir_error *err)
{
	*capture = calloc(1, sizeof(**capture));
	if (*capture == NULL)
		return WEIR_NO_MEMORY(err);

	int ret = capture_create(*capture, path, mode, err);

	if (ret < 0) {
		capture_free(*capture);
		*capture = NULL;
	}
	return ret;
}

int weir_capture_open(struct weir_capture **capture, const char *path, struct weir_error *err)
{
	return capture_open(capture, path, "we", err);
}

int weir_capture_open_spooled(struct weir_capture **capture, const char *path, uint64_t limit_bytes,
			      struct weir_error *err)
{
	int ret = capture_open(capture, path, "wxe", err);

	if (ret < 0)
		return ret;
	(*capture)->limit_bytes = limit_bytes;
	ret = weir_spool_open(&(*capture)->spool, fileno(pcap_dump_file((*capture)->dumper)),
			      SPOOL_BYTES);
	if (ret == 0)
		return 0;
	capture_free(*capture);
	*capture = NULL;
	return WEIR_FAIL(err, -ret, "cannot start the capture %s: %s", path, strerror(-ret));
}

struct weir_capture_tally weir_capture_tally(const struct weir_capture *capture)
{
	return capture->tally;
}

const char *weir_capture_path(const struct weir_capture *capture)
{
	return capture->path;
}

bool weir_capture_is_spooled(const struct weir_capture *capture)
{
	return capture->spool != NULL;
}

static bool spool_frame(struct weir_capture *capture, const struct pcap_pkthdr *header,
			const uint8_t *frame)
{
	const struct record record = {(uint32_t)header->ts.tv_sec, (uint32_t)header->ts.tv_usec,
				      header->caplen, header->len};
	const struct weir_spool_part parts[] = {{&record, sizeof(record)}, {frame, header->caplen}};

	/* A full file takes no shorter frame either, so that it has no gaps near its end. */
	if (capture->tally.file_bytes + sizeof(record) + header->caplen > capture->limit_bytes)
		capture->limit_bytes = 0;
	return capture->limit_bytes > 0 && weir_spool_put(capture->spool, parts, 2);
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

int weir_capture_close(struct weir_capture *capture, struct weir_error *err)
{
	if (capture == NULL)
		return 0;
	if (capture->spool != NULL)
		capture->first_errno = -weir_spool_close(capture->spool);

	int ret = capture_flush(capture, err);

	capture_free(capture);
	return ret;
}
