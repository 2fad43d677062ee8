/* SPDX-License-Identifier: BSD-3-Clause */
/* Keeps a MACsec key that was put into a lab by mistake out of errors and results. */
#pragma once

#include <stdbool.h>

#define WEIR_SECRET_KEY_ADVICE \
	"keys go in a file of their own, which a lab names as macsec.key_file"

/* Whether the text has the word "key" before as many hexadecimal digits as a key has. */
bool weir_text_has_secret_key(const char *text);
/* Puts "..." for each long run of hexadecimal digits that is not part of a path. */
void weir_text_hide_secrets(char *text);
