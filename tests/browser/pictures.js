// Takes the pictures in docs/ from the demo's report.

import { pathToFileURL } from "node:url";
import { Lab, ROOT, launch } from "./lab.js";

const lab = new Lab();
lab.pairtrial("demo", "--out", "../demo");
const browser = await launch();
for (const [name, hash, height] of [["report", "", 662], ["trials", "#task=remove-worktrees", 860]]) {
  const page = await browser.newPage({ viewport: { width: 1100, height }, deviceScaleFactor: 1.5 });
  await page.goto(pathToFileURL(lab.path("demo/report.html")) + hash);
  await page.screenshot({ path: `${ROOT}/docs/${name}.png` });
}
await browser.close();
