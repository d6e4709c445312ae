// Reads the extension's settings, and finds the skillsd executable.

import { statSync } from "node:fs";
import { homedir } from "node:os";
import * as path from "node:path";
import * as vscode from "vscode";

export class ExecutableNotFoundError extends Error {}

/** Return the `skillsd.*` settings. Each has the scope `machine`, so no workspace can set it. */
export function readSettings() {
  const configuration = vscode.workspace.getConfiguration("skillsd");
  const expandHome = (text: string) => text.trim().replace(/^~(?=$|[\\/])/, homedir);
  // A relative path would resolve inside the workspace, yet load as the user's own skills.
  const readDirectories = (key: string) =>
    configuration.get<string[]>(key, []).map(expandHome).filter(path.isAbsolute);
  return {
    path: expandHome(configuration.get("path", "")),
    dirs: readDirectories("dirs"),
    pluginDirs: readDirectories("pluginDirs"),
    mcp: configuration.get("mcp", true),
    checkForUpdates: configuration.get("checkForUpdates", true),
  };
}

/** Return the absolute path of skillsd. A bare name could resolve to a file in the workspace. */
export function findExecutable(): string {
  const configuredPath = readSettings().path;
  const fileName = process.platform === "win32" ? "skillsd.exe" : "skillsd";
  const searchDirectories = [
    ...(process.env.PATH ?? "").split(path.delimiter),
    `${homedir()}/.local/bin`,
  ];
  const shouldSearch = configuredPath === "" || configuredPath === "skillsd";
  const candidates = shouldSearch
    ? searchDirectories.map((directory) => path.join(directory, fileName))
    : [configuredPath];
  const executable = candidates.filter(path.isAbsolute).find(isFile);
  if (executable) return executable;
  throw new ExecutableNotFoundError(
    shouldSearch
      ? `${fileName} was not found on PATH or in ~/.local/bin. ` +
          "Run `pipx install .` in a clone of skillsd, or set skillsd.path."
      : `skillsd.path must be the absolute path of an executable; got ${configuredPath}. ` +
          "To install skillsd, run `pipx install .` in a clone of it.",
  );
}

/** Show the `skillsd.path` setting, which a remote window has only in its remote settings. */
export async function openPathSetting(): Promise<void> {
  const command = vscode.env.remoteName ? "openRemoteSettings" : "openSettings";
  await vscode.commands.executeCommand(`workbench.action.${command}`, { query: "skillsd.path" });
}

function isFile(filePath: string): boolean {
  try {
    return statSync(filePath).isFile();
  } catch {
    return false;
  }
}
