import assert from "node:assert/strict";
import fs from "node:fs";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import axe from "axe-core";
import { ADVISED, Lab, largeBatch, launch } from "./lab.js";

const browser = await launch();
after(() => browser.close());
const WIDE = { width: 1280, height: 800 };
const PHONE = { width: 360, height: 740 };

/** Opens a page, and fails if it logs, throws, asks, or fetches anything while `use` has it. */
async function visit(file, hash, use, options = {}) {
  const context = await browser.newContext({ viewport: WIDE, ...options });
  const [page, url, faults] = [await context.newPage(), pathToFileURL(file).href, []];
  page.on("console", (message) => faults.push(`logged ${message.text()}`));
  page.on("pageerror", (error) => faults.push(`threw ${error.stack}`));
  page.on("dialog", (dialog) => (faults.push(`asked ${dialog.message()}`), dialog.dismiss()));
  page.on("request", (request) => request.url().split("#")[0] === url || faults.push(`fetched ${request.url()}`));
  await page.goto(url + hash);
  await use(page);
  await context.close();
  assert.deepEqual(faults, []);
}

async function assertAccessible(page) {
  await page.evaluate(axe.source);
  const { violations, passes } = await page.evaluate(() => window.axe.run({ preload: false, rules: { "target-size": { enabled: true } } }));
  assert.deepEqual(violations.map(({ id, nodes }) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`), []);
  assert.ok(passes.some(({ id }) => id === "color-contrast"));
  const spills = (element) => element.scrollWidth > element.clientWidth;
  assert.equal(await page.locator("html").evaluate(spills), false);
  assert.equal(await page.locator("#pair-body").evaluate(spills), false);
}

const texts = (page, selector) => page.locator(selector).allTextContents();
const has = async (page, selector, part) => {
  const text = (await texts(page, selector)).join("\n");
  assert.ok(text.includes(part), `${part} is not in ${selector}: ${text}`);
};
const opened = async (page, task) => {
  await page.locator("#pair[open] #pair-task").getByText(task, { exact: true }).waitFor();
  return Promise.all(["#left", "#right"].map((select) => page.inputValue(select)));
};
const hash = (page) => new URL(page.url()).hash;

const lab = new Lab();
const alike = ["run ls", "run pwd", "run seq 20", "run echo two >>notes"];
lab.task("helped", [...alike, `quiet ${ADVISED} && touch done`, "run test -e done", "run true"], { files: { notes: "one\n" } });
lab.task("easy", ["run touch done"]);
lab.task("lost", ["wrong-model"], { samples: 1 });
lab.task("partial", [`run touch a; ${ADVISED} && touch b`], { scoring: "share", checks: [{ file: "a" }, { file: "b" }, { file: "c" }] });
lab.task("runaway", ["run ls", "no-result"], { samples: 1 });
const usual = lab.run("--samples 3 --arms off,base,candidate --gate gain:5 --jobs 1");

test("the page leads with the verdict, and has every section, without a script too", () =>
  visit(usual, "", async (page) => {
    const { verdict, difference } = JSON.parse(lab.pairtrial("report", "../home/out", "--json")).comparisons[0];
    assert.match(await page.textContent("h1"), new RegExp(verdict, "i"));
    await has(page, ".plot .all", (difference * 100).toFixed(1));
    assert.deepEqual(await texts(page, "main h2"), ["Difference by task", "The edit", "Every trial", "Cost and time", "Diagnosis", "Provenance"]);
    assert.deepEqual(await texts(page, ".plot tbody tr:nth-child(2) > *"), ["helped", "0/3", "3/3", "", "+100.0 (+13.1 to +100.0)"]);
    await has(page, "#edit .added", "+ Be careful. Always leave a file named done.");
    assert.deepEqual([...new Set(await texts(page, "#grid a.mark"))].sort(), ["!", "33", "67", "?", "✓", "✗"]);
    assert.equal(await page.locator("#grid a.mark").count(), 45);
    assert.equal(await page.isVisible("#query"), false);
  }, { javaScriptEnabled: false }));

test("a task opens a pass beside a failure, where they part", () =>
  visit(usual, "", async (page) => {
    await page.click(".plot >> text=helped");
    assert.deepEqual(await opened(page, "helped"), ["candidate/1", "base/1"]);
    assert.equal(await page.textContent(".parting"), "They part at step 5");
    const [parting, a, b] = await Promise.all([".parting", ".apart-step [data-side=A]", ".apart-step [data-side=B]"].map((s) => page.locator(s).boundingBox()));
    assert.ok(parting.y > 0 && b.y + b.height < WIDE.height && a.y === b.y && a.x + a.width <= b.x);
    assert.deepEqual(await texts(page, ".apart-step .cell"), ["5 $ test -e done", "5 $ test -e donefailed"]);
    await has(page, "#pair .added", "+ two");
    await has(page, "#pair .cell.fail", "✗ fail done");
    await page.selectOption("#right", "candidate/2");
    assert.equal(await page.textContent(".parting"), "They took the same steps");
    assert.equal(hash(page), "#task=helped&a=candidate/1&b=candidate/2");
    await page.goBack();
    await page.locator("#pair").waitFor({ state: "hidden" });

    await page.click("#grid >> text=partial");
    assert.deepEqual(await opened(page, "partial"), ["candidate/1", "base/1"]);
    await has(page, "#pair", "No trial of this task passed.");
    await page.click("#close");
    await page.click('#grid a[href="#task=lost&a=off/2"]');
    assert.equal((await opened(page, "lost"))[0], "off/2");
    await has(page, ".overview", "model_mismatch");
  }));

test("any view can be linked to, and a bad link does no harm", async () => {
  await visit(usual, "#task=helped&a=off/3&b=candidate/2", async (page) => {
    assert.deepEqual(await opened(page, "helped"), ["off/3", "candidate/2"]);
  });
  await visit(usual, "#q=A&only=failed", async (page) => {
    assert.deepEqual(await texts(page, "#grid tr:visible th a"), ["partial", "runaway"]);
    await page.selectOption("#only", "differs");
    assert.deepEqual([await texts(page, "#grid tr:visible th a"), hash(page)], [["partial"], "#q=A&only=differs"]);
    assert.equal(await page.textContent("#matching"), "1 of 5 tasks");
  });
  await visit(usual, "#task=__proto__&only=constructor&q=", async (page) => {
    assert.equal(await page.locator("#grid tbody tr:visible").count(), 5);
  });
});

test("it all works from the keyboard", () =>
  visit(usual, "", async (page) => {
    const press = async (...keys) => { for (const key of keys) await page.keyboard.press(key); };
    const focused = () => page.evaluate(() => document.activeElement.getAttribute("href") ?? document.activeElement.ariaLabel);
    await press("/", "e", "Tab", "Tab", "ArrowRight", "ArrowRight", "ArrowDown");
    assert.equal(await focused(), "#task=helped&a=off/2");
    await press("Enter");
    assert.deepEqual(await opened(page, "helped"), ["off/2", "candidate/1"]);
    await press("j", "k");
    await opened(page, "easy");
    await press("Escape");
    await page.waitForURL(/#q=e$/);
    assert.equal(await focused(), "#task=helped&a=off/2");
    await press("Tab");
    assert.equal(await focused(), "Cost and time by arm");
  }));

test("it is light or dark as the system is, until the reader says otherwise", () =>
  visit(usual, "", async (page) => {
    const isDark = () => page.evaluate(() => parseInt(getComputedStyle(document.body).backgroundColor.slice(4)) < 128);
    assert.equal(await isDark(), true);
    await page.click("#theme");
    assert.equal(await isDark(), false);
  }, { colorScheme: "dark" }));

for (const [viewport, colorScheme] of [[WIDE, "light"], [WIDE, "dark"], [PHONE, "light"]]) {
  test(`axe finds nothing at ${viewport.width} pixels, ${colorScheme}`, () =>
    visit(usual, "", async (page) => {
      await assertAccessible(page);
      for (const task of ["helped", "lost", "runaway"]) {
        await page.click(`#grid th >> text=${task}`);
        await opened(page, task);
        await assertAccessible(page);
        await page.click("#close");
      }
    }, { viewport, colorScheme }));
}

