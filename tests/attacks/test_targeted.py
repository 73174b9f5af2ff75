import pytest
import torch
from torch import nn

from advsimple.attacks.targeted import attack_8_bit
from advsimple.errors import InputError

PIXELS = torch.arange(256, dtype=torch.uint8).view(1, 16, 16)


def linear_model(scale):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Flatten(), nn.Linear(256, 2)).requires_grad_(False)
    model[1].weight *= scale
    return model


# At the larger scale the softmax is exactly 0 and 1 in float32.
@pytest.mark.parametrize("scale", [1, 1e5])
@pytest.mark.parametrize(("eps", "levels"), [(2.55 / 255, 2), (7 / 255, 7), (1, 255)])
@pytest.mark.parametrize("target", [0, 1])
def test_a_linear_model_is_attacked_at_the_best_corner_of_the_box(scale, eps, levels, target):
    model = linear_model(scale)
    direction = (model[1].weight[target] - model[1].weight[1 - target]).sign().view_as(PIXELS)
    expected = (PIXELS + levels * direction).clamp(0, 255).to(torch.uint8)
    assert torch.equal(attack_8_bit(model, PIXELS, target, eps=eps, steps=3), expected)


def test_a_constant_model_leaves_the_image_alone():
    assert torch.equal(attack_8_bit(linear_model(0), PIXELS, 1, eps=0.1, steps=3), PIXELS)


@pytest.mark.parametrize("eps", [0.5 / 255, 2.55, float("nan")])
def test_a_radius_that_8_bits_cannot_hold_is_refused(eps):
    with pytest.raises(InputError, match="from 1/255 to 1"):
        attack_8_bit(linear_model(1), PIXELS, 1, eps=eps, steps=1)
