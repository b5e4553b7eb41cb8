"""An analysis described in YAML or by flags: its data, its model and how to evaluate it."""
