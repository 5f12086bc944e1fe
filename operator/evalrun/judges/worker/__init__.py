"""What runs in the verifier sidecar: the standard library only, on Python 3.9 or later."""
