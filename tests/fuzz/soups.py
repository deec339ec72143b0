"""Input that is nearly right finds more than input that is random."""

import pytest
from hypothesis import settings
from hypothesis import strategies as st

from hivemix import HivemixError

fewer = settings(max_examples=settings().max_examples // 3)


def soup_of(*pieces):
    return st.lists(st.sampled_from(pieces), max_size=30).map("".join)


@st.composite
def spoiled(draw, texts, *pieces):
    """One of `texts`, with up to two pieces put in or in place of a few characters."""
    text = draw(texts)
    for _ in range(draw(st.integers(0, 2))):
        at = draw(st.integers(0, len(text)))
        piece = draw(st.sampled_from([text[:0], *pieces]))
        text = text[:at] + piece + text[at + draw(st.integers(0, 2)) :]
    return text


def assert_agree(slow, ours, given):
    """Both give the same, or else the slow one raises ValueError and ours has a message."""
    try:
        expected = slow(given)
    except ValueError:
        with pytest.raises(HivemixError):
            ours(given)
    else:
        assert ours(given) == expected
