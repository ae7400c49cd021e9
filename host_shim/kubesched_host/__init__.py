"""The scheduler side: guests, manifests, profiles and the cycle. Not public."""
