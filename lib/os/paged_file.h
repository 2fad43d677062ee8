/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Bytes that are written once and then read in order from several places, and that may be too many
 * to hold. A few stay in memory. More go to a nameless temporary file, which is mapped: a thread
 * brings in the pages just ahead of each reader and drops the rest, so a reader makes no system
 * call. One that outruns the thread takes a page fault, and still reads the right bytes.
 */
#pragma once

#include <stdatomic.h>
#include <stddef.h>

#include "base/error.h"

struct weir_paged_file;

/* A reader goes from `first` up to `end`, and may then begin again. All are offsets in bytes. */
struct weir_paged_reader {
	size_t first;
	size_t end;
	_Atomic size_t at; /* the reader stores it, relaxed, as it goes */
};

struct weir_paged_file *weir_paged_file_create(void);
/* Takes NULL. Every reader must have left. */
void weir_paged_file_destroy(struct weir_paged_file *file);

int weir_paged_file_append(struct weir_paged_file *file, const void *bytes, size_t count,
			   struct weir_error *err);
/* Ends the writing. *bytes lasts as long as the file. */
int weir_paged_file_map(struct weir_paged_file *file, const void **bytes, struct weir_error *err);

/* One thread at a time may call these. The file has a thread only while it has readers. */
void weir_paged_file_enter(struct weir_paged_file *file, struct weir_paged_reader *reader);
void weir_paged_file_leave(struct weir_paged_file *file, struct weir_paged_reader *reader);
