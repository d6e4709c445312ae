// Creates the extension's components and registers its commands. All skill logic is in the server.

import * as vscode from "vscode";
import { trackEditors } from "./editors";
import { answerInstallQuestion, installPackage, updatePackage } from "./install";
import { runSkill } from "./invoke";
import { createSkill, removePackage, setProjectTrust, setUpClient } from "./manage";
import { registerMcpServers } from "./mcp";
import { runWithErrorNotification } from "./messages";
import { registerPreviewProvider } from "./previews";
import { Skill } from "./protocol";
import { ClientRow, LessonRow, PackageRow, PluginRow, Row, SkillRow } from "./rows";
import { RunPanel } from "./run";
import { ServerConnection } from "./server";
import { openPathSetting } from "./settings";
import { ActiveSkillsStatus } from "./status";
import { trackOpenTabs } from "./tabs";
import { createClientsView, SkillsView } from "./view";
import { resolveWorkspaceFolder } from "./workspace";

let activeServer: ServerConnection | undefined;

export function activate(context: vscode.ExtensionContext): void {
  const { subscriptions } = context;
  const server: ServerConnection = new ServerConnection((question, token) =>
    question.kind === "selection" || question.kind === "review"
      ? answerInstallQuestion(question, token)
      : panel.answerQuestion(question, token),
  );
  activeServer = server;
  const view = new SkillsView(server, subscriptions);
  const clientTree = createClientsView(server, subscriptions);
  const status = new ActiveSkillsStatus(server, subscriptions);
  const panel = new RunPanel(server, context, () => view.reloadRows());

  const openSkill = (skill: Skill) =>
    vscode.commands.executeCommand("vscode.open", vscode.Uri.file(skill.path));
  const makeSwitchHandler = (command: string) => (row: SkillRow | PluginRow) => {
    const uri = String(row.workspaceFolder);
    return row instanceof PluginRow
      ? server.executeCommand(`plugin.${command}`, { uri, name: row.plugin.id })
      : server.executeCommand(command, { uri, name: row.skill.name });
  };
  const makeLessonHandler = (command: string) => async (row: LessonRow) => {
    const argument = { uri: String(row.workspaceFolder), id: row.lesson.id };
    await server.executeCommand(`lessons.${command}`, argument);
    view.reloadRows();
  };
  const makeSetupHandler = (undo: boolean) => (row: ClientRow) =>
    setUpClient(server, row, undo).finally(() => clientTree.scheduleRefresh());
  const handlers: Record<string, (argument: unknown) => unknown> = {
    runSkill: (row) => runSkill(server, panel, row instanceof SkillRow ? row : undefined),
    stopRun: () => panel.stopRun(),
    newConversation: () => panel.endConversation(),
    showActive: async () => {
      const name = await status.pickSkillName();
      const uri = String(await resolveWorkspaceFolder());
      await openSkill(await server.executeCommand("explain", { uri, name }));
    },
    newSkill: () => createSkill(server),
    installSkill: () => installPackage(server, "skill").finally(() => view.reloadRows()),
    installPlugin: () => installPackage(server, "plugin").finally(() => view.reloadRows()),
    checkForUpdates: () => view.reportUpdates(),
    filter: () => view.promptForFilter(),
    clearFilter: () => view.setFilter(""),
    refresh: () => {
      view.reloadRows();
      clientTree.scheduleRefresh();
    },
    trustProject: () => setProjectTrust(server, true),
    revokeTrust: () => setProjectTrust(server, false),
    restart: () => server.restartClient(),
    setPath: openPathSetting,
  };
  const rowHandlers: Record<string, (row: never) => unknown> = {
    openSkill: (row: SkillRow) => openSkill(row.skill),
    enableSkill: makeSwitchHandler("enable"),
    disableSkill: makeSwitchHandler("disable"),
    updateSkill: (row: PackageRow) => updatePackage(server, row).finally(() => view.checkUpdates()),
    removeSkill: (row: PackageRow) => removePackage(server, row),
    retireLesson: makeLessonHandler("retire"),
    restoreLesson: makeLessonHandler("restore"),
    connectClient: makeSetupHandler(false),
    disconnectClient: makeSetupHandler(true),
  };

  subscriptions.push(
    ...Object.entries(handlers).map(([name, handler]) => registerCommand(name, handler)),
    ...Object.entries(rowHandlers).map(([name, handler]) => registerRowCommand(name, handler)),
    trackEditors(),
    registerPreviewProvider(),
    trackOpenTabs(server),
    registerMcpServers(server),
    vscode.workspace.onDidGrantWorkspaceTrust(() => server.restartClient()),
    vscode.workspace.onDidChangeConfiguration(
      (event) => event.affectsConfiguration("skillsd") && server.restartClient(),
    ),
  );
  void server.restartClient();
}

export async function deactivate(): Promise<void> {
  await activeServer?.stopClient();
}

function registerCommand(name: string, handler: (argument: unknown) => unknown): vscode.Disposable {
  return vscode.commands.registerCommand(`skillsd.${name}`, (argument) =>
    runWithErrorNotification(() => handler(argument)),
  );
}

/**
 * Register a command that acts on a row of the Skills view, and warn if it receives none.
 * VS Code passes `undefined` while the view refreshes, for a row that a refresh has removed, and
 * from a keybinding. The selection is no substitute: an inline button does not select its row.
 */
function registerRowCommand(name: string, handler: (row: never) => unknown): vscode.Disposable {
  return registerCommand(name, (row) => {
    if (row instanceof Row) return handler(row as never);
    void vscode.window.showWarningMessage(
      `skillsd.${name} received no row, so it did nothing. The Skills view may have been ` +
        "reloading. Run the command again from the row's menu.",
    );
  });
}
