/* SPDX-License-Identifier: BSD-3-Clause */
/* The history of the lab, and of the ports and jobs that the reader chooses. */

const COLOURS = 8;
/* The page begins with this many ports, which leaves room for the reader's. */
const OFFERED_PORTS = 5;
const SUGGESTIONS = 40;

/* `lab` names the lab's own line. `none` is said in place of a plot if that line is all zeros. */
const CHARTS = [
  {title: 'Throughput by port', note: 'Sent on the wire', key: 'tx_bps', show: show.rate, ports: true,
    none: 'Nothing was sent.'},
  {title: 'Queue depth', note: 'The peak within each interval', key: 'peak_queue_bytes', show: show.size,
    ports: true, lab: 'deepest', none: 'Nothing was queued.'},
  {title: 'Goodput by job', note: 'Payload delivered', show: show.rate, jobs: true},
  {title: 'Time paused', note: 'The share of each interval', key: 'paused_share', show: show.share, ports: true,
    none: 'No port was paused.'},
  {title: 'ECN marks', note: 'Frames marked in each interval', key: 'ecn_marked_frames', show: show.count,
    ports: true, lab: 'whole lab', none: 'No frame was marked.'},
  {title: 'Drops', note: 'Frames dropped in each interval', key: 'drops', show: show.count, ports: true,
    lab: 'whole lab', none: 'No frame was dropped.'},
  {title: 'Throughput', note: 'Summed over the ports at the lab\'s edge', key: 'tx_bps', show: show.rate,
    lab: 'whole lab', none: 'Nothing was sent.'},
  {title: 'Ports paused', note: 'How many PFC held at once, on average', key: 'paused_share', show: show.count,
    lab: 'whole lab', none: 'No port was paused.'},
];

/* Names with a colour each, which they keep for as long as they are chosen. */
class Choice extends Map {
  offered = new Set();

  /* If all colours are taken, the name that was chosen longest ago gives up its own. */
  add(name) {
    this.offered.add(name);
    const own = this.get(name);
    this.delete(name);
    if (this.size === COLOURS)
      this.delete(this.keys().next().value);
    const taken = new Set(this.values());
    this.set(name, own ?? Array.from({length: COLOURS}, (_, i) => `c${i + 1}`).find(slot => !taken.has(slot)));
  }

  /* A name that the reader has removed does not come back. */
  offer(names, most) {
    for (const name of names) {
      if (this.size < most && !this.offered.has(name))
        this.add(name);
    }
  }

  lines(valuesOf) {
    return [...this].map(([name, colour]) => ({name, colour, values: valuesOf(name)})).filter(line => line.values);
  }
}

class History {
  constructor(explorer) {
    this.explorer = explorer;
    this.ports = new Choice();
    this.jobs = new Choice();
    this.zoom = new Zoom(() => this.run.timeOf(explorer.moment + 0.5), () => this.draw());
    this.charts = CHARTS.map(kind => new Chart(this, kind));
    this.suggestions = el('datalist', {id: 'names'});
    this.input = el('input', {type: 'search', placeholder: 'Add a port or a job', ariaLabel: 'Add a port or a job',
      autocapitalize: 'off', spellcheck: false, onfocus: () => this.suggest(), oninput: event => this.type(event)});
    this.input.addEventListener('keydown', event => event.key === 'Enter' && this.enter());
    this.input.setAttribute('list', 'names');
    this.chips = el('span', {className: 'chips'});
    this.message = el('p', {className: 'note', role: 'status'});
    this.subtitle = el('small');
    this.note = el('p', {className: 'note'});
    this.element = el('section', {id: 'history'}, el('h2', {}, 'History ', this.subtitle),
      el('div', {className: 'controls'}, this.input, this.suggestions, this.chips, this.zoom.element), this.message,
      el('div', {className: 'plots'}, ...this.charts.map(chart => chart.element)), this.note);
  }

  get run() {
    return this.explorer.run;
  }

