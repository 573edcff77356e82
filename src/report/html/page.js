// Everything from the batch reaches the page as a text node, through `make`. The address holds all
// the state, so any view can be linked to: #task=ID&a=ARM/N&b=ARM/N, or #q=TEXT&only=KIND.
"use strict";

const $ = (id) => document.getElementById(id);
const { tasks, trials } = JSON.parse($("data").textContent);
const dialog = $("pair");
const rows = [...$("grid").tBodies[0].rows];
const SIGNS = { pass: "✓", fail: "✗", limit: "!", missing: "?", ungraded: "?", "n/a": "–" };
const SHORT_OUTPUT = { lines: 4, characters: 400 };

function make(name, classes, ...children) {
  const element = document.createElement(name);
  if (classes) element.className = classes;
  for (const child of children.flat(Infinity)) if (child) element.append(child);
  return element;
}

const count = (n, noun) => `${n} ${noun}${n === 1 ? "" : "s"}`;
const fold = (summary, ...content) => make("details", "", make("summary", "muted", summary), content);
const address = (fields) => `#${new URLSearchParams(fields.filter(([, value]) => value))}`.replaceAll("%2F", "/");

// Two trials side by side

/** One cell for each of `items`. `tone` gives a cell's state, and `content` what is in it. */
function row(classes, items, content, tone) {
  const cell = (item, side) => {
    const element = make("div", item && tone ? `cell toned ${tone(item)}` : "cell", item && content(item, side));
    element.dataset.side = "AB"[side];
    return element;
  };
  return make("div", `row ${classes}`, items.map(cell));
}

function step({ number, step: [, tool, input, trouble, output] }) {
  const lines = output.split("\n").length;
  const printed = make("pre", "output", output);
  const isShort = lines <= SHORT_OUTPUT.lines && output.length <= SHORT_OUTPUT.characters;
  return [
    make("pre", "", make("span", "number", `${number} `), make("b", "", `${tool} `), input),
    trouble && make("pre", "trouble", trouble),
    output && (isShort ? printed : fold(`${count(lines, "line")} of output`, printed)),
  ];
}

/** Rows of two steps, with the most that are alike facing each other. */
function align(a, b) {
  const same = (i, j) => a[i].step[0] === b[j].step[0];
  const most = Array.from({ length: a.length + 1 }, () => new Uint16Array(b.length + 1));
  for (let i = a.length - 1; i >= 0; i--) {
    for (let j = b.length - 1; j >= 0; j--) {
      most[i][j] = same(i, j) ? most[i + 1][j + 1] + 1 : Math.max(most[i + 1][j], most[i][j + 1]);
    }
  }
  const aligned = [];
  for (let i = 0, j = 0; i < a.length || j < b.length; ) {
    const both = i < a.length && j < b.length;
    if (both && (same(i, j) || most[i + 1][j + 1] === most[i][j])) aligned.push([a[i++], b[j++]]);
    else if (j === b.length || (both && most[i + 1][j] >= most[i][j + 1])) aligned.push([a[i++], null]);
    else aligned.push([null, b[j++]]);
  }
  return aligned;
}

function steps(stories) {
  const sides = stories.map((story) => (story?.steps ?? []).map((step, index) => ({ number: index + 1, step })));
  if (sides.every((side) => !side.length)) return make("p", "muted", "No steps to show.");
  if (stories.length === 1 || stories.includes(null)) {
    const longest = sides.find((side) => side.length);
    return longest.map((_, index) => row("", sides.map((side) => side[index]), step));
  }
  const aligned = align(...sides);
  const isAlike = ([a, b]) => a && b && a.step[0] === b.step[0];
  const drawn = aligned.map((pair) => row(isAlike(pair) ? "alike" : "apart-step", pair, step));
  const found = aligned.findIndex((pair) => !isAlike(pair));
  const at = found < 0 ? aligned.length : found;
  const ranOut = stories.some((story) => story.steps.length === at && story.length > at);
  const words = ranOut ? "They are alike for as far as this page has their steps"
    : found < 0 ? "They took the same steps" : `They part at step ${at + 1}`;
  const folded = found > 2 ? at - 1 : 0;
  return [
    folded > 0 && fold(`${count(folded, "step")} that both took`, drawn.slice(0, folded)),
    drawn.slice(folded, at),
    make("p", "parting", words),
    drawn.slice(at),
  ];
}

