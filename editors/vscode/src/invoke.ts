// "Run Skill…": prompts for a skill, its arguments and an action, then performs the action.

import * as vscode from "vscode";
import { getCurrentEditor } from "./editors";
import { escapeLabel, escapeLinks, requireInput, runWithProgress } from "./messages";
import { RenderResult, Skill } from "./protocol";
import { SkillRow } from "./rows";
import { RunPanel } from "./run";
import { ServerConnection } from "./server";
import { resolveWorkspaceFolder } from "./workspace";

const STATUS_MESSAGE_TIMEOUT_MS = 5000;
const ACTIONS = [
  { id: "insert", label: "$(insert) Insert", description: "at the cursor" },
  { id: "copy", label: "$(copy) Copy", description: "to the clipboard" },
  { id: "preview", label: "$(eye) Preview", description: "without running its commands" },
  { id: "run", label: "$(play) Run", description: "with your model" },
] as const;

interface InsertionTarget {
  editor: vscode.TextEditor;
  version: number;
  range: vscode.Range;
}

export async function runSkill(
  server: ServerConnection,
  panel: RunPanel,
  row?: SkillRow,
): Promise<void> {
  const editor = getCurrentEditor();
  const uri = String(row?.workspaceFolder ?? (await resolveWorkspaceFolder()));
  const skill = row?.skill ?? (await pickSkill(server, uri));
  const argumentText = await vscode.window.showInputBox({
    title: escapeLabel(`/${skill.name}`),
    placeHolder: skill.argument_hint,
    prompt: escapeLinks(`Arguments: ${skill.argument_hint || "optional"}`),
    ignoreFocusOut: true,
  });
  const invocation = `/${skill.name} ${requireInput(argumentText)}`.trim();
  const allowedActions = ACTIONS.filter(({ id }) => vscode.workspace.isTrusted || id === "preview");
  const placeHolder = vscode.workspace.isTrusted ? "" : "Restricted Mode allows only previews";
  const pickOptions = { title: escapeLabel(invocation), placeHolder };
  const action = requireInput(await vscode.window.showQuickPick(allowedActions, pickOptions)).id;

  const request = { uri, invocation };
  if (action === "preview") return server.showPreview(request);
  if (action === "run") return panel.runSkill(request);
  const target = editor && { editor, version: editor.document.version, range: editor.selection };
  const result = await runWithProgress(invocation, (token) =>
    server.executeCommand<RenderResult>("render", request, token),
  );
  for (const note of result.notes) void vscode.window.showInformationMessage(escapeLinks(note));
  if (action === "insert") return insertText(result.full_text, target);
  await vscode.env.clipboard.writeText(result.full_text);
  const statusMessage = escapeLabel(`Copied /${result.name}`);
  vscode.window.setStatusBarMessage(statusMessage, STATUS_MESSAGE_TIMEOUT_MS);
}

async function pickSkill(server: ServerConnection, uri: string): Promise<Skill> {
  const skills = await server.executeCommand<Skill[]>("list", { uri, for: "user" });
  const items = skills.map((skill) => ({
    skill,
    label: escapeLabel(skill.name),
    description: escapeLabel(`${skill.argument_hint} (${skill.scope})`.trim()),
    detail: escapeLabel(skill.description),
  }));
  const placeHolder = items.length ? "Select a skill" : "No skills were found";
  const item = await vscode.window.showQuickPick(items, { placeHolder, matchOnDetail: true });
  return requireInput(item).skill;
}

/**
 * Replace the range of `target` with `text`. If its document has since changed or closed, open
 * `text` in a new document, so that no edit is overwritten.
 */
async function insertText(text: string, target?: InsertionTarget): Promise<void> {
  if (target && target.editor.document.version === target.version) {
    const applyEdit = async () =>
      target.editor.edit((builder) => builder.replace(target.range, text));
    if (await applyEdit().catch(() => false)) return;
  }
  const document = await vscode.workspace.openTextDocument({ language: "markdown", content: text });
  await vscode.window.showTextDocument(document);
}
