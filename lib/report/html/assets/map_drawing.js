/* SPDX-License-Identifier: BSD-3-Clause */
/* Paints a layout on a canvas, and finds what lies under the pointer. */

const HEAT_STEPS = 48;
const REACH_PX = 7;

/* The colours from idle to worst, each with an ink that can be read on it. */
function heatPalette() {
  const stops = [0, 1, 2, 3].map(i => colour(`heat${i}`).match(/\w\w/g).map(hex => parseInt(hex, 16)));
  return Array.from({length: HEAT_STEPS + 1}, (_, step) => {
    const at = step / HEAT_STEPS * (stops.length - 1), low = Math.min(Math.floor(at), stops.length - 2);
    const [r, g, b] = stops[low].map((part, i) => Math.round(part + (stops[low + 1][i] - part) * (at - low)));
    return {fill: `rgb(${r},${g},${b})`, ink: 0.3 * r + 0.59 * g + 0.11 * b > 125 ? '#000' : '#fff'};
  });
}

function between(a, b, share = 0.5) {
  return {x: a.x + (b.x - a.x) * share, y: a.y + (b.y - a.y) * share};
}

/* A port's own half of its link, as a quadratic curve. Parallel links bow away from each other. */
function halfLink(layout, port) {
  const [from, to] = [port, port.peer].map(end => layout.cellOf.get(end.node.name))
    .map(cell => ({x: cell.x + cell.w / 2, y: cell.y + cell.h / 2}));
  const first = port.index < port.peer.index ? port : port.peer;
  const parallel = first.node.ports.filter(other => other.peer?.node === first.peer.node);
  const length = Math.hypot(to.x - from.x, to.y - from.y) || 1;
  const bow = (parallel.indexOf(first) - (parallel.length - 1) / 2) * Math.min(16, 64 / parallel.length) *
    (first === port ? 1 : -1) / length;
  const control = between(from, to);
  control.x += bow * (to.y - from.y);
  control.y -= bow * (to.x - from.x);
  if (from.y === to.y && !layout.isRing)
    control.y -= Math.min(30 + length / 6, 120);
  return {port, from, control: between(from, control), to: between(between(from, control), between(control, to))};
}

class MapDrawing {
  constructor(canvas) {
    this.canvas = canvas;
    this.links = [];
  }

  begin(layout) {
    const {canvas} = this, ratio = devicePixelRatio;
    canvas.width = layout.width * ratio;
    canvas.height = layout.height * ratio;
    this.layout = layout;
    this.palette = heatPalette();
    this.context = canvas.getContext('2d');
    this.context.scale(ratio, ratio);
    this.context.font = '11px Inter, system-ui, sans-serif';
  }

  shade(heat) {
    return this.palette[Math.round(clamp(heat, 0, 1) * HEAT_STEPS)];
  }

  /* The worst are drawn last, and thickest. */
  drawLinks(ports, heats) {
    const {context} = this, widest = ports.length > 150 ? 2 : 4;
    const heatOf = link => heats[link.port.index] || 0;
    this.links = ports.filter(port => port.peer).map(port => halfLink(this.layout, port))
      .sort((a, b) => heatOf(a) - heatOf(b));
    for (const link of this.links) {
      context.strokeStyle = this.shade(heatOf(link)).fill;
      context.lineWidth = 1 + (widest - 1) * Math.min(heatOf(link), 1);
      context.beginPath();
      context.moveTo(link.from.x, link.from.y);
      context.quadraticCurveTo(link.control.x, link.control.y, link.to.x, link.to.y);
      context.stroke();
    }
  }

  /* A cell has the colour of its worst port. One with no port observed is an outline. */
  drawCells(heats, selected) {
    const {context} = this, [card, dim, ink] = ['card', 'dim', 'ink'].map(colour);
    context.textAlign = 'center';
    context.textBaseline = 'middle';
    for (const cell of this.layout.cells) {
      const ports = cell.nodes.flatMap(node => node.ports).filter(port => heats[port.index] >= 0);
      cell.worst = ports.reduce((a, b) => heats[b.index] > heats[a.index] ? b : a, ports[0]);
      const shade = cell.worst ? this.shade(heats[cell.worst.index]) : {fill: card, ink: dim};
      const isSelected = cell.nodes.some(node => node.name === selected), name = cell.nodes[0].name;
      context.fillStyle = shade.fill;
      context.fillRect(cell.x, cell.y, cell.w, cell.h);
      if (isSelected || !cell.worst) {
        context.strokeStyle = isSelected ? ink : this.shade(0).fill;
        context.lineWidth = isSelected ? 2 : 1;
        context.strokeRect(cell.x, cell.y, cell.w, cell.h);
      }
      context.fillStyle = shade.ink;
      if (cell.h >= 14 && context.measureText(name).width <= 1.15 * (cell.w - 2))
        context.fillText(name, cell.x + cell.w / 2, cell.y + cell.h / 2 + 1, cell.w - 2);
    }
  }

  drawCaptions() {
    Object.assign(this.context, {textAlign: 'left', textBaseline: 'alphabetic', lineWidth: 4,
      fillStyle: colour('dim'), strokeStyle: colour('card')});
    for (const {text, y} of this.layout.captions) {
      this.context.strokeText(text, 0, y);
      this.context.fillText(text, 0, y);
    }
  }

  /* The {node, port} of a cell, the {port} of a link, or nothing. */
  find(x, y) {
    const cell = this.layout.cells.find(
      c => x >= c.x && x <= c.x + c.w + 1 && y >= c.y && y <= c.y + c.h + 1);
    if (cell)
      return {node: cell.worst?.node ?? cell.nodes[0], port: cell.worst};
    let nearest = REACH_PX, found = {};
    for (const {port, from, control, to} of this.links) {
      const steps = Math.ceil(Math.hypot(to.x - from.x, to.y - from.y) / REACH_PX);
      for (let step = 0; step < steps; step++) {
        const share = (step + 0.5) / steps;
        const at = between(between(from, control, share), between(control, to, share), share);
        const distance = Math.hypot(at.x - x, at.y - y);
        if (distance < nearest)
          [nearest, found] = [distance, {port}];
      }
    }
    return found;
  }
}
