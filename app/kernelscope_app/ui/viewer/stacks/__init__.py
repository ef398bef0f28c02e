"""The parts of `StackView`: its sliders, side views and background reading."""
