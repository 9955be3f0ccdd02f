"""Generated text. `st.text` is avoided: it first spends seconds on a table of all Unicode."""

from hypothesis import strategies as st


def text_of(alphabet: str, max_size: int, min_size: int = 0) -> st.SearchStrategy[str]:
    return st.lists(st.sampled_from(alphabet), min_size=min_size, max_size=max_size).map("".join)
