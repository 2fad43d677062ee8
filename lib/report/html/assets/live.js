/* SPDX-License-Identifier: BSD-3-Clause */
/* Keeps the live page up to date, and says when its run has ended, is silent, or is another one. */

const UPDATE_MS = 1000;
const SILENCE_MS = 2000;
const GIVE_UP_MS = 15000;

const notices = {
  silent: el('p', {id: 'silent', className: 'card', role: 'alert', hidden: true}),
  newRun: el('p', {id: 'new-run', className: 'card', role: 'status', hidden: true}),
};
let answeredAt = new Date();

function mainOf(page) {
  return page.querySelector('main');
}

function noteSilence() {
  const main = mainOf(document);
  if (main.dataset.state !== 'live')
    return;
  main.dataset.state = 'silent';
  setText(main.querySelector('h1 strong'), 'no answer');
  setText(notices.silent, `weir does not answer. These figures are of ${answeredAt.toLocaleTimeString()}.`);
  notices.silent.hidden = false;
}

function noteNewRun(main) {
  const began = new Date(main.dataset.run / 1000).toLocaleTimeString();
  notices.newRun.replaceChildren(`This is a new run, which began at ${began}. Its counters started from zero. `,
    button('Dismiss', () => notices.newRun.hidden = true));
  notices.newRun.hidden = false;
}

function apply(page) {
  const main = mainOf(document), next = mainOf(page), isNewRun = next.dataset.run !== main.dataset.run;
  /* An update that was on its way when the run ended must not undo the outcome. */
  if (!isNewRun && main.dataset.state === 'ended')
    return;
  answeredAt = new Date();
  notices.silent.hidden = true;
  document.title = page.title;
  morph(main, next);
  if (isNewRun) {
    noteNewRun(next);
    startExplorer(page);
  } else {
    explorer.show(page);
  }
}

/* The page, or null if weir gave none. */
async function ask(what, signal) {
  try {
    const answer = await fetch(`?${what}`, {cache: 'no-store', signal});
    const page = new DOMParser().parseFromString(await answer.text(), 'text/html');
    return mainOf(page) && page;
  } catch {
    return null;
  }
}

async function update() {
  const timer = setTimeout(noteSilence, SILENCE_MS);
  const page = await ask('update', AbortSignal.timeout(GIVE_UP_MS));
  clearTimeout(timer);
  if (page)
    apply(page);
  else
    noteSilence();
}

async function keepUpdating() {
  if (!document.hidden)
    await update();
  setTimeout(keepUpdating, UPDATE_MS);
}

/* weir answers this request when the run has ended, so even a hidden page gets the verdict. */
async function awaitOutcome() {
  const askedAt = Date.now(), page = await ask('outcome');
  if (page)
    apply(page);
  setTimeout(awaitOutcome, askedAt + UPDATE_MS - Date.now());
}

addEventListener('DOMContentLoaded', () => {
  document.body.prepend(el('div', {className: 'notices'}, ...Object.values(notices)));
  setTimeout(keepUpdating, UPDATE_MS);
  awaitOutcome();
});
