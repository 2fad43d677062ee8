/* SPDX-License-Identifier: BSD-3-Clause */
#include <stdio.h>

int main(void)
{
	puts("weir " WEIR_VERSION);
	return 0;
}
