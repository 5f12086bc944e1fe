"""evalrun runs LLM and agent evals as Kubernetes resources."""
