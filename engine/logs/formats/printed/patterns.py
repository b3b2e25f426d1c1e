"""What the user says that a line means: `--pattern 'Up. {step} : Sen. {} : Cost {loss}'`."""

import re
from collections.abc import Iterable
from string import Formatter

from tx_tui.corpora.errors import UserError
from tx_tui.engine.logs.formats.printed.pairs import NUMBER, to_number

_EXAMPLE = "Write it as in 'Up. {step} : Sen. {} : Cost {loss}', with {{ and }} for braces."
_TEXT_TYPES = ("w", "W", "l", "s", "S", "D")


def check_patterns(patterns: Iterable[str]) -> None:
    """Raises `UserError` for the first pattern that can't be read."""
    for text in patterns:
        LinePattern(text)


class LinePattern:
    """A pattern that may match anywhere in a line.

    A named field is a number, and `{}` is any text.
    """

    def __init__(self, text: str) -> None:
        import parse  # type: ignore[import-untyped]

        self.text = text
        self.names: list[str] = []
        self._literals: list[str] = []
        try:
            types = {"Number": parse.with_pattern(rf" ?{NUMBER}")(lambda digits: digits)}
            self._parser = parse.compile(self._for_parse(" ".join(text.split())), types)
            self._parser.search("")  # compiles it
        except (ValueError, NotImplementedError, re.error) as error:
            raise UserError(f"The pattern {text!r} can't be read: {error}. {_EXAMPLE}") from None

    def _for_parse(self, text: str) -> str:
        """Numbers the fields, since `parse` takes no name such as `val/loss`."""
        parts = []
        for literal, name, spec, _ in Formatter().parse(text):
            self._literals.append(literal.lower())
            parts.append(literal.replace("{", "{{").replace("}", "}}"))
            if name and spec not in _TEXT_TYPES:
                if name in self.names:
                    raise ValueError(f"it has {{{name}}} twice")
                parts.append(f"{{field{len(self.names)}:Number}}")
                self.names.append(name)
            elif name is not None:
                parts.append(f"{{:{spec}}}" if spec else "{}")
        if not self.names and not "".join(self._literals).strip():
            raise ValueError("it has no text and no named field")
        # A search starts anywhere, so a gap at the start would only cost time.
        return "".join(parts).removeprefix("{}")

    def match(self, line: str) -> dict[str, float] | None:
        line = " ".join(line.split())
        lowered, at = line.lower(), 0
        for literal in self._literals:  # far quicker than a search that fails
            if (at := lowered.find(literal, at)) < 0:
                return None
            at += len(literal)
        if (found := self._parser.search(line)) is None:
            return None
        return {
            name: to_number(found[f"field{place}"].strip(), name)
            for place, name in enumerate(self.names)
        }
