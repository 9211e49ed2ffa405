import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.fuzz import targets


@pytest.mark.parametrize("target", targets.SEEDS, ids=lambda target: target.__name__)
@settings(max_examples=200)
@given(data=st.data())
def test_a_parser_holds_for_damaged_input(target, data):
    damaged = bytearray(data.draw(st.sampled_from(targets.SEEDS[target])))
    for _ in range(data.draw(st.integers(0, 3))):
        start = data.draw(st.integers(0, len(damaged)))
        damaged[start : start + data.draw(st.integers(0, 3))] = data.draw(st.binary(max_size=3))
    target(bytes(damaged))
