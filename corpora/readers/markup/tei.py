"""A TEI file's parts: its edition, and the translations that EpiDoc keeps beside it."""

import re
from functools import partial
from itertools import islice, takewhile
from textwrap import shorten

from tx_tui.corpora.readers.base import Document, DocumentRole, File
from tx_tui.corpora.readers.columns import language_code
from tx_tui.corpora.readers.editions import ALL, CLASSICAL, as_named
from tx_tui.corpora.readers.markup import beta_code
from tx_tui.corpora.readers.markup.citations import CitationTracker
from tx_tui.corpora.readers.markup.elements import Element, declared_language, first, text_of
from tx_tui.corpora.readers.markup.roles import Role, tei_children, tei_role, tei_sign
from tx_tui.corpora.readers.markup.walk import Walk

_VARIANT = re.compile(r"lemma|translit|diplomatic|segment", re.I)
_MODERN = ("en", "de", "fr", "it", "es")
_BLOCKS = ("l", "lg", "p", "ab", "div")
_TITLE_CHARACTERS = 40


def documents(root: Element, file: File) -> list[Document]:
    parts = list(filter(_kind, root.iter()))
    editions = [
        each
        for each in parts
        if _kind(each) == "edition" and not any(map(_kind, each.iterancestors()))
    ]
    variants = [each for each in editions if _VARIANT.search(each.get("subtype", ""))]
    if len(variants) == len(editions):
        variants = variants[1:]
    roles: list[tuple[Element, DocumentRole]] = [
        (each, "variant" if any(each is variant for variant in variants) else "original")
        for each in editions or [root]
    ]
    roles += [(each, "translation") for each in parts if _kind(each) == "translation"]

    named, title = as_named(file.path), _title(root, file)
    is_greek = _is_all_beta_code(root)
    found = []
    for part, role in roles:
        language = _language(part, root, role)
        if named.work and not (role == "translation" and editions):
            language = named.language
            role = named.role if role == "original" else role
        if language in CLASSICAL and language_code(file.spec.language) != ALL:
            _remove_modern_passages(part, file)
        inherited = next(filter(None, map(declared_language, [part, *part.iterancestors()])), "")
        # EpiDoc keeps interpuncts and dotted letters as text, and often some brackets too.
        is_epidoc = _kind(part) == "edition" and not named.work and first(part, "ab") is not None
        sign_of = partial(tei_sign, is_epidoc=is_epidoc)
        walk = Walk(file, tei_children, tei_role, CitationTracker(title), sign_of)
        texts = walk.texts(tei_children(part), inherited or is_greek * beta_code.LANGUAGE)
        found.append(Document(texts, language, role, named.work, str(file.path), is_epidoc))
    return found


def _remove_modern_passages(part: Element, file: File) -> None:
    """Removes the editor's modern passages, such as the English introductions in Terence."""
    for block in list(part.iterdescendants(*_BLOCKS)):
        is_introduction = block.get("n", "").startswith("subject_")  # two plays declare none
        is_modern = is_introduction or language_code(declared_language(block)) in _MODERN
        if is_modern and not _kind(block):
            around = takewhile(lambda parent: parent is not part, [block, *block.iterancestors()])
            attached = (each for each in around if each.getparent() is not None)
            if Role.SKIP not in map(tei_role, attached):
                file.drop("paragraphs in a modern language inside an ancient text")
                block.text, block[:] = None, []


def _kind(element: Element) -> str:
    kind = element.get("type") if element.tag.startswith("div") else ""
    return str(kind) if kind in ("edition", "translation") else ""


def _language(part: Element, root: Element, role: DocumentRole) -> str:
    if role == "translation":
        return language_code(declared_language(part))
    start = next(root.iter("body"), root) if part is root else part
    # The outermost element of an EpiDoc file gives the language of its commentary.
    around = [e for e in [start, *start.iterancestors()] if part is root or e.tag != "TEI"]
    declared = list(map(declared_language, around))
    if (header := first(root, "teiHeader")) is not None:
        declared += [each.get("mainLang", "") for each in header.iter("textLang")]
        if len(used := list(header.iter("language"))) == 1:
            declared.append(str(used[0].get("ident") or used[0].get("id") or ""))
    return language_code(next(filter(None, declared), ""))


def _title(root: Element, file: File) -> str:
    """Returns the author and title. Inscriptions share titles, so they go by their files' names."""
    if (header := first(root, "teiHeader")) is None:
        return file.label
    if first(header, "msDesc") is not None and first(root, "ab") is not None:
        return file.label.rpartition(".")[0] or file.label
    statement = next(header.iter("titleStmt"), header)
    title, author = (_short_name(statement, name) for name in ("title", "author"))
    if title and author and author not in title:
        return f"{author}, {title}"
    return title or file.label


def _short_name(statement: Element, kind: str) -> str:
    found = first(statement, kind)
    name = "" if found is None else re.split(r"[,(:]", text_of(found))[0]
    return shorten(name, _TITLE_CHARACTERS, placeholder="…")


def _is_all_beta_code(root: Element) -> bool:
    """Whether a whole edition is Beta Code.

    The header alone can't tell: Latin ones name Greek too.
    """
    header, body = first(root, "teiHeader"), first(root, "body")
    if header is None or body is None:
        return False
    is_named = any(each.get("id") == beta_code.LANGUAGE for each in header.iter("language"))
    return is_named and beta_code.is_unmistakable(" ".join(islice(body.itertext(), 500)))