  update() {
    const {run} = this;
    const busiest = run.series.ports.map(line => line.port);
    this.ports.offer([...run.focus, ...busiest].filter(name => run.portValues(name, 'tx_bps')), OFFERED_PORTS);
    /* The series begins with the deepest queue and the longest pause, which on a live page may move. */
    this.ports.offer(busiest.slice(0, 2), COLOURS);
    this.jobs.offer(run.jobNames, COLOURS);
    this.zoom.whole = [run.start, run.end];
    setText(this.subtitle, `${run.isLive ? `of the last ${show.time(-run.start)}, ` : ''}` +
      `in intervals of ${show.time(run.interval)}`);
    setText(this.note, `Point at a plot for its values, and drag across it to zoom. ${run.omissions()}`);
    this.refresh();
  }

  suggest() {
    const wanted = this.input.value.trim();
    const names = [...this.run.jobNames, ...this.run.portNames].filter(name => name.includes(wanted));
    this.suggestions.replaceChildren(...names.slice(0, SUGGESTIONS).map(value => el('option', {value})));
  }

  /* A suggestion that is picked needs no Enter. */
  type(event) {
    if (this.input.value !== '' && [undefined, 'insertReplacementText'].includes(event.inputType))
      this.enter();
    this.suggest();
  }

  enter() {
    const name = this.input.value.trim(), {run} = this;
    if (name === '')
      return;
    if (run.jobNames.includes(name)) {
      this.jobs.add(name);
      this.refresh();
    } else if (run.portNames.includes(name)) {
      this.addPort(name);
    } else {
      return setText(this.message, `This page has no port or job named ${name}.`);
    }
    this.input.value = '';
  }

  addPort(name) {
    if (!this.run.portValues(name, 'tx_bps'))
      return setText(this.message, `This page has no history of ${name}.`);
    setText(this.message, '');
    this.ports.add(name);
    this.refresh();
  }

  showChips() {
    const chips = [this.ports, this.jobs].flatMap(choice => [...choice].map(([name, slot]) => ({choice, name, slot})));
    const make = () => el('button', {type: 'button'}, el('i'), el('span'));
    setChildCount(this.chips, chips.length, make).forEach((chip, i) => {
      const {choice, name, slot} = chips[i];
      chip.firstChild.style.color = `var(--${slot})`;
      setText(chip.lastChild, name);
      chip.ariaLabel = `Remove ${name}`;
      chip.onclick = () => {
        choice.delete(name);
        this.refresh();
      };
    });
  }

  fill(chart) {
    const {run} = this, {kind} = chart;
    if (kind.jobs) {
      const lines = this.jobs.lines(name => run.jobValues(name));
      chart.element.hidden = run.jobNames.length === 0;
      return chart.setLines(lines, lines.length === 0 ? 'No job is chosen.' : undefined);
    }
    const lab = run.labValues(kind.key);
    const lines = kind.ports ? this.ports.lines(name => run.portValues(name, kind.key)) : [];
    if (kind.lab && lab)
      lines.unshift({name: kind.lab, colour: 'c0', values: lab, isLab: true});
    const isZero = peakOf(lab) === 0 && lines.every(line => peakOf(line.values) === 0);
    /* Two plots share a key with another, and one of each pair is enough to say that there was none. */
    chart.element.hidden = isZero && !kind.ports;
    chart.setLines(lines, !lab ? 'not observed' : isZero ? kind.none
      : lines.length === 0 ? 'No port is chosen.' : undefined);
  }

  refresh() {
    this.showChips();
    this.charts.forEach(chart => this.fill(chart));
    this.draw();
  }

  draw() {
    this.charts.forEach(chart => chart.draw());
    this.showValues(this.pointed);
  }

  /* Those of the interval under the pointer, or else of the map's moment. */
  showValues(pointed) {
    this.pointed = pointed;
    this.charts.forEach(chart => chart.showValues(pointed ?? this.explorer.moment));
  }
}
