"""The paths that the first release excluded from a local directory.

The digests in its lock files depend on these patterns, so they must never change. They serve only
to reproduce such a digest; `skillsd.credentials` is the current table.
"""

import re

_SECRET_PATH_PATTERN = re.compile(
    r"""(?:^|/)(?:
        (?: \.ssh | \.aws | \.azure | \.gnupg | \.kube | \.docker | \.?secrets?
          | \.hg | \.svn | \.jj | \.terraform
        ) (?:/|$)
      | (?: \.env (?:[._-][^/]*|~)? | [^/]*\.env | \.envrc | \.dev\.vars
          | [._]netrc | \.npmrc | \.pypirc | \.pgpass | \.htpasswd | \.git-credentials
          | \.vault-token | kubeconfig | settings\.local\.json | CLAUDE\.local\.md
          | \.s3cfg | \.boto | \.my\.cnf | \.\w*_history | cookies\.txt | [^/]*\.tfvars\.json
          | id_(?:rsa|dsa|ecdsa|ed25519)(?:_sk)?
          | [^/]*\.(?: key | p12 | pfx | jks | keystore | kdbx | ppk | tfvars | tfstate )
          | \.?(?: credentials | secrets? | tokens?\.secret )(?:\.(?:json|ya?ml|toml|ini|txt))?
          | token\.(?:json|pickle) | (?: client_secret | service[-_]account )[^/]*\.json
        ) $
    )""",
    re.VERBOSE | re.IGNORECASE,
)
_EXAMPLE_SUFFIX_PATTERN = re.compile(
    r"[._/-](?:example|sample|template|dist)(?:\.\w+)?$", re.IGNORECASE
)
_COPY_AFFIX_PATTERN = re.compile(
    r"""(?<![^/]) (?: \# | copy[ ]of[ ] )
      | (?: [ -]{1,3}copy | [ ]?\(\d+\) | [ ]\d+ ) (?=[ .]|$)
      | (?: \.(?: bak | backup | old | orig | save | sw[a-p] | tmp ) | [~\#] ){1,3} $""",
    re.VERBOSE | re.IGNORECASE,
)


def get_first_release_exclusion(path: str) -> str | None:
    """Return the reason for which the first release excluded `path`, if it did."""
    original_path = _COPY_AFFIX_PATTERN.sub("", path)
    is_secret = _SECRET_PATH_PATTERN.search(original_path) and not _EXAMPLE_SUFFIX_PATTERN.search(
        original_path
    )
    return (
        "may contain secrets" if is_secret or re.search(r"(?:^|/)\.[^/]+\.sw[m-p]$", path) else None
    )
