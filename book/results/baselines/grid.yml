# Baselines that also use the tree, a cosine head that does not, and closed-form prototypes.

- &common
  dataset: cifar100
  recipe: quick
  precision: float32
  shots: [10, 30]
  seed: [0, 1, 2, 3, 4]
  loss: [soft, hxe, cosine, guided]

# In K − 1 dimensions, where frame is exact.
- <<: *common
  loss: chps
  hierarchy: frame
  dim: 99
