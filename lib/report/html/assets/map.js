/* SPDX-License-Identifier: BSD-3-Clause */
/* The map of the fabric, with its choice of measure, its slider and its list of the worst ports. */

/* Beyond this many, only the links of the listed ports are drawn. */
const MOST_LINKS = 600;
const WORST_PORTS = 8;
const PLAY_MS = 8000;

/* `least` is the heat of the least value above zero, for a measure of which any is worth seeing. */
const MAP_MEASURES = [
  {name: 'Load', key: 'tx_bps', show: show.rate, least: 0, full: () => 'line rate'},
  {name: 'Queue', key: 'peak_queue_bytes', show: show.size, least: 0, full: show.size},
  {name: 'Pauses', key: 'paused_share', show: share => `${show.share(share)} paused`, least: 0.2,
    full: () => 'always paused'},
  {name: 'Drops', key: 'drops', show: count => `${show.count(count)} dropped`, least: 0.3,
    full: count => `${show.count(count)} frames`},
];

class FabricMap {
  constructor(explorer) {
    this.explorer = explorer;
    this.canvas = el('canvas', {role: 'img', ariaLabel: 'A map of the fabric',
      onpointermove: event => this.point(event), onpointerleave: () => setText(this.readout, ''),
      onclick: event => this.click(event)});
    this.drawing = new MapDrawing(this.canvas);
    this.choices = MAP_MEASURES.map(measure => button(measure.name, () => this.choose(measure)));
    this.slider = el('input', {type: 'range', ariaLabel: 'Time',
      oninput: () => explorer.setMoment(this.slider.valueAsNumber)});
    this.player = button('Play', () => this.togglePlay(), {className: 'play'});
    this.time = el('output');
    this.full = el('span');
    this.readout = el('p', {className: 'readout'});
    this.note = el('p', {className: 'note'});
    this.heading = el('h3');
    this.list = el('div', {className: 'port-list'});
    this.element = el('section', {id: 'map'}, el('h2', {}, 'The fabric'), el('div', {className: 'card panel'},
      el('div', {className: 'controls'}, el('span', {className: 'choices'}, ...this.choices),
        el('span', {className: 'scale'}, '0', el('i'), this.full)),
      el('div', {className: 'controls'}, this.player, this.slider, this.time),
      el('div', {className: 'map'}, el('div', {}, this.canvas, this.readout),
        el('aside', {}, this.heading, this.list)),
      this.note));
  }

  get run() {
    return this.explorer.run;
  }

  /* The first time, it opens on the gravest measure that the run has any of. */
  update() {
    const has = measure => peakOf(this.run.labValues(measure.key)) > 0;
    this.measure ??= [MAP_MEASURES[2], MAP_MEASURES[3]].find(has) ?? MAP_MEASURES[0];
    this.slider.max = this.run.count - 1;
    const width = this.canvas.parentNode.clientWidth;
    if (this.layout?.width !== width)
      this.layout = layOutMap(this.run, width, MOST_LINKS);
    setText(this.note, this.layout.drawsAllLinks
      ? 'Each half of a link has the colour of the port that sends on it, and a node that of its worst port. ' +
        'Choose a link or a port to plot it.'
      : 'Each cell is a node, in the colour of its worst port. Only the links of the listed ports are drawn. ' +
        `Choose a node to list its ports, and a port to plot it. ${this.run.omissions()}`);
    this.draw();
  }

  /* The interval in which the lab had most of the measure. */
  worstMoment() {
    const values = this.run.labValues(this.measure.key) ?? [];
    return Math.max(values.indexOf(peakOf(values)), 0);
  }

  choose(measure) {
    this.measure = measure;
    const values = this.run.labValues(measure.key);
    if (!this.run.isLive && !(values?.[this.explorer.moment] > 0) && peakOf(values) > 0)
      this.explorer.setMoment(this.worstMoment());
    else
      this.draw();
  }

