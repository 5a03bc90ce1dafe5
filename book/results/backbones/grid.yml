# Choosing the probe's default network, on validation images.
# The folder grocery-val holds only train/ and val/ of the Grocery Store Dataset, so val/ is what gets scored.
- &probe
  dataset: grocery-val
  recipe: probe
  features: last
  shots: 5
  seed: 0
  backbone:
    - vit_small_patch16_224.augreg_in21k
    - vit_small_patch16_224.augreg_in21k_ft_in1k
    - vit_tiny_patch16_224.augreg_in21k_ft_in1k
    - resnet18.a1_in1k

- &dinov2
  <<: *probe
  backbone: vit_small_patch14_dinov2.lvd142m
  image_size: 224

- <<: *probe
  dataset: cub50
  evaluation: validation

- <<: *dinov2
  dataset: cub50
  evaluation: validation
