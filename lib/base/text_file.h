/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Text as editors, shells and spreadsheets save it, made into one form: UTF-8 without a byte order
 * mark, lines that end in \n, and plain spaces in the place of no-break ones.
 * Keys and tokens are not read here: they are bytes, and a copy of them could not be wiped.
 */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/digest.h"
#include "base/error.h"

/* Reads a file or a pipe. Free *text even if this fails. The error does not name the file. */
int weir_text_read_file(const char *path, size_t max_bytes, char **text, struct weir_error *err);
/* The same, with the digest of the bytes as they are in the file. */
int weir_text_read_digested(const char *path, size_t max_bytes, char **text,
			    struct weir_digest *digest, struct weir_error *err);
/* The same for a log file, which may end in NUL bytes if its machine crashed. */
int weir_text_read_log(FILE *in, size_t max_bytes, char **text, struct weir_error *err);
/* The same for a file's bytes that came another way. */
int weir_text_read_bytes(const char *bytes, size_t length, char **text, struct weir_error *err);

/* Normalizes UTF-8 that is not from a file, such as an argument, in place. */
void weir_text_normalize(char *text);
/* Whether the bytes begin with a byte order mark of UTF-16. */
bool weir_text_is_utf16(const char *bytes, size_t length);
