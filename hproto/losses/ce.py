"""Cross-entropy on a linear head: the baseline with no prototypes and no tree."""

from torch import Tensor
from torch.nn.functional import cross_entropy

from hproto.losses.base import Loss, LossEntry, Setup


class CrossEntropy(Loss):
    """With the recipe's label smoothing."""

    def __init__(self, setup: Setup) -> None:
        super().__init__(len(setup.tree.paths))
        self.label_smoothing = setup.label_smoothing

    def forward(self, outputs: Tensor, labels: Tensor) -> Tensor:
        return cross_entropy(outputs, labels, label_smoothing=self.label_smoothing)


ENTRY = LossEntry("CE", CrossEntropy, head="linear", outputs="logits")
