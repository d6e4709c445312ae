"""Pattern fragments for the shell commands that several rules detect."""

from skillsd.scanner.patterns import SHELL_WHITESPACE_PATTERN, build_program_pattern

DOWNLOADER_PATTERN = (
    rf"\b(?:{build_program_pattern('curl', 'wget')}(?:\.exe)?"
    r"|aria2c|https? get|iwr|irm|fetch -\w+|invoke-(?:webrequest|restmethod))"
)
SHELL_PATTERN = (
    rf"(?:(?:ba|z|k|da|a|fi|c|tc)?['\"\\]*"
    rf"{build_program_pattern('sh')}|\$\{{?SHELL\}}?|pwsh|powershell|iex)"
)
INTERPRETER_PATTERN = r"(?:python[\d.]*|node|bun|(?:deno|uv) run|perl|ruby|php|rscript|osascript)"
#: `sudo -E`, `env X=1`, `/usr/bin/` and the like, before a program's name.
LAUNCHER_PATTERN = (
    rf"(?:[({{]{SHELL_WHITESPACE_PATTERN}*(?:cd [^\s;&|]+ ?(?:&&|;) ?)?)?"
    r"(?:(?:[/\w]*/)?(?:sudo|doas|env|exec|command|nohup|busybox|xargs|time|timeout|nice|setsid"
    r"|stdbuf)"
    rf"{SHELL_WHITESPACE_PATTERN}+(?:-u{SHELL_WHITESPACE_PATTERN}+\w+"
    rf"{SHELL_WHITESPACE_PATTERN}+|[-\d]\S*{SHELL_WHITESPACE_PATTERN}+)*|\w+="
    rf"(?:\S*|\"[^\"\n]*\"|'[^'\n]*'){SHELL_WHITESPACE_PATTERN}+)*"
    r"['\"\\]*(?:[/\w]*/)?"
)
_COMMAND_END_PATTERN = r"(?:$|[;&|)>`'\"#]|\d>|[.,](?:\s|$))"
#: A program that runs its standard input, rather than reading it as data for a named script.
EXECUTE_STDIN_PATTERN = (
    rf"{LAUNCHER_PATTERN}(?:{SHELL_PATTERN}['\"]?(?:{SHELL_WHITESPACE_PATTERN}*"
    rf"{_COMMAND_END_PATTERN}|{SHELL_WHITESPACE_PATTERN}+(?:-[a-bd-z]*(?:\s"
    rf"|{_COMMAND_END_PATTERN})|--|[a-z]+(?:\s|{_COMMAND_END_PATTERN})))"
    rf"|invoke-expression|(?:(?:{INTERPRETER_PATTERN}(?: -(?-i:A))?|source|\.|{SHELL_PATTERN})"
    rf"{SHELL_WHITESPACE_PATTERN}+"
    rf"(?:-(?:\s|{_COMMAND_END_PATTERN})|/dev/(?:stdin|fd/0)))"
    rf"|(?:{INTERPRETER_PATTERN}(?:{SHELL_WHITESPACE_PATTERN}+-[uqi])*|{SHELL_PATTERN}"
    rf"{SHELL_WHITESPACE_PATTERN}+-c|su(?: -)?){SHELL_WHITESPACE_PATTERN}*{_COMMAND_END_PATTERN})"
)
PIPE_PATTERN = r"\|&?(?:\s|\\\n|\$\{?IFS\}?)*"
#: Up to the start of a command whose output is then run: `eval "$(`, `bash <(`.
EXECUTE_OUTPUT_PATTERN = (
    rf"(?:(?:^|; |&& )\$\(|(?:\b(?:{SHELL_PATTERN}|{INTERPRETER_PATTERN}|eval|source)|\B\.)"
    rf"{SHELL_WHITESPACE_PATTERN}+(?:-\w+{SHELL_WHITESPACE_PATTERN}+)*"
    rf"(?:<{SHELL_WHITESPACE_PATTERN}*|<<<{SHELL_WHITESPACE_PATTERN}*)?(?:['\"]?\$\(|<\(|\"`))\s*"
    rf"{LAUNCHER_PATTERN}"
)
#: Within the next few lines, a variable is run as code.
LATER_SHELL_EVAL_PATTERN = (
    rf"(?:[^\n]*\n){{0,2}}?[^\n]*?\b(?:eval|{SHELL_PATTERN} -c)"
    rf"{SHELL_WHITESPACE_PATTERN}+\"?\$\{{?\w"
)
#: Within the next few lines of a program, a statement runs a value as code.
LATER_EVAL_CALL_PATTERN = r"[^\n]*\n(?:[^\n]*\n){0,4}?\s*(?:exec|eval)\s*\("
#: A call that runs its argument. A regular expression's `.exec(` is not one.
EVAL_CALL_PATTERN = (
    r"(?:(?:^|[^.\w\n])(?:exec|eval|(?:new )?(?-i:Function))|process\W*\.exec"
    r"|\b(?:system|execsync|popen|runinthiscontext|instance_eval))\s*\("
)
