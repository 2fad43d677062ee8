/* SPDX-License-Identifier: BSD-3-Clause */
/* weir list: the names that stand for a lab or a profile in any folder. */
#include <string.h>

#include "shipped.h"

static int run(const struct weir_options *options, struct weir_error *err)
{
	const char *kind = options->operands[0];

	if (kind == NULL)
		return weir_shipped_list(WEIR_SHIPPED_LAB, stdout, err)
			       ?: weir_shipped_list(WEIR_SHIPPED_PROFILE, stdout, err);
	if (strcmp(kind, "labs") == 0)
		return weir_shipped_list(WEIR_SHIPPED_LAB, stdout, err);
	if (strcmp(kind, "profiles") == 0)
		return weir_shipped_list(WEIR_SHIPPED_PROFILE, stdout, err);
	return WEIR_FAIL(err, EINVAL, "list takes labs or profiles, not \"%s\"", kind);
}

static void help(FILE *out)
{
	fputs("\nKinds:\n"
	      "  labs       the names that you can give as LAB\n"
	      "  profiles   the names that you can give as PROFILE\n",
	      out);
}

static const struct weir_option option_table[] = {
	WEIR_END_OF_OPTIONS,
};

const struct weir_command weir_list_command = {
	.name = "list",
	.operands = "[KIND]",
	.summary = "List the labs and profiles that come with weir",
	.max_operands = 1,
	.options = option_table,
	.run = run,
	.help = help,
};
