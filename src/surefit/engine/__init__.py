"""The one training loop and what it stands on. It knows tasks only through `surefit.task`."""
