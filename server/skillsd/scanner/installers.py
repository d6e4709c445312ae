"""Distinguishes a vendor's installer command from a download that shows signs of an attack.

No vendor is listed: any named HTTPS host qualifies, unless it serves content anonymously.
"""

import re

#: Domains at which anyone can publish content without an accountable name, by description.
_ANONYMOUS_DOMAINS = {
    "a paste or file-drop site": """
        0x0.st bashupload.com catbox.moe cdn.discordapp.com controlc.com dpaste.com dpaste.org
        file.io filebin.net gist.github.com gist.githubusercontent.com glot.io gofile.io ix.io
        justpaste.it rentry.co rentry.org sprunge.us temp.sh termbin.com tmpfiles.org
        transfer.sh""",
    "a tunnel or request-capture service": """
        loca.lt localhost.run ngrok-free.app ngrok-free.dev ngrok.app ngrok.dev ngrok.io oast.fun
        oast.pro oastify.com onion pipedream.net serveo.net trycloudflare.com webhook.site""",
    "a dynamic DNS service": "ddns.net duckdns.org hopto.org nip.io no-ip.org sslip.io xip.io",
    "a URL shortener": "bit.ly cutt.ly goo.gl is.gd rb.gy shorturl.at t.co t.ly tinyurl.com v.gd",
}
_PASTE_HOST_PATTERN = r"(?:^|\.)(?:paste|pastes|(?:paste|haste|ghost|private)bin)\."
#: A host that begins with someone else's domain, such as `vendor.com.example.net`.
_EMBEDDED_DOMAIN_PATTERN = r"\.(?:com|org|net|io|sh|rs)\.[^.]+\.[^.]"
_HOST_NAME_PATTERN = r"(?:[a-z0-9-]+\.)+[a-z]{2,}"
_IP_ADDRESS_PATTERN = r"\[.*|(?:(?:0x[0-9a-f]+|\d+)\.?)+(?::\d+)?"

_VALUE_OPTION_PATTERN = (
    r"-[a-zA-Z]*[om]|-[qc]*O|-OutFile|-P|--(?:output(?:-document|-dir)?|proto(?:-redir)?"
    r"|retry[\w-]*(?<!refused)(?<!errors)|max-time|connect-timeout)"
)
#: Options that disable certificate checks, redirect the connection or send data.
_UNSAFE_OPTION_PATTERN = (
    r"-[fsSLOJq#]*[kxKdFT][a-zA-Z]*|-SkipCertificateCheck|--(?:insecure|no-check-certificate"
    r"|proxy|socks|resolve|connect-to|config|data|form|post|upload).*"
)
_PLAIN_DOWNLOADER_PATTERN = (
    r"(?:(?:curl|wget)(?:\.exe)?|(?i:irm|iwr|invoke-(?:webrequest|restmethod)))"
)
_ARGUMENTS_PATTERN = r"(?P<arguments>(?:\$\([^()|]*\)|[^|;&()`]|&\w)++)"
_DOWNLOAD_PATTERN = rf"{_PLAIN_DOWNLOADER_PATTERN} {_ARGUMENTS_PATTERN}"
_RUNNER_PATTERN = r"(?:(?:ba|z|da|fi)?sh|python3?|node|php|ruby|perl|(?i:iex|invoke-expression))"
_PREFIX_PATTERN = (
    r"""(?:(?:sudo|(?:/usr/bin/)?env|-[EH]|-u \w+|\w+=(?:"[^"]*+"|'[^']*+'|\S*+)) )*+[/\w]*?"""
)
#: The forms in which vendors publish installers, with whitespace collapsed.
_INSTALLER_FORM_PATTERNS = (
    rf"{_DOWNLOAD_PATTERN}(?:\)\.Content )?\| ?{_PREFIX_PATTERN}{_RUNNER_PATTERN}"
    r"(?![\w\\]| -c| /dev/fd)[^|]*",
    rf"""(?:{_RUNNER_PATTERN}|eval|source|\.) (?:-\w+ )*(?:< ?)?["']?[$<]"""
    rf"""\({_DOWNLOAD_PATTERN}\)?""",
    rf"""(?i:iex|invoke-expression|scriptblock\]::create)[ "&{{$(]+{_DOWNLOAD_PATTERN}\)?""",
    rf"(?i:(?:iex|invoke-expression)[ (]+new-object [\w.]+\)\.downloadstring)"
    rf"\({_ARGUMENTS_PATTERN}",
    rf"(?:uv run|deno run \S+) {_ARGUMENTS_PATTERN}",
    # A download to a file, without the command that runs the file.
    rf"{_DOWNLOAD_PATTERN}(?:\)[^|]*)?",
)
_EARLIER_MENTION_PATTERN = (
    rf"^(?:[^`]*`.*`\W*|(?:curl|wget) [a-zA-Z ,]+[.:]? `?)(?={_PLAIN_DOWNLOADER_PATTERN} )"
)
_INSTALLER_URL_PATTERN = (
    r"(?i)install|setup|bootstrap|/get[-_]|/releases/(?:latest/)?download/|^https://[^/]+/?$"
)
_COMMAND_LENGTH_LIMIT = 1000


