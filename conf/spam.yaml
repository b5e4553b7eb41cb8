# Spam or not, from the subject line alone.
#   bayesnb compare spam
data:
  bundled: spam
  target: label

features:
  subject:
    family: text
    # NUTS samples a probability for each word in each class, so only the few hundred commonest words stay.
    # The other methods need no such limit: try `--feature subject=text --method map --method exact`.
    min_count: 15
    # Words are many and mostly rare, so they need less smoothing than categories.
    concentration: 1.1

sampler:
  draws: 1000
  chains: 4
  seed: 0

evaluation:
  folds: 5
