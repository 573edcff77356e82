// The OpenCode plugin that pairtrial puts in each fresh home. It adds to the stream what
// `opencode run --format json` leaves out, and keeps the limits for which the CLI has no flag.
import { ChildProcess } from "node:child_process"
import fs from "node:fs"
import path from "node:path"

const VARIABLE = "PAIRTRIAL_OPENCODE"
const settings = JSON.parse(process.env[VARIABLE])
// The CLI takes the first of these names that it finds.
const INSTRUCTION_FILES = ["AGENTS.md", "CLAUDE.md", "CONTEXT.md"]
// The CLI sleeps for as long as a server says, which can be hours.
const LONGEST_WAIT_MS = 120_000

// The CLI exits without waiting for a full pipe to drain, which would cut its last events.
function write(text) {
  for (let rest = Buffer.from(text); rest.length > 0; ) {
    try {
      rest = rest.subarray(fs.writeSync(1, rest))
    } catch (error) {
      if (error.code !== "EAGAIN") throw error
      Bun.sleepSync(2)
    }
  }
  return true
}

const say = (type, fields) => write(JSON.stringify({ type: `pairtrial.${type}`, ...fields }) + "\n")

function stop(type, fields) {
  say(type, fields)
  process.exit(1)
}

// A wrapper may not pass the pipe on, and the number then belongs to something else.
function readKey(fd) {
  if (!fs.fstatSync(fd).isFIFO()) return ""
  const key = fs.readFileSync(fd, "utf8").trim()
  fs.closeSync(fd)
  return key
}

// The CLI's own search cannot be had without the project's config and plugins.
function instructionFiles(folder, root) {
  const folders = [folder]
  while (folders.at(-1).startsWith(root + path.sep)) folders.push(path.dirname(folders.at(-1)))
  const found = (name) => folders.map((each) => path.join(each, name)).filter((file) => fs.existsSync(file))
  return INSTRUCTION_FILES.map(found).find((files) => files.length > 0) ?? []
}

// The CLI imports a project's plugins even when told to ignore its config, and they would run beside the key.
function importNothingMore() {
  const provider = `/opencode/packages/${settings.package}`.replace(/[^\w/]/g, "\\$&")
  const filter = new RegExp(`^(?!/\\$bunfs/|.*${provider}[/@])/`)
  Bun.plugin({ name: "pairtrial", setup: (build) => build.onLoad({ filter }, () => ({ contents: "", loader: "js" })) })
}

// A step's usage is given only once its tools end. So an interrupt ends the commands, and not yet the CLI.
function onInterrupt(note) {
  const commands = new Set()
  const spawn = ChildProcess.prototype.spawn
  ChildProcess.prototype.spawn = function (options) {
    if (options.detached) commands.add(this.once("close", () => commands.delete(this)))
    return spawn.call(this, options)
  }
  process.once("SIGINT", () => {
    note()
    try {
      for (const command of commands) {
        // Of one that died by a signal, the CLI would wait out the timeout.
        const emit = command.emit.bind(command)
        command.emit = (name, ...rest) => emit(name, ...(["exit", "close"].includes(name) ? [130, null] : rest))
        process.kill(-command.pid, "SIGKILL")
      }
    } catch {
      commands.clear()
    }
    if (commands.size === 0) process.exit(130)
  })
}

export const Observer = async ({ directory }) => {
  const subagents = new Set()
  let config
  let started = false
  let idle = false
  let interrupted = false
  let steps = 0

  importNothingMore()
  onInterrupt(() => (interrupted = true))
  process.stdout.write = write
  process.on("exit", (code) => say("exit", { code, idle, interrupted }))

  return {
    async config(loaded) {
      config = loaded
      if (settings.instructions_up_to) config.instructions = instructionFiles(directory, settings.instructions_up_to)
      if (settings.key_fd) {
        const key = readKey(settings.key_fd)
        if (!key) stop("no_key")
        config.provider[settings.provider].options.apiKey = key
      }
    },

    async "shell.env"(_, { env }) {
      for (const name of Object.keys(process.env)) {
        if (name === VARIABLE || name.startsWith("OPENCODE_")) env[name] = undefined
      }
    },

    async "experimental.chat.system.transform"({ sessionID, model }, { system }) {
      // These too come from the project's config.
      system[0] = system[0].replace(/^Project references .*\n<available_references>\n[^]*?^<\/available_references>\n/m, "")
      if (subagents.has(sessionID)) return
      if (!started) {
        started = true
        const offered = system[0].slice(system[0].lastIndexOf("<available_skills>"))
        const skills = offered.matchAll(/^ {4}<name>(.*)<\/name>$[^]*?^ {4}<location>(.*)<\/location>$/gm)
        say("start", {
          sessionID,
          model: `${model.providerID}/${model.id}`,
          skills: Array.from(skills, ([, name, location]) => ({ name, location })),
          plugins: config.plugin.map(String).filter((plugin) => !plugin.endsWith("/.config/opencode/pairtrial.js")),
          mcp: Object.keys(config.mcp ?? {}),
        })
      }
      if (settings.is_question) system[0] = settings.system_prompt
      else if (settings.system_prompt) system[0] += `\n\n${settings.system_prompt}`
    },

    async "chat.params"() {
      if (interrupted) throw new Error("the run was interrupted")
      if (steps < (settings.max_turns ?? Infinity)) return
      // The CLI's own `steps` only asks the model to stop. To exit here would lose the last step's events.
      say("max_turns")
      throw new Error("the turn limit was reached")
    },

    async "tool.execute.before"({ tool, sessionID, callID }, { args }) {
      if (interrupted) throw new Error("the run was interrupted")
      say("call", { part: { tool, sessionID, callID, state: { input: args } } })
    },

    // Reading a file also brings the instruction files of its folder, whatever the settings.
    async "tool.execute.after"({ tool }, result) {
      if (tool !== "read" || settings.instructions_up_to || !result.metadata?.loaded?.length) return
      const at = result.output.indexOf("\n</content>\n\n<system-reminder>\n")
      if (at >= 0) result.output = result.output.slice(0, at) + "\n</content>"
    },

    async event({ event: { type, properties } }) {
      const { info, part, status } = properties
      if (type === "session.created" && info.parentID) subagents.add(info.id)
      if (type === "session.status" && !subagents.has(properties.sessionID)) idle = status.type === "idle"
      if (type === "session.status" && status.type === "retry") {
        const hopeless = status.next - Date.now() > LONGEST_WAIT_MS
        ;(hopeless ? stop : say)("retry", { message: status.message, hopeless })
      }
      if (type !== "message.part.updated") return
      const ended = part.type === "step-finish" || ["completed", "error"].includes(part.state?.status)
      if (ended && subagents.has(part.sessionID)) say("subagent", { part })
      else if (part.type === "step-finish" && part.reason === "tool-calls") steps += 1
    },
  }
}
