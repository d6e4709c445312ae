// The JSON types of the language server, limited to the fields that are read.

export type SkillState = "active" | "dormant" | "disabled" | "shadowed" | "broken";
export type InstallScope = "project" | "personal";

export interface Skill {
  name: string;
  description: string;
  scope: string;
  path: string;
  argument_hint: string;
  state: SkillState;
  reason: string;
  user_invocable: boolean;
  model_invocable: boolean;
}

export interface Activation {
  name: string;
  reason: string;
}

export interface RenderResult {
  name: string;
  full_text: string;
  notes: string[];
}

export interface Lesson {
  id: string;
  skill: string;
  text: string;
  helpful: number;
  harmful: number;
  retired: boolean;
}

export interface Plugin {
  name: string;
  id: string;
  path: string;
  enabled: boolean;
  reason: string | null;
  version: string | null;
  description: string | null;
  skills: string[];
  agents: string[];
  mcp_servers: string[];
}

/** A skill or plugin in a lock file. */
export interface InstalledPackage {
  name: string;
  scope: string;
  directory: string;
  is_plugin: boolean;
}

export interface OutdatedPackage {
  name: string;
  scope: InstallScope;
  status: string;
  current: string | null;
  update: string | null;
  error: ErrorPayload | null;
}

export interface AgentClient {
  client: string;
  title: string;
  connected: string[];
  native_skills: number;
  other_skills: number;
  step: string;
}

export interface InstallResult {
  name: string;
  status: string;
  summary: string;
  kind?: "plugin";
  notice?: string;
  error?: ErrorPayload;
  unusable?: { state: SkillState; reason: string };
}

export interface ErrorPayload {
  code: string;
  message: string;
}

export interface Question {
  id: string;
  /** The id of the conversation that asks, or an empty string. */
  conversation: string;
  kind: "approval" | "question" | "selection" | "review";
  text: string;
  choices: { label: string; detail: string }[];
  multiple: boolean;
  diff: { path: string; old: string | null; new: string } | null;
  report: string;
}

export interface RunEvent {
  id: string;
  kind: "text" | "tool" | "diff" | "error" | "notice";
  content: string;
}
