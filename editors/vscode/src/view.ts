// The content of the Skills view, with its filter and update check, and of the Agent Clients view.

import * as vscode from "vscode";
import { escapeLinks, getErrorMessage, runWithProgress } from "./messages";
import { AgentClient, InstalledPackage, Lesson, OutdatedPackage, Plugin, Skill } from "./protocol";
import { buildScopeRows, buildWorkspaceFolderRow, ClientRow, isUpdatable, Row } from "./rows";
import { ServerConnection } from "./server";
import { readSettings } from "./settings";
import { RowTree } from "./tree";
import { listWorkspaceFolders } from "./workspace";

export class SkillsView {
  private readonly tree: RowTree;
  /** The result of the last update check by workspace folder, or undefined before the first. */
  private outdatedByFolder?: Map<string, OutdatedPackage[]>;
  private filterText = "";

  constructor(
    private readonly server: ServerConnection,
    subscriptions: vscode.Disposable[],
  ) {
    this.tree = new RowTree("skillsd.skills", server, subscriptions, () => this.buildRows());
    subscriptions.push(server.activeSkills.event(() => this.reloadRows()));
  }

  reloadRows(): void {
    this.tree.scheduleRefresh();
  }

  /** Prompt for a filter and apply it on each keystroke. Escape restores the previous filter. */
  async promptForFilter(): Promise<void> {
    const previousFilter = this.filterText;
    const input = await vscode.window.showInputBox({
      value: previousFilter,
      prompt: "Filter skills by name, description, scope or state",
      validateInput: (text) => void this.setFilter(text),
    });
    this.setFilter(input ?? previousFilter);
  }

  setFilter(text: string): void {
    this.filterText = text.trim();
    this.tree.view.description = this.filterText && `“${this.filterText}”`;
    void vscode.commands.executeCommand("setContext", "skillsd.filtered", this.filterText !== "");
    this.reloadRows();
  }

  /** Fetch the sources of the installed packages, and mark the rows that have an update. */
  async checkUpdates(token?: vscode.CancellationToken): Promise<OutdatedPackage[]> {
    const outdatedByFolder = (this.outdatedByFolder ??= new Map<string, OutdatedPackage[]>());
    for (const uri of listWorkspaceFolders().map(String)) {
      outdatedByFolder.set(uri, await this.server.executeCommand("outdated", { uri }, token));
    }
    this.reloadRows();
    return [...outdatedByFolder.values()].flat();
  }

  async reportUpdates(): Promise<void> {
    const rows = await runWithProgress("Checking for updates", (token) => this.checkUpdates(token));
    const names = [...new Set(rows.filter(isUpdatable).map(({ name }) => name))].join(", ");
    const message = names ? `Updates are available for ${names}.` : "No update was found.";
    const failures = rows.flatMap(({ name, error }) => (error ? `${name}: ${error.message}` : []));
    if (failures.length) throw new Error(`${message} ${failures.join(" ")}`);
    void vscode.window.showInformationMessage(escapeLinks(message));
  }

  private async buildRows(): Promise<Row[]> {
    if (!this.outdatedByFolder && vscode.workspace.isTrusted && readSettings().checkForUpdates) {
      this.checkUpdates().catch(() => undefined); // “Check for Updates” reports the cause.
    }
    const workspaceFolders = listWorkspaceFolders();
    if (workspaceFolders.length === 1) return this.loadScopeRows(workspaceFolders[0]);
    return Promise.all(
      workspaceFolders.map(async (workspaceFolder) =>
        buildWorkspaceFolderRow(workspaceFolder, await this.loadScopeRows(workspaceFolder)),
      ),
    );
  }

  private async loadScopeRows(workspaceFolder: vscode.Uri): Promise<Row[]> {
    const uri = String(workspaceFolder);
    const loadList = <T>(command: string) =>
      this.server.executeCommand<T[]>(command, { uri }).catch((error) => {
        this.tree.view.message = getErrorMessage(error);
        return [];
      });
    const [allSkills, allPlugins, lessons, installed] = await Promise.all([
      loadList<Skill>("list"),
      loadList<Plugin>("plugin.list"),
      loadList<Lesson>("lessons.list"),
      loadList<InstalledPackage>("installed"),
    ]);
    const filterTerms = this.filterText.toLowerCase().split(/\s+/);
    const matchesFilter = (text: string) =>
      filterTerms.every((term) => text.toLowerCase().includes(term));
    const skills = allSkills.filter(({ name, description, scope, state }) =>
      matchesFilter(`${name} ${description} ${scope} ${state}`),
    );
    const plugins = allPlugins.filter(
      (plugin) =>
        matchesFilter(`${plugin.name} ${plugin.description ?? ""} plugin`) ||
        skills.some(({ name }) => plugin.skills.includes(name)),
    );
    const outdated = this.outdatedByFolder?.get(uri) ?? [];
    return buildScopeRows({ workspaceFolder, skills, plugins, lessons, installed, outdated });
  }
}

export function createClientsView(
  server: ServerConnection,
  subscriptions: vscode.Disposable[],
): RowTree {
  return new RowTree("skillsd.agentClients", server, subscriptions, async () => {
    const [workspaceFolder] = listWorkspaceFolders();
    const argument = { uri: String(workspaceFolder) };
    const clients = await server.executeCommand<AgentClient[]>("clients", argument);
    return clients.map((client) => new ClientRow(workspaceFolder, client));
  });
}
