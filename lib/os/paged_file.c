/* SPDX-License-Identifier: BSD-3-Clause */
#include "os/paged_file.h"

#include <fcntl.h>
#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/macros.h"

#define MOST_HELD_BYTES (4 << 20)
#define CHUNK_BYTES ((size_t)128 << 10)
#define CHUNKS_AHEAD 2
#define PAGE_BYTES 4096
#define PERIOD_US 2000

struct weir_paged_file {
	GByteArray *held; /* all of the bytes, or with a `stream` those not written yet */
	FILE *stream;
	size_t bytes;
	uint8_t *map;
	GThread *pager;
	GMutex lock; /* of `readers` */
	GHashTable *readers;
};

/* Not /tmp, which is often memory. */
static const char *folder(void)
{
	return g_getenv("TMPDIR") ?: "/var/tmp";
}

static int refuse(struct weir_error *err)
{
	return WEIR_FAIL(err, EIO, "cannot keep a temporary file in %.300s (see TMPDIR): %s",
			 folder(), strerror(errno));
}

struct weir_paged_file *weir_paged_file_create(void)
{
	struct weir_paged_file *file = g_new0(struct weir_paged_file, 1);

	file->held = g_byte_array_new();
	file->readers = g_hash_table_new(NULL, NULL);
	g_mutex_init(&file->lock);
	return file;
}

void weir_paged_file_destroy(struct weir_paged_file *file)
{
	if (file == NULL)
		return;
	if (file->map != NULL)
		munmap(file->map, file->bytes);
	if (file->stream != NULL)
		fclose(file->stream);
	g_byte_array_unref(file->held);
	g_hash_table_unref(file->readers);
	g_mutex_clear(&file->lock);
	g_free(file);
}

static FILE *open_nameless(void)
{
	g_autofree char *path = g_build_filename(folder(), "weir-XXXXXX", NULL);
	const int fd = g_mkstemp_full(path, O_RDWR | O_CLOEXEC, 0600);

	if (fd < 0)
		return NULL;
	unlink(path);
	return fdopen(fd, "w+");
}

static int write_held(struct weir_paged_file *file, struct weir_error *err)
{
	file->stream = file->stream ?: open_nameless();
	if (file->stream == NULL ||
	    fwrite(file->held->data, 1, file->held->len, file->stream) != file->held->len ||
	    fflush(file->stream) != 0)
		return refuse(err);
	g_byte_array_set_size(file->held, 0);
	return 0;
}

int weir_paged_file_append(struct weir_paged_file *file, const void *bytes, size_t count,
			   struct weir_error *err)
{
	const int rc = file->held->len + count > MOST_HELD_BYTES ? write_held(file, err) : 0;

	g_byte_array_append(file->held, bytes, (unsigned int)count);
	file->bytes += count;
	return rc;
}

int weir_paged_file_map(struct weir_paged_file *file, const void **bytes, struct weir_error *err)
{
	*bytes = file->held->data;
	if (file->stream == NULL)
		return 0;
	if (write_held(file, err) < 0)
		return -EIO;
	g_free(g_byte_array_steal(file->held, NULL));

	void *map = mmap(NULL, file->bytes, PROT_READ, MAP_SHARED, fileno(file->stream), 0);

	if (map == MAP_FAILED)
		return refuse(err);
	*bytes = file->map = map;
	return 0;
}

/* Marks the chunks that some reader will need soon. Returns false if there is no reader. */
static bool mark_wanted(struct weir_paged_file *file, bool *wanted)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&file->lock);
	GHashTableIter readers;
	void *key;

	for (g_hash_table_iter_init(&readers, file->readers);
	     g_hash_table_iter_next(&readers, &key, NULL);) {
		const struct weir_paged_reader *reader = key;
		size_t at = atomic_load_explicit(&reader->at, memory_order_relaxed);

		for (unsigned int i = 0; i <= CHUNKS_AHEAD && reader->first < reader->end; i++) {
			at = at < reader->end ? at : reader->first;
			wanted[at / CHUNK_BYTES] = true;
			at += CHUNK_BYTES - at % CHUNK_BYTES;
		}
	}
	return g_hash_table_size(file->readers) > 0;
}

/* Drops every other chunk, and not only those left behind: a fault maps its neighbours too. */
static void keep_only(const struct weir_paged_file *file, const bool *wanted)
{
	for (size_t first = 0, end = 0; first < file->bytes; first = end) {
		const bool is_wanted = wanted[first / CHUNK_BYTES];

		while (end < file->bytes && wanted[end / CHUNK_BYTES] == is_wanted)
			end = MIN(end + CHUNK_BYTES, file->bytes);
		if (!is_wanted)
			madvise(file->map + first, end - first, MADV_DONTNEED);
		for (size_t at = first; is_wanted && at < end; at += PAGE_BYTES)
			(void)*(const volatile uint8_t *)&file->map[at];
	}
}

static void *follow_readers(void *context)
{
	struct weir_paged_file *file = context;
	const size_t chunks = WEIR_DIV_CEIL(file->bytes, CHUNK_BYTES);
	bool *kept = g_new0(bool, chunks);
	bool *wanted = g_new(bool, chunks);

	while (mark_wanted(file, memset(wanted, 0, chunks))) {
		if (memcmp(wanted, kept, chunks) != 0)
			keep_only(file, memcpy(kept, wanted, chunks));
		g_usleep(PERIOD_US);
	}
	madvise(file->map, file->bytes, MADV_DONTNEED);
	g_free(kept);
	g_free(wanted);
	return NULL;
}

void weir_paged_file_enter(struct weir_paged_file *file, struct weir_paged_reader *reader)
{
	atomic_store(&reader->at, reader->first);
	g_mutex_lock(&file->lock);
	g_hash_table_add(file->readers, reader);
	g_mutex_unlock(&file->lock);
	if (file->map != NULL && file->pager == NULL)
		file->pager = g_thread_new("weir-pager", follow_readers, file);
}

void weir_paged_file_leave(struct weir_paged_file *file, struct weir_paged_reader *reader)
{
	g_mutex_lock(&file->lock);
	g_hash_table_remove(file->readers, reader);

	const bool was_last = g_hash_table_size(file->readers) == 0;

	g_mutex_unlock(&file->lock);
	if (was_last)
		g_clear_pointer(&file->pager, g_thread_join);
}
