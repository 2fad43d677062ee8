/* SPDX-License-Identifier: BSD-3-Clause */
#include "support/folder.h"

#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>

#include "capture/writer.h"

/* The file is read as the pcap format lays it out, without libpcap. */
static void keeps_nanoseconds_and_whole_frames(UNUSED void **state)
{
	static const uint8_t frame[9216] = {1, 2, 3, [9215] = 4};
	struct weir_capture *capture;
	struct weir_error err;
	struct {
		uint32_t magic, version, zone, accuracy, snap_bytes, link_type;
		uint32_t s, ns, stored_bytes, wire_bytes;
		uint8_t frame[sizeof(frame)];
	} content;

	assert_int_equal(weir_capture_open(&capture, "a.pcap", NULL, &err), 0);
	weir_capture_write(capture, frame, sizeof(frame), UINT64_C(1700000000999999999));
	assert_int_equal(weir_capture_close(capture, &err), 0);

	FILE *file = fopen("a.pcap", "r");

	assert_int_equal(fread(&content, sizeof(content), 1, file), 1);
	assert_int_equal(fgetc(file), EOF);
	fclose(file);
	assert_int_equal(content.magic, 0xa1b23c4d);
	assert_int_equal(content.link_type, 1);
	assert_int_equal(content.s, 1700000000);
	assert_int_equal(content.ns, 999999999);
	assert_int_equal(content.stored_bytes, sizeof(frame));
	assert_int_equal(content.wire_bytes, sizeof(frame));
	assert_memory_equal(content.frame, frame, sizeof(frame));
}

static void a_bad_path_fails_at_once(UNUSED void **state)
{
	struct weir_capture *capture;
	struct weir_error err;

	assert_int_equal(weir_capture_open(&capture, "none/a.pcap", NULL, &err), -ENOENT);
	assert_says(&err, "none/a.pcap: No such file");
	assert_int_equal(weir_capture_close(capture, &err), 0);
}

static void a_failed_write_is_kept_for_the_close(UNUSED void **state)
{
	static const uint8_t frame[4096];
	struct weir_capture *capture;
	struct weir_error err;
	struct rlimit limit;

	assert_int_equal(weir_capture_open(&capture, "a.pcap", NULL, &err), 0);
	signal(SIGXFSZ, SIG_IGN);
	getrlimit(RLIMIT_FSIZE, &limit);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){10000, limit.rlim_max});
	for (int i = 0; i < 1000; i++)
		weir_capture_write(capture, frame, sizeof(frame), i);
	setrlimit(RLIMIT_FSIZE, &limit);
	assert_int_equal(weir_capture_close(capture, &err), -EFBIG);
	assert_says(&err, "a.pcap");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		test_in_folder(keeps_nanoseconds_and_whole_frames),
		test_in_folder(a_bad_path_fails_at_once),
		test_in_folder(a_failed_write_is_kept_for_the_close),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
