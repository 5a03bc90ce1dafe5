import math
import warnings

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import cosine_similarity, cross_entropy, normalize

from hproto import busemann_loss, contrastive_loss, hps_loss

COMPASS = torch.tensor([[1.0, 0], [0, 1], [-1, 0], [0, -1]])
LOSSES = [contrastive_loss, hps_loss, busemann_loss]


@st.composite
def batches(draw):
    generator = torch.Generator().manual_seed(draw(st.integers(0, 10**6)))
    count, classes, dim = draw(st.integers(1, 8)), draw(st.integers(2, 20)), draw(st.integers(2, 9))
    embeddings, prototypes = (
        torch.randn(count + classes, dim, generator=generator).double().split([count, classes])
    )
    return embeddings, torch.randint(classes, (count,), generator=generator), normalize(prototypes)


@given(batches(), st.floats(0.05, 5))
def test_gamma_zero_is_cross_entropy_on_the_cosines(batch, temperature):
    embeddings, labels, prototypes = batch
    logits = cosine_similarity(embeddings[:, None], prototypes[None], dim=2) / temperature
    assert torch.isclose(contrastive_loss(*batch, 0, temperature), cross_entropy(logits, labels))


@given(batches(), st.floats(0, 1), st.floats(0.1, 2))
def test_pruning_follows_equation_3_term_by_term(batch, multiple, temperature):
    embeddings, labels, prototypes = batch
    gamma, terms = multiple / len(prototypes), []
    for embedding, label in zip(embeddings, labels, strict=True):
        powers = [math.exp((1 + embedding @ row / embedding.norm()) / temperature) for row in prototypes]
        kept = [power for j, power in enumerate(powers) if j == label or power / sum(powers) > gamma]
        terms.append(-math.log(powers[label] / sum(kept)))
    assert float(contrastive_loss(*batch, gamma, temperature)) == pytest.approx(sum(terms) / len(terms))


@given(batches(), st.floats(0.01, 100))
def test_spherical_losses_ignore_the_length_of_an_embedding(batch, scale):
    for loss in (contrastive_loss, hps_loss):
        assert torch.isclose(loss(scale * batch[0], *batch[1:]), loss(*batch))


def test_the_true_class_is_kept_however_unlikely():
    # Pointing east with the label west: only east is likelier than chance.
    loss = contrastive_loss(COMPASS[:1], torch.tensor([2]), COMPASS, gamma=1 / 4)
    assert float(loss) == pytest.approx(math.log(1 + math.e**2))


def test_a_pruned_prototype_gets_no_gradient():
    prototypes = COMPASS.clone().requires_grad_()
    contrastive_loss(torch.tensor([[1.0, 0.8]]), torch.tensor([0]), prototypes, gamma=1 / 4).backward()
    assert (prototypes.grad.norm(dim=1) > 0).tolist() == [True, True, False, False]


def test_pruning_everything_warns_but_a_perfect_batch_at_chance_does_not():
    with pytest.warns(UserWarning, match="gradient vanishes"):
        assert contrastive_loss(COMPASS[:1], torch.tensor([1]), COMPASS, gamma=0.9) == 0
    with warnings.catch_warnings(action="error"):
        assert contrastive_loss(COMPASS, torch.arange(4), COMPASS, gamma=1 / 4) == 0


def test_hps_at_known_angles():
    assert float(hps_loss(COMPASS[:3], torch.zeros(3).long(), COMPASS)) == pytest.approx((0 + 1 + 4) / 3)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float64])
@pytest.mark.parametrize("length", [0, 1e-30, 20, 1e6, 1e30])
@pytest.mark.parametrize("label", [0, 1])
def test_busemann_is_finite_for_zero_and_huge_embeddings(length, label, dtype):
    embeddings = (length * COMPASS[:1]).to(dtype).requires_grad_()
    loss = busemann_loss(embeddings, torch.tensor([label]), COMPASS)
    loss.backward()
    assert loss.isfinite() and embeddings.grad.isfinite().all()


@pytest.mark.parametrize("loss", LOSSES)
def test_autocast_leaves_the_losses_in_float32(loss):
    embeddings = torch.randn(4, 2, generator=torch.Generator().manual_seed(0)).bfloat16()
    with torch.autocast("cpu", torch.bfloat16):
        mixed = loss(embeddings, torch.arange(4), COMPASS)
    assert mixed.dtype == torch.float32 and mixed == loss(embeddings.float(), torch.arange(4), COMPASS)


@pytest.mark.parametrize("option", [{"gamma": -0.1}, {"gamma": 2}, {"temperature": 0}, {"gamma": math.nan}])
def test_impossible_options_are_named(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        contrastive_loss(COMPASS, torch.arange(4), COMPASS, **option)
