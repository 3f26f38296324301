"""Seeds, rules, fitted numbers and the demo brain, shipped as `ultron.data`."""
