"""The probe: a linear head on the frozen features of a pretrained network, with calibrated probabilities.

photos -> ``features`` (as ``selection`` chose them) -> ``heads`` -> ``calibration`` -> ``model``

``fitting`` takes those steps on arrays. All that it says about itself comes from photos that were left out,
each together with its scene.
"""
