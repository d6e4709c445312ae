// Registers `skillsd mcp` with the editor's chat. VS Code 1.101 and Cursor each have their own API
// for that, so both are declared here and detected at run time.

import * as path from "node:path";
import * as vscode from "vscode";
import { findExecutable, readSettings } from "./settings";
import { ServerConnection } from "./server";
import { listWorkspaceFolders } from "./workspace";

interface McpApis {
  McpStdioServerDefinition: new (label: string, command: string, args: string[]) => object;
  lm?: {
    registerMcpServerDefinitionProvider?(
      id: string,
      provider: {
        onDidChangeMcpServerDefinitions: vscode.Event<void>;
        provideMcpServerDefinitions(): object[];
      },
    ): vscode.Disposable;
  };
  cursor?: {
    mcp?: {
      registerServer(config: {
        name: string;
        server: { command: string; args: string[]; env: Record<string, string> };
      }): void;
      unregisterServer(name: string): void;
    };
  };
}

/** Return one MCP server configuration per workspace folder, or none in Restricted Mode. */
function listServerConfigs() {
  const { mcp, dirs, pluginDirs } = readSettings();
  if (!mcp || !vscode.workspace.isTrusted) return [];
  let command: string;
  try {
    command = findExecutable();
  } catch {
    return []; // The language server's startup has already reported this error.
  }
  const args = [
    "mcp",
    ...dirs.flatMap((directory) => ["--dir", directory]),
    ...pluginDirs.flatMap((directory) => ["--plugin-dir", directory]),
  ];
  return listWorkspaceFolders().map((cwd, index) => {
    const name = index ? `skillsd-${path.basename(cwd.fsPath)}` : "skillsd";
    return { name, command, args, cwd };
  });
}

export function registerMcpServers(server: ServerConnection): vscode.Disposable {
  const apis = vscode as unknown as McpApis;
  const configsChanged = new vscode.EventEmitter<void>();
  const disposables = [
    server.started.event(() => configsChanged.fire()),
    vscode.workspace.onDidChangeWorkspaceFolders(() => configsChanged.fire()),
  ];
  const cursorApi = apis.cursor?.mcp;
  if (cursorApi) {
    let registeredNames: string[] = [];
    const unregisterServers = () =>
      registeredNames.forEach((name) => cursorApi.unregisterServer(name));
    const registerServers = () => {
      unregisterServers();
      registeredNames = listServerConfigs().map(({ name, command, args, cwd }) => {
        const argsWithProject = [...args, "--project", cwd.fsPath];
        cursorApi.registerServer({ name, server: { command, args: argsWithProject, env: {} } });
        return name;
      });
    };
    disposables.push(configsChanged.event(registerServers), { dispose: unregisterServers });
  } else if (apis.lm?.registerMcpServerDefinitionProvider) {
    const provider = {
      onDidChangeMcpServerDefinitions: configsChanged.event,
      provideMcpServerDefinitions: () =>
        listServerConfigs().map(({ name, command, args, cwd }) =>
          Object.assign(new apis.McpStdioServerDefinition(name, command, args), { cwd }),
        ),
    };
    disposables.push(apis.lm.registerMcpServerDefinitionProvider("skillsd", provider));
  }
  return vscode.Disposable.from(...disposables);
}
