/* SPDX-License-Identifier: BSD-3-Clause */
/* Keys that were put into a lab by mistake, which no error may quote and no result may record. */
#pragma once

#include <stdbool.h>

#define WEIR_SECRET_KEY_ADVICE \
	"keys go in a file of their own, which a lab names as macsec.key_file"

/* Whether text gives a MACsec key under that name. */
bool weir_text_has_secret_key(const char *text);
/* Puts "..." for each long run of hexadecimal digits that is not part of a path. */
void weir_text_hide_secrets(char *text);
