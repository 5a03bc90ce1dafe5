# Fifty bird species as a user's own folder, with the taxonomy of all 200: from scratch, and from ImageNet.
- &scratch
  dataset: cub50
  taxonomy: cub200
  loss: [chps, ce]
  shots: 10
  seed: [0, 1, 2]

- <<: *scratch
  backbone: resnet18.a1_in1k
  frozen: [true, false]