function files(story) {
  const kind = { "+": "added", "-": "removed", "@": "gap" };
  const line = (text) => make("span", kind[text[0]] ?? "same", text);
  const file = ([path, change, note, diff]) => [
    make("p", "", make("code", "", path), make("span", "muted", ` ${change}`, note && ` (${note})`)),
    diff && make("pre", "diff", diff.split("\n").map(line)),
  ];
  return story.files.length ? story.files.map(file) : make("span", "muted", "None seen.");
}

function checks(task, stories) {
  const about = new Map(task.checks);
  const ids = new Set(stories.flatMap((story) => story?.checks.map(([id]) => id) ?? []));
  const reason = ([id, result, detail]) => [
    make("b", "", `${SIGNS[result]} ${result} `),
    make("code", "", id),
    about.has(id) && make("p", "", about.get(id)),
    detail && make("p", "muted", detail),
  ];
  const tone = ([, result]) => (result === "pass" || result === "fail" ? result : "missing");
  return [...ids].map((id) => row("", stories.map((story) => story?.checks.find(([own]) => own === id)), reason, tone));
}

function overview(trial) {
  const { story } = trial;
  const failed = story?.checks.filter(([, result]) => result === "fail") ?? [];
  const summary = trial.state === "fail" && failed.length ? `failed ${count(failed.length, "check")}` : trial.summary;
  const command = `pairtrial show --full ${quoted(`${tasks[trial.task].id}/${trial.name}`)}`;
  return [
    make("b", "", `${SIGNS[trial.state]} ${trial.name}: ${summary}`),
    make("p", "muted", trial.facts),
    failed.slice(0, 3).map(([id, , detail]) => make("p", "", make("code", "", id), `: ${detail}`)),
    failed.length > 3 && make("p", "muted", `And ${failed.length - 3} more, under Checks.`),
    story?.notes.map((note) => make("p", "", note)),
    (!story || story.cut) && make("p", "cut",
      story ? "This transcript is cut. For all of it: " : "The page had no room for this transcript. To read it: ",
      make("code", "", command)),
  ];
}