  /* Each port's value at the moment, and that on a scale of 0 to 1. NaN where it is not known. */
  measureAll() {
    const {run, measure} = this, lines = run.lines(measure.key);
    const full = measure.key === 'paused_share' ? 1 : this.fullScale(lines);
    this.values = lines.map(line => line?.at(this.explorer.moment) ?? NaN);
    this.heats = this.values.map((value, i) => value > 0
      ? measure.least + (1 - measure.least) * value / (measure.key === 'tx_bps' ? run.ports[i].speed : full)
      : value);
    setText(this.full, measure.full(full));
  }

  /* The most that any port had at any time. */
  fullScale(lines) {
    if (this.measure.key !== 'drops')
      return peakOf(this.run.labValues(this.measure.key));
    const intervals = [...Array(this.run.count).keys()];
    return lines.full ??= peakOf(lines.filter(line => line?.step > 0).map(
      line => peakOf(intervals.map(interval => line.at(interval)))));
  }

  draw() {
    const {run, drawing, explorer} = this;
    this.slider.value = explorer.moment;
    this.slider.ariaValueText = run.describe(explorer.moment);
    setText(this.time, run.describe(explorer.moment));
    this.choices.forEach((choice, i) => choice.ariaPressed = MAP_MEASURES[i] === this.measure);
    this.measureAll();
    const listed = this.listPorts();
    drawing.begin(this.layout);
    if (this.layout.drawsAllLinks)
      drawing.drawLinks(run.ports, this.heats);
    drawing.drawCells(this.heats, this.selected);
    if (!this.layout.drawsAllLinks)
      drawing.drawLinks([...new Set(listed.flatMap(port => port.peer ? [port, port.peer] : []))], this.heats);
    drawing.drawCaptions();
  }

  describe(port) {
    const value = this.values[port.index];
    return value >= 0 ? this.measure.show(value) : 'not observed';
  }

  listPorts() {
    const node = this.run.nodes.find(({name}) => name === this.selected), heats = this.heats;
    const some = node ? [...node.ports] : this.run.ports.filter(port => heats[port.index] > 0);
    const ports = some.sort((a, b) => (heats[b.index] || 0) - (heats[a.index] || 0))
      .slice(0, node ? Infinity : WORST_PORTS);
    setText(this.heading, node ? `The ports of ${node.name}` : some.length === 0 ? 'No port has any now'
      : some.length > ports.length ? `The worst of ${show.many(some.length, 'port')}`
        : show.many(some.length, 'port'));
    const make = () => el('button', {type: 'button'}, el('b'), el('span'));
    setChildCount(this.list, ports.length, make).forEach((item, i) => {
      setText(item.firstChild, ports[i].name);
      setText(item.lastChild, this.describe(ports[i]));
      item.title = ports[i].peer ? `to ${ports[i].peer.name}` : '';
      item.onclick = () => this.plot(ports[i]);
    });
    return ports;
  }

  plot(port) {
    this.explorer.history.addPort(port.name);
    setText(this.readout, `${port.name} is now in the plots below.`);
  }

  point(event) {
    const {node, port} = this.drawing.find(event.offsetX, event.offsetY);
    this.canvas.style.cursor = node || port ? 'pointer' : '';
    setText(this.readout, port ? `${port.name}${port.peer ? ` to ${port.peer.name}` : ''}: ${this.describe(port)}`
      : node ? `${node.name}: not observed` : '');
  }

  click(event) {
    const {node, port} = this.drawing.find(event.offsetX, event.offsetY);
    if (port && !node)
      return this.plot(port);
    this.selected = node?.name === this.selected ? undefined : node?.name;
    this.draw();
  }

  togglePlay() {
    const {explorer} = this, isAtEnd = () => explorer.moment === this.run.count - 1;
    const step = () => isAtEnd() ? this.togglePlay() : explorer.setMoment(explorer.moment + 1);
    if (this.timer === undefined && isAtEnd())
      explorer.setMoment(0);
    this.timer = this.timer === undefined ? setInterval(step, Math.min(PLAY_MS / this.run.count, 300))
      : clearInterval(this.timer);
    setText(this.player, this.timer === undefined ? 'Play' : 'Stop');
  }
}
