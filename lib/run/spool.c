/* SPDX-License-Identifier: BSD-3-Clause */
#include "run/spool.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"

#define NAP_US 2000
/* So that room comes free while a long backlog is written. */
#define MAX_WRITE_BYTES ((size_t)256 << 10)

struct weir_spool {
	uint8_t *ring;
	size_t bytes;
	int fd;
	atomic_int status;
	pthread_t thread;
	atomic_bool closing;
	/* Counts of bytes. Each side's release pairs with the other's acquire. */
	_Alignas(RTE_CACHE_LINE_SIZE) atomic_size_t put;
	_Alignas(RTE_CACHE_LINE_SIZE) atomic_size_t written;
};

/* Returns false if there was nothing to write. */
static bool write_some(struct weir_spool *spool)
{
	const size_t written = atomic_load_explicit(&spool->written, memory_order_relaxed);
	const size_t held = atomic_load_explicit(&spool->put, memory_order_acquire) - written;
	const size_t at = written & (spool->bytes - 1);
	const size_t in_a_row = RTE_MIN(held, spool->bytes - at);
	ssize_t done = (ssize_t)RTE_MIN(in_a_row, MAX_WRITE_BYTES);

	if (held == 0)
		return false;
	if (spool->status == 0)
		done = write(spool->fd, spool->ring + at, done);
	if (done >= 0)
		atomic_store_explicit(&spool->written, written + done, memory_order_release);
	else if (errno == EAGAIN || errno == EINTR)
		usleep(NAP_US);
	else
		spool->status = -errno;
	return true;
}

static void *empty(void *argument)
{
	struct weir_spool *spool = argument;

	for (;;) {
		const bool closing = spool->closing;

		if (write_some(spool))
			continue;
		if (closing)
			return NULL;
		usleep(NAP_US);
	}
}

int weir_spool_open(struct weir_spool **spool, int fd, size_t bytes)
{
	struct weir_spool *made = weir_alloc_lines(1, sizeof(*made));
	/*
	 * With every page present, so that the writer meets no page fault. The heap would keep the
	 * rings of captures that have ended.
	 */
	uint8_t *ring = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
	int rc = -ENOMEM;

	if (made != NULL && ring != MAP_FAILED) {
		*made = (struct weir_spool){.ring = ring, .bytes = bytes, .fd = fd};
		rc = -pthread_create(&made->thread, NULL, empty, made);
	}
	*spool = rc == 0 ? made : NULL;
	if (rc != 0)
		free(made);
	if (rc != 0 && ring != MAP_FAILED)
		munmap(ring, bytes);
	return rc;
}

bool weir_spool_put(struct weir_spool *spool, const struct weir_spool_part *parts,
		    unsigned int count)
{
	size_t put = atomic_load_explicit(&spool->put, memory_order_relaxed);
	size_t held = put - atomic_load_explicit(&spool->written, memory_order_acquire);

	for (unsigned int i = 0; i < count; i++)
		held += parts[i].bytes;
	if (held > spool->bytes)
		return false;
	for (const struct weir_spool_part *part = parts; part < parts + count; part++) {
		const size_t at = put & (spool->bytes - 1);
		const size_t first = RTE_MIN(part->bytes, spool->bytes - at);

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

int weir_spool_close(struct weir_spool *spool)
{
	spool->closing = true;
	pthread_join(spool->thread, NULL);

	const int status = spool->status;

	munmap(spool->ring, spool->bytes);
	free(spool);
	return status;
}
