"""SubRip, WebVTT and SubStation subtitles: each cue is a text."""

import html
import re

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.readers import files
from tx_tui.corpora.readers.base import Document, File

_VTT_CUE = re.compile(r"^.*-->.*\n(?:.+\n)*", re.M)
_WORD_TIME = re.compile(r"<[\d:]+\.\d+>")
# A cue whose times are mistyped arrives as the end of the cue before it.
_BROKEN_TIMES = re.compile(r"^(?:\d+ *\n)?[\d:.,]+ *--?> *\d.*", re.M)
_RUBY = re.compile(r"<rt>[^<]*</rt>")


def read(file: File) -> list[Document]:
    import pysubs2

    text, suffix = "\n".join(file.lines()) + "\n", files.format_suffix(file.path)
    # Automatic captions time each word, and show each line again as it scrolls up.
    scrolls = bool(_WORD_TIME.search(text))
    if suffix == ".vtt":  # pysubs2 would take notes, styles and the names of cues for speech
        cues = (_RUBY.sub("", _WORD_TIME.sub("", cue)) for cue in _VTT_CUE.findall(text))
        text = "".join(f"{cue}\n0\n" for cue in cues)
    try:
        events = pysubs2.SSAFile.from_string(text, suffix[1:])
    except (pysubs2.Pysubs2Error, ValueError, LookupError):
        events = pysubs2.SSAFile()
    if not events and file.content.strip():
        raise UserError(f"{file.path} has no timed subtitles: if it is plain text, name it .txt")
    texts, last = [], ""
    for event in events.get_text_events():
        spoken, faults = _BROKEN_TIMES.subn("", html.unescape(event.plaintext))
        file.drop("lines with times that can't be read", faults)
        lines = list(filter(None, map(str.strip, spoken.split("\n"))))
        if scrolls and lines[:1] == [last]:
            file.drop("lines that scrolling captions repeat")
            del lines[0]
        if lines:
            last = lines[-1]
            texts.append(file.placed("\n".join(lines), pysubs2.time.ms_to_str(event.start)))
    return [Document(texts)]
