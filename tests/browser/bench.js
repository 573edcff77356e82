// How large the page of 1,000 long trials is, and how soon it opens. Fails if it misses a target.

import fs from "node:fs";
import { pathToFileURL } from "node:url";
import { largeBatch, launch } from "./lab.js";

const { page: file, secondsToWrite } = largeBatch();
const [browser, times] = [await launch(), []];
for (let n = 0; n < 7; n++) {
  const page = await browser.newPage();
  const started = performance.now();
  await page.goto(`${pathToFileURL(file)}#task=task-3`);
  await page.locator(".parting").waitFor();
  await page.evaluate(() => new Promise((painted) => requestAnimationFrame(() => setTimeout(painted))));
  times.push((performance.now() - started) / 1000);
  await page.close();
}
await browser.close();
times.sort((a, b) => a - b);
const megabytes = fs.statSync(file).size / 1e6;
console.log(`1,000 simulated trials: ${megabytes.toFixed(1)} MB, rebuilt in ${secondsToWrite.toFixed(1)} s`);
console.log(`open at a task: median ${times[3].toFixed(2)} s, slowest of 7 ${times[6].toFixed(2)} s`);
process.exitCode = Number(megabytes >= 10 || times[6] >= 2);
