/* SPDX-License-Identifier: BSD-3-Clause */
#include "support/unit.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

#include "os/spool.h"

#define RING_BYTES 256

static const struct weir_spool_options options = {.bytes = RING_BYTES, .patience_s = 120};

/* Two parts of 7 bytes in all, so that they meet the ring's end at every place. */
static bool put_number(struct weir_spool *spool, uint32_t number)
{
	const struct weir_spool_part parts[] = {{&number, sizeof(number)}, {"end", 3}};

	return weir_spool_put(spool, parts, 2);
}

static void expect_numbers(FILE *in, uint32_t count)
{
	for (uint32_t number = 0; number < count; number++) {
		uint8_t record[7];

		assert_int_equal(fread(record, sizeof(record), 1, in), 1);
		assert_memory_equal(record, &number, sizeof(number));
		assert_memory_equal(record + sizeof(number), "end", 3);
	}
}

static void writes_all_that_it_took_in_order(UNUSED void **state)
{
	FILE *file = tmpfile();
	struct weir_spool *spool;
	size_t unwritten_bytes;

	assert_int_equal(weir_spool_open(&spool, fileno(file), &options), 0);
	for (uint32_t number = 0; number < 2 * RING_BYTES; number++) {
		while (!put_number(spool, number))
			usleep(100);
	}
	assert_int_equal(weir_spool_close(spool, &unwritten_bytes), 0);
	rewind(file);
	expect_numbers(file, 2 * RING_BYTES);
	assert_int_equal(fgetc(file), EOF);
	fclose(file);
}

static void refuses_whole_records_while_the_file_is_stuck(UNUSED void **state)
{
	struct weir_spool *spool;
	size_t unwritten_bytes;
	size_t filler_bytes = 0;
	uint32_t taken = 0;
	int ends[2];

	assert_int_equal(pipe(ends), 0);
	fcntl(ends[1], F_SETFL, O_NONBLOCK);
	while (write(ends[1], "", 1) == 1)
		filler_bytes++;
	assert_int_equal(weir_spool_open(&spool, ends[1], &options), 0);
	while (put_number(spool, taken))
		taken++;
	assert_int_equal(taken, RING_BYTES / 7);

	FILE *in = fdopen(ends[0], "r");

	while (filler_bytes-- > 0)
		assert_int_equal(fgetc(in), 0);
	assert_int_equal(weir_spool_close(spool, &unwritten_bytes), 0);
	close(ends[1]);
	expect_numbers(in, taken);
	assert_int_equal(fgetc(in), EOF);
	fclose(in);
}

static void a_failure_is_kept_for_the_close(UNUSED void **state)
{
	const int fd = open("/dev/full", O_WRONLY | O_CLOEXEC);
	struct weir_spool *spool;
	size_t unwritten_bytes;

	assert_int_equal(weir_spool_open(&spool, fd, &options), 0);
	assert_true(put_number(spool, 1));
	assert_int_equal(weir_spool_close(spool, &unwritten_bytes), -ENOSPC);
	assert_int_equal(unwritten_bytes, 7);
	close(fd);
}

/* The write blocks, as one to a stalled disk does. */
static void a_close_gives_up_on_a_write_that_never_returns(UNUSED void **state)
{
	const struct weir_spool_options impatient = {.bytes = RING_BYTES, .patience_s = 0.05};
	struct weir_spool *spool;
	size_t unwritten_bytes;
	int ends[2];

	assert_int_equal(pipe(ends), 0);
	fcntl(ends[1], F_SETFL, O_NONBLOCK);
	while (write(ends[1], "", 1) == 1)
		continue;
	fcntl(ends[1], F_SETFL, 0);
	assert_int_equal(weir_spool_open(&spool, ends[1], &impatient), 0);
	close(ends[1]);
	assert_true(put_number(spool, 1));
	assert_int_equal(weir_spool_close(spool, &unwritten_bytes), -ETIME);
	assert_int_equal(unwritten_bytes, 7);

	/* Once its write returns, the thread that was left behind closes the file. */
	for (char buffer[4096]; read(ends[0], buffer, sizeof(buffer)) > 0;)
		continue;
	close(ends[0]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(writes_all_that_it_took_in_order),
		cmocka_unit_test(refuses_whole_records_while_the_file_is_stuck),
		cmocka_unit_test(a_failure_is_kept_for_the_close),
		cmocka_unit_test(a_close_gives_up_on_a_write_that_never_returns),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
