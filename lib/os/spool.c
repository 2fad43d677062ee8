/* SPDX-License-Identifier: BSD-3-Clause */
#include "os/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/wall_clock.h"

#define SLEEP_US 2000
#define POLL_MS 20
/* Writes are limited, so that the ring frees up while a long backlog is written. */
#define MAX_WRITE_BYTES ((size_t)256 << 10)

struct weir_spool {
	uint8_t *ring;
	struct weir_spool_options options;
	int fd;
	atomic_int status;
	pthread_t thread;
	atomic_bool closing;
	/* Set by the exiting thread, or a closer that gives up. The second frees the spool. */
	atomic_bool one_side_left;
	/* Counts of bytes. Each side's release pairs with the other's acquire. */
	_Alignas(RTE_CACHE_LINE_SIZE) atomic_size_t put;
	_Alignas(RTE_CACHE_LINE_SIZE) atomic_size_t written;
};

static void spool_free(struct weir_spool *spool)
{
	if (spool->ring != MAP_FAILED)
		munmap(spool->ring, spool->options.bytes);
	if (spool->fd >= 0)
		close(spool->fd);
	free(spool);
}

/* Returns false if there was nothing to write. */
static bool write_some(struct weir_spool *spool)
{
	const size_t written = atomic_load_explicit(&spool->written, memory_order_relaxed);
	const size_t held = atomic_load_explicit(&spool->put, memory_order_acquire) - written;
	const size_t at = written & (spool->options.bytes - 1);
	const size_t in_a_row = RTE_MIN(held, spool->options.bytes - at);

	if (held == 0)
		return false;

	const ssize_t done = write(spool->fd, spool->ring + at, RTE_MIN(in_a_row, MAX_WRITE_BYTES));

	if (done >= 0)
		atomic_store_explicit(&spool->written, written + done, memory_order_release);
	else if (errno == EAGAIN || errno == EINTR)
		poll(&(struct pollfd){.fd = spool->fd, .events = POLLOUT}, 1, POLL_MS);
	else
		spool->status = -errno;
	return true;
}

static void *write_until_closed(void *argument)
{
	struct weir_spool *spool = argument;

	while (spool->status == 0 && !spool->one_side_left) {
		const bool closing = spool->closing;

		if (write_some(spool))
			continue;
		if (closing)
			break;
		usleep(SLEEP_US);
	}
	if (atomic_exchange(&spool->one_side_left, true))
		spool_free(spool);
	return NULL;
}

int weir_spool_open(struct weir_spool **spool, int fd, const struct weir_spool_options *options)
{
	struct weir_spool *made = weir_new_lines(1, sizeof(*made));

	*spool = NULL;
	*made = (struct weir_spool){.options = *options};
	/*
	 * With every page present, so that the writer meets no page fault. The heap would keep the
	 * rings of captures that have ended.
	 */
	made->ring = mmap(NULL, options->bytes, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
	made->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);

	const int rc = made->ring == MAP_FAILED || made->fd < 0
			       ? -errno
			       : -pthread_create(&made->thread, NULL, write_until_closed, made);

	if (rc == 0)
		*spool = made;
	else
		spool_free(made);
	return rc;
}

static bool is_stopped(const struct weir_spool *spool)
{
	return spool->options.stop != NULL && *spool->options.stop != 0;
}

static bool waits(const struct weir_spool *spool)
{
	return spool->options.waits && !is_stopped(spool);
}

static bool has_room_until(const struct weir_spool *spool, size_t end)
{
	return end - atomic_load_explicit(&spool->written, memory_order_acquire) <=
	       spool->options.bytes;
}

bool weir_spool_put(struct weir_spool *spool, const struct weir_spool_part *parts,
		    unsigned int count)
{
	size_t put = atomic_load_explicit(&spool->put, memory_order_relaxed);
	size_t end = put;

	for (unsigned int i = 0; i < count; i++)
		end += parts[i].bytes;
	while (!has_room_until(spool, end)) {
		if (!waits(spool) || weir_spool_has_failed(spool))
			return false;
		usleep(SLEEP_US);
	}
	for (const struct weir_spool_part *part = parts; part < parts + count; part++) {
		const size_t at = put & (spool->options.bytes - 1);
		const size_t first = RTE_MIN(part->bytes, spool->options.bytes - at);

		memcpy(spool->ring + at, part->data, first);
		memcpy(spool->ring, (const uint8_t *)part->data + first, part->bytes - first);
		put += part->bytes;
	}
	atomic_store_explicit(&spool->put, put, memory_order_release);
	return true;
}

bool weir_spool_has_failed(const struct weir_spool *spool)
{
	return atomic_load_explicit(&spool->status, memory_order_relaxed) != 0;
}

static void await_thread(const struct weir_spool *spool)
{
	double since_s = weir_wall_s();
	size_t written = spool->written;

	while (!spool->one_side_left && weir_wall_s() - since_s < spool->options.patience_s) {
		usleep(SLEEP_US);
		if (waits(spool) || (spool->written != written && !is_stopped(spool)))
			since_s = weir_wall_s();
		written = spool->written;
	}
}

int weir_spool_close(struct weir_spool *spool, size_t *unwritten_bytes)
{
	const pthread_t thread = spool->thread;

	spool->closing = true;
	await_thread(spool);
	*unwritten_bytes = spool->put - spool->written;

	const int status = spool->status ?: *unwritten_bytes > 0 ? -ETIME : 0;

	/* A thread that is blocked in a write to a stalled disk cannot be woken, so it is left. */
	if (!atomic_exchange(&spool->one_side_left, true)) {
		pthread_detach(thread);
		return status;
	}
	pthread_join(thread, NULL);
	spool_free(spool);
	return status;
}
