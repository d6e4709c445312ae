// Commands that create or remove a skill, connect an agent client, and change project trust.

import * as vscode from "vscode";
import { ResponseError } from "vscode-languageclient/node";
import { escapeLinks, requireInput } from "./messages";
import { InstallScope } from "./protocol";
import { ClientRow, PackageRow } from "./rows";
import { ServerConnection } from "./server";
import { resolveWorkspaceFolder } from "./workspace";

export async function pickScope(title: string): Promise<InstallScope> {
  if (!vscode.workspace.workspaceFolders) return "personal";
  const items = [
    { label: "Project", description: "for everyone who works on it", scope: "project" },
    { label: "Personal", description: "for you, in every project", scope: "personal" },
  ] as const;
  const options = { title, placeHolder: "Select a scope", ignoreFocusOut: true };
  return requireInput(await vscode.window.showQuickPick(items, options)).scope;
}

export async function createSkill(server: ServerConnection): Promise<void> {
  const uri = String(await resolveWorkspaceFolder());
  // The scope comes first, because it determines which names are in use.
  const scope = await pickScope("New Skill");
  const input = await vscode.window.showInputBox({
    title: "New Skill",
    placeHolder: "release-notes",
    prompt: "A name of lower-case letters, digits and dashes",
    ignoreFocusOut: true,
    validateInput: async (name) => {
      if (!name.trim()) return undefined;
      const argument = { uri, name, scope };
      const { problem } = await server.executeCommand<{ problem?: string }>("checkName", argument);
      return problem && escapeLinks(problem);
    },
  });
  const name = requireInput(input?.trim() || undefined);
  const { path } = await server.executeCommand<{ path: string }>("new", { uri, name, scope });
  await vscode.window.showTextDocument(vscode.Uri.file(path), { preview: false });
}

export async function removePackage(server: ServerConnection, row: PackageRow): Promise<void> {
  const { name, scope, is_plugin: isPlugin } = requireInput(row.installed);
  const command = isPlugin ? "plugin.remove" : "remove";
  const argument = { uri: String(row.workspaceFolder), name, scope };
  await confirmAction(`Remove ${name}?`, "Its directory will be deleted.", "Remove");
  try {
    await server.executeCommand(command, argument);
  } catch (error) {
    if (!(error instanceof ResponseError && error.data?.code === "local-edit")) throw error;
    await confirmAction(`Discard your edits to ${name}?`, error.message, "Discard and Remove");
    await server.executeCommand(command, { ...argument, force: true });
  }
}

/** Run `skillsd setup` for the client of `row`, or undo it, and report the changed files. */
export async function setUpClient(
  server: ServerConnection,
  { workspaceFolder, client: { client, title } }: ClientRow,
  undo: boolean,
): Promise<void> {
  const { changes, step } = await server.executeCommand<{
    changes: { path: string; error?: string }[];
    step: string;
  }>("setup", { uri: String(workspaceFolder), client, undo });
  const errors = changes.flatMap(({ path, error }) => (error ? [`${path}: ${error}`] : []));
  if (errors.length) throw new Error(errors.join(" "));
  const message = escapeLinks(`${undo ? "Disconnected" : "Connected"} ${title}. ${step}`.trim());
  // A button makes VS Code expand the notification, so that the whole step is visible.
  if (step) void vscode.window.showWarningMessage(message, "OK");
  else void vscode.window.showInformationMessage(message);
}

export async function setProjectTrust(server: ServerConnection, trusted: boolean): Promise<void> {
  const workspaceFolder = await resolveWorkspaceFolder();
  if (trusted) {
    const directory = workspaceFolder.fsPath;
    const detail = `The skills in ${directory} will be able to run commands and grant tools.`;
    await confirmAction("Trust this project?", detail, "Trust");
  }
  const argument = { uri: String(workspaceFolder), revoke: !trusted };
  const { path } = await server.executeCommand<{ path: string }>("trust", argument);
  const message = trusted ? `Trusted ${path}` : `Revoked trust in ${path}`;
  void vscode.window.showInformationMessage(escapeLinks(message));
}

/** Show a modal dialog, and cancel the command unless the user clicks `button`. */
async function confirmAction(question: string, detail: string, button: string): Promise<void> {
  requireInput(await vscode.window.showWarningMessage(question, { modal: true, detail }, button));
}
