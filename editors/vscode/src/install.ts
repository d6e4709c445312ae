// Installs and updates skills and plugins. The server fetches and scans them, and asks the
// questions that `answerInstallQuestion` shows.

import * as vscode from "vscode";
import { pickScope } from "./manage";
import {
  escapeLabel,
  escapeLinks,
  requireInput,
  runWithErrorNotification,
  runWithProgress,
} from "./messages";
import { showVirtualDocument } from "./previews";
import { InstallResult, Question } from "./protocol";
import { PackageRow } from "./rows";
import { ServerConnection } from "./server";
import { resolveWorkspaceFolder } from "./workspace";

const INSTALL_KINDS = {
  skill: {
    command: "install",
    title: "Install Skill",
    placeHolder: "git:owner/repo/path",
    prompt: "A git source, the URL of a SKILL.md, a directory, or a published name",
  },
  plugin: {
    command: "plugin.install",
    title: "Install Plugin",
    placeHolder: "git:owner/repo",
    prompt: "A git source or a directory that holds a plugin or a marketplace",
  },
};

export async function installPackage(
  server: ServerConnection,
  kind: keyof typeof INSTALL_KINDS,
): Promise<void> {
  const { command, ...options } = INSTALL_KINDS[kind];
  const uri = String(await resolveWorkspaceFolder());
  const input = await vscode.window.showInputBox({ ...options, ignoreFocusOut: true });
  const source = requireInput(input?.trim() || undefined);
  const scope = await pickScope(options.title);
  await runOperation(server, `Installing ${source}`, command, { uri, source, scope });
}

export async function updatePackage(server: ServerConnection, row: PackageRow): Promise<void> {
  const { name, scope } = requireInput(row.installed);
  const uri = String(row.workspaceFolder);
  await runOperation(server, `Updating ${name}`, "update", { uri, name, scope });
}

async function runOperation(
  server: ServerConnection,
  title: string,
  command: string,
  argument: { uri: string; [key: string]: string },
): Promise<void> {
  const { skills } = await runWithProgress(title, (token) =>
    server.executeCommand<{ skills: InstallResult[] }>(command, argument, token),
  );
  const usableResults = skills.filter(({ error, unusable }) => !error && !unusable);
  for (const status of new Set(usableResults.map(({ status }) => status))) {
    const results = usableResults.filter((result) => result.status === status);
    const names = results.map(({ name }) => name).join(", ");
    const label = status === "unchanged" ? "up to date:" : status.replace("-", " ");
    const notice = results.length === 1 && results[0]?.notice ? ` (${results[0].notice})` : "";
    const message = `${label.charAt(0).toUpperCase()}${label.slice(1)} ${names}${notice}.`;
    void vscode.window.showInformationMessage(escapeLinks(message));
  }
  for (const result of skills) {
    if (result.unusable && !result.error) void warnUnusable(server, argument.uri, result);
  }
  const refusals = skills.filter(({ error }) => error);
  if (!refusals.length) return;
  const blockedResults = refusals.filter(({ error }) => error?.code === "dangerous-skill");
  if (blockedResults.length) {
    await showScanReport(blockedResults.map(({ summary }) => summary).join("\n\n"));
  }
  throw new Error(refusals.map(formatRefusal).join(" "));
}

function formatRefusal({ name, kind, error }: InstallResult): string {
  if (error?.code !== "dangerous-skill") return `${name}: ${error?.message}`;
  return (
    `The security scan blocked ${name}. If you have reviewed and trust it, run ` +
    `\`skillsd ${kind ? "plugin " : ""}install --allow-dangerous\` in a terminal.`
  );
}

function warnUnusable(
  server: ServerConnection,
  uri: string,
  { name, unusable }: InstallResult,
): Promise<unknown> {
  return runWithErrorNotification(async () => {
    const message = `${name} is installed, but ${unusable?.state}. ${unusable?.reason}`;
    const button = unusable?.state === "disabled" ? "Enable" : "OK";
    if ((await vscode.window.showWarningMessage(escapeLinks(message), button)) === "Enable") {
      await server.executeCommand("enable", { uri, name });
    }
  });
}

/** Show a `selection` or `review` question in a quick pick, which stays open beside the report. */
export async function answerInstallQuestion(
  { text, choices, multiple, report }: Question,
  token: vscode.CancellationToken,
): Promise<string[]> {
  const items = choices.map(({ label, detail }) => ({
    answer: label,
    label: escapeLabel(label),
    detail: escapeLabel(detail) || undefined,
  }));
  const closeReport = report ? await showScanReport(report) : undefined;
  const options = { title: escapeLabel(text), ignoreFocusOut: true, matchOnDetail: true };
  const selection = await vscode.window.showQuickPick(
    items,
    { ...options, canPickMany: multiple },
    token,
  );
  closeReport?.();
  return [selection ?? []].flat().map(({ answer }) => answer);
}

function showScanReport(report: string): Promise<() => void> {
  return showVirtualDocument("Report.skill-scan", report);
}
