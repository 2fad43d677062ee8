/* SPDX-License-Identifier: BSD-3-Clause */
/* The data of a run, as report/data/page_data.h describes it. */

const BASE64 = new Uint8Array(128);
[...'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/'].forEach(
  (digit, value) => BASE64[digit.charCodeAt(0)] = value);

/* One measure of one port or job. */
class Line {
  constructor(text, run) {
    this.text = text;
    this.first = text.indexOf(' ') + 1;
    this.step = Number(text.slice(0, this.first));
    this.merged = text.length - this.first === 2 * run.count ? 1 : run.history.merged;
  }

  at(interval) {
    if (this.step === 0)
      return 0;
    const at = this.first + 2 * Math.floor(interval / this.merged);
    return this.step * (64 * BASE64[this.text.charCodeAt(at)] + BASE64[this.text.charCodeAt(at + 1)]);
  }
}

class Run {
  constructor(data) {
    Object.assign(this, {series: data.series, history: data.history, timelines: data.timelines ?? [],
      focus: data.focus ?? [], steps: data.steps_s, start: data.start_s, end: data.end_s});
    this.interval = this.series.interval_s;
    this.count = this.series.lab.tx_bps.length;
    this.isLive = this.end === 0;
    this.nodes = [];
    this.ports = [];
    this.decoded = new Map();
    this.readWiring(data.wiring);
    this.portNames = this.ports.map(port => port.name);
    this.portIndexes = new Map(this.ports.map(port => [port.name, port.index]));
    this.jobNames = [...new Set([...this.series.jobs.map(line => line.job),
      ...Object.keys(this.history.jobs)])];
  }

  readWiring(wiring) {
    for (const [name, isSwitch, portCount] of wiring.nodes) {
      const node = {name, isSwitch, ports: []};
      while (node.ports.length < portCount) {
        const index = this.ports.length;
        this.ports.push({index, node, name: `${name}.${wiring.ports[index]}`,
          speed: 1e6 * wiring.speeds_mbps[index]});
        node.ports.push(this.ports[index]);
      }
      this.nodes.push(node);
    }
    for (const port of this.ports)
      port.peer = this.ports[wiring.peers[port.index]];
  }

  /* When an interval begins. That after the last begins at the end. */
  timeOf(interval) {
    return interval < this.count ? this.start + interval * this.interval : this.end;
  }

  intervalAt(time) {
    return clamp(Math.floor((time - this.start) / this.interval), 0, this.count - 1);
  }

  describe(interval) {
    return `${show.time(this.timeOf(interval))} to ${show.time(this.timeOf(interval + 1))}`;
  }

  /* A measure's line for each port of the wiring. It is null where there is none. */
  lines(key) {
    if (!this.decoded.has(key))
      this.decoded.set(key, this.history.ports[key].map(text => text === null ? null : new Line(text, this)));
    return this.decoded.get(key);
  }

  valuesOf(text) {
    if (typeof text !== 'string')
      return null;
    const line = new Line(text, this);
    return Array.from({length: this.count}, (_, interval) => line.at(interval));
  }

  /* From an entry of the series, which has the time paused where the history has its share. */
  seriesValues(entry, key) {
    if (key !== 'paused_share')
      return entry?.[key] ?? null;
    return entry?.paused_s.map((time, i) => time / (this.timeOf(i + 1) - this.timeOf(i))) ?? null;
  }

  /* These three give a value for each interval, or null. The series is exact, so it comes first. */
  labValues(key) {
    return this.seriesValues(this.series.lab, key);
  }

  portValues(name, key) {
    return this.seriesValues(this.series.ports.find(line => line.port === name), key) ??
      this.valuesOf(this.history.ports[key][this.portIndexes.get(name)]);
  }

  jobValues(name) {
    return this.series.jobs.find(line => line.job === name)?.goodput_bps ??
      this.valuesOf(this.history.jobs[name]);
  }

  /* What the history does not have, in sentences. */
  omissions() {
    const history = this.history;
    const merged = history.merged > 1 && history.detailed_ports < this.ports.length;
    return [
      merged && `To bound this page's size, only the ${show.many(history.detailed_ports, 'busiest port')} ` +
        `keep every interval. The others have one value for each ${show.time(history.merged * this.interval)}.`,
      history.left_out_ports > 0 && `It has no history of ${show.many(history.left_out_ports, 'quieter port')}.`,
      history.left_out_jobs > 0 && `It has no history of the last ${show.many(history.left_out_jobs, 'job')}.`,
    ].filter(Boolean).join(' ');
  }
}

function peakOf(values) {
  return values?.reduce((peak, value) => Math.max(peak, value), 0) ?? 0;
}
