// The user's current text editor, and the documents that a rename leaves unsaved.

import * as vscode from "vscode";

const WRITABLE_SCHEMES = ["file", "untitled", "vscode-notebook-cell"];
let lastDocument: vscode.TextDocument | undefined;
let renamedUris = new Set<string>();

function isWritable(editor: vscode.TextEditor | undefined): editor is vscode.TextEditor {
  return WRITABLE_SCHEMES.includes(editor?.document.uri.scheme ?? "");
}

/** Return the active editor or, while a preview or a panel has the focus, the last visible one. */
export function getCurrentEditor(): vscode.TextEditor | undefined {
  const { activeTextEditor, visibleTextEditors } = vscode.window;
  if (isWritable(activeTextEditor)) return activeTextEditor;
  return visibleTextEditors.find(({ document }) => document === lastDocument);
}

/** Save the documents `uris` when the rename that edits them moves the skill. */
export function saveDuringRename(uris: vscode.Uri[]): void {
  renamedUris = new Set(uris.map(String));
}

export function trackEditors(): vscode.Disposable {
  const recordEditor = (editor: vscode.TextEditor | undefined) => {
    if (isWritable(editor)) lastDocument = editor.document;
  };
  recordEditor(vscode.window.activeTextEditor);
  return vscode.Disposable.from(
    vscode.window.onDidChangeActiveTextEditor(recordEditor),
    // The text edits precede the move. After it, VS Code restores unsaved text asynchronously.
    vscode.workspace.onWillRenameFiles((event) => {
      const documents = vscode.workspace.textDocuments.filter(
        ({ uri, isDirty, isUntitled }) => renamedUris.has(String(uri)) && isDirty && !isUntitled,
      );
      renamedUris.clear();
      event.waitUntil(Promise.all(documents.map((document) => document.save())).then(() => {}));
    }),
  );
}

/** Return the URI of the file in `tab`, which may be a text, notebook, image or diff tab. */
export function getTabUri(tab: vscode.Tab | undefined): vscode.Uri | undefined {
  const input = tab?.input as { uri?: vscode.Uri; modified?: vscode.Uri } | undefined;
  return input?.uri ?? input?.modified;
}
