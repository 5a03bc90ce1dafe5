# One change at a time, on CIFAR-100 at 10 images per class.

# The rows that the others are compared with. These two groups are runs of table1 too, and share its rows.
- &point
  dataset: cifar100
  recipe: quick
  shots: 10
  seed: [0, 1, 2]
  loss: chps
  gamma: [1/K, 0]
  hierarchy: [full, weak, uniform]

- <<: *point
  loss: [hbl, ce]
  hierarchy: [full, weak]

# A temperature, with and without pruning.
- <<: *point
  hierarchy: [full, weak]
  temperature: [0.2, 0.1]

# The same geometry, dealt to the classes at random.
- <<: *point
  loss: [chps, hbl]
  hierarchy: full
  shuffle_tree: true

# The pruning threshold, on both sides of chance.
- <<: *point
  hierarchy: full
  gamma: [0.8/K, 1.2/K, 1.5/K, 2/K]

# The length of the weak stage. Full is 0, and weak is 0.85 by default.
- <<: *point
  hierarchy: weak
  weakening: [0.3, 0.6]

# The distance in Eq. 2.
- <<: *point
  hierarchy: full
  distance: euclidean
