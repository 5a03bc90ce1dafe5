# The paper's rows on 50 of CUB's 200 species, with the quick recipe. This is not the paper's Table 2.
- &rows
  dataset: cub50
  recipe: quick
  precision: float32
  loss: [chps, hps, hbl, ce]
  gamma: [1/K, 0]
  hierarchy: [full, weak, uniform]
  shots: [10, 30]
  seed: [0, 1, 2]

# The pruned loss leads cross-entropy here even without the tree. Is that the cosines' doing, or a learning
# rate that does not suit cross-entropy? These predictions were written before any run of the rows below.
# Each test is a Student's 95% interval over the three seeds, paired by draw, at 10 per class.
#
# 1. A cosine head is more accurate than cross-entropy. Test: cosine minus cross-entropy.
# 2. The paper's method stays ahead of cross-entropy at its best rate. Test: the method minus that row.
- <<: *rows
  loss: cosine

# Cross-entropy's rate is chosen on validation images.
- <<: *rows
  loss: ce
  evaluation: validation
  shots: 10
  seed: 0
  learning_rate: [0.001, null, 0.01]  # null is the recipe's own 0.003.

# The rate that did best there.
- <<: *rows
  loss: ce
  learning_rate: 0.001
