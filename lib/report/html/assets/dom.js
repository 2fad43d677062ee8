/* SPDX-License-Identifier: BSD-3-Clause */
/* Making elements, and reading the colours of the styles. No script here ever parses text as HTML. */

function el(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function button(label, onclick, properties = {}) {
  return el('button', {type: 'button', onclick, ...properties}, label);
}

/* Leaves text that is right alone, so that a selection in it stays. */
function setText(element, text) {
  if (element.textContent !== text)
    element.textContent = text;
}

/* Gives `parent` that many children. Those that it has stay, and so keep the focus. */
function setChildCount(parent, count, make) {
  while (parent.children.length > count)
    parent.lastChild.remove();
  while (parent.children.length < count)
    parent.append(make());
  return [...parent.children];
}

/* A variable of the styles, such as "ink", as #rrggbb. */
function colour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

function clamp(value, low, high) {
  return Math.min(Math.max(value, low), high);
}
