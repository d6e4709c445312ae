// Resolves the workspace folder that a command applies to.

import { homedir } from "node:os";
import * as vscode from "vscode";
import { requireInput } from "./messages";

/** Return the workspace folders, or the home directory if the window has none. */
export function listWorkspaceFolders(): [vscode.Uri, ...vscode.Uri[]] {
  const [first, ...rest] = (vscode.workspace.workspaceFolders ?? []).map(({ uri }) => uri);
  return [first ?? vscode.Uri.file(homedir()), ...rest];
}

/** Return the active file's workspace folder, else the only one, else prompt for one. */
export async function resolveWorkspaceFolder(): Promise<vscode.Uri> {
  const fileUri = vscode.window.activeTextEditor?.document.uri;
  const workspaceFolder = fileUri && vscode.workspace.getWorkspaceFolder(fileUri);
  if (workspaceFolder) return workspaceFolder.uri;
  if (listWorkspaceFolders().length === 1) return listWorkspaceFolders()[0];
  return requireInput(await vscode.window.showWorkspaceFolderPick()).uri;
}
