// Read-only virtual documents.

import { basename } from "node:path";
import * as vscode from "vscode";
import { Question } from "./protocol";
import { getTabUri } from "./editors";

const URI_SCHEME = "skillsd";
const contentByUri = new Map<string, string>();
let previewCount = 0;

export function registerPreviewProvider(): vscode.Disposable {
  return vscode.Disposable.from(
    vscode.workspace.registerTextDocumentContentProvider(URI_SCHEME, {
      provideTextDocumentContent: (uri) => contentByUri.get(uri.toString()),
    }),
    vscode.workspace.onDidCloseTextDocument(({ uri }) => contentByUri.delete(uri.toString())),
  );
}

function createVirtualUri(title: string, text: string): vscode.Uri {
  const path = `/${title.replace(/[\\/]/g, "-")}`;
  const uri = vscode.Uri.from({ scheme: URI_SCHEME, path, query: String(++previewCount) });
  contentByUri.set(uri.toString(), text);
  return uri;
}

function closeTabs(uri: vscode.Uri): void {
  const tabs = vscode.window.tabGroups.all.flatMap((group) => group.tabs);
  const uriTabs = tabs.filter((tab) => String(getTabUri(tab)) === String(uri));
  void vscode.window.tabGroups.close(uriTabs, true);
}

/** Show `text` in a read-only tab named `title`, and return a function that closes the tab. */
export async function showVirtualDocument(title: string, text: string): Promise<() => void> {
  const uri = createVirtualUri(title, text);
  const { activeTextEditor, showTextDocument } = vscode.window;
  const viewColumn = activeTextEditor ? vscode.ViewColumn.Beside : vscode.ViewColumn.Active;
  await showTextDocument(uri, { viewColumn, preview: true, preserveFocus: true });
  return () => closeTabs(uri);
}

/** Show a proposed edit in a diff tab, and return a function that closes the tab. */
export async function showDiff(diff: NonNullable<Question["diff"]>): Promise<() => void> {
  const name = basename(diff.path);
  const oldUri = createVirtualUri(name, diff.old ?? "");
  const newUri = createVirtualUri(name, diff.new);
  const title = `${name} (proposed ${diff.old === null ? "file" : "edit"})`;
  // A preview tab would replace the user's own preview tab.
  const options = { preview: false, preserveFocus: true };
  await vscode.commands.executeCommand("vscode.diff", oldUri, newUri, title, options);
  return () => closeTabs(newUri);
}