/** For a shell, as the reader may paste it into one. */
function quoted(word) {
  const safe = /^[\w./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
  return word.startsWith("-") ? `-- ${safe}` : safe;
}

function compare(task, pair) {
  const stories = pair.map((trial) => trial.story);
  const unlike = pair.length === 2 && pair[0].state !== pair[1].state;
  const all = trials.filter((trial) => tasks[trial.task] === task);
  const remark = all.length < 2 || unlike ? null
    : all.every((trial) => trial.state === "pass") ? "Every trial of this task passed."
    : all.every((trial) => trial.state !== "pass") ? "No trial of this task passed." : null;
  return [
    task.measures && make("p", "muted", task.measures),
    fold("The prompt", make("pre", "prose", task.prompt)),
    remark && make("p", "", remark),
    pair.length ? [
      row("overview", pair, overview, (trial) => trial.state),
      make("h3", "", "Steps"),
      steps(stories),
      make("h3", "", "Reply"),
      row("", stories, (story) => make("pre", story.reply ? "prose" : "prose muted", story.reply || "None.")),
      make("h3", "", "Changed files"),
      row("", stories, files),
      make("h3", "", "Checks"),
      checks(task, stories),
    ] : make("p", "", "No trial of this task has run."),
  ];
}

let current = null;

function present(task, names) {
  const own = trials.filter((trial) => tasks[trial.task] === task);
  own.sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
  const [named, second] = names.map((name) => own.find((trial) => trial.name === name));
  const first = named ?? trials[task.first] ?? own[0];
  const pair = [first, second ?? trials[first?.other] ?? own.find((trial) => trial !== first)].filter(Boolean);
  current = task;
  $("pair-task").textContent = task.id;
  [$("left"), $("right")].forEach((select, side) => {
    select.replaceChildren(...own.map((trial) => new Option(`${SIGNS[trial.state]} ${trial.name}: ${trial.summary}`, trial.name)));
    select.value = pair[side]?.name;
    select.parentElement.hidden = !pair[side];
  });
  $("previous").disabled = !neighbour(-1);
  $("next").disabled = !neighbour(1);
  dialog.classList.toggle("single", pair.length < 2);
  $("pair-body").replaceChildren(make("div", "", compare(task, pair)));
  const wasOpen = dialog.open;
  if (!wasOpen) dialog.showModal();
  if (!wasOpen || !dialog.contains(document.activeElement) || document.activeElement.disabled) $("pair-body").focus();
  $("pair-body").scrollTop = 0;
  dialog.querySelector(".parting")?.scrollIntoView({ block: "nearest" });
}

/** The next task, or the one before, among those that the filters show. */
function neighbour(way) {
  for (let index = tasks.indexOf(current) + way; rows[index]; index += way) {
    if (!rows[index].hidden) return tasks[index];
  }
  return null;
}

function go(task, a, b) {
  if (!task) return;
  history.replaceState(null, "", address([["task", task.id], ["a", a], ["b", b]]));
  present(task, [a, b]);
}

// Filters

const filterAddress = () => address([["q", $("query").value], ["only", $("only").value]]);

function filter() {
  const text = $("query").value.trim().toLowerCase();
  const holds = {
    "": () => true,
    differs: (row) => row.classList.contains("differs"),
    failed: (row) => row.querySelector(".fail, .limit"),
    missing: (row) => row.querySelector(".missing"),
  }[$("only").value];
  rows.forEach((row, index) => (row.hidden = !(tasks[index].id.toLowerCase().includes(text) && holds(row))));
  const visible = rows.filter((row) => !row.hidden);
  $("matching").textContent = visible.length < rows.length ? `${visible.length} of ${count(rows.length, "task")}` : "";
  makeTabStop(visible[0]?.querySelector("a"));
}

// The keyboard. The grid is one stop for Tab, however many trials it has.

let tabStop = null;

function makeTabStop(link) {
  if (tabStop) tabStop.tabIndex = -1;
  tabStop = link;
  if (tabStop) tabStop.tabIndex = 0;
}

function moveInGrid(event) {
  const links = (element) => [...element.querySelectorAll("a")];
  const [cell, row] = [event.target.closest("td, th"), event.target.closest("tr")];
  const along = (way) => links(row)[links(row).indexOf(event.target) + way];
  const across = (way) => {
    const visible = rows.filter((row) => !row.hidden);
    const next = visible[visible.indexOf(row) + way];
    const there = next ? links(next.cells[cell.cellIndex]) : [];
    return there[links(cell).indexOf(event.target)] ?? there.at(-1) ?? next?.querySelector("a");
  };
  const move = {
    ArrowLeft: () => along(-1), ArrowRight: () => along(1), ArrowUp: () => across(-1), ArrowDown: () => across(1),
    Home: () => links(row)[0], End: () => links(row).at(-1),
  }[event.key];
  if (!move || event.altKey || event.metaKey) return;
  event.preventDefault();
  move()?.focus();
}

function shortcut(event) {
  if (event.target.matches("input, select") || event.altKey || event.ctrlKey || event.metaKey) return;
  if (dialog.open && (event.key === "j" || event.key === "k")) go(neighbour(event.key === "j" ? 1 : -1));
  if (!dialog.open && event.key === "/") {
    event.preventDefault();
    $("query").focus();
  }
}

// The address

function follow() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const task = tasks.find(({ id }) => id === fields.get("task"));
  if (task) return present(task, [fields.get("a"), fields.get("b")]);
  dialog.close();
  if (fields.has("q") || fields.has("only")) {
    $("query").value = fields.get("q") ?? "";
    $("only").value = fields.get("only") ?? "";
    $("only").selectedIndex = Math.max($("only").selectedIndex, 0);
    filter();
    $("trials").scrollIntoView();
  }
}

function leave() {
  const rest = filterAddress();
  history.replaceState(null, "", rest === "#" ? location.href.split("#")[0] : rest);
}

document.documentElement.classList.add("live");
$("grid").querySelectorAll("a").forEach((link) => (link.tabIndex = -1));
$("grid").addEventListener("keydown", moveInGrid);
$("grid").addEventListener("focusin", (event) => makeTabStop(event.target));
$("grid").addEventListener("mouseover", ({ target }) => target.matches("a.mark") && (target.title = target.ariaLabel));
for (const id of ["query", "only"]) $(id).addEventListener("input", () => (filter(), leave()));
for (const id of ["left", "right"]) $(id).addEventListener("change", () => go(current, $("left").value, $("right").value));
$("previous").addEventListener("click", () => go(neighbour(-1)));
$("next").addEventListener("click", () => go(neighbour(1)));
$("close").addEventListener("click", () => dialog.close());
dialog.addEventListener("click", (event) => event.target === dialog && dialog.close());
dialog.addEventListener("close", () => !dialog.open && location.hash.startsWith("#task=") && leave());
$("theme").addEventListener("click", () => {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
});
addEventListener("keydown", shortcut);
addEventListener("hashchange", follow);
filter();
follow();
