# The stronger recipes, with the prototype row and the baseline that did best on validation images.
# The recipes were frozen before the first of these runs. An ensemble's first network is the strong run of the
# same seed, so each stored strong row was scored from that network's last checkpoint, and shares its seconds.

- &prototypes
  dataset: cifar100
  recipe: [ensemble, strong]
  precision: bfloat16
  loss: chps
  hierarchy: frame
  dim: 99
  shots: 10
  seed: [0, 1, 2, 3, 4]

- <<: *prototypes
  loss: hxe

- <<: *prototypes
  shots: 30
  seed: [0, 1, 2]
