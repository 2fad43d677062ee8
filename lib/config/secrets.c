/* SPDX-License-Identifier: BSD-3-Clause */
#include "config/secrets.h"

#include <string.h>

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdefABCDEF"
#define WORD_ENDS " \t\n\"'=,;"
#define KEY_DIGITS 32
/* An error may have cut a key short. Decimal numbers are left alone up to a key's length. */
#define HIDDEN_DIGITS 14

bool weir_text_has_secret_key(const char *text)
{
	for (const char *at = text; (at = strcasestr(at, "key")) != NULL;) {
		at += strlen("key");
		at += strspn(at, " \t=\"");
		if (strspn(at, HEX_DIGITS "x") >= KEY_DIGITS)
			return true;
	}
	return false;
}

void weir_text_hide_secrets(char *text)
{
	bool in_path = false;
	char *to = text;

	for (const char *at = text; *at != '\0';) {
		const size_t digits = strspn(at, HEX_DIGITS);

		if (at == text || strchr(WORD_ENDS, at[-1]) != NULL)
			in_path = memchr(at, '/', strcspn(at, WORD_ENDS)) != NULL;
		if (!in_path && (digits >= KEY_DIGITS ||
				 (digits >= HIDDEN_DIGITS && strspn(at, DIGITS) < digits))) {
			to = mempcpy(to, "...", 3);
			at += digits;
		} else {
			*to++ = *at++;
		}
	}
	*to = '\0';
}
