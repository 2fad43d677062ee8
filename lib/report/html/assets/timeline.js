/* SPDX-License-Identifier: BSD-3-Clause */
/* A job's timeline: a row for each rank, with its GPU on top and a lane for each group beneath. */

const SPAN_NUMBERS = 5;
const TIMELINE_PX = 520;

function readSpans(timeline, numbers) {
  return Array.from({length: numbers.length / SPAN_NUMBERS}, (_, i) => {
    const [lane, name, start, length, bytes] = numbers.slice(i * SPAN_NUMBERS, (i + 1) * SPAN_NUMBERS);
    return {lane, name: timeline.names[name], start: start / 1e9, end: (start + length) / 1e9, bytes};
  });
}

function laneColour(lane) {
  return lane === 0 ? 'c0' : `c${(lane - 1) % COLOURS + 1}`;
}

class Timeline {
  /* It opens on the job's first step, if `step` says how long one takes. */
  constructor(timeline, step) {
    this.lanes = timeline.lanes;
    this.rows = timeline.rows.map(row => ({...row, spans: readSpans(timeline, row.spans)}));
    const spans = this.rows.flatMap(row => row.spans);
    const start = spans.reduce((least, span) => Math.min(least, span.start), Infinity);
    /* In units of a lane: the GPU takes two, and one parts the rows. */
    this.units = this.lanes.length + 2;
    this.rowPx = clamp(Math.floor(TIMELINE_PX / this.rows.length), Math.max(3 * this.units, 14), 8 * this.units);
    this.zoom = new Zoom(() => this.pointed, () => this.draw());
    this.zoom.whole = [start, Math.max(peakOf(spans.map(span => span.end)), start + 1e-9)];
    if (step > 0 && start + 1.1 * step < this.zoom.whole[1])
      this.zoom.part = [start, start + 1.05 * step];
    this.plot = el('div', {role: 'img', ariaLabel: `The timeline of ${timeline.job}`,
      onpointermove: event => this.point(event), onclick: event => this.point(event)});
    this.plot.style.height = `${this.rows.length * this.rowPx + 20}px`;
    this.readout = el('p', {className: 'readout'});
    this.element = el('section', {className: 'timeline'}, el('h2', {}, `Timeline of ${timeline.job}`),
      el('div', {className: 'card panel'}, el('div', {className: 'controls'}, this.legend(), this.zoom.element),
        this.readout, el('div', {className: 'ranks'}, this.labels(), el('div', {}, this.plot)),
        el('p', {className: 'note'}, this.omissions(timeline))));
  }

  legend() {
    return el('ul', {className: 'legend'}, ...this.lanes.map((name, lane) => {
      const swatch = el('i');
      swatch.style.color = `var(--${laneColour(lane)})`;
      return el('li', {}, swatch, name);
    }));
  }

  labels() {
    const labels = el('div', {}, ...this.rows.map(row => el('div', {}, `${row.rank} `, el('small', {}, row.host))));
    labels.style.lineHeight = `${this.rowPx}px`;
    labels.style.gridAutoRows = `${this.rowPx}px`;
    return labels;
  }

  omissions(timeline) {
    return [
      'Each row is a rank. Where its top lane is blank, its GPU waited.',
      this.rows.length < timeline.ranks && `It shows ${this.rows.length} of the ${show.count(timeline.ranks)} ranks.`,
      timeline.cut_s !== undefined ? `What began after ${show.time(timeline.cut_s)} is left out.`
        : timeline.lost > 0 && 'The latest operations are left out.',
      (this.rows.length < timeline.ranks || timeline.cut_s !== undefined) && '--timeline writes more, for Perfetto.',
    ].filter(Boolean).join(' ');
  }

  paint(context, area, graph) {
    const unit = area.h / this.rows.length / this.units, [from, to] = graph.xAxisRange();
    const colours = this.lanes.map((_, lane) => colour(laneColour(lane)));
    const place = time => area.x + area.w * clamp((time - from) / (to - from), 0, 1);
    this.rows.forEach((row, i) => {
      for (const span of row.spans.filter(({start, end}) => end >= from && start <= to)) {
        const left = place(span.start), width = place(span.end) - left;
        context.fillStyle = colours[span.lane];
        context.fillRect(left, area.y + unit * (i * this.units + (span.lane > 0 ? span.lane + 1 : 0)),
          width > 4 ? width - 0.5 : Math.max(width, 0.4), span.lane > 0 ? unit : 2 * unit);
      }
    });
  }

  draw() {
    const options = {...timeAxisOptions(this.zoom), labels: ['time', 'none'], strokeWidth: 0, valueRange: [0, 1],
      underlayCallback: (...canvas) => this.paint(...canvas)};
    options.axes.y = {drawAxis: false, drawGrid: false};
    if (this.graph) {
      this.graph.resize();
      this.graph.updateOptions(options);
    } else {
      this.graph = new Dygraph(this.plot, this.zoom.whole.map(time => [time, 0]), options);
    }
  }

  /* Tells of the span in the pointer's lane, or else of any in its row. */
  point(event) {
    const time = this.pointed = timeUnder(this.graph, event);
    const down = (event.clientY - this.plot.getBoundingClientRect().top) / this.rowPx;
    const row = this.rows[Math.floor(down)], lane = Math.max(Math.floor(down % 1 * this.units) - 1, 0);
    const spans = row?.spans.filter(({start, end}) => start <= time && time <= end) ?? [];
    const span = spans.find(other => other.lane === lane) ?? spans[0];
    const what = span && `${span.name}${span.lane > 0 && this.lanes[span.lane] !== span.name
      ? ` (${this.lanes[span.lane]})` : ''}, ${show.time(span.end - span.start)} from ${show.time(span.start)}` +
      `${span.bytes > 0 ? `, ${show.size(span.bytes)}` : ''}`;
    setText(this.readout, row ? `Rank ${row.rank} on ${row.host}: ${what ?? `idle at ${show.time(time)}`}` : '');
  }
}
