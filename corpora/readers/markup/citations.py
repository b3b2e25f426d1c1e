"""Where a walk through a TEI text stands, as scholars cite it: Aeneid 4.625."""

from tx_tui.corpora.readers.markup.elements import Element

_MILESTONES = ("book", "chapter", "section", "verse")  # from the largest unit to the smallest
_NOT_CITED = {"edition", "translation", "card"}
_LINES_RUN_ON = {"act", "scene"}
_PARAGRAPHS = ("p", "ab", "sp", "lg")


class CitationTracker:
    """Tracks the citation of the current place, as a walk enters and leaves each element."""

    def __init__(self, title: str):
        self._title = title
        self._divisions: list[tuple[Element, str, str]] = []  # each with its unit and number
        self._milestones: dict[str, str] = {}
        self._line = ""
        self._paragraphs = 0

    def __str__(self) -> str:
        numbers = [number for _, _, number in self._divisions]
        numbers += [self._milestones[unit] for unit in _MILESTONES if unit in self._milestones]
        if cited := ".".join(filter(None, [*numbers, self._line])):
            return f"{self._title} {cited}"
        return f"{self._title}, paragraph {max(self._paragraphs, 1)}"

    def enter(self, element: Element) -> None:
        name, number = element.tag, str(element.get("n", "")).strip()
        self._paragraphs += name in _PARAGRAPHS
        if name == "l":
            self._enter_line(element, number)
        elif not number:
            return
        elif name == "lb" and _is_in(element, "ab"):  # elsewhere it counts the printed page's lines
            self._line = number
        elif name == "milestone":
            self._pass_milestone(str(element.get("unit", "")).lower(), number)
        elif name.startswith("div") or name == "p" or element.get("type") == "section":
            unit = str(element.get("subtype") or element.get("type") or "").lower()
            if _NOT_CITED.isdisjoint((unit, str(element.get("type")))) and "urn:" not in number:
                self._divisions.append((element, unit, number))
                self._start_anew(unit)

    def leave(self, element: Element) -> None:
        if self._divisions and self._divisions[-1][0] is element:
            self._start_anew(self._divisions.pop()[1])

    def _enter_line(self, element: Element, number: str) -> None:
        """Counts a verse, as editions may number only every fifth.

        One quoted in prose has no number.
        """
        if _is_in(element, "quote", "p"):
            return
        if number:
            self._line = number
        elif element.get("part") not in ("M", "F") and (self._line or "0").isdecimal():
            self._line = str(int(self._line[:9] or "0") + 1)

    def _pass_milestone(self, unit: str, number: str) -> None:
        """Records a milestone if it is smaller than the divisions.

        Cicero's chapters cross sections.
        """
        if unit in _MILESTONES:
            no_larger = _MILESTONES[_MILESTONES.index(unit) :]
            if not any(division in no_larger for _, division, _ in self._divisions):
                self._milestones[unit] = number

    def _start_anew(self, unit: str) -> None:
        if unit not in _LINES_RUN_ON:
            self._milestones, self._line = {}, ""


def _is_in(element: Element, *names: str) -> bool:
    return next(element.iterancestors(*names), None) is not None
