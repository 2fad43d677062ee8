/* SPDX-License-Identifier: BSD-3-Clause */
/* Figures as weir's terminal writes them: four digits and a decimal unit. */

function digits(value) {
  return String(Number(value.toPrecision(4)));
}

/* `value` counts units[0], and each later unit is a thousand of the one before. */
function scaled(value, units) {
  let unit = 0;
  for (; unit + 1 < units.length && Math.abs(value) >= 999.95; unit++)
    value /= 1000;
  return `${digits(value)} ${units[unit]}`;
}

const show = {
  time: seconds => seconds === 0 ? '0 s' : scaled(seconds * 1e12, ['ps', 'ns', 'us', 'ms', 's']),
  rate: bps => scaled(bps, ['b/s', 'kb/s', 'Mb/s', 'Gb/s', 'Tb/s']),
  size: bytes => scaled(Math.round(bytes), ['B', 'KB', 'MB', 'GB', 'TB']),
  share: share => `${Number((100 * share).toPrecision(3))}%`,
  count: count => count >= 1000 ? Math.round(count).toLocaleString('en-US') : digits(count),
  many: (count, one, many = `${one}s`) => `${show.count(count)} ${count === 1 ? one : many}`,
};
