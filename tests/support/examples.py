"""How many examples a property test gets."""

from hypothesis import settings


def examples(share):
    """Settings with this share of the profile's examples, so that `brief` and `long` apply."""
    return settings(max_examples=max(round(settings().max_examples * share), 2))
