/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Where the map puts each node. A layout has `cells`, each a rectangle with one or more nodes, and
 * `captions`. Tiers are bands with the hosts at the bottom. A small ring or torus is an ellipse.
 */

const NAMED_CELL_PX = 28; /* narrower cells may have no room for a name, so their band has a caption */
const ROW_PX = 24;
const LARGEST_CELL_PX = 14; /* of a band with several rows */
const SMALLEST_CELL_PX = 4;
const MOST_BAND_PX = 240;
const CAPTION_PX = 18;
const MOST_RING_NODES = 160;

function neighbours(node) {
  return node.ports.filter(port => port.peer).map(port => port.peer.node);
}

/* Lists of nodes by their distance from a host. Hosts are in the order of their switches' ports. */
function findTiers(nodes) {
  const hosts = nodes.filter(node => !node.isSwitch);
  const tierOf = new Map(hosts.map(host => [host, 0]));
  for (const [node, tier] of tierOf) {
    for (const next of neighbours(node)) {
      if (!tierOf.has(next))
        tierOf.set(next, tier + 1);
    }
  }
  const place = host => host.ports[0]?.peer?.index ?? Infinity;
  const tiers = [hosts.sort((a, b) => place(a) - place(b))];
  for (const node of nodes.filter(node => node.isSwitch))
    (tiers[tierOf.get(node) ?? 1] ??= []).push(node);
  return tiers;
}

/* The largest cells with which a band stays low enough. If none do, several nodes share a cell. */
function chooseGrid(count, width) {
  for (let size = LARGEST_CELL_PX; ; size--) {
    const columns = Math.max(Math.floor(width / size), 1), mostRows = Math.floor(MOST_BAND_PX / size);
    const perCell = Math.ceil(count / (columns * mostRows));
    if (perCell === 1 || size === SMALLEST_CELL_PX)
      return {size, perCell, rows: Math.ceil(count / perCell / columns)};
  }
}

/* Cells fill column after column, so that hosts stay beneath their switch. Returns the height. */
function addBand(layout, nodes, top) {
  const pitch = layout.width / nodes.length;
  const kind = nodes[0].isSwitch ? ['switch', 'switches'] : ['host'];
  if (pitch >= (layout.drawsAllLinks ? SMALLEST_CELL_PX : LARGEST_CELL_PX)) {
    const w = Math.min(pitch - (pitch > LARGEST_CELL_PX ? 3 : 1), nodes[0].isSwitch ? 84 : 56);
    const above = w < NAMED_CELL_PX ? CAPTION_PX : 0;
    if (above > 0)
      layout.captions.push({y: top + 12, text: show.many(nodes.length, ...kind)});
    nodes.forEach((node, i) => layout.cells.push(
      {nodes: [node], x: (i + 0.5) * pitch - w / 2, y: top + above, w, h: ROW_PX}));
    return above + ROW_PX;
  }
  const {size, perCell, rows} = chooseGrid(nodes.length, layout.width);
  const across = layout.width / Math.ceil(nodes.length / perCell / rows);
  layout.captions.push({y: top + 12,
    text: show.many(nodes.length, ...kind) + (perCell > 1 ? `, the worst of ${perCell} in each cell` : '')});
  for (let i = 0; i * perCell < nodes.length; i++) {
    layout.cells.push({nodes: nodes.slice(i * perCell, (i + 1) * perCell), w: across - 1, h: size - 1,
      x: Math.floor(i / rows) * across, y: top + CAPTION_PX + i % rows * size});
  }
  return CAPTION_PX + rows * size;
}

function layOutTiers(layout, tiers, hasSideLinks) {
  const gap = layout.drawsAllLinks ? clamp(260 / tiers.length, 56, 110) : 26;
  let top = hasSideLinks ? 70 : 6;
  for (const nodes of tiers.filter(nodes => nodes?.length).reverse())
    top += addBand(layout, nodes, top) + gap;
  layout.height = top - gap + 6;
}

function layOutRing(layout, [hosts, switches]) {
  layout.height = Math.min(layout.width, 200 + 8 * (hosts.length + switches.length), 460);
  const across = Math.min(layout.width, 1.6 * layout.height) / 2 - 22, down = layout.height / 2 - 14;
  const add = (nodes, scale, most) => nodes.forEach((node, i) => {
    const angle = 2 * Math.PI * ((i + 0.5) / nodes.length - 0.5 / switches.length);
    const room = 2 * Math.PI * down * scale / nodes.length - 3;
    const w = clamp(room, 5, most), h = Math.min(w, 22);
    layout.cells.push({nodes: [node], w, h, x: layout.width / 2 + scale * across * Math.sin(angle) - w / 2,
      y: layout.height / 2 - scale * down * Math.cos(angle) - h / 2});
  });
  add(switches, switches.length > 8 ? 0.8 : 0.58, 56);
  add(hosts, 1, 40);
}

function layOutMap(run, width, mostLinks) {
  const tiers = findTiers(run.nodes), links = run.ports.filter(port => port.peer?.index > port.index);
  const edge = new Set(tiers[1]);
  const hasSideLinks = tiers.length === 2 && links.some(port => edge.has(port.node) && edge.has(port.peer.node));
  const layout = {width, cells: [], captions: [], drawsAllLinks: links.length <= mostLinks};
  layout.isRing = hasSideLinks && edge.size > 2 && run.nodes.length <= MOST_RING_NODES;
  if (layout.isRing)
    layOutRing(layout, tiers);
  else
    layOutTiers(layout, tiers, hasSideLinks);
  layout.cellOf = new Map(layout.cells.flatMap(cell => cell.nodes.map(node => [node.name, cell])));
  return layout;
}
