"""The methods: how each kind of signal is described and judged."""
