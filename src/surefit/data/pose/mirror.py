"""Which keypoint each becomes in a mirror. Half a guess teaches wrong sides, so doubt means no mirror."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

Words = tuple[str, ...]

_SIDES = """left right, l r, lt rt, lft rgt, links rechts, linke rechte, linker rechter, linkes rechtes,
    gauche droit, gauche droite, izquierdo derecho, izquierda derecha, izq der, esquerdo direito,
    esquerda direita, sinistro destro, sinistra destra, sx dx, левый правый, левая правая, левое правое,
    左 右"""
_OPPOSITES = [pair.split()[::way] for pair in _SIDES.split(",") for way in (1, -1)]
_OTHER_SIDES = {side: [other for one, other in _OPPOSITES if one == side] for side, _ in _OPPOSITES}
_SIDE_AND_END = re.compile(r"[lr][fhbmr]|[fhbm][lr]")
"""Such as LF or hr: left or right, with front, hind, back, middle or rear."""
_PAIRED_PART = re.compile(
    r"(?:fore|front|hind|mid)?(eye|ear|antenna|shoulder|arm|elbow|wrist|hand|hip|leg|knee|ankle|foot|paw|hoof"
    r"|limb|wing|flipper|horn|side)s?"
)
_MIDDLE = {"mid", "middle", "center", "centre", "between"}
_SWAP = str.maketrans("lr", "rl")
_SHOWN = 12


class Pairing(NamedTuple):
    twins: tuple[int, ...]
    """Each keypoint's twin by name, or itself."""
    doubtful: tuple[int, ...]
    """Those that seem to lie on one side, but whose twin is not clear."""

    @property
    def has_pairs(self) -> bool:
        return any(twin != place for place, twin in enumerate(self.twins))


def pair_by_name(names: Sequence[str]) -> Pairing:
    """Pairs such as `left_eye` and `right_eye`, `EarL` and `EarR`, or `LF_paw` and `RF_paw`."""
    words = [words_of(name) for name in names]
    places = defaultdict(list)
    for place, own in enumerate(words):
        places[own].append(place)
    found = [{place for other in _mirrored(own) for place in places.get(other, ())} for own in words]
    twins = list(range(len(names)))
    for place, candidates in enumerate(found):
        if len(candidates) == 1 and found[min(candidates)] == {place}:
            twins[place] = min(candidates)
    single = [place for place, twin in enumerate(twins) if twin == place]
    doubtful = {place for place in single if found[place] or _names_a_side(words[place])}
    parts = defaultdict(set)
    for place in single:  # `paw1` and `paw2` may be two sides; `spine1` and `spine2` are not.
        for word in words[place] if _MIDDLE.isdisjoint(words[place]) else ():
            if part := _PAIRED_PART.fullmatch(word):
                parts[part[1]].add(place)
    doubtful.update(*(alike for alike in parts.values() if len(alike) > 1))
    return Pairing(tuple(twins), tuple(sorted(doubtful)))


def mirror_by_name(names: Sequence[str]) -> tuple[int, ...]:
    """Nothing unless there are pairs, and no keypoint is in doubt."""
    pairing = pair_by_name(names)
    return pairing.twins if pairing.has_pairs and not pairing.doubtful else ()


def contradictions(names: Sequence[str], mirror: Sequence[int]) -> list[int]:
    """The keypoints whose names say that they become something else than `mirror` has it."""
    twins = pair_by_name(names).twins
    sides = [[word for word in words_of(name, within=False) if word in ("left", "right")] for name in names]
    return [
        place
        for place, given in enumerate(mirror)
        if twins[place] not in (place, given) or (sides[place] and sides[place] == sides[given])
    ]


def describe_mirror(names: Sequence[str], mirror: Sequence[int]) -> str:
    """For the plan, since a mirror changes labels."""
    if not mirror:
        return "Images are not mirrored, as the left-right pairs are not known for sure."
    pairs = [f"{names[place]} with {names[twin]}" for place, twin in enumerate(mirror) if place < twin]
    single = [names[place] for place, twin in enumerate(mirror) if place == twin]
    swaps = ", ".join(pairs) or "no keypoints"
    return f"A mirrored image swaps {swaps}." + (f" Unpaired: {', '.join(single)}." if single else "")


def listed(items: Sequence[str]) -> str:
    rest = len(items) - _SHOWN
    return ", ".join(items[:_SHOWN]) + (f" and {rest:,} more" if rest > 0 else "")


def _names_a_side(words: Words) -> bool:
    return any(word in _OTHER_SIDES or _SIDE_AND_END.fullmatch(word) for word in words)


def _mirrored(words: Words) -> Iterator[Words]:
    """What the name's twin might be called."""
    if any(word in _OTHER_SIDES for word in words):
        for spelling in (0, -1):
            yield tuple(_OTHER_SIDES[word][spelling] if word in _OTHER_SIDES else word for word in words)
        return
    for place, word in enumerate(words):
        # `lwrist`, `earl` or `LF`. In `RL` and `RR` the rear comes first, and in `LR` and `RR` last.
        for other in (word[0].translate(_SWAP) + word[1:], word[:-1] + word[-1].translate(_SWAP)):
            if other != word:
                yield (*words[:place], other, *words[place + 1 :])


def words_of(name: str, within: bool = True) -> Words:
    """`within` also finds the sides in `leftear`, and so in `upright`."""
    parted = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name[:200]).lower()
    if within:
        parted = re.sub(r"left|right|左|右", r" \g<0> ", parted)
    return tuple(re.findall(r"\d+|[^\W\d_]+", parted))
