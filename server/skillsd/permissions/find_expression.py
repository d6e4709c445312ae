"""Evaluates the name tests of a `find` command to determine which files it cannot select."""

import os
from fnmatch import fnmatchcase

#: None means that the result depends on something other than the file's path.
type TernaryResult = bool | None

_NAME_TESTS = ("-name", "-iname", "-path", "-ipath", "-wholename")
_COMMAND_ACTIONS = ("-exec", "-execdir", "-ok", "-okdir")
_TOKEN_LIMIT = 200


def is_excluded_by_find(arguments: list[str], operand: str, relative_path: str) -> bool:
    """Return whether `arguments` reach no action for the file `relative_path` under `operand`."""
    if len(arguments) > _TOKEN_LIMIT or "," in arguments:
        return False
    evaluator = _ExpressionEvaluator(arguments, f"{operand.rstrip('/')}/{relative_path}")
    result = evaluator.evaluate_alternatives(is_reachable=True)
    return not evaluator.reaches_action if evaluator.has_action else result is False


class _ExpressionEvaluator:
    """A recursive-descent evaluator of a `find` expression for one path, in three-valued logic."""

    def __init__(self, arguments: list[str], path: str) -> None:
        self._remaining_tokens, self._path = arguments[::-1], path
        self.has_action = self.reaches_action = False

    def evaluate_alternatives(self, is_reachable: bool) -> TernaryResult:
        result = self._evaluate_conjunction(is_reachable)
        while self._remaining_tokens and self._remaining_tokens.pop() != ")":
            operand_result = self._evaluate_conjunction(is_reachable and result is not True)
            result = (
                True
                if result or operand_result
                else False
                if result is operand_result is False
                else None
            )
        return result

    def _evaluate_conjunction(self, is_reachable: bool) -> TernaryResult:
        result: TernaryResult = True
        while self._remaining_tokens and self._remaining_tokens[-1] not in ("-o", "-or", ")"):
            operand_result = self._evaluate_primary(is_reachable and result is not False)
            result = False if False in (result, operand_result) else result and operand_result
        return result

    def _evaluate_primary(self, is_reachable: bool) -> TernaryResult:
        token = self._remaining_tokens.pop() if self._remaining_tokens else ""
        if token in ("!", "-not"):
            result = self._evaluate_primary(is_reachable)
            return None if result is None else not result
        if token == "(":
            return self.evaluate_alternatives(is_reachable)
        if token in _NAME_TESTS and self._remaining_tokens:
            pattern = self._remaining_tokens.pop()
            subject = os.path.basename(self._path) if token in _NAME_TESTS[:2] else self._path
            if any(syntax in pattern for syntax in ("\\", "[^", "[[:", "$")):
                return None
            if token.startswith("-i"):
                return fnmatchcase(subject.lower(), pattern.lower())
            return fnmatchcase(subject, pattern)
        if token == "-type" and self._remaining_tokens:
            return False if self._remaining_tokens.pop() == "d" else None
        if token in _COMMAND_ACTIONS or token.startswith(("-print", "-ls")):
            self.has_action = True
            self.reaches_action |= is_reachable
        if token in _COMMAND_ACTIONS:
            while self._remaining_tokens and self._remaining_tokens.pop() not in (";", "+"):
                pass
        return None
