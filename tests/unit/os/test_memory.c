/* SPDX-License-Identifier: BSD-3-Clause */
#include "support/unit.h"

#include <stdlib.h>
#include <string.h>

#include "os/memory.h"

#define BYTES 20480

static void a_sparse_clearing_zeros_its_bytes_and_no_others(void **state UNUSED)
{
	static const size_t edges[] = {0, 1, 4095, 4096, 4097, 8192, 12345, BYTES};
	unsigned char *memory = aligned_alloc(4096, BYTES);

	for (const size_t *first = edges; *first < BYTES; first++) {
		for (const size_t *end = first; end < edges + sizeof(edges) / sizeof(*edges);
		     end++) {
			memset(memory, 1, BYTES);
			weir_clear_sparse(memory + *first, *end - *first);
			for (size_t i = 0; i < BYTES; i++)
				assert_int_equal(memory[i], i < *first || i >= *end);
		}
	}
	free(memory);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_sparse_clearing_zeros_its_bytes_and_no_others),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
