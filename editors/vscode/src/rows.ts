// The tree items of the Skills view. `contextValue` holds the flags that the `when` clauses of
// package.json's menus match.

import { homedir } from "node:os";
import * as path from "node:path";
import * as vscode from "vscode";
import {
  AgentClient,
  InstalledPackage,
  Lesson,
  OutdatedPackage,
  Plugin,
  Skill,
  SkillState,
} from "./protocol";

const { Collapsed, Expanded, None } = vscode.TreeItemCollapsibleState;
const MAX_EXPANDED_SKILLS = 200;
const MAX_DESCRIPTION_LENGTH = 200;
const SCOPE_ORDER = [
  "enterprise",
  "personal",
  "project",
  "nested",
  "agent",
  "extra",
  "plugin",
  "bundled",
];

const STATE_ICONS: Record<SkillState, [icon: string, color: string]> = {
  active: ["pass", "testing.iconPassed"],
  dormant: ["circle-large-outline", "descriptionForeground"],
  disabled: ["circle-slash", "disabledForeground"],
  shadowed: ["layers", "list.warningForeground"],
  broken: ["error", "list.errorForeground"],
};

/** What the view shows for one workspace folder. */
export interface FolderContent {
  workspaceFolder: vscode.Uri;
  skills: Skill[];
  plugins: Plugin[];
  lessons: Lesson[];
  installed: InstalledPackage[];
  outdated: OutdatedPackage[];
}

export class Row extends vscode.TreeItem {
  children: Row[] = [];

  /** Set `contextValue` to the names of the true `flags`. */
  protected setFlags(flags: Record<string, unknown>): void {
    this.contextValue = Object.keys(flags)
      .filter((flag) => flags[flag])
      .join(" ");
  }
}

/** A skill or a plugin. Only one that a lock file records can be updated or removed. */
export class PackageRow extends Row {
  readonly workspaceFolder: vscode.Uri;
  readonly installed?: InstalledPackage;
  private readonly update?: OutdatedPackage;

  constructor(content: FolderContent, name: string, directory: string) {
    super(name);
    this.workspaceFolder = content.workspaceFolder;
    const installed = content.installed.find((entry) => entry.directory === directory);
    this.installed = installed;
    this.update = content.outdated.find(
      (row) => isUpdatable(row) && row.name === installed?.name && row.scope === installed.scope,
    );
  }

  /** Set the description, tooltip and flags, adding those of an update and a removal. */
  protected setDetails(description: string, tooltip: unknown[], flags: object): void {
    const { update, installed } = this;
    const text = update ? `update available · ${description}` : description;
    this.description = text.replace(/\s+/g, " ").slice(0, MAX_DESCRIPTION_LENGTH);
    const revisions = update && `Update: ${update.current} → ${update.update}`;
    this.tooltip = [...tooltip, revisions].filter(Boolean).join("\n\n");
    if (update) this.iconPath = createIcon("arrow-circle-up", "notificationsInfoIcon.foreground");
    this.setFlags({ ...flags, removable: installed, outdated: update });
  }
}

export function isUpdatable({ status }: OutdatedPackage): boolean {
  return status === "outdated" || status === "moved";
}

function createIcon(icon: string, color: string): vscode.ThemeIcon {
  return new vscode.ThemeIcon(icon, new vscode.ThemeColor(color));
}

export class SkillRow extends PackageRow {
  constructor(
    content: FolderContent,
    readonly skill: Skill,
  ) {
    const { workspaceFolder } = content;
    const { name, state, reason } = skill;
    super(content, name, path.dirname(skill.path));
    this.id = `${workspaceFolder} ${skill.path} ${name}`;
    this.iconPath = createIcon(...STATE_ICONS[state]);
    this.command = {
      title: "Open",
      command: "vscode.open",
      arguments: [vscode.Uri.file(skill.path)],
    };
    const heading = `/${name} ${skill.argument_hint}`.trim();
    this.setDetails(
      formatDescription(workspaceFolder, skill),
      [heading, skill.description, reason, skill.path],
      {
        skill: true,
        runnable: skill.user_invocable,
        enabled: state === "active" || state === "dormant",
        disabled: state === "disabled",
      },
    );
    this.children = content.lessons
      .filter((lesson) => lesson.skill === name && state !== "shadowed")
      .map((lesson) => new LessonRow(workspaceFolder, lesson));
    this.collapsibleState = this.children.length ? Collapsed : None;
  }
}

/** Return the description of `skill`, with abbreviated paths and its state only once. */
function formatDescription(workspaceFolder: vscode.Uri, skill: Skill): string {
  const { state, reason, description } = skill;
  const shortReason = reason
    .replaceAll(` ${workspaceFolder.fsPath}${path.sep}`, " ")
    .replaceAll(` ${homedir()}${path.sep}`, ` ~${path.sep}`)
    .replace(`The skill is ${state} `, "");
  if (state !== "active") return `${state} · ${shortReason}`;
  if (!skill.model_invocable) return `user only · ${description}`;
  return skill.user_invocable ? shortReason || description : `model only · ${description}`;
}

