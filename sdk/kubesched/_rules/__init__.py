"""Kubernetes' own rules, which `kubesched.helpers` offers."""
