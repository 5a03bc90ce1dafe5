# The learning rate for fine-tuning a transformer, on validation images of birds.
dataset: cub50
backbone: vit_tiny_patch16_224.augreg_in21k_ft_in1k
image_size: 128
precision: float32
evaluation: validation
shots: 5
seed: 0
learning_rate: [0.0001, 0.001, 0.0003]
