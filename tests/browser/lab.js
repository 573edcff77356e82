// Real batches from the real binary, with the stand-in agent, and a real browser to open them in.

import { execFileSync, spawnSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { chromium } from "playwright-core";

export const ROOT = path.resolve(import.meta.dirname, "../..");
const BINARY = process.env.PAIRTRIAL_TEST_BINARY ?? `${ROOT}/target/debug/pairtrial`;
/** A command that succeeds only with the candidate's skill. */
export const ADVISED = 'grep -qs Always "$plugin/skills/habits/SKILL.md"';

export class Lab {
  /** `advice` is what the candidate adds to the skill. */
  constructor(advice = "Always leave a file named done.") {
    this.root = fs.realpathSync(fs.mkdtempSync(`${os.tmpdir()}/pairtrial-browser-`));
    process.on("exit", () => fs.rmSync(this.root, { recursive: true, force: true }));
    this.env = { PATH: process.env.PATH, HOME: this.path("home"), ANTHROPIC_API_KEY: "made-up-key", GIT_CONFIG_NOSYSTEM: "1" };
    const skill = (more) => `---\nname: habits\ndescription: Good habits\n---\nBe careful. ${more}\n`;
    this.write("home/.gitconfig", "[user]\nname = Test\nemail = test@example.invalid\n");
    this.write("repo/.claude-plugin/plugin.json", '{"name": "tidy"}');
    this.write("repo/skills/habits/SKILL.md", skill(""));
    execFileSync("sh", ["-ec", "git init -q; git add -A; git commit -qm base"], { cwd: this.path("repo"), env: this.env });
    this.write("repo/skills/habits/SKILL.md", skill(advice));
  }

  path(below) {
    return path.join(this.root, below);
  }

  write(below, text) {
    fs.mkdirSync(path.dirname(this.path(below)), { recursive: true });
    fs.writeFileSync(this.path(below), text);
  }

  /** `steps` are directives of the stand-in. */
  task(file, steps, rest = {}) {
    const prompt = ["Tidy up.", ...steps.map((step) => `fake: ${step}`)].join("\n");
    this.write(`tasks/${file}.json`, JSON.stringify({ prompt, checks: [{ id: "done", file: "done" }], ...rest }));
  }

  pairtrial(...args) {
    const ran = spawnSync(BINARY, args, { cwd: this.path("repo"), env: this.env, encoding: "utf8", maxBuffer: 1 << 26 });
    if (![0, 3, 4, 5].includes(ran.status)) throw new Error(`pairtrial ${args.join(" ")}: ${ran.error ?? ran.stderr}`);
    return ran.stdout;
  }

  /** Gives the path of the page. The batch is in the home, as it is by default. */
  run(flags) {
    const agent = `${ROOT}/tests/fixtures/fake-claude`;
    this.pairtrial(..."run --base HEAD --fixed --sandbox none --suite ../tasks --out ../home/out --claude".split(" "), agent, ...flags.split(" "));
    return this.path("home/out/report.html");
  }
}

/** 1,000 trials of 40 long steps each. Ten are run, and the rest are copies of those. */
export function largeBatch() {
  const lab = new Lab();
  const noise = (n) => `run for line in {1..25}; do echo "<step ${n}> line $line: \\"compiling\\" module $RANDOM & more"; done`;
  const steps = [...Array.from({ length: 39 }, (_, n) => noise(n)), `run seq 900 >notes.txt; ${ADVISED} && touch done`];
  for (let n = 1; n <= 5; n++) lab.task(`task-${n}`, steps);
  const page = lab.run("--samples 100 --max-runs 11");
  for (let n = 1; n <= 5; n++) {
    for (const arm of ["base", "candidate"]) {
      const folder = (sample) => lab.path(`home/out/runs/task-${n}/${arm}/${sample}`);
      for (let sample = 2; sample <= 100; sample++) {
        fs.cpSync(folder(1), folder(sample), { recursive: true });
        for (const file of ["record.json", "evidence.json"].map((name) => `${folder(sample)}/${name}`)) {
          fs.writeFileSync(file, JSON.stringify({ ...JSON.parse(fs.readFileSync(file)), sample }));
        }
      }
    }
  }
  const started = performance.now();
  lab.pairtrial("report", "../home/out");
  return { page, secondsToWrite: (performance.now() - started) / 1000 };
}

export function launch() {
  const names = process.env.PAIRTRIAL_TEST_BROWSER?.split("\n") ?? ["chromium", "google-chrome", "chromium-browser"];
  const places = names.flatMap((name) => process.env.PATH.split(":").map((folder) => path.resolve(folder, name)));
  const executablePath = places.find((place) => fs.existsSync(place));
  if (!executablePath) throw new Error("install Chromium, or name it in PAIRTRIAL_TEST_BROWSER");
  return chromium.launch({ executablePath, args: ["--disable-background-networking", "--disable-component-update"] });
}
