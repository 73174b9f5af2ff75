"""How many images are attacked, and how hard."""

from advsimple.options import Count, NonNegative, Norm, Options, OrAll, Whole, setting


class AttackSizes(Options):
    test_size: OrAll[Count] = setting(None, "Test images under PGD-20, and certified")
    strongest_size: OrAll[Count] = setting(1000, "The first so many get the strongest attack")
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
