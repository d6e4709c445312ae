// The connection to the language server: its lifecycle, commands and notifications.

import * as vscode from "vscode";
import {
  LanguageClient,
  LanguageClientOptions,
  RevealOutputChannelOn,
  State,
} from "vscode-languageclient/node";
import { saveDuringRename } from "./editors";
import { EvaluationResult, showEvaluationReport } from "./evaluation";
import { escapeLinks, getErrorMessage, runWithErrorNotification } from "./messages";
import { showVirtualDocument } from "./previews";
import { Activation, Question, RenderResult, RunEvent } from "./protocol";
import { ExecutableNotFoundError, findExecutable, openPathSetting, readSettings } from "./settings";
import { listWorkspaceFolders } from "./workspace";

const PROSE_LANGUAGES = ["markdown", "plaintext", "skill", "prompt", "instructions", "chatagent"];

/** The documents whose text is synchronized. The server needs only the path of any other file. */
export const PROSE_SELECTOR = [
  ...PROSE_LANGUAGES.flatMap((language) => [
    { scheme: "file", language },
    { scheme: "untitled", language },
  ]),
  { scheme: "file", pattern: "**/*.{md,markdown,mdc,mdx,prompt}" },
];

/** Returns the user's answers. `token` is cancelled when the question is withdrawn. */
type QuestionHandler = (question: Question, token: vscode.CancellationToken) => Promise<string[]>;

export class ServerConnection {
  readonly started = new vscode.EventEmitter<void>();
  readonly stopped = new vscode.EventEmitter<void>();
  readonly skillsChanged = new vscode.EventEmitter<void>();
  readonly activeSkills = new vscode.EventEmitter<{ uri: string; skills: Activation[] }>();
  readonly runEvent = new vscode.EventEmitter<RunEvent>();
  private readonly log = vscode.window.createOutputChannel("skillsd", { log: true });
  private client?: LanguageClient;
  private pendingRestart = Promise.resolve();
  private readonly openQuestions = new Map<string, vscode.CancellationTokenSource>();

  constructor(private readonly answerQuestion: QuestionHandler) {
    this.stopped.event(() => this.openQuestions.forEach((tokenSource) => tokenSource.cancel()));
  }

  /** Restart the client and its server. Restarts are serialized, so no two servers overlap. */
  restartClient(): Promise<void> {
    return (this.pendingRestart = this.pendingRestart.then(async () => {
      await this.stopClient();
      await this.startClient().catch((error) => void this.showStartupError(error));
      await vscode.commands.executeCommand("setContext", "skillsd.unavailable", !this.client);
    }));
  }

  async stopClient(): Promise<void> {
    const client = this.client;
    this.client = undefined;
    await client?.dispose().catch((error) => this.log.warn(getErrorMessage(error)));
  }

  async isRunning(): Promise<boolean> {
    await this.pendingRestart;
    return this.client?.isRunning() ?? false;
  }

  /** Execute the server command `skillsd.NAME` with `argument`, and return its result. */
  async executeCommand<T>(
    name: string,
    argument: object,
    token?: vscode.CancellationToken,
  ): Promise<T> {
    if (!(await this.isRunning()) || !this.client) {
      findExecutable(); // Throws a more specific error if the executable is missing.
      throw new Error("The skillsd server is not running. Use “Skills: Restart Server”.");
    }
    const params = { command: `skillsd.${name}`, arguments: [argument] };
    const method = "workspace/executeCommand";
    return token
      ? this.client.sendRequest<T>(method, params, token)
      : this.client.sendRequest<T>(method, params);
  }

  async sendNotification(method: string, params: object): Promise<void> {
    if (this.client?.isRunning()) await this.client.sendNotification(method, params);
  }

  async showPreview(request: object): Promise<void> {
    const result = await this.executeCommand<RenderResult>("preview", request);
    await showVirtualDocument(`${result.name} (preview).md`, result.full_text);
  }

  private async showEvaluation(request: { uri: string }): Promise<void> {
    const result = await this.executeCommand<EvaluationResult>("evaluate", request);
    await showEvaluationReport(request.uri, result);
  }

