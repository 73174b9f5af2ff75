"""The factories of the thesis's published networks. They are no user's code, so safe to run."""

OUR_FACTORIES = {
    f"advsimple.models.published.factories:{name}" for name in ("rony_mnist", "madry_resnet50")
}
