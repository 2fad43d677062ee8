/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Text as editors, shells and spreadsheets save it, made into one form: UTF-8 without a byte order
 * mark, lines that end in \n, and plain spaces in the place of no-break ones.
 */
#pragma once

#include <stdio.h>

#include "base/digest.h"
#include "base/error.h"

/* Reads a file or a pipe. Free *text even if this fails. The error does not name the file. */
int weir_text_read_file(const char *path, size_t max_bytes, char **text, struct weir_error *err);
/* The same, with the digest of the bytes as they are in the file. */
int weir_text_read_digested(const char *path, size_t max_bytes, char **text,
			    struct weir_digest *digest, struct weir_error *err);
/* As weir_text_read_file() for a log, which may end in zeros if its machine stopped while it was
 * written. */
int weir_text_read_log(FILE *in, size_t max_bytes, char **text, struct weir_error *err);

/*
 * Gives that form to bytes that are in memory, and returns their new length. It makes no copy, so
 * it suits secrets, and for that reason takes UTF-16 only if all of it is ASCII.
 */
size_t weir_text_tidy(char *text, size_t length);
