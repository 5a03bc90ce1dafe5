# Baselines that also use the tree, a cosine head that does not, and closed-form prototypes.
# Each run takes the precision that the paper's method and cross-entropy have on the same draw in table1.

- &lower
  dataset: cifar100
  recipe: quick
  shots: [10, 30]
  seed: [0, 1, 2]
  precision: bfloat16
  loss: [soft, hxe, cosine, guided]

- &higher
  <<: *lower
  seed: [3, 4]
  precision: float32

# In K − 1 dimensions, where frame is exact.
- <<: *lower
  loss: chps
  hierarchy: frame
  dim: 99

- <<: *higher
  loss: chps
  hierarchy: frame
  dim: 99
