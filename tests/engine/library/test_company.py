import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.engine.library.test_library import library_of, prose
from tx_tui.corpora.records import GAP
from tx_tui.engine.probes.library.company import REACH, Company

FAR = [*range(-12, -2), *range(3, 13)]
WORDS = st.sampled_from(["a", "b", "c", "d", GAP])
SIDE = st.lists(WORDS | st.just("unseen"), min_size=REACH, max_size=REACH)


def plain_lift(text, other, offsets, word, smoothing):
    uses = [at for at, each in enumerate(text) if each == other != GAP]
    near = [text[at + d] for at in uses for d in offsets if 0 <= at + d < len(text)]
    share = text.count(word) / (len(text) - text.count(GAP))
    expected = (len(near) - near.count(GAP)) * share
    return math.log((near.count(word) + smoothing) / (expected + smoothing))


@given(st.lists(WORDS, max_size=60), SIDE, SIDE)
def test_the_sums_equal_a_plain_count(text, before, after):
    text, context, words = ["a", *text], [*before, GAP, *after], ["a", "b", "unseen"]
    library = library_of(Work=[" ".join(text)])
    company, ids = Company(library), [library.ids(" ".join(each)) for each in (context, words)]
    assert company.skip_grams(*ids).tolist() == pytest.approx(
        [
            sum(
                plain_lift(text, context[REACH + d], [-d], word, 0.5) for d in (-4, -3, -2, 2, 3, 4)
            )
            for word in words
        ]
    )
    assert company.topic(*ids).tolist() == pytest.approx(
        [sum(plain_lift(text, context[REACH + d], FAR, word, 3) for d in FAR) for word in words]
    )


def test_the_work_under_study_keeps_no_word_company():
    work, others = prose(1, 20), {"Other": prose(2, 60), "Third": prose(3, 60)}
    whole, clean = library_of(Work=work, **others), library_of(**others)
    context = " ".join(" ".join(work[3:6]).split()[: 2 * REACH + 1])

    def lifts(library):
        ids, company = library.ids(context), Company(library)
        return np.array([each(ids, ids[[REACH]]) for each in (company.skip_grams, company.topic)])

    assert lifts(whole.apart_from(whole.ids(" ".join(work)))) == pytest.approx(lifts(clean))
    assert (lifts(whole) > lifts(clean) + 1).all()
