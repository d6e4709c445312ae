// Notifications, progress and escaping. A skill's text is never rendered as a link, icon or markup.

import * as vscode from "vscode";
import { LSPErrorCodes, ResponseError } from "vscode-languageclient/node";

/** Escape `[label](command:…)` in `text`, which notifications and input boxes render as a link. */
export function escapeLinks(text: string): string {
  return text.replaceAll("](", "]\u200a(");
}

/**
 * Collapse the whitespace in `text` and escape `$(name)`, which quick picks and the status bar
 * render as an icon.
 */
export function escapeLabel(text: string): string {
  return text.replace(/\s+/g, " ").replaceAll("$(", "$\u200a(");
}

export function getErrorMessage(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function isCancellation(error: unknown): boolean {
  return (
    error instanceof vscode.CancellationError ||
    (error instanceof ResponseError && error.code === LSPErrorCodes.RequestCancelled)
  );
}

/** Return `input`, or cancel the command without a message if the user dismissed the prompt. */
export function requireInput<T>(input: T | undefined): T {
  if (input === undefined) throw new vscode.CancellationError();
  return input;
}

/** Run `task`, and show any error other than a cancellation as a notification. */
export async function runWithErrorNotification<T>(
  task: () => T | Thenable<T>,
): Promise<T | undefined> {
  try {
    return await task();
  } catch (error) {
    if (!isCancellation(error)) {
      void vscode.window.showErrorMessage(escapeLinks(getErrorMessage(error)));
    }
    return undefined;
  }
}

/** Run `task` under a progress notification whose Cancel button cancels its token. */
export function runWithProgress<T>(
  title: string,
  task: (token: vscode.CancellationToken) => Promise<T>,
): Thenable<T> {
  const location = vscode.ProgressLocation.Notification;
  const options = { location, title: escapeLinks(title), cancellable: true };
  return vscode.window.withProgress(options, (_, token) => task(token));
}
