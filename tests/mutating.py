"""Seeded changes to a JSON document, for the tests of whatever reads one."""

import copy

STRANGE = [
    *(None, True, -1, 0, 1, 2, 10**12, 10**400, 0.5, -0.5, 1e300, 1e-320),
    *("", "x", "inf", "softmax", "exp", "date", "category", "regression", "multilabel", "\ud800", "\x1b[2J"),
    *([], [[]], [None], [0, 1], [[1e300]], {}, {"name": "huber", "delta": 1e300}, {"float": "nan"}),
]


def places(plain):
    for key in plain if isinstance(plain, dict) else range(len(plain)):
        yield plain, key
        if isinstance(plain[key], dict | list):
            yield from places(plain[key])


def mutate(document, random):
    """Replace, remove, repeat or wrap one part, or copy another over it. Returns what was done."""
    spots = list(places(document))
    holder, key = random.choice(spots)
    match random.randrange(8):
        case 0:
            del holder[key]
            return f"removed {key}"
        case 1:
            holder[key] = 2 * holder[key] if isinstance(holder[key], list) else [holder[key]]
        case 2:
            other, other_key = random.choice(spots)
            holder[key] = copy.deepcopy(other[other_key])
        case _:
            holder[key] = copy.deepcopy(random.choice(STRANGE))
    return f"{key} = {holder[key]!r:.80}"
