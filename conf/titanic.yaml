# Who survived the Titanic? Categories, numbers and gaps in one model.
#   bayesnb compare titanic
data:
  # For a file of your own, put `path: train.csv` here instead. A path is relative to this file.
  bundled: titanic
  target: Survived

# A column that is not listed gets its family from what it holds.
features:
  Pclass: categorical
  Sex: categorical
  Embarked: categorical
  # Counts of relatives. Survival rises and then falls with them, which no bell curve can follow.
  SibSp: categorical
  Parch: categorical
  # A fifth of the ages are missing. Those cells drop out, and nothing is imputed.
  Age: gaussian
  # Skewed, with some zeros.
  Fare: lognormal
  # Nearly every passenger has a different one.
  PassengerId: drop
  Name: drop
  Ticket: drop
  Cabin: drop

priors:
  # The Dirichlet concentration of the classes and of each table. `auto` chooses it by the evidence.
  concentration: 2

model:
  # What `fit` saves and `report` describes: the calibrated model, unless this, a `method:` or a concentration asks
  # for plain naive Bayes. Its `method:` is mle, map, exact (the default) or nuts, and the calibrated one's map or nuts.
  calibrated: false

sampler:
  draws: 1000 # for each chain
  chains: 4
  seed: 0

evaluation:
  folds: 5