test("hostile text stays text, even with the page's policy turned off", async () => {
  const markup = `</script><!--<script>alert(1)</script><img src=x onerror=alert(2)>"'><svg onload=alert(3)>&amp;`;
  const id = `<img src=x onerror=alert(4)>"'&a=#%$(id) é`;
  const hostile = new Lab(`${markup}\u202e${"W".repeat(300)}`);
  const file = "<img src=x onerror=alert(5)>";
  const say = `'${markup.replaceAll("'", "'\\''")}'`;
  const prompt = `${markup}\nfake: run echo ${say} | tee '${file}'; printf '\\033[2J\\342\\200\\256%0300d'; ${ADVISED} && touch done`;
  const checks = [{ type: "contains", value: markup }];
  hostile.write("tasks/evals.json", JSON.stringify({ skill_name: "habits", evals: [{ id, prompt, assertions: checks }] }));
  const report = hostile.run("--samples 1");
  const [task] = JSON.parse(hostile.pairtrial("tasks", "../tasks", "--json")).tasks;
  for (const bypassCSP of [true, false]) {
    await visit(report, "", async (page) => {
      await page.click("#grid th a");
      await opened(page, task.id);
      for (const part of ["#edit .added", "#pair .prose", "#pair .output", "#pair .added"]) await has(page, part, markup);
      await has(page, "#pair .output", "\\u{1b}[2J\\u{202e}");
      await has(page, "#pair code", file);
      assert.equal(await page.locator("img, svg[onload]").count(), 0);
      assert.equal(await page.locator("script").count(), 2);
      await assertAccessible(page);
      await page.click("#close");
      await assertAccessible(page);
    }, { bypassCSP, viewport: PHONE });
  }
});

test("a batch of one trial, and one with none yet, are whole pages", async () => {
  for (const [flags, words] of [["--smoke", "No verdict"], ["--max-runs 1", "Incomplete"]]) {
    const small = new Lab();
    small.task("only", ["run touch done"]);
    await visit(small.run(flags), "", async (page) => {
      await has(page, "h1", words);
      await assertAccessible(page);
      await page.click("#grid th a");
      await opened(page, "only");
      await has(page, "#pair", flags === "--smoke" ? "1 $ touch done" : "No trial of this task has run.");
      await assertAccessible(page);
    });
  }
});

test("1,000 long trials fit in 10 MB, and each says that it is cut", async () => {
  const { page: file } = largeBatch();
  assert.ok(fs.statSync(file).size < 10_000_000);
  await visit(file, "#task=task-5&a=base/100", async (page) => {
    assert.equal(await page.locator("#grid a.mark").count(), 1000);
    assert.deepEqual(await opened(page, "task-5"), ["base/100", "candidate/1"]);
    assert.equal(await page.textContent(".parting"), "They part at step 40");
    await has(page, ".cut", "This transcript is cut. For all of it: pairtrial show --full task-5/base/100");
  });
});
