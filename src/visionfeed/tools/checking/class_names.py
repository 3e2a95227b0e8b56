"""Class names that are probably one class, spelt in two ways."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

_SHORTEST_WITH_A_TYPO = 5  # letters; `cat` and `car` are two words
_RARE = 5  # a misspelt class has at most one sample for this many of the right one


def near_namesakes(classes: Sequence[str], samples: Counter[str]) -> Iterator[tuple[str, str]]:
    """Pairs of a name and the one that it probably means, which has more samples."""
    # Two names that are one typo apart become equal when each loses at most one letter.
    candidates = defaultdict(list)
    for name in classes:
        word = _letters(name)
        for shortened in {word} | {word[:place] + word[place + 1 :] for place in range(len(word))}:
            candidates[shortened].append(name)
    pairs = {pair for names in candidates.values() for pair in itertools.combinations(names, 2)}
    for pair in sorted(pairs):
        common, rare = sorted(pair, key=lambda name: -samples[name])
        if _differ_in_form(rare, common) or (_differ_by_a_typo(rare, common) and _is_rare(rare, common, samples)):
            yield rare, common


def _letters(name: str) -> str:
    """Without case and the marks between words. A mark at either end may be a sign, as in `A-`."""
    return re.sub(r"(?<=\w)[\s_-]+(?=\w)", "", name.casefold())


def _differ_in_form(one: str, other: str) -> bool:
    """In case, in the marks between words, or by a plural."""
    shorter, longer = sorted([_letters(one), _letters(other)], key=len)
    is_word = len(shorter) > 2 and any(letter.isalpha() for letter in shorter)
    return is_word and longer in (shorter, f"{shorter}s")


def _differ_by_a_typo(one: str, other: str) -> bool:
    if _short_tokens(one) != _short_tokens(other):  # `grade a` and `grade b`, `class1` and `class2`
        return False
    one, other = _letters(one), _letters(other)
    if one[0] != other[0]:
        return False
    are_transposed = sorted(one) == sorted(other) and len(one) > 2
    return are_transposed or max(len(one), len(other)) >= _SHORTEST_WITH_A_TYPO


def _short_tokens(name: str) -> list[str]:
    tokens = re.findall(r"\d+|[^\W\d_]+|[^\w\s-]", name.casefold())
    return [token for token in tokens if token.isdigit() or len(token) <= 2]


def _is_rare(name: str, common: str, samples: Counter[str]) -> bool:
    return samples[name] > 0 and (samples[name] * _RARE <= samples[common] or samples[name] == 1)
