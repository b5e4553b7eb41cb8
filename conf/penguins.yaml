# Three species of penguin, from their measurements.
#   bayesnb compare penguins
data:
  bundled: penguins
  target: species

features:
  island: categorical
  sex: categorical
  bill_length_mm: gaussian
  bill_depth_mm: gaussian
  flipper_length_mm: gaussian
  # A family with options. Whatever a prior leaves out is scaled to the column.
  body_mass_g:
    family: gaussian
    prior:
      mean: 4000 # grams
      strength: 0.1 # worth a tenth of a penguin
  # The year of the survey says nothing about a bird.
  year: drop

priors:
  concentration: 2

sampler:
  draws: 1000
  chains: 4
  seed: 0

evaluation:
  folds: 5
