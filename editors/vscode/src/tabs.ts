// Notifies the server of the source files that are open in tabs. It receives only their paths and
// provides no features in them, so it does not interfere with each language's own server.

import * as vscode from "vscode";
import { getTabUri } from "./editors";
import { PROSE_SELECTOR, ServerConnection } from "./server";

// Lets the language client send its own didOpen and didClose notifications first.
const SYNC_DELAY_MS = 30;

export function trackOpenTabs(server: ServerConnection): vscode.Disposable {
  let reportedUris = new Set<string>();
  let hiddenUrisKey = "";
  let timer: NodeJS.Timeout | undefined;

  function syncOpenFiles(): void {
    const proseDocuments = vscode.workspace.textDocuments.filter((document) =>
      vscode.languages.match(PROSE_SELECTOR, document),
    );
    const proseUris = new Set(proseDocuments.map(({ uri }) => uri.toString()));
    const openUris = new Set(listSourceTabUris().filter((uri) => !proseUris.has(uri)));
    for (const uri of reportedUris) {
      if (openUris.has(uri) || proseUris.has(uri)) continue;
      void server.sendNotification("textDocument/didClose", { textDocument: { uri } });
    }
    for (const uri of openUris) {
      if (reportedUris.has(uri)) continue;
      const textDocument = { uri, languageId: "source", version: 0, text: "" };
      void server.sendNotification("textDocument/didOpen", { textDocument });
    }
    reportedUris = openUris;
    // VS Code can keep a document open for minutes after its last tab has closed.
    const tabUris = new Set(listTabUris().map(String));
    const hiddenUris = [...proseUris].filter((uri) => !tabUris.has(uri));
    if (hiddenUris.join() === hiddenUrisKey) return;
    hiddenUrisKey = hiddenUris.join();
    void server.sendNotification("skillsd/didChangeHiddenDocuments", { uris: hiddenUris });
  }

  function scheduleSync(): void {
    clearTimeout(timer);
    timer = setTimeout(syncOpenFiles, SYNC_DELAY_MS);
  }

  return vscode.Disposable.from(
    { dispose: () => clearTimeout(timer) },
    vscode.window.tabGroups.onDidChangeTabs(scheduleSync),
    vscode.workspace.onDidOpenTextDocument(scheduleSync),
    vscode.workspace.onDidCloseTextDocument(scheduleSync),
    server.started.event(() => {
      reportedUris.clear();
      hiddenUrisKey = "";
      scheduleSync();
    }),
  );
}

/**
 * Return the URIs of the files in tabs, except `.md` files. A restored tab has no document until
 * it is displayed, and a SKILL.md reported with empty text would be diagnosed as invalid.
 */
function listSourceTabUris(): string[] {
  return listTabUris()
    .filter((uri) => uri.scheme === "file" && !/\.md$/i.test(uri.path))
    .map(String);
}

function listTabUris(): vscode.Uri[] {
  return vscode.window.tabGroups.all.flatMap(({ tabs }) =>
    tabs.flatMap((tab) => getTabUri(tab) ?? []),
  );
}
