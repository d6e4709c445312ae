"""The environment variables of the current caller, with a record of those that were read."""

from collections.abc import Iterator, Mapping, MutableMapping


class CallerEnvironment(MutableMapping[str, str]):
    """Replaces `os.environ` in the resident process."""

    def __init__(self) -> None:
        self._values: dict[str, str] = {}
        #: The variables read since `replace_values`. None is the value of an unset one.
        self.read_values: dict[str, str | None] = {}

    def replace_values(self, values: Mapping[str, str | None]) -> None:
        self._values = {name: value for name, value in values.items() if value is not None}
        self.read_values = {}

    def has_values(self, values: Mapping[str, str | None]) -> bool:
        """Return whether each variable in `values` has that value. This counts as no read."""
        return all(self._values.get(name) == value for name, value in values.items())

    def copy(self) -> dict[str, str]:
        return dict(self)

    def __getitem__(self, name: str) -> str:
        self.read_values[name] = self._values.get(name)
        return self._values[name]

    def __setitem__(self, name: str, value: str) -> None:
        self._values[name] = value

    def __delitem__(self, name: str) -> None:
        del self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)
