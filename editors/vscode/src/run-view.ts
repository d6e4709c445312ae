// The webview of the Skill Run panel. It holds the transcript and the open questions, and sends
// them to media/run.js again whenever VS Code recreates the page.

import * as vscode from "vscode";
import { Question } from "./protocol";

const VIEW_ID = "skillsd.conversationView";

interface Entry {
  kind: string;
  text: string;
  detail: string;
}

type PageMessage =
  | { type: "ready" }
  | { type: "stop" }
  | { type: "submit"; text: string }
  | { type: "answer"; id: string; answers: string[] };

export class RunView implements vscode.WebviewViewProvider {
  readonly messageSubmitted = new vscode.EventEmitter<string>();
  private readonly statusItem = vscode.window.createStatusBarItem("question");
  private readonly openQuestions = new Map<string, [Question, (answers: string[]) => void]>();
  private entries: Entry[] = [];
  private isRunning = false;
  private view?: vscode.WebviewView;

  constructor(
    private readonly extensionUri: vscode.Uri,
    subscriptions: vscode.Disposable[],
  ) {
    this.statusItem.name = "Skill Question";
    this.statusItem.text = "$(question) A skill needs your answer";
    this.statusItem.backgroundColor = new vscode.ThemeColor("statusBarItem.warningBackground");
    this.statusItem.command = `${VIEW_ID}.focus`;
    const options = { webviewOptions: { retainContextWhenHidden: true } };
    subscriptions.push(
      this.statusItem,
      vscode.window.registerWebviewViewProvider(VIEW_ID, this, options),
    );
  }

  resolveWebviewView(view: vscode.WebviewView): void {
    this.view = view;
    view.onDidDispose(() => (this.view = undefined));
    const { webview } = view;
    const mediaUri = vscode.Uri.joinPath(this.extensionUri, "media");
    const getUrl = (name: string) => webview.asWebviewUri(vscode.Uri.joinPath(mediaUri, name));
    webview.options = { enableScripts: true, localResourceRoots: [mediaUri] };
    webview.onDidReceiveMessage((message) => this.handleMessage(message));
    webview.html = `<!DOCTYPE html>
      <meta http-equiv="Content-Security-Policy"
        content="default-src 'none'; style-src ${webview.cspSource}; script-src ${webview.cspSource}">
      <link rel="stylesheet" href="${getUrl("run.css")}">
      <main><div id="entries" role="log"></div><div id="questions" aria-live="assertive"></div></main>
      <footer>
        <textarea id="message" rows="1" aria-label="Message"></textarea>
        <button id="send">Send</button><button id="stop" class="secondary" hidden>Stop</button>
      </footer>
      <script src="${getUrl("run.js")}"></script>`;
  }

  /** Show the panel without moving the keyboard focus, so that typing cannot answer a question. */
  reveal(): void {
    if (this.view) this.view.show(true);
    else void vscode.commands.executeCommand(`${VIEW_ID}.focus`, { preserveFocus: true });
  }

  appendEntry(kind: string, text: string, detail = ""): void {
    const lastEntry = this.entries.at(-1);
    if (kind === "text" && lastEntry?.kind === "text") lastEntry.text += text;
    else this.entries.push({ kind, text, detail });
    this.postMessage({ entries: [{ kind, text, detail }] });
  }

  clearEntries(): void {
    this.entries = [];
    this.postMessage({ isReset: true });
  }

  setRunning(isRunning: boolean): void {
    this.isRunning = isRunning;
    this.postMessage();
  }

  /** Show `question` until the user answers it or `token` withdraws it. */
  async askQuestion(question: Question, token: vscode.CancellationToken): Promise<string[]> {
    if (token.isCancellationRequested) return [];
    const answers = await new Promise<string[]>((resolve) => {
      token.onCancellationRequested(() => resolve([]));
      this.openQuestions.set(question.id, [{ ...question, diff: null }, resolve]);
      this.statusItem.show();
      this.postMessage();
      this.reveal();
    });
    this.openQuestions.delete(question.id);
    if (!this.openQuestions.size) this.statusItem.hide();
    if (answers.length && question.kind === "question") {
      this.appendEntry("user", answers.join(", "), question.text);
    }
    this.postMessage();
    return answers;
  }

  private handleMessage(message: PageMessage): void {
    if (message.type === "ready") this.postMessage({ isReset: true, entries: this.entries });
    if (message.type === "stop") void vscode.commands.executeCommand("skillsd.stopRun");
    if (message.type === "submit") this.messageSubmitted.fire(message.text);
    if (message.type === "answer") this.openQuestions.get(message.id)?.[1](message.answers);
  }

  private postMessage(change: { isReset?: boolean; entries?: Entry[] } = {}): void {
    const questions = [...this.openQuestions.values()].map(([question]) => question);
    void this.view?.webview.postMessage({ ...change, questions, isRunning: this.isRunning });
  }
}
