// The conversation with the built-in agent, and every question that needs an answer. Both are
// shown in the Skill Run panel, where a question stays until it is answered or withdrawn.

import { randomUUID } from "node:crypto";
import * as vscode from "vscode";
import { getCurrentEditor } from "./editors";
import { getErrorMessage, isCancellation, runWithErrorNotification } from "./messages";
import { showDiff } from "./previews";
import { Question } from "./protocol";
import { RunView } from "./run-view";
import { ServerConnection } from "./server";
import { resolveWorkspaceFolder } from "./workspace";

const STATUS_BY_STOP_REASON: Record<string, string> = {
  end_turn: "Done.",
  max_tokens: "Cut short.",
  refusal: "The model declined to answer.",
};

export class RunPanel {
  private readonly view: RunView;
  private conversation?: { id: string; uri: string };
  /** Set only while a message is being answered. */
  private tokenSource?: vscode.CancellationTokenSource;

  constructor(
    private readonly server: ServerConnection,
    { extensionUri, subscriptions }: vscode.ExtensionContext,
    private readonly onRunFinished: () => void,
  ) {
    this.view = new RunView(extensionUri, subscriptions);
    subscriptions.push(
      this.view.messageSubmitted.event((text) =>
        runWithErrorNotification(() => this.sendMessage(text)),
      ),
      server.runEvent.event(({ id, kind, content }) => {
        if (id === this.conversation?.id) this.view.appendEntry(kind, content);
      }),
      server.stopped.event(() => {
        if (this.conversation) this.view.appendEntry("notice", "The server stopped.");
        this.conversation = undefined;
      }),
    );
  }

  /** Start a conversation with `invocation`, in the workspace folder `uri`. */
  async runSkill({ uri, invocation }: { uri: string; invocation: string }): Promise<void> {
    if (this.tokenSource) {
      throw new Error(
        `Cannot run ${invocation} while another run is in progress. ` +
          "Wait for it to finish, or use “Skills: Stop Run”.",
      );
    }
    this.endConversation();
    this.conversation = { id: randomUUID(), uri };
    await this.sendMessage(invocation);
  }

  endConversation(): void {
    this.stopRun();
    const { conversation, server } = this;
    if (conversation) {
      void runWithErrorNotification(() => server.executeCommand("conversation.end", conversation));
    }
    this.conversation = undefined;
    this.view.clearEntries();
  }

  stopRun(): void {
    this.tokenSource?.cancel();
  }

  /** Show an `approval` or a model's `question`, with the diff that it proposes. */
  async answerQuestion(question: Question, token: vscode.CancellationToken): Promise<string[]> {
    const closeDiff = question.diff && (await showDiff(question.diff));
    const answers = await this.view.askQuestion(question, token);
    closeDiff?.();
    return answers;
  }

  private async sendMessage(text: string): Promise<void> {
    if (this.tokenSource) return;
    const conversation = (this.conversation ??= {
      id: randomUUID(),
      uri: String(await resolveWorkspaceFolder()),
    });
    const tokenSource = new vscode.CancellationTokenSource();
    this.setTokenSource(tokenSource);
    const { label, ...context } = describeEditorContext();
    this.view.appendEntry("user", text, label);
    this.view.reveal();
    let status: [kind: string, text: string];
    try {
      const { stop_reason: reason } = await this.server.executeCommand<{ stop_reason: string }>(
        "conversation.send",
        { ...conversation, text, ...context },
        tokenSource.token,
      );
      status = ["status", STATUS_BY_STOP_REASON[reason] ?? reason];
    } catch (error) {
      status = isCancellation(error)
        ? ["status", "Stopped."]
        : ["error", `Failed: ${getErrorMessage(error)}`];
    }
    if (conversation === this.conversation) this.view.appendEntry(...status);
    this.setTokenSource(undefined);
    this.onRunFinished();
  }

  private setTokenSource(tokenSource: vscode.CancellationTokenSource | undefined): void {
    this.tokenSource = tokenSource;
    this.view.setRunning(tokenSource !== undefined);
    void vscode.commands.executeCommand("setContext", "skillsd.running", tokenSource !== undefined);
  }
}

/** Return the current file and selection to send with a message, and a label that names them. */
function describeEditorContext() {
  const editor = getCurrentEditor();
  if (!editor) return { label: "" };
  const { document, selection: range } = editor;
  const file = String(document.uri);
  const label = vscode.workspace.asRelativePath(document.uri);
  if (range.isEmpty) return { label, file };
  const startLine = range.start.line + 1;
  const endLine = Math.max(range.end.line + (range.end.character ? 1 : 0), startLine);
  const lines = startLine === endLine ? `line ${startLine}` : `lines ${startLine}–${endLine}`;
  const selection = { text: document.getText(range), startLine, endLine };
  return { label: `${label}, ${lines}`, file, selection };
}
