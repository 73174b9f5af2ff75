"""How many images are attacked, and how hard."""

from advsimple.options import Count, NonNegative, Norm, Options, OrAll, Whole, setting

# The steps of PGD-20, for counting work.
PLAIN_STEPS = 20


def strongest_gradients(steps: int, restarts: int) -> int:
    """Return about how many gradients the strongest attack takes on an image that stands."""
    return steps * (restarts + 2) // 2


class AttackSizes(Options):
    test_size: OrAll[Count] = setting(
        None, "Test images, drawn at random, under PGD-20 and certified"
    )
    strongest_size: OrAll[Count] = setting(1000, "Of those, so many get the strongest attack")
    distance_size: OrAll[Count] = setting(250, "Of those, so many get their distance measured")
    attack_steps: Count = setting(100, "The steps of each search in the strongest attack")
    restarts: Count = setting(3, "Its runs of adaptive PGD")


class Shard(AttackSizes):
    eps: NonNegative
    norm: Norm = "l2"
    # The user's own, by name.
    attacks: dict[str, str] = {}  # noqa: RUF012
    seed: Whole = 0
    shard: Whole = 0
    shards: Count = 1
