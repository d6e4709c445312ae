import { execFile } from "node:child_process"

const TOOL_PATTERN = /^(read|write|edit|apply_patch|bash|skill|skillsd_load_skill)$/
// A placeholder that no argument fills. Without one, OpenCode appends the arguments to the
// template and runs any command in them.
const COMMAND_TEMPLATE = "skillsd $9999"
const LOADED_KEY = Symbol.for("skillsd")

export const SkillsdPlugin = async ({ client, directory }) => {
  // The user's and the project's copy may both be loaded. The first that reaches skillsd answers.
  const owners = (globalThis[LOADED_KEY] ??= new Map())
  const self = import.meta.url
  const agents = new Map()
  const parentIds = new Map()
  const pendingCalls = new Map()
  let commands = {}
  let hiddenNames = []

  // Resolves to an empty reply on any failure, so that nothing is ever blocked.
  const runHook = (event, fields) =>
    new Promise((resolve) => {
      const [program, ...options] = HOOK_COMMAND
      const limits = { timeout: TIMEOUT_MILLISECONDS, maxBuffer: 1 << 26, windowsHide: true }
      const child = execFile(program, [...options, "--event", event], limits, (_, stdout) => {
        try {
          resolve(JSON.parse(stdout))
        } catch {
          resolve({})
        }
      })
      child.stdin?.on("error", () => {})
      child.stdin?.end(JSON.stringify({ cwd: directory, hidden_names: hiddenNames, ...fields }))
    }).catch(() => ({}))

  // A session whose parent is unknown counts as a subagent's, so its prompt invokes nothing.
  const getParentId = async (id) => {
    if (!parentIds.has(id)) {
      const session = await client.session.get({ path: { id } }).catch(() => undefined)
      if (!session?.data) return id
      parentIds.set(id, session.data.parentID)
    }
    return parentIds.get(id)
  }

  const sendEvent = async (event, id, fields) => {
    if (owners.get(directory) !== self) return {}
    const parentId = await getParentId(id)
    const agent = agents.get(parentId) === "plan" ? "plan" : agents.get(id)
    const session = { session_id: parentId ?? id, agent_id: parentId ? id : "", agent }
    const reply = await runHook(event, { ...session, ...fields })
    if (reply.notice) {
      client.tui.showToast({ body: { message: reply.notice, variant: "warning" } }).catch(() => {})
    }
    return reply
  }

  const joinTexts = (...texts) => texts.filter(Boolean).join("\n\n")
  const toRules = (value) => (typeof value === "string" ? { "*": value } : { ...value })

  return {
    async config(config) {
      if ((owners.get(directory) ?? self) !== self) return
      const reply = await runHook("config", {})
      if (!reply.commands) return
      owners.set(directory, self)
      hiddenNames = reply.hidden_names
      commands = Object.fromEntries(
        Object.entries(reply.commands)
          .filter(([name]) => !Object.hasOwn(config.command ?? {}, name))
          .map(([name, description]) => [name, { template: COMMAND_TEMPLATE, description }]),
      )
      config.command = { ...commands, ...config.command }
      config.mcp = { skillsd: { type: "local", command: SERVER_COMMAND }, ...config.mcp }
      if (hiddenNames.length) {
        config.permission = toRules(config.permission)
        const denials = Object.fromEntries(hiddenNames.map((name) => [name, "deny"]))
        config.permission.skill = { ...toRules(config.permission.skill), ...denials }
      }
    },

    async "command.execute.before"(input, output) {
      const part = output.parts.find(({ type }) => type === "text")
      if (part && Object.hasOwn(commands, input.command)) {
        part.text = `/${input.command} ${input.arguments}`.trimEnd()
      }
    },

    async "chat.message"(input, { message, parts }) {
      agents.set(input.sessionID, message.agent)
      const part = parts.find(({ type, synthetic }) => type === "text" && !synthetic)
      if (!part) return
      // `opencode run` quotes an argument that has a space.
      const quoted = part.text.match(/^"(\/[^]*)"$/)
      const prompt = quoted ? quoted[1].replaceAll('\\"', '"') : part.text
      const reply = await sendEvent("prompt", input.sessionID, { prompt, event_id: message.id })
      const text = joinTexts(reply.skill_text, reply.context)
      if (text) parts.push({ ...part, id: `${part.id}s`, text, synthetic: true })
    },

    async "tool.execute.before"({ tool, sessionID, callID }, { args }) {
      if (!TOOL_PATTERN.test(tool)) return
      const call = { tool, arguments: args, event_id: callID }
      const reply = await sendEvent("before_tool", sessionID, call)
      if (reply.denial) throw new Error(reply.denial)
      pendingCalls.set(callID, call)
    },

    async "tool.execute.after"({ sessionID, callID }, output) {
      const call = pendingCalls.get(callID)
      if (!pendingCalls.delete(callID)) return
      const result = call.tool.startsWith("skillsd") ? output : undefined
      const reply = await sendEvent("after_tool", sessionID, { ...call, result })
      const text = joinTexts(reply.skill_text, reply.context)
      if (!text) return
      if (Array.isArray(output.content)) output.content.push({ type: "text", text })
      else output.output = joinTexts(output.output, text)
    },

    async event({ event: { type, properties } }) {
      if (type === "session.compacted") await sendEvent("compaction", properties.sessionID, {})
      // OpenCode asks only about what none of its rules denies.
      const call = type === "permission.asked" && pendingCalls.get(properties.tool?.callID)
      if (!call || !["bash", "edit"].includes(properties.permission)) return
      if (!(await sendEvent("permission", properties.sessionID, call)).is_approved) return
      const path = { id: properties.sessionID, permissionID: properties.id }
      await client
        .postSessionIdPermissionsPermissionId({ path, body: { response: "once" } })
        .catch(() => {})
    },
  }
}