  private async startClient(): Promise<void> {
    const options = { cwd: listWorkspaceFolders()[0].fsPath };
    const serverOptions = { command: findExecutable(), args: ["lsp"], options };
    const client = new LanguageClient("skillsd", serverOptions, this.buildClientOptions());
    client.onNotification("skillsd/activeSkills", (params) => this.activeSkills.fire(params));
    client.onNotification("skillsd/didChangeSkills", () => this.skillsChanged.fire());
    client.onNotification("skillsd/runEvent", (params) => this.runEvent.fire(params));
    client.onRequest("skillsd/question", (question: Question) => this.askQuestion(question));
    client.onNotification("skillsd/didWithdrawQuestion", ({ id }) =>
      this.openQuestions.get(id)?.cancel(),
    );
    client.onRequest("skillsd/readBuffer", ({ uri }: { uri: string }) => {
      const document = vscode.workspace.textDocuments.find(
        (candidate) => String(candidate.uri) === String(vscode.Uri.parse(uri)),
      );
      return document?.isDirty ? { text: document.getText() } : null;
    });
    client.onDidChangeState(({ newState }) => {
      if (newState === State.Stopped) this.stopped.fire();
      // This state also follows a crash, because the client restarts the server automatically.
      if (newState === State.Running) void this.emitStartedEvent(client);
    });
    await client.start();
    this.client = client;
  }

  private async askQuestion(question: Question): Promise<{ answers: string[] }> {
    const tokenSource = new vscode.CancellationTokenSource();
    this.openQuestions.set(question.id, tokenSource);
    try {
      return { answers: await this.answerQuestion(question, tokenSource.token) };
    } finally {
      this.openQuestions.delete(question.id);
    }
  }

  /** Fire `started` when `client` has finished starting, unless it has been replaced. */
  private async emitStartedEvent(client: LanguageClient): Promise<void> {
    await client.start().catch(() => undefined); // `restartClient` reports the error.
    await this.pendingRestart;
    if (client === this.client) this.started.fire();
  }

  private buildClientOptions(): LanguageClientOptions {
    const { dirs, pluginDirs } = readSettings();
    const workspaceTrusted = vscode.workspace.isTrusted;
    return {
      documentSelector: PROSE_SELECTOR,
      outputChannel: this.log,
      revealOutputChannelOn: RevealOutputChannelOn.Never,
      initializationOptions: { dirs, pluginDirs, workspaceTrusted, questions: true },
      middleware: {
        provideRenameEdits: async (document, position, name, token, next) => {
          const edit = await next(document, position, name, token);
          if (edit) saveDuringRename(edit.entries().map(([uri]) => uri));
          return edit;
        },
        workspace: {
          handleApplyEdit: (params, next) => {
            const changes = params.edit.documentChanges ?? [];
            const uris = changes.flatMap((change) =>
              "textDocument" in change ? vscode.Uri.parse(change.textDocument.uri) : [],
            );
            if (changes.length > uris.length) saveDuringRename(uris);
            return next(params, new vscode.CancellationTokenSource().token);
          },
        },
        executeCommand: (command, [argument]) =>
          runWithErrorNotification(() => {
            if (command === "skillsd.showPreview") return this.showPreview(argument);
            if (command === "skillsd.showEvaluation") return this.showEvaluation(argument);
            return this.executeCommand(command.slice("skillsd.".length), argument);
          }),
      },
    };
  }

  private async showStartupError(error: unknown): Promise<void> {
    const isExecutableMissing = error instanceof ExecutableNotFoundError;
    const message = isExecutableMissing
      ? error.message
      : `\`skillsd lsp\` failed to start: ${getErrorMessage(error)}`;
    const choices = ["Try Again", isExecutableMissing ? "Set Its Path" : "Show Log"];
    const choice = await vscode.window.showErrorMessage(escapeLinks(message), ...choices);
    if (choice === "Try Again") await this.restartClient();
    if (choice === "Show Log") this.log.show();
    if (choice === "Set Its Path") await openPathSetting();
  }
}
