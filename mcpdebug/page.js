"use strict";
const statusLine = document.getElementById("status");
const pause = document.getElementById("pause");

// The server renders and escapes everything. This only swaps in a newer copy.
async function refresh() {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(10000) });
  if (!response.ok) throw new Error("HTTP " + response.status);
  const next = new DOMParser().parseFromString(await response.text(), "text/html").querySelector("main");
  if (!next) throw new Error("another page answered");
  const scrolled = [...document.querySelectorAll("section")].map((s) => [s.id, s.scrollLeft, s.scrollTop]);
  document.querySelector("main").replaceWith(next);
  for (const [id, left, top] of scrolled) document.getElementById(id).scrollTo(left, top);
}

function show(text, className) {
  if (statusLine.textContent !== text) Object.assign(statusLine, { textContent: text, className });
}

async function tick() {
  try {
    if (pause.checked || document.hidden || !getSelection().isCollapsed) {
      show("Paused", "");
    } else {
      await refresh();
      show("Live", "");
    }
  } catch (error) {
    show("Out of date: " + error.message, "bad");
  }
  setTimeout(tick, 1000);
}
setTimeout(tick, 1000);
