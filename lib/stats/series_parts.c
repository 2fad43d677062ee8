/* SPDX-License-Identifier: BSD-3-Clause */
/* The series of other processes of one generator, whose workers become further parts. */
#include "base/alloc.h"
#include "stats/series.h"

struct head {
	uint64_t interval_ps; /* 0 after the last part */
	uint32_t count;
	uint32_t port_count;
};

void weir_series_export(const struct weir_series *series, FILE *out)
{
	for (const struct weir_series_part *part = series->parts;
	     part < series->parts + series->part_count; part++) {
		const struct head head = {part->interval_ps, part->count, part->port_count};

		fwrite(&head, sizeof(head), 1, out);
		fwrite(part->places, sizeof(*part->places), part->port_count, out);
		fwrite(part->recorded, sizeof(*part->recorded), part->column_count, out);
		fwrite(part->samples, sizeof(*part->samples),
		       (size_t)part->count * part->column_count, out);
	}
	fwrite(&(struct head){0}, sizeof(struct head), 1, out);
}

static struct weir_series_part *add_part(struct weir_series *series)
{
	struct weir_series_part *parts = weir_alloc_lines(series->part_count + 1, sizeof(*parts));

	if (parts == NULL)
		return NULL;
	memcpy(parts, series->parts, series->part_count * sizeof(*parts));
	free(series->parts);
	series->parts = parts;
	return &parts[series->part_count++];
}

static int import_part(struct weir_series *series, const struct head *head, FILE *in)
{
	const uint32_t columns =
		head->port_count + series->parts[0].column_count - series->parts[0].port_count;
	const size_t samples = (size_t)head->count * columns;
	struct weir_series_part *part = add_part(series);

	if (part == NULL)
		return -ENOMEM;
	*part = (struct weir_series_part){
		.interval_ps = head->interval_ps,
		.count = head->count,
		.port_count = head->port_count,
		.column_count = columns,
		.places = weir_alloc_lines(head->port_count, sizeof(*part->places)),
		.recorded = weir_alloc_lines(columns, sizeof(*part->recorded)),
		.samples = weir_alloc_lines(samples, sizeof(*part->samples)),
	};
	if (part->places == NULL || part->recorded == NULL || part->samples == NULL)
		return -ENOMEM;
	if (fread(part->places, sizeof(*part->places), part->port_count, in) != part->port_count ||
	    fread(part->recorded, sizeof(*part->recorded), columns, in) != columns ||
	    fread(part->samples, sizeof(*part->samples), samples, in) != samples)
		return -EPROTO;
	return 0;
}

int weir_series_import(struct weir_series *series, FILE *in)
{
	struct head head;
	int rc = 0;

	while (rc == 0) {
		if (fread(&head, sizeof(head), 1, in) != 1)
			return -EPROTO;
		if (head.interval_ps == 0)
			break;
		rc = import_part(series, &head, in);
	}
	return rc;
}
