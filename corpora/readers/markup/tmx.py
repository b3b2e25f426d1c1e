"""Translation memories: a table with a column for each language."""

from collections import Counter
from io import BytesIO

from lxml import etree

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.readers.base import File, Rows
from tx_tui.corpora.readers.columns import language_code
from tx_tui.corpora.readers.editions import ALL
from tx_tui.corpora.readers.markup import parsing
from tx_tui.corpora.readers.markup.elements import XML_LANG
from tx_tui.corpora.spec import DataSpec

_FORMATTING = [f"{{*}}{name}" for name in ("bpt", "ept", "it", "ph", "ut")]

_Unit = dict[str, str]  # by language tag


def read(file: File) -> Rows:
    source, units = _parse(file)
    counts = Counter(tag for unit in units for tag in unit)
    tags = sorted(counts, key=lambda tag: language_code(tag) != language_code(source))
    if not tags:
        return
    wanted = _wanted(tags, file)
    file.records.notes["Languages"] = f"{', '.join(tags)}; read: {', '.join(wanted)}"
    for number, unit in enumerate(units, 1):
        cells = [_segment(unit, tag) for tag in wanted]
        file.drop(f"translation units without {' or '.join(wanted)}", not any(cells))
        for row in [cells] if file.choice.count == 2 else [[cell] for cell in cells]:
            yield f"unit {number}", row


def _wanted(tags: list[str], file: File) -> list[str]:
    """Chooses the languages to read from `tags`, whose first is the source language."""
    spec, codes = file.spec, list(dict.fromkeys(map(language_code, tags)))
    if file.choice.count == 2:
        asked, flag = spec.column_names or list(spec.languages), "--pair"
    elif spec.language.lower() == ALL:
        return tags
    else:
        asked, flag = spec.column_names or [spec.language or codes[0]], "--language"
    asked = [_tag(name) for name in asked]
    if all(name in tags or language_code(name) in codes for name in asked):
        return asked
    is_default = spec.pair == DataSpec(source="-").pair and not spec.columns
    if file.choice.count == 2 and is_default and len(tags) == 2:
        return tags
    raise UserError(
        f"{file.path} doesn't have {' and '.join(asked)}: "
        f"choose from {', '.join(tags)} with {flag}, or with --columns"
    )


def _segment(unit: _Unit, wanted: str) -> str:
    """Returns a unit's text in a language. `de` also matches `de-AT`, but not the reverse."""
    if wanted in unit or "-" in wanted:
        return unit.get(wanted, "")
    code = language_code(wanted)
    return next((text for tag, text in unit.items() if language_code(tag) == code), "")


def _tag(name: str) -> str:
    return name.lower().replace("_", "-")


def _parse(file: File) -> tuple[str, list[_Unit]]:
    """The source language, and the units. No tree is kept, as memories can be very large."""
    content = BytesIO(parsing.without_dtd(parsing.decode(file), file).encode())
    elements = etree.iterparse(
        content, tag=("{*}header", "{*}tu"), resolve_entities=False, remove_comments=True
    )
    source, units = "", []
    try:
        for _, element in elements:
            file.tick()
            if element.tag.endswith("header"):
                source = element.get("srclang", "")
                continue
            etree.strip_elements(element, *_FORMATTING, with_tail=False)
            unit: _Unit = {}
            for segment in element.iterfind("{*}tuv/{*}seg"):
                variant = segment.getparent()
                if tag := _tag(variant.get(XML_LANG) or variant.get("lang", "")):
                    file.drop("alternative translations within a unit", tag in unit)
                    unit.setdefault(tag, " ".join("".join(segment.itertext()).split()))
            units.append(unit)
            element.clear()
    except etree.XMLSyntaxError as error:
        raise parsing.malformed(error, file) from error
    return source, units
