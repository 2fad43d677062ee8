/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Changes an element in place until it is like another. No node that stays is moved or made again,
 * so scroll positions, the focus and a selection stay too.
 */

/* Nodes with the same key stand for the same thing. */
function keyOf(node) {
  const title = node.matches?.('section, figure') ? node.querySelector('h2, h3')?.firstChild?.data : '';
  return `${node.nodeName} ${node.id ?? ''} ${node.classList?.[0] ?? ''} ${title}`;
}

/* Whether a fold is open is the reader's choice. */
function morphAttributes(old, next) {
  for (const {name} of [...old.attributes]) {
    if (name !== 'open' && !next.hasAttribute(name))
      old.removeAttribute(name);
  }
  for (const {name, value} of next.attributes) {
    if (old.getAttribute(name) !== value)
      old.setAttribute(name, value);
  }
}

function morph(old, next) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.data !== next.data)
      old.data = next.data;
    return;
  }
  if (old.hasAttribute('data-scripted'))
    return;
  morphAttributes(old, next);
  let at = old.firstChild;
  for (const child of [...next.childNodes]) {
    /* Text matches only in its own place, or a line end could sweep away the elements before it. */
    const key = keyOf(child), isText = child.nodeType !== Node.ELEMENT_NODE;
    let match = at;
    while (match && keyOf(match) !== key)
      match = isText ? null : match.nextSibling;
    if (!match) {
      old.insertBefore(document.importNode(child, true), at);
      continue;
    }
    while (at !== match)
      at = removeAndAdvance(at);
    morph(match, child);
    at = match.nextSibling;
  }
  while (at)
    at = removeAndAdvance(at);
}

function removeAndAdvance(node) {
  const next = node.nextSibling;
  node.remove();
  return next;
}
