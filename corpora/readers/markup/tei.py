"""A TEI file's parts: its edition, and the translations that EpiDoc keeps beside it."""

import re
from functools import partial
from itertools import islice, takewhile
from textwrap import shorten

from bs4.element import Tag

from tx_tui.corpora.readers.base import Document, DocumentRole, File
from tx_tui.corpora.readers.columns import language_code
from tx_tui.corpora.readers.editions import ALL, CLASSICAL, as_named
from tx_tui.corpora.readers.markup import beta_code
from tx_tui.corpora.readers.markup.citations import CitationTracker
from tx_tui.corpora.readers.markup.roles import Role, declared_language, tei_role, tei_sign
from tx_tui.corpora.readers.markup.walk import Walk

_VARIANT = re.compile(r"lemma|translit|diplomatic|segment", re.I)
_MODERN = ("en", "de", "fr", "it", "es")
_BLOCKS = ("l", "lg", "p", "ab", "div")
_TITLE_CHARACTERS = 40


def documents(root: Tag, file: File) -> list[Document]:
    parts = [tag for tag in root.descendants if isinstance(tag, Tag) and _kind(tag)]
    editions = [
        tag for tag in parts if _kind(tag) == "edition" and not any(map(_kind, tag.parents))
    ]
    variants = [tag for tag in editions if _VARIANT.search(str(tag.get("subtype", "")))]
    if len(variants) == len(editions):
        variants = variants[1:]
    roles: list[tuple[Tag, DocumentRole]] = [
        (tag, "variant" if any(tag is variant for variant in variants) else "original")
        for tag in editions or [root]
    ]
    roles += [(tag, "translation") for tag in parts if _kind(tag) == "translation"]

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
        inherited = next(filter(None, map(declared_language, [part, *part.parents])), "")
        # EpiDoc keeps interpuncts and dotted letters as text, and often some brackets too.
        is_epidoc = _kind(part) == "edition" and not named.work and bool(part.find("ab"))
        walk = Walk(file, tei_role, CitationTracker(title), partial(tei_sign, is_epidoc=is_epidoc))
        texts = walk.texts(part, inherited or is_greek * beta_code.LANGUAGE)
        found.append(Document(texts, language, role, named.work, str(file.path), is_epidoc))
    return found


def _remove_modern_passages(part: Tag, file: File) -> None:
    """Removes the editor's modern passages, such as the English introductions in Terence."""
    for tag in [tag for tag in part.descendants if isinstance(tag, Tag) and tag.name in _BLOCKS]:
        is_introduction = str(tag.get("n", "")).startswith("subject_")  # two plays declare none
        if (is_introduction or language_code(declared_language(tag)) in _MODERN) and not _kind(tag):
            around = takewhile(lambda parent: parent is not part, [tag, *tag.parents])
            if all(tei_role(each) is not Role.SKIP for each in around if each.parent):
                file.drop("paragraphs in a modern language inside an ancient text")
                tag.clear()


def _kind(tag: Tag) -> str:
    kind = tag.get("type") if tag.name.startswith("div") else ""
    return str(kind) if kind in ("edition", "translation") else ""


def _language(part: Tag, root: Tag, role: DocumentRole) -> str:
    if role == "translation":
        return language_code(declared_language(part))
    start = root.find("body") or root if part is root else part
    # The outermost element of an EpiDoc file gives the language of its commentary.
    around = [tag for tag in [start, *start.parents] if part is root or tag.name != "TEI"]
    declared = list(map(declared_language, around))
    if header := root.find("teiHeader"):
        declared += [str(tag.get("mainLang", "")) for tag in header.find_all("textLang")]
        if len(used := header.find_all("language")) == 1:
            declared.append(str(used[0].get("ident") or used[0].get("id") or ""))
    return language_code(next(filter(None, declared), ""))


def _title(root: Tag, file: File) -> str:
    """Returns the author and title. Inscriptions share titles, so they go by their files' names."""
    header = root.find("teiHeader")
    if header and header.find("msDesc") and root.find("ab"):
        return file.label.rpartition(".")[0] or file.label
    statement = header and (header.find("titleStmt") or header)
    title, author = (_short_name(statement, tag) for tag in ("title", "author"))
    if title and author and author not in title:
        return f"{author}, {title}"
    return title or file.label


def _short_name(statement: Tag | None, tag: str) -> str:
    found = statement.find(tag) if statement else None
    name = re.split(r"[,(:]", found.text)[0] if found else ""
    return shorten(name, _TITLE_CHARACTERS, placeholder="…")


def _is_all_beta_code(root: Tag) -> bool:
    """Whether a whole edition is Beta Code.

    The header alone can't tell: Latin ones name Greek too.
    """
    header, body = root.find("teiHeader"), root.find("body")
    if not (header and body and header.find("language", id=beta_code.LANGUAGE)):
        return False
    return beta_code.is_unmistakable(" ".join(islice(body.strings, 500)))
