// The page of the Skill Run panel. All text is set with `textContent`, so none becomes markup.

const vscode = acquireVsCodeApi();
const [main, entryList, questionList, messageInput, sendButton, stopButton] = [
  "main",
  "#entries",
  "#questions",
  "#message",
  "#send",
  "#stop",
].map((selector) => document.querySelector(selector));
// A button ignores clicks at first, so that a double click cannot answer the next question too.
const CLICK_DELAY_MS = 500;
const SCROLL_TOLERANCE_PIXELS = 24;

function createElement(tag, className, textContent = "") {
  return Object.assign(document.createElement(tag), { className, textContent });
}

function createButton(label, className, onclick) {
  const button = Object.assign(createElement("button", className, label), { onclick });
  button.disabled = true;
  setTimeout(() => (button.disabled = false), CLICK_DELAY_MS);
  return button;
}

function appendEntry({ kind, text, detail }) {
  const lastEntry = entryList.lastElementChild;
  if (kind === "text" && lastEntry?.className === "text") return lastEntry.append(text);
  const entry = entryList.appendChild(createElement("div", kind));
  if (kind !== "diff") return entry.append(text, createElement("span", "detail", detail));
  // The first two lines name the file, as the tool call above them does.
  for (const line of text.replace(/^--- .*\n\+\+\+ .*\n/, "").split("\n")) {
    entry.append(createElement("div", { "+": "added", "-": "removed" }[line[0]] ?? "", line));
  }
}

function createQuestion({ id, kind, text, choices, multiple }) {
  const sendAnswers = (answers) => vscode.postMessage({ type: "answer", id, answers });
  const question = Object.assign(createElement("section", "question"), { id });
  // An approval has a heading, the exact command or path, and the reason.
  const [heading, ...lines] = kind === "approval" ? text.split("\n") : [text];
  question.append(createElement("div", "heading", heading));
  if (lines.length) {
    question.append(createElement("pre", "", lines.slice(0, -1).join("\n")));
    question.append(createElement("div", "detail", lines.at(-1)));
  }
  const buttons = createElement("div", "buttons");
  if (kind === "approval") {
    for (const [index, { label }] of choices.entries()) {
      buttons.append(createButton(label, index ? "secondary" : "", () => sendAnswers([label])));
    }
  } else {
    const type = multiple ? "checkbox" : "radio";
    for (const { label, detail } of choices) {
      const input = Object.assign(createElement("input", ""), { type, name: id, value: label });
      const row = question.appendChild(createElement("label", ""));
      row.append(input, label, createElement("span", "detail", detail));
    }
    const textInput = createElement("input", "");
    textInput.placeholder = "Or type your own answer";
    const submitAnswers = () => {
      const labels = [...question.querySelectorAll(":checked")].map(({ value }) => value);
      const answers = [...labels, textInput.value.trim()].filter(Boolean);
      if (answers.length) sendAnswers(answers);
    };
    textInput.onkeydown = ({ key, isComposing }) => {
      if (key === "Enter" && !isComposing) submitAnswers();
    };
    buttons.append(textInput, createButton("Answer", "", submitAnswers));
    buttons.append(createButton("Skip", "secondary", () => sendAnswers([])));
  }
  question.append(buttons);
  return question;
}

function submitMessage() {
  const text = messageInput.value.trim();
  if (!text || sendButton.hidden) return;
  messageInput.value = "";
  vscode.postMessage({ type: "submit", text });
}

addEventListener("message", ({ data: { isReset, entries = [], questions, isRunning } }) => {
  const distanceToEnd = main.scrollHeight - main.scrollTop - main.clientHeight;
  if (isReset) entryList.replaceChildren();
  entries.forEach(appendEntry);
  for (const element of [...questionList.children]) {
    if (!questions.some(({ id }) => id === element.id)) element.remove();
  }
  const newQuestions = questions.filter(({ id }) => !document.getElementById(id));
  questionList.append(...newQuestions.map(createQuestion));
  [sendButton.hidden, stopButton.hidden] = [isRunning, !isRunning];
  messageInput.placeholder = entryList.children.length
    ? "Send a follow-up"
    : "Type a task or /skill-name. The current file and selection go with it.";
  if (newQuestions.length) {
    // Show the start of a long command, not only its end.
    main.scrollTop = main.scrollHeight;
    questionList.firstElementChild.querySelector(".heading").scrollIntoView({ block: "nearest" });
  } else if (distanceToEnd < SCROLL_TOLERANCE_PIXELS || entries[0]?.kind === "user") {
    main.scrollTop = main.scrollHeight;
  }
});
messageInput.onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  submitMessage();
};
sendButton.onclick = submitMessage;
stopButton.onclick = () => vscode.postMessage({ type: "stop" });
addEventListener("focus", () => {
  if (document.activeElement === document.body && !questionList.children.length) {
    messageInput.focus();
  }
});
vscode.postMessage({ type: "ready" });
