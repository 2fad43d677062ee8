/* SPDX-License-Identifier: BSD-3-Clause */
/* Puts the map, the history and the timelines in the page, and keeps the moment that they share. */

class Explorer {
  constructor(place) {
    this.place = place;
    place.replaceChildren();
  }

  /* Takes a page's data. Given later data of the same run, it keeps all that the reader has chosen. */
  show(page) {
    const text = page.getElementById('data')?.textContent;
    const run = text && new Run(JSON.parse(text));
    if (!run?.count)
      return;
    /* Live, the moment stays at the present, or as far behind it as the reader has put it. */
    const behind = this.run ? this.run.count - this.moment : 1;
    const isFirst = !this.run;
    this.run = run;
    this.moment = Math.max(run.count - behind, 0);
    if (isFirst)
      this.build();
    this.redraw();
    if (isFirst && !run.isLive)
      this.setMoment(this.map?.worstMoment() ?? 0);
  }

  build() {
    const {run} = this, leftOut = run.timelines.filter(timeline => !timeline.rows);
    this.map = run.ports.length > 0 ? new FabricMap(this) : undefined;
    this.history = new History(this);
    this.timelines = run.timelines.filter(timeline => timeline.rows?.length)
      .map(timeline => new Timeline(timeline, run.steps[timeline.job]));
    this.place.append(...[this.map, ...this.timelines, this.history].filter(Boolean).map(part => part.element));
    if (leftOut.length > 0) {
      this.timelines.at(-1)?.element.append(el('p', {className: 'note'},
        `There is no room for the timelines of ${show.many(leftOut.length, 'more job')}. --timeline writes them all.`));
    }
  }

  redraw() {
    if (!this.run)
      return;
    this.map?.update();
    this.history.update();
    this.timelines.forEach(timeline => timeline.draw());
  }

  setMoment(interval) {
    this.moment = interval;
    this.map?.draw();
    this.history.showValues();
  }
}

let explorer;

function startExplorer(page) {
  explorer?.history?.charts.forEach(chart => chart.graph?.destroy());
  clearInterval(explorer?.map?.timer);
  explorer = new Explorer(document.getElementById('explorer'));
  explorer.show(page);
}

addEventListener('DOMContentLoaded', () => {
  let width = innerWidth;
  startExplorer(document);
  addEventListener('resize', () => {
    if (width !== innerWidth)
      explorer.redraw();
    width = innerWidth;
  });
  for (const media of ['print', '(prefers-color-scheme: dark)'])
    matchMedia(media).addEventListener('change', () => explorer.redraw());
});