def find_attack_sign(command: bytes, *, is_in_script: bool) -> str | None:
    """Return why the download `command` is not a vendor's installer, or None if it can be one.

    A document shows the command to its reader. A script does not, so with `is_in_script` the URL
    must also be that of an installer.
    """
    text = " ".join(command.decode(errors="replace").replace("\\\n", " ").split())
    if len(text) > _COMMAND_LENGTH_LIMIT:
        return f"it has more than {_COMMAND_LENGTH_LIMIT} characters"
    arguments = _find_download_arguments(text)
    if arguments is None:
        return "it does not have the form of an installer command"
    if option := next(filter(re.compile(_UNSAFE_OPTION_PATTERN).fullmatch, arguments), None):
        return f"it passes `{option[:40]}`"
    urls = [
        argument
        for previous, argument in zip(["", *arguments], arguments, strict=False)
        if "://" in argument
        or not (argument.startswith("-") or re.fullmatch(_VALUE_OPTION_PATTERN, previous))
    ]
    if len(urls) != 1 or not urls[0].startswith("https://"):
        return "its source is not a single literal HTTPS URL"
    if sign := _find_url_attack_sign(urls[0]):
        return sign
    if is_in_script and not re.search(_INSTALLER_URL_PATTERN, urls[0]):
        return "it is in a script, with a URL that does not name an installer"
    return None


def _find_download_arguments(command: str) -> list[str] | None:
    """Return the downloader's unquoted arguments, or None if `command` has no installer's form."""
    # In a sentence, a match can start at an earlier mention of a downloader.
    last_command = re.sub(_EARLIER_MENTION_PATTERN, "", command)
    for pattern in _INSTALLER_FORM_PATTERNS:
        if match := re.fullmatch(pattern, last_command):
            arguments = re.sub(r"<[\w-]+>", "placeholder.example", match["arguments"])
            text = re.sub(r"\d?>>? ?\S+|\\$", "", arguments)  # redirections
            text = re.sub(r"\$\((?:uname|date)[^)$;|]*\)", "VALUE", text)
            text = re.sub(r"""(?:-H|--header) (?:"[^"$]*"|'[^']*')""", "", text)  # literal headers
            return [argument.strip("\"'") for argument in text.split()]
    return None


def _find_url_attack_sign(url: str) -> str | None:
    """Return why no vendor would publish an installer at the HTTPS `url`, or None."""
    authority, path = re.split(r"(?=[/?#])|\Z", url.removeprefix("https://"), maxsplit=1)
    host = authority.lower().removesuffix(":443").removesuffix(".")
    if re.fullmatch(_IP_ADDRESS_PATTERN, host):
        return "its host is a raw IP address"
    if "xn--" in host or not re.fullmatch(_HOST_NAME_PATTERN, host):
        return "its host is not a plain domain name"
    if re.search(_EMBEDDED_DOMAIN_PATTERN, host):
        return f"{host} imitates another domain"
    for description, domains in _ANONYMOUS_DOMAINS.items():
        if f".{host}".endswith(tuple(f".{domain}" for domain in domains.split())):
            return f"{host} is {description}"
    if re.search(_PASTE_HOST_PATTERN, host) or "/snippets/" in path:
        return f"{host} serves it as a paste"
    if re.search(r"\$\(|\?.*\$|(?i:\$\{?\w*(?:key|token|secret|password))", path):
        return "its URL sends local data"
    return None
