/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Plots over time, by dygraphs. That library takes its labels as HTML, so it is given only figures,
 * and names stay in a legend of our own.
 */

/* A legend has room for two columns of names as long as this. */
const SHORT_NAME = 9;

/* A finger scrolls the page, and does not drag the plot. */
const MOUSE_ONLY = Object.fromEntries(
  Object.entries(Dygraph.defaultInteractionModel).filter(([event]) => !event.startsWith('touch')));

function timeAxisOptions(zoom) {
  return {
    legend: 'never', highlightCircleSize: 0, interactionModel: MOUSE_ONLY, rightGap: 18,
    axisLabelFontSize: 11, xAxisHeight: 20, gridLineColor: colour('c0'), gridLineWidth: 0.2,
    axisLineColor: colour('rule'),
    dateWindow: zoom.window, zoomCallback: (from, to) => zoom.set(from, to),
    axes: {x: {pixelsPerLabel: 76, axisLabelWidth: 72, axisLabelFormatter: time => time === 0 ? '0' : show.time(time)}},
  };
}

/* The time at a pointer's place in a plot. */
function timeUnder(graph, event) {
  return graph.toDataXCoord(event.clientX - graph.graphDiv.getBoundingClientRect().left);
}

/* The stretch of time that some plots show, with buttons for those who cannot drag. */
class Zoom {
  constructor(centre, onChange) {
    this.onChange = onChange;
    this.element = el('span', {className: 'choices'},
      button('Zoom in', () => this.scale(0.5, centre())), button('Zoom out', () => this.scale(2, centre())),
      button('Show all', () => this.set(...this.whole)));
  }

  get window() {
    return this.part ?? this.whole;
  }

  set(from, to) {
    const [start, end] = this.whole, length = clamp(to - from, (end - start) / 1e6, end - start);
    from = clamp(from, start, end - length);
    this.part = length < 0.999 * (end - start) ? [from, from + length] : undefined;
    this.onChange();
  }

  scale(factor, centre) {
    const [from, to] = this.window, half = factor * (to - from) / 2;
    const middle = centre >= from && centre <= to ? centre : (from + to) / 2;
    this.set(middle - half, middle + half);
  }
}

class Chart {
  constructor(history, kind) {
    Object.assign(this, {history, kind});
    const intervalUnder = event => history.run.intervalAt(timeUnder(this.graph, event));
    this.plot = el('div');
    this.cursor = el('i', {className: 'cursor'});
    this.frame = el('div', {className: 'chart', role: 'img', ariaLabel: kind.title,
      onpointermove: event => history.showValues(intervalUnder(event)),
      onpointerleave: () => history.showValues(),
      onclick: event => history.explorer.setMoment(intervalUnder(event))}, this.plot, this.cursor);
    this.time = el('output');
    this.legend = el('ul', {className: 'legend values'});
    this.empty = el('p');
    this.element = el('figure', {className: 'card'},
      el('figcaption', {}, this.time, el('h3', {}, kind.title), el('p', {}, kind.note)),
      this.frame, this.legend, this.empty);
  }

  /* Each line has a `name`, a `colour`, and `values`. If `emptyText` is given, that is all it shows. */
  setLines(lines, emptyText) {
    this.lines = emptyText === undefined ? lines : [];
    this.frame.hidden = this.lines.length === 0;
    this.element.classList.toggle('is-empty', this.frame.hidden);
    setText(this.empty, emptyText ?? '');
    this.legend.classList.toggle('has-long-names', lines.some(line => line.name.length > SHORT_NAME));
    const make = () => el('li', {}, el('i'), el('span'), el('b'), el('small'));
    setChildCount(this.legend, this.lines.length, make).forEach((item, i) => {
      const line = lines[i], [swatch, name, , peak] = item.children;
      swatch.style.color = `var(--${line.colour})`;
      setText(name, line.name);
      setText(peak, `peak ${this.kind.show(peakOf(line.values))}`);
      item.onpointerenter = () => this.draw(line);
      item.onpointerleave = () => this.draw();
    });
  }

  /* The other lines fade while one is emphasized, since it may lie beneath them. */
  draw(emphasized) {
    const {lines, kind, history: {run, zoom}} = this;
    if (lines.length === 0)
      return;
    const rows = Array.from({length: run.count + 1},
      (_, i) => [run.timeOf(i), ...lines.map(line => line.values[Math.min(i, run.count - 1)])]);
    const labels = lines.map((_, i) => `line${i}`), options = timeAxisOptions(zoom);
    const fade = line => emphasized && emphasized !== line && !line.isLab ? '22' : '';
    Object.assign(options, {
      labels: ['time', ...labels], stepPlot: true, strokeWidth: 1.5, fillAlpha: 0.22,
      valueRange: [0, 1.06 * peakOf(lines.map(line => peakOf(line.values))) || 1],
      colors: lines.map(line => colour(line.colour) + fade(line)),
      series: Object.fromEntries(labels.map((label, i) => [label, {fillGraph: Boolean(lines[i].isLab)}])),
    });
    options.axes.y = {axisLabelWidth: 56, pixelsPerLabel: 32,
      axisLabelFormatter: value => value === 0 ? '0' : kind.show(value)};
    if (this.graph) {
      this.graph.resize();
      this.graph.updateOptions({...options, file: rows});
    } else {
      this.graph = new Dygraph(this.plot, rows, options);
    }
  }

  showValues(interval) {
    const {run, zoom} = this.history, middle = (run.timeOf(interval) + run.timeOf(interval + 1)) / 2;
    setText(this.time, this.lines.length > 0 ? run.describe(interval) : '');
    this.lines.forEach((line, i) => setText(this.legend.children[i].children[2], this.kind.show(line.values[interval])));
    this.cursor.hidden = this.lines.length === 0 || middle < zoom.window[0] || middle > zoom.window[1];
    if (!this.cursor.hidden)
      this.cursor.style.left = `${this.graph.toDomXCoord(middle)}px`;
  }
}
