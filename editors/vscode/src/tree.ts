// A tree view whose rows stay valid while it reloads.

import * as vscode from "vscode";
import { getErrorMessage } from "./messages";
import { Row } from "./rows";
import { ServerConnection } from "./server";

const REFRESH_DELAY_MS = 100;

export class RowTree implements vscode.TreeDataProvider<Row> {
  private readonly treeDataChanged = new vscode.EventEmitter<Row[] | undefined>();
  readonly onDidChangeTreeData = this.treeDataChanged.event;
  readonly view: vscode.TreeView<Row>;
  private rows?: Promise<Row[]>;
  private loadCount = 0;
  private isStale = false;
  private refreshTimer?: NodeJS.Timeout;

  constructor(
    id: string,
    private readonly server: ServerConnection,
    subscriptions: vscode.Disposable[],
    private readonly buildRows: () => Promise<Row[]>,
  ) {
    this.view = vscode.window.createTreeView(id, { treeDataProvider: this });
    subscriptions.push(
      this.view,
      { dispose: () => clearTimeout(this.refreshTimer) },
      this.view.onDidChangeVisibility(() => this.isStale && this.scheduleRefresh()),
      server.started.event(() => this.scheduleRefresh()),
      server.stopped.event(() => this.scheduleRefresh()),
      server.skillsChanged.event(() => this.scheduleRefresh()),
      vscode.workspace.onDidChangeWorkspaceFolders(() => this.scheduleRefresh()),
    );
  }

  getTreeItem(row: Row): Row {
    return row;
  }

  async getChildren(row?: Row): Promise<Row[]> {
    return row ? row.children : (this.rows ??= this.loadRows());
  }

  scheduleRefresh(): void {
    clearTimeout(this.refreshTimer);
    this.refreshTimer = setTimeout(() => void this.publishRows(), REFRESH_DELAY_MS);
  }

  private async loadRows(): Promise<Row[]> {
    this.view.message = undefined;
    try {
      return (await this.server.isRunning()) ? await this.buildRows() : [];
    } catch (error) {
      this.view.message = getErrorMessage(error);
      return [];
    }
  }

  /**
   * Load the rows, and fire the change event only for those that differ. From that event until
   * `getChildren` returns, VS Code cannot resolve a click on them or on their children.
   */
  private async publishRows(): Promise<void> {
    this.isStale = !this.view.visible;
    if (this.isStale) return;
    const loadIndex = ++this.loadCount;
    const [oldRows, newRows] = await Promise.all([this.rows, this.loadRows()]);
    if (loadIndex !== this.loadCount) return;
    const changedRows = oldRows && mergeRows(oldRows, newRows);
    if (!changedRows) this.rows = Promise.resolve(newRows);
    if (changedRows?.length !== 0) this.treeDataChanged.fire(changedRows);
  }
}

/** Copy `newRows` into `rows` and return the changed rows, or undefined if the ids differ. */
function mergeRows(rows: Row[], newRows: Row[]): Row[] | undefined {
  if (rows.length !== newRows.length) return undefined;
  if (rows.some(({ id }, index) => id !== newRows[index]?.id)) return undefined;
  return rows.flatMap((row, index) => {
    const { children: newChildren, ...newFields } = newRows[index] as Row;
    const { children, ...fields } = row;
    const changedChildren = mergeRows(children, newChildren);
    const isUnchanged = JSON.stringify(fields) === JSON.stringify(newFields);
    if (changedChildren && isUnchanged) return changedChildren;
    return Object.assign(row, newFields, { children: changedChildren ? children : newChildren });
  });
}
