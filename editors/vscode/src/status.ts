// The status bar item that lists the skills activated by the current file.

import * as vscode from "vscode";
import { getTabUri } from "./editors";
import { escapeLabel, requireInput } from "./messages";
import { Activation } from "./protocol";
import { ServerConnection } from "./server";

const MAX_DISPLAYED_NAMES = 2;

export class ActiveSkillsStatus {
  private readonly activationsByUri = new Map<string, Activation[]>();
  private readonly item = vscode.window.createStatusBarItem(
    "active",
    vscode.StatusBarAlignment.Right,
    101,
  );

  constructor(server: ServerConnection, subscriptions: vscode.Disposable[]) {
    this.item.name = "Active Skills";
    this.item.command = "skillsd.showActive";
    subscriptions.push(
      this.item,
      vscode.window.tabGroups.onDidChangeTabs(() => this.updateItem()),
      vscode.window.tabGroups.onDidChangeTabGroups(() => this.updateItem()),
      server.activeSkills.event(({ uri, skills }) => {
        const normalizedUri = vscode.Uri.parse(uri).toString();
        if (skills.length) this.activationsByUri.set(normalizedUri, skills);
        else this.activationsByUri.delete(normalizedUri);
        this.updateItem();
      }),
      server.stopped.event(() => {
        this.activationsByUri.clear();
        this.updateItem();
      }),
    );
  }

  /** Prompt for one of the current file's active skills, and return its name. */
  async pickSkillName(): Promise<string> {
    const items = this.getActivations().map(({ name, reason }) => ({
      name,
      label: escapeLabel(name),
      description: escapeLabel(reason),
    }));
    const placeHolder = `${items.length ? "Skills" : "No skill is"} active for this file`;
    return requireInput(await vscode.window.showQuickPick(items, { placeHolder })).name;
  }

  private getActivations(): Activation[] {
    const uri = getTabUri(vscode.window.tabGroups.activeTabGroup.activeTab);
    return this.activationsByUri.get(String(uri)) ?? [];
  }

  private updateItem(): void {
    const activations = this.getActivations();
    if (!activations.length) return this.item.hide();
    const names = activations.slice(0, MAX_DISPLAYED_NAMES).map(({ name }) => escapeLabel(name));
    const omittedCount = activations.length - names.length;
    this.item.text = `$(library) ${names.join(", ")}${omittedCount ? ` +${omittedCount}` : ""}`;
    const lines = activations.map(({ name, reason }) => `${name}: ${reason}`);
    this.item.tooltip = ["Skills active for this file", ...lines].join("\n");
    this.item.show();
  }
}
