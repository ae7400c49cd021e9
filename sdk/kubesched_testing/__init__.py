"""The testing kit. Authors import it as `kubesched.testing`."""
