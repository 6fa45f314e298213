"""The methods: arrays in, evidence out. `base` has the protocol and `registry` the names."""
