/* SPDX-License-Identifier: BSD-3-Clause */
#include "option_table.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "base/units.h"

int weir_option_flag(const struct weir_argument *argument, struct weir_error *err)
{
	(void)err;
	*(bool *)argument->target = true;
	return 0;
}

int weir_option_last_text(const struct weir_argument *argument, struct weir_error *err)
{
	(void)err;
	*(const char **)argument->target = argument->text;
	return 0;
}

int weir_option_text(const struct weir_argument *argument, struct weir_error *err)
{
	if (*(const char **)argument->target != NULL)
		return WEIR_FAIL(err, EINVAL, "it may be given only once");
	return weir_option_last_text(argument, err);
}

int weir_option_time(const struct weir_argument *argument, struct weir_error *err)
{
	uint64_t *time_ps = argument->target;
	const int status = weir_parse_time(argument->text, time_ps, err);

	if (status == 0 && *time_ps == 0)
		return WEIR_FAIL(err, EINVAL, "it must be more than zero");
	return status;
}

int weir_option_size(const struct weir_argument *argument, struct weir_error *err)
{
	return weir_parse_size(argument->text, argument->target, err);
}

int weir_option_whole_number(const struct weir_argument *argument, uint64_t least, uint64_t most,
			     struct weir_error *err)
{
	const char *text = argument->text;
	char *end;
	const uint64_t number = strtoull(text, &end, 10);

	if (!isdigit((unsigned char)text[0]) || *end != '\0' || number < least || number > most)
		return WEIR_FAIL(err, EINVAL,
				 "\"%s\" is not a whole number from %" PRIu64 " to %" PRIu64, text,
				 least, most);
	*(uint64_t *)argument->target = number;
	return 0;
}

int weir_option_split(const struct weir_argument *argument, const char **value,
		      struct weir_error *err)
{
	char *equals = strchr(argument->text, '=');

	if (equals == NULL || equals == argument->text || equals[1] == '\0')
		return WEIR_FAIL(err, EINVAL, "\"%s\" is not %s", argument->text, argument->form);
	*equals = '\0';
	*value = equals + 1;
	return 0;
}
