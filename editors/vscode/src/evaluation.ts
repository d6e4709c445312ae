// Shows the HTML report of a skill's evaluation.

import * as path from "node:path";
import * as vscode from "vscode";

export interface EvaluationResult {
  /** The absolute path of the HTML report. */
  report: string;
}

/** Show the report of the skill file `uri` in a panel that can run no script and read no file. */
export async function showEvaluationReport(uri: string, result: EvaluationResult): Promise<void> {
  const html = await vscode.workspace.fs.readFile(vscode.Uri.file(result.report));
  const skillName = path.basename(path.dirname(vscode.Uri.parse(uri).fsPath));
  const panel = vscode.window.createWebviewPanel(
    "skillsd.evaluation",
    `${skillName} (evaluation)`,
    vscode.ViewColumn.Beside,
    { enableScripts: false, enableFindWidget: true, localResourceRoots: [] },
  );
  panel.webview.html = new TextDecoder().decode(html);
}
