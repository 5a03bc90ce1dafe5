# The probe on four collections, against itself with no tree, two usual heads, and plainer features.
# The folder grocery is the dataset/ folder of the Grocery Store Dataset, as it is published.

- &probe
  dataset: [grocery, cub50, plankton, signs]
  recipe: probe
  loss: [ridge, logistic, means]
  hierarchy: [frame, uniform]
  shots: [5, 10]
  seed: [0, 1, 2, 3, 4]

# The network's last layer alone, on one view.
- &plain
  <<: *probe
  loss: ridge
  hierarchy: frame
  features: last
  shots: 5

# What a short script would do: logistic regression on the last layer of timm's own central crop.
- <<: *plain
  loss: logistic
  crop: true