export class PluginRow extends PackageRow {
  constructor(
    content: FolderContent,
    readonly plugin: Plugin,
    skills: Skill[],
  ) {
    const { name, id, enabled, version, description, reason, agents } = plugin;
    super(content, name, plugin.path);
    this.id = `${content.workspaceFolder} plugin ${id} ${plugin.path}`;
    this.iconPath = enabled ? new vscode.ThemeIcon("plug") : createIcon(...STATE_ICONS.disabled);
    const servers = plugin.mcp_servers;
    this.setDetails(
      (enabled ? [version, description] : ["disabled", reason]).filter(Boolean).join(" · "),
      [
        id,
        description,
        reason,
        agents.length && `Agents: ${agents.join(", ")}`,
        servers.length && `MCP servers: ${servers.join(", ")}`,
        plugin.path,
      ],
      { enabled, disabled: !enabled },
    );
    this.children = skills.map((skill) => new SkillRow(content, skill));
    this.collapsibleState = skills.length ? getGroupState(skills.length) : None;
  }
}

export class ClientRow extends Row {
  constructor(
    readonly workspaceFolder: vscode.Uri,
    readonly client: AgentClient,
  ) {
    const { title, connected, step, native_skills: nativeCount, other_skills: otherCount } = client;
    super(title);
    this.id = `${workspaceFolder} client ${client.client}`;
    const isConnected = connected.length > 0;
    const counts = `${title} lists ${nativeCount} of ${nativeCount + otherCount} skills itself.`;
    this.description = isConnected ? `connected${step && ` · ${step}`}` : "not connected";
    this.tooltip = [counts, isConnected && "skillsd supplies the rest.", step]
      .filter(Boolean)
      .join(" ");
    this.iconPath =
      isConnected && step
        ? createIcon("warning", "list.warningForeground")
        : createIcon(...STATE_ICONS[isConnected ? "active" : "dormant"]);
    this.setFlags({ connectable: !isConnected || step, connected: connected.includes("user") });
  }
}

export class LessonRow extends Row {
  constructor(
    readonly workspaceFolder: vscode.Uri,
    readonly lesson: Lesson,
  ) {
    const { helpful, harmful, retired, text } = lesson;
    // The counts come first, because a narrow view truncates the end of the row.
    super(`+${helpful} −${harmful}`);
    this.id = `${workspaceFolder} lesson ${lesson.skill} ${lesson.id}`;
    this.description = `${retired ? "retired · " : ""}${text.replace(/\s+/g, " ")}`;
    this.tooltip = `${text}\n\n${helpful} helpful, ${harmful} harmful`;
    this.iconPath = new vscode.ThemeIcon(retired ? "archive" : "lightbulb");
    this.contextValue = retired ? "retired" : "lesson";
  }
}

function getGroupState(childCount: number): vscode.TreeItemCollapsibleState {
  return childCount > MAX_EXPANDED_SKILLS ? Collapsed : Expanded;
}

/** Return one row for each scope that has skills or plugins, in descending order of precedence. */
export function buildScopeRows(content: FolderContent): Row[] {
  const { workspaceFolder, skills } = content;
  const isInPlugin = (skill: Skill, plugin: Plugin) =>
    skill.scope === "plugin" && plugin.skills.includes(skill.name);
  const pluginRows = content.plugins.map((plugin) => {
    const pluginSkills = skills.filter((skill) => isInPlugin(skill, plugin));
    return new PluginRow(content, plugin, pluginSkills);
  });
  const otherSkills = skills.filter(
    (skill) => !content.plugins.some((plugin) => isInPlugin(skill, plugin)),
  );
  const scopes = new Set([...SCOPE_ORDER, ...skills.map(({ scope }) => scope)]);
  return [...scopes].flatMap((scope) => {
    const children = [
      ...(scope === "plugin" ? pluginRows : []),
      ...otherSkills
        .filter((skill) => skill.scope === scope)
        .map((skill) => new SkillRow(content, skill)),
    ];
    if (!children.length) return [];
    const title = scope === "plugin" ? "Plugins" : scope.charAt(0).toUpperCase() + scope.slice(1);
    const row = new Row(title, getGroupState(children.length));
    row.id = `${workspaceFolder} ${scope}`;
    row.description = children.length.toLocaleString();
    row.children = children;
    return [row];
  });
}

export function buildWorkspaceFolderRow(workspaceFolder: vscode.Uri, scopeRows: Row[]): Row {
  const row = new Row(path.basename(workspaceFolder.fsPath), Expanded);
  row.id = String(workspaceFolder);
  row.iconPath = new vscode.ThemeIcon("root-folder");
  row.children = scopeRows;
  return row;
}
