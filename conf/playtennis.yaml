# The textbook example: 14 days of weather, and whether tennis was played.
#   bayesnb compare playtennis
data:
  bundled: playtennis
  target: PlayTennis

features:
  Outlook: categorical
  Temp: categorical
  Humidity: categorical
  Wind: categorical

priors:
  # With a Dirichlet concentration of 2, MAP is Laplace's add-one smoothing.
  concentration: 2

sampler:
  draws: 1000
  chains: 4
  seed: 0

evaluation:
  # Five days are "No", so five is the most folds that each hold one.
  folds: 5

# A new day, which `compare` works through factor by factor (Mitchell 1997, section 6.9.1).
query:
  Outlook: Sunny
  Temp: Cool
  Humidity: High
  Wind: Strong
