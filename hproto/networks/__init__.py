"""Networks: their fixed stems, their bodies, and the classifier around them."""

from hproto.networks.classifier import Classifier, Ensemble, Model, networks_of

__all__ = ["Classifier", "Ensemble", "Model", "networks_of"]
