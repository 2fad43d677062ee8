/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Fetches the live page again each second and swaps its content in, which keeps the scroll position.
 * It skips the swap while text is selected, and keeps the last figures if weir does not answer.
 */
async function renew() {
  const answer = await fetch(location.href, {signal: AbortSignal.timeout(10000)});
  const page = new DOMParser().parseFromString(await answer.text(), 'text/html');
  const main = page.querySelector('main');
  if (main === null)
    return false;
  if (getSelection().isCollapsed)
    document.querySelector('main').replaceWith(main);
  return true;
}
async function tick() {
  if (!document.hidden)
    document.getElementById('stale').hidden = await renew().catch(() => false);
  setTimeout(tick, 1000);
}
setTimeout(tick, 1000);
